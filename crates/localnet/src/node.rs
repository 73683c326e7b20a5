//! Runs Surfpool in this process, offline and on loopback.

use std::{fmt::Display, net::TcpListener, thread};

use crossbeam_channel::Receiver;
use surfpool_core::{
    runloops::start_local_surfnet_runloop,
    surfnet::{
        locker::SurfnetSvmLocker,
        svm::{SurfnetSvm, SurfnetSvmConfig},
    },
};
use surfpool_types::{BlockProductionMode, RpcConfig, SimnetConfig, SimnetEvent, SurfpoolConfig};
use tranchelock_types::Failure;

const HOST: &str = "127.0.0.1";
/// Short enough for fast confirmation, while a blockhash remains valid for about 30 seconds.
const SLOT_MILLISECONDS: u64 = 100;
/// Another process can bind a port between `find_available_ports` and Surfpool's bind.
const MAX_BIND_ATTEMPTS: usize = 5;

pub struct Node {
    pub url: String,
    events: Receiver<SimnetEvent>,
}

pub fn format_rpc_url(port: u16) -> String {
    format!("http://{HOST}:{port}")
}

pub fn start_node(port: u16) -> Result<Node, Failure> {
    let mut result = try_start_node(port);
    for _ in 1..MAX_BIND_ATTEMPTS {
        result = result.or_else(|failure| if port == 0 { try_start_node(port) } else { Err(failure) });
    }
    result
}

fn try_start_node(port: u16) -> Result<Node, Failure> {
    let (bind_port, ws_port) = find_available_ports(port).map_err(|error| {
        Failure::bad_input(
            "PortUnavailable",
            format!("Cannot listen on port {port}: {error}. Pass --port 0 to select an unused port."),
        )
    })?;
    let simnet = SimnetConfig {
        offline_mode: true,
        remote_rpc_url: None,
        slot_time: SLOT_MILLISECONDS,
        block_production_mode: BlockProductionMode::Clock,
        instruction_profiling_enabled: false,
        ..SimnetConfig::default()
    };
    let svm = SurfnetSvmConfig {
        slot_time: simnet.slot_time,
        instruction_profiling_enabled: false,
        ..SurfnetSvmConfig::default()
    };
    let rpc = RpcConfig { bind_host: HOST.into(), bind_port, ws_port, ..RpcConfig::default() };
    let config = SurfpoolConfig { simnets: vec![simnet], rpc, ..SurfpoolConfig::default() };

    let (svm, events, geyser_events) = SurfnetSvm::new(svm).map_err(build_stopped_failure)?;
    let (commands, command_queue) = crossbeam_channel::unbounded();
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build().map_err(build_stopped_failure)?;
    thread::spawn(move || {
        let locker = SurfnetSvmLocker::new(svm);
        let event_sender = locker.simnet_events_tx();
        if let Err(error) =
            runtime.block_on(start_local_surfnet_runloop(locker, config, commands, command_queue, geyser_events))
        {
            event_sender.aborted(error.to_string());
        }
    });

    let node = Node { url: format_rpc_url(bind_port), events };
    node.wait_for_event(|event| matches!(event, SimnetEvent::CoreStarted(_)))?;
    Ok(node)
}

impl Node {
    /// Blocks until the node stops, and returns the cause. Drains Surfpool's event queue, which must not fill.
    pub fn wait_for_shutdown(self) -> Failure {
        self.wait_for_event(|_| false).err().unwrap_or_else(|| build_stopped_failure("Surfpool shut down"))
    }

    fn wait_for_event(&self, predicate: impl Fn(&SimnetEvent) -> bool) -> Result<(), Failure> {
        for event in &self.events {
            match event {
                SimnetEvent::Aborted(reason) => return Err(build_stopped_failure(reason)),
                SimnetEvent::Shutdown => break,
                event if predicate(&event) => return Ok(()),
                _ => {}
            }
        }
        Err(build_stopped_failure("Surfpool shut down"))
    }
}

/// Returns the JSON-RPC and WebSocket ports. The latter is the RPC port + 1 if available, as Solana clients expect.
fn find_available_ports(port: u16) -> std::io::Result<(u16, u16)> {
    let rpc = TcpListener::bind((HOST, port))?;
    let port = rpc.local_addr()?.port();
    let websocket = TcpListener::bind((HOST, port.wrapping_add(1))).or_else(|_| TcpListener::bind((HOST, 0)))?;
    Ok((port, websocket.local_addr()?.port()))
}

fn build_stopped_failure(reason: impl Display) -> Failure {
    Failure::unknown("LocalnetStopped", format!("The localnet stopped: {reason}."))
}

//! Tests the oracle service and the commands that call it.

mod attest;
mod crashes;
mod dependencies;
mod exchange;
mod fairness;
mod operations;
mod project;
mod project_collect;
pub mod project_fixture;
mod project_toolchain;
mod relay;
mod requests;
mod rules;
mod trust;
mod upgrade;

use serde_json::Value;
use tranchelock_e2e::{CommandOutput, Fault, FaultyNode, FundedAgent, Localnet, Oracle, User};
use tranchelock_sdk::tranche::Proof;

const SOL: u64 = 1_000_000_000;
const MAINNET_GENESIS: &str = "5eykt4UsFv8P8NJdTREpY1vzqKqZKvdpKuc147dw2N9d";

fn simulate_mainnet(method: &str, _: &Value) -> Fault {
    if method == "getGenesisHash" { Fault::Result(MAINNET_GENESIS.into()) } else { Fault::None }
}

fn parse_proof(json: &Value) -> Proof {
    serde_json::from_value(json.clone()).unwrap()
}

/// Sends the signal `name` to `pid`, which must be a process started by the test or by its server.
fn send_signal(name: &str, pid: u32) {
    std::process::Command::new("sh").args(["-c", &format!("kill -{name} {pid}")]).status().unwrap();
}

/// A localnet with a sponsor, an agent and a running oracle.
struct ServiceFixture {
    oracle: Oracle,
    sponsor: User,
    agent: User,
    net: Localnet,
}

impl ServiceFixture {
    fn new() -> Self {
        Self::with_config(|oracle| oracle)
    }

    fn with_config(configure: impl FnOnce(Oracle) -> Oracle) -> Self {
        let net = Localnet::start();
        Self::from_oracle(configure(Oracle::init(net.create_unfunded_user(), &[])), net)
    }

    /// Routes only the oracle's RPC requests through the returned fault-injecting proxy.
    fn with_faulty_node(configure: impl FnOnce(Oracle) -> Oracle) -> (Self, FaultyNode) {
        let net = Localnet::start();
        let node = FaultyNode::start(&net.url, |_, _| Fault::None);
        (Self::from_oracle(configure(Oracle::init(net.create_unfunded_user().with_rpc_url(&node.url), &[])), net), node)
    }

    fn from_oracle(oracle: Oracle, net: Localnet) -> Self {
        Self { oracle: oracle.start_server(), sponsor: net.create_funded_user(), agent: net.create_funded_user(), net }
    }

    /// Restarts the oracle with the config key `name` set to `value`.
    fn reconfigure_oracle(self, name: &str, value: impl Into<toml::Value>) -> Self {
        Self { oracle: self.oracle.with_setting(name, value).start_server(), ..self }
    }

    fn create_funded_agent(&self, vault: &str) -> FundedAgent {
        FundedAgent::new(&self.net, &self.agent.signer, vault)
    }

    fn release_tranche(&self, proof: &Value) -> CommandOutput {
        self.agent.run_cli(&["release", &self.net.write_file("proof.json", proof.to_string())])
    }

    /// Creates a vault with `milestone_count` tranches that share one suite, configured with `settings`.
    fn create_vault(&self, milestone_count: usize, settings: &str) -> String {
        let suite = self.net.create_suite("suite", settings);
        self.oracle.create_vault(&self.sponsor, &self.agent.address, &vec![suite.as_str(); milestone_count])
    }

    fn submit_script(&self, vault: &str, script: &str, options: &[&str]) -> CommandOutput {
        let work = self.net.write_submission("work", script);
        self.agent.run_cli(&[&["submit", vault, &work, "--oracle", &self.oracle.url], options].concat())
    }

    fn collect_work(&self, vault: &str) -> CommandOutput {
        self.sponsor.run_cli(&["vault", "collect", vault, "--output", &self.resolve_path("collected")])
    }

    fn resolve_path(&self, name: &str) -> String {
        self.net.get_directory().join(name).to_str().unwrap().into()
    }

    fn list_submissions(&self) -> Vec<Value> {
        self.oracle
            .list_jobs()
            .into_iter()
            .filter(|job| job["id"].as_str().unwrap().starts_with("submissions/"))
            .collect()
    }
}

//! `tranchelock-localnet`: an offline Solana network with the program and a test token.

mod cheatcodes;
mod node;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use serde_json::json;
use tranchelock_console::{Console, Outcome, parse_arguments};
use tranchelock_sdk::{
    Chain,
    time::{Expiry, format_time},
};
use tranchelock_types::{Failure, parse_address};

/// A local Solana network with TrancheLock loaded. Its tokens have no value, and its state is discarded on exit.
#[derive(Parser)]
#[command(name = "tranchelock-localnet", version)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// The JSON-RPC port on 127.0.0.1; 0 selects an unused port
    #[arg(long, global = true, default_value_t = 8899)]
    port: u16,
    /// The RPC URL of a running localnet [default: 127.0.0.1 on --port]
    #[arg(long, short, global = true, env = "TRANCHELOCK_URL", hide_env_values = true)]
    url: Option<String>,
    #[command(flatten)]
    console: Console,
}

#[derive(Subcommand)]
enum Command {
    /// Add 100 SOL and 1000 test tokens to an address
    Fund { address: String },
    /// Advance the cluster clock by a duration such as 14d, or to an RFC 3339 timestamp
    Warp { time: String },
}

impl Cli {
    async fn run(&self) -> Result<Outcome, Failure> {
        let Some(command) = &self.command else { return run_localnet(self.port).await };
        let chain = create_chain(&self.url.clone().unwrap_or_else(|| node::format_rpc_url(self.port)))?;
        if chain.rpc.fetch_cluster().await?.is_public() {
            return Err(Failure::bad_input(
                "NotLocalnet",
                "This command requires a localnet, but the RPC node serves another cluster. Check --url.",
            ));
        }
        match command {
            Command::Fund { address } => {
                let address = parse_address("ADDRESS", address)?;
                let (sol, tokens) = cheatcodes::fund_address(&chain, &address).await?;
                let fields = json!({"address": address.to_string(), "sol": sol, "tokens": tokens, "mint": cheatcodes::MINT.to_string()});
                Ok(Outcome::new(
                    fields,
                    format!("{address} has {sol} SOL and {tokens} of the test token, {}.", cheatcodes::MINT),
                ))
            }
            Command::Warp { time } => {
                let time =
                    Expiry::parse(time).map_err(|reason| tranchelock_sdk::Error::invalid_value("TIME", reason))?;
                let now = format_time(cheatcodes::advance_clock(&chain, time).await?);
                Ok(Outcome::new(json!({ "now": now }), format!("The cluster time is now {now}.")))
            }
        }
    }
}

fn create_chain(url: &str) -> Result<Chain, Failure> {
    Ok(Chain::new(url, tranche_lock::ID)?)
}

async fn run_localnet(port: u16) -> Result<Outcome, Failure> {
    let node = node::start_node(port)?;
    cheatcodes::install_program_and_mint(&create_chain(&node.url)?).await?;
    println!(
        "{}",
        json!({"rpc_url": node.url, "program_id": tranche_lock::ID.to_string(), "mint": cheatcodes::MINT.to_string()})
    );
    Err(node.wait_for_shutdown())
}

#[tokio::main]
async fn main() -> ExitCode {
    let cli: Cli = parse_arguments();
    cli.console.report_result(cli.run().await)
}

//! `tranchelock`: parses arguments, calls the libraries and prints what they return.

mod context;
mod demo;
mod desk;
mod guard;
mod keygen;
mod public_tests;
mod release;
mod service;
mod spend;
mod suite;
mod text;
mod vault;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use context::Context;
use tranchelock_console::{Outcome, parse_arguments};
use tranchelock_types::Failure;

/// Pay an AI agent for work that passes your tests, and let one pay within limits.
#[derive(Parser)]
#[command(name = "tranchelock", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten, next_help_heading = "Global options")]
    context: Context,
}

#[derive(Subcommand)]
enum Command {
    /// Run the main workflow on a temporary local network
    Demo,
    /// Generate a key file in the Solana CLI's format
    Keygen(keygen::Keygen),
    /// Print the address of a key file
    Address,
    /// Write, check and pack the private tests of a milestone
    #[command(subcommand)]
    Suite(suite::Command),
    /// Create and manage vaults that escrow funds in milestone tranches
    #[command(subcommand)]
    Vault(vault::Command),
    /// Run a working copy's public tests as the oracle does, offline
    Test(public_tests::Test),
    /// Release a tranche to its agent with the oracle's proof
    Release(release::Release),
    /// Let an agent spend within limits that the chain enforces
    Spend(spend::Spend),
    #[command(flatten)]
    Service(service::Command),
    #[command(flatten)]
    Guard(guard::Command),
    /// Build and watch payments that you sign yourself
    #[command(subcommand)]
    Desk(desk::Command),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

impl Command {
    async fn run(self, context: &Context) -> Result<Outcome, Failure> {
        match self {
            Self::Demo => demo::run_demo(context.console).await,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "tranchelock", &mut script);
                let script = String::from_utf8_lossy(&script);
                Ok(Outcome::new(serde_json::json!({ "script": script }), script))
            }
            Self::Keygen(keygen) => keygen.run(),
            Self::Address => {
                let address = context.keypair.load_signer()?.address().to_string();
                Ok(Outcome::new(serde_json::json!({ "address": address }), address))
            }
            Self::Vault(command) => command.run(context).await,
            Self::Test(test) => test.run(context),
            Self::Release(release) => release.run(context).await,
            Self::Spend(spend) => spend.run(context).await,
            Self::Suite(command) => command.run(context).await,
            Self::Service(command) => command.run(context).await,
            Self::Guard(command) => command.run(context).await,
            Self::Desk(command) => command.run(context).await,
        }
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    let Cli { command, context } = parse_arguments();
    context.console.report_result(command.run(&context).await)
}

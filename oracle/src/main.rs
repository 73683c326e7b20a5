//! `tranchelock-oracle`: grades work and signs the proofs that release tranches.
//!
//! Imports between modules go one way. A module may import only those on the lines below its own:
//!
//! 1. `attest`, `jobs`, `server`
//! 2. `api`, `local`
//! 3. `service`, `worker`
//! 4. `config`
//! 5. `store`
//! 6. `attestation`, `process`, `queue_notifier`

mod api;
mod attest;
mod attestation;
mod config;
mod jobs;
mod local;
mod process;
mod queue_notifier;
mod server;
mod service;
mod store;
mod worker;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tranchelock_console::{Console, parse_arguments};

/// Grades work against a private suite and signs the proof that releases a tranche.
#[derive(Parser)]
#[command(name = "tranchelock-oracle", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten, next_help_heading = "Global options")]
    console: Console,
}

#[derive(Subcommand)]
enum Command {
    /// Write a new service's config, pinned to a key and a cluster
    Init(config::Setup),
    /// Accept suites and submissions over HTTP, and sign proofs
    Serve(server::Command),
    /// Run jobs from a service's queue, without the signing key
    Worker(worker::Command),
    /// List a service's jobs and their output
    Jobs(jobs::Command),
    /// Grade a submission for a vault's next milestone and, if it passes, sign the proof
    Attest(attest::Command),
    #[command(flatten)]
    Local(local::Command),
}

#[tokio::main]
async fn main() -> ExitCode {
    let Cli { command, console } = parse_arguments();
    console.report_result(match command {
        Command::Init(setup) => setup.init().await,
        Command::Serve(command) => command.run().await,
        Command::Worker(command) => command.run().await,
        Command::Jobs(command) => command.run().await,
        Command::Attest(command) => command.run(console).await,
        Command::Local(command) => command.run(console).await,
    })
}

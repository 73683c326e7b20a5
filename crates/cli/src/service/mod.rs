//! The commands that work with an oracle service.

mod oracle;
mod payee;
mod submit;
mod suites;

use clap::{Args, Subcommand};
use solana_pubkey::Pubkey;
use tranchelock_console::Outcome;
use tranchelock_input::get_home_directory;
use tranchelock_oracle_client::{Oracle, OracleError, PinStore};
use tranchelock_sdk::Chain;
use tranchelock_types::{Endpoint, Failure};

use crate::Context;
pub use suites::{pack_suite_via_oracle, read_suite, upload_suites};

#[derive(Subcommand)]
pub enum Command {
    /// Submit work to a vault's oracle and, if it passes, release the tranche
    Submit(submit::Submit),
    /// Pin the oracles that may receive your work, and upload suites to them
    #[command(subcommand)]
    Oracle(oracle::Command),
    /// Pin the spend vaults that may receive your payouts
    #[command(subcommand)]
    Payee(payee::Command),
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<Outcome, Failure> {
        match self {
            Self::Submit(submit) => submit.run(context).await,
            Self::Oracle(command) => command.run(context).await,
            Self::Payee(command) => command.run(context).await,
        }
    }
}

#[derive(Args)]
pub struct OracleArg {
    /// The oracle's URL [default: the URL pinned for its key]
    #[arg(long = "oracle", id = "oracle", value_name = "URL")]
    pub endpoint: Option<Endpoint>,
}

impl OracleArg {
    /// Connects to the oracle service for `key`. Not for submitting work, which requires a trusted pin.
    pub async fn connect(&self, chain: &Chain, key: &Pubkey) -> Result<Oracle, OracleError> {
        Oracle::connect(
            chain,
            &open_pin_store().resolve_known_endpoint(key, self.endpoint.as_ref())?,
            Some(key),
            Oracle::CONNECT_RETRY_TIMEOUT,
        )
        .await
    }
}

pub fn open_pin_store() -> PinStore {
    PinStore::from_home(&get_home_directory())
}

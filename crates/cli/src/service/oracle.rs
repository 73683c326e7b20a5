use std::path::PathBuf;

use clap::Subcommand;
use serde_json::json;
use tranchelock_console::Outcome;
use tranchelock_oracle_client::{Oracle, OraclePin};
use tranchelock_types::{Endpoint, Failure, format_count, parse_address};

use super::{open_pin_store, read_suite, upload_suites};
use crate::Context;

#[derive(Subcommand)]
pub enum Command {
    /// Pin an oracle's key to its URL, so that `submit` may send it your work
    Trust {
        #[arg(value_name = "URL")]
        endpoint: Endpoint,
        /// The address whose key the oracle must prove it holds [default: the address that it reports]
        #[arg(long, value_name = "ADDRESS")]
        key: Option<String>,
    },
    /// List the oracles that you have pinned
    List,
    /// Remove an oracle's pin
    Forget {
        /// The oracle's address or URL
        oracle: String,
    },
    /// Upload packed suites for an oracle to check and store, as `vault create --oracle` does
    Upload {
        #[arg(value_name = "URL")]
        endpoint: Endpoint,
        #[arg(value_name = "SUITE", required = true)]
        suites: Vec<PathBuf>,
    },
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<Outcome, Failure> {
        match self {
            Self::Trust { endpoint, key } => pin_oracle(context, endpoint, key.as_deref()).await,
            Self::List => {
                let oracles = open_pin_store().list_oracles()?;
                let lines = oracles.iter().map(|pin| format!("{}  {}", pin.oracle, pin.url));
                Ok(Outcome::from_lines(json!({ "oracles": oracles }), lines, "No oracle is pinned."))
            }
            Self::Forget { oracle } => unpin_oracle(&oracle),
            Self::Upload { endpoint, suites } => {
                let suites = suites.iter().map(|path| read_suite(path)).collect::<Result<Vec<_>, _>>()?;
                let wallet = context.load_wallet()?;
                let oracle = Oracle::connect(&wallet.chain, &endpoint, None, Oracle::CONNECT_RETRY_TIMEOUT).await?;
                let reports = upload_suites(context.console, &oracle, &wallet.signer, &suites).await?;
                let text = format!(
                    "Oracle {} has checked and stored {}.",
                    oracle.address(),
                    format_count(reports.len(), "suite")
                );
                Ok(Outcome::new(json!({"oracle": oracle.address().to_string(), "reports": reports}), text))
            }
        }
    }
}

async fn pin_oracle(context: &Context, url: Endpoint, key: Option<&str>) -> Result<Outcome, Failure> {
    let key = key.map(|key| parse_address("--key", key)).transpose()?;
    let oracle = Oracle::connect(&context.chain.create_chain()?, &url, key.as_ref(), Oracle::CONNECT_RETRY_TIMEOUT)
        .await?
        .address();
    let mut lines = vec![
        format!("Trust oracle {oracle} at {url}."),
        "  Its operator will see your work before it is paid for, and decides whether it passes.".into(),
    ];
    for pin in open_pin_store().list_oracles()?.iter().filter(|pin| (pin.url == url) != (pin.oracle == oracle)) {
        lines.push(format!("  warning: an existing pin differs: oracle {} at {}.", pin.oracle, pin.url));
    }
    context.console.require_confirmation(&lines.join("\n"))?;
    let pin = OraclePin { oracle, url };
    open_pin_store().trust_oracle(&pin)?;
    Ok(Outcome::new(json!(pin), format!("Pinned oracle {oracle} at {}.", pin.url)))
}

fn unpin_oracle(oracle: &str) -> Result<Outcome, Failure> {
    let addresses = match oracle.parse::<Endpoint>() {
        Ok(url) => open_pin_store().list_oracles_by_url(&url)?,
        Err(_) => vec![parse_address("ORACLE", oracle)?],
    };
    let mut unpinned = Vec::new();
    for address in addresses {
        if open_pin_store().remove_oracle(&address)? {
            unpinned.push(address.to_string());
        }
    }
    if unpinned.is_empty() {
        let message = "No pin matches the ORACLE argument. Run `oracle list` to list the pinned oracles.";
        return Err(Failure::bad_input("NotPinned", message));
    }
    Ok(Outcome::new(json!({ "forgotten": unpinned }), format!("Unpinned {}.", unpinned.join(", "))))
}

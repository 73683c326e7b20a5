use std::path::Path;

use clap::Subcommand;
use futures_util::TryFutureExt;
use serde_json::json;
use tranchelock_console::Outcome;
use tranchelock_payments::Journal;
use tranchelock_sdk::spend::{FundedSpendVault, fetch_spend_details, fetch_spend_vault, list_spend_vaults};
use tranchelock_types::Failure;

use crate::{
    Context,
    context::VaultArg,
    text::spend::{format_request, format_spend_details, format_spend_vault_row},
};

#[derive(Subcommand)]
pub enum Command {
    /// List the vaults that you own or spend from
    List {
        /// List this address's vaults instead of your own
        #[arg(long)]
        address: Option<String>,
    },
    /// Show the policy, the remaining allowance, and when it next increases
    Show(VaultArg),
    /// List the payment requests that await the owner's approval
    Requests(VaultArg),
}

impl Command {
    pub async fn run(self, context: &Context, journal: &Path) -> Result<Outcome, Failure> {
        let chain = context.chain.create_chain()?;
        match self {
            Self::List { address } => {
                let address = context.resolve_address(address.as_deref())?;
                let vaults = list_spend_vaults(&chain, &address)
                    .await?
                    .iter()
                    .map(FundedSpendVault::build_view)
                    .collect::<Result<Vec<_>, _>>()?;
                let lines = vaults.iter().map(format_spend_vault_row);
                Ok(Outcome::from_lines(
                    json!({ "vaults": vaults }),
                    lines,
                    &format!("{address} has no spend vaults on this cluster."),
                ))
            }
            Self::Show(vault) => {
                let vault = vault.parse_address()?;
                let (spend_vault, labels) = tokio::try_join!(
                    fetch_spend_vault(&chain, &vault).err_into::<Failure>(),
                    Journal::load_labels(journal, &vault).err_into()
                )?;
                let details = fetch_spend_details(&chain, spend_vault, labels).await?;
                Ok(Outcome::new(json!(details), format_spend_details(&details)))
            }
            Self::Requests(vault) => {
                let vault = vault.parse_address()?;
                let (spend_vault, labels) = tokio::try_join!(
                    fetch_spend_vault(&chain, &vault).err_into::<Failure>(),
                    Journal::load_labels(journal, &vault).err_into()
                )?;
                let requests = spend_vault.list_open_requests();
                let lines =
                    requests.iter().map(|request| format_request(request, spend_vault.asset.get_unit(), &labels));
                Ok(Outcome::from_lines(json!({ "requests": requests }), lines, "No request is open."))
            }
        }
    }
}

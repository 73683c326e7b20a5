use clap::Args;
use futures_util::TryFutureExt;
use serde_json::json;
use tranchelock_console::Outcome;
use tranchelock_oracle_client::review_vault;
use tranchelock_sdk::tranche::{VaultView, fetch_tranche_vault, list_tranche_vaults};
use tranchelock_types::Failure;

use crate::{
    Context,
    context::VaultArg,
    service::{OracleArg, open_pin_store},
    text::{oracle::describe_review, tranche::format_vault_row},
};

#[derive(Args)]
pub struct List {
    /// List this address's vaults instead of your own
    #[arg(long)]
    address: Option<String>,
}

impl List {
    pub async fn run(self, context: &Context) -> Result<Outcome, Failure> {
        let (address, chain) = (context.resolve_address(self.address.as_deref())?, context.chain.create_chain()?);
        let (vaults, cluster) =
            tokio::try_join!(list_tranche_vaults(&chain, &address), chain.rpc.fetch_cluster().err_into())?;
        let vaults: Vec<_> = vaults.iter().map(|vault| VaultView::new(vault, cluster)).collect();
        let lines = vaults.iter().map(format_vault_row);
        Ok(Outcome::from_lines(
            json!({ "vaults": vaults }),
            lines,
            &format!("{address} has no tranche vaults on {cluster}."),
        ))
    }
}

#[derive(Args)]
pub struct Show {
    #[command(flatten)]
    vault: VaultArg,
    #[command(flatten)]
    oracle: OracleArg,
}

impl Show {
    pub async fn run(self, context: &Context) -> Result<Outcome, Failure> {
        let (address, chain) = (self.vault.parse_address()?, context.chain.create_chain()?);
        let vault = fetch_tranche_vault(&chain, &address).await?;
        Ok(describe_review(review_vault(&chain, &vault, &open_pin_store(), self.oracle.endpoint.as_ref()).await?))
    }
}

mod brief;
mod collect;
mod create;
mod read;

use clap::Subcommand;
use serde_json::json;
use tranchelock_console::Outcome;
use tranchelock_sdk::tranche::{plan_clawback, plan_close};
use tranchelock_types::Failure;

use crate::{Context, context::VaultArg};

#[derive(Subcommand)]
pub enum Command {
    /// Create and fund a vault from a terms file
    Create(create::Create),
    /// List the vaults of which you are the sponsor or the agent
    List(read::List),
    /// Show a vault's terms, its progress, and any condition that could block a payout
    Show(read::Show),
    /// Fetch the public part of a milestone's suite: the task and its starting code
    Brief(brief::Brief),
    /// Fetch the work that your vault has paid for, as a branch or as a directory
    Collect(collect::Collect),
    /// After expiry, reclaim all unreleased tranches
    Clawback(VaultArg),
    /// Close a settled vault and reclaim its rent
    Close(VaultArg),
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<Outcome, Failure> {
        match self {
            Self::Create(create) => create.run(context).await,
            Self::List(list) => list.run(context).await,
            Self::Show(show) => show.run(context).await,
            Self::Brief(brief) => brief.run(context).await,
            Self::Collect(collect) => collect.run(context).await,
            Self::Clawback(vault) => {
                let (vault, wallet) = (vault.parse_address()?, context.load_wallet()?);
                let plan = plan_clawback(&wallet.chain, &wallet.get_address(), &vault).await?;
                let amount = plan.facts.asset.format_decimal(plan.facts.amount);
                wallet
                    .execute_plan(&plan, &vault, "The unreleased tranches are refunded.", json!({ "amount": amount }))
                    .await
            }
            Self::Close(vault) => {
                let (vault, wallet) = (vault.parse_address()?, context.load_wallet()?);
                let plan = plan_close(&wallet.chain, &wallet.get_address(), &vault).await?;
                wallet.execute_plan(&plan, &vault, "The vault is closed.", json!({})).await
            }
        }
    }
}

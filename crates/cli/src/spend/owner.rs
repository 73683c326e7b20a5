use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use serde_json::json;
use tranchelock_console::Outcome;
use tranchelock_payments::Journal;
use tranchelock_sdk::spend::{OwnerAction, PolicyFile, fetch_owned_vault, plan_withdrawal, resolve_withdrawal_vault};
use tranchelock_types::Failure;

use crate::{Context, context::VaultArg};

#[derive(Subcommand)]
pub enum Command {
    /// Deposit funds
    Deposit {
        #[command(flatten)]
        vault: VaultArg,
        /// A decimal amount in the asset's units, such as 1.5
        #[arg(long, allow_hyphen_values = true)]
        amount: String,
    },
    /// Withdraw funds, or recover any asset sent to the vault's address, even after the vault is closed
    Withdraw(Withdraw),
    /// Apply a policy file: limits, expiry, allowlist and agent key. Its deposit is ignored
    SetPolicy {
        #[command(flatten)]
        vault: VaultArg,
        #[arg(value_name = "POLICY.toml")]
        policy: PathBuf,
    },
    /// Stop all payments
    Pause(VaultArg),
    /// Allow payments again
    Resume(VaultArg),
    /// Pay an open request
    Approve(RequestArgs),
    /// Reject an open request
    Reject(RequestArgs),
    /// Close the vault, and reclaim its funds and rent
    Close(VaultArg),
}

#[derive(Args)]
pub struct Withdraw {
    #[command(flatten)]
    vault: VaultArg,
    /// A decimal amount in the asset's units, such as 1.5
    #[arg(long, required_unless_present = "all", allow_hyphen_values = true)]
    amount: Option<String>,
    /// Withdraw the entire balance
    #[arg(long, conflicts_with = "amount")]
    all: bool,
    /// SOL, USDC or a mint's address [default: the vault's own asset, or SOL once it is closed]
    #[arg(long)]
    asset: Option<String>,
    /// A closed vault's id, required if the RPC node has pruned its history
    #[arg(long, value_name = "N")]
    vault_id: Option<u64>,
}

#[derive(Args)]
pub struct RequestArgs {
    #[command(flatten)]
    vault: VaultArg,
    /// The request's sequence number, from `spend requests`
    sequence: u64,
}

impl Command {
    pub async fn run(self, context: &Context, journal: &Path) -> Result<Outcome, Failure> {
        let (vault, wallet) = (self.get_vault_arg().parse_address()?, context.load_wallet()?);
        let (chain, owner) = (&wallet.chain, wallet.get_address());
        let fetch_owned_vault = || fetch_owned_vault(chain, &owner, &vault);
        let mut fields = json!({});
        let (plan, summary) = match &self {
            Self::Deposit { amount, .. } => (fetch_owned_vault().await?.plan_deposit(amount).await?, "Deposited."),
            Self::Withdraw(Withdraw { amount, asset, vault_id, .. }) => {
                let source = resolve_withdrawal_vault(chain, &owner, &vault, *vault_id, asset.as_deref()).await?;
                let plan = plan_withdrawal(chain, &source, amount.as_deref()).await?;
                if let OwnerAction::Withdraw { amount } = plan.facts.action {
                    fields["amount"] = json!(source.asset.format_decimal(amount));
                }
                (plan, "Withdrawn.")
            }
            Self::SetPolicy { policy, .. } => {
                let policy = PolicyFile::read(policy)?;
                let plan = fetch_owned_vault().await?.plan_policy_update(&policy).await?;
                let outcome = wallet.execute_plan(&plan, &vault, "The policy is updated.", fields).await?;
                Journal::save_labels(journal, &vault, &policy.labels).await?;
                return Ok(outcome);
            }
            Self::Pause(_) => (fetch_owned_vault().await?.plan_pause_update(true).await?, "Paused."),
            Self::Resume(_) => (fetch_owned_vault().await?.plan_pause_update(false).await?, "Resumed."),
            Self::Approve(request) => {
                (fetch_owned_vault().await?.plan_approval(request.sequence).await?, "Approved and paid.")
            }
            Self::Reject(request) => (fetch_owned_vault().await?.plan_rejection(request.sequence).await?, "Rejected."),
            Self::Close(_) => (fetch_owned_vault().await?.plan_close().await?, "The vault is closed."),
        };
        wallet.execute_plan(&plan, &vault, summary, fields).await
    }

    fn get_vault_arg(&self) -> &VaultArg {
        match self {
            Self::Deposit { vault, .. }
            | Self::Withdraw(Withdraw { vault, .. })
            | Self::SetPolicy { vault, .. }
            | Self::Pause(vault)
            | Self::Resume(vault)
            | Self::Approve(RequestArgs { vault, .. })
            | Self::Reject(RequestArgs { vault, .. })
            | Self::Close(vault) => vault,
        }
    }
}

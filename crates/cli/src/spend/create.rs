use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;
use solana_pubkey::Pubkey;
use tranchelock_console::{Console, Outcome};
use tranchelock_payments::Journal;
use tranchelock_sdk::{
    Chain,
    asset::fetch_balance,
    spend::{PolicyFile, plan_spend_vault},
};
use tranchelock_types::{Asset, Failure};

use crate::Context;

/// Covers the fees of about 2,000 payments, or the rent of four token accounts.
const DEFAULT_AGENT_FUNDING_LAMPORTS: u64 = 10_000_000;

#[derive(Args)]
pub struct Create {
    #[arg(value_name = "POLICY.toml")]
    policy: PathBuf,
    /// Also transfer this much SOL to the agent's key for fees; the policy does not apply to it
    #[arg(long, value_name = "SOL")]
    fund_agent: Option<String>,
    /// Determines the vault's address, which makes this command idempotent [default: random]
    #[arg(long, value_name = "N")]
    vault_id: Option<u64>,
}

impl Create {
    pub async fn run(self, context: &Context, journal: &Path) -> Result<Outcome, Failure> {
        let (policy, wallet) = (PolicyFile::read(&self.policy)?, context.load_wallet()?);
        let agent_lamports = match &self.fund_agent {
            Some(amount) => Asset::SOL.parse_amount("--fund-agent", amount)?,
            None => prompt_for_agent_funding(&wallet.chain, &policy.agent, context.console).await?,
        };
        let plan =
            plan_spend_vault(&wallet.chain, &wallet.get_address(), &policy, self.vault_id, agent_lamports).await?;
        let vault = plan.facts.vault;
        Journal::save_labels(journal, &vault.address, &policy.labels).await?;
        wallet
            .execute_plan(&plan, &vault.address, "The spend vault is open.", json!({ "vault_id": vault.vault_id }))
            .await
    }
}

/// Returns the lamports to transfer to `agent`. `--yes` does not accept this prompt, because the policy file does not
/// specify the transfer.
async fn prompt_for_agent_funding(chain: &Chain, agent: &Pubkey, console: Console) -> Result<u64, Failure> {
    if fetch_balance(chain, &Asset::SOL, agent).await? >= chain.rpc.compute_max_fee(1) {
        return Ok(0);
    }
    let (warning, funding_amount) =
        ("The agent's key has no SOL for transaction fees.", Asset::SOL.format_decimal(DEFAULT_AGENT_FUNDING_LAMPORTS));
    if console.yes || !std::io::IsTerminal::is_terminal(&std::io::stdin()) {
        console.print_progress(&format!("{warning} Pass `--fund-agent {funding_amount}` to fund it."));
        return Ok(0);
    }
    Ok(if console.prompt_yes_no(&format!("{warning} Transfer {funding_amount} SOL to it?")) {
        DEFAULT_AGENT_FUNDING_LAMPORTS
    } else {
        0
    })
}

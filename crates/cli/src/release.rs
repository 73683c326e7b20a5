use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use tranchelock_console::Outcome;
use tranchelock_sdk::tranche::{Proof, plan_release};
use tranchelock_types::Failure;

use crate::Context;

#[derive(Args)]
pub struct Release {
    /// The proof JSON that the oracle returned for a passing submission
    #[arg(value_name = "PROOF.json")]
    proof: PathBuf,
}

impl Release {
    pub async fn run(self, context: &Context) -> Result<Outcome, Failure> {
        let (proof, wallet) = (Proof::read(&self.proof)?, context.load_wallet()?);
        let plan = plan_release(&wallet.chain, &wallet.get_address(), &proof).await?;
        let amount = plan.facts.asset.format_decimal(plan.facts.payload.amount);
        let payload = proof.payload;
        let fields = json!({"milestone": payload.milestone_idx, "agent": payload.agent.to_string(), "amount": amount});
        wallet
            .execute_plan(&plan, &payload.vault, &format!("Milestone {} is paid.", payload.milestone_idx), fields)
            .await
    }
}

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use tranchelock_archive::Suite;
use tranchelock_console::Outcome;
use tranchelock_oracle_client::{Oracle, OracleError};
use tranchelock_oracle_protocol::api::SuiteId;
use tranchelock_sdk::tranche::{TermsFile, plan_tranche_vault};
use tranchelock_types::{Digest, Failure};

use crate::{
    Context,
    context::Wallet,
    service::{OracleArg, read_suite, upload_suites},
    text::plan::format_plan,
};

#[derive(Args)]
pub struct Create {
    #[arg(value_name = "TERMS.toml")]
    terms: PathBuf,
    #[command(flatten)]
    oracle: OracleArg,
    /// Determines the vault's address, which makes this command idempotent [default: random]
    #[arg(long, value_name = "N")]
    vault_id: Option<u64>,
}

impl Create {
    pub async fn run(self, context: &Context) -> Result<Outcome, Failure> {
        let (terms, wallet) = (TermsFile::read(&self.terms)?, context.load_wallet()?);
        let paths = terms.milestones.iter().filter_map(|milestone| milestone.suite.as_deref());
        let suites = paths.map(read_suite).collect::<Result<Vec<_>, _>>()?;
        let plan = plan_tranche_vault(&wallet.chain, &wallet.get_address(), &terms, self.vault_id).await?;
        let oracle = match self.oracle.connect(&wallet.chain, &terms.oracle).await {
            Err(OracleError::OracleNotKnown(_)) => None,
            oracle => Some(oracle?),
        };
        let mut prompt = format_plan(&plan);
        match &oracle {
            Some(oracle) => upload_and_verify_suites(context, &wallet, oracle, &terms, &suites).await?,
            None => prompt.push_str(
                "\n  warning: no oracle has checked these suites. Pass --oracle URL, or the agent cannot `submit` \
                 until you run `tranchelock oracle upload`.",
            ),
        }
        let fields = json!({ "oracle_url": oracle.as_ref().map(Oracle::get_endpoint) });
        context.console.require_confirmation(&prompt)?;
        wallet.send_plan(&plan, &plan.facts.address, "The tranches are locked.", fields).await
    }
}

/// Uploads `suites`, then verifies that `oracle` stores a checked suite for every milestone in `terms`, including those
/// specified only by `spec_hash`.
async fn upload_and_verify_suites(
    context: &Context,
    wallet: &Wallet,
    oracle: &Oracle,
    terms: &TermsFile,
    suites: &[Suite],
) -> Result<(), Failure> {
    let reports = upload_suites(context.console, oracle, &wallet.signer, suites).await?;
    for spec_hash in terms.milestones.iter().map(|milestone| Digest(milestone.spec_hash)) {
        if !reports.iter().any(|report| report.spec_hash == spec_hash) {
            oracle.fetch_report(SuiteId { sponsor: wallet.get_address(), spec_hash }).await?;
        }
    }
    Ok(())
}

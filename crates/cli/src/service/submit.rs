use std::{path::PathBuf, sync::Arc};

use clap::Args;
use tranchelock_console::Outcome;
use tranchelock_oracle_client::{WorkSource, prepare_submission};
use tranchelock_types::Failure;
use tranchelock_work::pack_work;

use super::{OracleArg, open_pin_store};
use crate::{Context, context::VaultArg, text::oracle::describe_submission};

#[derive(Args)]
pub struct Submit {
    #[command(flatten)]
    vault: VaultArg,
    /// A working copy, another directory or a packed submission. Ignored files are excluded
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    #[command(flatten)]
    oracle: OracleArg,
    /// The zero-based milestone index. Required to resubmit work that is already paid for [default: the next]
    #[arg(long, value_name = "N")]
    milestone: Option<u8>,
    /// Print the proof without releasing, so that another key can pay the fee of `release`
    #[arg(long)]
    no_release: bool,
}

impl Submit {
    pub async fn run(self, context: &Context) -> Result<Outcome, Failure> {
        let (vault, wallet, console) = (self.vault.parse_address()?, context.load_wallet()?, context.console);
        let (source, endpoint) =
            (WorkSource { path: self.directory, pack: Arc::new(pack_work) }, self.oracle.endpoint.as_ref());
        let submission = prepare_submission(
            &wallet.chain,
            &wallet.signer,
            &vault,
            &source,
            &open_pin_store(),
            endpoint,
            self.milestone,
        )
        .await?;
        if submission.is_paid() {
            let hint = "To submit it for a later milestone, pass --milestone.";
            console.print_progress(&format!("{} {hint}", submission.description));
        } else {
            console.require_confirmation(&submission.description)?;
        }
        let report_progress = |text: &str| console.print_progress(text);
        if !self.no_release {
            return Ok(describe_submission(&submission.submit_work_and_release(report_progress).await?));
        }
        // Only the proof is printed, because that is the file format that `release` reads.
        let grade_result = submission.submit_work_for_grading(report_progress).await?;
        Ok(match grade_result.proof {
            Some(proof) => Outcome::new(serde_json::json!(proof), serde_json::json!(proof).to_string()),
            None => describe_submission(&grade_result),
        })
    }
}

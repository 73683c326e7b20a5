//! `attest`: grades one submission and signs its proof, without a running service.

use std::path::PathBuf;

use clap::Args;
use futures_util::TryFutureExt;
use serde::Serialize;
use tranchelock_archive::{Archive, Submission, Suite};
use tranchelock_arguments::ChainArgs;
use tranchelock_console::{Console, Outcome};
use tranchelock_grader::{Isolation, Verdict};
use tranchelock_oracle_protocol::api::SubmissionId;
use tranchelock_sdk::tranche::{Proof, fetch_tranche_vault};
use tranchelock_types::{Digest, Failure, Report, Status, parse_address};

use crate::{
    attestation::{Attester, Node},
    config::{KeyArgs, check_secrets_not_exposed},
    local::GraderArgs,
};

#[derive(Args)]
pub struct Command {
    #[arg(long, value_name = "ADDRESS")]
    vault: String,
    /// The packed suite that the vault's next milestone commits to
    #[arg(long, value_name = "FILE")]
    suite: PathBuf,
    /// A directory, or a packed submission
    #[arg(long, value_name = "DIR")]
    submission: PathBuf,
    #[command(flatten)]
    key: KeyArgs,
    #[command(flatten)]
    chain: ChainArgs,
    #[command(flatten)]
    sandbox: GraderArgs,
}

/// This report is sent to the agent, so it contains no test output.
#[derive(Serialize)]
struct AttestReport {
    verdict: &'static str,
    isolation: Isolation,
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<&'static str>,
    milestone: u8,
    submission_hash: Digest,
    #[serde(flatten)]
    proof: Option<Proof>,
}

impl Command {
    pub async fn run(self, console: Console) -> Result<Outcome, Failure> {
        let (address, signer) = (parse_address("--vault", &self.vault)?, self.key.load_signer()?);
        let (chain, grader) = (self.chain.create_chain()?, self.sandbox.build_grader()?);
        check_secrets_not_exposed(&grader, self.key.keypair.as_deref())?;
        let (suite, submission) = (Archive::read_bytes(&self.suite)?, Submission::read(&self.submission)?);

        let (vault, genesis_hash) =
            tokio::try_join!(fetch_tranche_vault(&chain, &address), chain.rpc.fetch_genesis_hash().err_into())?;
        let attester = Attester::new(signer, Node::new(chain.clone(), genesis_hash.into()));
        let (nonce, index, submission_hash) =
            (vault.state.nonce, vault.state.released_count, Digest(submission.hash()));
        let id = SubmissionId { vault: address, nonce, index, submission_hash };
        let payload = attester.build_payload(&(&vault).into(), &id)?;
        attester.check_isolation(grader.get_isolation()).await?;
        let suite = Suite::open(suite, &payload.milestone_spec_hash)?.with_sibling_dependencies(&self.suite);
        grader.check_suite_supported(&suite)?;

        let grade = grader.grade_submission(&suite, &submission);
        let proof = match &grade.verdict {
            Verdict::Pass(pass) => Some(attester.sign_proof(&pass.into(), &id, vault.slot).await?),
            _ => {
                console
                    .print_progress(&format!("Nothing was signed: {}. `grade` shows the run's output.", grade.reason));
                None
            }
        };
        let (verdict, isolation) = (grade.verdict.as_str(), grade.isolation);
        let warning = isolation.get_warning();
        Ok(AttestReport { verdict, isolation, warning, milestone: index, submission_hash, proof }.into())
    }
}

impl Report for AttestReport {
    /// A pass is printed as JSON even without `--json`, so that the output is a valid input file for `release`.
    fn format_text(&self) -> String {
        match self.proof {
            Some(_) => format!("{:#}", serde_json::json!(self)),
            None => format!("{} (isolation: {}) {}", self.verdict, self.isolation, self.warning.unwrap_or_default()),
        }
    }

    fn get_exit_status(&self) -> Option<Status> {
        self.proof.is_none().then_some(if self.verdict == "fail" { Status::Refused } else { Status::Unknown })
    }
}

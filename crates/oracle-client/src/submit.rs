//! The submission workflow: pre-upload checks, grading and tranche release.

use bytes::Bytes;
use serde::Serialize;
use solana_pubkey::Pubkey;
use tranche_lock::{
    VaultError,
    state::{SpendVault, TrancheVault},
};
use tranchelock_oracle_protocol::api::{Job, SubmissionId, SuiteId, VaultId, Verdict};
use tranchelock_rpc::Signer;
use tranchelock_sdk::{
    Chain, Error,
    account::{ProgramAccount, find_program_account},
    asset::{fetch_custody_asset, fetch_payout_risks},
    tranche::{Proof, fetch_tranche_vault, plan_release},
};
use tranchelock_types::{Digest, Endpoint, format_count};

use crate::{
    ChangeSummary, Oracle, OracleError, PinStore, WorkSource,
    http::sanitize_message,
    report::{find_toolchain_changes, format_report_summary, list_risks},
    service::check_upload_size,
    task::connect_trusted_oracle,
};

/// A submission that has passed the pre-upload checks and has not been uploaded.
pub struct PreparedSubmission {
    /// The files to upload and the tranche amount, for a confirmation prompt or an audit log.
    pub description: String,
    changes: ChangeSummary,
    chain: Chain,
    agent: Signer,
    oracle: Oracle,
    vault: ProgramAccount<TrancheVault>,
    id: SubmissionId,
    archive: Bytes,
    /// A passed or pending job for this milestone.
    existing_job: Option<Job>,
    amount: String,
    unit: &'static str,
}

#[derive(Clone, Debug, Serialize)]
pub struct SubmissionResult {
    pub vault: String,
    pub milestone: u8,
    pub submission_hash: Digest,
    pub verdict: Verdict,
    pub attempts_left: u32,
    pub reason: Option<String>,
    /// The output of a failed build or public test, which used no attempt. It is untrusted text, and is not escaped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub public_output: Option<String>,
    pub proof: Option<Proof>,
    pub amount: String,
    /// Whether the tranche has been released, by this call or an earlier one.
    pub released: bool,
    /// The release transaction's signature, if this call sent it.
    pub signature: Option<String>,
    #[serde(flatten)]
    pub changes: ChangeSummary,
    #[serde(skip)]
    pub unit: &'static str,
}

/// Checks that `vault` pays `agent` or a pinned spend vault, and authenticates its oracle at `explicit_endpoint` or
/// the pinned URL. If `milestone` is `None`, work that was already paid is not submitted for the next milestone.
pub async fn prepare_submission(
    chain: &Chain,
    agent: &Signer,
    vault: &Pubkey,
    source: &WorkSource,
    pins: &PinStore,
    explicit_endpoint: Option<&Endpoint>,
    milestone: Option<u8>,
) -> Result<PreparedSubmission, OracleError> {
    let account = fetch_tranche_vault(chain, vault).await?;
    let state = account.state;
    check_payee(chain, &state.agent, &agent.address(), pins).await?;
    let oracle = connect_trusted_oracle(chain, &state, pins, explicit_endpoint).await?;
    let chain_lookup = async {
        let asset = fetch_custody_asset(chain, &state.custody).await?;
        Ok((asset, fetch_payout_risks(chain, &asset, &state.custody.token_account, Some(&state.agent)).await?))
    };
    let jobs = oracle.fetch_jobs(agent, VaultId { vault: *vault, nonce: state.nonce });
    let (jobs, (asset, risks)) = tokio::try_join!(jobs, chain_lookup)?;

    let work = source.pack_work_for_vault(&oracle, &account, &jobs, milestone).await?;
    let hash = Digest::compute_sha256(&work.archive);
    let (index, existing_job) = select_milestone(jobs, hash, state.released_count, milestone);
    if index >= state.released_count || existing_job.is_none() {
        state.build_release_payload(vault, index, hash.0, account.unix_time).map_err(Error::from)?;
    }
    let tranche = state.tranches[usize::from(index)];
    let payment =
        format!("{} to {}, for milestone {index} of vault {vault}", asset.format_amount(tranche.amount), state.agent);
    let description = match &existing_job {
        Some(_) if index < state.released_count => {
            format!("This work was already paid: {payment}.")
        }
        Some(job) if job.submission_hash != hash && job.verdict == Verdict::Pass => {
            format!("An earlier submission has already passed. Skip the upload, and release {payment}.")
        }
        _ => {
            let suite = SuiteId { sponsor: state.sponsor, spec_hash: Digest(tranche.milestone_spec_hash) };
            let (info, report) = tokio::try_join!(oracle.fetch_info(), oracle.fetch_report(suite))?;
            check_upload_size(work.archive.len() as u64, info.quotas.submission_bytes)?;
            let mut lines = vec![format!("Upload {} for {payment}:", format_count(work.files.len(), "file"))];
            lines.extend(work.format_contents());
            lines.extend(work.changes.list_notes());
            let endpoint = oracle.get_endpoint();
            lines.push(format!(
                "The oracle at {endpoint} receives the work now; the sponsor receives it after payment."
            ));
            lines.push(format!("Suite: {}", format_report_summary(&report,)));
            let toolchain_changes = find_toolchain_changes(&report, &info.toolchains);
            let warnings = list_risks(&report).map(String::from).chain(toolchain_changes).chain(risks);
            lines.extend(warnings.map(|warning| format!("warning: {warning}")));
            lines.join("\n")
        }
    };
    Ok(PreparedSubmission {
        description,
        changes: work.changes,
        chain: chain.clone(),
        agent: agent.clone(),
        oracle,
        id: SubmissionId { vault: *vault, nonce: state.nonce, index, submission_hash: hash },
        vault: account,
        archive: work.archive,
        existing_job,
        amount: asset.format_decimal(tranche.amount),
        unit: asset.get_unit(),
    })
}

async fn check_payee(chain: &Chain, payee: &Pubkey, signer: &Pubkey, pins: &PinStore) -> Result<(), OracleError> {
    if payee == signer {
        return Ok(());
    }
    match find_program_account::<SpendVault>(chain, payee).await?.map(|account| account.state) {
        Some(vault) if vault.agent == *signer && pins.has_payee(payee)? => Ok(()),
        Some(vault) if vault.agent == *signer => {
            Err(OracleError::PayeeNotTrusted { payee: *payee, owner: vault.owner })
        }
        _ => Err(OracleError::NotTheAgent { agent: *payee, signer: *signer }),
    }
}

/// Returns the milestone index for `submission_hash`, and that milestone's passed or pending job, if any.
fn select_milestone(
    jobs: Vec<Job>,
    submission_hash: Digest,
    next_index: u8,
    requested_index: Option<u8>,
) -> (u8, Option<Job>) {
    let matching_jobs = jobs.iter().filter(|job| job.submission_hash == submission_hash && job.index <= next_index);
    let latest_index =
        matching_jobs.filter(|job| matches!(job.verdict, Verdict::Pass | Verdict::Pending)).map(|job| job.index).max();
    let index = requested_index.or(latest_index).unwrap_or(next_index);
    let is_reusable = |job: &Job| match job.verdict {
        Verdict::Pass => index == next_index || job.submission_hash == submission_hash,
        Verdict::Pending => index == next_index,
        _ => false,
    };
    (index, jobs.into_iter().find(|job| job.index == index && is_reusable(job)))
}

impl PreparedSubmission {
    /// Whether the tranche is already released, in which case no confirmation is needed.
    pub fn is_paid(&self) -> bool {
        self.id.index < self.vault.state.released_count
    }

    /// Uploads the work, waits for the verdict, and releases the tranche on a pass. Safe to interrupt and retry.
    pub async fn submit_work_and_release(
        &self,
        progress: impl Fn(&str) + Sync,
    ) -> Result<SubmissionResult, OracleError> {
        let mut submitted = self.submit_work_for_grading(&progress).await?;
        if let Some(proof) = submitted.proof.filter(|_| !submitted.released) {
            progress("The submission passed. Releasing the tranche…");
            submitted.signature = self.release_tranche(&proof).await?;
            submitted.released = true;
        }
        Ok(submitted)
    }

    /// Like [`Self::submit_work_and_release`], but sends no release. Any account can send it with the returned proof.
    pub async fn submit_work_for_grading(
        &self,
        progress: impl Fn(&str) + Sync,
    ) -> Result<SubmissionResult, OracleError> {
        let job = self.wait_for_verdict(progress).await?;
        Ok(SubmissionResult {
            vault: self.id.vault.to_string(),
            milestone: self.id.index,
            submission_hash: job.submission_hash,
            verdict: job.verdict,
            attempts_left: job.attempts_left,
            reason: job.reason.as_deref().map(sanitize_message),
            proof: (job.verdict == Verdict::Pass).then(|| self.verify_proof(&job)).transpose()?,
            public_output: job.public_output.filter(|_| job.verdict == Verdict::Fail),
            amount: self.amount.clone(),
            released: self.is_paid(),
            signature: None,
            changes: self.changes.clone(),
            unit: self.unit,
        })
    }

    async fn wait_for_verdict(&self, progress: impl Fn(&str) + Sync) -> Result<Job, OracleError> {
        if let Some(mut job) = self.existing_job.clone() {
            if job.verdict == Verdict::Pending {
                progress("Waiting for the verdict on the previous submission…");
                let id = SubmissionId { submission_hash: job.submission_hash, ..self.id };
                job = self.oracle.grade_submission(&self.agent, id, None).await?;
            }
            if job.verdict == Verdict::Pass || job.submission_hash == self.id.submission_hash {
                return Ok(job);
            }
        }
        progress(&format!("Uploading {} bytes, and waiting for the verdict…", self.archive.len()));
        self.oracle.grade_submission(&self.agent, self.id, Some(self.archive.clone())).await
    }

    /// Checks that the proof in `job` is for this submission, so that the oracle cannot make the agent pay for another
    /// release.
    fn verify_proof(&self, job: &Job) -> Result<Proof, OracleError> {
        let proof = job.proof.clone().and_then(|proof| serde_json::from_value::<Proof>(proof).ok());
        let is_valid = |proof: &Proof| {
            let payload = proof.payload;
            (payload.vault, payload.nonce, payload.milestone_idx) == (self.id.vault, self.id.nonce, self.id.index)
                && payload.submission_hash == job.submission_hash.0
                && proof.oracle == self.oracle.address()
                && proof.has_valid_signature()
        };
        proof.filter(is_valid).ok_or_else(|| OracleError::NotGenuine(format!("a proof for vault {}", self.id.vault)))
    }

    /// Returns the transaction signature, or `None` if another transaction released the tranche first.
    async fn release_tranche(&self, proof: &Proof) -> Result<Option<String>, Error> {
        let send = async {
            let plan = plan_release(&self.chain, &self.agent.address(), proof).await?;
            Ok::<_, Error>(self.chain.rpc.send_instructions(&plan.instructions, &[&self.agent]).await?)
        };
        match send.await {
            Ok(signature) => Ok(Some(signature.to_string())),
            Err(error)
                if error.is_vault_error(VaultError::ProofReplayDetected)
                    || error.is_vault_error(VaultError::VaultAlreadyCompleted) =>
            {
                let vault = fetch_tranche_vault(&self.chain, &self.id.vault).await?.state;
                if vault.nonce == self.id.nonce && vault.released_count > self.id.index { Ok(None) } else { Err(error) }
            }
            Err(error) => Err(error),
        }
    }
}

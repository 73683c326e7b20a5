//! Submission endpoints. Responses to anyone but the agent do not reveal whether a vault has jobs.

use axum::{Json, body::Body, extract::State as Extract};
use jiff::Timestamp;
use serde_json::json;
use tranche_lock::state::TrancheVault;
use tranchelock_oracle_protocol::api::{self, Jobs, SubmissionId, SuiteId, VaultId};
use tranchelock_types::Digest;

use super::{
    ApiError, Archive, ServiceState,
    extract::{Caller, Path, WaitPreference},
    intake,
    milestone::{count_remaining_attempts, has_reusable_verdict, needs_run},
    suites,
    transfer::RequestBody,
};
use crate::{
    attestation::VaultSnapshot,
    service::Service,
    store::{Job, Part, State, Submission, Task},
};

/// Upload work for a vault's next milestone
#[utoipa::path(put, path = "/v1/submissions/{vault}/{nonce}/{index}/{submission_hash}", params(SubmissionId, WaitPreference),
    security(("signature" = [])), request_body(content = Archive, content_type = "application/x-tar"),
    operation_id = "submit", responses((status = OK, body = api::Job)))]
pub async fn upload_submission(
    Extract(service): ServiceState,
    Path(id): Path<SubmissionId>,
    caller: Caller,
    wait: WaitPreference,
    body: Body,
) -> Result<Json<api::Job>, ApiError> {
    let mut request_body = RequestBody::new(body, service.config.quotas.submission_size)?;
    let result = accept_submission(&service, id, &caller, &mut request_body).await;
    request_body.discard().await;
    result?;
    build_verdict_response(&service, id, &caller, wait).await
}

/// Get the verdict of a submission
#[utoipa::path(get, path = "/v1/submissions/{vault}/{nonce}/{index}/{submission_hash}", params(SubmissionId, WaitPreference),
    operation_id = "job", security(("signature" = [])), responses((status = OK, body = api::Job)))]
pub async fn get_submission(
    Extract(service): ServiceState,
    Path(id): Path<SubmissionId>,
    caller: Caller,
    wait: WaitPreference,
) -> Result<Json<api::Job>, ApiError> {
    if !service.find_job(&Task::format_submission_id(&id)).await?.is_some_and(|job| is_submitted_by(&job, &caller)) {
        authorize_agent(&service, id.to_vault_id(), &caller).await?;
    }
    build_verdict_response(&service, id, &caller, wait).await
}

/// List a vault's submissions
#[utoipa::path(get, path = "/v1/submissions/{vault}/{nonce}", params(VaultId), security(("signature" = [])),
    operation_id = "jobs", responses((status = OK, body = Jobs)))]
pub async fn list_submissions(
    Extract(service): ServiceState,
    Path(id): Path<VaultId>,
    caller: Caller,
) -> Result<Json<Jobs>, ApiError> {
    let vault_jobs = load_vault_jobs(&service, id).await?;
    if vault_jobs
        .first()
        .and_then(|job| job.task.as_submission())
        .is_none_or(|submission| submission.agent != caller.address)
    {
        authorize_agent(&service, id, &caller).await?;
    }
    Ok(Json(Jobs { jobs: vault_jobs.iter().filter_map(|job| to_api_job(job, &vault_jobs)).collect() }))
}

fn is_submitted_by(job: &Job, caller: &Caller) -> bool {
    job.task.as_submission().is_some_and(|submission| submission.submitter == caller.address)
}

/// Excludes a key that is authorized for the agent but did not submit `job`, such as a spend vault's new agent key.
fn can_read_public_output(job: &Job, caller: &Caller) -> bool {
    job.state == State::PublicFail && is_submitted_by(job, caller)
}

async fn load_vault_jobs(service: &Service, id: VaultId) -> Result<Vec<Job>, ApiError> {
    Ok(service.store.acquire_session().await?.as_reader().list_submissions(id).await?)
}

/// A vault's nonce is its creation slot, so `id.nonce` is also the minimum slot that the RPC node must have reached.
async fn authorize_agent(
    service: &Service,
    id: VaultId,
    caller: &Caller,
) -> Result<(TrancheVault, VaultSnapshot), ApiError> {
    let node = &service.attester.node;
    let snapshot = node.fetch_vault_snapshot(&id.vault, id.nonce).await?;
    let vault = *snapshot.get_vault(id)?;
    let is_agent = node.is_agent_key(&caller.address, &vault.agent).await.map_err(ApiError::from_node_error)?;
    if is_agent {
        Ok((vault, snapshot))
    } else {
        Err(ApiError::NotTheAgent { signer: caller.address, agent: vault.agent })
    }
}

async fn accept_submission(
    service: &Service,
    id: SubmissionId,
    caller: &Caller,
    request_body: &mut RequestBody,
) -> Result<(), ApiError> {
    if caller.body_hash != id.submission_hash {
        return Err(ApiError::BodyMismatch);
    }
    let existing_job = service.find_job(&Task::format_submission_id(&id)).await?.filter(has_reusable_verdict);
    if existing_job.as_ref().is_some_and(|job| is_submitted_by(job, caller)) {
        return Ok(());
    }
    let (vault, snapshot) = authorize_agent(service, id.to_vault_id(), caller).await?;
    if existing_job.is_some() {
        return Ok(());
    }
    let payload = service.attester.build_payload(&snapshot, &id)?;
    let suite = SuiteId { sponsor: vault.sponsor, spec_hash: Digest(payload.milestone_spec_hash) };
    let report = suites::load_report(service, suite).await?;
    let (agent, submitter, attempts) = (vault.agent, caller.address, report.attempts);
    let submission = Submission { id, suite, agent, submitter, attempts, slot: snapshot.slot };
    let task = Task::Submission(submission.clone());
    let upload = request_body.read_upload(service, suite.sponsor, id.submission_hash, caller.address).await?;

    // The check runs under the write lock, so that concurrent requests cannot each consume the last attempt.
    let mut writer = service.store.begin_write().await?;
    let vault_jobs = writer.as_reader().list_submissions(id.to_vault_id()).await?;
    if needs_run(&submission, &vault_jobs, &service.config.quotas, Timestamp::now().as_second())? {
        intake::enqueue_job(service, &mut writer, &task, upload).await?;
        writer.clear_expiry(&Task::Suite(suite).format_id()).await?;
        writer.commit().await?;
        service.notifier.notify_remote_subscribers();
    }
    Ok(())
}

async fn build_verdict_response(
    service: &Service,
    id: SubmissionId,
    caller: &Caller,
    WaitPreference(wait): WaitPreference,
) -> Result<Json<api::Job>, ApiError> {
    let job =
        intake::wait_for_verdict(service, &Task::format_submission_id(&id), wait).await?.ok_or(ApiError::UnknownJob)?;
    let mut response =
        to_api_job(&job, &load_vault_jobs(service, id.to_vault_id()).await?).ok_or(ApiError::UnknownJob)?;
    if can_read_public_output(&job, caller) {
        let output =
            service.store.acquire_session().await?.as_reader().read_blob(&job.task, Part::PublicOutput).await?;
        response.public_output = output.map(|bytes| String::from_utf8_lossy(&bytes).into());
    }
    Ok(Json(response))
}

/// Returns the fields of `job` that its agent may read, except `public_output`.
fn to_api_job(job: &Job, vault_jobs: &[Job]) -> Option<api::Job> {
    let submission = job.task.as_submission()?;
    Some(api::Job {
        index: submission.id.index,
        submission_hash: submission.id.submission_hash,
        verdict: job.state.to_verdict(),
        attempts_left: count_remaining_attempts(submission, vault_jobs),
        reason: job.response.reason.clone(),
        proof: job.response.proof.map(|proof| json!(proof)),
        public_output: None,
    })
}

#[cfg(test)]
mod tests {
    use solana_address::Address;

    use super::*;
    use crate::api::milestone::tests::build_public_failure;

    #[test]
    fn can_read_public_output_requires_submitter_and_public_failure() {
        let job = build_public_failure(1, 1, 0);
        let build_caller = |address| Caller { address, body_hash: Digest::compute_sha256(b"") };
        let submitter = build_caller(job.task.as_submission().unwrap().submitter);
        assert!(can_read_public_output(&job, &submitter));
        assert!(!can_read_public_output(&job, &build_caller(Address::new_from_array([1; 32]))));
        assert!(!can_read_public_output(&Job { state: State::Fail, ..job }, &submitter));
    }
}

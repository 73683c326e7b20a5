//! Publishes job results as verdicts. A verdict, its proof and its audit entry are committed in one transaction, and
//! none is visible before the commit.

use std::{collections::HashSet, sync::Arc, time::Duration};

use backon::{ExponentialBuilder, Retryable};
use serde_json::{Value, json};
use tokio::{sync::Semaphore, task::JoinSet};
use tranchelock_types::Failure;

use crate::{
    attestation::AttestError,
    service::Service,
    store::{Job, JobResponse, JobResult, State, Task},
};

/// The maximum number of jobs that wait for the RPC node or the signer concurrently.
const MAX_CONCURRENT_SIGNATURES: usize = 8;
const ERROR_REASON: &str =
    "The oracle failed to run the job. Its operator can read the cause with `jobs`. Resubmit it.";
const PUBLIC_FAILURE_REASON: &str = "The build or a public test failed. No attempt was used.";

pub async fn publish_ready_jobs(service: Arc<Service>) {
    let signing_permits = Arc::new(Semaphore::new(MAX_CONCURRENT_SIGNATURES));
    let (mut subscription, mut tasks, mut in_flight_ids) =
        (service.notifier.subscribe(), JoinSet::new(), HashSet::new());
    loop {
        let list_ready_ids =
            async { service.store.acquire_session().await?.as_reader().list_job_ids(State::Ready).await };
        match list_ready_ids.await {
            Ok(ids) => ids.into_iter().filter(|id| in_flight_ids.insert(id.clone())).for_each(|id| {
                tasks.spawn(publish_job_with_retry(service.clone(), id, signing_permits.clone()));
            }),
            Err(error) => service.report_task_failure("read the queue", error),
        }
        tokio::select! {
            () = subscription.wait() => {}
            Some(task_result) = tasks.join_next() => {
                in_flight_ids.remove(&task_result.expect("a verdict publishing task panicked"));
                service.seal_request.notify_one();
            }
        }
    }
}

/// Retries with exponential backoff, so that a passing result survives an outage of the RPC node or the signer.
async fn publish_job_with_retry(service: Arc<Service>, id: String, signing_permits: Arc<Semaphore>) -> String {
    let backoff = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(100))
        .with_max_delay(Duration::from_secs(5))
        .without_max_times();
    let publish = || publish_job(&service, &id, &signing_permits);
    let report_error = |error: &Failure, _| service.report_task_failure("settle", format_args!("{id}: {error}"));
    publish.retry(backoff).notify(report_error).await.expect("the backoff has no retry limit");
    id
}

async fn publish_job(service: &Service, id: &str, signing_permits: &Semaphore) -> Result<(), Failure> {
    let Some(job) = service.find_job(id).await?.filter(|job| job.state == State::Ready) else { return Ok(()) };
    let (state, response) = resolve_verdict(service, &job, signing_permits).await?;

    let mut writer = service.store.begin_write().await?;
    if !writer.publish_verdict(&job, state, &response).await? {
        return Ok(());
    }
    let (kind, verdict) = (job.task.get_kind(), state.to_verdict().to_string());
    tranchelock_audit::append_entry(writer.as_connection(), kind, &build_audit_entry(&job, &verdict, &response))
        .await?;
    writer.commit().await?;

    // `send` fails if there are no subscribers.
    let _ = service.published_job_ids.send(id.into());
    tracing::info!(job = id, verdict, "published");
    service.metrics.verdicts.get_or_create(&[("kind", kind.into()), ("verdict", <&str>::from(state).into())]).inc();
    Ok(())
}

async fn resolve_verdict(
    service: &Service,
    job: &Job,
    signing_permits: &Semaphore,
) -> Result<(State, JobResponse), Failure> {
    let build_response =
        |reason: &dyn ToString| JobResponse { reason: Some(reason.to_string()), ..JobResponse::default() };
    Ok(match (&job.task, &job.result) {
        (Task::Submission(submission), Some(JobResult::Passed(pass_record))) => {
            let _permit = signing_permits.acquire().await;
            match service.attester.sign_proof(pass_record, &submission.id, submission.slot).await {
                Ok(proof) => (State::Pass, JobResponse { proof: Some(proof), ..JobResponse::default() }),
                Err(error @ AttestError::LocalDevOnPublicCluster) => (State::Error, build_response(&error)),
                Err(error) if error.is_final() => (State::Aborted, build_response(&error)),
                Err(error) => return Err(error.into()),
            }
        }
        (Task::Submission(_), Some(JobResult::Failed { .. })) => (State::Fail, JobResponse::default()),
        (Task::Submission(_), Some(JobResult::PublicFailed { .. })) => {
            (State::PublicFail, build_response(&PUBLIC_FAILURE_REASON))
        }
        (Task::Suite(_), Some(JobResult::Checked { report, notes })) => {
            let _permit = signing_permits.acquire().await;
            let report = Some(service.attester.sign_statement(report.as_ref()).await?);
            (State::Pass, JobResponse { report, notes: Some(notes.clone()), ..JobResponse::default() })
        }
        (Task::Draft(_), Some(JobResult::Collected(ids))) => {
            (State::Pass, JobResponse { test_ids: Some(ids.clone()), ..JobResponse::default() })
        }
        (Task::Suite(_) | Task::Draft(_), Some(JobResult::Rejected(reason))) => (State::Fail, build_response(reason)),
        _ => (State::Error, build_response(&ERROR_REASON)),
    })
}

/// The audit log is not encrypted, so the entry omits test ids and any `reason`, which could contain one.
fn build_audit_entry(job: &Job, verdict: &str, response: &JobResponse) -> Value {
    let suite = job.task.get_suite_id();
    let mut entry = json!({
        "id": job.task.format_id(),
        "verdict": verdict,
        "sponsor": suite.sponsor.to_string(),
        "spec_hash": suite.spec_hash,
    });
    if let Some(submission) = job.task.as_submission() {
        entry["vault"] = json!(submission.id.vault.to_string());
        entry["nonce"] = json!(submission.id.nonce);
        entry["index"] = json!(submission.id.index);
        entry["submission_hash"] = json!(submission.id.submission_hash);
        entry["submitter"] = json!(submission.submitter.to_string());
        entry["isolation"] = json!(match &job.result {
            Some(JobResult::Passed(pass_record)) => Some(pass_record.isolation()),
            Some(JobResult::Failed { isolation } | JobResult::PublicFailed { isolation }) => Some(*isolation),
            _ => None,
        });
        entry["proof"] = json!(response.proof);
        if matches!(job.result, Some(JobResult::PublicFailed { .. })) {
            entry["public_failure"] = json!(true);
        }
    } else {
        entry["report"] = json!(response.report);
    }
    entry
}

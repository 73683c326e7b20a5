//! Steps shared by the upload handlers: authorization, quota checks and waiting for a verdict.

use std::time::Duration;

use bytesize::ByteSize;
use jiff::Timestamp;
use solana_address::Address;
use tokio::time;
use tranchelock_oracle_protocol::api::Verdict;

use super::{ApiError, extract::Caller, transfer::Upload};
use crate::{
    service::Service,
    store::{Job, Reader, Task, UsageKey, Writer},
};

/// Checks that `caller` is `sponsor`, and that this oracle serves that sponsor.
pub fn authorize_sponsor_upload(service: &Service, sponsor: Address, caller: &Caller) -> Result<(), ApiError> {
    caller.ensure_sponsor(sponsor)?;
    if service.config.is_sponsor_allowed(&sponsor) { Ok(()) } else { Err(ApiError::SponsorNotServed(sponsor)) }
}

/// Returns the Unix time at which an upload received now expires, unless a vault or suite references it by then.
pub fn compute_unfunded_deadline(service: &Service) -> i64 {
    Timestamp::now().as_second().saturating_add_unsigned(service.config.retention.unfunded.as_secs())
}

/// Checks that `size` more bytes fit both `sponsor_quota` and `quotas.stored_in_all`.
pub async fn check_storage_quota(
    service: &Service,
    mut reader: Reader<'_>,
    key: UsageKey,
    sponsor_quota: ByteSize,
    size: u64,
) -> Result<(), ApiError> {
    let (usage, total_quota) = (reader.read_usage(key).await?, service.config.quotas.stored_in_all);
    if usage.sponsor + size > sponsor_quota.as_u64() || usage.total + size > total_quota.as_u64() {
        return Err(ApiError::StorageFull);
    }
    Ok(())
}

/// Enqueues `task` if its sponsor's quotas allow it. The job is accepted once `writer` commits.
pub async fn enqueue_job(
    service: &Service,
    writer: &mut Writer<'_>,
    task: &Task,
    upload: Upload,
) -> Result<(), ApiError> {
    let quotas = &service.config.quotas;
    if writer.as_reader().count_pending_jobs(task).await? >= quotas.pending_jobs_per_sponsor.get().into() {
        return Err(ApiError::QueueFull(quotas.pending_jobs_per_sponsor.get()));
    }
    let quota = match task {
        Task::Submission(_) => quotas.stored_submissions_per_sponsor,
        Task::Suite(_) | Task::Draft(_) => quotas.stored_suites_per_sponsor,
    };
    check_storage_quota(service, writer.as_reader(), task.into(), quota, upload.blob.size).await?;
    Ok(writer.enqueue_job(task, upload.blob).await?)
}

/// Returns job `id` once it has a verdict or `timeout` elapses.
pub async fn wait_for_verdict(service: &Service, id: &str, timeout: Duration) -> Result<Option<Job>, ApiError> {
    let mut published_job_ids = service.published_job_ids.subscribe();
    let job = service.find_job(id).await?;
    if timeout.is_zero() || job.as_ref().is_none_or(|job| job.state.to_verdict() != Verdict::Pending) {
        return Ok(job);
    }
    // A lagged receiver may have missed `id`, so a receive error also ends the wait.
    let notification = async { while published_job_ids.recv().await.is_ok_and(|notification| notification != id) {} };
    service.shutdown.run_until_cancelled(time::timeout(timeout, notification)).await;
    Ok(service.find_job(id).await?)
}

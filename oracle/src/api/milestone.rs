//! The rules that decide whether a milestone accepts a submission.

use tranchelock_oracle_protocol::api::Verdict;

use super::ApiError;
use crate::{
    config::Quotas,
    store::{Job, State, Submission},
};

/// Once a milestone reaches its quota of public failures, it accepts a submission only this long after the last one.
/// This bounds the runs that consume no attempt, without blocking correct work permanently.
const PUBLIC_FAILURE_COOLDOWN_SECONDS: i64 = 3600;

/// Returns whether a resubmission of the same work reuses the verdict of `job` instead of running again.
pub fn has_reusable_verdict(job: &Job) -> bool {
    !matches!(job.state, State::Error | State::PublicFail)
}

fn filter_jobs_by_milestone(index: u8, vault_jobs: &[Job]) -> impl Iterator<Item = &Job> {
    vault_jobs.iter().filter(move |job| job.task.as_submission().is_some_and(|submission| submission.id.index == index))
}

/// The count is derived from published failures, not stored, so no attempt can be counted twice.
pub fn count_remaining_attempts(submission: &Submission, vault_jobs: &[Job]) -> u32 {
    let failure_count =
        filter_jobs_by_milestone(submission.id.index, vault_jobs).filter(|job| job.state == State::Fail).count();
    submission.attempts.saturating_sub(failure_count as u32)
}

fn check_public_failure_quota(index: u8, vault_jobs: &[Job], quota: u32, now: i64) -> Result<(), ApiError> {
    if filter_jobs_by_milestone(index, vault_jobs).map(|job| job.public_failure_count).sum::<i64>() < quota.into() {
        return Ok(());
    }
    let failures = filter_jobs_by_milestone(index, vault_jobs).filter(|job| job.state == State::PublicFail);
    match failures.map(|job| job.created_at + PUBLIC_FAILURE_COOLDOWN_SECONDS - now).max() {
        Some(seconds @ 1..) => {
            Err(ApiError::TooManyPublicFailures { quota, retry_after_seconds: seconds.unsigned_abs() })
        }
        _ => Ok(()),
    }
}

/// Returns `false` if `submission` has a reusable verdict, and an error if its milestone cannot accept it. `vault_jobs`
/// must contain every job of the vault, and `now` is the Unix time.
pub fn needs_run(submission: &Submission, vault_jobs: &[Job], quotas: &Quotas, now: i64) -> Result<bool, ApiError> {
    let max_errors = quotas.errors_per_milestone.get();
    let list_milestone_jobs = || filter_jobs_by_milestone(submission.id.index, vault_jobs);
    let has_verdict = |verdict| list_milestone_jobs().any(|job| job.state.to_verdict() == verdict);
    if list_milestone_jobs()
        .any(|job| has_reusable_verdict(job) && job.task.get_upload_hash() == submission.id.submission_hash)
    {
        Ok(false)
    } else if has_verdict(Verdict::Pass) {
        Err(ApiError::AlreadyPassed(submission.id.index))
    } else if has_verdict(Verdict::Pending) {
        Err(ApiError::AnotherPending(submission.id.index))
    } else if count_remaining_attempts(submission, vault_jobs) == 0 {
        Err(ApiError::NoAttemptsLeft(submission.attempts))
    } else if list_milestone_jobs().map(|job| job.error_count).sum::<i64>() >= max_errors.into() {
        Err(ApiError::TooManyErrors(max_errors))
    } else {
        check_public_failure_quota(submission.id.index, vault_jobs, quotas.public_failures_per_milestone.get(), now)?;
        Ok(true)
    }
}

#[cfg(test)]
pub mod tests {
    use solana_pubkey::Pubkey;
    use tranchelock_oracle_protocol::api::{SubmissionId, SuiteId};
    use tranchelock_types::Digest;

    use super::*;
    use crate::store::{JobResponse, Task};

    fn build_submission(index: u8, hash_byte: u8) -> Submission {
        let (agent, hash) = (Pubkey::default(), Digest([hash_byte; 32]));
        let id = SubmissionId { vault: agent, nonce: 0, index, submission_hash: hash };
        Submission {
            id,
            suite: SuiteId { sponsor: agent, spec_hash: hash },
            agent,
            submitter: agent,
            attempts: 1,
            slot: 0,
        }
    }

    fn build_errored_job(hash_byte: u8, error_count: i64) -> Job {
        let (task, response) = (Task::Submission(build_submission(0, hash_byte)), JobResponse::default());
        Job {
            task,
            state: State::Error,
            sequence: 0,
            expired_lease_count: 0,
            error_count,
            public_failure_count: 0,
            created_at: 0,
            result: None,
            response,
        }
    }

    #[test]
    fn needs_run_enforces_error_quota_per_milestone() {
        let vault_jobs = [build_errored_job(1, 2), build_errored_job(2, 1), build_errored_job(3, 0)];
        let needs_run = |submission: &Submission, vault_jobs: &[Job], max_errors: u32| {
            needs_run(
                submission,
                vault_jobs,
                &Quotas { errors_per_milestone: max_errors.try_into().unwrap(), ..Quotas::default() },
                0,
            )
        };
        assert!(matches!(needs_run(&build_submission(0, 1), &vault_jobs, 4), Ok(true)));
        assert!(matches!(needs_run(&build_submission(0, 1), &vault_jobs, 3), Err(ApiError::TooManyErrors(3))));
        assert!(matches!(needs_run(&build_submission(0, 9), &vault_jobs, 3), Err(ApiError::TooManyErrors(3))));
        assert!(matches!(needs_run(&build_submission(1, 1), &vault_jobs, 3), Ok(true)));
    }

    pub fn build_public_failure(hash_byte: u8, public_failure_count: i64, created_at: i64) -> Job {
        Job { state: State::PublicFail, public_failure_count, created_at, ..build_errored_job(hash_byte, 0) }
    }

    #[test]
    fn public_failure_consumes_no_attempt_and_allows_rerun() {
        let vault_jobs = [build_public_failure(1, 99, 0)];
        assert_eq!(count_remaining_attempts(&build_submission(0, 1), &vault_jobs), 1);
        assert!(matches!(needs_run(&build_submission(0, 1), &vault_jobs, &Quotas::default(), 0), Ok(true)));
    }

    #[test]
    fn public_failure_quota_delays_only_its_own_milestone() {
        let vault_jobs = [build_public_failure(1, 60, 0), build_public_failure(2, 40, 1000)];
        let check = |index, hash_byte, now| {
            needs_run(&build_submission(index, hash_byte), &vault_jobs, &Quotas::default(), now)
        };
        for hash_byte in [1, 9] {
            let result = check(0, hash_byte, 1600);
            assert!(matches!(result, Err(ApiError::TooManyPublicFailures { quota: 100, retry_after_seconds: 3000 })));
        }
        assert!(matches!(check(1, 1, 1600), Ok(true)));
        assert!(matches!(check(0, 9, 4600), Ok(true)));
    }
}

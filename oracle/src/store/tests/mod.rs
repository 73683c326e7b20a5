pub mod dependencies;

use std::collections::HashSet;

use solana_address::Address;
use tranchelock_grader::Isolation;
use tranchelock_oracle_protocol::api::{SubmissionId, SuiteId};
use tranchelock_types::Digest;

use super::*;

const FAILED_RESULT: JobResult = JobResult::Failed { isolation: Isolation::Bubblewrap };

async fn open_store(directory: &tempfile::TempDir, key: u8, owner: &str) -> Result<Store, StoreError> {
    Store::open(&format!("sqlite://{}/db?mode=rwc", directory.path().display()), Cipher::new(&[key; 32]), owner).await
}

pub async fn create_store() -> (Store, tempfile::TempDir) {
    let directory = tempfile::tempdir().unwrap();
    (open_store(&directory, 1, "owner").await.unwrap(), directory)
}

fn build_suite_id(sponsor: u8) -> SuiteId {
    SuiteId { sponsor: Address::new_from_array([sponsor; 32]), spec_hash: Digest::compute_sha256(b"suite") }
}

fn build_submission_task(sponsor: u8, nonce: u64) -> Task {
    let suite = build_suite_id(sponsor);
    let id = SubmissionId { vault: suite.sponsor, nonce, index: 0, submission_hash: Digest::compute_sha256(b"work") };
    Task::Submission(Submission { id, suite, agent: suite.sponsor, submitter: suite.sponsor, attempts: 10, slot: 0 })
}

impl Store {
    async fn enqueue_task(&self, task: &Task) {
        let mut writer = self.begin_write().await.unwrap();
        writer.enqueue_job(task, b"work".to_vec().into()).await.unwrap();
        writer.commit().await.unwrap();
    }

    async fn claim_next_job(&self) -> Claim {
        self.claim_job(false).await.unwrap().unwrap()
    }

    async fn commit_result(&self, claim: &Claim, result: &JobResult) -> bool {
        let mut writer = self.begin_write().await.unwrap();
        let recorded = writer.record_result(claim, result).await.unwrap();
        writer.commit().await.unwrap();
        recorded
    }

    async fn find_job(&self, task: &Task) -> Option<Job> {
        self.acquire_session().await.unwrap().as_reader().find_job(&task.format_id()).await.unwrap()
    }

    async fn commit_verdict(&self, job: &Job, state: State) -> bool {
        let mut writer = self.begin_write().await.unwrap();
        let published = writer.publish_verdict(job, state, &JobResponse::default()).await.unwrap();
        writer.commit().await.unwrap();
        published
    }
}

#[tokio::test]
async fn open_rejects_wrong_key_or_owner() {
    let (_store, directory) = create_store().await;
    assert!(matches!(open_store(&directory, 2, "owner").await, Err(StoreError::Undecryptable(_))));
    assert!(matches!(open_store(&directory, 1, "other").await, Err(StoreError::OtherOwner(_))));
    assert!(open_store(&directory, 1, "owner").await.is_ok());
}

#[tokio::test]
async fn put_blob_round_trips_any_length_and_counts_usage_once() {
    let (store, _directory) = create_store().await;
    let (task, mut writer) = (build_submission_task(1, 0), store.begin_write().await.unwrap());
    for length in [2 * CHUNK_BYTES + 1, CHUNK_BYTES, 1, 0] {
        let bytes: Vec<_> = (0..length).map(|index| (index % 251) as u8).collect();
        writer.put_blob(&task, Part::Upload, bytes.clone().into()).await.unwrap();
        assert_eq!(writer.as_reader().read_blob(&task, Part::Upload).await.unwrap(), Some(bytes));
        assert_eq!(writer.as_reader().read_usage(&task).await.unwrap().total, length as u64);
    }
}

#[tokio::test]
async fn read_blob_rejects_truncated_reordered_or_reassigned_chunks() {
    let (store, _directory) = create_store().await;
    let task = build_submission_task(1, 0);
    for statement in [
        "DELETE FROM pieces WHERE start > 0",
        "UPDATE pieces SET size = 65536",
        "UPDATE pieces SET sealed = (SELECT sealed FROM pieces WHERE start = 0) WHERE start > 0",
        "UPDATE jobs SET task = json_set(task, '$.submission.suite.sponsor', '11111111111111111111111111111111')",
    ] {
        let mut writer = store.begin_write().await.unwrap();
        writer.enqueue_job(&task, vec![0; 2 * CHUNK_BYTES].into()).await.unwrap();
        writer.as_connection().execute(statement).await.unwrap();
        let stored = writer.as_reader().find_job(&task.format_id()).await.unwrap().unwrap().task;
        let result = writer.as_reader().read_blob(&stored, Part::Upload).await;
        assert!(matches!(result, Ok(None) | Err(StoreError::Undecryptable(_))), "{statement}");
    }
}

#[tokio::test]
async fn open_migrates_legacy_blobs_and_skips_corrupt_rows() {
    let (store, directory) = create_store().await;
    let task = build_submission_task(1, 0);
    store.enqueue_task(&task).await;
    let ciphertext = store.cipher.encrypt(&format!("output of {}", task.format_id()), b"printed".to_vec());
    for part in ["brief", "output"] {
        let insert = sqlx::query("INSERT INTO blobs VALUES ($1, $2, 7, $3)").bind(task.format_id()).bind(part);
        insert.bind(ciphertext.clone()).execute(&store.pool).await.unwrap();
    }
    let usage_before = store.acquire_session().await.unwrap().as_reader().read_usage(&task).await.unwrap().total;

    let store = open_store(&directory, 1, "owner").await.unwrap();
    let mut session = store.acquire_session().await.unwrap();
    assert_eq!(session.as_reader().read_blob(&task, Part::Output).await.unwrap().unwrap(), b"printed");
    assert_eq!(session.as_reader().read_usage(&task).await.unwrap().total, usage_before);
    let remaining_parts: Vec<String> =
        sqlx::query_scalar("SELECT part FROM blobs").fetch_all(&store.pool).await.unwrap();
    assert_eq!(remaining_parts, ["brief"]);
}

#[tokio::test]
async fn claim_job_schedules_sponsors_round_robin() {
    let (store, _directory) = create_store().await;
    for nonce in 0..20 {
        store.enqueue_task(&build_submission_task(1, nonce)).await;
    }
    store.claim_next_job().await;
    store.claim_next_job().await;
    store.enqueue_task(&build_submission_task(2, 0)).await;
    store.enqueue_task(&build_submission_task(2, 1)).await;
    let mut order = Vec::new();
    for _ in 0..5 {
        order.push(store.claim_next_job().await.job.task.get_suite_id().sponsor.as_array()[0]);
    }
    assert_eq!(order, [1, 2, 1, 2, 1]);
}

#[tokio::test]
async fn claim_job_skips_suites_when_submissions_only() {
    let (store, _directory) = create_store().await;
    store.enqueue_task(&Task::Suite(build_suite_id(1))).await;
    assert!(store.claim_job(true).await.unwrap().is_none());
    store.enqueue_task(&build_submission_task(1, 0)).await;
    assert_eq!(store.claim_job(true).await.unwrap().unwrap().job.task.get_kind(), "submission");
}

#[tokio::test]
async fn expire_leases_requeues_job_and_invalidates_claim() {
    let (store, _directory) = create_store().await;
    store.enqueue_task(&build_submission_task(1, 0)).await;
    let first_claim = store.claim_next_job().await;
    assert_eq!(store.expire_leases().await.unwrap(), 0);
    store.renew_lease(&first_claim).await.unwrap();
    assert_eq!(store.expire_leases().await.unwrap(), 0);
    assert_eq!(store.expire_leases().await.unwrap(), 1);

    let second_claim = store.claim_next_job().await;
    assert_eq!(second_claim.job.expired_lease_count, 1);
    assert!(!store.commit_result(&first_claim, &FAILED_RESULT).await);
    assert!(store.commit_result(&second_claim, &FAILED_RESULT).await);
}

#[tokio::test]
async fn publish_verdict_counts_held_error_once_across_reruns() {
    let (store, _directory) = create_store().await;
    let task = build_submission_task(1, 0);
    store.enqueue_task(&task).await;
    store.commit_result(&store.claim_next_job().await, &JobResult::Errored { started: true }).await;
    let job = store.find_job(&task).await.unwrap();
    assert!(!store.commit_verdict(&job, State::Error).await);
    store.release_held_results().await.unwrap();
    assert!(store.commit_verdict(&job, State::Error).await);
    assert!(!store.commit_verdict(&job, State::Error).await);

    store.enqueue_task(&task).await;
    store.commit_result(&store.claim_next_job().await, &JobResult::Errored { started: false }).await;
    assert!(!store.commit_verdict(&job, State::Error).await, "`job.sequence` is stale, so publishing must fail");
    assert!(store.commit_verdict(&store.find_job(&task).await.unwrap(), State::Error).await);
    assert_eq!(store.find_job(&task).await.unwrap().error_count, 1);
}

#[tokio::test]
async fn enforce_retention_deletes_job_only_after_grace_period() {
    let (store, _directory) = create_store().await;
    let task = build_submission_task(1, 0);
    store.enqueue_task(&task).await;
    store.commit_result(&store.claim_next_job().await, &JobResult::Errored { started: false }).await;
    store.commit_verdict(&store.find_job(&task).await.unwrap(), State::Pass).await;

    let sponsor = build_suite_id(1).sponsor.to_string();
    let (live_subjects, no_live_subjects) = (HashSet::from([task.format_subject()]), HashSet::new());
    for (subjects, now) in
        [(&no_live_subjects, 0), (&live_subjects, 500), (&no_live_subjects, 1000), (&no_live_subjects, 1099)]
    {
        assert_eq!(store.enforce_retention(&sponsor, subjects, now, 100).await.unwrap(), 0);
    }
    assert_eq!(store.enforce_retention(&sponsor, &no_live_subjects, 1100, 100).await.unwrap(), 1);
    let mut session = store.acquire_session().await.unwrap();
    assert!(session.as_reader().read_blob(&task, Part::Upload).await.unwrap().is_none());
    assert_eq!(session.as_reader().read_usage(&task).await.unwrap().total, 0);
}

#[tokio::test]
async fn public_failure_skips_held_state_and_count_persists_across_reruns() {
    let (store, _directory) = create_store().await;
    let task = build_submission_task(1, 0);
    for expected_count in 1..=2 {
        store.enqueue_task(&task).await;
        let (claim, mut writer) = (store.claim_next_job().await, store.begin_write().await.unwrap());
        assert!(writer.as_reader().read_blob(&task, Part::PublicOutput).await.unwrap().is_none());
        writer.record_result(&claim, &JobResult::PublicFailed { isolation: Isolation::Bubblewrap }).await.unwrap();
        writer.put_blob(&task, Part::PublicOutput, b"output".to_vec().into()).await.unwrap();
        writer.commit().await.unwrap();
        assert!(store.commit_verdict(&store.find_job(&task).await.unwrap(), State::PublicFail).await);
        assert_eq!(store.find_job(&task).await.unwrap().public_failure_count, expected_count);
    }
    for _ in 0..2 {
        store.enforce_retention(&build_suite_id(1).sponsor.to_string(), &HashSet::new(), 0, 0).await.unwrap();
    }
    assert_eq!(store.acquire_session().await.unwrap().as_reader().read_usage(&task).await.unwrap().total, 0);
}

#[tokio::test]
async fn load_merged_probe_merges_workers_and_omits_expired_probes() {
    let (store, _directory) = create_store().await;
    let build_probe =
        |version: &str| WorkerProbe::new([("default".into(), [("go".into(), version.into())].into())].into());
    let load_probe = async || store.acquire_session().await.unwrap().as_reader().load_merged_probe().await.unwrap();
    store.publish_probe("stale", &build_probe("1.26")).await.unwrap();
    for _ in 0..probes::MAX_PROBE_AGE {
        store.publish_probe("live", &build_probe("1.27")).await.unwrap();
        assert_eq!(load_probe().await, build_probe("1.26, 1.27"));
        store.increment_probe_ages().await.unwrap();
    }
    assert_eq!(load_probe().await, build_probe("1.27"));
}

//! The job queue. It is fair between sponsors, crash-safe, and independent of clock skew between machines.
//!
//! Scheduling is round-robin. A job's round (the `turn` column) is one more than the maximum of its sponsor's last
//! queued round and the last claimed round. A sponsor's first job therefore waits for at most one job of each other
//! sponsor.

use jiff::Timestamp;

use super::{
    Blob, Job, JobResponse, JobResult, Part, Reader, State, Store, StoreError, Task, Writer, usage::ROW_OVERHEAD_BYTES,
};

/// A worker's lease on a job.
pub struct Claim {
    pub job: Job,
    fencing_token: i64,
}

impl Reader<'_> {
    /// Counts the jobs with the sponsor and kind of `task` that have no published verdict.
    pub async fn count_pending_jobs(&mut self, task: &Task) -> Result<u64, StoreError> {
        let count: i64 = sqlx::query_scalar(
            "SELECT COUNT(*) FROM jobs
             WHERE sponsor = $1 AND state IN ('queued', 'running', 'held', 'ready') AND kind = $2",
        )
        .bind(task.get_suite_id().sponsor.to_string())
        .bind(task.get_kind())
        .fetch_one(&mut *self.connection)
        .await?;
        Ok(count.unsigned_abs())
    }

    /// Returns the ids of the jobs in `state`, in queue order. Intended for non-terminal states.
    pub async fn list_job_ids(&mut self, state: State) -> Result<Vec<String>, StoreError> {
        let query = sqlx::query_scalar("SELECT id FROM jobs WHERE state = $1 ORDER BY turn, sequence");
        Ok(query.bind(<&str>::from(state)).fetch_all(&mut *self.connection).await?)
    }

    async fn find_next_job(&mut self, submissions_only: bool) -> Result<Option<(String, i64)>, StoreError> {
        let query = sqlx::query_as(
            "SELECT id, turn FROM jobs WHERE state = 'queued' AND (kind = 'submission' OR $1 = 0)
             ORDER BY turn, sequence LIMIT 1",
        );
        Ok(query.bind(i64::from(submissions_only)).fetch_optional(&mut *self.connection).await?)
    }
}

impl Writer<'_> {
    /// Enqueues a new job, or requeues a finished one. `error_count` and `public_failure_count` are preserved.
    pub async fn enqueue_job(&mut self, task: &Task, upload: Blob) -> Result<(), StoreError> {
        let sponsor = task.get_suite_id().sponsor.to_string();
        let last_round: i64 =
            sqlx::query_scalar("SELECT COALESCE(MAX(turn), 0) FROM jobs WHERE sponsor = $1 AND state = 'queued'")
                .bind(&sponsor)
                .fetch_one(self.as_connection())
                .await?;
        if self.as_reader().find_job(&task.format_id()).await?.is_none() {
            self.adjust_usage(task, ROW_OVERHEAD_BYTES).await?;
        }
        sqlx::query(
            "INSERT INTO jobs VALUES ($1, $2, $3, $4, $5, 'queued', $6, $7, 0, 0, 0, 0, $8, NULL, NULL, NULL, NULL, 0)
             ON CONFLICT (id) DO UPDATE SET task = $5, state = 'queued', sequence = $6, turn = $7, losses = 0,
                 created_at = $8, delete_at = NULL, finding = NULL, answer = NULL, dependencies_hash = NULL",
        )
        .bind(task.format_id())
        .bind(task.get_kind())
        .bind(sponsor)
        .bind(task.format_subject())
        .bind(
            serde_json::to_string(task)
                .map_err(|_| StoreError::Unreadable(format!("task of job {}", task.format_id())))?,
        )
        .bind(self.write_sequence)
        .bind(last_round.max(self.current_round) + 1)
        .bind(Timestamp::now().as_second())
        .execute(self.as_connection())
        .await?;
        self.delete_blob(task, Part::PublicOutput).await?;
        self.put_blob(task, Part::Upload, upload).await
    }

    /// Records `result`. Returns `false` if the lease of `claim` has expired, since another worker may own the job.
    pub async fn record_result(&mut self, claim: &Claim, result: &JobResult) -> Result<bool, StoreError> {
        let is_held = matches!(result, JobResult::Failed { .. } | JobResult::Errored { started: true });
        let id = claim.job.task.format_id();
        let dependencies_hash = match result {
            JobResult::Checked { report, .. } => report.dependencies_hash.map(|hash| hash.to_string()),
            _ => None,
        };
        let updated = sqlx::query(
            "UPDATE jobs SET state = $1, finding = $2, dependencies_hash = $5
             WHERE id = $3 AND state = 'running' AND claim = $4",
        )
        .bind(<&str>::from(if is_held { State::Held } else { State::Ready }))
        .bind(self.cipher.encrypt_json(&format!("finding of {id}"), result)?)
        .bind(id)
        .bind(claim.fencing_token)
        .bind(dependencies_hash)
        .execute(self.as_connection())
        .await?;
        Ok(updated.rows_affected() == 1)
    }

    /// Sets the verdict of a `Ready` job, or returns `false` if it already has one. Only a passing upload is retained.
    pub async fn publish_verdict(
        &mut self,
        job: &Job,
        state: State,
        response: &JobResponse,
    ) -> Result<bool, StoreError> {
        let id = job.task.format_id();
        let updated = sqlx::query(
            "UPDATE jobs SET state = $1, answer = $2, errors = errors + $3, public_failures = public_failures + $6
             WHERE id = $4 AND state = 'ready' AND sequence = $5",
        )
        .bind(<&str>::from(state))
        .bind(self.cipher.encrypt_json(&format!("answer of {id}"), response)?)
        .bind(i64::from(matches!(job.result, Some(JobResult::Errored { started: true }))))
        .bind(id)
        .bind(job.sequence)
        .bind(i64::from(state == State::PublicFail))
        .execute(self.as_connection())
        .await?;
        let is_published = updated.rows_affected() == 1;
        if is_published && (state != State::Pass || matches!(job.task, Task::Draft(_))) {
            self.delete_blob(&job.task, Part::Upload).await?;
        }
        Ok(is_published)
    }
}

impl Store {
    /// Claims the next job in queue order.
    pub async fn claim_job(&self, submissions_only: bool) -> Result<Option<Claim>, StoreError> {
        // Checks with a read first, so that idle workers do not take the write lock.
        if self.acquire_session().await?.as_reader().find_next_job(submissions_only).await?.is_none() {
            return Ok(None);
        }
        let mut writer = self.begin_write().await?;
        let Some((id, round)) = writer.as_reader().find_next_job(submissions_only).await? else { return Ok(None) };
        let fencing_token = writer.write_sequence;
        sqlx::query("UPDATE jobs SET state = 'running', claim = $1, alive = 1 WHERE id = $2")
            .bind(fencing_token)
            .bind(&id)
            .execute(writer.as_connection())
            .await?;
        sqlx::query("UPDATE service SET turn = $1 WHERE turn < $1").bind(round).execute(writer.as_connection()).await?;
        let job = writer.as_reader().find_job(&id).await;
        // Commits before checking `job`, so that an undecodable record does not block the queue.
        writer.commit().await?;
        Ok(job?.map(|job| Claim { job, fencing_token }))
    }

    pub async fn renew_lease(&self, claim: &Claim) -> Result<(), StoreError> {
        self.update_claimed_job("UPDATE jobs SET alive = 1 WHERE id = $1 AND state = 'running' AND claim = $2", claim)
            .await
    }

    /// Requeues the job of `claim` at its original position.
    pub async fn requeue_job(&self, claim: &Claim) -> Result<(), StoreError> {
        let statement = "UPDATE jobs SET state = 'queued' WHERE id = $1 AND state = 'running' AND claim = $2";
        self.update_claimed_job(statement, claim).await
    }

    async fn update_claimed_job(&self, statement: &'static str, claim: &Claim) -> Result<(), StoreError> {
        let mut writer = self.begin_write().await?;
        sqlx::query(statement)
            .bind(claim.job.task.format_id())
            .bind(claim.fencing_token)
            .execute(writer.as_connection())
            .await?;
        writer.commit().await
    }

    /// Requeues the running jobs that have had no heartbeat since the last call, and returns their count.
    pub async fn expire_leases(&self) -> Result<u64, StoreError> {
        let mut writer = self.begin_write().await?;
        let requeued =
            sqlx::query("UPDATE jobs SET state = 'queued', losses = losses + 1 WHERE state = 'running' AND alive = 0")
                .execute(writer.as_connection())
                .await?;
        sqlx::query("UPDATE jobs SET alive = 0 WHERE state = 'running'").execute(writer.as_connection()).await?;
        writer.commit().await?;
        Ok(requeued.rows_affected())
    }

    /// Moves every `Held` job to `Ready`.
    pub async fn release_held_results(&self) -> Result<(), StoreError> {
        if self.acquire_session().await?.as_reader().list_job_ids(State::Held).await?.is_empty() {
            return Ok(());
        }
        let mut writer = self.begin_write().await?;
        sqlx::query("UPDATE jobs SET state = 'ready' WHERE state = 'held'").execute(writer.as_connection()).await?;
        writer.commit().await
    }
}

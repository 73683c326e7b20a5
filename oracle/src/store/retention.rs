//! Job retention and deletion.

use std::collections::HashSet;

use super::{Part, Reader, Store, StoreError, Writer, usage::ROW_OVERHEAD_BYTES};

impl Reader<'_> {
    /// Returns the sponsors with nonzero storage usage.
    pub async fn list_sponsors(&mut self) -> Result<Vec<String>, StoreError> {
        let query = sqlx::query_scalar("SELECT DISTINCT sponsor FROM usage WHERE sponsor <> '' AND bytes > 0");
        Ok(query.fetch_all(&mut *self.connection).await?)
    }
}

impl Writer<'_> {
    /// Schedules job `id` for deletion at the Unix time `delete_at`.
    pub async fn set_expiry(&mut self, id: &str, delete_at: i64) -> Result<(), StoreError> {
        let statement = sqlx::query("UPDATE jobs SET delete_at = $1 WHERE id = $2");
        statement.bind(delete_at).bind(id).execute(self.as_connection()).await?;
        Ok(())
    }

    /// Extends the retention of job `id` to at least `delete_at`.
    pub async fn extend_expiry(&mut self, id: &str, delete_at: i64) -> Result<(), StoreError> {
        let statement = sqlx::query("UPDATE jobs SET delete_at = $1 WHERE id = $2 AND delete_at < $1");
        statement.bind(delete_at).bind(id).execute(self.as_connection()).await?;
        Ok(())
    }

    /// Retains job `id` until [`Store::enforce_retention`] finds that no live vault references it.
    pub async fn clear_expiry(&mut self, id: &str) -> Result<(), StoreError> {
        sqlx::query("UPDATE jobs SET delete_at = NULL WHERE id = $1 AND delete_at IS NOT NULL")
            .bind(id)
            .execute(self.as_connection())
            .await?;
        Ok(())
    }

    async fn delete_job_if_expired(&mut self, id: &str, now: i64) -> Result<bool, StoreError> {
        let task: Option<String> = sqlx::query_scalar(
            "DELETE FROM jobs WHERE id = $1 AND delete_at <= $2
                 AND state IN ('pass', 'fail', 'public_fail', 'error', 'aborted')
             RETURNING task",
        )
        .bind(id)
        .bind(now)
        .fetch_optional(self.as_connection())
        .await?;
        let Some(task) = task else { return Ok(false) };
        let task = serde_json::from_str(&task).map_err(|_| StoreError::Unreadable(format!("task of job {id}")))?;
        for part in [Part::Upload, Part::Brief, Part::Output, Part::PublicOutput] {
            self.delete_blob(&task, part).await?;
        }
        self.adjust_usage(&task, -ROW_OVERHEAD_BYTES).await?;
        Ok(true)
    }
}

impl Store {
    /// Reconciles the jobs of `sponsor` with the chain, and returns the number deleted.
    ///
    /// `live` contains the spec hashes and `VAULT/NONCE` ids of the sponsor's live vaults, read after `now`.
    /// `grace_seconds` starts when a job's subject is first absent from `live`, so RPC lag or oracle downtime can only
    /// extend retention.
    pub async fn enforce_retention(
        &self,
        sponsor: &str,
        live: &HashSet<String>,
        now: i64,
        grace_seconds: i64,
    ) -> Result<u64, StoreError> {
        let jobs: Vec<(String, String, Option<i64>)> =
            sqlx::query_as("SELECT id, subject, delete_at FROM jobs WHERE sponsor = $1")
                .bind(sponsor)
                .fetch_all(&self.pool)
                .await?;
        let mut changes = jobs
            .into_iter()
            .map(|(id, subject, delete_at)| (id, live.contains(&subject), delete_at))
            .collect::<Vec<_>>();
        changes.retain(
            |&(_, live, delete_at)| {
                if live { delete_at.is_some() } else { delete_at.is_none_or(|delete_at| delete_at <= now) }
            },
        );

        let mut deleted_count = 0;
        // Batching releases the write lock periodically, so that new jobs can be accepted.
        for batch in changes.chunks(64) {
            let mut writer = self.begin_write().await?;
            for (id, live, delete_at) in batch {
                match (live, delete_at) {
                    (true, _) => writer.clear_expiry(id).await?,
                    (false, Some(_)) => deleted_count += u64::from(writer.delete_job_if_expired(id, now).await?),
                    (false, None) => writer.set_expiry(id, now.saturating_add(grace_seconds)).await?,
                }
            }
            writer.commit().await?;
        }
        Ok(deleted_count)
    }
}

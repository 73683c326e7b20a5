//! The migration step that requires the storage key, and so cannot be written in SQL.

use super::{Store, StoreError, Writer};

impl Store {
    /// Converts the unchunked blobs of version 0.1.0 to rows of `pieces`. Each blob has its own transaction, so the
    /// migration can be interrupted, or run by two processes concurrently.
    pub(super) async fn migrate_legacy_blobs(&self) -> Result<(), StoreError> {
        let legacy_blobs: Vec<(String, String)> =
            sqlx::query_as("SELECT job, part FROM blobs").fetch_all(&self.pool).await?;
        if !legacy_blobs.is_empty() {
            tracing::info!(parts = legacy_blobs.len(), "upgrading the database");
        }
        for (id, part) in legacy_blobs {
            let mut writer = self.begin_write().await?;
            match writer.migrate_legacy_blob(&id, &part).await {
                Ok(()) => writer.commit().await?,
                // A corrupt row must not prevent startup.
                Err(error @ StoreError::Undecryptable(_)) => {
                    tracing::warn!(%error, "skipped an undecryptable legacy blob")
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

impl Writer<'_> {
    async fn migrate_legacy_blob(&mut self, id: &str, part: &str) -> Result<(), StoreError> {
        let ciphertext: Option<Vec<u8>> =
            sqlx::query_scalar("DELETE FROM blobs WHERE job = $1 AND part = $2 RETURNING sealed")
                .bind(id)
                .bind(part)
                .fetch_optional(self.as_connection())
                .await?;
        let (Some(ciphertext), Some(job), Ok(parsed_part)) =
            (ciphertext, self.as_reader().find_job(id).await?, part.parse())
        else {
            return Ok(());
        };
        let bytes = self.cipher.decrypt(&format!("{part} of {id}"), ciphertext)?;
        self.adjust_usage(&job.task, -(bytes.len() as i64)).await?;
        self.put_blob(&job.task, parsed_part, bytes.into()).await
    }
}

//! Dependency archives. One is too large for a single transaction, so it is written and deleted in batches, and other
//! writers run in between.

use std::time::Instant;

use futures_util::TryStreamExt;
use tokio::time;
use tranchelock_oracle_protocol::api::DependencyArchiveId;
use tranchelock_types::generate_random_bytes;

use super::{Blob, BlobKey, Reader, Store, StoreError, UsageKey, Writer};

/// The approximate number of bytes that one transaction writes or deletes.
pub(super) const BATCH_BYTES: u64 = 4 << 20;

/// One upload of a dependency archive. Concurrent uploads of the same archive share no rows.
#[derive(Clone)]
pub struct DependencyUpload {
    id: DependencyArchiveId,
    upload_id: String,
    pub size: u64,
}

impl DependencyUpload {
    /// The label includes the sponsor and the hash, so database write access cannot substitute another archive.
    pub fn build_blob_key(&self) -> BlobKey {
        BlobKey { owner_id: self.upload_id.clone(), part: "dependencies", label: format!("dependencies {}", self.id) }
    }
}

impl Reader<'_> {
    /// Returns the complete archive with this sponsor and hash.
    pub async fn find_dependencies(&mut self, id: DependencyArchiveId) -> Result<Option<DependencyUpload>, StoreError> {
        let row: Option<(String, i64)> = sqlx::query_as(
            "SELECT upload_id, size FROM dependency_archives WHERE sponsor = $1 AND hash = $2 AND state = 'stored'",
        )
        .bind(id.sponsor.to_string())
        .bind(id.hash.to_string())
        .fetch_optional(&mut *self.connection)
        .await?;
        Ok(row.map(|(upload_id, size)| DependencyUpload { id, upload_id, size: size.unsigned_abs() }))
    }
}

impl Writer<'_> {
    /// Registers an upload and charges `size` to its sponsor. [`Store::write_dependencies`] completes it.
    pub async fn begin_dependency_upload(
        &mut self,
        id: DependencyArchiveId,
        size: u64,
        delete_at: i64,
    ) -> Result<DependencyUpload, StoreError> {
        let upload_id = format!("dependencies/{}", hex::encode(generate_random_bytes::<16>()));
        sqlx::query("INSERT INTO dependency_archives VALUES ($1, $2, $3, $4, 'writing', $5)")
            .bind(&upload_id)
            .bind(id.sponsor.to_string())
            .bind(id.hash.to_string())
            .bind(size as i64)
            .bind(delete_at)
            .execute(self.as_connection())
            .await?;
        self.adjust_usage(UsageKey::for_dependencies(id.sponsor), add_row_overhead(size as i64)).await?;
        Ok(DependencyUpload { id, upload_id, size })
    }

    /// Extends the retention of archive `id` to at least `delete_at`, and returns it if it is stored.
    pub async fn renew_dependencies(
        &mut self,
        id: DependencyArchiveId,
        delete_at: i64,
    ) -> Result<Option<DependencyUpload>, StoreError> {
        let Some(stored) = self.as_reader().find_dependencies(id).await? else { return Ok(None) };
        sqlx::query("UPDATE dependency_archives SET delete_at = $1 WHERE upload_id = $2 AND delete_at < $1")
            .bind(delete_at)
            .bind(&stored.upload_id)
            .execute(self.as_connection())
            .await?;
        Ok(Some(stored))
    }

    async fn ensure_upload_is_writing(&mut self, upload: &DependencyUpload) -> Result<(), StoreError> {
        let query = sqlx::query("SELECT size FROM dependency_archives WHERE upload_id = $1 AND state = 'writing'");
        let row = query.bind(&upload.upload_id).fetch_optional(self.as_connection()).await?;
        row.map(drop).ok_or_else(|| StoreError::UploadAborted(upload.id.to_string()))
    }

    /// Releases the upload's quota. [`Store::purge_dependencies`] deletes its rows.
    async fn mark_upload_for_deletion(&mut self, upload_id: &str) -> Result<(), StoreError> {
        let row: Option<(String, i64)> = sqlx::query_as(
            "UPDATE dependency_archives SET state = 'deleting' WHERE upload_id = $1 AND state <> 'deleting'
             RETURNING sponsor, size",
        )
        .bind(upload_id)
        .fetch_optional(self.as_connection())
        .await?;
        let Some((sponsor, size)) = row else { return Ok(()) };
        self.adjust_usage(UsageKey::for_dependencies(sponsor), -add_row_overhead(size)).await
    }

    /// Commits, then pauses. A writer in another process polls SQLite's lock, and would starve if batches were
    /// back to back.
    async fn commit_batch(self, locked_at: Instant) -> Result<(), StoreError> {
        self.commit().await?;
        time::sleep(locked_at.elapsed() / 4).await;
        Ok(())
    }
}

impl Store {
    /// Writes the archive, whose hash the caller has verified, and marks it as stored. After an error, or if a
    /// concurrent upload stored it first, `upload` is marked for deletion.
    pub async fn write_dependencies(&self, upload: &DependencyUpload, blob: Blob) -> Result<(), StoreError> {
        let result = self.write_batches(upload, blob).await;
        let mut writer = self.begin_write().await?;
        if result.is_ok() && writer.as_reader().find_dependencies(upload.id).await?.is_none() {
            writer.ensure_upload_is_writing(upload).await?;
            sqlx::query("UPDATE dependency_archives SET state = 'stored' WHERE upload_id = $1")
                .bind(&upload.upload_id)
                .execute(writer.as_connection())
                .await?;
        } else {
            writer.mark_upload_for_deletion(&upload.upload_id).await?;
        }
        writer.commit().await?;
        result
    }

    async fn write_batches(&self, upload: &DependencyUpload, mut blob: Blob) -> Result<(), StoreError> {
        let (key, mut offset) = (upload.build_blob_key(), 0);
        loop {
            let _batch_guard = self.batch_lock.lock().await;
            let (batch_end, mut batch) = (offset + BATCH_BYTES, Vec::new());
            while offset < batch_end
                && let Some(chunk) = blob.chunks.try_next().await?
            {
                let start = offset;
                offset += chunk.len() as u64;
                batch.push(key.encrypt_chunk(&self.cipher, start, blob.size, chunk));
            }
            let mut writer = self.begin_write().await?;
            let locked_at = Instant::now();
            writer.ensure_upload_is_writing(upload).await?;
            for chunk in batch {
                writer.insert_chunk(&key, chunk).await?;
            }
            writer.commit_batch(locked_at).await?;
            if offset < batch_end {
                return Ok(());
            }
        }
    }

    /// Marks for deletion the uploads that a previous server process did not finish.
    pub async fn abort_dependency_uploads(&self) -> Result<(), StoreError> {
        let query = sqlx::query_scalar("SELECT upload_id FROM dependency_archives WHERE state = 'writing'");
        let mut writer = self.begin_write().await?;
        let upload_ids: Vec<String> = query.fetch_all(writer.as_connection()).await?;
        for upload_id in upload_ids {
            writer.mark_upload_for_deletion(&upload_id).await?;
        }
        writer.commit().await
    }

    /// Marks for deletion the archives whose `delete_at` is at or before `now` and that no suite of their sponsor
    /// references. An unchecked suite may reference any of them.
    pub async fn expire_dependencies(&self, now: i64) -> Result<(), StoreError> {
        let query = sqlx::query_scalar(
            "SELECT upload_id FROM dependency_archives AS archive
             WHERE state <> 'deleting' AND delete_at <= $1 AND NOT EXISTS (
                 SELECT 1 FROM jobs
                 WHERE archive.state = 'stored' AND jobs.sponsor = archive.sponsor AND jobs.kind = 'suite'
                     AND (jobs.dependencies_hash = archive.hash OR jobs.state IN ('queued', 'running'))
             )",
        );
        let mut writer = self.begin_write().await?;
        let upload_ids: Vec<String> = query.bind(now).fetch_all(writer.as_connection()).await?;
        for upload_id in upload_ids {
            writer.mark_upload_for_deletion(&upload_id).await?;
        }
        writer.commit().await
    }

    /// Deletes the rows of every upload that is marked for deletion.
    pub async fn purge_dependencies(&self) -> Result<(), StoreError> {
        let query = sqlx::query_as("SELECT upload_id, size FROM dependency_archives WHERE state = 'deleting'");
        let uploads: Vec<(String, i64)> = query.fetch_all(&self.pool).await?;
        for (upload_id, size) in uploads {
            for batch_start in (0..=size).step_by(BATCH_BYTES as usize) {
                let _batch_guard = self.batch_lock.lock().await;
                let mut writer = self.begin_write().await?;
                let (locked_at, batch_end) = (Instant::now(), batch_start + BATCH_BYTES as i64);
                let statement = sqlx::query("DELETE FROM pieces WHERE job = $1 AND start < $2");
                statement.bind(&upload_id).bind(batch_end).execute(writer.as_connection()).await?;
                if batch_end > size {
                    let statement = sqlx::query("DELETE FROM dependency_archives WHERE upload_id = $1");
                    statement.bind(&upload_id).execute(writer.as_connection()).await?;
                }
                writer.commit_batch(locked_at).await?;
            }
        }
        Ok(())
    }
}

fn add_row_overhead(size: i64) -> i64 {
    size + super::usage::ROW_OVERHEAD_BYTES
}

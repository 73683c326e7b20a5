//! A job's blobs, stored as encrypted chunks so that they can be streamed.

use std::io;

use futures_util::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};

use super::{Cipher, Reader, StoreError, Task, Writer};

/// The approximate size of a chunk.
pub const CHUNK_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Part {
    Upload,
    /// A suite's `public/` part.
    Brief,
    /// The run's output, which only the operator may read.
    Output,
    /// The output of a failed build or public test, for the submitter.
    PublicOutput,
}

/// A stream of plaintext chunks to store, and their total `size`.
pub struct Blob {
    pub size: u64,
    pub chunks: BoxStream<'static, io::Result<Vec<u8>>>,
}

impl From<Vec<u8>> for Blob {
    fn from(bytes: Vec<u8>) -> Self {
        let size = bytes.len();
        // An empty blob is stored as one empty chunk.
        let offsets = (0..size.max(1)).step_by(CHUNK_BYTES);
        let chunks = offsets.map(move |offset| Ok(bytes[offset..size.min(offset + CHUNK_BYTES)].to_vec()));
        Self { size: size as u64, chunks: stream::iter(chunks).boxed() }
    }
}

pub struct Chunk {
    pub bytes: Vec<u8>,
    /// The size of the whole blob.
    pub size: u64,
}

/// An encrypted chunk, ready to insert.
pub(super) struct EncryptedChunk {
    offset: u64,
    blob_size: u64,
    ciphertext: Vec<u8>,
}

/// Identifies a blob's rows in `pieces`, and the label that they are encrypted under.
pub struct BlobKey {
    pub(super) owner_id: String,
    pub(super) part: &'static str,
    pub(super) label: String,
}

impl BlobKey {
    /// The `task` column is not encrypted. The label includes the suite id, so that an attacker with database write
    /// access cannot reassign a submission to another sponsor or suite.
    pub fn for_job(task: &Task, part: Part) -> Self {
        let (owner_id, part) = (task.format_id(), <&str>::from(part));
        Self { label: format!("{part} of {owner_id} for {}", task.get_suite_id()), owner_id, part }
    }

    fn format_chunk_label(&self, offset: u64, size: u64) -> String {
        format!("{}, at byte {offset} of {size}", self.label)
    }

    pub(super) fn encrypt_chunk(&self, cipher: &Cipher, offset: u64, blob_size: u64, bytes: Vec<u8>) -> EncryptedChunk {
        EncryptedChunk {
            offset,
            blob_size,
            ciphertext: cipher.encrypt(&self.format_chunk_label(offset, blob_size), bytes),
        }
    }
}

impl Reader<'_> {
    /// Reads the chunk at `offset`, which must be 0 or the end of another chunk. Returns `None` if it does not exist.
    pub async fn read_chunk(&mut self, key: &BlobKey, offset: u64) -> Result<Option<Chunk>, StoreError> {
        let row: Option<(i64, Vec<u8>)> =
            sqlx::query_as("SELECT size, sealed FROM pieces WHERE job = $1 AND part = $2 AND start = $3")
                .bind(&key.owner_id)
                .bind(key.part)
                .bind(offset as i64)
                .fetch_optional(&mut *self.connection)
                .await?;
        let Some((size, ciphertext)) = row else { return Ok(None) };
        let size = size.unsigned_abs();
        Ok(Some(Chunk { bytes: self.cipher.decrypt(&key.format_chunk_label(offset, size), ciphertext)?, size }))
    }

    /// Returns `None` if the blob or any of its chunks is missing.
    pub async fn read_blob(&mut self, task: &Task, part: Part) -> Result<Option<Vec<u8>>, StoreError> {
        let (key, mut bytes) = (BlobKey::for_job(task, part), Vec::new());
        while let Some(chunk) = self.read_chunk(&key, bytes.len() as u64).await? {
            bytes.reserve_exact((chunk.size as usize).saturating_sub(bytes.len()));
            bytes.extend(chunk.bytes);
            if bytes.len() as u64 >= chunk.size {
                return Ok(Some(bytes));
            }
        }
        Ok(None)
    }
}

impl Writer<'_> {
    /// Stores `blob` as `part` of `task`, replacing any existing blob.
    pub async fn put_blob(&mut self, task: &Task, part: Part, mut blob: Blob) -> Result<(), StoreError> {
        self.delete_blob(task, part).await?;
        let (key, mut offset) = (BlobKey::for_job(task, part), 0);
        while let Some(chunk) = blob.chunks.try_next().await? {
            let length = chunk.len() as u64;
            self.insert_chunk(&key, key.encrypt_chunk(self.cipher, offset, blob.size, chunk)).await?;
            offset += length;
        }
        self.adjust_usage(task, blob.size as i64).await
    }

    pub(super) async fn insert_chunk(&mut self, key: &BlobKey, chunk: EncryptedChunk) -> Result<(), StoreError> {
        sqlx::query("INSERT INTO pieces VALUES ($1, $2, $3, $4, $5)")
            .bind(&key.owner_id)
            .bind(key.part)
            .bind(chunk.offset as i64)
            .bind(chunk.blob_size as i64)
            .bind(chunk.ciphertext)
            .execute(self.as_connection())
            .await?;
        Ok(())
    }

    pub(super) async fn delete_blob(&mut self, task: &Task, part: Part) -> Result<(), StoreError> {
        let sizes: Vec<i64> = sqlx::query_scalar("DELETE FROM pieces WHERE job = $1 AND part = $2 RETURNING size")
            .bind(task.format_id())
            .bind(<&str>::from(part))
            .fetch_all(self.as_connection())
            .await?;
        if let Some(size) = sizes.first() {
            self.adjust_usage(task, -size).await?;
        }
        Ok(())
    }
}

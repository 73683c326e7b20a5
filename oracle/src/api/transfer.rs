//! Streaming uploads and downloads.

use std::{sync::Arc, time::Duration};

use axum::{
    body::{Body, BodyDataStream, HttpBody},
    http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS},
    response::{IntoResponse, Response},
};
use bytesize::ByteSize;
use futures_util::{StreamExt, TryStreamExt, future, stream};
use sha2::{Digest as _, Sha256};
use solana_address::Address;
use tokio::time::{self, Instant};
use tranchelock_types::Digest;

use super::{ApiError, spool::Spool};
use crate::{
    service::{Service, UploadPermits},
    store::{Blob, BlobKey, CHUNK_BYTES},
};

/// The number of bytes of a large upload that are buffered in memory before each disk write.
const WRITE_BUFFER_BYTES: usize = 8 << 10;

/// An unread request body.
pub struct RequestBody {
    stream: BodyDataStream,
    remaining_bytes: u64,
}

/// A fully received body whose hash is verified.
pub struct Upload {
    pub blob: Blob,
    _permits: Option<UploadPermits>,
}

/// Returns 10 seconds, plus 1 second per 100 kB of `length`.
fn compute_upload_timeout(length: u64) -> Duration {
    Duration::from_secs(10 + length / 100_000)
}

impl RequestBody {
    pub fn new(body: Body, limit: ByteSize) -> Result<Self, ApiError> {
        match body.size_hint().exact().ok_or(ApiError::LengthRequired)? {
            length if length > limit.as_u64() => Err(ApiError::TooLarge(limit)),
            length => Ok(Self { stream: body.into_data_stream(), remaining_bytes: length }),
        }
    }

    pub fn remaining_bytes(&self) -> u64 {
        self.remaining_bytes
    }

    /// Reads the whole body, and verifies it against `expected_hash`.
    pub async fn read_upload(
        &mut self,
        service: &Service,
        sponsor: Address,
        expected_hash: Digest,
        caller: Address,
    ) -> Result<Upload, ApiError> {
        let timeout = compute_upload_timeout(self.remaining_bytes);
        let (hash, upload) = if self.remaining_bytes <= CHUNK_BYTES as u64 {
            let bytes = self.read_min_bytes(CHUNK_BYTES, Instant::now() + timeout).await?;
            (Digest::compute_sha256(&bytes), Upload { blob: bytes.into(), _permits: None })
        } else {
            let permits = service.limits.acquire_upload_permits(caller, sponsor).await?;
            let mut spool = Spool::new(&service.config.directory).map_err(ApiError::from_internal_error)?;
            let (mut hash, deadline) = (Sha256::new(), Instant::now() + timeout);
            while self.remaining_bytes > 0 {
                let bytes = self.read_min_bytes(WRITE_BUFFER_BYTES, deadline).await?;
                hash.update(&bytes);
                spool.push(bytes).await.map_err(ApiError::from_internal_error)?;
            }
            let blob = spool.into_blob().await.map_err(ApiError::from_internal_error)?;
            (Digest(hash.finalize().into()), Upload { blob, _permits: Some(permits) })
        };
        if hash == expected_hash { Ok(upload) } else { Err(ApiError::BodyMismatch) }
    }

    /// Reads at least `min_bytes`, or the remainder of the body. After an error, `remaining_bytes` is 0.
    async fn read_min_bytes(&mut self, min_bytes: usize, deadline: Instant) -> Result<Vec<u8>, ApiError> {
        let (remaining_bytes, mut bytes) = (std::mem::take(&mut self.remaining_bytes), Vec::new());
        while (bytes.len() as u64) < remaining_bytes.min(min_bytes as u64) {
            let chunk =
                time::timeout_at(deadline, self.stream.try_next()).await.map_err(|_| ApiError::UploadTooSlow)?;
            bytes.extend_from_slice(&chunk.ok().flatten().ok_or(ApiError::BodyMismatch)?);
        }
        self.remaining_bytes = remaining_bytes.saturating_sub(bytes.len() as u64);
        Ok(bytes)
    }

    /// Drains the unread body. Otherwise a client that is still sending gets a connection reset, not the response.
    pub async fn discard(self) {
        if self.remaining_bytes > 0 {
            let _ =
                time::timeout(compute_upload_timeout(self.remaining_bytes), self.stream.try_for_each(async |_| Ok(())))
                    .await;
        }
    }
}

/// Reads each chunk on demand, so that a slow client holds no database connection.
pub async fn send_archive(service: Arc<Service>, key: BlobKey) -> Result<Response, ApiError> {
    let first_chunk =
        service.store.acquire_session().await?.as_reader().read_chunk(&key, 0).await?.ok_or(ApiError::UnknownJob)?;
    let size = first_chunk.size;
    let remaining_chunks =
        stream::try_unfold((service, key, first_chunk.bytes.len() as u64), move |(service, key, start)| async move {
            if start >= size {
                return Ok(None);
            }
            let chunk = service.store.acquire_session().await?.as_reader().read_chunk(&key, start).await?;
            let bytes = chunk.ok_or(ApiError::UnknownJob)?.bytes;
            let end = start + bytes.len() as u64;
            Ok::<_, ApiError>(Some((bytes, (service, key, end))))
        });
    let chunks = stream::once(future::ok(first_chunk.bytes)).chain(remaining_chunks);
    let headers =
        [(CONTENT_TYPE, "application/x-tar"), (CONTENT_DISPOSITION, "attachment"), (X_CONTENT_TYPE_OPTIONS, "nosniff")];
    Ok((headers, [(CONTENT_LENGTH, size)], Body::from_stream(chunks)).into_response())
}

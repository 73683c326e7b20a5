//! Request and response bodies, in memory or streamed through a file.

use std::{
    io::{self, Seek, Write},
    path::{Path, PathBuf},
};

use bytes::Bytes;
use futures_util::stream;
use sha2::{Digest as _, Sha256};
use tempfile::NamedTempFile;
use tokio::{fs::File, io::AsyncReadExt};
use tranchelock_types::Digest;

use crate::OracleError;

const READ_BUFFER_BYTES: usize = 256 << 10;

/// A request body that can be sent any number of times.
pub(super) enum RequestBody {
    Memory(Bytes),
    File { path: PathBuf, size: u64 },
}

impl RequestBody {
    pub fn from_file(path: &Path) -> Result<Self, OracleError> {
        Ok(Self::File { path: path.into(), size: path.metadata().map_err(map_file_error(path))?.len() })
    }

    pub fn get_size(&self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.len() as u64,
            Self::File { size, .. } => *size,
        }
    }

    pub async fn open(&self) -> Result<reqwest::Body, OracleError> {
        let path = match self {
            Self::Memory(bytes) => return Ok(bytes.clone().into()),
            Self::File { path, .. } => path,
        };
        let file = File::open(path).await.map_err(map_file_error(path))?;
        Ok(reqwest::Body::wrap_stream(stream::try_unfold(file, |mut file| async move {
            let mut chunk = Vec::with_capacity(READ_BUFFER_BYTES);
            Ok::<_, io::Error>((file.read_buf(&mut chunk).await? > 0).then_some((chunk, file)))
        })))
    }
}

impl From<Bytes> for RequestBody {
    fn from(bytes: Bytes) -> Self {
        Self::Memory(bytes)
    }
}

/// The destination of a response body.
pub(super) trait ResponseSink {
    /// Discards the bytes written by an interrupted response.
    fn reset(&mut self) -> Result<(), OracleError>;
    fn write_chunk(&mut self, chunk: &[u8]) -> Result<(), OracleError>;
}

impl ResponseSink for Vec<u8> {
    fn reset(&mut self) -> Result<(), OracleError> {
        self.clear();
        Ok(())
    }

    fn write_chunk(&mut self, chunk: &[u8]) -> Result<(), OracleError> {
        self.extend_from_slice(chunk);
        Ok(())
    }
}

/// Writes to a temporary file in the directory of `path`, which replaces `path` only after its hash is verified.
pub(super) struct FileSink {
    path: PathBuf,
    file: NamedTempFile,
    hasher: Sha256,
}

impl FileSink {
    pub fn create(path: &Path) -> Result<Self, OracleError> {
        let directory = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(".".as_ref());
        let file = NamedTempFile::new_in(directory).map_err(map_file_error(path))?;
        Ok(Self { path: path.into(), file, hasher: Sha256::new() })
    }

    pub fn persist(self, expected_hash: Digest) -> Result<(), OracleError> {
        if Digest(self.hasher.finalize().into()) != expected_hash {
            return Err(OracleError::WrongBytes(expected_hash));
        }
        self.file.as_file().sync_all().map_err(map_file_error(&self.path))?;
        self.file.persist(&self.path).map(drop).map_err(|error| map_file_error(&self.path)(error.error))
    }
}

impl ResponseSink for FileSink {
    fn reset(&mut self) -> Result<(), OracleError> {
        self.hasher = Sha256::new();
        self.file.as_file().set_len(0).and_then(|()| self.file.rewind()).map_err(map_file_error(&self.path))
    }

    fn write_chunk(&mut self, chunk: &[u8]) -> Result<(), OracleError> {
        self.hasher.update(chunk);
        self.file.write_all(chunk).map_err(map_file_error(&self.path))
    }
}

fn map_file_error(path: &Path) -> impl FnOnce(io::Error) -> OracleError {
    move |source| OracleError::UnusableFile { path: path.into(), source }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn file_sink_persists_only_verified_bytes() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("archive.tar");
        fs::write(&path, "previous").unwrap();

        let mut sink = FileSink::create(&path).unwrap();
        sink.write_chunk(b"altered").unwrap();
        assert!(matches!(sink.persist(Digest::compute_sha256(b"archive")), Err(OracleError::WrongBytes(_))));
        assert_eq!(fs::read(&path).unwrap(), b"previous");

        let mut sink = FileSink::create(&path).unwrap();
        sink.write_chunk(b"an interrupted response").unwrap();
        sink.reset().unwrap();
        sink.write_chunk(b"archive").unwrap();
        sink.persist(Digest::compute_sha256(b"archive")).unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"archive");
        assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
    }
}

//! Buffers an upload on disk, so that a slow client holds neither memory nor the database write lock.

use std::{collections::VecDeque, io, path::Path};

use futures_util::{StreamExt, stream};
use tokio::{
    fs::File,
    io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt, BufReader},
};
use tranchelock_types::generate_random_bytes;

use crate::store::{Blob, CHUNK_BYTES, Cipher};

/// A spool is read while the database write lock is held, so a large buffer minimizes read calls.
const READ_BUFFER_BYTES: usize = 512 << 10;

/// An unnamed temporary file, encrypted with an ephemeral key.
pub struct Spool {
    file: File,
    cipher: Cipher,
    /// The ciphertext length of each `push`, in order.
    ciphertext_lengths: VecDeque<usize>,
    size: u64,
}

impl Spool {
    pub fn new(directory: &Path) -> io::Result<Self> {
        let file = tempfile::tempfile_in(directory)?.into();
        Ok(Self { file, cipher: Cipher::new(&generate_random_bytes()), ciphertext_lengths: VecDeque::new(), size: 0 })
    }

    pub async fn push(&mut self, bytes: Vec<u8>) -> io::Result<()> {
        self.size += bytes.len() as u64;
        let ciphertext = self.cipher.encrypt("upload", bytes);
        self.ciphertext_lengths.push_back(ciphertext.len());
        self.file.write_all(&ciphertext).await
    }

    pub async fn into_blob(mut self) -> io::Result<Blob> {
        self.file.flush().await?;
        self.file.rewind().await?;
        let Self { file, cipher, ciphertext_lengths: lengths, size } = self;
        // The buffer is allocated on first poll, and only one upload is read at a time.
        let stream_future = async move {
            let file = BufReader::with_capacity(READ_BUFFER_BYTES, file);
            stream::try_unfold(SpoolReader { file, cipher, ciphertext_lengths: lengths }, SpoolReader::read_next_chunk)
        };
        Ok(Blob { size, chunks: stream::once(stream_future).flatten().boxed() })
    }
}

struct SpoolReader {
    file: BufReader<File>,
    cipher: Cipher,
    ciphertext_lengths: VecDeque<usize>,
}

impl SpoolReader {
    async fn read_next_chunk(mut self) -> io::Result<Option<(Vec<u8>, Self)>> {
        let mut chunk = Vec::new();
        while chunk.len() < CHUNK_BYTES
            && let Some(length) = self.ciphertext_lengths.pop_front()
        {
            let mut ciphertext = vec![0; length];
            self.file.read_exact(&mut ciphertext).await?;
            chunk.extend(self.cipher.decrypt("upload", ciphertext).map_err(io::Error::other)?);
        }
        Ok((!chunk.is_empty()).then_some((chunk, self)))
    }
}

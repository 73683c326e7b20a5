//! The guard's state files, which are readable only by their owner.

use std::{
    fs::{self, DirBuilder},
    io::{self, Write},
    path::Path,
    time::Duration,
};

use sqlx::{
    Connection, SqliteConnection,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous},
};

use crate::error::StoreError;

const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

/// Atomically creates `path` with `contents` and mode 0600. Returns `false` if `path` already exists.
pub fn create_private_file(path: &Path, contents: &[u8]) -> Result<bool, StoreError> {
    let create = || {
        let path = std::path::absolute(path)?;
        let directory = path.parent().unwrap_or(&path);
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(directory)?;
        let mut file = tempfile::NamedTempFile::new_in(directory)?;
        file.write_all(contents)?;
        file.as_file().sync_all()?;
        match file.into_temp_path().persist_noclobber(&path) {
            Err(failure) if failure.error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
            other => other.map(|()| true).map_err(io::Error::from),
        }
    };
    if path.exists() { Ok(false) } else { create().map_err(StoreError::wrap_io_error(path)) }
}

/// Reads the hex-encoded 32-byte secret at `path`, generating it on first use.
pub fn load_or_create_secret(path: &Path) -> Result<[u8; 32], StoreError> {
    let mut secret = [0; 32];
    getrandom::fill(&mut secret)
        .map_err(|error| StoreError::wrap_io_error(path)(io::Error::other(error.to_string())))?;
    create_private_file(path, hex::encode(secret).as_bytes())?;
    let text = fs::read_to_string(path).map_err(StoreError::wrap_io_error(path))?;
    hex::decode_to_slice(text.trim(), &mut secret)
        .map_err(|_| StoreError::wrap_io_error(path)(io::Error::other("expected 64 hexadecimal digits")))?;
    Ok(secret)
}

/// Connects to the SQLite database at `path` for multi-process use, creating an empty one if it is missing.
pub async fn connect_database(path: &Path, synchronous: SqliteSynchronous) -> Result<SqliteConnection, StoreError> {
    create_private_file(path, b"")?;
    let options = SqliteConnectOptions::new()
        .filename(path)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(synchronous)
        .busy_timeout(BUSY_TIMEOUT);
    let deadline = tokio::time::Instant::now() + BUSY_TIMEOUT;
    loop {
        match SqliteConnection::connect_with(&options).await {
            // Retry on SQLITE_BUSY (5): switching a new file to WAL ignores the busy timeout.
            Err(sqlx::Error::Database(error)) if error.code().as_deref() == Some("5") => {
                if tokio::time::Instant::now() > deadline {
                    return Err(sqlx::Error::Database(error).into());
                }
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
            other => return other.map_err(|error| StoreError::wrap_io_error(path)(io::Error::other(error))),
        }
    }
}

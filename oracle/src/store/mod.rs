//! The database: jobs, their encrypted uploads and the audit log, on SQLite or PostgreSQL.

mod blobs;
mod cipher;
mod dependencies;
mod job;
mod probes;
mod queue;
mod retention;
#[cfg(test)]
pub mod tests;
mod upgrade;
mod usage;

use std::time::Duration;

pub use blobs::{Blob, BlobKey, CHUNK_BYTES, Part};
pub use cipher::Cipher;
pub use dependencies::DependencyUpload;
pub use job::{Job, JobResponse, JobResult, State, Submission, Task};
pub use probes::{PROBE_INTERVAL, WorkerProbe};
pub use queue::Claim;
use sqlx::{Any, AnyConnection, AnyPool, Executor, Transaction, any::AnyPoolOptions, pool::PoolConnection};
use tokio::sync::{Mutex, MutexGuard};
use tranchelock_audit::AuditError;
use tranchelock_types::{CommandError, Status};
pub use usage::UsageKey;

#[derive(Debug, thiserror::Error, strum::AsRefStr)]
pub enum StoreError {
    #[error("Database operation failed: {0}")]
    Database(#[from] sqlx::Error),
    #[error("Database migration failed: {0}")]
    Migration(#[from] sqlx::migrate::MigrateError),
    #[error("Cannot decrypt the stored {0}. Either storage.key does not match this database, or the data was altered.")]
    Undecryptable(String),
    #[error("Cannot read an upload's spool file: {0}")]
    Spool(#[from] std::io::Error),
    #[error("The upload of dependency archive {0} was marked for deletion before it was complete.")]
    UploadAborted(String),
    // The `serde_json` message is omitted because it may quote decrypted data.
    #[error(
        "Cannot convert the stored {0} to or from JSON: version {version} does not support its format.",
        version = env!("CARGO_PKG_VERSION")
    )]
    Unreadable(String),
    #[error("This database belongs to {0}. Use another data directory or database.")]
    OtherOwner(String),
    #[error(transparent)]
    Audit(#[from] AuditError),
}

impl CommandError for StoreError {
    fn get_exit_status(&self) -> Status {
        match self {
            Self::Undecryptable(_) | Self::OtherOwner(_) => Status::BadInput,
            _ => Status::Unknown,
        }
    }

    fn get_error_code(&self) -> &str {
        self.as_ref()
    }
}

pub fn is_postgres(url: &str) -> bool {
    url.starts_with("postgres://") || url.starts_with("postgresql://")
}

pub struct Store {
    pool: AnyPool,
    cipher: Cipher,
    // Queues this process's writers in FIFO order, so that they do not poll the database lock.
    write_lock: Mutex<()>,
    // Held for each batch of a dependency archive, so that one batch is in memory and in the writers' queue at a time.
    batch_lock: Mutex<()>,
}

/// A write transaction that is exclusive across all processes.
pub struct Writer<'a> {
    transaction: Transaction<'static, Any>,
    cipher: &'a Cipher,
    /// A counter that increases with every write transaction.
    write_sequence: i64,
    current_round: i64,
    _write_guard: MutexGuard<'a, ()>,
}

/// Read-only queries, on a `Writer` or a `Session`.
pub struct Reader<'a> {
    connection: &'a mut AnyConnection,
    cipher: &'a Cipher,
}

/// A connection acquired from the pool.
pub struct Session<'a> {
    connection: PoolConnection<Any>,
    cipher: &'a Cipher,
}

impl Store {
    /// Connects, runs the migrations, and checks that the stored owner is `owner`. A new database records `owner`.
    pub async fn open(url: &str, cipher: Cipher, owner: &str) -> Result<Self, StoreError> {
        sqlx::any::install_default_drivers();
        let setup_sql = if is_postgres(url) {
            // Releases the write lock if the client that holds it becomes unreachable.
            "SET idle_in_transaction_session_timeout = '30s'"
        } else {
            "PRAGMA busy_timeout = 30000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
             PRAGMA journal_size_limit = 67108864"
        };
        let pool = AnyPoolOptions::new()
            .max_connections(6)
            .acquire_timeout(Duration::from_secs(10))
            .test_before_acquire(false)
            .after_connect(move |connection, _| Box::pin(async move { connection.execute(setup_sql).await.map(drop) }));
        // A pool would retry a refused connection and then report only that it had timed out.
        drop(<AnyConnection as sqlx::Connection>::connect(url).await?);
        let store =
            Self { pool: pool.connect(url).await?, cipher, write_lock: Mutex::new(()), batch_lock: Mutex::new(()) };
        sqlx::migrate!().run(&store.pool).await?;

        let mut writer = store.begin_write().await?;
        tranchelock_audit::create_tables(writer.as_connection()).await?;
        writer.check_or_set_owner(owner).await?;
        writer.commit().await?;
        store.migrate_legacy_blobs().await?;
        Ok(store)
    }

    pub async fn acquire_session(&self) -> Result<Session<'_>, StoreError> {
        Ok(Session { connection: self.pool.acquire().await?, cipher: &self.cipher })
    }

    pub async fn begin_write(&self) -> Result<Writer<'_>, StoreError> {
        let _write_guard = self.write_lock.lock().await;
        let mut transaction = self.pool.begin().await?;
        let (write_sequence, current_round) = sqlx::query_as("UPDATE service SET tick = tick + 1 RETURNING tick, turn")
            .fetch_one(&mut *transaction)
            .await?;
        Ok(Writer { transaction, cipher: &self.cipher, write_sequence, current_round, _write_guard })
    }

    pub async fn ping(&self) -> Result<(), StoreError> {
        self.pool.execute("SELECT id FROM service").await?;
        Ok(())
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }
}

impl Session<'_> {
    pub fn as_connection(&mut self) -> &mut AnyConnection {
        &mut self.connection
    }

    pub fn as_reader(&mut self) -> Reader<'_> {
        Reader { connection: &mut self.connection, cipher: self.cipher }
    }
}

impl Writer<'_> {
    pub fn as_connection(&mut self) -> &mut AnyConnection {
        &mut self.transaction
    }

    pub fn as_reader(&mut self) -> Reader<'_> {
        Reader { connection: &mut self.transaction, cipher: self.cipher }
    }

    pub async fn commit(self) -> Result<(), StoreError> {
        Ok(self.transaction.commit().await?)
    }

    async fn check_or_set_owner(&mut self, owner: &str) -> Result<(), StoreError> {
        let ciphertext: Option<Vec<u8>> =
            sqlx::query_scalar("SELECT owner FROM service").fetch_one(self.as_connection()).await?;
        if let Some(ciphertext) = ciphertext {
            let stored_owner: String = self.cipher.decrypt_json("owner", ciphertext)?;
            return if stored_owner == owner { Ok(()) } else { Err(StoreError::OtherOwner(stored_owner)) };
        }
        let ciphertext = self.cipher.encrypt_json("owner", &owner)?;
        sqlx::query("UPDATE service SET owner = $1").bind(ciphertext).execute(self.as_connection()).await?;
        Ok(())
    }
}

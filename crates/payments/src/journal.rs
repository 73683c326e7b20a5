//! The store in which invoice ids are unique. It also has the owner's payee labels.

use std::{
    collections::HashMap,
    fmt::Display,
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use solana_pubkey::Pubkey;
use sqlx::{
    Connection, SqliteConnection,
    sqlite::{SqliteConnectOptions, SqliteSynchronous},
};
use tokio::sync::Mutex;
use tranchelock_input::get_home_directory;
use tranchelock_types::Failure;

use crate::{
    Error, InvoiceKey, PaymentRecord, Result, Store, Transition,
    lock::{LockGuard, LockQueue, resolve_lock_path},
    store::migrate_schema,
};

/// The local database of payments. Safe for concurrent use by several tasks and processes.
pub struct Journal {
    database: Mutex<SqliteConnection>,
    /// The path as configured, which is how a version 1 ledger identifies a journal.
    pub(crate) path: PathBuf,
    lock_queue: LockQueue,
}

fn to_journal_error(error: impl Display) -> Error {
    Error::Journal(error.to_string())
}

impl Journal {
    pub fn get_default_path() -> PathBuf {
        get_home_directory().join("journal.sqlite")
    }

    /// Creates or migrates the database at `path`.
    pub async fn open(path: &Path) -> Result<Self> {
        let with_path = |error: &dyn Display| to_journal_error(format!("{}: {error}", path.display()));
        let absolute_path = std::path::absolute(path).map_err(|error| with_path(&error))?;
        fs::create_dir_all(absolute_path.with_file_name("")).map_err(|error| with_path(&error))?;
        let options = SqliteConnectOptions::new()
            .filename(&absolute_path)
            .create_if_missing(true)
            .synchronous(SqliteSynchronous::Extra)
            .busy_timeout(Duration::from_secs(30));
        let mut database = SqliteConnection::connect_with(&options).await.map_err(to_journal_error)?;
        migrate_schema(&mut database, path).await.map_err(|error| with_path(&error))?;
        // A transition through `Journal` would bypass a ledger's budgets and audit log.
        let is_ledger = sqlx::query_scalar("SELECT EXISTS (SELECT 1 FROM wallet)").fetch_one(&mut database);
        if is_ledger.await.map_err(to_journal_error)? {
            return Err(with_path(&"expected a journal, found a guard's ledger"));
        }
        Ok(Self { database: Mutex::new(database), path: path.into(), lock_queue: LockQueue::default() })
    }

    /// Serializes the payments of `vault`, because each one needs its `next_sequence`.
    pub(crate) async fn acquire_lock(&self, vault: &Pubkey) -> Result<LockGuard<'_>> {
        let path = resolve_lock_path(&self.path, &format!("{vault}.lock")).map_err(to_journal_error)?;
        self.lock_queue.acquire_lock(path).await.map_err(to_journal_error)
    }

    pub(crate) async fn load_record(&self, key: InvoiceKey) -> Result<PaymentRecord> {
        PaymentRecord::load(&mut *self.database.lock().await, key).await.map_err(to_journal_error)
    }

    pub(crate) async fn save_transition(&self, transition: Transition) -> Result<PaymentRecord> {
        transition.save(&mut *self.database.lock().await).await.map_err(to_journal_error)
    }

    /// Loads the owner's labels for the payees of `vault`. Labels are stored only locally.
    pub async fn load_labels(path: &Path, vault: &Pubkey) -> Result<HashMap<String, String>> {
        if !path.exists() {
            return Ok(HashMap::new());
        }
        let mut database = Self::open(path).await?.database.into_inner();
        let labels = sqlx::query_as("SELECT address, label FROM labels WHERE vault = ?").bind(vault.to_string());
        Ok(labels.fetch_all(&mut database).await.map_err(to_journal_error)?.into_iter().collect())
    }

    pub async fn save_labels(path: &Path, vault: &Pubkey, labels: &[(Pubkey, String)]) -> Result<()> {
        if labels.is_empty() && !path.exists() {
            return Ok(());
        }
        let mut database = Self::open(path).await?.database.into_inner();
        let mut transaction = database.begin().await.map_err(to_journal_error)?;
        sqlx::query("DELETE FROM labels WHERE vault = ?")
            .bind(vault.to_string())
            .execute(&mut *transaction)
            .await
            .map_err(to_journal_error)?;
        for (address, label) in labels {
            let insert = sqlx::query("INSERT OR REPLACE INTO labels VALUES (?, ?, ?)").bind(vault.to_string());
            insert.bind(address.to_string()).bind(label).execute(&mut *transaction).await.map_err(to_journal_error)?;
        }
        transaction.commit().await.map_err(to_journal_error)
    }
}

impl Store for Journal {
    async fn commit_transition(&self, transition: Transition) -> Result<PaymentRecord, Failure> {
        Ok(self.save_transition(transition).await?)
    }
}

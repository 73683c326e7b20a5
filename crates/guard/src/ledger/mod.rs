//! The guard's payment store, which also has its budgets, holds and audit log, in one SQLite file.

pub mod history;
pub mod holds;
pub mod payments;

use std::path::Path;

use ed25519_dalek::{Signer, SigningKey};
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{Connection, Sqlite, SqliteConnection, sqlite::SqliteSynchronous};
use tokio::sync::{Mutex, MutexGuard};
use tranchelock_audit::{self as audit, Position, Seal, Store};
use tranchelock_payments::store;
use tranchelock_types::Failure;

use crate::{
    Secrets, StoreError,
    error::Result,
    files::{connect_database, load_or_create_secret},
};

pub const DATABASE: &str = "guard.db";
pub const LOG_KEY: &str = "log.key";

type StoreResult<T> = Result<T, StoreError>;

pub struct Ledger {
    database: Mutex<SqliteConnection>,
    /// Signs log seals and receipts, so that the agent's key signs only payments.
    pub key: SigningKey,
    secrets: Secrets,
}

/// A database transaction that commits state changes and their log entries atomically.
pub struct LedgerTransaction<'a> {
    pub transaction: sqlx::Transaction<'a, Sqlite>,
    ledger: &'a Ledger,
    unsealed_position: Option<Position>,
}

pub fn encode_address(key: &SigningKey) -> String {
    bs58::encode(key.verifying_key()).into_string()
}

fn parse_json<T: DeserializeOwned>(json: &str) -> StoreResult<T> {
    Ok(serde_json::from_str(json)?)
}

/// Binds a new database to `wallet`, and returns the wallet identity that the database is bound to.
async fn bind_wallet(database: &mut SqliteConnection, wallet: &str) -> StoreResult<String> {
    let query = "INSERT INTO wallet VALUES (1, $1) ON CONFLICT DO UPDATE SET id = 1 RETURNING identity";
    Ok(sqlx::query_scalar(query).bind(wallet).fetch_all(database).await?.pop().unwrap_or_default())
}

impl Ledger {
    /// Opens the ledger in `directory`. Fails if it is bound to a wallet identity other than `wallet`.
    pub async fn open(directory: &Path, wallet: &str, secrets: &mut Secrets) -> Result<Self> {
        let key = SigningKey::from_bytes(&load_or_create_secret(&directory.join(LOG_KEY))?);
        secrets.register_address(key.verifying_key().to_bytes());
        let path = directory.join(DATABASE);
        let mut database = connect_database(&path, SqliteSynchronous::Full).await?;
        store::migrate_schema(&mut database, &path).await.map_err(|error| match error {
            store::StoreError::NewerFormat(_) => StoreError::NewerFormat(path.clone()),
            other => other.into(),
        })?;
        audit::create_tables(&mut database).await?;
        let bound_wallet = bind_wallet(&mut database, wallet).await?;
        if bound_wallet != wallet {
            let directory = directory.display();
            let message =
                format!("{directory} is bound to {bound_wallet}. Set a separate `state` directory for {wallet}.");
            return Err(Failure::bad_input("StateOfAnotherWallet", message));
        }
        Ok(Self { database: Mutex::new(database), key, secrets: secrets.clone() })
    }

    pub async fn close(self) {
        let _ = self.database.into_inner().close().await;
    }

    pub async fn lock_database(&self) -> MutexGuard<'_, SqliteConnection> {
        self.database.lock().await
    }

    /// Acquires the write lock immediately, so that values read in the transaction are still valid at commit.
    pub async fn begin_transaction<'a>(&'a self, database: &'a mut SqliteConnection) -> Result<LedgerTransaction<'a>> {
        let mut transaction = database.begin_with("BEGIN IMMEDIATE").await.map_err(StoreError::from)?;
        // Every commit is sealed, so entries after the seal came from another writer and must not be signed.
        let head = transaction.read_head().await?;
        head.seal.iter().try_for_each(|seal| seal.verify_signature(&[encode_address(&self.key)]))?;
        if head.position != head.seal.map_or_else(Position::genesis, |seal| seal.position) {
            return Err(audit::AuditError::LogRewritten(head.position.sequence).into());
        }
        Ok(LedgerTransaction { transaction, ledger: self, unsealed_position: None })
    }
}

impl LedgerTransaction<'_> {
    pub async fn append_log_entry(&mut self, kind: &str, body: &(impl Serialize + Sync)) -> Result<Position> {
        let entry =
            audit::append_entry(&mut *self.transaction, kind, &self.ledger.secrets.to_redacted_json(body)).await?;
        Ok(self.unsealed_position.insert(entry.to_position()).clone())
    }

    pub async fn commit(mut self) -> Result<()> {
        if let Some(position) = self.unsealed_position {
            let key = &self.ledger.key;
            let signature = key.sign(&position.build_seal_message()).to_bytes();
            self.transaction.save_seal(&Seal::new(position, key.verifying_key().to_bytes(), signature)).await?;
        }
        Ok(self.transaction.commit().await.map_err(StoreError::from)?)
    }
}

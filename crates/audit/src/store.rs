//! Log storage in the writer's database, so that an entry commits atomically with the change that it records.

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use sqlx::{AnyConnection, PgConnection, SqliteConnection};

use crate::{AuditError, Entry, Position, Seal};

/// The log's tables, in SQL that is valid for both SQLite and PostgreSQL.
pub const SCHEMA: &str = "
CREATE TABLE IF NOT EXISTS audit_entries (
    sequence BIGINT PRIMARY KEY, version BIGINT NOT NULL, time TEXT NOT NULL, kind TEXT NOT NULL,
    body TEXT NOT NULL, previous TEXT NOT NULL, hash TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS audit_head (
    id BIGINT PRIMARY KEY CHECK (id = 1), sequence BIGINT NOT NULL, hash TEXT NOT NULL,
    sealed BIGINT NOT NULL, seal TEXT NOT NULL
);
INSERT INTO audit_head
VALUES (1, 0, '0000000000000000000000000000000000000000000000000000000000000000', -1, 'null')
ON CONFLICT DO NOTHING;
";

/// The log's latest position and seal. Older seals are discarded, because they would allow undetected truncation.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Head {
    pub position: Position,
    pub seal: Option<Seal>,
}

/// A database connection that stores a log. Pass a transaction as `&mut *transaction`.
pub trait Store: Send {
    fn apply_schema(&mut self) -> impl Future<Output = Result<(), AuditError>> + Send;

    fn read_head(&mut self) -> impl Future<Output = Result<Head, AuditError>> + Send;

    /// Returns up to 1,000 entries after `sequence`, in order.
    fn read_entries_after(&mut self, sequence: i64) -> impl Future<Output = Result<Vec<Entry>, AuditError>> + Send;

    /// Stores `seal`, unless another process has stored one with a higher sequence number.
    fn save_seal(&mut self, seal: &Seal) -> impl Future<Output = Result<(), AuditError>> + Send;

    /// Reads the head with a no-op `UPDATE`, which blocks other writers until the transaction ends.
    fn lock_head(&mut self) -> impl Future<Output = Result<Position, AuditError>> + Send;

    fn insert_entry(&mut self, entry: &Entry) -> impl Future<Output = Result<(), AuditError>> + Send;
}

type Row = (i64, i64, String, String, String, String, String);

fn parse_entry_row((sequence, version, time, kind, body, previous, hash): Row) -> Result<Entry, AuditError> {
    let body = RawValue::from_string(body).map_err(|_| AuditError::EntryEdited(sequence))?;
    Ok(Entry { version, sequence, time, kind, body, previous, hash })
}

macro_rules! store {
    ($($connection:ty),*) => {$(
        impl Store for $connection {
            async fn apply_schema(&mut self) -> Result<(), AuditError> {
                sqlx::Executor::execute(self, SCHEMA).await?;
                Ok(())
            }

            async fn read_head(&mut self) -> Result<Head, AuditError> {
                let (sequence, hash, seal): (i64, String, String) =
                    sqlx::query_as("SELECT sequence, hash, seal FROM audit_head").fetch_one(self).await?;
                let seal = serde_json::from_str(&seal).map_err(|_| AuditError::SealForged(sequence))?;
                Ok(Head { position: Position { sequence, hash }, seal })
            }

            async fn read_entries_after(&mut self, sequence: i64) -> Result<Vec<Entry>, AuditError> {
                let query = "SELECT sequence, version, time, kind, body, previous, hash FROM audit_entries
                             WHERE sequence > $1 ORDER BY sequence LIMIT 1000";
                sqlx::query_as(query).bind(sequence).fetch_all(self).await?.into_iter().map(parse_entry_row).collect()
            }

            async fn save_seal(&mut self, seal: &Seal) -> Result<(), AuditError> {
                sqlx::query("UPDATE audit_head SET sealed = $1, seal = $2 WHERE sealed <= $1")
                    .bind(seal.position.sequence)
                    .bind(serde_json::to_string(seal)?)
                    .execute(self)
                    .await?;
                Ok(())
            }

            async fn lock_head(&mut self) -> Result<Position, AuditError> {
                let query = "UPDATE audit_head SET sequence = sequence RETURNING sequence, hash";
                let (sequence, hash) = sqlx::query_as(query).fetch_one(self).await?;
                Ok(Position { sequence, hash })
            }

            async fn insert_entry(&mut self, entry: &Entry) -> Result<(), AuditError> {
                sqlx::query("INSERT INTO audit_entries VALUES ($1, $2, $3, $4, $5, $6, $7)")
                    .bind(entry.sequence)
                    .bind(entry.version)
                    .bind(&entry.time)
                    .bind(&entry.kind)
                    .bind(entry.body.get())
                    .bind(&entry.previous)
                    .bind(&entry.hash)
                    .execute(&mut *self)
                    .await?;
                sqlx::query("UPDATE audit_head SET sequence = $1, hash = $2")
                    .bind(entry.sequence)
                    .bind(&entry.hash)
                    .execute(self)
                    .await?;
                Ok(())
            }
        }
    )*};
}

store!(AnyConnection, PgConnection, SqliteConnection);

/// Idempotent. On PostgreSQL, callers must not run it concurrently.
pub async fn create_tables(store: &mut impl Store) -> Result<(), AuditError> {
    store.apply_schema().await
}

/// Appends an entry. Call it last in `transaction`, because it holds the log's lock until the transaction ends.
pub async fn append_entry(
    transaction: &mut impl Store,
    kind: &str,
    body: &(impl Serialize + Sync),
) -> Result<Entry, AuditError> {
    let body = to_raw_value(body)?;
    let entry = Entry::from_previous(transaction.lock_head().await?, kind, body);
    transaction.insert_entry(&entry).await?;
    Ok(entry)
}

/// Returns the next position to seal, or `None` if the head is sealed. A new log is sealed once while empty.
///
/// The chain must be intact from a seal by one of `signers` (the writer's current and former addresses) to that
/// position. Otherwise the writer could sign a rewritten log.
pub async fn find_position_to_seal(store: &mut impl Store, signers: &[String]) -> Result<Option<Position>, AuditError> {
    let head = store.read_head().await?;
    let Some(seal) = head.seal else {
        return if head.position == Position::genesis() {
            Ok(Some(head.position))
        } else {
            Err(AuditError::SealMissing)
        };
    };
    seal.verify_signature(signers)?;
    let mut position = seal.position.clone();
    while position.sequence < head.position.sequence {
        let entries = store.read_entries_after(position.sequence).await?;
        if entries.is_empty() {
            return Err(AuditError::TailRemoved { found: position.sequence, expected: head.position.sequence });
        }
        for entry in entries {
            entry.check_chain_link(&position)?;
            position = entry.to_position();
        }
    }
    Ok((position != seal.position).then_some(position))
}

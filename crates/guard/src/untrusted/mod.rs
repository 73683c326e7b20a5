//! Storage for untrusted text that the model has read. The proxy writes it and gate 1 searches it, usually from
//! different processes.

mod fold;
#[cfg(test)]
mod tests;

use std::{
    array,
    hash::BuildHasher,
    path::{Path, PathBuf},
};

use futures_util::TryStreamExt;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use sqlx::{Connection, Row, SqliteConnection, sqlite::SqliteSynchronous};
use tokio::sync::Mutex;

use crate::{error::StoreError, files::connect_database, gate::is_address};

pub(crate) use fold::fold_text;

/// Maximum number of folded characters stored. The oldest rows are evicted first.
pub const CAPACITY: i64 = 16 << 20;
pub const LIFETIME_SECONDS: i64 = 7 * 24 * 60 * 60;
/// Added to each row's length when counting against `CAPACITY`, which also bounds the row count.
const ROW_OVERHEAD: i64 = 64;

// Text is sampled every `STRIDE` characters and an address at every character, so any common substring of 21 characters
// is detected. Either half of a Solana address is at least that long.
const GRAM_LENGTH: usize = 14;
const STRIDE: usize = 8;

/// A row's `id` is its end offset in the concatenation of all recorded text.
const SCHEMA: &str = "
CREATE TABLE texts (id INTEGER PRIMARY KEY AUTOINCREMENT, time INTEGER NOT NULL, source TEXT NOT NULL, text TEXT NOT NULL);
CREATE INDEX texts_by_time ON texts (time);
PRAGMA user_version = 1;
";
const SCHEMA_VERSION: i64 = 1;

pub struct UntrustedTextStore(Mutex<State>);

struct State {
    database: SqliteConnection,
    /// Maps each sampled gram hash to the newest row that contains it, up to `last_indexed_id`.
    index: FxHashMap<u64, i64>,
    last_indexed_id: i64,
    last_pruned_id: i64,
}

/// Hashes `gram` as two overlapping 64-bit words for speed: an unindexed search hashes two million grams.
#[inline]
fn hash_gram(gram: &[u8; GRAM_LENGTH]) -> u64 {
    let read_word = |start: usize| u64::from_le_bytes(array::from_fn(|index| gram[start + index]));
    FxBuildHasher.hash_one((read_word(0), read_word(GRAM_LENGTH - 8)))
}

fn sample_gram_hashes(text: &[u8]) -> impl Iterator<Item = u64> {
    text.array_windows().step_by(STRIDE).map(hash_gram)
}

/// Excludes low-entropy grams, such as zero padding, which match too many texts.
fn has_enough_distinct_bytes(gram: &[u8; GRAM_LENGTH]) -> bool {
    gram.iter().fold(0_u128, |seen, byte| seen | 1 << (byte & 127)).count_ones() >= 5
}

impl UntrustedTextStore {
    /// The default database path, shared by a user's proxies and guards.
    pub fn get_default_path() -> PathBuf {
        tranchelock_input::get_home_directory().join("untrusted.db")
    }

    pub async fn open(path: &Path) -> Result<Self, StoreError> {
        let mut database = connect_database(path, SqliteSynchronous::Normal).await?;
        let mut transaction = database.begin_with("BEGIN IMMEDIATE").await?;
        match sqlx::query_scalar("PRAGMA user_version").fetch_one(&mut *transaction).await? {
            0 => _ = sqlx::Executor::execute(&mut *transaction, SCHEMA).await?,
            SCHEMA_VERSION => {}
            _ => return Err(StoreError::NewerFormat(path.into())),
        }
        transaction.commit().await?;
        Ok(Self(Mutex::new(State { database, index: FxHashMap::default(), last_indexed_id: 0, last_pruned_id: 0 })))
    }

    pub(crate) async fn close(self) {
        let _ = self.0.into_inner().database.close().await;
    }

    /// Stores `text` under the label `source`. On return, it is visible to every process that uses the database.
    pub async fn record_text(&self, source: &str, text: &str, now: i64) -> Result<(), StoreError> {
        let text = fold::fold_document(text);
        let query = "
            INSERT INTO texts VALUES ($1 + coalesce((SELECT seq FROM sqlite_sequence), 0), $2, $3, $4);
            DELETE FROM texts WHERE id <= last_insert_rowid() - $5;
            DELETE FROM texts WHERE time < $2 - $6;";
        let query = sqlx::query(query).bind(text.len() as i64 + ROW_OVERHEAD).bind(now).bind(source).bind(text);
        query.bind(CAPACITY).bind(LIFETIME_SECONDS).execute(&mut self.0.lock().await.database).await?;
        Ok(())
    }

    /// Adds new rows to the in-memory index, so that searches need not scan them. Useful in long-running processes.
    pub async fn update_index(&self) -> Result<(), StoreError> {
        let state = &mut *self.0.lock().await;
        let query = sqlx::query("SELECT id, text FROM texts WHERE id > $1 ORDER BY id").bind(state.last_indexed_id);
        let mut rows = query.fetch(&mut state.database);
        while let Some(row) = rows.try_next().await? {
            let id = row.try_get(0)?;
            state.index.extend(sample_gram_hashes(row.try_get(1)?).map(|gram| (gram, id)));
            state.last_indexed_id = id;
        }
        if state.last_indexed_id - state.last_pruned_id > CAPACITY / 4 {
            state.index.retain(|_, id| *id > state.last_indexed_id - CAPACITY);
            state.last_pruned_id = state.last_indexed_id;
        }
        Ok(())
    }

    /// Returns the source label of an unexpired text that contains `payee`, plain or obfuscated.
    pub async fn find_source(&self, payee: &str, now: i64) -> Result<Option<String>, StoreError> {
        let state = &mut *self.0.lock().await;
        let min_time = now - LIFETIME_SECONDS;
        let folded = fold_text(payee);
        if !is_address(payee) {
            // Substrings of a name are ordinary words, so require a match of the full name.
            let query = "SELECT source FROM texts WHERE length($1) >= 6 AND time >= $2 AND instr(text, $1) LIMIT 1";
            return Ok(sqlx::query_scalar(query)
                .bind(folded)
                .bind(min_time)
                .fetch_optional(&mut state.database)
                .await?);
        }
        let forms = fold::list_obfuscated_forms(payee);
        let grams = forms.iter().flat_map(|form| form.as_bytes().array_windows());
        let mut grams: FxHashSet<u64> = grams.filter(|gram| has_enough_distinct_bytes(gram)).map(hash_gram).collect();
        // Nearly every lookup misses, and a low load factor ends a miss at the first probe.
        grams.reserve(grams.len() * 16);
        let search_index = || grams.iter().filter_map(|gram| state.index.get(gram).copied()).max();
        let Some(id) =
            scan_unindexed_rows(&mut state.database, state.last_indexed_id, &grams).await?.or_else(search_index)
        else {
            return Ok(None);
        };
        let query = sqlx::query_scalar("SELECT source FROM texts WHERE id = $1 AND time >= $2").bind(id).bind(min_time);
        Ok(query.fetch_optional(&mut state.database).await?)
    }
}

/// Returns the newest row after `id` that contains one of `grams`. SQLite's worker thread prefetches rows meanwhile.
async fn scan_unindexed_rows(
    database: &mut SqliteConnection,
    id: i64,
    grams: &FxHashSet<u64>,
) -> Result<Option<i64>, StoreError> {
    let mut rows = sqlx::query("SELECT id, text FROM texts WHERE id > $1 ORDER BY id DESC").bind(id).fetch(database);
    while let Some(row) = rows.try_next().await? {
        if sample_gram_hashes(row.try_get(1)?).any(|gram| grams.contains(&gram)) {
            return Ok(Some(row.try_get(0)?));
        }
    }
    Ok(None)
}

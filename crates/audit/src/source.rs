//! Read-only access to a guard's or an oracle's log.

use std::{
    collections::VecDeque,
    fmt::Display,
    fs::File,
    io::{BufRead, BufReader},
};

use serde::Deserialize;
use sqlx::{Connection, Executor, PgConnection, SqliteConnection, sqlite::SqliteConnectOptions};

use crate::{AuditError, Entry, Head, Store, VERSION};

/// A log's entries in sequence order, from a snapshot taken when it was opened.
pub struct Source {
    head: Head,
    database: Option<Database>,
    page: VecDeque<Entry>,
    last_sequence: i64,
}

enum Database {
    Sqlite(SqliteConnection),
    Postgres(PgConnection),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Export {
    version: i64,
    head: Head,
    entries: VecDeque<Entry>,
}

fn build_not_a_log_error(reason: impl Display) -> AuditError {
    AuditError::NotALog(reason.to_string())
}

impl Source {
    /// Opens `location` read-only: a `postgres://` URL, an SQLite file or a JSON export.
    pub async fn open(location: &str) -> Result<Self, AuditError> {
        if location.starts_with("postgres://") || location.starts_with("postgresql://") {
            let mut connection = PgConnection::connect(location).await?;
            connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
            return Self::from_database(connection.read_head().await, Database::Postgres(connection));
        }
        let mut file = BufReader::new(File::open(location).map_err(build_not_a_log_error)?);
        if file.fill_buf().map_err(build_not_a_log_error)?.starts_with(b"SQLite format 3\0") {
            // Closing any descriptor of a file releases the process's POSIX locks on it, so close `file` before SQLite
            // opens it.
            drop(file);
            let options = SqliteConnectOptions::new().filename(location).read_only(true);
            let mut connection = SqliteConnection::connect_with(&options).await?;
            // Read from one snapshot; otherwise concurrently appended entries would appear unsealed.
            connection.execute("BEGIN").await?;
            return Self::from_database(connection.read_head().await, Database::Sqlite(connection));
        }
        // Omit the parser's message: it may quote the file, which could be a key file passed by mistake.
        let export: Export = serde_json::from_reader(file)
            .map_err(|error| build_not_a_log_error(format!("invalid export JSON at line {}", error.line())))?;
        if export.version != VERSION {
            return Err(AuditError::UnknownLogVersion(export.version));
        }
        Ok(Self { head: export.head, database: None, page: export.entries, last_sequence: i64::MIN })
    }

    fn from_database(head: Result<Head, AuditError>, database: Database) -> Result<Self, AuditError> {
        let head = head.map_err(|error| match error {
            AuditError::AuditDatabase(error @ (sqlx::Error::Database(_) | sqlx::Error::RowNotFound)) => {
                build_not_a_log_error(error)
            }
            other => other,
        })?;
        Ok(Self { head, database: Some(database), page: VecDeque::new(), last_sequence: i64::MIN })
    }

    pub fn head(&self) -> &Head {
        &self.head
    }

    pub async fn read_next_entry(&mut self) -> Result<Option<Entry>, AuditError> {
        if self.page.is_empty() {
            self.page = match &mut self.database {
                Some(Database::Sqlite(connection)) => connection.read_entries_after(self.last_sequence).await?.into(),
                Some(Database::Postgres(connection)) => connection.read_entries_after(self.last_sequence).await?.into(),
                None => VecDeque::new(),
            };
        }
        Ok(self.page.pop_front().inspect(|entry| self.last_sequence = entry.sequence))
    }
}

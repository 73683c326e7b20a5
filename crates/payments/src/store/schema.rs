//! Migrates the schema of a payment database.

use std::path::Path;

use sqlx::{
    SqliteConnection,
    migrate::{MigrateError, Migrator},
};

use super::StoreError;
use crate::{
    invoice::canonicalize_id,
    lock::{lock_file, resolve_lock_path},
};

pub(super) static MIGRATOR: Migrator = sqlx::migrate!();

/// Creates or upgrades the store at `path`, to which `database` is connected. Each migration commits atomically with
/// its version number, so an interrupted call resumes on the next one.
pub async fn migrate_schema(database: &mut SqliteConnection, path: &Path) -> Result<(), StoreError> {
    // sqlx has no migration lock for SQLite.
    let _migration_lock = lock_file(resolve_lock_path(path, "migration-lock")?).await?;
    MIGRATOR.run(&mut *database).await.map_err(|error| match error {
        MigrateError::VersionMissing(version) => StoreError::NewerFormat(version),
        other => StoreError::Database(other.into()),
    })?;
    Ok(canonicalize_stored_ids(database).await?)
}

/// Completes migration 0002, because SQLite cannot case-fold Unicode. If two stored ids have the same canonical form,
/// one of them is not updated.
async fn canonicalize_stored_ids(database: &mut SqliteConnection) -> sqlx::Result<()> {
    let rows: Vec<(i64, String)> =
        sqlx::query_as("SELECT invoice, id FROM ids_to_fold").fetch_all(&mut *database).await?;
    for (number, id) in rows {
        sqlx::query(
            "UPDATE OR IGNORE payments SET id = ?1 WHERE number = ?2; DELETE FROM ids_to_fold WHERE invoice = ?2",
        )
        .bind(canonicalize_id(&id))
        .bind(number)
        .execute(&mut *database)
        .await?;
    }
    Ok(())
}

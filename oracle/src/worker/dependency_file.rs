//! Temporary copies of dependency archives, which the grader reads by path.

use std::{
    fs::{self, File},
    io::Write,
    path::Path,
};

use tempfile::NamedTempFile;

use super::load::LoadError;
use crate::store::{DependencyUpload, Store};

const FILE_PREFIX: &str = ".dependencies-";

/// Copies a stored archive into `directory`. The file is locked while it exists, and deleted on drop.
pub async fn copy_archive_to_file(
    store: &Store,
    archive: &DependencyUpload,
    directory: &Path,
) -> Result<NamedTempFile, LoadError> {
    let mut file = NamedTempFile::with_prefix_in(FILE_PREFIX, directory)?;
    file.as_file().lock()?;
    let (key, mut offset) = (archive.build_blob_key(), 0);
    while offset < archive.size {
        // A connection is acquired per chunk, so that concurrent copies cannot exhaust the pool that heartbeats use.
        let chunk = store
            .acquire_session()
            .await?
            .as_reader()
            .read_chunk(&key, offset)
            .await?
            .ok_or(LoadError::MissingUpload)?;
        file.write_all(&chunk.bytes)?;
        offset += chunk.bytes.len() as u64;
    }
    Ok(file)
}

/// Deletes the copies that killed workers left in `directory`. A running worker's copies are locked, and are skipped.
pub fn remove_orphaned_files(directory: &Path) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let is_copy = entry.file_name().to_string_lossy().starts_with(FILE_PREFIX);
        if is_copy
            && File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok())
            && let Err(error) = fs::remove_file(entry.path())
        {
            tracing::warn!(%error, "cannot delete an orphaned dependency archive");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::tests::{create_store, dependencies::create_dependencies};

    #[tokio::test]
    async fn remove_orphaned_files_preserves_locked_copy() {
        let (store, directory) = create_store().await;
        let (id, bytes) = create_dependencies(1, 200_000);
        let archive = store.add_dependencies(id, &bytes).await;
        let file = copy_archive_to_file(&store, &archive, directory.path()).await.unwrap();
        let orphan = directory.path().join(format!("{FILE_PREFIX}orphan"));
        fs::write(&orphan, "").unwrap();

        remove_orphaned_files(directory.path());
        assert_eq!(fs::read(file.path()).unwrap(), bytes);
        assert!(!orphan.exists() && directory.path().join("db").exists());
    }
}

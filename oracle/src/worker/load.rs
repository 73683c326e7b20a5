//! Loads a job's inputs from the database and the suite cache.

use std::io;

use tempfile::NamedTempFile;
use tranchelock_archive::Suite;
use tranchelock_oracle_protocol::api::{DependencyArchiveId, SuiteId};
use tranchelock_types::Digest;

use super::{Worker, dependency_file, run::Inputs};
use crate::store::{BlobKey, Part, StoreError, Task};

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// The job is requeued when its lease expires.
    #[error(transparent)]
    Store(StoreError),
    #[error("The job's upload, suite or dependency archive is missing, or cannot be decrypted.")]
    MissingUpload,
    #[error(
        "The suite references dependency archive {}, which this oracle does not store for sponsor {}. Upload the \
         archive, then the suite again.", .0.hash, .0.sponsor
    )]
    MissingDependencies(DependencyArchiveId),
    #[error("Cannot copy the dependency archive to the worker's data directory: {0}.")]
    TemporaryFile(#[from] io::Error),
    #[error(transparent)]
    Archive(#[from] tranchelock_archive::Error),
}

impl From<StoreError> for LoadError {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Undecryptable(_) => Self::MissingUpload,
            error => Self::Store(error),
        }
    }
}

impl Worker {
    /// Also returns the temporary copy of the suite's dependency archive, which must outlive the run.
    pub(super) async fn load_inputs(&self, task: &Task) -> Result<(Inputs, Option<NamedTempFile>), LoadError> {
        if let Task::Draft(_) = task {
            return Ok((Inputs::Draft(self.read_upload(task).await?), None));
        }
        let id = task.get_suite_id();
        let (suite, dependency_file) = self.attach_dependencies(id, self.open_suite(id).await?).await?;
        let inputs = match task.as_submission() {
            Some(_) => Inputs::Submission(suite, self.read_upload(task).await?),
            None => Inputs::Suite(id, suite),
        };
        Ok((inputs, dependency_file))
    }

    /// Evicts the cached suites that the database no longer stores.
    pub(super) async fn evict_deleted_suites(&self) -> Result<(), StoreError> {
        for id in self.suite_cache.list_ids() {
            self.evict_suite_if_deleted(id).await?;
        }
        Ok(())
    }

    /// The first chunk decrypts only with the sponsor and hash in `id`, so reading it proves that the suite is stored.
    async fn evict_suite_if_deleted(&self, id: SuiteId) -> Result<(), StoreError> {
        let key = BlobKey::for_job(&Task::Suite(id), Part::Upload);
        match self.store.acquire_session().await?.as_reader().read_chunk(&key, 0).await {
            Ok(Some(_)) => {}
            Ok(None) | Err(StoreError::Undecryptable(_)) => self.suite_cache.remove(id),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    async fn open_suite(&self, id: SuiteId) -> Result<Suite, LoadError> {
        self.evict_suite_if_deleted(id).await?;
        if let Some(suite) = self.suite_cache.get(id) {
            return Ok(suite);
        }
        let suite = Suite::open(self.read_upload(&Task::Suite(id)).await?, &id.spec_hash.0)?;
        self.suite_cache.insert(id, &suite);
        Ok(suite)
    }

    async fn read_upload(&self, task: &Task) -> Result<Vec<u8>, LoadError> {
        self.store
            .acquire_session()
            .await?
            .as_reader()
            .read_blob(task, Part::Upload)
            .await?
            .ok_or(LoadError::MissingUpload)
    }

    async fn attach_dependencies(
        &self,
        id: SuiteId,
        suite: Suite,
    ) -> Result<(Suite, Option<NamedTempFile>), LoadError> {
        let Some(hash) = suite.summary().dependencies.map(Digest) else { return Ok((suite, None)) };
        // Required even if the grader has installed it: agents download it, and that copy may be another sponsor's.
        let archive_id = DependencyArchiveId { sponsor: id.sponsor, hash };
        let archive = self.store.acquire_session().await?.as_reader().find_dependencies(archive_id).await?;
        let archive = archive.ok_or(LoadError::MissingDependencies(archive_id))?;
        if !suite.get_project().is_some_and(|(brief, _)| self.grader.needs_dependency_archive(brief)) {
            return Ok((suite, None));
        }
        let file = dependency_file::copy_archive_to_file(&self.store, &archive, &self.data_directory).await?;
        Ok((suite.with_dependency_path(file.path()), Some(file)))
    }
}

//! Creates a working copy of a project task, which can be tested offline.

use std::path::Path;

use serde::Serialize;
use tranchelock_archive::{Brief, git::WorkingCopy};
use tranchelock_types::Digest;

use crate::{
    MilestoneTask, OracleError,
    download_cache::{DownloadCache, has_hash},
    task::read_local_brief,
};

pub struct Checkout {
    pub brief: Brief,
    /// False if the directory already was a working copy of this brief.
    pub is_new: bool,
    /// The path of the task file, relative to the working copy.
    pub task_file: String,
    /// The source of the dependencies, or `None` if the project has none.
    pub dependencies: Option<DependencySource>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DependencySource {
    Downloaded,
    /// The working copy or the user's cache already had the archive.
    Cached,
}

impl MilestoneTask {
    /// Creates a working copy in a new or empty `directory`, or completes one of the same brief. No file of the work
    /// tree is ever overwritten.
    pub async fn create_checkout(&self, directory: &Path, progress: impl Fn(&str)) -> Result<Checkout, OracleError> {
        let local_brief = read_local_brief(directory)?;
        match &local_brief {
            Some(archive) if Digest(archive.hash()) != self.report.brief_hash => {
                return Err(OracleError::WorkingCopyExists {
                    path: directory.into(),
                    found: Digest(archive.hash()),
                    expected: self.report.brief_hash,
                });
            }
            Some(_) => {}
            None => progress("Downloading the brief…"),
        }
        let archive = self.fetch_brief_archive(local_brief.as_ref()).await?;
        let brief = self.open_brief(&archive)?;
        let working_copy = match WorkingCopy::open(directory) {
            Some(working_copy) => working_copy,
            None => {
                progress("Creating the working copy…");
                WorkingCopy::create(directory, &archive, &brief)?
            }
        };
        let task_file = working_copy.write_task(&brief)?;
        working_copy.write_toolchains(&self.report.toolchains)?;
        let dependencies = match self.report.dependencies_hash {
            Some(hash) => Some(self.fetch_dependencies(hash, &working_copy.get_dependency_path(), progress).await?),
            None => None,
        };
        Ok(Checkout { brief, is_new: local_brief.is_none(), task_file, dependencies })
    }

    async fn fetch_dependencies(
        &self,
        hash: Digest,
        path: &Path,
        progress: impl Fn(&str),
    ) -> Result<DependencySource, OracleError> {
        let cache = DownloadCache::from_environment();
        progress(&format!("Checking the cache for dependency archive {hash:.12}…"));
        if has_hash(path, hash) || cache.as_ref().is_some_and(|cache| cache.restore_archive(hash, path)) {
            return Ok(DependencySource::Cached);
        }
        progress("Downloading the dependencies…");
        self.oracle.download_dependencies(self.suite_id, hash, path).await?;
        cache.inspect(|cache| cache.store_archive(hash, path));
        Ok(DependencySource::Downloaded)
    }
}

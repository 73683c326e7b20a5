//! Packs a directory for a milestone. A delta's hash depends on its base, and therefore on the milestone.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use tranche_lock::state::TrancheVault;
use tranchelock_archive::{Archive, Brief, git::WorkingCopy};
use tranchelock_oracle_protocol::api::{Job, Verdict};
use tranchelock_sdk::{Error, account::ProgramAccount};
use tranchelock_types::{Digest, Failure};

use crate::{MilestoneTask, Oracle, OracleError, PackedWork, task::read_local_brief};

/// Packs a path as a delta against the brief's base, or in full if there is no brief. May block.
pub type PackWork = dyn Fn(&Path, Option<&Brief>) -> Result<PackedWork, Failure> + Send + Sync;

/// The source of a submission, before it is packed.
#[derive(Clone)]
pub struct WorkSource {
    /// The path of a working copy, any other directory, or a packed file.
    pub path: PathBuf,
    pub pack: Arc<PackWork>,
}

impl WorkSource {
    /// Packs the work as it was packed for a passed or pending job, if there is such a job. Otherwise packs it for
    /// `milestone`, by default the next.
    pub(super) async fn pack_work_for_vault(
        &self,
        oracle: &Oracle,
        vault: &ProgramAccount<TrancheVault>,
        jobs: &[Job],
        milestone: Option<u8>,
    ) -> Result<PackedWork, OracleError> {
        let state = &vault.state;
        let mut packer = Packer { source: self, local_brief: read_local_brief(&self.path)?, results: HashMap::new() };
        let is_candidate = |job: &&Job| {
            matches!(job.verdict, Verdict::Pass | Verdict::Pending)
                && job.index <= state.released_count
                && milestone.is_none_or(|index| index == job.index)
        };
        for job in jobs.iter().rev().filter(is_candidate) {
            // Work that fails to pack for this milestone cannot match `job`.
            if let Ok(work) = packer.pack_work_for_task(&oracle.fetch_task(state, Some(job.index)).await?).await?
                && Digest::compute_sha256(&work.archive) == job.submission_hash
            {
                return Ok(work);
            }
        }
        // The submission hash does not affect whether milestone `index` is releasable.
        let index = milestone.unwrap_or(state.released_count);
        state.build_release_payload(&vault.address, index, [0; 32], vault.unix_time).map_err(Error::from)?;
        let task = oracle.fetch_task(state, Some(index)).await?;
        self.check_working_copy(&task, state, packer.local_brief.as_ref()).await?;
        packer.pack_work_for_task(&task).await?.map_err(OracleError::Packing)
    }

    /// Rejects a subdirectory of a working copy, and a working copy of a suite that `vault` does not use.
    async fn check_working_copy(
        &self,
        task: &MilestoneTask,
        vault: &TrancheVault,
        local_brief: Option<&Archive>,
    ) -> Result<(), OracleError> {
        let Some(local_hash) = local_brief.map(|archive| Digest(archive.hash())) else {
            let enclosing = if task.is_project() && self.path.is_dir() { WorkingCopy::find(&self.path)? } else { None };
            return enclosing.map_or(Ok(()), |copy| {
                Err(OracleError::NotTheWorkingCopyRoot { path: self.path.clone(), root: copy.root().into() })
            });
        };
        if task.report.brief_hash == local_hash {
            return Ok(());
        }
        // An agent may continue in the working copy of another milestone.
        for index in (0..vault.tranche_count).filter(|index| *index != task.milestone) {
            if task.oracle.fetch_task(vault, Some(index)).await?.report.brief_hash == local_hash {
                return Ok(());
            }
        }
        Err(OracleError::WrongWorkingCopy {
            path: self.path.clone(),
            milestone: task.milestone,
            found: local_hash,
            expected: task.report.brief_hash,
        })
    }
}

/// Packs a source at most once for each brief.
struct Packer<'a> {
    source: &'a WorkSource,
    local_brief: Option<Archive>,
    /// Keyed by brief hash, which is `None` for a non-project suite.
    results: HashMap<Option<[u8; 32]>, Result<PackedWork, Failure>>,
}

impl Packer<'_> {
    /// The outer error is a failure to fetch the brief. The inner error is a rejection of the work.
    async fn pack_work_for_task(&mut self, task: &MilestoneTask) -> Result<Result<PackedWork, Failure>, OracleError> {
        let key = task.is_project().then_some(task.report.brief_hash.0);
        if let Some(result) = self.results.get(&key) {
            return Ok(result.clone());
        }
        let brief = task.fetch_project_brief(self.local_brief.as_ref()).await?;
        let WorkSource { path, pack } = self.source.clone();
        let result = tokio::task::spawn_blocking(move || pack(&path, brief.as_ref())).await;
        let result = result.map_err(|error| OracleError::Packing(Failure::unknown("PackingFailed", error)))?;
        self.results.insert(key, result.clone());
        Ok(result)
    }
}

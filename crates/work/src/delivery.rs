//! Writes paid work to a directory, or to a branch of the sponsor's repository.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use tranchelock_archive::{
    Archive, Brief, Error as ArchiveError, Submission,
    git::{Repository, format_patch_under},
};
use tranchelock_grader::Work;
use tranchelock_oracle_client::PaidWork;
use tranchelock_oracle_protocol::api::SubmissionId;
use tranchelock_sdk::tranche::Release;

use crate::Error;

const MAX_SUBJECT_CHARACTERS: usize = 72;

pub struct Delivery<'a> {
    release: &'a Release,
    submission: &'a Submission,
    /// The brief and the submitted work, or `None` unless the suite is a `project` suite.
    project: Option<(&'a Brief, Work<'a>)>,
}

pub struct DirectoryDelivery {
    pub directory: PathBuf,
    pub files: Vec<String>,
    /// The patch file of ungraded changes, if there are any.
    pub patch: Option<PathBuf>,
}

pub struct BranchDelivery {
    pub commit: String,
    pub base_commit: String,
    /// The paths that the commit changes, relative to the project's directory.
    pub changed_paths: Vec<String>,
    /// The patch file of ungraded changes, if there are any. Its paths are relative to the repository root.
    pub patch: Option<PathBuf>,
}

impl<'a> Delivery<'a> {
    pub fn new(paid_work: &'a PaidWork) -> Result<Self, Error> {
        let project =
            paid_work.brief.as_ref().map(|brief| Work::new(brief, &paid_work.submission).map(|work| (brief, work)));
        Ok(Self { release: &paid_work.release, submission: &paid_work.submission, project: project.transpose()? })
    }

    /// The paths whose changes are in the patch.
    pub fn list_ungraded_paths(&self) -> Vec<&str> {
        self.project.iter().flat_map(|(_, work)| work.list_ungraded_paths()).collect()
    }

    /// Writes `milestone-N` in `output_directory`: the submission, or for a `project` suite the whole graded tree.
    pub fn write_directory(&self, output_directory: &Path) -> Result<DirectoryDelivery, Error> {
        let tree = match &self.project {
            Some((_, work)) => Archive::from_files(work.list_graded_tree())?,
            None => Archive::clone(self.submission),
        };
        let directory = output_directory.join(self.format_name());
        tree.unpack_if_missing(&directory)?;
        let files = tree.iter_files().map(|file| file.path.into()).collect();
        Ok(DirectoryDelivery { directory, files, patch: self.write_patch(output_directory, "")? })
    }

    /// Commits the graded changes and the suite's supplied files on the base commit, as the new branch `branch_name`.
    pub fn create_branch(&self, repository: &Repository, branch_name: &str) -> Result<BranchDelivery, Error> {
        let payload = &self.release.payload;
        let non_project_error = || Error::NotAProject(payload.milestone_idx);
        let (brief, work) = self.project.as_ref().ok_or_else(non_project_error)?;
        let origin = brief.config.origin.as_ref().ok_or_else(non_project_error)?;
        let base_commit = repository.find_commit(&origin.commit)?.ok_or_else(|| Error::BaseCommitMissing {
            repository: repository.root().into(),
            commit: origin.commit.clone(),
        })?;
        let supplied = origin.supplied.iter().map(|path| (path.as_str(), brief.base.get_file(path)));
        let changes: BTreeMap<_, _> = supplied.chain(work.list_graded_changes()).collect();
        let files: Vec<_> = changes.values().flatten().copied().collect();
        let removed: Vec<_> = changes.iter().filter(|(_, file)| file.is_none()).map(|(path, _)| *path).collect();
        let message = self.format_commit_message(brief);
        let commit = repository.commit_files(&base_commit, &origin.directory, &files, &removed, &message)?;
        let commit = repository.create_branch(branch_name, &commit)?;
        let patch_directory = repository.locate_state_directory()?.join(payload.vault.to_string());
        Ok(BranchDelivery {
            commit,
            base_commit,
            changed_paths: changes.into_keys().map(String::from).collect(),
            patch: self.write_patch(&patch_directory, &origin.directory)?,
        })
    }

    fn format_name(&self) -> String {
        format!("milestone-{}", self.release.payload.milestone_idx)
    }

    fn format_commit_message(&self, brief: &Brief) -> String {
        let title = brief.task.lines().next().unwrap_or_default().trim_start_matches('#').trim();
        let subject: String = title.chars().filter(|c| !c.is_control()).take(MAX_SUBJECT_CHARACTERS).collect();
        let subject = if subject.is_empty() { "Add paid work" } else { &subject };
        let (id, Release { payload, signature, .. }) = (SubmissionId::from(self.release.payload), self.release);
        format!(
            "{subject}\n\nVault: {}\nMilestone: {}\nAgent: {}\nSubmission: {}\nRelease: {signature}",
            id.vault, id.index, payload.agent, id.submission_hash
        )
    }

    /// Writes the ungraded changes to `milestone-N.patch` in `directory`, with `prefix` before each path.
    fn write_patch(&self, directory: &Path, prefix: &str) -> Result<Option<PathBuf>, Error> {
        let Some((_, work)) = &self.project else { return Ok(None) };
        let patch = format_patch_under(prefix, &work.list_graded_tree(), &work.list_submitted_tree())?;
        if patch.is_empty() {
            return Ok(None);
        }
        let path = directory.join(format!("{}.patch", self.format_name()));
        fs::create_dir_all(directory).and_then(|()| fs::write(&path, patch)).map_err(ArchiveError::wrap_io(&path))?;
        Ok(Some(path))
    }
}

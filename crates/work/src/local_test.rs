//! Runs the public tests of a working copy, without an oracle.

use std::path::Path;

use tranchelock_archive::{Brief, Submission, git::WorkingCopy};
use tranchelock_grader::{Grader, Isolation, PublicRun, Work, read_submission};
use tranchelock_oracle_client::ChangeSummary;

use crate::{Error, packing::check_changes};

pub struct LocalTest {
    pub changes: ChangeSummary,
    working_copy: WorkingCopy,
    brief: Brief,
    submission: Submission,
}

impl LocalTest {
    /// Packs the working copy that contains `directory`. Fails if a dependency differs from the base's.
    pub fn prepare(directory: &Path) -> Result<Self, Error> {
        let working_copy = WorkingCopy::find(directory)?.ok_or_else(|| Error::NotAWorkingCopy(directory.into()))?;
        let brief = working_copy.read_brief()?;
        let (submission, excluded) = read_submission(working_copy.root(), Some(&brief))?;
        let changes = check_changes(&Work::new(&brief, &submission)?, excluded)?;
        Ok(Self { changes, working_copy, brief, submission })
    }

    pub fn run(&self, grader: &Grader) -> Result<PublicRun, Error> {
        if grader.get_isolation() == Isolation::LocalDev {
            return Err(Error::SandboxRequired);
        }
        let archive_path = self.working_copy.get_dependency_path();
        if !archive_path.exists() && grader.needs_dependency_archive(&self.brief) {
            return Err(Error::DependenciesMissing(self.working_copy.root().into()));
        }
        Ok(grader.run_public_tests(&self.brief, Some(&archive_path), &self.submission)?)
    }

    /// Returns a warning for each toolchain whose local version differs from the version in the oracle's report.
    pub fn compare_toolchains(&self, grader: &Grader) -> Result<Vec<String>, Error> {
        let oracle_versions = self.working_copy.read_toolchains();
        let describe_difference = |(name, local): (String, String)| {
            let expected = oracle_versions.get(&name).filter(|expected| **expected != local)?;
            Some(format!("The oracle has {name} {expected} and this machine has {local}, so the results may differ."))
        };
        Ok(grader.list_toolchains(&self.brief)?.into_iter().filter_map(describe_difference).collect())
    }
}

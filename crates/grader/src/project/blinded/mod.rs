//! The blinded run: the private tests without their expected values, judged outside the work's sandbox.

mod interpreted;
mod sandboxed;

use std::collections::BTreeMap;

use tranchelock_blinding::Rating;

use self::{interpreted::InterpretedJudge, sandboxed::SandboxedJudge};
use super::{
    STATE_DIRECTORY, Selection, Workspace,
    changes::Changes,
    environment::Role,
    pipeline::{PrivateTests, Project},
};
use crate::{Reason, frameworks::Mode, runners::Abort};

const MAX_LISTED_FAILURES: usize = 20;

/// Maps the id of each failing test to the assertion and its recorded values.
type Failures = BTreeMap<String, String>;

/// File contents, keyed by path.
type Files = BTreeMap<String, String>;

struct BlindedSuite {
    /// The contents that replace or add to the test files.
    files: Files,
    /// The tests to run, by their blinded names.
    selection: Selection,
    /// For the comparisons that only the work can make: the expected values among decoys.
    candidates: String,
    has_expectations: bool,
}

/// Checks observations against the expected values. Tests are identified by id, with or without parameters.
trait Judge {
    fn find_failures(&mut self, observations: &[u8]) -> Result<Failures, Abort>;

    /// The blinded files, in which the assertions that are not blinded cannot fail.
    fn create_forger_files(&mut self) -> Result<Files, Abort>;

    /// Rates each test by the assertions that the forger's `observations` do not satisfy. `public_text` is what the work
    /// can read, apart from the private files.
    fn rate_tests(&mut self, public_text: &str, observations: &[u8]) -> Result<BTreeMap<String, Rating>, Abort>;
}

pub(super) struct BlindedRun<'a> {
    project: &'a Project<'a>,
    private: &'a PrivateTests<'a>,
    suite: BlindedSuite,
    judge: Box<dyn Judge + 'a>,
}

fn get_output_directory() -> String {
    format!("{STATE_DIRECTORY}/observations")
}

impl<'a> BlindedRun<'a> {
    /// Blinds the `private` tests. The work's code must not have run in `workspace`.
    pub fn prepare(
        project: &'a Project,
        private: &'a PrivateTests,
        workspace: &'a mut Workspace,
    ) -> Result<Self, Abort> {
        let (suite, judge) =
            match private.layout.filter(|_| project.environment.adapter.create_judge_command().is_none()) {
                Some(layout) => InterpretedJudge::start(project, private, layout),
                None => SandboxedJudge::start(project, private, workspace)?,
            };
        Ok(Self { project, private, suite, judge })
    }

    /// Succeeds if `work` computes every expected value, except in tests that the reference also fails when blinded.
    pub fn verify_work(&mut self, workspace: Result<Workspace, Abort>, work: &Changes) -> Result<(), Abort> {
        if !self.suite.has_expectations {
            return Ok(());
        }
        let (observations, log) = self
            .collect_observations(workspace, &self.private.overlay_files_with_replacements(work, &self.suite.files))?;
        let mut failures = self.judge.find_failures(&observations)?;
        if !failures.is_empty() {
            let unblindable = self.find_reference_failures()?;
            failures.retain(|id, _| !unblindable.contains_key(id));
        }
        if failures.is_empty() {
            return Ok(());
        }
        let lines: String =
            failures.iter().take(MAX_LISTED_FAILURES).map(|(id, detail)| format!("  {id}\n    {detail}\n")).collect();
        Err(Abort(Reason::TestsFailed, format!("{} failed in the blinded run:\n{lines}\n{log}", failures.len())))
    }

    /// Rates each test of the blinded run against a simulated forger.
    ///
    /// The forger is `starting_code` with full control of the test framework. An assertion that it already satisfies
    /// protects nothing, however well it is blinded.
    pub fn rate_tests(
        &mut self,
        public_text: &str,
        starting_code: &Changes,
    ) -> Result<BTreeMap<String, Rating>, Abort> {
        let forger = self.private.overlay_files_with_replacements(starting_code, &self.judge.create_forger_files()?);
        let observations = self.try_collect_observations(&forger)?.unwrap_or_default();
        let (mut ratings, unblindable) =
            (self.judge.rate_tests(public_text, &observations)?, self.find_reference_failures()?);
        ratings.retain(|id, _| !unblindable.contains_key(id));
        Ok(ratings)
    }

    /// Returns the tests that the reference fails when blinded. Only the native run can judge them.
    fn find_reference_failures(&mut self) -> Result<Failures, Abort> {
        let tree = self
            .private
            .reference
            .map(|reference| self.private.overlay_files_with_replacements(reference, &self.suite.files));
        match tree.map(|tree| self.try_collect_observations(&tree)).transpose()?.flatten() {
            Some(observations) => self.judge.find_failures(&observations),
            None => Ok(Failures::new()),
        }
    }

    /// Returns the observations of the sponsor's `tree`, or `None` if the suite has no expectations or a limit is
    /// exceeded.
    fn try_collect_observations(&self, tree: &Changes) -> Result<Option<Vec<u8>>, Abort> {
        if !self.suite.has_expectations {
            return Ok(None);
        }
        let workspace = self.project.environment.start_workspace(self.project.brief.config.limits, Role::Tests);
        match self.collect_observations(workspace, tree) {
            Err(abort) if abort.0.is_error() => Err(abort),
            result => Ok(result.ok().map(|(observations, _)| observations)),
        }
    }

    /// Runs the blinded tests on `tree`. Returns their records and the log after the work's processes have exited.
    fn collect_observations(
        &self,
        workspace: Result<Workspace, Abort>,
        tree: &Changes,
    ) -> Result<(Vec<u8>, String), Abort> {
        let (mut workspace, directory) = (workspace?, get_output_directory());
        workspace.write_file(&format!("{STATE_DIRECTORY}/candidates.json"), self.suite.candidates.as_bytes());
        workspace.write_file(&format!("{directory}/empty"), b"");
        let observations = match self.project.run_tests(&mut workspace, tree, &self.suite.selection, Mode::Blinded) {
            // Blinding can cause these errors, in which case the reference fails too. The missing records count as
            // failures.
            Ok(_) | Err(Abort(Reason::BuildFailed | Reason::TestsMissing, _)) => workspace.read_directory(&directory),
            Err(abort) => Err(abort),
        };
        let log = workspace.take_log();
        let observations = observations.map_err(|Abort(reason, detail)| Abort(reason, format!("{detail}\n\n{log}")))?;
        Ok((observations, log))
    }
}

//! The grading stages. Each uses a new sandbox, and runs only if the previous stage passed.
//!
//! | Stage | Inputs | Disclosed to the agent |
//! |---|---|---|
//! | Public run | The [`Brief`] and the submission | Everything |
//! | Blinded run | The private tests without their expected values | Nothing yet |
//! | Native run | The private tests, unchanged | Pass or fail, for both |

use std::{
    collections::BTreeMap,
    fmt::Write,
    path::Path,
    sync::{MutexGuard, PoisonError},
};

use serde::Serialize;
use tranchelock_archive::{Brief, Draft, File, FileKind, Runner, Submission, Suite, TestPlan, TestSet};

use super::{
    Outcome, Report, Selection, Work, Workspace,
    blinded::BlindedRun,
    changes::Changes,
    environment::{Environment, Role, WorkspaceKey},
    layout::Layout,
    selection::list_units,
};
use crate::{
    Error, Grader, Reason,
    frameworks::{Mode, Request, get_adapter},
    runners::Abort,
};

/// The maximum number of sandboxes that one job uses.
const STAGE_COUNT: usize = 3;
const MAX_LISTED_FAILURES: usize = 50;

/// A `Brief` and the environment in which its tests run.
pub(super) struct Project<'a> {
    pub grader: &'a Grader,
    pub brief: &'a Brief,
    pub environment: Environment,
}

/// A suite's private test files and the parameters for running them.
pub(super) struct PrivateTests<'a> {
    pub draft: &'a Draft,
    /// `None` for a `pytest` suite, whose private files are all in `tests/`.
    pub layout: Option<&'a Layout>,
    pub tests: &'a TestSet,
    pub reference: Option<&'a Changes<'a>>,
    /// The mode of the native run.
    pub mode: Mode,
}

impl PrivateTests<'_> {
    /// Returns the private files, with paths relative to the project root.
    pub fn list_files(&self) -> impl Iterator<Item = File<'_>> {
        let prefix = if self.layout.is_some() { "tests/" } else { "" };
        self.draft.iter_test_files().map(move |file| File { path: &file.path[prefix.len()..], ..file })
    }

    pub fn overlay_files<'c>(&self, work: &Changes<'c>) -> Changes<'c> {
        self.overlay_files_with_replacements(work, &BTreeMap::new())
    }

    /// Overlays the private files on `work`, using the text in `replacements` for the paths that it contains.
    pub fn overlay_files_with_replacements<'c>(
        &self,
        work: &Changes<'c>,
        replacements: &BTreeMap<String, String>,
    ) -> Changes<'c> {
        let mut files: BTreeMap<_, _> = self.list_files().map(|file| (file.path, file)).collect();
        for (path, text) in replacements {
            let kind = files.get(path.as_str()).copied().or_else(|| work.get_file(path)).map(|file| file.kind);
            let kind = kind.filter(|kind| *kind != FileKind::Symlink).unwrap_or(FileKind::Regular);
            files.insert(path, File { path, kind, data: text.as_bytes() });
        }
        if let Some(layout) = self.layout {
            return work.add_test_files(layout, self.draft, files.into_values());
        }
        let mut tree = work.clone();
        files.into_values().for_each(|file| tree.set_file(file));
        tree
    }
}

/// The sandboxes of the blinded run and of the native run.
type PrivateWorkspaces = (Result<Workspace, Abort>, Result<Workspace, Abort>);

/// The result of running tests in one sandbox.
pub(super) struct Execution {
    pub report: Report,
    /// Set if the build failed or the sandbox terminated early.
    pub abort: Option<Abort>,
    pub log: String,
}

pub(crate) struct StageResult {
    pub reason: Reason,
    pub failed_tests: Vec<String>,
    /// A summary of the result, followed by the sandbox's log.
    pub output: String,
    pub(super) report: Report,
}

/// The result of the public tests, all of which the agent may read.
#[derive(Clone, Debug, Serialize)]
pub struct PublicRun {
    pub passed: bool,
    pub reason: Reason,
    pub test_count: usize,
    pub failed_tests: Vec<String>,
    /// A summary of the result, followed by the sandbox's log.
    pub output: String,
}

/// The results of the stages that ran. The last one determines the verdict.
pub(crate) struct Stages {
    pub public: StageResult,
    pub private: Option<StageResult>,
}

impl Grader {
    /// Runs the public tests exactly as [`Grader::grade_submission`] does.
    pub fn run_public_tests(
        &self,
        brief: &Brief,
        dependencies: Option<&Path>,
        submission: &Submission,
    ) -> Result<PublicRun, Error> {
        self.check_project_supported(brief)?;
        let (work, project) = (Work::new(brief, submission)?, Project::open(self, brief, dependencies)?);
        self.report_progress("Running the public tests…");
        let StageResult { reason, failed_tests, output, .. } =
            project.run_public_stage(project.take_workspace(Role::Tests), &work.graded).into_result()?;
        Ok(PublicRun {
            passed: reason == Reason::Passed,
            reason,
            test_count: brief.public_tests.required.len(),
            failed_tests,
            output,
        })
    }

    pub(crate) fn grade_project(
        &self,
        suite: &Suite,
        brief: &Brief,
        plan: &TestPlan,
        submission: &Submission,
    ) -> Result<Stages, Abort> {
        let project = Project::open(self, brief, suite.dependency_path())?;
        Ok(match Work::new(brief, submission) {
            Ok(work) => project.run_stages(suite, plan, &work),
            Err(error) => Stages {
                public: StageResult::from_abort(Abort(Reason::BuildFailed, error.to_string()), ""),
                private: None,
            },
        })
    }

    /// Prestarts the single-use sandboxes of the next job for `brief`. They contain only the base.
    pub(crate) fn warm_up_project(&self, brief: &Brief) {
        // The error is ignored here: it recurs and is reported when a job starts its own sandboxes.
        let Ok(environment) = self.open_environment(brief, None) else { return };
        let has_public_run = brief.config.runner == Runner::Project;
        let mut started = Vec::new();
        for (role, count) in [(Role::Tests, 1 + usize::from(has_public_run)), (Role::Judge, 1)] {
            let key = (environment.key.clone(), brief.config.limits, role);
            let pooled_count = self.lock_workspaces().iter().filter(|(other, _)| *other == key).count();
            let workspaces = (pooled_count..count).flat_map(|_| environment.start_workspace(key.1, role));
            started.extend(workspaces.map(|workspace| (key.clone(), workspace)));
        }
        let mut pool = self.lock_workspaces();
        pool.extend(started);
        let excess_count = pool.len().saturating_sub(self.max_warm_jobs * STAGE_COUNT);
        let oldest: Vec<_> = pool.drain(..excess_count).collect();
        drop(pool);
        drop(oldest);
    }

    fn lock_workspaces(&self) -> MutexGuard<'_, Vec<(WorkspaceKey, Workspace)>> {
        self.warm_workspaces.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Checks that this grader supports the runtime, limits and toolchain of `brief`.
    pub(crate) fn check_project_supported(&self, brief: &Brief) -> Result<(), Error> {
        self.check_runtime_and_limits(&brief.config.runtime, brief.config.limits)?;
        if brief.config.runner == Runner::Pytest {
            return Ok(());
        }
        self.require_toolchain(&brief.config.runtime, get_adapter(brief.framework).get_conventions().toolchain)
            .map(drop)
    }
}

impl<'a> Project<'a> {
    pub fn open(grader: &'a Grader, brief: &'a Brief, dependencies: Option<&Path>) -> Result<Self, Abort> {
        Ok(Self { grader, brief, environment: grader.open_environment(brief, dependencies)? })
    }

    /// Takes a prestarted sandbox for `role` from the pool, or starts a new one.
    pub fn take_workspace(&self, role: Role) -> Result<Workspace, Abort> {
        let (limits, mut pool) = (self.brief.config.limits, self.grader.lock_workspaces());
        let index = pool.iter().position(|(key, _)| *key == (self.environment.key.clone(), limits, role));
        let pooled = index.map(|index| pool.remove(index).1);
        drop(pool);
        // Discard a sandbox that failed while idle, so that the failure is not attributed to this job.
        let healthy = pooled.and_then(|mut workspace| workspace.begin_run().is_ok().then_some(workspace));
        healthy.map_or_else(|| self.environment.start_workspace(limits, role), Ok)
    }

    pub fn take_private_workspaces(&self) -> PrivateWorkspaces {
        (self.take_workspace(Role::Tests), self.take_workspace(Role::Judge))
    }

    pub fn run_stages(&self, suite: &Suite, plan: &TestPlan, work: &Work) -> Stages {
        // The private sandboxes copy the base during the public run, and receive private files only after it passes.
        let (first, private_workspaces) = (self.take_workspace(Role::Tests), self.take_private_workspaces());
        let public = self.run_public_stage(first, &work.graded);
        let run_private = || {
            self.with_private_tests(suite, plan, &work.layout, |private| {
                self.run_private_stages(private_workspaces, private, &work.graded)
            })
        };
        Stages { private: (public.reason == Reason::Passed).then(run_private), public }
    }

    pub fn with_private_tests<T>(
        &self,
        suite: &Suite,
        plan: &TestPlan,
        layout: &Layout,
        action: impl FnOnce(&PrivateTests) -> T,
    ) -> T {
        let reference = suite
            .draft()
            .extract_reference()
            .ok()
            .flatten()
            .and_then(|reference| Work::new(self.brief, &reference).ok());
        let reference = reference.as_ref().map(|work| &work.graded);
        action(&PrivateTests {
            draft: suite.draft(),
            layout: Some(layout),
            tests: &plan.private,
            reference,
            mode: Mode::Native,
        })
    }

    /// Runs the blinded stage and, if it passes, the native stage.
    pub fn run_private_stages(
        &self,
        (blinded, mut native): PrivateWorkspaces,
        private: &PrivateTests,
        work: &Changes,
    ) -> StageResult {
        if let Ok(workspace) = &mut native
            && let Err(abort) =
                BlindedRun::prepare(self, private, workspace).and_then(|mut run| run.verify_work(blinded, work))
        {
            return StageResult::from_abort(abort, "");
        }
        self.run_stage(native, &private.overlay_files(work), private.tests, private.mode, "private")
    }

    pub fn run_public_stage(&self, workspace: Result<Workspace, Abort>, tree: &Changes) -> StageResult {
        self.run_stage(workspace, tree, &self.brief.public_tests, Mode::Native, "public")
    }

    /// Runs `tests` on `tree`, and passes only if every required one does.
    pub fn run_stage(
        &self,
        workspace: Result<Workspace, Abort>,
        tree: &Changes,
        tests: &TestSet,
        mode: Mode,
        label: &str,
    ) -> StageResult {
        let adapter = self.environment.adapter;
        let Execution { report, abort, log } =
            self.execute_tests(workspace, tree, &Selection::Units(list_units(adapter, tests)), mode);
        if let Some(abort) = abort {
            return StageResult::from_abort(abort, &log);
        }
        let (failures, test_count) = (report.find_failures(adapter, tests), tests.required.len());
        let (reason, mut output) = match failures.len() {
            0 => (Reason::Passed, format!("{test_count} of {test_count} {label} tests passed.\n")),
            count => {
                let has_run = failures.iter().any(|(_, outcome)| outcome.is_some());
                let reason = if has_run { Reason::TestsFailed } else { Reason::TestsMissing };
                (reason, format!("{count} of {test_count} {label} tests did not pass:\n"))
            }
        };
        for (id, outcome) in failures.iter().take(MAX_LISTED_FAILURES) {
            let state =
                outcome.map_or("did not run", |outcome| if outcome == Outcome::Skipped { "skipped" } else { "failed" });
            let _ = writeln!(output, "  {id} ({state})");
        }
        output.extend((failures.len() > MAX_LISTED_FAILURES).then_some("  …\n"));
        let failed_tests = failures.into_iter().map(|(id, _)| id.into()).collect();
        StageResult { reason, failed_tests, output: format!("{output}\n{log}").trim_end().into(), report }
    }

    /// Writes `tree` to `workspace`, builds it and runs the tests in `selection`.
    pub fn run_tests(
        &self,
        workspace: &mut Workspace,
        tree: &Changes,
        selection: &Selection,
        mode: Mode,
    ) -> Result<Report, Abort> {
        let config = &self.brief.config;
        // No submitted code has run yet, so even an exceeded limit is an infrastructure error.
        workspace.begin_run().map_err(|Abort(reason, detail)| match reason {
            reason if reason.is_error() => Abort(reason, detail),
            reason => Abort(Reason::NoSandbox, format!("{reason}. {detail}")),
        })?;
        workspace.set_variables(&config.env);
        tree.apply_to_workspace(workspace);
        if !config.build.is_empty() && mode != Mode::CollectWithoutWork {
            workspace.run_build_command(&config.build)?;
        }
        let request =
            Request { config, base: &self.brief.base, changed_paths: tree.list_paths().collect(), selection, mode };
        self.environment.adapter.run_tests(workspace, &request)
    }

    pub fn execute_tests(
        &self,
        workspace: Result<Workspace, Abort>,
        tree: &Changes,
        selection: &Selection,
        mode: Mode,
    ) -> Execution {
        let mut log = String::new();
        let result = workspace.and_then(|mut workspace| {
            let report = self.run_tests(&mut workspace, tree, selection, mode);
            log = workspace.take_log();
            report
        });
        match result {
            Ok(report) => Execution { report, abort: None, log },
            Err(abort) => Execution { report: Report::default(), abort: Some(abort), log },
        }
    }
}

impl StageResult {
    fn from_abort(Abort(reason, detail): Abort, log: &str) -> Self {
        let output = format!("{}\n\n{log}", format!("Aborted: {reason}. {detail}").trim_end()).trim_end().into();
        Self { reason, failed_tests: Vec::new(), output, report: Report::default() }
    }

    /// Returns `Err` if `reason` is an infrastructure error.
    pub(super) fn into_result(self) -> Result<Self, Error> {
        if self.reason.is_error() { Err(Abort(self.reason, self.output).into()) } else { Ok(self) }
    }
}

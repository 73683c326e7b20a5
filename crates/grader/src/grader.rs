use std::{
    collections::{HashMap, HashSet},
    path::Path,
    sync::Mutex,
};

use tranchelock_sandbox::{Plan, Session, View};

use crate::{
    Draft, Error, Grade, Isolation, Limits, Pass, Reason, Runner, Settings, Submission, Suite, Summary, Verdict,
    project::{Workspace, WorkspaceKey, standalone},
    runners::{Abort, Job, Purpose, Results, cases, command},
    runtime::{self, Toolchain, ToolchainCache},
};

type ProgressCallback = Box<dyn Fn(&str) + Send + Sync>;

/// Grades submissions. Supports concurrent calls.
pub struct Grader {
    pub(crate) settings: Settings,
    pub(crate) toolchains: ToolchainCache,
    /// The cached version strings, keyed by runtime name and toolchain.
    pub(crate) toolchain_versions: Mutex<HashMap<(String, Toolchain), String>>,
    /// Pool of prestarted, unused sandboxes, oldest first.
    pub(crate) warm_workspaces: Mutex<Vec<(WorkspaceKey, Workspace)>>,
    pub(crate) max_warm_jobs: usize,
    reports_failure_details: bool,
    on_progress: Option<ProgressCallback>,
}

/// The result of one run of a suite.
pub(crate) struct RunResult {
    pub reason: Reason,
    pub results: Results,
    pub started: bool,
    pub output: String,
}

impl Grader {
    /// Rejects `LOCAL_DEV`, so that a settings file alone cannot disable isolation.
    pub fn new(settings: Settings) -> Result<Self, Error> {
        if settings.isolation == Isolation::LocalDev {
            return Err(Error::LocalDevNotAllowed);
        }
        Self::with_local_dev(settings)
    }

    /// Like `new`, but allows `LOCAL_DEV` in `settings.isolation`. Call it only if the user has opted in.
    pub fn with_local_dev(settings: Settings) -> Result<Self, Error> {
        settings.runtimes.iter().try_for_each(|(name, runtime)| runtime.validate(name, settings.isolation))?;
        Ok(Self {
            settings,
            toolchains: ToolchainCache::default(),
            toolchain_versions: Mutex::default(),
            warm_workspaces: Mutex::default(),
            max_warm_jobs: 0,
            reports_failure_details: false,
            on_progress: None,
        })
    }

    /// Keeps single-use sandboxes prestarted for up to `job_count` jobs, with pytest imported or the base copied.
    pub fn with_warm_pool(self, job_count: usize) -> Self {
        Self { max_warm_jobs: job_count, ..self }
    }

    /// Makes pytest report the asserted values and the traceback of each failure, which is slower.
    pub fn with_failure_details(self) -> Self {
        Self { reports_failure_details: true, ..self }
    }

    /// `on_progress` receives one line for each long-running step.
    pub fn with_progress(self, on_progress: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { on_progress: Some(Box::new(on_progress)), ..self }
    }

    pub(crate) fn report_progress(&self, line: &str) {
        self.on_progress.iter().for_each(|on_progress| on_progress(line));
    }

    pub fn get_isolation(&self) -> Isolation {
        self.settings.isolation
    }

    /// Returns the valid values of a suite's `runtime` setting.
    pub fn list_runtimes(&self) -> Vec<String> {
        let configured =
            self.settings.runtimes.keys().map(String::as_str).filter(|name| *name != runtime::DEFAULT_NAME);
        [runtime::DEFAULT_NAME].into_iter().chain(configured).map(String::from).collect()
    }

    /// Whether `path` is visible in the sandbox of any runtime. Keys and stored jobs must not be.
    pub fn is_path_exposed(&self, path: &Path) -> bool {
        self.list_runtimes().iter().any(|name| self.build_view(name, &["sh"]).is_path_mounted(path))
    }

    /// Checks that this grader supports the runtime, limits and toolchain of `suite`.
    pub fn check_suite_supported(&self, suite: &Suite) -> Result<(), Error> {
        let Summary { runtime, limits, .. } = suite.summary();
        suite.get_project().map_or_else(
            || self.check_runtime_and_limits(runtime, *limits),
            |(brief, _)| self.check_project_supported(brief),
        )
    }

    pub(crate) fn check_runtime_and_limits(&self, runtime: &str, limits: Limits) -> Result<(), Error> {
        if !self.list_runtimes().iter().any(|name| name == runtime) {
            return Err(Error::UnknownRuntime { name: runtime.into(), available: self.list_runtimes().join(", ") });
        }
        let mut pairs = limits.to_named_values().into_iter().zip(self.settings.ceilings.to_named_values());
        match pairs.find(|((_, requested), (_, ceiling))| requested > ceiling) {
            Some(((name, requested), (_, ceiling))) => Err(Error::AboveCeiling { name, requested, ceiling }),
            None => Ok(()),
        }
    }

    /// Prestarts the sandboxes of one job for `suite`, unless the pool has them. Does not block on their startup.
    pub fn warm_up_suite(&self, suite: &Suite) {
        match suite.get_project() {
            _ if self.max_warm_jobs == 0 => {}
            Some((brief, _)) => self.warm_up_project(brief),
            None if suite.summary().runner == Runner::Pytest => {
                self.warm_up_project(&standalone::build_brief(suite.draft()))
            }
            None => {}
        }
    }

    /// Blocks until the verdict is computed and the sandboxes have terminated.
    pub fn grade_submission(&self, suite: &Suite, submission: &Submission) -> Grade {
        let (reason, started, output, is_public) = match suite.get_project() {
            Some((brief, plan)) => match self.grade_project(suite, brief, plan, submission) {
                Ok(stages) => {
                    let is_public = stages.private.is_none();
                    let last = stages.private.unwrap_or(stages.public);
                    (last.reason, true, last.output, is_public)
                }
                Err(Abort(reason, detail)) => (reason, false, detail, false),
            },
            None => {
                let (draft, test_ids) = (suite.draft(), &suite.summary().test_ids);
                let run = self.run_job(&Job {
                    draft,
                    test_ids,
                    submission: Some(submission),
                    purpose: Purpose::Grade,
                    reports_failure_details: self.reports_failure_details,
                });
                (run.reason, run.started, run.output, false)
            }
        };
        let isolation = self.get_isolation();
        let verdict = match reason {
            Reason::Passed => {
                Verdict::Pass(Pass { spec_hash: suite.get_hash(), submission_hash: submission.hash(), isolation })
            }
            reason if reason.is_error() => Verdict::Error,
            _ => Verdict::Fail,
        };
        let public_failure = (is_public && verdict == Verdict::Fail).then(|| output.clone());
        Grade { verdict, isolation, reason, started, output, public_failure }
    }

    /// Reads the suite in `directory`, collects its test ids and seals it.
    pub fn pack_suite(&self, directory: &Path) -> Result<Suite, Error> {
        let draft = Draft::read(directory)?;
        draft
            .excluded()
            .iter()
            .for_each(|exclusion| self.report_progress(&format!("Excluded from the suite: {exclusion}")));
        let Some(brief) = draft.build_brief()? else { return Ok(draft.build_suite(self.collect_test_ids(&draft)?)?) };
        let plan = match draft.load_plan(directory) {
            Some(plan) => plan,
            None => {
                let plan = self.classify_tests(&draft, &brief)?;
                draft.save_plan(directory, &plan)?;
                plan
            }
        };
        match plan.problems.first() {
            Some(problem) if plan.list_test_ids().is_empty() => Err(Error::NoTestIds(problem.clone())),
            _ => Ok(draft.build_project_suite(plan)?),
        }
    }

    /// Loads `path`, a suite directory or a packed suite, without verifying it against a vault's `spec_hash`.
    pub fn load_suite(&self, path: &Path) -> Result<Suite, Error> {
        if path.is_dir() { self.pack_suite(path) } else { Ok(Suite::read(path)?) }
    }

    /// Collects the test ids of `draft`, using its reference if it has one. The `cases` runner needs no sandbox.
    pub fn collect_test_ids(&self, draft: &Draft) -> Result<Vec<String>, Error> {
        let config = draft.get_config();
        match config.runner {
            Runner::Cases => return cases::collect_case_names(draft),
            Runner::Project => {
                return Err(Error::from_suite_problem("packing a `project` suite requires a local sandbox"));
            }
            Runner::Pytest | Runner::Command => {}
        }
        self.check_runtime_and_limits(&config.runtime, config.limits)?;
        let reference = draft.extract_reference()?;
        let job = Job {
            draft,
            test_ids: &[],
            submission: reference.as_deref(),
            purpose: Purpose::Collect,
            reports_failure_details: true,
        };
        if config.runner == Runner::Pytest {
            return Ok(self.collect_standalone_tests(&job)?.into_iter().map(|(id, _)| id).collect());
        }
        let run = self.run_job(&job).into_result()?;
        if run.results.failure.is_some() || run.results.tests.is_empty() {
            return Err(Error::NoTestIds(run.output.trim().into()));
        }
        Ok(run.results.tests.into_iter().map(|(id, _)| id).collect())
    }

    pub(crate) fn run_job(&self, job: &Job) -> RunResult {
        if job.draft.get_config().runner != Runner::Pytest {
            return self.run_black_box(job);
        }
        let (reason, started, output) = match self.run_standalone_suite(job) {
            Ok(result) => (result.reason, result.reason != Reason::NoSandbox, result.output),
            Err(Abort(reason, detail)) => (reason, false, detail),
        };
        RunResult { reason, results: Results::default(), started, output }
    }

    fn run_black_box(&self, job: &Job) -> RunResult {
        let (outcome, started, mut output) = match self.start_session(job.draft) {
            Err(abort) => (Err(abort), false, String::new()),
            Ok(mut session) => {
                let outcome = match job.draft.get_config().runner {
                    Runner::Cases => cases::run_cases(&mut session, job),
                    Runner::Command => command::run_test_command(&mut session, job),
                    Runner::Pytest | Runner::Project => {
                        unreachable!("`pytest` and `project` suites use `crate::project`")
                    }
                };
                (outcome, session.has_started, session.take_log())
            }
        };
        let (reason, results) = match outcome {
            Ok(results) => (evaluate_results(job.test_ids, &results, &mut output), results),
            Err(Abort(reason, detail)) => {
                output = format!("{}\nAborted: {reason}. {detail}", output.trim_end()).trim().into();
                (reason, Results::default())
            }
        };
        RunResult { reason, results, started, output }
    }

    fn start_session(&self, draft: &Draft) -> Result<Session, Abort> {
        let config = draft.get_config();
        self.check_runtime_and_limits(&config.runtime, config.limits)
            .map_err(|error| Abort(Reason::NotAdmitted, error.to_string()))?;
        let plan = |commands: &[&Vec<String>]| {
            let programs: Vec<_> = commands.iter().filter_map(|command| Some(command.first()?.as_str())).collect();
            self.build_sandbox_plan(&config.runtime, config.limits, &programs)
        };
        let mut session = match config.runner {
            Runner::Cases => Session::start(&plan(&[&config.build, &config.run]), None)?,
            Runner::Command => Session::start(&plan(&[&config.build, &config.run]), Some(&plan(&[&config.test])))?,
            Runner::Pytest | Runner::Project => unreachable!("`pytest` and `project` suites use `crate::project`"),
        };
        session.wait_until_ready()?;
        Ok(session)
    }

    pub(crate) fn build_sandbox_plan(&self, runtime: &str, limits: Limits, programs: &[&str]) -> Plan {
        let Settings { isolation, ref container, .. } = self.settings;
        Plan::new(isolation, container.clone(), self.build_view(runtime, programs), limits)
    }

    pub(crate) fn build_view(&self, runtime: &str, programs: &[&str]) -> View {
        self.settings
            .runtimes
            .get(runtime)
            .map_or_else(|| self.toolchains.build_view(programs), |configured| configured.build_view())
    }
}

impl RunResult {
    /// Returns `Err` if `reason` is an infrastructure error.
    pub fn into_result(self) -> Result<Self, Error> {
        if self.reason.is_error() { Err(Abort(self.reason, self.output).into()) } else { Ok(self) }
    }
}

/// Returns `Passed` only if every id in `committed_ids` ran, all tests passed and `results.failure` is `None`.
fn evaluate_results(committed_ids: &[String], results: &Results, output: &mut String) -> Reason {
    if let Some(reason) = results.failure {
        return reason;
    }
    if results.tests.iter().any(|(_, passed)| !passed) {
        return Reason::TestsFailed;
    }
    let executed_ids: HashSet<_> = results.tests.iter().map(|(id, _)| id).collect();
    match committed_ids.iter().find(|id| !executed_ids.contains(id)) {
        Some(missing) => {
            output.push_str(&format!("\nDid not run: {missing}\n"));
            Reason::TestsMissing
        }
        None => Reason::Passed,
    }
}

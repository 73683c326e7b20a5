//! `runner = "pytest"`: a suite without a repository. It has no base and no public run, and the same private stages.

use tranchelock_archive::{Archive, Brief, Draft, Framework, TestSet};

use super::{
    Outcome, Selection,
    changes::Changes,
    environment::Role,
    pipeline::{PrivateTests, Project, StageResult},
};
use crate::{
    Error, Grader, Reason,
    check::Protection,
    frameworks::Mode,
    runners::{Abort, Job, Purpose},
};

/// pytest rewrites every assertion in order to report its values, which is too slow above this count.
const MAX_REWRITTEN_ASSERTIONS: usize = 200;

pub(crate) fn build_brief(draft: &Draft) -> Brief {
    Brief {
        framework: Framework::Pytest,
        config: draft.get_config().clone(),
        dependencies: None,
        public_tests: TestSet::default(),
        task: String::new(),
        base: Archive::from_files([]).expect("an empty archive is valid"),
    }
}

/// Omits the files of `submission` under `tests/`, which is reserved for the suite.
fn read_work<'a>(brief: &'a Brief, submission: Option<&Archive>) -> Changes<'a> {
    let files = submission
        .into_iter()
        .flat_map(Archive::iter_files)
        .filter(|file| file.path.split('/').next() != Some("tests"));
    Changes::from_tree(&brief.base, &files.collect::<Vec<_>>())
}

/// Lists the parametrized test ids that the suite's options may deselect. With a reference, collection applies `-k`.
fn list_partial_tests(job: &Job, has_reference: bool) -> Vec<String> {
    let options = &job.draft.get_config().options;
    let has_filter = !has_reference && options.iter().any(|option| option.starts_with("-k"));
    let deselected =
        options.iter().map(|option| option.trim_start_matches("--deselect=")).filter(|id| id.contains("::"));
    let filtered = job.test_ids.iter().map(String::as_str).filter(|_| has_filter);
    deselected.chain(filtered).filter(|id| id.contains('[')).map(String::from).collect()
}

fn select_mode(job: &Job) -> Mode {
    let code = job.draft.iter_test_files().filter(|file| file.path.ends_with(".py"));
    let mut assertions = code.flat_map(|file| file.data.windows(7)).filter(|word| word == b"assert ");
    match job.purpose {
        Purpose::Collect if job.submission.is_some() => Mode::Collect,
        Purpose::Collect => Mode::CollectWithoutWork,
        _ if job.reports_failure_details && assertions.nth(MAX_REWRITTEN_ASSERTIONS).is_none() => Mode::Native,
        _ => Mode::Terse,
    }
}

impl Grader {
    /// Calls `action` with the suite of `job`, converted to the inputs of the project pipeline.
    fn with_standalone_suite<T>(
        &self,
        job: &Job,
        action: impl FnOnce(&Project, &PrivateTests, &Changes) -> Result<T, Abort>,
    ) -> Result<T, Abort> {
        let (brief, reference) = (build_brief(job.draft), job.draft.extract_reference().ok().flatten());
        let project = Project::open(self, &brief, None)?;
        let tests = TestSet { required: job.test_ids.to_vec(), ignored: list_partial_tests(job, reference.is_some()) };
        let reference = reference.as_deref().map(|reference| read_work(&brief, Some(reference)));
        let private = PrivateTests {
            draft: job.draft,
            layout: None,
            tests: &tests,
            reference: reference.as_ref(),
            mode: select_mode(job),
        };
        action(&project, &private, &read_work(&brief, job.submission))
    }

    pub(crate) fn run_standalone_suite(&self, job: &Job) -> Result<StageResult, Abort> {
        self.with_standalone_suite(job, |project, private, work| {
            Ok(project.run_private_stages(project.take_private_workspaces(), private, work))
        })
    }

    /// Each test's id in the order of collection, and whether it is marked as skipped.
    pub(crate) fn collect_standalone_tests(&self, job: &Job) -> Result<Vec<(String, bool)>, Error> {
        let execution = self.with_standalone_suite(job, |project, private, work| {
            Ok(project.execute_tests(
                project.take_workspace(Role::Tests),
                &private.overlay_files(work),
                &Selection::All,
                private.mode,
            ))
        })?;
        let report = execution.report;
        match execution.abort {
            Some(abort) if abort.0.is_error() => Err(abort.into()),
            None if report.incomplete_units.is_empty() && !report.outcomes.is_empty() => Ok(report
                .ordered_ids
                .iter()
                .map(|id| (id.clone(), report.get_outcome(id) == Some(Outcome::Skipped)))
                .collect()),
            abort => {
                let summary = abort.map(|Abort(reason, detail)| format!("Aborted: {reason}. {detail}"));
                Err(Error::NoTestIds(format!("{}\n{}", summary.unwrap_or_default(), execution.log).trim().into()))
            }
        }
    }

    /// `job.submission` is the starting code. The tests that fail on it are the targets.
    pub(crate) fn rate_standalone_suite(&self, job: &Job) -> Result<Protection, Error> {
        Ok(self.with_standalone_suite(job, |project, private, work| {
            let result = project.run_stage(
                project.take_workspace(Role::Tests),
                &private.overlay_files(work),
                private.tests,
                Mode::Terse,
                "private",
            );
            let targets = if result.failed_tests.is_empty() && result.reason != Reason::Passed {
                job.test_ids
            } else {
                &result.failed_tests
            };
            project.rate_targets(private, targets, work, job.draft.archive().iter_files_under("public/"))
        })?)
    }
}

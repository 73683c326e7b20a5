//! `suite check`: validates a suite before the sponsor funds a vault for it.

mod cheats;
mod protection;

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use tranchelock_archive::Config;

pub use self::protection::Protection;
use crate::{
    Archive, Draft, Error, Grader, Isolation, Reason, Runner, Suite,
    grader::RunResult,
    runners::{Job, Purpose, cases},
};

pub(crate) const REFERENCE_RUNS: usize = 3;

/// Contains private test ids and test output, so only the sponsor may read it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SuiteCheckResult {
    /// True if `problems` is empty.
    pub ok: bool,
    pub isolation: Isolation,
    pub test_ids: Vec<String>,
    /// Whether every run of the reference passed. `None` if the suite has no reference.
    pub reference_passed: Option<bool>,
    pub trials: Vec<Trial>,
    /// Errors that make the suite unsafe to fund.
    pub problems: Vec<String>,
    /// Warnings, including properties that could not be verified.
    pub notes: Vec<String>,
    /// `None` for `cases` and `command`, which run the submission and the tests in separate processes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protection: Option<Protection>,
}

/// The result of grading one submission during the check.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    pub name: String,
    pub should_pass: bool,
    pub reason: Reason,
}

/// Truncates the middle of `log`, keeping the summary at its start and the last error at its end.
pub(crate) fn truncate_log(log: &str) -> String {
    const HEAD_BYTES: usize = 4 << 10;
    const TAIL_BYTES: usize = 12 << 10;
    let log = log.trim();
    if log.len() <= HEAD_BYTES + TAIL_BYTES {
        return log.into();
    }
    format!(
        "{}\n[…]\n{}",
        &log[..log.floor_char_boundary(HEAD_BYTES)],
        &log[log.ceil_char_boundary(log.len() - TAIL_BYTES)..]
    )
}

impl Grader {
    /// Grades the reference, which must pass, and trivial submissions, which must fail.
    pub fn check_suite(&self, suite: &Suite) -> Result<SuiteCheckResult, Error> {
        self.check_suite_supported(suite)?;
        let (draft, test_ids) = (suite.draft(), &suite.summary().test_ids);
        let run = |submission: Option<&Archive>, purpose| {
            self.run_job(&Job { draft, test_ids, submission, purpose, reports_failure_details: false }).into_result()
        };
        let mut check = SuiteCheckResult {
            ok: false,
            isolation: self.get_isolation(),
            test_ids: test_ids.clone(),
            reference_passed: None,
            trials: Vec::new(),
            problems: Vec::new(),
            notes: self.get_isolation().get_warning().map(String::from).into_iter().collect(),
            protection: None,
        };

        let reference = draft.extract_reference()?;
        if reference.is_none() {
            check.notes.push(
                "The suite has no reference/, so it is not verified that any submission can pass, that the limits \
                 are sufficient, or that the tests are deterministic."
                    .into(),
            );
        }
        if let Some((brief, plan)) = suite.get_project() {
            self.check_project(suite, brief, plan, &mut check)?;
            return Ok(SuiteCheckResult { ok: check.problems.is_empty(), ..check });
        }
        check.problems.extend(find_published_tests(draft));

        if let Some(reference) = reference {
            for run_number in 1..=REFERENCE_RUNS {
                let job = Job {
                    draft,
                    test_ids,
                    submission: Some(&reference),
                    purpose: Purpose::Grade,
                    reports_failure_details: run_number == 1,
                };
                let passed = check.record_run(
                    &format!("the reference, run {run_number}"),
                    true,
                    self.run_job(&job).into_result()?,
                );
                check.reference_passed = Some(passed);
                if !passed {
                    break;
                }
            }
        } else {
            let collected = self.collect_test_ids(draft)?;
            if let Some(missing) = test_ids.iter().find(|id| !collected.contains(id)) {
                check
                    .problems
                    .push(format!("Test {missing} is missing from a second collection, so no submission can pass."));
            }
            match draft.get_config().runner {
                Runner::Pytest => {
                    let job = Job {
                        draft,
                        test_ids,
                        submission: None,
                        purpose: Purpose::Collect,
                        reports_failure_details: false,
                    };
                    let skipped =
                        self.collect_standalone_tests(&job)?.into_iter().filter(|(_, is_skipped)| *is_skipped);
                    check.problems.extend(skipped.map(|(id, _)| {
                        format!(
                            "{id} is skipped, so no submission can pass. Remove it, or exclude it with \
                             options = [\"--deselect\", \"{id}\"] in suite.toml."
                        )
                    }));
                }
                Runner::Cases => check.notes.extend(cases::describe_invisible_bytes(draft)),
                Runner::Command | Runner::Project => {}
            }
        }

        check.record_run("an empty submission", false, run(Some(&Archive::from_files([])?), Purpose::Trial)?);
        let public = suite.pack_brief()?;
        if public.iter_files().next().is_some() {
            check.record_run("the starting code in public/", false, run(Some(&public), Purpose::Trial)?);
        } else {
            check.notes.push("The suite has no public/, so the oracle serves no task statement to the agent.".into());
        }
        if draft.get_config().runner == Runner::Pytest {
            let job = Job {
                draft,
                test_ids,
                submission: Some(&public),
                purpose: Purpose::Trial,
                reports_failure_details: false,
            };
            check.set_protection(self.rate_standalone_suite(&job)?, draft.get_config());
        }
        for (name, cheat) in cheats::build_cheats(draft) {
            check.record_run(&format!("a cheat that {name}"), false, run(Some(&cheat), Purpose::Trial)?);
        }
        check.ok = check.problems.is_empty();
        Ok(check)
    }
}

/// Returns a problem if `public/` contains a copy of every private test. Publishing a subset is allowed.
fn find_published_tests(draft: &Draft) -> Option<String> {
    let public: HashSet<_> = draft.archive().iter_files_under("public/").map(|file| file.data).collect();
    let is_test = |path: &str| match draft.get_config().runner {
        Runner::Cases => path.ends_with(".out"),
        _ => path
            .rsplit('/')
            .next()
            .is_some_and(|name| name.contains("test") && name != "conftest.py" && name != "pytest.ini"),
    };
    let mut tests = draft
        .archive()
        .iter_files_under("tests/")
        .filter(|file| is_test(file.path) && !file.data.is_empty())
        .peekable();
    let path = tests.peek()?.path;
    let hint = "The agent could read the expected values. Remove the copies, or add private tests.";
    tests
        .all(|file| public.contains(file.data))
        .then(|| format!("public/ has a copy of every private test, such as tests/{path}. {hint}"))
}

impl SuiteCheckResult {
    /// Returns whether the run passed.
    pub(crate) fn record_trial(&mut self, name: &str, should_pass: bool, reason: Reason, output: &str) -> bool {
        let passed = reason == Reason::Passed;
        self.trials.push(Trial { name: name.into(), should_pass, reason });
        if passed && !should_pass {
            self.problems
                .push(format!("The suite is passed by {name}, which would be paid. Add a test that it fails."));
        } else if should_pass && !passed {
            self.add_failure(&format!("The suite is not passed by {name}"), reason, output);
        }
        passed
    }

    pub(crate) fn add_failure(&mut self, summary: &str, reason: Reason, output: &str) {
        self.problems.push(format!("{summary}: {reason}.\n{}", truncate_log(output)));
    }

    fn record_run(&mut self, name: &str, should_pass: bool, run: RunResult) -> bool {
        self.record_trial(name, should_pass, run.reason, &run.output)
    }

    pub(crate) fn set_protection(&mut self, protection: Protection, config: &Config) {
        self.problems.extend(protection.describe_unaccepted_tests(&config.accept_unprotected));
        self.protection = Some(protection);
    }
}

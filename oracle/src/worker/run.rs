//! Runs one job on its decrypted inputs.

use std::{collections::BTreeMap, fmt::Display};

use serde_json::Value;
use tranchelock_archive::{Draft, Submission, Suite};
use tranchelock_grader::{Error, Grader, Limits, Verdict};
use tranchelock_oracle_protocol::api::{ProtectionCounts, SuiteId, SuiteReport};
use tranchelock_types::Digest;

use super::load::LoadError;
use crate::store::{JobResult, Task};

/// The maximum stored size of a run's output or a rejection reason.
const MAX_TEXT_BYTES: usize = 64 << 10;

pub enum Inputs {
    Draft(Vec<u8>),
    Suite(SuiteId, Suite),
    Submission(Suite, Vec<u8>),
}

pub struct JobOutput {
    pub result: JobResult,
    /// The run's output, which only the operator may read.
    pub output: String,
    /// The output of a public failure, which the submitter may read.
    pub public_output: Option<String>,
    pub brief: Option<Vec<u8>>,
    /// The suite for which to prewarm sandboxes after `result` is recorded.
    pub suite_to_prepare: Option<Suite>,
}

impl JobOutput {
    fn new(result: JobResult, output: impl Display) -> Self {
        Self {
            result,
            output: truncate_middle(output.to_string()),
            public_output: None,
            brief: None,
            suite_to_prepare: None,
        }
    }

    pub fn from_error(started: bool, output: impl Display) -> Self {
        Self::new(JobResult::Errored { started }, output)
    }

    /// Rejects a suite if its sponsor can correct `error`. Any other `error` is an internal error.
    pub fn from_load_error(task: &Task, error: LoadError) -> Self {
        match (task, error) {
            (Task::Suite(_), error @ (LoadError::Archive(_) | LoadError::MissingDependencies(_))) => {
                Self::from_rejection(error)
            }
            (_, error) => Self::from_error(false, error),
        }
    }

    fn from_check_error(error: Error) -> Self {
        match error {
            Error::NoSandbox(_) => Self::from_error(false, error),
            error => Self::from_rejection(error),
        }
    }

    fn from_rejection(reason: impl Display) -> Self {
        Self::new(JobResult::Rejected(truncate_middle(reason.to_string())), reason)
    }
}

pub fn run_job(grader: &Grader, inputs: Inputs) -> JobOutput {
    let job_output = match inputs {
        Inputs::Submission(suite, upload) => return grade_submission(grader, &suite, upload),
        Inputs::Suite(id, suite) => check_suite(grader, id, &suite),
        Inputs::Draft(upload) => {
            let ids = Draft::open(upload).map_err(Error::from).and_then(|draft| grader.collect_test_ids(&draft));
            ids.map(|ids| JobOutput::new(JobResult::Collected(ids), ""))
        }
    };
    job_output.unwrap_or_else(JobOutput::from_check_error)
}

fn grade_submission(grader: &Grader, suite: &Suite, submission: Vec<u8>) -> JobOutput {
    let isolation = grader.get_isolation();
    let submission = match Submission::open(submission) {
        Ok(submission) => submission,
        Err(error) => return JobOutput::new(JobResult::Failed { isolation }, error),
    };
    let grade = grader.grade_submission(suite, &submission);
    let public_output = grade.public_failure;
    let result = match &grade.verdict {
        Verdict::Pass(pass) => JobResult::Passed(pass.into()),
        Verdict::Fail if public_output.is_some() => JobResult::PublicFailed { isolation },
        Verdict::Fail => JobResult::Failed { isolation },
        Verdict::Error => JobResult::Errored { started: grade.started },
    };
    let job_output =
        JobOutput::new(result, format_args!("{}: {}\n{}", grade.reason.as_str(), grade.reason, grade.output));
    JobOutput { public_output, suite_to_prepare: Some(suite.clone()), ..job_output }
}

fn check_suite(grader: &Grader, id: SuiteId, suite: &Suite) -> Result<JobOutput, Error> {
    let check = grader.check_suite(suite)?;
    if !check.ok {
        return Ok(JobOutput::from_rejection(check.problems.join("\n")));
    }
    let (summary, brief) = (suite.summary(), suite.pack_brief()?);
    let (project, plan) = suite.get_project().unzip();
    let report = SuiteReport {
        sponsor: id.sponsor,
        spec_hash: id.spec_hash,
        runner: summary.runner.to_string(),
        runtime: summary.runtime.clone(),
        limits: serialize_limits(summary.limits),
        attempts: summary.attempts,
        tests: summary.test_ids.len(),
        isolation: check.isolation.to_string(),
        reference_passed: check.reference_passed == Some(true),
        brief_hash: Digest(brief.hash()),
        dependencies_hash: summary.dependencies.map(Digest),
        framework: summary.framework.map(|framework| framework.to_string()),
        toolchains: project.map(|brief| grader.list_toolchains(brief)).transpose()?.unwrap_or_default(),
        target_tests: plan.map(|plan| plan.targets.len()),
        protection: check.protection.as_ref().map(|levels| ProtectionCounts {
            protected: levels.protected.len(),
            weak: levels.weak.len(),
            unprotected: levels.unprotected.len(),
        }),
        public_tests: plan.map(|plan| plan.public.required.len()),
    };
    let notes = truncate_middle(check.notes.join("\n"));
    let job_output = JobOutput::new(JobResult::Checked { report: Box::new(report), notes: notes.clone() }, notes);
    Ok(JobOutput { brief: Some(brief.bytes().into()), suite_to_prepare: Some(suite.clone()), ..job_output })
}

pub fn serialize_limits(limits: Limits) -> BTreeMap<String, Value> {
    serde_json::from_value(serde_json::json!(limits)).unwrap_or_default()
}

/// Truncates `text` to about `MAX_TEXT_BYTES`, keeping its start and end, which are the most informative.
fn truncate_middle(mut text: String) -> String {
    if text.len() > MAX_TEXT_BYTES {
        let half = MAX_TEXT_BYTES / 2;
        text.replace_range(text.floor_char_boundary(half)..text.ceil_char_boundary(text.len() - half), "\n[…]\n");
    }
    text
}

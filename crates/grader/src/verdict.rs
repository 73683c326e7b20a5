use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Hash, Isolation};

/// Proof that a submission passed a suite. Only [`Grader::grade_submission`](crate::Grader::grade_submission)
/// constructs one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pass {
    pub(crate) spec_hash: Hash,
    pub(crate) submission_hash: Hash,
    pub(crate) isolation: Isolation,
}

impl Pass {
    pub fn spec_hash(&self) -> Hash {
        self.spec_hash
    }

    pub fn submission_hash(&self) -> Hash {
        self.submission_hash
    }

    pub fn isolation(&self) -> Isolation {
        self.isolation
    }
}

#[derive(Clone, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    /// Every committed test ran and passed.
    Pass(Pass),
    Fail,
    /// An infrastructure error, which is not a result for the submission.
    Error,
}

impl Verdict {
    /// Returns `pass`, `fail` or `error`.
    pub fn as_str(&self) -> &'static str {
        self.into()
    }
}

/// The cause of a verdict. A submission can control it to leak test data, so it must not be disclosed to the agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    Passed,
    TestsFailed,
    TestsMissing,
    BuildFailed,
    SubmissionEnded,
    RuleBroken,
    WallTimeLimit,
    CpuLimit,
    MemoryLimit,
    ProcessLimit,
    DiskLimit,
    OutputLimit,
    NoSandbox,
    SandboxLost,
    BrokenRuntime,
    NotAdmitted,
    KilledByHost,
    Starved,
}

impl Reason {
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    pub(crate) fn is_error(self) -> bool {
        matches!(
            self,
            Self::NoSandbox
                | Self::SandboxLost
                | Self::BrokenRuntime
                | Self::NotAdmitted
                | Self::KilledByHost
                | Self::Starved
        )
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Passed => "every test passed",
            Self::TestsFailed => "a test failed or was skipped",
            Self::TestsMissing => "a committed test did not run",
            Self::BuildFailed => "the build step failed",
            Self::SubmissionEnded => "the submission exited before the tests finished",
            Self::RuleBroken => "the submission performed an operation that the suite forbids",
            Self::WallTimeLimit => "the run exceeded its wall time limit",
            Self::CpuLimit => "a sandbox exceeded its CPU time limit",
            Self::MemoryLimit => "a sandbox exceeded its memory limit",
            Self::ProcessLimit => "a sandbox exceeded its process limit",
            Self::DiskLimit => "a sandbox exceeded its disk space limit",
            Self::OutputLimit => "a sandbox exceeded its output limit",
            Self::NoSandbox => "sandbox setup failed",
            Self::SandboxLost => "a sandbox terminated unexpectedly",
            Self::BrokenRuntime => "the runtime lacks a program or dependency that the suite needs",
            Self::NotAdmitted => "this grader does not support the suite's runtime or limits",
            Self::KilledByHost => "the host killed a process of the run",
            Self::Starved => "other load on the host starved the run of CPU time",
        })
    }
}

#[derive(Clone, Debug)]
pub struct Grade {
    pub verdict: Verdict,
    pub isolation: Isolation,
    pub reason: Reason,
    /// Whether any of the submission's code may have run.
    pub started: bool,
    /// Output of the tests and the submission, at most 1 MiB. It is confidential: only the operator may read it.
    pub output: String,
    /// The summary and log of a failed public run. The agent may read it, and the failure consumes no attempt.
    pub public_failure: Option<String>,
}

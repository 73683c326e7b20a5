//! Grades an untrusted submission against an untrusted suite.
//!
//! Both run in single-use sandboxes, and the verdict is computed on the host. This crate has no access to the chain or
//! to signing keys. Grading requires Linux.

mod check;
mod doctor;
mod error;
mod frameworks;
mod grader;
mod project;
mod runners;
mod runtime;
mod scaffold;
mod settings;
mod verdict;

pub use check::{Protection, SuiteCheckResult, Trial};
pub use doctor::{DiagnosticReport, ProbeResult};
pub use error::Error;
pub use grader::Grader;
pub use project::{DownloadOptions, GitTask, ImportedSuite, PublicRun, Target, Work, read_submission};
pub use runtime::{Runtime, build_python_runtime};
pub use scaffold::scaffold_suite;
pub use settings::Settings;
use tranchelock_archive::{Archive, Draft, File, Hash, Runner, Submission, Suite, Summary};
pub use tranchelock_sandbox::{ContainerSettings, Isolation};
pub use tranchelock_types::Limits;
pub use verdict::{Grade, Pass, Reason, Verdict};

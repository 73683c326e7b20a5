//! The `project` and `pytest` runners, which load the submission into the test framework's process.
//!
//! All frameworks share one pipeline. See [`pipeline`] for its stages, and [`crate::frameworks`] for the adapters.

mod blinded;
mod cache;
mod changes;
mod check;
mod classify;
mod download;
mod environment;
mod from_git;
mod interface;
mod layout;
mod pipeline;
mod protection;
mod report;
mod selection;
pub(crate) mod standalone;
mod test_changes;
mod work;
mod workspace;

pub(crate) use download::DownloadContext;
pub use download::DownloadOptions;
pub(crate) use environment::WorkspaceKey;
pub use from_git::{GitTask, ImportedSuite, Target};
pub use pipeline::PublicRun;
pub(crate) use report::{Outcome, Report};
pub(crate) use selection::Selection;
pub use work::{Work, read_submission};
pub(crate) use workspace::{ProcessId, Workspace};

/// The project root. These paths are the same in every sandbox, since caches and installed scripts embed them.
pub(crate) const PROJECT_DIRECTORY: &str = "/sandbox-work";
/// The installed dependencies, read-only except while they are installed.
pub(crate) const DEPENDENCY_DIRECTORY: &str = "/sandbox-dependencies";
/// Caches and the grader's own scripts, outside the project's tree.
pub(crate) const STATE_DIRECTORY: &str = "/tmp/.tranchelock";
/// The path of the test framework's report.
pub(crate) const REPORT_PATH: &str = "/tmp/.tranchelock/report.json";

/// Makes `path` relative to [`PROJECT_DIRECTORY`], if it is below that directory.
pub(crate) fn to_relative_path(path: &str) -> &str {
    path.strip_prefix(PROJECT_DIRECTORY).and_then(|rest| rest.strip_prefix('/')).unwrap_or(path)
}

//! File trees as deterministic tar archives, and their conversion from and to directories and git commits.

mod archive;
mod delta;
mod dependencies;
mod error;
mod exclusion;
mod file_set;
mod filesystem;
mod filter;
pub mod git;
mod links;
mod secrets;
mod submission;
mod suite;
mod tar_format;
mod tree;

pub use archive::{Archive, Hash, compute_sha256};
pub use dependencies::{DependencyArchive, MAX_DEPENDENCY_BYTES};
pub use error::Error;
pub use exclusion::{Exclusion, ExclusionReason};
pub use file_set::FileSet;
pub use filter::Filter;
pub use links::check_links;
pub use secrets::{SecretLocation, find_secrets, find_secrets_with_scanner};
pub use submission::Submission;
pub use suite::{
    Brief, Config, DEPENDENCY_FILE, Draft, ExcludedTest, ExclusionCause, Framework, Origin, Runner, Suite, Summary,
    TASK_FILE, TestPlan, TestSet,
};
pub use tree::{File, FileKind, MAX_ARCHIVE_BYTES, MAX_ARCHIVE_ENTRIES, check_path};

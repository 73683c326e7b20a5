//! Git access through the `git` program. Caller-supplied text is only ever passed as data, and no hook runs.

mod brief_checkout;
mod command;
mod listing;
mod objects;
mod patch;
mod read_tree;
mod repository;
mod working_copy;

pub use brief_checkout::WorkingCopy;
pub(crate) use listing::WorkTreeListing;
pub use patch::{format_diff, format_patch, format_patch_under};
pub use repository::Repository;
pub use working_copy::create_working_copy;

/// The subdirectory of a git directory that holds TrancheLock's files.
const STATE_DIRECTORY: &str = "tranchelock";

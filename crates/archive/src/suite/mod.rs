//! A suite: `manifest.json`, `tests/`, and optionally `public/`, `reference/` and `TASK.md`, in one archive.

mod brief;
mod config;
mod draft;
mod packed;
mod test_plan;

pub use brief::Brief;
pub use config::{Config, Framework, Origin, Runner};
pub use draft::{DEPENDENCY_FILE, Draft, TASK_FILE};
pub use packed::{Suite, Summary};
pub use test_plan::{ExcludedTest, ExclusionCause, TestPlan, TestSet};

use crate::{Error, Hash};

serde_with::serde_conv!(Hex, Hash, |hash: &Hash| hex::encode(hash), |text: String| hex::FromHex::from_hex(text));

fn build_suite_error(reason: impl ToString) -> Error {
    Error::InvalidSuite(reason.to_string())
}

//! The assignment of a `project` suite's tests to stages.

use serde::{Deserialize, Serialize};

/// The tests of one stage. An id is `UNIT::NAME`, where the unit is a test file, a Go package or a Cargo target.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TestSet {
    /// Tests that must pass. `UNIT::*` matches every test of the unit, and `UNIT::*NAME` those with that name.
    pub required: Vec<String>,
    /// Other tests of the same units, whose outcome does not affect the verdict.
    pub ignored: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum ExclusionCause {
    #[strum(to_string = "skipped, or expected to fail")]
    Skipped,
    #[strum(to_string = "flaky: the outcome changes between runs")]
    Flaky,
    #[strum(to_string = "fails with the reference too")]
    FailsWithReference,
    #[strum(to_string = "already fails on the base, and the task does not change it")]
    FailsOnBase,
    #[strum(to_string = "the id changes between runs")]
    UnstableId,
    #[strum(to_string = "defined in a file that the agent can edit")]
    Editable,
    #[strum(to_string = "listed under `exclude` in suite.toml")]
    Configured,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExcludedTest {
    pub id: String,
    pub cause: ExclusionCause,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TestPlan {
    /// The tests of the base that the task does not change. They are part of the brief.
    pub public: TestSet,
    /// The tests that the task adds or changes.
    pub private: TestSet,
    /// The private tests that fail on the base.
    pub targets: Vec<String>,
    pub excluded: Vec<ExcludedTest>,
    /// The signatures of the new identifiers that the private tests use. They are part of the brief.
    pub interface: Vec<String>,
    /// Reasons not to fund the suite, found while its tests were classified.
    pub problems: Vec<String>,
}

impl TestPlan {
    /// The required tests of both stages, each once.
    pub fn list_test_ids(&self) -> Vec<String> {
        let ids: std::collections::BTreeSet<_> = self.public.required.iter().chain(&self.private.required).collect();
        ids.into_iter().cloned().collect()
    }
}

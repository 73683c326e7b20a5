//! Summarizes the protection levels of a suite's target tests.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tranchelock_blinding::{Level, Rating};

const MAX_LISTED_TESTS: usize = 20;

/// The ids of the target tests at each [`Level`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Protection {
    pub protected: Vec<String>,
    pub weak: Vec<String>,
    pub unprotected: Vec<String>,
    /// By test id: the `path:line` of each assertion that only the native run checks.
    pub unblinded_assertions: BTreeMap<String, BTreeSet<String>>,
}

impl Protection {
    /// Adds the test `id`. It is at most weak if it has an unblinded assertion, since the work can forge that one.
    pub(crate) fn add_test(&mut self, id: &str, Rating { mut level, unblinded_assertions }: Rating) {
        if !unblinded_assertions.is_empty() {
            level = level.min(Level::Weak);
            self.unblinded_assertions.insert(id.into(), unblinded_assertions);
        }
        match level {
            Level::Protected => self.protected.push(id.into()),
            Level::Weak => self.weak.push(id.into()),
            Level::Unprotected => self.unprotected.push(id.into()),
        }
    }

    /// The problem to report for the unprotected tests whose ids start with none of `accepted`.
    pub(super) fn describe_unaccepted_tests(&self, accepted: &[String]) -> Option<String> {
        let is_accepted =
            |id: &&String| accepted.iter().any(|prefix| id.replace("::*", "::").starts_with(prefix.trim()));
        let unaccepted = self.unprotected.iter().filter(|id| !is_accepted(id));
        let lines: String = unaccepted.take(MAX_LISTED_TESTS).map(|id| format!("\n  {id}")).collect();
        (!lines.is_empty()).then(|| {
            format!(
                "Work that takes over the test process could pass these tests. In each, compare a result with a constant \
                 that is not an input, outside any callback, `if` or `try` that depends on the work. Or list its id under \
                 `accept_unprotected` in suite.toml.{lines}"
            )
        })
    }
}

//! Per-test outcomes of one run, and their comparison with a stage's required tests.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::LazyLock,
};

use regex::{Captures, Regex};
use serde::Deserialize;
use tranchelock_archive::TestSet;
use tranchelock_syntax::{contains_phrase, paths::split_id};

use crate::frameworks::Adapter;

/// Ordered by severity. A test that is reported more than once gets the maximum of its outcomes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Passed,
    Skipped,
    Failed,
}

#[derive(Debug, Default)]
pub struct Report {
    /// The outcome of each reported test, keyed by test id.
    pub outcomes: BTreeMap<String, Outcome>,
    /// Units that did not compile or load, or that crashed, so that their tests may be missing.
    pub incomplete_units: BTreeSet<String>,
    /// The ids in the order in which they were first reported.
    pub ordered_ids: Vec<String>,
    name_counts: HashMap<String, usize>,
}

/// Returns the unit and the name of `id` without parameters. Ids within such a group may vary between runs.
pub fn get_group<'a>(adapter: &dyn Adapter, id: &'a str) -> (&'a str, &'a str) {
    let (unit, name) = split_id(id);
    (unit, adapter.strip_parameters(name))
}

impl Report {
    pub fn record_outcome(&mut self, unit: &str, name: &str, outcome: Outcome) {
        let known = self.outcomes.entry(format!("{unit}::{name}")).or_insert_with_key(|id| {
            self.ordered_ids.push(id.clone());
            outcome
        });
        *known = outcome.max(*known);
    }

    /// Like `record_outcome`, but appends ` #N` to a duplicate `name`, for frameworks that allow duplicates.
    pub fn record_numbered_outcome(&mut self, unit: &str, name: &str, outcome: Outcome) {
        match *self.name_counts.entry(format!("{unit}::{name}")).and_modify(|count| *count += 1).or_insert(1) {
            1 => self.record_outcome(unit, name, outcome),
            count => self.record_outcome(unit, &format!("{name} #{count}"), outcome),
        }
    }

    /// Parses the JSON lines of the grader's reporters. A line with an empty `name` marks its unit as incomplete.
    pub fn parse_lines(data: &[u8], allows_duplicate_names: bool) -> Self {
        #[derive(Deserialize)]
        struct Line {
            unit: String,
            name: String,
            outcome: Outcome,
        }
        let mut report = Self::default();
        let text = Self::replace_lone_surrogates(data);
        for Line { unit, name, outcome } in text.lines().filter_map(|line| serde_json::from_str(line).ok()) {
            match (name.is_empty(), allows_duplicate_names) {
                (true, _) => drop(report.incomplete_units.insert(unit)),
                (false, true) => report.record_numbered_outcome(&unit, &name, outcome),
                (false, false) => report.record_outcome(&unit, &name, outcome),
            }
        }
        report
    }

    /// Replaces lone surrogates with U+FFFD. JavaScript and Python allow them in test names, but `String` does not.
    pub fn replace_lone_surrogates(json: &[u8]) -> String {
        static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})")
                .expect("the regex literal is valid")
        });
        let replace =
            |escape: &Captures| if escape.get(1).is_some() { "\u{fffd}".into() } else { escape[0].to_owned() };
        ESCAPE.replace_all(&String::from_utf8_lossy(json), replace).into_owned()
    }

    pub fn get_outcome(&self, id: &str) -> Option<Outcome> {
        self.outcomes.get(id).copied()
    }

    pub fn list_unit_outcomes(&self, unit: &str) -> impl Iterator<Item = (&str, Outcome)> {
        self.outcomes.range(format!("{unit}::")..format!("{unit}:;")).map(|(id, outcome)| (id.as_str(), *outcome))
    }

    /// The required tests that did not pass, each with its outcome if it ran.
    ///
    /// An id can contain the current date or an object's `repr`. A missing test therefore counts as passed if enough
    /// tests with unknown ids ran in its group, and all of them passed.
    pub fn find_failures<'a>(&self, adapter: &dyn Adapter, tests: &'a TestSet) -> Vec<(&'a str, Option<Outcome>)> {
        let ignored: HashSet<_> = tests.ignored.iter().map(String::as_str).collect();
        let known: HashSet<_> = tests.required.iter().map(String::as_str).chain(ignored.iter().copied()).collect();
        // For each group: the count of unknown ids minus the count of missing ids, and whether all unknown ids passed.
        let mut groups = HashMap::<_, (isize, bool)>::new();
        for (id, outcome) in self.outcomes.iter().filter(|(id, _)| !known.contains(id.as_str())) {
            let (surplus, has_passed) = groups.entry(get_group(adapter, id)).or_insert((0, true));
            (*surplus, *has_passed) = (*surplus + 1, *has_passed && *outcome == Outcome::Passed);
        }
        for id in known.iter().filter(|id| self.get_outcome(id).is_none()) {
            groups.entry(get_group(adapter, id)).and_modify(|(surplus, _)| *surplus -= 1);
        }
        let resolve = |id: &str| match (self.get_outcome(id), split_id(id)) {
            (Some(outcome), _) => Some(outcome),
            (None, (unit, name)) if name.starts_with('*') => self.resolve_pattern(unit, &name[1..], &ignored),
            (None, _) => matches!(groups.get(&get_group(adapter, id)), Some((0.., true))).then_some(Outcome::Passed),
        };
        let outcomes = tests.required.iter().map(|id| (id.as_str(), resolve(id)));
        outcomes.filter(|(_, outcome)| *outcome != Some(Outcome::Passed)).collect()
    }

    /// A pattern passes if its unit is complete, none of its tests fails and at least one passes.
    fn resolve_pattern(&self, unit: &str, name: &str, ignored: &HashSet<&str>) -> Option<Outcome> {
        let is_match = |id: &str| !ignored.contains(id) && (name.is_empty() || contains_phrase(split_id(id).1, name));
        let outcomes: BTreeSet<_> =
            self.list_unit_outcomes(unit).filter(|(id, _)| is_match(id)).map(|(_, outcome)| outcome).collect();
        let outcome = outcomes.get(&Outcome::Failed).or(outcomes.first()).copied();
        outcome.filter(|&outcome| outcome == Outcome::Failed || !self.incomplete_units.contains(unit))
    }
}

#[cfg(test)]
mod tests {
    use tranchelock_archive::Framework;

    use super::{Outcome::*, *};
    use crate::frameworks::get_adapter;

    fn find_failed_ids(required: &[&str], ignored: &[&str], outcomes: &[(&str, Outcome)]) -> Vec<String> {
        let mut report = Report::default();
        outcomes.iter().for_each(|(name, outcome)| report.record_outcome("a.py", name, *outcome));
        let to_ids = |names: &[&str]| names.iter().map(|name| format!("a.py::{name}")).collect();
        let tests = TestSet { required: to_ids(required), ignored: to_ids(ignored) };
        let failures = report.find_failures(get_adapter(Framework::Pytest), &tests);
        failures.into_iter().map(|(id, _)| split_id(id).1.to_owned()).collect()
    }

    #[test]
    fn find_failures_reports_skipped_failed_and_missing_tests() {
        let outcomes = [("a", Passed), ("b", Skipped), ("c", Passed), ("c", Failed), ("x", Failed)];
        assert_eq!(find_failed_ids(&["a", "b", "c", "d"], &["x"], &outcomes), ["b", "c", "d"]);
    }

    #[test]
    fn find_failures_accepts_renamed_id_only_if_group_passes() {
        assert!(find_failed_ids(&["t[1]"], &[], &[("t[2]", Passed)]).is_empty());
        assert_eq!(find_failed_ids(&["t[1]"], &[], &[("t[2]", Passed), ("t[3]", Failed)]), ["t[1]"]);
        assert_eq!(find_failed_ids(&["t[1]"], &[], &[("other[1]", Passed)]), ["t[1]"]);
        assert_eq!(find_failed_ids(&["t[1]"], &["t[2]"], &[("t[2]", Passed)]), ["t[1]"]);
        assert_eq!(find_failed_ids(&["t[1]"], &["t[2]"], &[("t[3]", Passed)]), ["t[1]"]);
    }

    #[test]
    fn pattern_requires_one_pass_and_no_failure() {
        let outcomes = [("T::a[1]", Passed), ("T::a[2]", Skipped), ("ab", Failed), ("c", Skipped)];
        assert_eq!(find_failed_ids(&["*", "*a", "*c", "*d"], &[], &outcomes), ["*", "*c", "*d"]);
        assert!(find_failed_ids(&["*"], &["ab"], &outcomes).is_empty());
    }

    #[test]
    fn parse_lines_replaces_lone_surrogate() {
        let report =
            Report::parse_lines(br#"{"unit":"a","name":"\ud83d\ude00 \ud800 \\ud800","outcome":"passed"}"#, true);
        assert_eq!(report.get_outcome("a::😀 \u{fffd} \\ud800"), Some(Passed));
    }
}

//! Relates the tests in the source to the ids that their framework reports.

use std::collections::HashMap;

use tranchelock_syntax::{
    Language, contains_phrase,
    paths::{SCRIPT_NAME, split_id},
};

use crate::interpreter::{Instance, WILDCARD};

/// An index of the test ids in one unit.
#[derive(Default)]
struct Unit<'a> {
    /// The ids by test name, both with and without the subtest or duplicate suffix.
    exact: HashMap<&'a str, Vec<&'a str>>,
    /// Each wildcard id, as the phrase after its `*` and the full id.
    patterns: Vec<(&'a str, &'a str)>,
}

pub struct TestIds<'a> {
    language: Language,
    units: HashMap<&'a str, Unit<'a>>,
}

fn matches_wildcards(pattern: &str, text: &str) -> bool {
    let mut parts = pattern.split(WILDCARD);
    let (first, last) = (parts.next().unwrap_or_default(), parts.next_back().unwrap_or_default());
    let middle = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    middle.and_then(|middle| parts.try_fold(middle, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

/// Formats the name that identifies `instance` within its unit.
pub fn format_name(instance: &Instance) -> String {
    let titles: Vec<_> = instance.titles.iter().map(String::as_str).filter(|title| !title.is_empty()).collect();
    if instance.titles.is_empty() { SCRIPT_NAME.into() } else { titles.join(" > ") }
}

impl<'a> TestIds<'a> {
    pub fn new(language: Language, ids: &'a [String]) -> Self {
        let mut units = HashMap::<_, Unit>::new();
        for (id, (unit, name)) in ids.iter().map(|id| (id, split_id(id))) {
            let unit = units.entry(unit).or_default();
            if let Some(phrase) = name.strip_prefix('*') {
                unit.patterns.push((phrase, id));
                continue;
            }
            let shortened = match language {
                Language::Go => name.split_once('/'),
                _ => name.rsplit_once(" #").filter(|(_, count)| count.parse::<u32>().is_ok()),
            };
            for name in [name].into_iter().chain(shortened.map(|(name, _)| name)) {
                unit.exact.entry(name).or_default().push(id);
            }
        }
        Self { language, units }
    }

    /// Returns the ids in `unit` that may belong to `instance`.
    pub fn find_ids(&self, unit: &str, instance: &Instance) -> Vec<&'a str> {
        let (Some(unit), name) = (self.units.get(unit), format_name(instance)) else { return Vec::new() };
        let mut ids: Vec<_> = match name.contains(WILDCARD) {
            true => unit
                .exact
                .iter()
                .filter(|(other, _)| matches_wildcards(&name, other))
                .flat_map(|(_, ids)| ids)
                .collect(),
            false => unit.exact.get(name.as_str()).into_iter().flatten().collect(),
        };
        let is_match = |phrase: &str| match self.language {
            Language::JavaScript => phrase.is_empty() || contains_phrase(&name, phrase),
            // Only tests that a pattern names exactly are guaranteed to be compiled.
            _ => name.rsplit("::").next() == Some(phrase),
        };
        if !instance.is_conditional {
            ids.extend(unit.patterns.iter().filter(|(phrase, _)| is_match(phrase)).map(|(_, id)| id));
        }
        ids.into_iter().copied().collect()
    }
}

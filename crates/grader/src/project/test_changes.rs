//! Syntactic diff between the private tests and the base's tests.

use std::collections::{BTreeSet, HashSet};

use tranchelock_archive::{Archive, Draft};
use tranchelock_syntax::{
    Source, contains_phrase,
    outline::{Outline, TestDefinition},
    paths::split_id,
    rust_items::extract_test_items,
};

use super::layout::Layout;
use crate::frameworks::Adapter;

/// A private file of test code.
pub struct ChangedFile {
    pub path: String,
    /// The definitions that are new or modified.
    pub tests: Vec<TestDefinition>,
    /// Whether helpers, fixtures or tables changed, which can affect any test.
    pub has_shared_changes: bool,
    /// Whether the base's version has code that this one lacks, and that a correct solution may therefore break.
    pub has_removals: bool,
    pub is_conditional: bool,
}

pub fn find_changed_files(layout: &Layout, base: &Archive, draft: &Draft) -> Vec<ChangedFile> {
    let compare = |path: &str, data: &[u8]| {
        let mut old_text = String::from_utf8_lossy(base.get_content(path).unwrap_or_default()).into_owned();
        if layout.is_shared(path) {
            old_text = extract_test_items(&Source::parse(path, old_text.as_bytes())?);
        }
        let (old_source, source) = (Source::parse(path, old_text.as_bytes())?, Source::parse(path, data)?);
        let (old, new) = (Outline::from_source(&old_source), Outline::from_source(&source));
        let old_tests: HashSet<_> = old.tests.iter().collect();
        let lines: HashSet<_> = source.text.lines().map(str::trim).collect();
        let is_import = |line: &str| ["import ", "from ", "use "].iter().any(|keyword| line.starts_with(keyword));
        Some(ChangedFile {
            path: path.into(),
            tests: new.tests.iter().filter(|test| !old_tests.contains(test)).cloned().collect(),
            is_conditional: new.is_conditional,
            has_shared_changes: old.shared_code != new.shared_code,
            has_removals: old_text
                .lines()
                .map(str::trim)
                .any(|line| !line.is_empty() && !is_import(line) && !lines.contains(line)),
        })
    };
    let sources = draft.archive().iter_files_under("tests/").filter(|file| layout.is_source(file.path));
    sources.filter_map(|file| compare(file.path, file.data)).collect()
}

/// The changed files, each with the unit that runs its tests.
pub struct TestChanges<'a>(pub Vec<(String, &'a ChangedFile)>);

impl<'a> TestChanges<'a> {
    pub fn new(adapter: &dyn Adapter, files: &'a [ChangedFile], units: &BTreeSet<&str>) -> Self {
        Self(files.iter().map(|file| (adapter.find_unit(&file.path, units), file)).collect())
    }

    pub fn list_files(&self, unit: &str) -> impl Iterator<Item = &ChangedFile> {
        self.0.iter().filter(move |(other, _)| other == unit).map(|(_, file)| *file)
    }

    /// Whether the test's own definition is new or modified.
    pub fn is_rewritten(&self, id: &str) -> bool {
        let (unit, name) = split_id(id);
        self.list_files(unit)
            .flat_map(|file| &file.tests)
            .any(|test| !test.name.is_empty() && contains_phrase(name, &test.name))
    }

    /// Whether the private version of the test may differ from the base's.
    pub fn is_affected(&self, adapter: &dyn Adapter, id: &str) -> bool {
        let runs_entire_unit = !adapter.get_conventions().selects_tests;
        self.is_rewritten(id) || self.list_files(split_id(id).0).any(|file| runs_entire_unit || file.has_shared_changes)
    }
}

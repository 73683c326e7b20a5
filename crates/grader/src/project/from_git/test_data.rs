//! Finds test data in source directories, where an agent could otherwise edit the expected values.

use std::collections::{BTreeSet, HashSet};

use aho_corasick::AhoCorasick;
use tranchelock_archive::Archive;
use tranchelock_syntax::{Source, rust_items::extract_test_items};

use crate::project::layout::{Layout, PathSet};

/// Returns the editable files that are in a fixture directory or referenced by a test, unless production code also
/// references them. A source file is matched by the name of its fixture directory.
pub fn find_test_data<'a>(layout: &Layout, fixtures: &PathSet, tree: &'a Archive) -> BTreeSet<&'a str> {
    let get_name = |path: &'a str| match layout.is_source(path) {
        true => path
            .match_indices('/')
            .map(|(end, _)| &path[..end])
            .find(|directory| fixtures.contains(&format!("{directory}/x"))),
        false => Some(path),
    };
    let editable = tree.iter_files().map(|file| file.path).filter(|path| layout.is_editable(path));
    let candidates: Vec<_> = editable.filter_map(|path| Some((path, get_name(path)?.rsplit('/').next()?))).collect();
    let names = Vec::from_iter(candidates.iter().map(|(_, name)| *name).collect::<BTreeSet<_>>());
    let Ok(searcher) = AhoCorasick::new(&names) else { return BTreeSet::new() };

    let (mut in_tests, mut in_production) = (HashSet::new(), HashSet::new());
    let list_references = |text: &[u8]| -> Vec<&str> {
        searcher.find_overlapping_iter(text).map(|pattern_match| names[pattern_match.pattern()]).collect()
    };
    for file in tree.iter_files().filter(|file| layout.is_source(file.path) && !layout.is_config(file.path)) {
        let mut references = list_references(file.data);
        if !layout.is_editable(file.path) || fixtures.contains(file.path) {
            in_tests.extend(references);
            continue;
        }
        let source =
            (layout.is_shared(file.path) && !references.is_empty()).then(|| Source::parse(file.path, file.data));
        for name in list_references(source.flatten().as_ref().map(extract_test_items).unwrap_or_default().as_bytes()) {
            if let Some(index) = references.iter().position(|other| *other == name) {
                references.swap_remove(index);
            }
            in_tests.insert(name);
        }
        in_production.extend(references);
    }
    let is_test_data = |(path, name): &(&str, &str)| {
        (fixtures.contains(path) || in_tests.contains(name)) && !in_production.contains(name)
    };
    candidates.into_iter().filter(is_test_data).map(|(path, _)| path).collect()
}

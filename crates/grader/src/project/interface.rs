//! Lists the new identifiers that the private tests use, which a submission must define in order to pass.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use tranchelock_archive::{Archive, Draft, File};
use tranchelock_syntax::{
    Language, Source,
    declarations::{Declaration, find_declarations},
    references::find_references,
    rust_items::{extract_test_items, find_imports, replace_test_items},
    split_words,
};

use super::{changes::Changes, layout::Layout};

/// Fragments of compiler and interpreter errors for an undefined name or a signature mismatch.
const UNRESOLVED_NAME_MESSAGES: [&str; 14] = [
    "has no attribute",
    "cannot import name",
    "No module named",
    "unexpected keyword argument",
    "positional argument",
    "is not a function",
    "is not a constructor",
    "does not provide an export",
    "undefined",
    "unknown field",
    "arguments in call to",
    "cannot find",
    "unresolved import",
    "no method named",
];

fn list_private_sources<'a>(layout: &Layout, draft: &'a Draft) -> impl Iterator<Item = Source<'a>> {
    draft
        .archive()
        .iter_files_under("tests/")
        .filter(|file| layout.is_source(file.path))
        .filter_map(|file| Source::parse(file.path, file.data))
}

/// Returns the file's declarations, except those in test items, whose names are private.
fn read_declarations(layout: &Layout, File { path, data, .. }: File) -> Vec<Declaration> {
    let Some(source) = Source::parse(path, data) else { return Vec::new() };
    if !layout.is_shared(path) || extract_test_items(&source).is_empty() {
        return find_declarations(&source);
    }
    let code = Source::parse(path, b"").map(|no_tests| replace_test_items(&source, &no_tests)).unwrap_or_default();
    Source::parse(path, code.as_bytes()).map(|source| find_declarations(&source)).unwrap_or_default()
}

/// Lists new Rust files that receive private unit tests, and that the submission must therefore create.
fn list_new_shared_files(layout: &Layout, base: &Archive, draft: &Draft) -> impl Iterator<Item = String> {
    let files = draft
        .archive()
        .iter_files_under("tests/")
        .filter(|file| layout.is_shared(file.path) && base.get_content(file.path).is_none());
    files.map(|file| format!("{}: a new module, to which unit tests are added", file.path))
}

/// Lists the names that Go test files declare. They share the package namespace, so a submission must avoid them.
fn list_reserved_names(layout: &Layout, base: &Archive, draft: &Draft) -> Vec<String> {
    let list_names = |file: File| {
        let source = Source::parse(file.path, file.data).filter(|source| source.language == Language::Go);
        let is_internal = |source: &Source| {
            !source.text.lines().any(|line| line.starts_with("package ") && line.trim_end().ends_with("_test"))
        };
        let declarations =
            source.filter(is_internal).iter().flat_map(find_declarations).collect::<Vec<_>>().into_iter();
        let is_helper =
            |name: &str| !["Test", "Benchmark", "Example", "Fuzz", "_"].iter().any(|prefix| name.starts_with(prefix));
        let top_level = declarations.filter(|declaration| {
            declaration.is_top_level && !declaration.signature.starts_with("func (") && is_helper(&declaration.name)
        });
        top_level.map(|declaration| declaration.name).collect::<BTreeSet<_>>()
    };
    let describe = |file: File| {
        let names = &list_names(file) - &base.get_file(file.path).map(list_names).unwrap_or_default();
        let directory = file.path.rsplit_once('/').map_or(".", |(directory, _)| directory);
        (!names.is_empty()).then(|| {
            format!(
                "{directory}: the tests declare these, so the package must not: {}",
                Vec::from_iter(names).join(", ")
            )
        })
    };
    draft.archive().iter_files_under("tests/").filter(|file| layout.is_source(file.path)).filter_map(describe).collect()
}

/// The reference's new imports, where private unit tests inherit them.
fn list_inherited_imports(layout: &Layout, base: &Archive, draft: &Draft, file: File) -> Vec<String> {
    let tests = draft.archive().get_content(&format!("tests/{}", file.path)).filter(|_| layout.is_shared(file.path));
    if !tests.is_some_and(|tests| String::from_utf8_lossy(tests).contains("super::*")) {
        return Vec::new();
    }
    let read_imports = |data| Source::parse(file.path, data).as_ref().map(find_imports).unwrap_or_default();
    let known = read_imports(base.get_content(file.path).unwrap_or_default());
    let imports = read_imports(file.data).into_iter().filter(|import| !known.contains(import));
    imports
        .map(|import| format!("{}: {import} (its tests may rely on this through `use super::*`)", file.path))
        .collect()
}

/// Lists the declarations that `reference` adds to `base` and whose names occur in a private test.
pub fn list_declared_names(layout: &Layout, base: &Archive, reference: &Changes, draft: &Draft) -> Vec<String> {
    let sources: Vec<_> = list_private_sources(layout, draft).collect();
    let words: HashSet<_> = sources.iter().flat_map(|source| split_words(source.text)).collect();
    let mut lines = Vec::from_iter(list_new_shared_files(layout, base, draft));
    for file in reference.list_written_files().filter(|file| layout.is_source(file.path)) {
        lines.extend(list_inherited_imports(layout, base, draft, file));
        let mut known: HashSet<_> =
            base.get_file(file.path).into_iter().flat_map(|old| read_declarations(layout, old)).collect();
        for declaration in read_declarations(layout, file) {
            let Declaration { name, container, signature, .. } = &declaration;
            // Calling a class calls its constructor, and operators call its special methods.
            let is_implicit = name == "constructor" || (name.starts_with("__") && name.ends_with("__"));
            let used_name = if is_implicit { container.as_ref() } else { Some(name) };
            let line = format!(
                "{}: {}{signature}",
                file.path,
                container.as_ref().map_or(String::new(), |name| format!("in {name}: "))
            );
            if used_name.is_some_and(|name| words.contains(name.as_str())) && known.insert(declaration) {
                lines.push(line);
            }
        }
    }
    [lines, list_reserved_names(layout, base, draft)].concat()
}

/// For a suite without a reference: lists the names that the private tests use, and that are absent from `base` or are
/// reported as unresolved in `base_log`.
pub fn list_referenced_names(layout: &Layout, base: &Archive, draft: &Draft, base_log: &str) -> Vec<String> {
    let mut references = BTreeMap::new();
    list_private_sources(layout, draft).for_each(|source| references.extend(find_references(&source)));
    let mut unknown: BTreeSet<_> = references.keys().map(String::as_str).collect();
    for file in base.iter_files().filter(|file| layout.is_source(file.path) && !layout.is_config(file.path)) {
        split_words(str::from_utf8(file.data).unwrap_or_default()).for_each(|word| _ = unknown.remove(word));
    }
    let error_lines =
        base_log.lines().filter(|line| UNRESOLVED_NAME_MESSAGES.iter().any(|message| line.contains(message)));
    unknown.extend(error_lines.flat_map(split_words).filter(|word| references.contains_key(*word)));
    let usages = unknown.into_iter().map(|name| references[name].clone());
    list_new_shared_files(layout, base, draft).chain(usages).chain(list_reserved_names(layout, base, draft)).collect()
}

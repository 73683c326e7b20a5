//! Extracts and replaces the inline unit tests of a Rust source file.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    ops::Range,
};

use tree_sitter::Node;

use super::{Source, collapse_whitespace, split_words};

/// The attributes before an item.
pub struct Attributes {
    /// The byte offset of the first attribute, or of the item if it has none.
    pub start: usize,
    /// Whether the item has a test attribute, such as `#[test]`, `#[tokio::test]` or `#[rstest]`.
    pub is_test: bool,
    /// Whether the item has `#[cfg(test)]` or `#[cfg(all(test, …))]`.
    pub is_test_only: bool,
}

/// Returns the attributes before `item`, nearest first, each with the last segment of its name.
pub fn list_attributes<'a, 't>(source: &Source<'a>, item: Node<'t>) -> Vec<(&'a str, Node<'t>)> {
    let preceding = std::iter::successors(item.prev_named_sibling(), Node::prev_named_sibling)
        .take_while(|node| node.kind() == "attribute_item" || node.kind().ends_with("comment"));
    let get_name =
        |attribute| source.get_text(attribute).split(['(', '=']).next().and_then(|path| split_words(path).last());
    preceding
        .filter(|node| node.kind() == "attribute_item")
        .map(|node| (get_name(node).unwrap_or_default(), node))
        .collect()
}

pub fn read_attributes(source: &Source, item: Node) -> Attributes {
    let mut attributes = Attributes { start: item.start_byte(), is_test: false, is_test_only: false };
    for (name, attribute) in list_attributes(source, item) {
        let text: String = source.get_text(attribute).split_whitespace().collect();
        attributes.start = attribute.start_byte();
        attributes.is_test |= matches!(name, "test" | "rstest" | "test_case" | "quickcheck");
        attributes.is_test_only |= requires_test(&text);
    }
    attributes
}

/// Whether the attribute, without whitespace, is a `cfg` that holds only in tests.
fn requires_test(attribute: &str) -> bool {
    let Some(operands) = attribute.strip_prefix("#[cfg(all(") else { return attribute == "#[cfg(test)]" };
    let mut depth = 0;
    let is_separator = |character: char| {
        depth += i32::from(character == '(') - i32::from(character == ')');
        (character == ',' && depth == 0) || depth < 0
    };
    operands.split(is_separator).any(|operand| operand == "test")
}

/// A module-level item that exists only in tests.
struct TestItem<'a> {
    /// The names of the enclosing inline modules.
    scope: Vec<&'a str>,
    /// Identifies the item within its scope.
    key: String,
    /// A test module or a test function, as opposed to a helper that other code may need.
    contains_tests: bool,
    range: Range<usize>,
}

#[derive(Default)]
struct TestItems<'a> {
    items: Vec<TestItem<'a>>,
    /// The byte offset of each inline module's closing brace.
    scope_ends: HashMap<Vec<&'a str>, usize>,
    /// The module paths of test modules that are in other files.
    external_modules: Vec<String>,
}

fn find_test_items<'a>(source: &Source<'a>) -> TestItems<'a> {
    let mut test_items = TestItems::default();
    source.walk_nodes(|node, ancestors| {
        if matches!(node.kind(), "source_file" | "declaration_list") {
            return true;
        }
        if node.kind().ends_with("attribute_item") || node.kind().ends_with("comment") {
            return false;
        }
        let modules = ancestors.iter().filter(|ancestor| ancestor.kind() == "mod_item");
        let mut scope: Vec<_> = modules.filter_map(|module| source.get_field(*module, "name")).collect();
        let (attributes, name) = (read_attributes(source, node), source.get_field(node, "name"));
        let module = name.filter(|_| node.kind() == "mod_item");
        let body = node.child_by_field_name("body");
        if attributes.is_test || attributes.is_test_only {
            if let Some(module) = module.filter(|_| body.is_none()) {
                test_items.external_modules.push([&scope[..], &[module]].concat().join("/"));
            }
            let header = &source.text[node.start_byte()..body.map_or(node.end_byte(), |body| body.start_byte())];
            let key = format!("{} {}", node.kind(), name.map_or_else(|| collapse_whitespace(header), String::from));
            let (contains_tests, range) = (attributes.is_test || module.is_some(), attributes.start..node.end_byte());
            test_items.items.push(TestItem { scope, key, contains_tests, range });
            return false;
        }
        // The depth limit keeps the cost of each item's scope constant.
        let Some((module, body)) = module.zip(body).filter(|_| scope.len() < 32) else { return false };
        scope.push(module);
        test_items.scope_ends.insert(scope, body.end_byte() - 1);
        true
    });
    test_items
}

fn wrap_in_modules(scope: &[&str], code: &str) -> String {
    scope.iter().rev().fold(code.to_owned(), |code, module| format!("mod {module} {{\n{code}\n}}"))
}

/// Returns only the test items of `source`, each wrapped in its enclosing inline modules.
pub fn extract_test_items(source: &Source) -> String {
    let items = find_test_items(source).items.into_iter();
    items.map(|item| wrap_in_modules(&item.scope, &source.text[item.range]) + "\n").collect()
}

/// The file's own `use` declarations, which its test modules get through `use super::*`.
pub fn find_imports(source: &Source) -> Vec<String> {
    let mut imports = Vec::new();
    source.walk_nodes(|node, ancestors| {
        imports.extend((node.kind() == "use_declaration").then(|| collapse_whitespace(source.get_text(node))));
        ancestors.is_empty()
    });
    imports
}

/// Returns the alternate path of a module file: `a/mod.rs` for `a.rs`, and vice versa.
pub fn get_alternate_module_path(path: &str) -> String {
    path.strip_suffix("/mod.rs")
        .map_or_else(|| format!("{}/mod.rs", path.trim_end_matches(".rs")), |module| format!("{module}.rs"))
}

/// The paths, without `.rs`, of the files that `#[cfg(test)] mod NAME;` in the file at `path` may refer to.
pub fn find_test_module_paths(path: &str, source: &Source) -> Vec<String> {
    let (directory, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    let directory = match name {
        "lib.rs" | "main.rs" | "mod.rs" => directory.to_owned(),
        _ => format!("{directory}{}/", name.trim_end_matches(".rs")),
    };
    find_test_items(source).external_modules.iter().map(|module| format!("{directory}{module}")).collect()
}

/// Returns `code` with its test items replaced by those of `tests`. Keeps test-only helpers that `tests` lacks.
pub fn replace_test_items(code: &Source, tests: &Source) -> String {
    let (existing, required) = (find_test_items(code), find_test_items(tests).items);
    let mut pending: BTreeMap<_, VecDeque<_>> = BTreeMap::new();
    for item in &required {
        pending.entry((&item.scope, &item.key)).or_default().push_back(&tests.text[item.range.clone()]);
    }
    let mut edits: Vec<(Range<usize>, String)> = Vec::new();
    for item in &existing.items {
        match pending.get_mut(&(&item.scope, &item.key)).and_then(VecDeque::pop_front) {
            Some(text) => edits.push((item.range.clone(), text.into())),
            None if item.contains_tests => {
                edits.push((extend_over_doc_comments(code.text, &item.range), String::new()))
            }
            None => {}
        }
    }
    for item in &required {
        let Some(text) = pending.get_mut(&(&item.scope, &item.key)).and_then(VecDeque::pop_front) else { continue };
        let depth = (0..=item.scope.len()).rfind(|&depth| existing.scope_ends.contains_key(&item.scope[..depth]));
        let end = depth.map_or(code.text.len(), |depth| existing.scope_ends[&item.scope[..depth]]);
        edits.push((end..end, format!("\n{}\n", wrap_in_modules(&item.scope[depth.unwrap_or(0)..], text))));
    }
    edits.sort_by_key(|(range, _)| range.start);
    let (mut result, mut position) = (String::new(), 0);
    for (range, text) in edits {
        result.extend([&code.text[position..range.start.max(position)], &text]);
        position = range.end;
    }
    result + &code.text[position..]
}

/// Extends `item` over its doc comments, since a dangling doc comment is a compile error.
fn extend_over_doc_comments(text: &str, item: &Range<usize>) -> Range<usize> {
    let mut start = item.start;
    while let before = text[..start].trim_end()
        && let line_start = before.rfind('\n').map_or(0, |newline| newline + 1)
        && before[line_start..].trim_start().starts_with("///")
    {
        start = line_start;
    }
    start..item.end
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOLVED: &str =
        "fn f() -> u8 { 2 }\nmod inner {\n#[test]\nfn t() {}\n}\n#[cfg(test)]\nmod tests { fn new() {} }\n";

    fn parse_source(text: &str) -> Source<'_> {
        Source::parse("lib.rs", text.as_bytes()).unwrap()
    }

    #[test]
    fn extract_omits_implementation() {
        let expected = "mod inner {\n#[test]\nfn t() {}\n}\n#[cfg(test)]\nmod tests { fn new() {} }\n";
        assert_eq!(extract_test_items(&parse_source(SOLVED)), expected);
    }

    #[test]
    fn replace_preserves_file_with_identical_tests() {
        assert_eq!(
            replace_test_items(&parse_source(SOLVED), &parse_source(&extract_test_items(&parse_source(SOLVED)))),
            SOLVED
        );
    }

    #[test]
    fn replace_removes_other_tests_and_keeps_helpers() {
        let code = "#[cfg(test)]\nfn clock() {}\nmod inner { }\n/// Mine.\n#[cfg(all(unix, test))]\nmod mine {}\n";
        let expected = "#[cfg(test)]\nfn clock() {}\nmod inner { \n#[test]\nfn t() {}\n}\n\n\n#[cfg(test)]\nmod tests { fn new() {} }\n";
        assert_eq!(replace_test_items(&parse_source(code), &parse_source(SOLVED)), expected);
    }

    #[test]
    fn extract_ignores_cfg_that_applies_outside_tests() {
        let code =
            "#[cfg(not(test))]\nmod a {}\n#[cfg(any(test, unix))]\nmod b {}\n#[cfg(all(unix, not(test)))]\nmod c {}";
        assert_eq!(extract_test_items(&parse_source(code)), "");
    }

    #[test]
    fn find_test_module_paths_follows_module_tree() {
        let source = parse_source("#[cfg(test)]\nmod checks;");
        assert_eq!(find_test_module_paths("src/lib.rs", &source), ["src/checks"]);
        assert_eq!(find_test_module_paths("src/parser.rs", &source), ["src/parser/checks"]);
    }
}

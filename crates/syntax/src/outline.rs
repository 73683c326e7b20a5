//! Splits a test file into its test definitions and the code that they share.

use std::ops::Range;

use tree_sitter::Node;

use super::{Language, Source, collapse_whitespace, rust_items};

/// Substrings that indicate that a test may be skipped.
const SKIP_MARKERS: [&str; 8] = ["skip", "Skip", "xfail", "expectedFailure", "#[ignore", "cfg(", ".todo", "//go:build"];
const IMPORT_KINDS: [&str; 6] = [
    "import_statement",
    "import_from_statement",
    "future_import_statement",
    "import_declaration",
    "use_declaration",
    "extern_crate_declaration",
];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TestDefinition {
    /// The function's name, or the title of a JavaScript test.
    pub name: String,
    /// The whole definition with its decorators or attributes, with whitespace collapsed.
    pub text: String,
}

impl TestDefinition {
    /// Whether every run that loads the file has a test with this name.
    pub fn is_unconditional(&self) -> bool {
        !self.name.contains(['%', '$', '\\']) && !has_skip_marker(&self.text)
    }
}

fn has_skip_marker(code: &str) -> bool {
    let code = code.replace("cfg(test)", "");
    SKIP_MARKERS.iter().any(|marker| code.contains(marker))
}

#[derive(Debug, Default)]
pub struct Outline {
    pub tests: Vec<TestDefinition>,
    /// The code outside tests, imports and comments, with whitespace collapsed.
    pub shared_code: String,
    /// Whether a condition on the file, or on a class or module in it, may keep its tests from running.
    pub is_conditional: bool,
}

impl Outline {
    pub fn from_source(source: &Source) -> Self {
        let (mut tests, mut shared_code, mut position) = (Vec::new(), String::new(), 0);
        // Attributes and the comments between them precede a Rust function as its siblings.
        let mut omitted: Vec<Range<usize>> = Vec::new();
        source.walk_nodes(|node, ancestors| {
            if let Some((name, range)) = match_test(source, node, ancestors) {
                tests
                    .push(TestDefinition { name: name.into(), text: collapse_whitespace(&source.text[range.clone()]) });
                omitted.truncate(omitted.partition_point(|earlier| earlier.start < range.start));
                omitted.push(range);
                return false;
            }
            let is_omitted = node.kind().ends_with("comment") || IMPORT_KINDS.contains(&node.kind());
            omitted.extend(is_omitted.then(|| node.byte_range()));
            !is_omitted
        });
        for range in omitted {
            shared_code.push_str(&source.text[position..range.start]);
            position = range.end;
        }
        shared_code.push_str(&source.text[position..]);
        // A Go build constraint is a comment before the package clause.
        let header = source.text.split_once("\npackage ").map_or("", |(header, _)| header);
        let is_conditional = has_skip_marker(&shared_code) || has_skip_marker(header);
        Self { tests, shared_code: collapse_whitespace(&shared_code), is_conditional }
    }
}

fn match_test<'a>(source: &Source<'a>, node: Node, ancestors: &[Node]) -> Option<(&'a str, Range<usize>)> {
    match (source.language, node.kind()) {
        (Language::Python, "function_definition") => {
            let name = source.get_field(node, "name").filter(|name| name.starts_with("test"))?;
            let outer = ancestors.last().filter(|parent| parent.kind() == "decorated_definition").unwrap_or(&node);
            let is_fixture = source.text[outer.start_byte()..node.start_byte()].contains("fixture(")
                || source.text[outer.start_byte()..node.start_byte()].trim_end().ends_with(".fixture");
            let is_collected = ancestors.iter().all(|ancestor| match ancestor.kind() {
                "class_definition" => {
                    source.get_field(*ancestor, "name").is_some_and(|name| name.starts_with("Test"))
                        || source.get_field(*ancestor, "superclasses").is_some_and(|bases| bases.contains("Test"))
                }
                kind => matches!(kind, "module" | "block" | "decorated_definition"),
            });
            (is_collected && !is_fixture).then(|| (name, outer.byte_range()))
        }
        (Language::Go, "function_declaration") => {
            let name = source.get_field(node, "name").filter(|name| name.starts_with("Test") && *name != "TestMain")?;
            Some((name, node.byte_range()))
        }
        (Language::Rust, "function_item") => {
            let attributes = rust_items::read_attributes(source, node);
            attributes.is_test.then_some((source.get_field(node, "name")?, attributes.start..node.end_byte()))
        }
        (Language::JavaScript, "call_expression") => {
            let callee = source.get_field(node, "function")?.split(['.', '(']).next()?;
            let title = node.child_by_field_name("arguments")?.named_child(0)?;
            let is_test = matches!(callee, "it" | "test") && matches!(title.kind(), "string" | "template_string");
            let title = source.get_text(title);
            // The statement's semicolon belongs to the test too.
            let outer = ancestors.last().filter(|parent| parent.kind() == "expression_statement").unwrap_or(&node);
            is_test.then_some((title.get(1..title.len().checked_sub(1)?)?, outer.byte_range()))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn from_source_separates_tests_from_shared_code() {
        for (path, text, names, shared_code) in [
            (
                "a.py",
                "import x\nN = 1 # one\n@pytest.fixture\ndef test_data(): pass\nclass TestT:\n  @mark\n  def test_a(s): pass\n",
                ["test_a"],
                "N = 1 @pytest.fixture def test_data(): pass class TestT:",
            ),
            (
                "a.go",
                "package a\nimport \"x\"\nfunc TestMain() {}\nfunc TestA() {}",
                ["TestA"],
                "package a func TestMain() {}",
            ),
            ("a.rs", "use x;\nfn help() {}\n#[tokio::test]\n// why\n#[other]\nfn a() {}", ["a"], "fn help() {}"),
            (
                "a.ts",
                "import x from 'x';\ndescribe('d', () => { it.each(rows)('a b', () => {}); });",
                ["a b"],
                "describe('d', () => { });",
            ),
        ] {
            let outline = Outline::from_source(&Source::parse(path, text.as_bytes()).unwrap());
            assert_eq!(outline.tests.iter().map(|test| test.name.as_str()).collect::<Vec<_>>(), names);
            assert_eq!(outline.shared_code, shared_code);
        }
    }
}

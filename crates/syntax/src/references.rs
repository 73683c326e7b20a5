//! The external names that a test file references, with their call signatures. Argument values are never included.

use std::collections::{BTreeMap, HashSet};

use tree_sitter::Node;

use super::{Source, declarations::find_declarations, split_words};

/// Receivers whose members belong to a test framework or a standard library.
const LIBRARY_ROOTS: &str = "pytest unittest mock monkeypatch expect assert require vi jest describe it test t testing \
    std core os sys io fmt re json math time bytes strings strconv errors reflect sort slices maps filepath";
const MEMBER_ACCESS_KINDS: [&str; 7] = [
    "attribute",
    "member_expression",
    "field_expression",
    "selector_expression",
    "scoped_identifier",
    "scoped_type_identifier",
    "qualified_type",
];
const OTHER_REFERENCE_KINDS: [&str; 9] = [
    "dotted_name",
    "import_specifier",
    "use_list",
    "keyword_argument",
    "composite_literal",
    "literal_element",
    "struct_expression",
    "field_initializer",
    "object_pattern",
];

/// Maps each name to its longest call signature, such as `parse(_, strict=_)`, or to itself if it is never called.
pub fn find_references(source: &Source) -> BTreeMap<String, String> {
    let declared: HashSet<_> = find_declarations(source).into_iter().map(|declaration| declaration.name).collect();
    let mut references = BTreeMap::<String, String>::new();
    source.walk_nodes(|node, ancestors| {
        let name = source.get_text(node);
        if node.child_count() == 0
            && node.kind().contains("identifier")
            && !declared.contains(name)
            && let Some(usage) = describe_usage(source, node, ancestors)
        {
            let longest_usage = references.entry(name.into()).or_default();
            if usage.len() > longest_usage.len() {
                *longest_usage = usage;
            }
        }
        true
    });
    references
}

fn describe_usage(source: &Source, node: Node, ancestors: &[Node]) -> Option<String> {
    let (name, (parent, outer)) = (source.get_text(node), ancestors.split_last()?);
    let is_member = MEMBER_ACCESS_KINDS.contains(&parent.kind()) && parent.end_byte() == node.end_byte();
    let (callee, call) = if is_member { (*parent, outer.last()?) } else { (node, parent) };
    let root = split_words(source.get_text(callee)).next()?;
    if LIBRARY_ROOTS.split(' ').any(|library_root| library_root == root)
        || name.starts_with("assert")
        || (is_member && name == "unwrap")
    {
        return None;
    }
    let is_callee = call.start_byte() == callee.start_byte() || call.kind() == "new_expression";
    // Rust's macro arguments are parsed as tokens only.
    let tokens =
        node.next_named_sibling().filter(|next| next.kind() == "token_tree" && next.start_byte() == node.end_byte());
    let arguments: Vec<_> = match (call.child_by_field_name("arguments").filter(|_| is_callee), tokens) {
        (Some(list), _) => {
            let describe = |argument: Node| match source.get_field(argument, "name") {
                Some(keyword) if argument.kind() == "keyword_argument" => format!("{keyword}=_"),
                _ => "_".into(),
            };
            list.named_children(&mut list.walk()).filter(|child| !child.is_extra()).map(describe).collect()
        }
        (None, Some(tokens)) => {
            let comma_count = tokens.children(&mut tokens.walk()).filter(|token| token.kind() == ",").count();
            vec!["_".into(); comma_count + usize::from(tokens.child_count() > 2)]
        }
        (None, None) => {
            let is_path = source.text[..node.start_byte()].ends_with("::");
            // Go's constants and variables of the same package are bare identifiers.
            let is_constant = name.starts_with(char::is_uppercase);
            let is_reference = is_member || is_path || is_constant || OTHER_REFERENCE_KINDS.contains(&parent.kind());
            return is_reference.then(|| name.into());
        }
    };
    Some(format!("{name}({})", arguments.join(", ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn find_references_omits_argument_values() {
        for (path, text, expected) in [
            (
                "a.py",
                "def test_a():\n  with pytest.raises(x): lib.parse('secret', strict=7)",
                &["parse(_, strict=_)", "strict"][..],
            ),
            ("a.js", "it('a', () => expect(parse('secret').size).toBe(7))", &["parse(_)", "size"]),
            ("a.rs", "#[test]\nfn a() { assert_eq!(parse(\"secret\", 1), 7); }", &["parse(_, _)"]),
            (
                "a.go",
                "package a\nfunc TestA(t *testing.T) { if parse(7) != ErrX { t.Fatal() } }",
                &["ErrX", "parse(_)"],
            ),
        ] {
            let references = find_references(&Source::parse(path, text.as_bytes()).unwrap());
            assert_eq!(references.values().collect::<Vec<_>>(), expected);
        }
    }
}

//! Snapshots of plain data. Their text is close enough to JavaScript to be parsed as such.

use std::sync::LazyLock;

use regex::Regex;
use tranchelock_syntax::{Language, Source};

use super::JavaScript;
use crate::{
    ir::{Kind, Node, Snapshots},
    languages::{
        literals::{strip_delimiters, unescape_string},
        lowering::{Context, Lowering, list_children, list_descendants},
    },
    value::Value,
};

/// The `Object` and `Array` prefixes that jest printed before version 29.
static TYPE_PREFIX: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)(?:Object|Array) ([\[{](?:[\]}],?)?)$").expect("a valid pattern"));

pub fn get_path(test_path: &str) -> String {
    let (directory, name) = test_path.split_at(test_path.rfind('/').map_or(0, |slash| slash + 1));
    format!("{directory}__snapshots__/{name}.snap")
}

fn read_constant(node: &Node) -> Option<Value> {
    match &node.kind {
        Kind::Literal(value) => Some(value.clone()),
        Kind::Compound(shape) => {
            Some(Value::collect(*shape, node.children.iter().map(read_constant).collect::<Option<Vec<_>>>()?))
        }
        _ => None,
    }
}

impl JavaScript<'_> {
    pub(super) fn parse_snapshot_file(&self, text: &str) -> Snapshots {
        let source = Source::parse("snapshots.js", text.as_bytes());
        let strings = source.iter().flat_map(|source| list_descendants(source.get_root(), &["template_string"]));
        let strings: Vec<_> = strings.map(|string| &text[string.byte_range()]).collect();
        let parse = |[key, snapshot]: &[&str; 2]| {
            Some((
                unescape_string(strip_delimiters(key), Language::JavaScript)?.replace(" > ", " "),
                self.parse_snapshot(snapshot)?,
            ))
        };
        Snapshots {
            id: self.create_unknown_node().id,
            values: strings.as_chunks().0.iter().filter_map(parse).collect(),
        }
    }

    /// Parses the template literal `literal`. Returns `None` unless it contains plain data.
    pub(super) fn parse_snapshot(&self, literal: &str) -> Option<Value> {
        let text = unescape_string(strip_delimiters(literal), Language::JavaScript)?;
        // An inline snapshot is indented like the code around it.
        let indentation =
            text.strip_prefix('\n').map_or(0, |rest| rest.len() - rest.trim_start_matches([' ', '\t']).len());
        let lines: Vec<_> = text.trim().split('\n').collect();
        let rest = lines[1..].iter().map(|line| line.get(indentation..).unwrap_or_default());
        let text = lines[..1].iter().copied().chain(rest).collect::<Vec<_>>().join("\n");
        // Whether quotes and backslashes in a string are escaped depends on the version.
        if text.contains('\\') {
            return None;
        }
        if text.len() > 1 && text.starts_with('"') && text.ends_with('"') {
            return Some(strip_delimiters(&text).into());
        }
        let text = format!("({})", TYPE_PREFIX.replace_all(&text, "$1"));
        let source = Source::parse("snapshot.js", text.as_bytes()).filter(|source| !source.get_root().has_error())?;
        let context = Context { text: &text, source: &source, ..self.context };
        let lowering = JavaScript {
            context,
            imports: self.imports,
            assert_names: Default::default(),
            declared_functions: Default::default(),
            snapshots: None,
        };
        // A serializer may print a value as an identifier or a regular expression, neither of which is plain data.
        let is_plain = |node: &Node| !node.contains(&|part| matches!(part.kind, Kind::Literal(Value::Pattern(_))));
        let statement = list_children(source.get_root()).pop().filter(|_| !lowering.is_too_deep())?;
        read_constant(&Some(lowering.lower(statement)).filter(is_plain)?)
    }
}

//! Source code analysis for the grader, based on tree-sitter.

pub mod declarations;
pub mod outline;
pub mod paths;
pub mod references;
pub mod rust_items;

use std::{
    ops::ControlFlow,
    time::{Duration, Instant},
};

pub use tree_sitter::Node;
use tree_sitter::{ParseOptions, ParseState, Parser, Tree};

/// Larger files are assumed to be generated or minified, and are not parsed.
const MAX_SOURCE_BYTES: usize = 4 << 20;
/// Recovering from many syntax errors can take quadratic time.
const PARSE_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Python,
    /// JavaScript or TypeScript.
    JavaScript,
    Rust,
    Go,
}

/// A parsed file. Parsing tolerates syntax errors.
pub struct Source<'a> {
    pub language: Language,
    pub text: &'a str,
    tree: Tree,
}

impl<'a> Source<'a> {
    /// Returns `None` unless `data` is UTF-8 in a supported language, within `MAX_SOURCE_BYTES` and `PARSE_TIMEOUT`.
    pub fn parse(path: &str, data: &'a [u8]) -> Option<Self> {
        let (language, grammar) = match path.rsplit_once('.')?.1 {
            "py" => (Language::Python, tree_sitter_python::LANGUAGE),
            "js" | "mjs" | "cjs" | "jsx" => (Language::JavaScript, tree_sitter_javascript::LANGUAGE),
            "ts" | "mts" | "cts" => (Language::JavaScript, tree_sitter_typescript::LANGUAGE_TYPESCRIPT),
            "tsx" => (Language::JavaScript, tree_sitter_typescript::LANGUAGE_TSX),
            "rs" => (Language::Rust, tree_sitter_rust::LANGUAGE),
            "go" => (Language::Go, tree_sitter_go::LANGUAGE),
            _ => return None,
        };
        let text = str::from_utf8(data).ok().filter(|text| text.len() <= MAX_SOURCE_BYTES)?;
        let mut parser = Parser::new();
        parser.set_language(&grammar.into()).ok()?;
        let deadline = Instant::now() + PARSE_TIMEOUT;
        let mut check_deadline =
            |_: &ParseState| if Instant::now() < deadline { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
        let options = ParseOptions::new().progress_callback(&mut check_deadline);
        let tree =
            parser.parse_with_options(&mut |offset, _| data.get(offset..).unwrap_or_default(), None, Some(options))?;
        Some(Self { language, text, tree })
    }

    pub fn get_root(&self) -> Node<'_> {
        self.tree.root_node()
    }

    pub fn get_text(&self, node: Node) -> &'a str {
        &self.text[node.byte_range()]
    }

    pub fn get_field(&self, node: Node, field: &str) -> Option<&'a str> {
        Some(self.get_text(node.child_by_field_name(field)?))
    }

    /// Visits named nodes in source order, with their ancestors from the root down. `visit` returns whether to descend.
    pub fn walk_nodes<'t>(&'t self, mut visit: impl FnMut(Node<'t>, &[Node<'t>]) -> bool) {
        let (mut cursor, mut ancestors) = (self.tree.walk(), Vec::new());
        loop {
            let node = cursor.node();
            if node.is_named() && visit(node, &ancestors) && cursor.goto_first_child() {
                ancestors.push(node);
                continue;
            }
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return;
                }
                ancestors.pop();
            }
        }
    }
}

/// Returns each sequence of identifier characters in `text`, including those in strings and comments.
pub fn split_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !is_word_character(character)).filter(|word| !word.is_empty())
}

/// Whether `phrase` occurs in `text` other than as part of a longer identifier.
pub fn contains_phrase(text: &str, phrase: &str) -> bool {
    text.match_indices(phrase).any(|(start, _)| {
        !text[..start].ends_with(is_word_character) && !text[start + phrase.len()..].starts_with(is_word_character)
    })
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_' || character == '$'
}

pub fn collapse_whitespace(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

//! Rates expected values by whether the work can read or guess them.

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap, HashSet},
    sync::LazyLock,
};

use regex::Regex;
use serde::Deserialize;

use crate::{
    ir::{Kind, Node, NodeId},
    value::{Shape, Term, Value},
};

/// Integers up to this magnitude are trivial to guess.
const MAX_TRIVIAL_NUMBER: f64 = 2.0;
/// Most shorter numbers occur somewhere in any repository, so an occurrence leaks nothing.
const MIN_PUBLIC_NUMBER_LENGTH: usize = 4;
const MIN_WORD_LENGTH: usize = 3;
/// Matches the non-literal syntax of a regular expression.
static PATTERN_SYNTAX: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\(\?[\w-]*:|\[+(\\.|[^\]])*\]+|\{[\d,]*\}|\\.|[^\w ]").expect("a valid pattern"));
static TYPE_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(\w*Error|bigint|boolean|function|number|object|string|symbol|undefined)$").expect("a valid pattern")
});
static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)\b\d[\d_]*(\.\d+)?").expect("a valid pattern"));

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Only the native run checks the test, so work that controls the test process can pass it.
    #[default]
    Unprotected,
    /// The test is blinded, but its expected values can be guessed.
    Weak,
    /// The test has a blinded expected value that is neither public nor in the blinded files.
    Protected,
}

/// The protection rating of one test in the blinded run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Rating {
    /// The maximum level of the test's assertions.
    pub level: Level,
    /// The `path:line` of each of its assertions that only the native run checks.
    pub unblinded_assertions: BTreeSet<String>,
}

impl Rating {
    /// Combines the ratings of two tests that share an id. `select_level` is `Level::min` or `Level::max`.
    pub fn merge(mut self, other: &Self, select_level: fn(Level, Level) -> Level) -> Self {
        self.unblinded_assertions.extend(other.unblinded_assertions.iter().cloned());
        Self { level: select_level(self.level, other.level), ..self }
    }
}

pub struct Visibility<'a> {
    visible_nodes: &'a HashSet<NodeId>,
    texts: [&'a str; 2],
    numbers: HashSet<String>,
    search_cache: RefCell<HashMap<String, bool>>,
}

/// Appends the canonical form of each visible literal under `node` to `text`, such as `255` for `0xff`.
pub fn append_visible_literals(node: &Node, visible_nodes: &HashSet<NodeId>, text: &mut String) {
    if let Kind::Literal(value) = &node.kind
        && visible_nodes.contains(&node.id)
    {
        text.extend(["\n".into(), value.to_text().unwrap_or_else(|| value.to_string())]);
    }
    node.children.iter().for_each(|child| append_visible_literals(child, visible_nodes, text));
}

impl<'a> Visibility<'a> {
    pub fn new(visible_nodes: &'a HashSet<NodeId>, blinded_text: &'a str, public_text: &'a str) -> Self {
        let public_numbers = NUMBER.find_iter(public_text).filter(|number| number.len() >= MIN_PUBLIC_NUMBER_LENGTH);
        let numbers =
            NUMBER.find_iter(blinded_text).chain(public_numbers).map(|number| number.as_str().replace('_', ""));
        Self {
            visible_nodes,
            texts: [blinded_text, public_text],
            numbers: numbers.collect(),
            search_cache: RefCell::default(),
        }
    }

    /// Returns the protection level of the expected `term`. `is_removed` is the default if `term.sources` is empty.
    pub fn rate_term(&self, term: &Term, is_removed: bool) -> Level {
        let is_removed = match &term.sources[..] {
            [] => is_removed,
            sources => sources.iter().any(|id| !self.visible_nodes.contains(id)),
        };
        let own_level = if is_removed { Level::Weak } else { Level::Unprotected };
        match &term.value {
            Value::Unknown | Value::Function(_) => Level::Unprotected,
            // A field's name is not an expected value.
            Value::Compound(Shape::Entry, pair) => {
                pair.last().map_or(own_level, |item| self.rate_term(item, is_removed))
            }
            Value::Compound(_, items) => {
                items.iter().map(|item| self.rate_term(item, is_removed)).fold(own_level, Level::max)
            }
            leaf if is_removed && self.is_hidden(leaf) => Level::Protected,
            _ => own_level,
        }
    }

    /// Whether the string or pattern `value` has a hidden word. Numbers do not count: a string can list them all.
    pub fn has_hidden_word(&self, value: &Value) -> bool {
        let (Value::Text(text) | Value::Pattern(text)) = value else { return true };
        text.split(|character: char| !character.is_alphabetic())
            .any(|word| word.len() >= MIN_WORD_LENGTH && self.is_hidden(&word.into()))
    }

    fn is_hidden(&self, leaf: &Value) -> bool {
        if let Value::Pattern(pattern) = leaf {
            let literal_parts = PATTERN_SYNTAX.split(pattern).filter(|part| part.len() >= MIN_WORD_LENGTH);
            return literal_parts.map(Value::from).any(|part| self.is_hidden(&part));
        }
        if let Some(text) = leaf.as_text().map(str::trim).filter(|text| !TYPE_NAME.is_match(text)) {
            let representations = [text.into(), text.escape_debug().to_string(), text.replace('\n', "\\n")];
            let mut search_cache = self.search_cache.borrow_mut();
            let is_absent =
                |representation: &String| self.texts.iter().all(|visible| !visible.contains(representation));
            return text.chars().count() > 1
                && *search_cache.entry(text.into()).or_insert_with(|| representations.iter().all(is_absent));
        }
        leaf.as_float().map(f64::abs).is_some_and(|number| {
            let is_trivial = !number.is_finite() || (number <= MAX_TRIVIAL_NUMBER && number.fract() == 0.0);
            !is_trivial && [number.to_string(), format!("{number:?}")].iter().all(|text| !self.numbers.contains(text))
        })
    }
}

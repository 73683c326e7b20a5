//! Interprets test definitions, and stores the result of each test instance.

use std::{collections::BTreeSet, mem, sync::LazyLock};

use regex::{Captures, Regex};

use super::{Interpreter, scopes::ScopeId};
use crate::{
    facts::Fact,
    ir::{CallSite, Node, Role, Snapshots, TestDefinition},
    levels::{Level, Rating},
    value::{Shape, Term, Value},
};

/// Matches any substring in a title pattern.
pub const WILDCARD: char = '\u{e000}';
/// Frameworks shorten longer values in a title.
const MAX_TITLE_VALUE_LENGTH: usize = 20;
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"%[a-zO#$%]|\$[\w.#]+").expect("a valid pattern"));

/// One execution of a test. A file's top-level code is also an instance, with empty `titles`.
#[derive(Clone, Default)]
pub struct Instance {
    pub file_index: usize,
    /// The titles of the enclosing suites, followed by the test's title.
    pub titles: Vec<String>,
    /// The labels of the enclosing tests and its own, as the observers write them.
    pub context: String,
    pub is_conditional: bool,
    pub rating: Rating,
    /// The locations of the assertions in the hooks that apply to nested tests.
    pub hook_assertions: BTreeSet<String>,
    /// The failure message of the first assertion that the recorded values do not satisfy.
    pub failure: Option<String>,
}

impl Instance {
    pub(super) fn record_failure(&mut self, describe: impl FnOnce() -> String) {
        self.failure.get_or_insert_with(describe);
    }
}

/// Returns a pattern for the title that jest and vitest format from `title` and a row's `arguments`.
fn format_title(title: &str, arguments: &[Term]) -> String {
    let mut remaining = arguments.iter();
    let replace = |placeholder: &Captures| {
        let argument = match placeholder[0].split_at(1) {
            ("%", "%" | "#" | "$") => None,
            ("%", format) => remaining.next().filter(|argument| format == "s" || argument.value.as_text().is_none()),
            (_, name) => arguments.first().and_then(|row| row.value.get_member(name)),
        };
        let is_plain = |text: &String| {
            text.len() <= MAX_TITLE_VALUE_LENGTH && text.chars().all(|c| c.is_ascii_alphanumeric() || c == ' ')
        };
        let text = argument.and_then(|argument| argument.value.to_text()).filter(is_plain);
        format!("{WILDCARD}{}{WILDCARD}", text.unwrap_or_default())
    };
    PLACEHOLDER.replace_all(title, replace).into_owned()
}

impl<'a> Interpreter<'a> {
    pub(super) fn run_test(&mut self, node: &'a Node, definition: &TestDefinition, scope: ScopeId) {
        self.state.is_evaluating_title = true;
        let title = self.evaluate_node(&node.children[0], scope).value.to_text().unwrap_or(WILDCARD.into());
        self.state.is_evaluating_title = false;
        let function = self.evaluate_node(&node.children[1], scope);
        // An unknown number of executions would shift the start counts in the contexts of later ones.
        let is_replayable = self.is_replayable(node);
        let Some(table) = node.children.get(2).map(|table| self.evaluate_node(table, scope)) else {
            return match is_replayable {
                true => self.run_instance(definition, title, &function, &[]),
                false => self.mark_term_escaped(&function),
            };
        };
        if !is_replayable || table.value.get_shape() != Some(Shape::List) {
            self.add_fact(node.id, Fact::Native);
            return [table, function].iter().for_each(|term| self.mark_term_escaped(term));
        }
        let rows = table.value.get_items();
        let is_list = |row: &Term| matches!(row.value, Value::Unknown | Value::Compound(Shape::List, _));
        let spreads_rows = definition.spreads_rows && rows.iter().all(is_list);
        self.mark_term_traversed(&table);
        for row in rows {
            self.mark_term_traversed(row);
            let arguments = if spreads_rows { row.value.get_items() } else { std::slice::from_ref(row) };
            self.run_instance(definition, format_title(&title, arguments), &function, arguments);
        }
    }

    pub(super) fn run_hook(&mut self, node: &'a Node, scope: ScopeId) {
        let outer = mem::take(&mut self.current.rating.unblinded_assertions);
        self.run_opaque_nodes(&node.children, scope);
        let locations = mem::replace(&mut self.current.rating.unblinded_assertions, outer);
        self.current.hook_assertions.extend(locations);
    }

    /// Adds `location` to the current test's assertions that only the native run checks.
    pub(super) fn add_unblinded_assertion(&mut self, location: Option<&String>) {
        self.current.rating.unblinded_assertions.extend(location.filter(|_| self.visibility.is_some()).cloned());
    }

    /// Calls `add_unblinded_assertion` if `node`, which the interpreter does not follow, asserts or calls a helper that does.
    pub(super) fn add_unblinded_call(&mut self, node: &Node) {
        let is_asserting = |site: &&CallSite| {
            site.is_assertion || site.callee_names.iter().any(|name| self.asserting_names.contains(name))
        };
        self.add_unblinded_assertion(node.call_site.as_deref().filter(is_asserting).map(|site| &site.location));
    }

    /// Increments the counter for `key`, and returns its previous value.
    fn increment_counter(&mut self, key: String) -> usize {
        *self.counters.entry(key).and_modify(|count| *count += 1).or_insert(0)
    }

    fn run_instance(&mut self, definition: &TestDefinition, title: String, function: &Term, arguments: &[Term]) {
        let path = [&self.current.context, "/", &definition.label].concat();
        let context = match self.increment_counter(path.clone()) {
            0 => path,
            count => format!("{path}#{count:02}"),
        };
        let instance = Instance {
            file_index: self.current.file_index,
            titles: [&self.current.titles[..], &[title]].concat(),
            context,
            is_conditional: definition.is_conditional,
            rating: Rating { level: Level::Unprotected, unblinded_assertions: self.current.hook_assertions.clone() },
            hook_assertions: self.current.hook_assertions.clone(),
            ..Instance::default()
        };
        let (outer, state) = (mem::replace(&mut self.current, instance), self.state);
        self.call_function(function, arguments);
        let mut instance = mem::replace(&mut self.current, outer);
        self.state = state;
        if state.is_conditional && definition.role != Role::Subtest {
            instance.rating.level = Level::Unprotected;
        }
        // A subtest's failure and rating propagate to the enclosing test.
        if !self.current.titles.is_empty() {
            self.raise_level(instance.rating.level);
            self.current.rating.unblinded_assertions.extend(instance.rating.unblinded_assertions.iter().cloned());
            self.current.failure = self.current.failure.take().or_else(|| instance.failure.clone());
        }
        self.instances.extend((definition.role == Role::Test).then_some(instance));
    }

    pub(super) fn read_snapshot(&mut self, node: &Node, snapshots: &Snapshots) -> Option<Term> {
        if !self.state.is_certain() {
            self.add_fact(snapshots.id, Fact::Volatile);
        }
        let title = self.current.titles.join(" ").replace(" > ", " ");
        let count = self.increment_counter(format!("{} {title}", snapshots.id)) + 1;
        let value = snapshots
            .values
            .get(&format!("{title} {count}"))
            .filter(|_| !self.facts.has_fact(snapshots.id, Fact::Volatile))?;
        Some(Term { value: value.clone(), sources: [node.id].into() })
    }
}

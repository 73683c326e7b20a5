//! Runs the tests without the work. Constants have their values, and all else is unknown.
//!
//! Without observations it takes every path that depends on the work, and adds to the [`Facts`]. With them it takes the
//! path that the blinded run recorded, and checks each assertion.

mod assertions;
mod control;
mod instances;
mod scopes;

use std::collections::{HashMap, HashSet};

pub use self::instances::{Instance, WILDCARD};
use tranchelock_syntax::paths::get_file_name;

use self::scopes::{Scope, ScopeId};
use crate::{
    ReadFile,
    comparison::Comparer,
    facts::{Fact, Facts},
    ir::{Exit, File, Kind, Node, NodeId},
    languages::normalize_path,
    levels::{Level, Visibility},
    observations::Observations,
    operations::Operation,
    value::{Shape, Term, Value},
};

const MAX_STEP_COUNT: usize = 2_000_000;
/// The maximum nesting of expressions and calls, which keeps the interpreter within a thread's default stack.
const MAX_DEPTH: usize = 300;
/// Lower than the observers' depth limit, since their encoding adds nesting levels.
const MAX_VALUE_DEPTH: usize = 16;

/// The control flow state, relative to code that depends on the work.
#[derive(Clone, Copy, Default)]
struct State {
    /// The judge cannot tell whether or how often this code runs.
    is_uncertain: bool,
    /// The current code runs only if the work takes a recorded branch.
    is_conditional: bool,
    /// The work can skip the current code through an earlier recorded branch.
    is_avoidable: bool,
    /// The current expression is evaluated only as a test title, so its values do not escape.
    is_evaluating_title: bool,
    /// The id of the current function call.
    activation: usize,
    /// The id of the current region, which changes wherever code may be skipped or repeated.
    region: usize,
    exit: Option<Exit>,
    /// The pending early exit from a recorded branch, if any.
    possible_exit: Option<Exit>,
    /// The pending early exit from code that the judge cannot prove to run, if any.
    uncertain_exit: Option<Exit>,
}

impl State {
    fn is_certain(&self) -> bool {
        !self.is_uncertain && self.uncertain_exit.is_none()
    }
}

struct Closure<'a> {
    node: &'a Node,
    scope: ScopeId,
    /// The test context in which the closure last escaped. Only a rating pass reruns it per context.
    escape_context: Option<String>,
}

pub struct Interpreter<'a> {
    files: &'a [File],
    read_file: &'a ReadFile<'a>,
    comparer: Comparer,
    pub facts: Facts,
    pub observations: Option<Observations<'a>>,
    pub visibility: Option<&'a Visibility<'a>>,
    /// The names of the test-side helpers that assert. Empty unless this run rates the tests.
    pub asserting_names: HashSet<String>,
    /// Maps each reached assertion to whether any of its executions had an expected value.
    pub assertions: HashMap<NodeId, bool>,
    /// The assertions that no work could satisfy, which indicates an unmodelled mutation of a variable.
    pub contradictions: Vec<NodeId>,
    pub instances: Vec<Instance>,
    /// The last path component of each escaped string, since the work may use it as a path.
    escaped_file_names: HashSet<String>,
    state: State,
    scopes: Vec<Scope>,
    modules: HashMap<&'a str, ScopeId>,
    closures: Vec<Closure<'a>>,
    active_functions: HashSet<NodeId>,
    current: Instance,
    /// The file whose top-level code first reached each site.
    top_level_callers: HashMap<NodeId, usize>,
    /// The start count of each test and the snapshot count, per context.
    counters: HashMap<String, usize>,
    pub step_count: usize,
    depth: usize,
}

impl<'a> Interpreter<'a> {
    pub fn new(files: &'a [File], read_file: &'a ReadFile<'a>, comparer: Comparer, facts: Facts) -> Self {
        Self {
            files,
            read_file,
            comparer,
            facts,
            observations: None,
            visibility: None,
            asserting_names: HashSet::new(),
            assertions: HashMap::new(),
            contradictions: Vec::new(),
            instances: Vec::new(),
            escaped_file_names: HashSet::new(),
            state: State::default(),
            scopes: vec![Scope::default()],
            modules: HashMap::new(),
            closures: Vec::new(),
            active_functions: HashSet::new(),
            current: Instance::default(),
            top_level_callers: HashMap::new(),
            counters: HashMap::new(),
            step_count: 0,
            depth: 0,
        }
    }

    /// Interprets all files. Returns `false` if `MAX_STEP_COUNT` or `MAX_DEPTH` was exceeded.
    pub fn run(&mut self) -> bool {
        self.files.iter().for_each(|file| _ = self.load_module(&file.module));
        for (path, id) in self.facts.files.clone() {
            if path.rsplit('/').take(2).any(|name| self.escaped_file_names.contains(name)) {
                self.add_fact(id, Fact::Escaped);
            }
        }
        self.step_count <= MAX_STEP_COUNT
    }

    fn add_fact(&mut self, id: NodeId, fact: Fact) {
        // Facts are frozen during a replay, which must read the records exactly as the blinded files write them.
        if self.observations.is_none() && (!self.state.is_evaluating_title || fact == Fact::Evaluated) {
            self.facts.add_fact(id, fact);
        }
    }

    fn raise_level(&mut self, level: Level) {
        if !self.state.is_avoidable && self.state.possible_exit.is_none() {
            self.current.rating.level = self.current.rating.level.max(level);
        }
    }

    /// Marks `term` as escaped: the work may read, mutate or call it.
    fn mark_term_escaped(&mut self, term: &Term) {
        self.step_count += 1;
        if self.observations.is_some() || self.state.is_evaluating_title || self.step_count > MAX_STEP_COUNT {
            return;
        }
        term.sources.iter().for_each(|id| self.add_fact(*id, Fact::Escaped));
        self.escaped_file_names.extend(
            term.value
                .as_text()
                .filter(|text| text.len() < 256)
                .map(|text| get_file_name(text.trim_end_matches('/')).into()),
        );
        term.value.get_items().iter().for_each(|item| self.mark_term_escaped(item));
        let Value::Function(index) = term.value else { return };
        let context = self.visibility.map(|_| self.current.context.clone()).unwrap_or_default();
        if self.closures[index].escape_context.replace(context.clone()) != Some(context) {
            self.run_uncertain_region(|this| this.run_function(index, &[]));
        }
    }

    fn mark_term_traversed(&mut self, term: &Term) {
        if term.value.get_shape().is_some() {
            term.sources.iter().for_each(|id| self.add_fact(*id, Fact::Traversed));
        }
    }

    fn evaluate_nodes(&mut self, nodes: &'a [Node], scope: ScopeId) -> Vec<Term> {
        nodes.iter().map(|node| self.evaluate_node(node, scope)).collect()
    }

    fn evaluate_escaping_node(&mut self, node: &'a Node, scope: ScopeId) -> Term {
        let term = self.evaluate_node(node, scope);
        self.mark_term_escaped(&term);
        term
    }

    fn evaluate_node(&mut self, node: &'a Node, scope: ScopeId) -> Term {
        self.step_count += if self.depth > MAX_DEPTH { MAX_STEP_COUNT } else { 1 };
        if self.step_count > MAX_STEP_COUNT {
            return Term::default();
        }
        // These three kinds report themselves, if the interpreter turns out not to follow them.
        if !matches!(node.kind, Kind::Assert(_) | Kind::Call | Kind::Exit(_)) {
            self.add_unblinded_call(node);
        }
        self.depth += 1;
        let term = self.evaluate_expression(node, scope).unwrap_or_default();
        self.depth -= 1;
        term
    }

    /// Returns `None` if `node` is a statement or its value is unknown.
    fn evaluate_expression(&mut self, node: &'a Node, scope: ScopeId) -> Option<Term> {
        match &node.kind {
            Kind::Literal(value) => Some(self.create_constant(node, value.clone())),
            Kind::Compound(shape) => {
                let items = self.evaluate_nodes(&node.children, scope);
                // A computed key is preserved, since the dummy values of two keys would collide.
                if *shape == Shape::Entry && !matches!(node.children[0].kind, Kind::Literal(_)) {
                    self.mark_term_escaped(&items[0]);
                }
                Some(self.create_constant(node, Value::Compound(*shape, items.into())))
            }
            Kind::Name(name) => self.read_variable(name, scope),
            Kind::Export { module, name } => {
                let scope = self.load_module(module);
                self.read_variable(name, scope)
            }
            Kind::Member => {
                let object = self.evaluate_node(&node.children[0], scope);
                let key = self.evaluate_escaping_node(&node.children[1], scope);
                self.read_member(&object, &key.value)
            }
            Kind::Apply(operation) => self.apply_operation(*operation, node, scope),
            Kind::ReadFile => {
                let parts = self.evaluate_nodes(&node.children, scope);
                for part in &parts {
                    let is_text = part.value.as_text().is_some();
                    self.mark_term_escaped(&Term {
                        value: if is_text { Value::Unknown } else { part.value.clone() },
                        ..part.clone()
                    });
                }
                let (directory, path) = (parts[0].value.to_text()?, parts[1].value.to_text()?);
                let path = normalize_path(&if path.starts_with('/') { path } else { format!("{directory}/{path}") })?;
                let text = (self.read_file)(&path)?;
                self.step_count += text.len() / 64;
                Some(Term { value: text.as_str().into(), sources: [self.facts.register_file(path)].into() })
            }
            Kind::Snapshot(snapshots) => self.read_snapshot(node, snapshots),
            Kind::Function => {
                self.closures.push(Closure { node, scope, escape_context: None });
                Some(Value::Function(self.closures.len() - 1).into())
            }
            Kind::Predicate(_) => self.evaluate_predicate(node, scope),
            _ if self.state.is_evaluating_title => None,
            // testify's assertions return whether they hold.
            Kind::Assert(site) => self.run_assertion(node, site, scope).then(|| Value::Boolean(true).into()),
            _ => {
                self.execute_statement(node, scope);
                None
            }
        }
    }

    fn create_constant(&mut self, node: &Node, value: Value) -> Term {
        self.add_fact(node.id, Fact::Evaluated);
        let is_mutable = matches!(value, Value::Zero) || value.get_shape().is_some_and(|shape| shape != Shape::Entry);
        let term = Term { value, sources: [node.id].into() };
        if (is_mutable && self.facts.has_fact(node.id, Fact::Escaped)) || !self.check_value_limits(&term.value, 0) {
            self.mark_term_escaped(&term);
            return Term::default();
        }
        term
    }

    /// Adds the size of `value` to `step_count`. Returns whether it is within `MAX_VALUE_DEPTH` and `MAX_STEP_COUNT`.
    fn check_value_limits(&mut self, value: &Value, depth: usize) -> bool {
        self.step_count += 1 + value.as_text().map_or(0, str::len) / 256;
        let item_depth = depth + usize::from(value.get_shape() != Some(Shape::Entry));
        depth <= MAX_VALUE_DEPTH
            && self.step_count <= MAX_STEP_COUNT
            && value.get_items().iter().all(|item| self.check_value_limits(&item.value, item_depth))
    }

    fn read_member(&mut self, object: &Term, key: &Value) -> Option<Term> {
        self.mark_term_traversed(object);
        let member = match (&object.value, key) {
            (Value::Compound(Shape::List, items), Value::Integer(index)) => {
                usize::try_from(*index).ok().and_then(|index| items.get(index)).cloned()
            }
            (Value::Compound(Shape::List, _), Value::Text(name)) if &**name == "length" => {
                Operation::Length.apply(std::slice::from_ref(object))
            }
            (Value::Compound(shape, items), Value::Text(_) | Value::Integer(_)) if shape.has_entries() => {
                self.step_count += items.len() / 16;
                let name = key.to_text();
                let entry = object.value.list_entries().filter(|(key, _)| key.value.to_text() == name).last();
                entry.map(|(_, value)| value.clone()).or((*shape == Shape::Object).then(|| Value::Undefined.into()))
            }
            _ => None,
        };
        if member.is_none() {
            self.mark_term_escaped(object);
        }
        member
    }

    fn apply_operation(&mut self, operation: Operation, node: &'a Node, scope: ScopeId) -> Option<Term> {
        let mut arguments = self.evaluate_nodes(&node.children, scope);
        if self.state.is_evaluating_title && matches!(operation, Operation::Add | Operation::Concatenate) {
            let unprintable = arguments.iter_mut().filter(|argument| argument.value.to_text().is_none());
            unprintable.for_each(|argument| argument.value = WILDCARD.to_string().as_str().into());
        }
        let is_passed_through = operation == Operation::Identity;
        let result =
            operation.apply(&arguments).filter(|term| is_passed_through || self.check_value_limits(&term.value, 0));
        match (&result, arguments.first()) {
            (Some(_), Some(first)) if operation.is_structural() => {
                self.mark_term_traversed(first);
                if operation == Operation::Entries && first.value.get_shape().is_some_and(Shape::has_entries) {
                    first.value.list_entries().for_each(|(key, _)| self.mark_term_escaped(key));
                }
            }
            (Some(_), _) => {}
            (None, _) => arguments.iter().for_each(|argument| self.mark_term_escaped(argument)),
        }
        self.step_count += result.as_ref().map_or(0, |term| term.sources.len() / 16);
        result
    }
}

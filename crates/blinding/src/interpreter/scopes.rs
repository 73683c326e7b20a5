//! Interprets variable bindings, block scopes and module loading.

use std::collections::HashMap;

use super::{Instance, Interpreter, State};
use crate::{
    facts::Fact,
    ir::{Hoisting, Kind, Node, NodeId},
    value::{Shape, Term, Value},
};

pub type ScopeId = usize;
/// The root scope, which has no variables and is its own parent.
const ROOT: ScopeId = 0;

#[derive(Clone)]
struct Variable {
    declaration: NodeId,
    /// `None` until a hoisted variable is initialized.
    term: Option<Term>,
    activation: usize,
    region: usize,
}

#[derive(Default)]
pub struct Scope {
    parent: ScopeId,
    variables: HashMap<String, Variable>,
}

fn collect_binders<'n>(pattern: &'n Node, binders: &mut Vec<(&'n str, NodeId)>) {
    match &pattern.kind {
        Kind::Name(name) => binders.push((name, pattern.id)),
        Kind::Opaque => binders.extend(pattern.children.iter().filter_map(|child| match &child.kind {
            Kind::Name(name) => Some((name.as_str(), child.id)),
            _ => None,
        })),
        _ => pattern.children.iter().for_each(|child| collect_binders(child, binders)),
    }
}

impl<'a> Interpreter<'a> {
    pub(super) fn create_scope(&mut self, parent: ScopeId) -> ScopeId {
        self.scopes.push(Scope { parent, variables: HashMap::new() });
        self.scopes.len() - 1
    }

    /// Runs the top-level code of `module` on first use, and returns its scope.
    pub(super) fn load_module(&mut self, module: &'a str) -> ScopeId {
        if let Some(scope) = self.modules.get(module) {
            return *scope;
        }
        let scope = self.create_scope(ROOT);
        self.modules.insert(module, scope);
        let outer = (std::mem::take(&mut self.state), std::mem::take(&mut self.current));
        let files: Vec<_> = self.files.iter().enumerate().filter(|(_, file)| file.module == module).collect();
        self.hoist_declarations(files.iter().flat_map(|(_, file)| &file.root.children).collect(), scope);
        for (file_index, file) in files {
            (self.state, self.current) = (State::default(), Instance { file_index, ..Instance::default() });
            self.run_statements(&file.root.children, scope);
            self.instances.push(std::mem::take(&mut self.current));
        }
        (self.state, self.current) = outer;
        scope
    }

    pub(super) fn run_block(&mut self, block: &'a Node, parent: ScopeId) {
        let scope = self.create_scope(parent);
        self.hoist_declarations(block.children.iter().collect(), scope);
        self.run_statements(&block.children, scope);
    }

    fn hoist_declarations(&mut self, statements: Vec<&'a Node>, scope: ScopeId) {
        for statement in &statements {
            let (Kind::Bind(Hoisting::Declared | Hoisting::Initialized), mut binders) = (&statement.kind, Vec::new())
            else {
                continue;
            };
            collect_binders(&statement.children[0], &mut binders);
            for (name, id) in binders {
                // Which of two declarations of `name` is compiled can depend on the build configuration.
                if let Some(other) = self.declare_variable(name, id, None, scope) {
                    [other, id].into_iter().for_each(|id| self.add_fact(id, Fact::Volatile));
                }
            }
        }
        for statement in &statements {
            let Kind::Import(module) = &statement.kind else { continue };
            let source = self.load_module(module);
            for (name, variable) in self.scopes[source].variables.clone() {
                self.scopes[scope].variables.entry(name).or_insert(variable);
            }
        }
        let mut initialized: Vec<_> =
            statements.into_iter().filter(|node| matches!(node.kind, Kind::Bind(Hoisting::Initialized))).collect();
        // Initialize functions and literals first, since tables can refer to them regardless of declaration order.
        initialized.sort_by_key(|node| !matches!(node.children[1].kind, Kind::Function | Kind::Literal(_)));
        for statement in initialized {
            let term = self.evaluate_node(&statement.children[1], scope);
            self.bind_pattern(&statement.children[0], term, scope);
        }
    }

    fn run_statements(&mut self, statements: &'a [Node], block_scope: ScopeId) {
        let mut scope = block_scope;
        for statement in statements {
            match statement.kind {
                _ if self.state.exit.is_some() => break,
                Kind::Bind(Hoisting::Initialized) => {}
                Kind::Bind(hoisting) => {
                    let term = self.evaluate_node(&statement.children[1], scope);
                    if hoisting == Hoisting::None {
                        scope = self.create_scope(scope);
                    }
                    self.bind_pattern(
                        &statement.children[0],
                        term,
                        if hoisting == Hoisting::None { scope } else { block_scope },
                    );
                }
                _ => drop(self.evaluate_escaping_node(statement, scope)),
            }
        }
    }

    /// Declares `name` in `scope`. Returns the id of the declaration that it replaces, if any.
    fn declare_variable(
        &mut self,
        name: &str,
        declaration: NodeId,
        term: Option<Term>,
        scope: ScopeId,
    ) -> Option<NodeId> {
        let State { activation, region, .. } = self.state;
        let variable = Variable { declaration, term, activation, region };
        self.scopes[scope].variables.insert(name.into(), variable).map(|other| other.declaration)
    }

    pub(super) fn bind_pattern(&mut self, pattern: &'a Node, term: Term, scope: ScopeId) {
        match &pattern.kind {
            Kind::Name(name) => {
                let term = self.hide_term_if_volatile(pattern.id, term);
                self.declare_variable(name, pattern.id, Some(term), scope);
            }
            Kind::Compound(Shape::List) => {
                for (index, child) in pattern.children.iter().enumerate() {
                    let item = self.read_member(&term, &Value::Integer(index as i128));
                    self.bind_pattern(child, item.unwrap_or_default(), scope);
                }
            }
            Kind::Compound(_) => {
                for entry in &pattern.children {
                    let key = self.evaluate_escaping_node(&entry.children[0], scope);
                    let member = self.read_member(&term, &key.value);
                    self.bind_pattern(&entry.children[1], member.unwrap_or_default(), scope);
                }
            }
            // A literal pattern, such as a lowered `_`, discards `term`.
            Kind::Literal(_) => {}
            _ => {
                self.mark_term_escaped(&term);
                for child in &pattern.children {
                    match child.kind {
                        Kind::Name(_) => self.bind_pattern(child, Term::default(), scope),
                        _ => drop(self.evaluate_escaping_node(child, scope)),
                    }
                }
            }
        }
    }

    fn hide_term_if_volatile(&mut self, declaration: NodeId, term: Term) -> Term {
        let has = |fact| self.facts.has_fact(declaration, fact);
        if has(Fact::Volatile) || (has(Fact::Assigned) && has(Fact::Captured)) {
            self.mark_term_escaped(&term);
            return Term::default();
        }
        term
    }

    fn find_variable(&mut self, name: &str, mut scope: ScopeId) -> Option<(ScopeId, Variable)> {
        let mut distance = 0;
        while scope != ROOT && !self.scopes[scope].variables.contains_key(name) {
            (scope, distance) = (self.scopes[scope].parent, distance + 1);
        }
        self.step_count += distance / 64;
        Some((scope, self.scopes[scope].variables.get(name)?.clone()))
    }

    pub(super) fn read_variable(&mut self, name: &str, scope: ScopeId) -> Option<Term> {
        let (_, variable) = self.find_variable(name, scope)?;
        if variable.term.is_none() {
            self.add_fact(variable.declaration, Fact::Volatile);
        } else if variable.activation != self.state.activation {
            self.add_fact(variable.declaration, Fact::Captured);
        }
        variable.term
    }

    /// Assigns `term` to the variable `name`. `None` represents an unmodelled mutation.
    pub(super) fn write_variable(&mut self, name: &str, term: Option<Term>, scope: ScopeId) {
        let Some((owner, variable)) = self.find_variable(name, scope) else {
            return term.iter().for_each(|term| self.mark_term_escaped(term));
        };
        let State { region, possible_exit, uncertain_exit, .. } = self.state;
        let is_exact = term.is_some() && variable.region == region && possible_exit.or(uncertain_exit).is_none();
        self.add_fact(variable.declaration, if is_exact { Fact::Assigned } else { Fact::Volatile });
        let term = Some(self.hide_term_if_volatile(variable.declaration, term.unwrap_or_default()));
        self.scopes[owner].variables.insert(name.into(), Variable { term, ..variable });
    }
}

//! Interprets statements: calls, branches, loops and early exits.

use super::{Instance, Interpreter, State, scopes::ScopeId};
use crate::{
    comparison::is_truthy,
    facts::Fact,
    ir::{Exit, Kind, Node, Site},
    levels::Level,
    value::{Shape, Term, Value},
};

impl<'a> Interpreter<'a> {
    pub(super) fn execute_statement(&mut self, node: &'a Node, scope: ScopeId) {
        match &node.kind {
            Kind::Block => self.run_block(node, scope),
            Kind::Assign(name) => {
                let term = self.evaluate_node(&node.children[0], scope);
                self.write_variable(name, Some(term), scope);
            }
            Kind::Mutate(name) => self.write_variable(name, None, scope),
            Kind::Call => self.run_call(node, scope),
            Kind::Branch => self.run_branch(node, scope),
            Kind::Loop(site) => self.run_loop(node, site.as_ref(), scope),
            Kind::Exit(Exit::Fail) => self.run_failure(node, scope),
            Kind::Exit(exit) => {
                node.children.iter().for_each(|child| drop(self.evaluate_escaping_node(child, scope)));
                self.state.exit = self.state.exit.max(Some(*exit));
            }
            Kind::Message if self.state.is_certain() => self.erase_messages(node),
            Kind::Test(definition) => self.run_test(node, definition, scope),
            Kind::Hook => self.run_hook(node, scope),
            _ => self.run_opaque_nodes(&node.children, scope),
        }
    }

    pub(super) fn run_opaque_nodes(&mut self, nodes: impl IntoIterator<Item = &'a Node>, scope: ScopeId) {
        for node in nodes {
            self.run_uncertain_region(|this| drop(this.evaluate_escaping_node(node, scope)));
        }
    }

    pub(super) fn erase_messages(&mut self, node: &Node) {
        self.add_fact(node.id, Fact::Evaluated);
        if matches!(node.kind, Kind::Message | Kind::Block | Kind::Exit(_) | Kind::Apply(_) | Kind::Compound(_)) {
            node.children.iter().for_each(|child| self.erase_messages(child));
        }
    }

    /// Runs `action` in a new region that starts from `state`, and returns that region's final state.
    fn run_region(&mut self, state: State, action: impl FnOnce(&mut Self)) -> State {
        self.step_count += 1;
        let outer = std::mem::replace(&mut self.state, State { region: self.step_count, ..state });
        action(self);
        std::mem::replace(&mut self.state, outer)
    }

    /// Returns the initial state of a nested region, with no pending exits.
    fn derive_state(&self) -> State {
        State {
            is_uncertain: !self.state.is_certain(),
            is_avoidable: self.state.is_avoidable || self.state.possible_exit.is_some(),
            exit: None,
            possible_exit: None,
            uncertain_exit: None,
            ..self.state
        }
    }

    pub(super) fn run_uncertain_region(&mut self, action: impl FnOnce(&mut Self)) {
        let end = self.run_region(State { is_uncertain: true, ..self.derive_state() }, action);
        self.state.uncertain_exit = self.state.uncertain_exit.max(end.exit).max(end.uncertain_exit);
    }

    fn run_call(&mut self, node: &'a Node, scope: ScopeId) {
        let callee = match &node.children[0] {
            // The receiver escapes if the method is not one of its known members.
            Node { kind: Kind::Member, children, .. } => {
                let receiver = self.evaluate_node(&children[0], scope);
                let key = self.evaluate_escaping_node(&children[1], scope);
                let method = self.read_member(&receiver, &key.value).unwrap_or_default();
                if matches!(method.value, Value::Undefined) {
                    self.mark_term_escaped(&receiver);
                }
                method
            }
            callee => self.evaluate_node(callee, scope),
        };
        let arguments = self.evaluate_nodes(&node.children[1..], scope);
        if !matches!(callee.value, Value::Function(_)) {
            self.add_unblinded_call(node);
        }
        self.call_function(&callee, &arguments);
    }

    pub(super) fn call_function(&mut self, callee: &Term, arguments: &[Term]) {
        match callee.value {
            Value::Function(index) if !self.active_functions.contains(&self.closures[index].node.id) => {
                self.run_function(index, arguments);
            }
            _ => arguments.iter().chain([callee]).for_each(|term| self.mark_term_escaped(term)),
        }
    }

    pub(super) fn run_function(&mut self, index: usize, arguments: &[Term]) {
        let (function, scope) = (self.closures[index].node, self.create_scope(self.closures[index].scope));
        let (parameters, is_outermost) = (&function.children[0].children, self.active_functions.insert(function.id));
        let end = self.run_region(State { activation: self.scopes.len(), ..self.derive_state() }, |this| {
            for (index, parameter) in parameters.iter().enumerate() {
                this.bind_pattern(parameter, arguments.get(index).cloned().unwrap_or_default(), scope);
            }
            arguments.iter().skip(parameters.len()).for_each(|argument| this.mark_term_escaped(argument));
            this.evaluate_escaping_node(&function.children[1], scope);
        });
        self.state.exit = self.state.exit.max(end.exit.filter(|exit| *exit == Exit::Fail));
        if is_outermost {
            self.active_functions.remove(&function.id);
        }
    }

    /// Whether the judge can replay the site `node`. If not, marks it `Fact::Native` for all later passes.
    pub(super) fn is_replayable(&mut self, node: &Node) -> bool {
        // The top-level code of all files has the same context, so a site that two files reach has ambiguous records.
        let Instance { file_index, ref context, .. } = self.current;
        let is_shared =
            context.is_empty() && *self.top_level_callers.entry(node.id).or_insert(file_index) != file_index;
        if is_shared || !self.state.is_certain() {
            self.add_fact(node.id, Fact::Native);
        }
        self.state.is_certain() && !self.facts.has_fact(node.id, Fact::Native)
    }

    /// Returns the next record of `site`, or `None` outside a replay. A missing record fails the test.
    pub(super) fn take_record(&mut self, site: &Site) -> Option<Vec<Value>> {
        let record = self.observations.as_mut()?.take_record(&self.current.context, &site.label);
        if record.is_none() {
            self.current.record_failure(|| format!("{}: the test did not reach this statement", site.location));
        }
        record
    }

    fn run_failure(&mut self, node: &'a Node, scope: ScopeId) {
        // An unconditional failure is unreachable in a passing test, so an unmodelled exception must precede it.
        if !self.state.is_conditional && self.state.possible_exit.is_none() {
            self.add_fact(node.id, Fact::Native);
        }
        if self.is_replayable(node) {
            self.erase_messages(node);
            self.state.exit = Some(Exit::Fail);
            if self.observations.is_some() {
                self.current.record_failure(|| "the test reached an explicit failure statement".into());
                // The replay stops at this failure, so it must not lower the test's level.
                self.raise_level(Level::Protected);
            }
        } else {
            self.add_fact(node.id, Fact::Escaped);
            self.add_unblinded_call(node);
            self.run_opaque_nodes(&node.children, scope);
        }
    }

    fn run_branch(&mut self, branch: &'a Node, scope: ScopeId) {
        let [node @ Node { kind: Kind::Condition(site), .. }, arms @ ..] = &branch.children[..] else { return };
        let mut truth = is_truthy(&self.evaluate_escaping_node(&node.children[0], scope).value);
        let site = self.is_replayable(node).then_some(site);
        if truth.is_none() {
            self.add_fact(node.id, Fact::Recorded);
        }
        if let Some(record) =
            site.filter(|_| self.facts.has_fact(node.id, Fact::Recorded)).and_then(|site| self.take_record(site))
        {
            truth = truth.or(Some(record.first().and_then(is_truthy) == Some(true)));
        }
        match (truth, site) {
            (Some(truth), _) => drop(self.evaluate_escaping_node(&arms[usize::from(!truth)], scope)),
            (None, None) => self.run_opaque_nodes(arms, scope),
            (None, Some(_)) => self.run_both_arms(arms, scope),
        }
    }

    /// Interprets both `arms`. The work selects the arm, so the branch has the lower of their levels.
    fn run_both_arms(&mut self, arms: &'a [Node], scope: ScopeId) {
        let (level, state) = (self.current.rating.level, State { is_conditional: true, ..self.derive_state() });
        let mut results = Vec::new();
        for arm in arms {
            self.current.rating.level = Level::Unprotected;
            let end = self.run_region(state, |this| drop(this.evaluate_escaping_node(arm, scope)));
            self.state.uncertain_exit = self.state.uncertain_exit.max(end.uncertain_exit);
            results.extend((end.exit != Some(Exit::Fail)).then_some((end, self.current.rating.level)));
        }
        self.current.rating.level = level;
        let choice_level = if results.len() == 1 { Level::Weak } else { Level::Unprotected };
        self.raise_level(results.iter().map(|(_, level)| *level).min().unwrap_or_default().max(choice_level));
        let exits = results.iter().map(|(end, _)| end.exit);
        self.state.exit = exits.clone().min().unwrap_or(Some(Exit::Fail));
        let possible_exits =
            exits.filter(|exit| *exit > self.state.exit).chain(results.iter().map(|(end, _)| end.possible_exit));
        self.state.possible_exit = possible_exits.fold(self.state.possible_exit, Option::max);
    }

    fn run_loop(&mut self, node: &'a Node, site: Option<&Site>, scope: ScopeId) {
        let table = self.evaluate_node(&node.children[1], scope);
        let run_row = |this: &mut Self, row: Term| {
            let scope = this.create_scope(scope);
            this.bind_pattern(&node.children[0], row, scope);
            this.evaluate_escaping_node(&node.children[2], scope);
            this.clear_exits(Exit::Continue);
        };
        // Save the exits that precede the loop, so that `clear_exits` does not remove them.
        let outer = self.state;
        self.state = self.derive_state();
        self.mark_term_traversed(&table);
        let site = site.filter(|_| self.is_replayable(node));
        let mut rows = table.value.get_items().to_vec();
        let get_key = |row: &Term| row.value.get_items().first()?.value.to_text();
        let is_unordered = table.value.get_shape() == Some(Shape::Set)
            && site.is_some()
            && rows.iter().all(|row| get_key(row).is_some());
        if is_unordered {
            self.add_fact(node.id, Fact::Recorded);
            self.state.region = self.scopes.len() + self.step_count;
        } else if table.value.get_shape() != Some(Shape::List) {
            self.add_fact(node.id, Fact::Native);
            self.mark_term_escaped(&table);
            self.run_uncertain_region(|this| run_row(this, Term::default()));
            rows.clear();
        }
        let site = site.filter(|_| self.facts.has_fact(node.id, Fact::Recorded));
        for index in 0..rows.len() {
            if let Some(key) = site.and_then(|site| self.take_record(site)?.pop()) {
                let offset = rows[index..].iter().position(|row| get_key(row) == key.to_text()).unwrap_or_default();
                rows.swap(index, index + offset);
            }
            run_row(self, rows[index].clone());
            // With an early exit, the set of visited rows depends on the iteration order.
            if is_unordered && self.state.exit.is_some() {
                self.add_fact(node.id, Fact::Native);
            }
            if self.state.exit.is_some() {
                break;
            }
        }
        self.clear_exits(Exit::Break);
        let State { exit, possible_exit, uncertain_exit, .. } = self.state;
        self.state = State {
            exit,
            possible_exit: possible_exit.max(outer.possible_exit),
            uncertain_exit: uncertain_exit.max(outer.uncertain_exit),
            ..outer
        };
    }

    fn clear_exits(&mut self, limit: Exit) {
        let State { exit, possible_exit, uncertain_exit, .. } = &mut self.state;
        [exit, possible_exit, uncertain_exit].into_iter().for_each(|exit| _ = exit.take_if(|exit| *exit <= limit));
    }
}

//! Decides what an assertion records, checks the record, and rates how hard it is to forge.

use std::collections::HashMap;

use super::{Interpreter, scopes::ScopeId};
use crate::{
    comparison::{Relation, Truth, conjoin_truths, negate_truth},
    facts::Fact,
    ir::{Exit, Kind, Node, NodeId, Predicate, Site},
    levels::Level,
    value::{Term, Value},
};

/// The maximum tolerance, relative to the expected number, for which a comparison counts as exact.
const MAX_RELATIVE_TOLERANCE: f64 = 0.05;
const MAX_DETAIL_BYTES: usize = 1000;

/// An operand's value in the tests' source, and in the record.
struct Operand {
    term: Term,
    recorded: Value,
}

/// One execution of a predicate.
struct Evaluation {
    operands: HashMap<NodeId, Operand>,
    /// Whether the test source specifies at least one expected value.
    has_expectation: bool,
    /// Whether some expected value comes from the work, in whole or in part.
    has_unknown_expectation: bool,
    comparisons: Vec<String>,
}

impl<'a> Interpreter<'a> {
    fn evaluate_operands(&mut self, predicate: &'a Node, scope: ScopeId) -> Evaluation {
        let operands = predicate.list_operands().into_iter();
        let operands =
            operands.map(|node| (node.id, Operand { term: self.evaluate_node(node, scope), recorded: Value::Unknown }));
        Evaluation {
            operands: operands.collect(),
            has_expectation: false,
            has_unknown_expectation: false,
            comparisons: Vec::new(),
        }
    }

    /// Evaluates a `predicate` outside an assertion. The blinded test runs it, so its operands escape.
    pub(super) fn evaluate_predicate(&mut self, predicate: &'a Node, scope: ScopeId) -> Option<Term> {
        let mut evaluation = None;
        let mut evaluate = |this: &mut Self| evaluation = Some(this.evaluate_operands(predicate, scope));
        // All operands but the first may be short-circuited.
        if predicate.list_operands().len() > 1 {
            self.run_uncertain_region(evaluate)
        } else {
            evaluate(self)
        }
        let mut evaluation = evaluation?;
        predicate
            .list_operands()
            .iter()
            .for_each(|operand| self.mark_term_escaped(&evaluation.operands[&operand.id].term));
        Some(Value::Boolean(self.check_predicate(predicate, true, None, &mut evaluation).0?).into())
    }

    /// Interprets the assertion `node`. Returns whether the judge checks it.
    pub(super) fn run_assertion(&mut self, node: &'a Node, site: &Site, scope: ScopeId) -> bool {
        let (predicate, messages) = (&node.children[0], &node.children[1..]);
        let (is_replayable, mut evaluation) = (self.is_replayable(node), self.evaluate_operands(predicate, scope));
        let operands = predicate.list_operands();
        self.add_fact(node.id, Fact::Recorded);
        for operand in &operands {
            let term = &evaluation.operands[&operand.id].term;
            self.check_value_limits(&term.value, 0);
            if site.records_constants || !(term.value.is_constant() || operand.is_closed()) {
                self.add_fact(operand.id, Fact::Recorded);
            }
            if !is_replayable {
                self.mark_term_escaped(term);
            }
        }
        if !is_replayable {
            self.add_unblinded_assertion(Some(&site.location));
            self.run_opaque_nodes(messages, scope);
            return false;
        }
        messages.iter().for_each(|message| self.erase_messages(message));
        let (mut truth, mut level) = self.check_predicate(predicate, true, None, &mut evaluation);
        self.add_unblinded_assertion((truth.is_none() && evaluation.has_unknown_expectation).then_some(&site.location));
        if let Some(record) = self.take_record(site) {
            let recorded = operands.iter().filter(|operand| self.facts.has_fact(operand.id, Fact::Recorded));
            for (operand, value) in recorded.zip(record.into_iter().chain(std::iter::repeat(Value::Opaque))) {
                evaluation.operands.entry(operand.id).and_modify(|operand| operand.recorded = value);
            }
            evaluation.comparisons.clear();
            truth = self.check_predicate(predicate, true, None, &mut evaluation).0;
            if truth != Some(false) {
                level = Level::Unprotected;
            }
        }
        *self.assertions.entry(node.id).or_default() |= evaluation.has_expectation;
        self.raise_level(level);
        match truth {
            Some(false) if self.observations.is_some() => {
                let comparisons = evaluation.comparisons.join("; ");
                self.current.record_failure(|| {
                    format!("{}: {}", site.location, &comparisons[..comparisons.floor_char_boundary(MAX_DETAIL_BYTES)])
                });
            }
            Some(false) if self.state.is_conditional => self.state.exit = Some(Exit::Fail),
            Some(false) if self.state.possible_exit.is_none() && !self.state.is_avoidable => {
                self.contradictions.push(node.id)
            }
            _ => {}
        }
        true
    }

    /// Returns whether the predicate `node` evaluates to `expected`, and its protection level.
    fn check_predicate(
        &mut self,
        node: &Node,
        expected: bool,
        member: Option<&str>,
        evaluation: &mut Evaluation,
    ) -> (Truth, Level) {
        let Kind::Predicate(predicate) = node.kind else { return (None, Level::Unprotected) };
        let mut check_child =
            |index: usize, expected, member| self.check_predicate(&node.children[index], expected, member, evaluation);
        match predicate {
            Predicate::Not => check_child(0, !expected, member),
            Predicate::Select(member) => check_child(0, expected, Some(member)),
            Predicate::All | Predicate::Any => {
                let results = (0..node.children.len()).map(|index| check_child(index, expected, member)).collect();
                combine_results(results, matches!(predicate, Predicate::All) == expected)
            }
            Predicate::Same => {
                let is_known = [0, 1].map(|index| check_child(index, true, member).0.is_some());
                let cases = [true, false].map(|left| {
                    combine_results(vec![check_child(0, left, member), check_child(1, left == expected, member)], true)
                });
                let (truth, level) = combine_results(cases.into(), false);
                (truth, if is_known.contains(&true) { level } else { Level::Unprotected })
            }
            Predicate::Compare(relation) => {
                let (truth, level) = self.compare_operands(relation, &node.children, member, evaluation);
                if expected { (truth, level) } else { (negate_truth(truth), level.min(Level::Weak)) }
            }
        }
    }

    fn compare_operands(
        &mut self,
        relation: Relation,
        nodes: &[Node],
        member: Option<&str>,
        evaluation: &mut Evaluation,
    ) -> (Truth, Level) {
        let mut operands: Vec<_> = nodes.iter().map(|node| &evaluation.operands[&node.id]).collect();
        let rank = |operand: &Operand| (operand.term.value.is_constant(), operand.term.value.get_shape().is_some());
        let is_symmetric =
            matches!(relation, Relation::Equal | Relation::LooselyEqual | Relation::SameElements | Relation::Close);
        if is_symmetric && rank(operands[0]) > rank(operands[1]) {
            operands.swap(0, 1);
        }
        let (subject, is_constant) = (operands[0], |operand: &Operand| operand.term.value.is_constant());
        // A pattern or matcher that comes from the work cannot be recorded as plain data.
        if is_constant(subject) && matches!(relation, Relation::Matches | Relation::Superset) {
            operands.iter().for_each(|operand| self.mark_term_escaped(&operand.term));
            evaluation.has_unknown_expectation = true;
            return (None, Level::Unprotected);
        }
        // Either the first operand comes from the work, or only the others do.
        let is_recorded = |index: usize| !is_constant(operands[index]) && (index == 0 || is_constant(subject));
        let checkable: Vec<_> =
            operands.iter().map(|operand| self.comparer.select_checkable_term(&operand.term)).collect();
        let mut values = Vec::new();
        for (index, operand) in operands.iter().enumerate() {
            if is_recorded(index) || matches!(operand.term.value, Value::Function(_)) {
                self.mark_term_escaped(&operand.term);
            }
            values.push(match (is_recorded(index), member, &operand.recorded) {
                (false, ..) => &checkable[index].value,
                (true, None, value) | (true, _, value @ Value::Unknown) => value,
                (true, Some(member), value) => value
                    .get_member(member)
                    .map_or(if relation == Relation::Throws { &Value::Null } else { &Value::Opaque }, |member| {
                        &member.value
                    }),
            });
        }
        let truth = self.comparer.compare_values(relation, &values);
        let is_unary = matches!(relation, Relation::Truthy | Relation::Throws);
        evaluation.has_expectation |= is_unary
            || is_constant(subject)
            || checkable.get(1).is_some_and(|term| !matches!(term.value, Value::Unknown | Value::Function(_)));
        evaluation.has_unknown_expectation |=
            !is_unary && !is_constant(subject) && checkable[1..].iter().any(|term| !term.value.is_constant());
        if self.observations.is_some() {
            let formatted_values: Vec<_> = values.iter().map(ToString::to_string).collect();
            let comparison = format!("{relation:?}({})", formatted_values.join(", "));
            if !evaluation.comparisons.contains(&comparison) {
                evaluation.comparisons.push(comparison);
            }
        }
        let Some(visibility) = self.visibility.as_ref().filter(|_| (0..operands.len()).any(is_recorded)) else {
            return (truth, Level::Unprotected);
        };
        let level = checkable
            .get(usize::from(!is_constant(subject)))
            .map_or(Level::Unprotected, |term| visibility.rate_term(term, false));
        let is_exact = match relation {
            _ if is_constant(subject) => false,
            Relation::Less | Relation::Greater => false,
            // A range can contain every number, so a numeric operand is not an exact expected value.
            Relation::Contains | Relation::Matches | Relation::Throws => {
                values.get(1).is_some_and(|part| part.as_float().is_none() && visibility.has_hidden_word(part))
            }
            Relation::Close if !is_constant(operands[2]) => return (truth, Level::Unprotected),
            Relation::Close => (values[1].as_float().zip(values[2].as_float()))
                .is_some_and(|(number, tolerance)| tolerance <= MAX_RELATIVE_TOLERANCE * number.abs()),
            _ => true,
        };
        let min_level = if is_unary { Level::Weak } else { Level::Unprotected };
        (truth, level.clamp(min_level, if is_exact { Level::Protected } else { Level::Weak }))
    }
}

/// Combines `results`. A conjunction has their maximum level, and a disjunction the minimum of the satisfiable ones.
fn combine_results(results: Vec<(Truth, Level)>, is_conjunction: bool) -> (Truth, Level) {
    let truths = results.iter().map(|(truth, _)| *truth);
    let levels = results.iter().filter(|(truth, _)| *truth != Some(false)).map(|(_, level)| *level);
    match is_conjunction {
        true => (conjoin_truths(truths), levels.max().unwrap_or_default()),
        false => (negate_truth(conjoin_truths(truths.map(negate_truth))), levels.min().unwrap_or_default()),
    }
}

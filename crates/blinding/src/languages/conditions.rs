//! Lowers conditions and `if` statements, whose syntax Go, JavaScript and Rust share.

use std::sync::LazyLock;

use regex::Regex;

use super::lowering::{Lowering, Syntax, get_field, list_children};
use crate::{
    comparison::Relation,
    ir::{Kind, Node, Predicate, Site},
};

/// Matches calls of comparison helpers, whose result is always true and whose arguments leak the expected value.
static COMPARING_CALL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)^[^(]*(equal|\beq|same|close|near|approx)\w*\([^)]|^matches!").expect("a valid pattern")
});

pub trait Conditions: Lowering {
    /// Lowers `syntax` if it is a call of a known predicate function.
    fn lower_predicate_call(&self, syntax: Syntax) -> Option<Node>;

    /// Returns the argument of `syntax` if it is an absolute value call.
    fn match_absolute_value<'t>(&self, syntax: Syntax<'t>) -> Option<Syntax<'t>>;

    /// Lowers `left == right`. `is_strict` selects JavaScript's `===`.
    fn lower_equality(&self, left: Syntax, right: Syntax, _is_strict: bool) -> Node {
        self.create_comparison(Relation::Equal, self.lower_syntax_nodes(&[left, right]))
    }

    fn lower_scalar(&self, syntax: Syntax) -> Node {
        self.lower(syntax)
    }

    /// Whether an operand that `condition` would short-circuit can be evaluated without side effects.
    fn can_guard(&self, _condition: Syntax) -> bool {
        false
    }

    /// Creates a site that replaces `condition`, records its operands and evaluates to false.
    fn create_assertion_site(&self, condition: Syntax) -> Site;

    /// Creates a site that records the value of `condition` and evaluates to it.
    fn create_branch_site(&self, condition: Syntax) -> Site;

    fn create_comparison(&self, relation: Relation, operands: impl IntoIterator<Item = Node>) -> Node {
        self.create_node(Kind::Predicate(Predicate::Compare(relation)), operands)
    }

    fn negate_predicate_if(&self, is_negated: bool, predicate: Node) -> Node {
        if is_negated { self.create_node(Kind::Predicate(Predicate::Not), [predicate]) } else { predicate }
    }

    /// Lowers the condition `syntax`. `expected` is the value that the enclosing assertion requires, if any.
    fn lower_condition(&self, syntax: Syntax, expected: Option<bool>) -> Node {
        let predicate = match syntax.kind() {
            "parenthesized_expression" => {
                list_children(syntax).pop().map(|inner| self.lower_condition(inner, expected))
            }
            "unary_expression" if self.get_text(syntax).starts_with('!') => {
                let operand = list_children(syntax).pop();
                operand.map(|operand| {
                    self.negate_predicate_if(true, self.lower_condition(operand, expected.map(|value| !value)))
                })
            }
            "binary_expression" => self.lower_binary_condition(syntax, expected),
            _ => self.lower_predicate_call(syntax),
        };
        predicate.unwrap_or_else(|| match COMPARING_CALL.is_match(self.get_text(syntax)) {
            true => self.create_node(Kind::Opaque, [self.lower(syntax)]).with_range(syntax.byte_range()),
            false => self.create_comparison(Relation::Truthy, [self.lower_scalar(syntax)]),
        })
    }

    fn lower_binary_condition(&self, syntax: Syntax, expected: Option<bool>) -> Option<Node> {
        let (left, right) = (get_field(syntax, "left")?, get_field(syntax, "right")?);
        let operator = self.get_field_text(syntax, "operator")?;
        let combine = |predicate, expected| {
            self.create_node(Kind::Predicate(predicate), [left, right].map(|side| self.lower_condition(side, expected)))
        };
        let is_condition = |side: Syntax| {
            let inner = list_children(side).pop().filter(|_| side.kind() == "parenthesized_expression");
            inner
                .and_then(|inner| self.get_field_text(inner, "operator"))
                .is_some_and(|operator| operator.ends_with("==") || operator == "!=")
        };
        Some(match operator {
            "&&" | "||" if expected.is_none_or(|expected| expected == (operator == "&&")) || self.can_guard(syntax) => {
                combine(if operator == "&&" { Predicate::All } else { Predicate::Any }, expected)
            }
            "==" | "!=" | "===" | "!==" => {
                let equality = match is_condition(left) || is_condition(right) {
                    true => combine(Predicate::Same, None),
                    false => self.lower_equality(left, right, operator.len() == 3),
                };
                self.negate_predicate_if(operator.starts_with('!'), equality)
            }
            "<" | "<=" | ">" | ">=" => {
                let difference = self
                    .match_absolute_value(left)
                    .filter(|inner| self.get_field_text(*inner, "operator") == Some("-"));
                if let Some(difference) = difference {
                    let operands = [get_field(difference, "left")?, get_field(difference, "right")?, right];
                    let closeness =
                        self.create_comparison(Relation::Close, operands.map(|operand| self.lower_scalar(operand)));
                    return Some(self.negate_predicate_if(operator.starts_with('>'), closeness));
                }
                let relation = if matches!(operator, "<" | ">=") { Relation::Less } else { Relation::Greater };
                self.negate_predicate_if(
                    operator.len() == 2,
                    self.create_comparison(relation, [left, right].map(|side| self.lower_scalar(side))),
                )
            }
            _ => self.lower_opaque_syntax(syntax),
        })
    }

    /// An `if` with an arm that fails the test is an assertion.
    fn lower_if(&self, condition: Syntax, consequence: Node, alternative: Option<Node>) -> Node {
        let alternative = alternative.unwrap_or_else(|| self.create_node(Kind::Block, []));
        let expected = match (consequence.is_failure(), alternative.is_failure()) {
            (true, false) => false,
            (false, true) => true,
            _ => {
                let site = self.create_branch_site(condition);
                let predicate = self
                    .create_node(Kind::Condition(site), [self.lower_condition(condition, None)])
                    .with_range(condition.byte_range());
                return self.create_node(Kind::Branch, [predicate, consequence, alternative]);
            }
        };
        let mut site = self.create_assertion_site(condition);
        if expected {
            site.template.insert(0, '!');
        }
        let predicate = self.negate_predicate_if(!expected, self.lower_condition(condition, Some(expected)));
        let assertion = self.create_node(Kind::Assert(site), [predicate]).with_range(condition.byte_range());
        let (passing, failing) = if expected { (consequence, alternative) } else { (alternative, consequence) };
        self.create_node(Kind::Block, [assertion, self.create_node(Kind::Message, [failing]), passing])
    }
}

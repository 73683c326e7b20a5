//! Lowers the Go standard library's predicates and testify's assertions.

use std::sync::LazyLock;

use regex::Regex;

use super::Go;
use crate::{
    comparison::Relation,
    ir::{Exit, Kind, Node, Predicate, Site},
    languages::{
        conditions::Conditions,
        lowering::{Lowering, Syntax, get_field, list_children, list_descendants},
    },
    operations::Operation,
    value::Value,
};

pub const FAILURE_METHODS: [&str; 6] = ["Error", "Errorf", "Fatal", "Fatalf", "Fail", "FailNow"];
const EQUALITY_FUNCTIONS: [&str; 6] =
    ["reflect.DeepEqual", "bytes.Equal", "slices.Equal", "maps.Equal", "cmp.Equal", "assert.ObjectsAreEqual"];

static PURE_FUNCTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(len|string|(bytes|cmp|errors|maps|math|reflect|slices|strings)\.\w+|.*\.(Error|String))$")
        .expect("a valid pattern")
});

impl Conditions for Go<'_> {
    fn lower_predicate_call(&self, syntax: Syntax) -> Option<Node> {
        let (function, arguments) = (self.get_field_text(syntax, "function")?, self.list_arguments(syntax)?);
        let relation = match function {
            _ if arguments.len() != 2 => return None,
            _ if EQUALITY_FUNCTIONS.contains(&function) => Relation::Equal,
            "strings.Contains" | "bytes.Contains" | "slices.Contains" => Relation::Contains,
            "strings.HasPrefix" | "bytes.HasPrefix" => Relation::StartsWith,
            "strings.HasSuffix" | "bytes.HasSuffix" => Relation::EndsWith,
            "errors.Is" => return Some(self.lower_error_comparison(arguments[0], arguments[1])),
            _ => return None,
        };
        Some(self.create_comparison(relation, self.lower_syntax_nodes(&arguments)))
    }

    fn match_absolute_value<'t>(&self, syntax: Syntax<'t>) -> Option<Syntax<'t>> {
        self.list_arguments(syntax).filter(|_| self.get_field_text(syntax, "function") == Some("math.Abs"))?.pop()
    }

    fn lower_equality(&self, left: Syntax, right: Syntax, _: bool) -> Node {
        let (subject, other) = if left.kind() == "nil" { (right, left) } else { (left, right) };
        if other.kind() == "nil" {
            return self.lower_nil_check(subject);
        }
        match self.get_text(left) == "err" && self.get_text(right).contains("Err") {
            true => self.lower_error_comparison(left, right),
            false => self.create_comparison(Relation::Equal, self.lower_syntax_nodes(&[left, right])),
        }
    }

    fn can_guard(&self, condition: Syntax) -> bool {
        let calls =
            get_field(condition, "right").into_iter().flat_map(|right| list_descendants(right, &["call_expression"]));
        let mut callees = calls.filter_map(|call| self.get_field_text(call, "function"));
        callees.all(|callee| PURE_FUNCTION.is_match(callee)) && !self.get_text(condition).contains("recover(")
    }

    fn create_assertion_site(&self, condition: Syntax) -> Site {
        self.create_recording_site(condition, "tranchelockObserve(LABEL, \0)")
    }

    fn create_branch_site(&self, condition: Syntax) -> Site {
        self.create_site(condition, "tranchelockFollow(LABEL, bool(\0))")
    }
}

impl Go<'_> {
    fn create_recording_site(&self, syntax: Syntax, template: &str) -> Site {
        let mut site = Site {
            unused_template: Some("tranchelockUnused(func() { _ = \0 })"),
            ..self.create_site(syntax, template)
        };
        // `recover` has no effect in a nested function.
        if ["&&", "||"].iter().any(|operator| self.get_text(syntax).contains(operator))
            && !self.get_text(syntax).contains("recover(")
        {
            site.operand_template = "tranchelockGuard(func() interface{} { return \0 })".into();
        }
        site
    }

    fn lower_nil_check(&self, subject: Syntax) -> Node {
        let operand =
            self.create_node(Kind::Apply(Operation::IsNull), [self.lower(subject)]).with_range(subject.byte_range());
        self.create_comparison(Relation::Truthy, [operand.with_view("tranchelockIsNil(\0)")])
    }

    /// Checks only that `actual` and `expected` are both nil or both non-nil. The native run checks their identity.
    fn lower_error_comparison(&self, actual: Syntax, expected: Syntax) -> Node {
        let nil_checks = [actual, expected].map(|error| self.lower_nil_check(error));
        let remainder = self.create_literal(Value::Unknown);
        self.create_node(
            Kind::Predicate(Predicate::All),
            [self.create_node(Kind::Predicate(Predicate::Same), nil_checks), remainder],
        )
    }

    /// Lowers `statement` if it has the form `if diff := cmp.Diff(a, b); diff != "" {…}`.
    pub(super) fn lower_difference_check(&self, statement: Syntax) -> Option<Node> {
        let (initializer, condition) = (get_field(statement, "initializer")?, get_field(statement, "condition")?);
        let (name, call) =
            (self.get_field_text(initializer, "left")?, list_children(get_field(initializer, "right")?).pop()?);
        let arguments = self.list_arguments(call).filter(|arguments| arguments.len() == 2)?;
        let is_check = self.get_field_text(call, "function") == Some("cmp.Diff")
            && self.get_text(condition) == format!("{name} != \"\"");
        let failing = is_check.then(|| get_field(statement, "consequence").map(|arm| self.lower(arm)))??;
        if !failing.is_failure() || get_field(statement, "alternative").is_some() {
            return None;
        }
        let site = self.create_recording_site(call, "tranchelockDiff(LABEL, \0)");
        let assertion = self.create_node(
            Kind::Assert(site),
            [self.create_comparison(Relation::Equal, self.lower_syntax_nodes(&arguments))],
        );
        Some(self.create_node(
            Kind::Block,
            [assertion.with_range(call.byte_range()), self.create_node(Kind::Message, [failing])],
        ))
    }

    /// Whether the call `syntax` can fail the test, as any function that receives the test handle can.
    pub(super) fn is_assertion_call(&self, syntax: Syntax) -> Option<bool> {
        let callee = get_field(syntax, "function").filter(|_| syntax.kind() == "call_expression")?;
        let method = self.get_field_text(callee, "field").unwrap_or_default();
        let is_handle = |name: Syntax| self.find_handle_type(name).is_some();
        Some(match get_field(callee, "operand") {
            Some(receiver) if is_handle(receiver) => FAILURE_METHODS.contains(&method),
            // A struct that stores the handle, or the standard logger.
            Some(receiver)
                if matches!(self.get_text(receiver).rsplit('.').next(), Some("t" | "tb" | "T()" | "log")) =>
            {
                FAILURE_METHODS.contains(&method)
            }
            None if matches!(self.get_text(callee), "Expect" | "Eventually") => true,
            Some(receiver) if self.package.testify_names.contains(self.get_text(receiver)) => method != "New",
            _ => list_children(get_field(syntax, "arguments")?).into_iter().any(is_handle),
        })
    }

    pub(super) fn lower_assertion(&self, call: Syntax) -> Option<Node> {
        let callee = get_field(call, "function")?;
        let receiver =
            get_field(callee, "operand").filter(|name| self.package.testify_names.contains(self.get_text(*name)))?;
        let (function, arguments) = (self.get_field_text(callee, "field")?, self.list_arguments(call)?);
        // The package's functions take the test first, and the methods of `assert.New(t)` do not.
        let has_handle =
            self.find_handle_type(*arguments.first()?).is_some() || self.get_text(arguments[0]).ends_with(".T()");
        let (owner, arguments) = if has_handle { (arguments[0], &arguments[1..]) } else { (receiver, &arguments[..]) };
        let function = function.strip_suffix('f').filter(|name| !name.ends_with('O')).unwrap_or(function);
        if matches!(function, "Fail" | "FailNow") {
            return Some(self.create_node(Kind::Exit(Exit::Fail), self.lower_syntax_nodes(arguments)));
        }
        let positive = function.strip_prefix("Not");
        let (predicate, messages) = self.lower_testify_predicate(positive.unwrap_or(function), arguments)?;
        let messages = [owner]
            .into_iter()
            .chain(messages.iter().copied())
            .map(|message| self.create_node(Kind::Message, [self.lower(message)]));
        let site = self.create_recording_site(call, "tranchelockAssert(LABEL, \0)");
        Some(self.create_node(
            Kind::Assert(site),
            [self.negate_predicate_if(positive.is_some(), predicate)].into_iter().chain(messages),
        ))
    }

    /// Returns the predicate of the testify assertion `function`, and the `arguments` that form its message.
    fn lower_testify_predicate<'s, 't>(
        &self,
        function: &str,
        arguments: &'s [Syntax<'t>],
    ) -> Option<(Node, &'s [Syntax<'t>])> {
        let compare = |relation, count: usize| {
            Some((self.create_comparison(relation, self.lower_syntax_nodes(arguments.get(..count)?)), count))
        };
        let compare_view = |relation, view| {
            Some((
                self.create_comparison(
                    relation,
                    [self.create_view(arguments[0], view), self.lower(*arguments.get(1)?)],
                ),
                2,
            ))
        };
        let negate = |(predicate, count)| (self.negate_predicate_if(true, predicate), count);
        let subject = *arguments.first()?;
        let (predicate, count) = match function {
            "Equal" | "EqualValues" | "Exactly" => compare(Relation::Equal, 2)?,
            "ElementsMatch" => compare(Relation::SameElements, 2)?,
            "Contains" => compare(Relation::Contains, 2)?,
            "Less" => compare(Relation::Less, 2)?,
            "Greater" => compare(Relation::Greater, 2)?,
            "GreaterOrEqual" => negate(compare(Relation::Less, 2)?),
            "LessOrEqual" => negate(compare(Relation::Greater, 2)?),
            "InDelta" => compare(Relation::Close, 3)?,
            "True" => (self.lower_condition(subject, Some(true)), 1),
            "False" => negate((self.lower_condition(subject, Some(false)), 1)),
            "Nil" | "NoError" => (self.lower_nil_check(subject), 1),
            "Error" => negate((self.lower_nil_check(subject), 1)),
            "ErrorIs" => (self.lower_error_comparison(subject, *arguments.get(1)?), 2),
            "EqualError" => compare_view(Relation::Equal, "tranchelockGetMessage(\0)")?,
            "ErrorContains" => compare_view(Relation::Contains, "tranchelockGetMessage(\0)")?,
            "Len" => compare_view(Relation::Equal, "tranchelockGetLength(\0)")?,
            "Empty" => {
                (self.create_comparison(Relation::Equal, [self.lower(subject), self.create_literal(Value::Zero)]), 1)
            }
            "Panics" => {
                (self.create_comparison(Relation::Truthy, [self.create_view(subject, "tranchelockPanics(\0)")]), 1)
            }
            _ => return None,
        };
        Some((predicate, &arguments[count..]))
    }
}

//! Lowers `assert!`, `assert_eq!` and `assert_ne!` invocations.

use std::sync::LazyLock;

use regex::Regex;
use tranchelock_syntax::split_words;

use super::{Rust, expressions::split_number};
use crate::{
    comparison::Relation,
    ir::{Kind, Node, Site},
    languages::{
        conditions::Conditions,
        literals::strip_delimiters,
        lowering::{Lowering, Syntax, get_field, list_ancestors, list_children, list_descendants},
    },
    value::{Shape, Value},
};

static ASSERTION_MACRO: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"assert\w*!|\b(ensure|expect|expect_file)!").expect("a valid pattern"));
static FAILURE_MACRO: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b(bail|panic|unreachable)!").expect("a valid pattern"));
const LITERAL_KINDS: [&str; 5] =
    ["boolean_literal", "char_literal", "float_literal", "integer_literal", "string_literal"];
/// The functions whose return type may be inferred from the other operand of a comparison.
const INFERRED_FUNCTIONS: [&str; 14] = [
    "as_mut",
    "as_ref",
    "borrow",
    "collect",
    "default",
    "deserialize",
    "from_slice",
    "from_str",
    "from_value",
    "into",
    "parse",
    "product",
    "sum",
    "try_into",
];

impl Conditions for Rust<'_> {
    fn lower_predicate_call(&self, syntax: Syntax) -> Option<Node> {
        if self.get_field_text(syntax, "macro") == Some("matches") {
            return self.lower_pattern_check(syntax);
        }
        let (receiver, method, arguments) = self.split_method_call(syntax)?;
        let is_true = |view| self.create_comparison(Relation::Truthy, [self.create_view(receiver, view)]);
        let relation = match (method, &arguments[..]) {
            ("is_ok" | "is_err", []) => {
                return Some(self.negate_predicate_if(method == "is_err", is_true("(\0).is_ok()")));
            }
            ("is_some" | "is_none", []) => {
                return Some(self.negate_predicate_if(method == "is_none", is_true("(\0).is_some()")));
            }
            ("contains", [_]) => Relation::Contains,
            ("starts_with", [_]) => Relation::StartsWith,
            ("ends_with", [_]) => Relation::EndsWith,
            _ => return None,
        };
        // The work's types can define these methods too. Their arguments are then usually inputs, which occur
        // repeatedly.
        let (receiver_text, part) = (self.get_text(receiver), self.get_text(arguments[0]));
        let is_text = receiver_text.ends_with(".to_string()") || receiver_text.starts_with("format!");
        let is_unique_literal = || {
            arguments[0].kind() == "string_literal" && self.context.text.matches(strip_delimiters(part)).count() == 1
        };
        let is_checkable = !part.contains(['|', '[']) || arguments[0].kind() == "string_literal";
        (is_checkable && (is_text || self.context.request.has_reference && is_unique_literal()))
            .then(|| self.create_comparison(relation, self.lower_syntax_nodes(&[receiver, arguments[0]])))
    }

    /// Unlike `assert_eq!`, `==` does not require `Debug`, which only plain operands are known to implement.
    fn lower_equality(&self, left: Syntax, right: Syntax, _: bool) -> Node {
        let operands = self.lower_syntax_nodes(&[left, right]);
        let is_generic = list_ancestors(left).any(|function| get_field(function, "type_parameters").is_some());
        let has_wrapper =
            |operand: &Node| matches!(operand.kind, Kind::Compound(Shape::Map) | Kind::Literal(Value::Null));
        if is_generic || operands.iter().any(has_wrapper) || self.needs_inference([left, right]) {
            return self.create_node(Kind::Opaque, operands).with_range(left.start_byte()..right.end_byte());
        }
        self.create_comparison(Relation::Equal, operands)
    }

    fn match_absolute_value<'t>(&self, syntax: Syntax<'t>) -> Option<Syntax<'t>> {
        let (receiver, ..) = self.split_method_call(syntax).filter(|(_, method, _)| *method == "abs")?;
        list_children(receiver).pop().filter(|_| receiver.kind() == "parenthesized_expression")
    }

    fn create_assertion_site(&self, condition: Syntax) -> Site {
        let runtime = self.get_runtime();
        let operand_template = self.format_probe("&(\0)");
        Site { operand_template, ..self.create_site(condition, &format!("{runtime}::observe(LABEL, &[\0])")) }
    }

    fn create_branch_site(&self, condition: Syntax) -> Site {
        self.create_site(condition, &format!("{}::follow(LABEL, \0)", self.get_runtime()))
    }
}

impl Rust<'_> {
    /// Returns an expression that evaluates to the `Debug` and `Display` output of `reference`.
    fn format_probe(&self, reference: &str) -> String {
        format!(
            "{{ use {0}::{{Fallback as _, WithDebug as _, WithDisplay as _}}; \
             match &{0}::Probe({reference}) {{ probe => [probe.tranchelock_debug(), probe.tranchelock_display()] }} }}",
            self.get_runtime()
        )
    }

    fn split_method_call<'t>(&self, call: Syntax<'t>) -> Option<(Syntax<'t>, &str, Vec<Syntax<'t>>)> {
        let callee = get_field(call, "function").filter(|callee| callee.kind() == "field_expression")?;
        Some((
            get_field(callee, "value")?,
            self.get_field_text(callee, "field")?,
            list_children(get_field(call, "arguments")?),
        ))
    }

    /// Lowers `syntax` if it is `matches!(subject, pattern)`.
    fn lower_pattern_check(&self, syntax: Syntax) -> Option<Node> {
        let tokens = list_children(syntax).pop()?;
        let comma = tokens.children(&mut tokens.walk()).find(|token| token.kind() == ",")?;
        let pattern = self.context.text[comma.end_byte()..tokens.end_byte() - 1].trim().trim_end_matches(',');
        let subject =
            |view| self.lower_words(tokens).with_range(tokens.start_byte() + 1..comma.start_byte()).with_view(view);
        self.lower_variant_choice(subject, pattern, syntax)
    }

    /// Whether the types of the operands may depend on each other.
    fn needs_inference(&self, operands: [Syntax; 2]) -> bool {
        let list = |kinds| {
            operands.iter().flat_map(move |operand| list_descendants(*operand, kinds)).map(|part| self.get_text(part))
        };
        let variables: Vec<_> = list(&["identifier"][..]).collect();
        let statements = list_ancestors(operands[0]).take_while(|ancestor| ancestor.kind() != "function_item");
        let preceding = statements
            .flat_map(|statement| std::iter::successors(Some(statement), Syntax::prev_named_sibling).take(50));
        let declarations = preceding.filter(|statement| {
            let is_untyped = statement.kind() == "let_declaration" && get_field(*statement, "type").is_none();
            is_untyped && self.get_field_text(*statement, "pattern").is_some_and(|name| variables.contains(&name))
        });
        // A qualified call such as `Version::parse` has an explicit type.
        let is_inferred = |code: &str| {
            code.contains("str::parse")
                || split_words(&code.replace("::parse(", "(")).any(|word| INFERRED_FUNCTIONS.contains(&word))
        };
        operands.into_iter().chain(declarations).any(|part| is_inferred(self.get_text(part)))
            || operands.iter().any(|operand| self.get_text(*operand).contains("::<"))
            || list(&["integer_literal", "float_literal"]).any(|number| !split_number(number).1.is_empty())
    }

    /// Whether `syntax` asserts by a macro, by a call or by a pattern.
    pub(super) fn is_assertion_syntax(&self, syntax: Syntax) -> Option<bool> {
        let text = self.get_text(syntax);
        Some(match syntax.kind() {
            "macro_invocation" | "macro_rule" => ASSERTION_MACRO.is_match(text) || FAILURE_MACRO.is_match(text),
            "call_expression" => {
                let name = split_words(self.get_field_text(syntax, "function")?.rsplit(')').next()?).last()?;
                let is_statement = syntax.parent()?.kind() == "expression_statement";
                name.trim_start_matches("debug_").starts_with("assert")
                    || is_statement && matches!(name, "unwrap_err" | "expect_err")
            }
            // The blinded test records no pattern. Only an assertion in the passing arm shows that the value matched.
            "match_expression" | "if_expression"
                if syntax.kind() == "match_expression" || get_field(syntax, "condition")?.kind() == "let_condition" =>
            {
                let mut patterns = list_descendants(syntax, &["match_arm", "let_condition"])
                    .into_iter()
                    .filter_map(|arm| get_field(arm, "pattern"));
                let has_literal = patterns.any(|pattern| !list_descendants(pattern, &LITERAL_KINDS).is_empty());
                FAILURE_MACRO.is_match(text) && (has_literal || !ASSERTION_MACRO.is_match(text))
            }
            _ => false,
        })
    }

    pub(super) fn lower_assertion(&self, call: Syntax) -> Option<Node> {
        let name = self.get_field_text(call, "function")?.strip_suffix('!')?.rsplit("::").next()?;
        let (arguments, mut site) = (list_children(get_field(call, "arguments")?), self.create_assertion_site(call));
        site.template = format!("{{ {}; }}", site.template);
        let (predicate, messages) = match (name.trim_start_matches("debug_"), &arguments[..]) {
            ("assert", [condition, messages @ ..]) => (self.lower_condition(*condition, Some(true)), messages),
            (name @ ("assert_eq" | "assert_ne"), [left, right, messages @ ..]) => {
                let needs_inference = self.needs_inference([*left, *right]);
                let mut orders =
                    [(*left, *right), (*right, *left)].into_iter().filter(|_| !needs_inference && name == "assert_eq");
                let equality = orders.find_map(|(subject, expected)| {
                    let choice = self.lower_variant_choice(
                        |view| self.create_view(subject, view),
                        self.get_text(expected),
                        call,
                    );
                    choice.or_else(|| self.lower_destructuring(subject, expected))
                });
                let equality = equality.unwrap_or_else(|| {
                    let operands = self.lower_syntax_nodes(&[*left, *right]);
                    // A constant without a dummy value would leak its structure, such as whether it is `Ok`.
let is_hidden_by_dummy = |operand: &Node| operand.dummy.is_some() || !operand.is_closed();
if needs_inference || operands.iter().all(is_hidden_by_dummy) {
                        site.template = format!(
"match (\0) {{ (left, right) => {{ if false {{ let _ = *left == *right; }} {}::observe({:?}, &[{}, {}]); }} }}",
self.get_runtime(), site.label, self.format_probe("left"), self.format_probe("right"));
                        (site.operand_template, site.records_constants) = ("&(\0)".into(), true);
                    }
                    self.create_comparison(Relation::Equal, operands)
                });
                (self.negate_predicate_if(name == "assert_ne", equality), messages)
            }
            _ => return None,
        };
        // A format string can name variables.
        let messages = messages.iter().map(|message| self.create_node(Kind::Message, [self.lower_words(*message)]));
        Some(self.create_node(Kind::Assert(site), [predicate].into_iter().chain(messages)))
    }
}

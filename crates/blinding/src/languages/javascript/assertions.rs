//! Lowers `expect` matchers and `assert` functions.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;

use super::{JavaScript, RUNTIME};
use crate::{
    comparison::Relation,
    ir::{Kind, Node, Predicate, Site},
    languages::{
        conditions::Conditions,
        lowering::{Lowering, Syntax, get_field, list_descendants},
    },
    value::Value,
};

/// chai's chainable getters that do not affect the lowered predicate.
const CONNECTIVES: [&str; 5] = ["to", "be", "have", "deep", "is"];
const PARAMETERLESS_PROPERTIES: [&str; 3] = ["not", "resolves", "rejects"];
/// `expect` and `assert` with their variants, helpers such as `assertValid`, and supertest's `.expect`.
static ASSERTION_CALLEE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r"(^|\.)(assert(\.\w+)*|expect(\.(soft|poll|fail|unreachable))?|fail)$|^(assert|expect)[A-Z]\w*$|\.should\.";
    Regex::new(pattern).expect("a valid pattern")
});
/// These assertions are checked by the compiler, and do nothing at run time.
const TYPE_ASSERTIONS: [&str; 2] = ["assertType", "expectTypeOf"];

fn format_view(name: &str) -> String {
    format!("{RUNTIME}.{name}(\0)")
}

impl Conditions for JavaScript<'_> {
    fn lower_predicate_call(&self, _: Syntax) -> Option<Node> {
        None
    }

    fn match_absolute_value<'t>(&self, syntax: Syntax<'t>) -> Option<Syntax<'t>> {
        self.list_arguments(syntax).filter(|_| self.get_field_text(syntax, "function") == Some("Math.abs"))?.pop()
    }

    fn lower_equality(&self, left: Syntax, right: Syntax, is_strict: bool) -> Node {
        let (relation, view) =
            if is_strict { (Relation::Equal, "getIdentity") } else { (Relation::LooselyEqual, "toPrimitive") };
        self.create_comparison(relation, [left, right].map(|side| self.lower(side).with_view(format_view(view))))
    }

    fn lower_scalar(&self, syntax: Syntax) -> Node {
        self.lower(syntax).with_view(format_view("getIdentity"))
    }

    fn create_assertion_site(&self, syntax: Syntax) -> Site {
        Site { operand_template: "(\0)".into(), ..self.create_site(syntax, &format!("{RUNTIME}.observe(LABEL, [\0])")) }
    }

    fn create_branch_site(&self, condition: Syntax) -> Site {
        self.create_site(condition, &format!("{RUNTIME}.follow(LABEL, (\0))"))
    }
}

impl JavaScript<'_> {
    pub(super) fn is_assertion_call(&self, syntax: Syntax) -> Option<bool> {
        let callee = get_field(syntax, "function").filter(|_| syntax.kind() == "call_expression")?;
        let name = Some(self.get_text(callee)).filter(|name| !TYPE_ASSERTIONS.contains(name))?;
        let is_failing_callback = name == "done" && !self.list_arguments(syntax)?.is_empty();
        Some(
            is_failing_callback
                || ASSERTION_CALLEE.is_match(name)
                || self.assert_names.functions.contains_key(name.split('.').next()?),
        )
    }

    pub(super) fn lower_assertion(&self, call: Syntax) -> Option<Node> {
        let (mut words, mut root) = (Vec::new(), get_field(call, "function")?);
        while root.kind() == "member_expression" {
            words.insert(0, self.get_field_text(root, "property")?);
            root = get_field(root, "object")?;
        }
        // chai's assertions return a value that further assertions can be chained on.
        let is_result_used =
            matches!(call.parent()?.kind(), "member_expression" | "variable_declarator" | "assignment_expression");
        let arguments = self.list_arguments(call).filter(|_| !is_result_used)?;
        if matches!(self.get_field_text(root, "function"), Some("expect" | "expect.soft")) {
            return self.lower_expectation(call, &self.list_arguments(root)?, &words, &arguments);
        }
        let function = match (self.assert_names.functions.get(self.get_text(root)), &words[..]) {
            (Some(None), []) => "ok",
            (Some(None), [function] | ["strict", function]) => function,
            (None, ["assert", function]) if matches!(self.get_text(root), "t" | "context" | "chai") => function,
            (Some(Some(function)), []) => function,
            _ => return None,
        };
        self.lower_assert_function(call, function, &arguments)
    }

    fn create_assertion(&self, site: Site, predicate: Node, messages: &[Syntax]) -> Node {
        let messages = messages.iter().map(|message| self.create_node(Kind::Message, [self.lower(*message)]));
        self.create_node(Kind::Assert(site), [predicate].into_iter().chain(messages))
    }

    /// Creates an assertion that applies `predicate` to the `member` field of a promise's outcome.
    fn create_asynchronous_assertion(
        &self,
        call: Syntax,
        member: &'static str,
        predicate: Node,
        messages: &[Syntax],
    ) -> Node {
        let site = self.create_assertion_site(call);
        let site = Site { template: site.template.replace(".observe(", ".settle("), ..site };
        self.create_assertion(site, self.create_node(Kind::Predicate(Predicate::Select(member)), [predicate]), messages)
    }

    fn lower_expectation(
        &self,
        call: Syntax,
        subjects: &[Syntax],
        words: &[&str],
        arguments: &[Syntax],
    ) -> Option<Node> {
        let ((subject, messages), (matcher, modifiers)) = (subjects.split_first()?, words.split_last()?);
        if !modifiers.iter().all(|word| CONNECTIVES.contains(word) || PARAMETERLESS_PROPERTIES.contains(word)) {
            return None;
        }
        let [is_negated, resolves, rejects] = PARAMETERLESS_PROPERTIES.map(|word| modifiers.contains(&word));
        if matcher.ends_with("Snapshot") && !matcher.contains("File") {
            return Some(self.lower_snapshot_assertion(call, *subject, matcher, arguments, resolves || rejects));
        }
        let mut predicate = self.lower_matcher(*subject, matcher, arguments)?;
        if !resolves && !rejects {
            return Some(self.create_assertion(
                self.create_assertion_site(call),
                self.negate_predicate_if(is_negated, predicate),
                messages,
            ));
        }
        let Node { kind: Kind::Predicate(Predicate::Compare(relation)), children, .. } = &mut predicate else {
            return None;
        };
        let member = match (*relation, resolves) {
            (Relation::Throws, false) => "thrown",
            (Relation::Equal | Relation::Truthy, _)
                if !matches!(children[0].kind, Kind::Opaque) || children[0].view.is_none() =>
            {
                if resolves {
                    "resolved"
                } else {
                    "rejected"
                }
            }
            _ => return None,
        };
        children[0] = self.create_view(*subject, "\0");
        Some(self.create_asynchronous_assertion(
            call,
            member,
            self.negate_predicate_if(is_negated, predicate),
            messages,
        ))
    }

    fn lower_matcher(&self, subject: Syntax, matcher: &str, arguments: &[Syntax]) -> Option<Node> {
        let (compare, view) = (
            |relation, operands: [Node; 2]| self.create_comparison(relation, operands),
            |name| self.create_view(subject, format_view(name)),
        );
        let equal_to =
            |value: Value| compare(Relation::Equal, [self.lower_scalar(subject), self.create_literal(value)]);
        let call_arguments = || {
            self.create_list(self.lower_syntax_nodes(arguments)).with_range(self.get_span(arguments)).with_view("[\0]")
        };
        let is_truthy = |operand| self.create_comparison(Relation::Truthy, [operand]);
        Some(match (matcher, arguments) {
            (_, [expected]) if self.get_text(*expected).starts_with("expect.") => return None,
            ("toBe", [expected]) => self.lower_equality(subject, *expected, true),
            ("toEqual" | "toStrictEqual" | "equal" | "equals" | "eq" | "eql", [expected]) => {
                compare(Relation::Equal, [self.lower(subject), self.lower(*expected)])
            }
            ("toMatchObject", [expected]) => compare(
                Relation::Superset,
                [self.lower_inherited_properties(subject, *expected), self.lower(*expected)],
            ),
            ("toBeNull", []) => equal_to(Value::Null),
            ("toBeUndefined", []) => equal_to(Value::Undefined),
            ("toBeNaN", []) => equal_to(Value::Float(f64::NAN)),
            ("toBeDefined", []) => self.negate_predicate_if(true, equal_to(Value::Undefined)),
            ("toBeTruthy" | "toBeFalsy", []) => {
                self.negate_predicate_if(matcher == "toBeFalsy", is_truthy(self.lower_scalar(subject)))
            }
            ("toBeGreaterThan" | "toBeLessThan" | "toBeGreaterThanOrEqual" | "toBeLessThanOrEqual", [bound]) => {
                let is_inclusive = matcher.ends_with("Equal");
                let relation =
                    if matcher.contains("Less") != is_inclusive { Relation::Less } else { Relation::Greater };
                self.negate_predicate_if(
                    is_inclusive,
                    compare(relation, [self.lower_scalar(subject), self.lower_scalar(*bound)]),
                )
            }
            ("toBeCloseTo", [expected, digits @ ..]) => {
                let digit_count: i32 = digits.first().map_or(Some(2), |digits| self.get_text(*digits).parse().ok())?;
                let tolerance = self.create_literal(Value::Float(10f64.powi(digit_count.saturating_neg()) / 2.0));
                self.create_comparison(Relation::Close, [self.lower(subject), self.lower(*expected), tolerance])
            }
            ("toContain" | "toContainEqual", [part]) => {
                compare(Relation::Contains, [self.lower(subject).with_view(format_view("toList")), self.lower(*part)])
            }
            ("toMatch", [pattern]) => compare(Relation::Matches, [self.lower(subject), self.lower(*pattern)]),
            ("toHaveLength", [length]) => compare(Relation::Equal, [view("getLength"), self.lower(*length)]),
            ("toHaveProperty", [path, expected])
                if path.kind() == "string" && !self.get_text(*path).contains(['[', '\\']) =>
            {
                let property =
                    self.create_view(subject, format!("{RUNTIME}.getProperty(\0, {})", self.get_text(*path)));
                compare(Relation::Equal, [property, self.lower(*expected)])
            }
            ("toThrow" | "toThrowError" | "throw", _) if arguments.len() <= 1 => {
                self.lower_throws(view("catchError"), arguments.first())
            }
            ("toHaveBeenCalled" | "toBeCalled", []) => is_truthy(view("countCalls")),
            ("toHaveBeenCalledOnce", []) => {
                compare(Relation::Equal, [view("countCalls"), self.create_literal(Value::Integer(1))])
            }
            ("toHaveBeenCalledTimes" | "toBeCalledTimes", [count]) => {
                compare(Relation::Equal, [view("countCalls"), self.lower(*count)])
            }
            ("toHaveBeenCalledWith" | "toBeCalledWith", _) => {
                compare(Relation::Contains, [view("listCalls"), call_arguments()])
            }
            ("toHaveBeenLastCalledWith" | "lastCalledWith", _) => {
                compare(Relation::Equal, [view("getLastCall"), call_arguments()])
            }
            ("toHaveBeenNthCalledWith" | "nthCalledWith", [number, rest @ ..]) if number.kind() == "number" => {
                let call =
                    self.create_view(subject, format!("{}[{} - 1]", format_view("listCalls"), self.get_text(*number)));
                compare(
                    Relation::Equal,
                    [
                        call,
                        self.create_list(self.lower_syntax_nodes(rest))
                            .with_range(self.get_span(rest))
                            .with_view("[\0]"),
                    ],
                )
            }
            _ => return None,
        })
    }

    fn get_span(&self, syntaxes: &[Syntax]) -> std::ops::Range<usize> {
        syntaxes.first().zip(syntaxes.last()).map_or(0..0, |(first, last)| first.start_byte()..last.end_byte())
    }

    /// `toMatchObject` also reads getters and inherited properties, which are recorded by name.
    fn lower_inherited_properties(&self, subject: Syntax, expected: Syntax) -> Node {
        let scope = if list_descendants(expected, &["identifier"]).is_empty() {
            expected
        } else {
            self.context.source.get_root()
        };
        let entries = list_descendants(scope, &["pair", "shorthand_property_identifier"]).into_iter();
        let keys: BTreeSet<_> = entries
            .filter_map(|entry| {
                get_field(entry, "key").map_or(Some(self.get_text(entry).into()), |key| self.read_key(key))
            })
            .collect();
        self.lower(subject).with_view(format!("{RUNTIME}.includeProperties(\0, {})", serde_json::json!(keys)))
    }

    /// Lowers a throw assertion. An error class in `description` is dropped, since its name leaks the expected result.
    fn lower_throws(&self, subject: Node, description: Option<&Syntax>) -> Node {
        let is_class =
            |name: &str| name.starts_with(char::is_uppercase) && name.ends_with("Error") && !name.contains('(');
        let description = description.map(|syntax| match is_class(self.get_text(*syntax)) {
            true => self.create_literal(Value::Unknown),
            false => self.lower(*syntax),
        });
        self.create_comparison(Relation::Throws, [subject].into_iter().chain(description))
    }

    /// Snapshot assertions are always rewritten, since blinding changes test titles and snapshot files.
    fn lower_snapshot_assertion(
        &self,
        call: Syntax,
        subject: Syntax,
        matcher: &str,
        arguments: &[Syntax],
        is_asynchronous: bool,
    ) -> Node {
        let is_plain = !is_asynchronous && matcher.starts_with("toMatch");
        let stored = || {
            self.snapshots
                .clone()
                .map_or_else(|| self.create_unknown_node(), |snapshots| self.create_node(Kind::Snapshot(snapshots), []))
        };
        let expected = match arguments {
            [literal] if is_plain && matcher.contains("Inline") => {
                self.create_literal(self.parse_snapshot(self.get_text(*literal)).unwrap_or_default())
            }
            _ if matcher.contains("Inline") => self.create_literal(Value::Unknown),
            [] if is_plain => stored(),
            // This call may increment the snapshot counter, so the indexes of the file's other snapshots are unknown.
            _ => self.create_node(Kind::Message, [stored()]),
        };
        let view = match matcher.starts_with("toThrow") && !is_asynchronous {
            true => "catchError",
            false => "encodeSnapshot",
        };
        let predicate = self.create_comparison(
            Relation::Equal,
            [self.create_view(subject, if is_asynchronous { "\0".into() } else { format_view(view) }), expected],
        );
        let mut assertion = match is_asynchronous {
            true => self.create_asynchronous_assertion(call, "resolved", predicate, &[]),
            false => self.create_assertion(self.create_assertion_site(call), predicate, &[]),
        };
        if let Kind::Assert(site) = &mut assertion.kind {
            site.is_always_rewritten = true;
        }
        assertion
    }

    fn lower_assert_function(&self, call: Syntax, function: &str, arguments: &[Syntax]) -> Option<Node> {
        let is_negated = function.starts_with("not") || function.starts_with("doesNot");
        let name = function.trim_start_matches("doesNot").trim_start_matches("not").to_ascii_lowercase();
        let is_strict =
            self.assert_names.is_strict || self.get_field_text(call, "function")?.to_lowercase().contains("strict");
        let (predicate, messages) = match (name.as_str(), arguments) {
            ("ok" | "istrue", [condition, messages @ ..]) => {
                (self.lower_condition(*condition, Some(!is_negated)), messages)
            }
            ("isfalse", [condition, messages @ ..]) => {
                (self.negate_predicate_if(true, self.lower_condition(*condition, Some(false))), messages)
            }
            ("equal" | "strictequal", [actual, expected, messages @ ..]) => {
                (self.lower_equality(*actual, *expected, is_strict), messages)
            }
            ("deepequal" | "deepstrictequal", [actual, expected, messages @ ..]) => {
                let relation = if is_strict { Relation::Equal } else { Relation::LooselyEqual };
                (self.create_comparison(relation, self.lower_syntax_nodes(&[*actual, *expected])), messages)
            }
            ("match", [text, pattern, messages @ ..]) => {
                (self.create_comparison(Relation::Matches, self.lower_syntax_nodes(&[*text, *pattern])), messages)
            }
            ("throws" | "throw" | "rejects" | "reject", [subject, rest @ ..]) => {
                // A string as second argument is the assertion's message, and a function may contain assertions.
                let description = match rest.first() {
                    Some(syntax) if matches!(syntax.kind(), "regex" | "object" | "new_expression") && !is_negated => {
                        Some(syntax)
                    }
                    Some(syntax) if syntax.kind() != "string" && !self.get_text(*syntax).ends_with("Error") => {
                        return None;
                    }
                    _ => None,
                };
                let messages = &rest[usize::from(description.is_some())..];
                if name.starts_with("reject") {
                    let predicate = self.lower_throws(self.create_view(*subject, "\0"), description);
                    return Some(self.create_asynchronous_assertion(
                        call,
                        "thrown",
                        self.negate_predicate_if(is_negated, predicate),
                        messages,
                    ));
                }
                (self.lower_throws(self.create_view(*subject, format_view("catchError")), description), messages)
            }
            _ => return None,
        };
        Some(self.create_assertion(
            self.create_assertion_site(call),
            self.negate_predicate_if(is_negated, predicate),
            messages,
        ))
    }
}

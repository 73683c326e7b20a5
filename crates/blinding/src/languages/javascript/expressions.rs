//! Lowers JavaScript literals, and calls of the built-in functions that the judge can evaluate.

use tranchelock_syntax::{Language, contains_phrase, paths::get_directory, split_words};

use super::{FUNCTION_KINDS, JavaScript};
use crate::{
    comparison::compile_pattern,
    ir::{Exit, Kind, Node},
    languages::{
        literals::{parse_number_literal, strip_delimiters, unescape_string},
        lowering::{Lowering, Syntax, get_element_range, get_field, list_ancestors, list_children},
    },
    operations::Operation,
    value::{Shape, Value},
};

/// The dummy value of all scalars and objects. Sharing one value also hides their types.
const DUMMY: &str = "\"\"";
const MAX_SAFE_INTEGER: i128 = 1 << 53;
const ERROR_CLASSES: [&str; 5] = ["Error", "TypeError", "RangeError", "SyntaxError", "ReferenceError"];

fn restrict_classes_to_ascii(pattern: &str) -> String {
    let replacements =
        [(r"\d", "[0-9]"), (r"\D", "[^0-9]"), (r"\w", "[0-9A-Za-z_]"), (r"\W", "[^0-9A-Za-z_]"), (r"\b", r"(?-u:\b)")];
    let restrict =
        |part: &str| replacements.iter().fold(part.to_owned(), |part, (class, ascii)| part.replace(class, ascii));
    pattern.split(r"\\").map(restrict).collect::<Vec<_>>().join(r"\\")
}

impl JavaScript<'_> {
    pub(super) fn lower_expression(&self, syntax: Syntax) -> Option<Node> {
        let (text, field) = (self.get_text(syntax), |name| get_field(syntax, name));
        let value = match syntax.kind() {
            "true" | "false" => Value::Boolean(text == "true"),
            "null" => Value::Null,
            "undefined" => Value::Undefined,
            "string" => unescape_string(strip_delimiters(text), Language::JavaScript)?.as_str().into(),
            "number" => {
                match (text.ends_with('n'), parse_number_literal(text.trim_end_matches('n'), Language::JavaScript)?) {
                    (false, Value::Integer(number)) if number > MAX_SAFE_INTEGER => Value::Float(number as f64),
                    (_, number) => number,
                }
            }
            "regex" => {
                let flags: String =
                    self.get_field_text(syntax, "flags").unwrap_or_default().matches(['i', 'm', 's']).collect();
                let pattern =
                    format!("(?R{flags}:{})", restrict_classes_to_ascii(self.get_field_text(syntax, "pattern")?));
                // These sequences have different meanings in JavaScript and in the `regex` crate.
                let is_portable =
                    !["&&", "--", "~~", "[[", "\\<", "\\>"].iter().any(|operator| text.contains(operator));
                Value::Pattern(compile_pattern(&pattern).filter(|_| is_portable).map(|_| pattern)?.into())
            }
            "identifier" if matches!(text, "NaN" | "Infinity") => Value::Float(text.parse().ok()?),
            "identifier" if text == "__dirname" && self.is_path_part(syntax) => {
                return Some(self.create_literal(get_directory(self.context.path)));
            }
            "identifier" | "shorthand_property_identifier" | "shorthand_property_identifier_pattern" => {
                return Some(self.create_name(text));
            }
            "unary_expression" => return self.lower_negative_number(syntax),
            "binary_expression" => return self.lower_arithmetic(syntax),
            "template_string" => return self.lower_template(syntax),
            "array" if self.is_dense(syntax) => {
                return Some(self.create_list(self.lower_syntax_nodes(&list_children(syntax))).with_dummy("[]"));
            }
            "object" => return self.lower_object(syntax),
            "member_expression" => {
                return Some(
                    self.create_member(self.lower(field("object")?), self.get_field_text(syntax, "property")?),
                );
            }
            "subscript_expression" => {
                return Some(
                    self.create_node(Kind::Member, self.lower_syntax_nodes(&[field("object")?, field("index")?])),
                );
            }
            "new_expression" => return self.lower_construction(syntax),
            "call_expression"
                if self.get_field_text(syntax, "function")?.contains("?.") && !text.starts_with("expect") =>
            {
                return None;
            }
            "call_expression" => {
                let name = split_words(text).next().unwrap_or_default();
                if self.declared_functions.contains(name) && get_field(syntax, "function")?.kind() == "identifier" {
                    return self.lower_plain_call(syntax);
                }
                return self
                    .lower_test(syntax)
                    .or_else(|| self.lower_assertion(syntax))
                    .or_else(|| self.lower_call(syntax));
            }
            _ => return None,
        };
        Some(self.create_literal(value).with_dummy(DUMMY))
    }

    /// Whether `syntax` is part of a `readFileSync` path. `__dirname` is modelled only there, as a relative path.
    fn is_path_part(&self, syntax: Syntax) -> bool {
        let mut calls = list_ancestors(syntax).take(4).filter(|ancestor| ancestor.kind() == "call_expression");
        calls.any(|call| self.get_field_text(call, "function").is_some_and(|callee| callee.ends_with("readFileSync")))
    }

    fn lower_template(&self, syntax: Syntax) -> Option<Node> {
        let (mut parts, mut position) = (Vec::new(), syntax.start_byte() + 1);
        let substitutions = list_children(syntax).into_iter().filter(|part| part.kind() == "template_substitution");
        for substitution in substitutions.map(Some).chain([None]) {
            let range = position..substitution.map_or(syntax.end_byte() - 1, |substitution| substitution.start_byte());
            let text = unescape_string(self.context.text.get(range.clone())?, Language::JavaScript)?;
            parts.push(self.create_literal(text.as_str()).with_range(range).with_dummy(""));
            if let Some(substitution) = substitution {
                parts.push(self.lower(list_children(substitution).pop()?));
                position = substitution.end_byte();
            }
        }
        Some(self.create_node(Kind::Apply(Operation::Concatenate), parts))
    }

    fn lower_object(&self, syntax: Syntax) -> Option<Node> {
        let read_entry = |entry: Syntax<'_>| match entry.kind() {
            // A function can read and change its object through `this`.
            "pair"
                if get_field(entry, "value")?.kind() == "function_expression"
                    && contains_phrase(self.get_text(entry), "this") =>
            {
                None
            }
            "pair" => self.read_key(get_field(entry, "key")?).filter(|key| key != "__proto__"),
            "shorthand_property_identifier" => Some(self.get_text(entry).into()),
            _ => None,
        };
        let entries = list_children(syntax);
        let keys: Vec<_> = entries.iter().map(|entry| read_entry(*entry)).collect::<Option<_>>()?;
        let entries = entries.into_iter().zip(keys).map(|(entry, key)| {
            let value = self.lower(get_field(entry, "value").unwrap_or(entry));
            self.create_entry(&key, value).with_range(get_element_range(entry)).with_dummy("")
        });
        Some(self.create_node(Kind::Compound(Shape::Object), entries).with_dummy(DUMMY))
    }

    fn lower_construction(&self, syntax: Syntax) -> Option<Node> {
        let (class, arguments) =
            (self.get_field_text(syntax, "constructor")?, list_children(get_field(syntax, "arguments")?));
        let node = match (class, &arguments[..]) {
            ("Set", []) => self.create_node(Kind::Compound(Shape::Set), []),
            ("Set", [items]) => self.create_node(Kind::Apply(Operation::Reshape(Shape::Set)), [self.lower(*items)]),
            ("Map", [items]) if items.kind() == "array" => {
                self.create_node(Kind::Apply(Operation::Reshape(Shape::Map)), [self.lower(*items)])
            }
            (_, [message])
                if ERROR_CLASSES.contains(&class) && matches!(message.kind(), "string" | "template_string") =>
            {
                self.create_node(Kind::Compound(Shape::Fields), [self.create_entry("message", self.lower(*message))])
            }
            _ => return None,
        };
        Some(node.with_dummy(DUMMY))
    }

    /// Returns the call's arguments, or `None` for a tagged template or spread arguments.
    pub(super) fn list_arguments<'t>(&self, call: Syntax<'t>) -> Option<Vec<Syntax<'t>>> {
        let arguments =
            list_children(get_field(call, "arguments").filter(|arguments| arguments.kind() == "arguments")?);
        arguments.iter().all(|argument| argument.kind() != "spread_element").then_some(arguments)
    }

    fn lower_call(&self, syntax: Syntax) -> Option<Node> {
        let (callee, arguments) = (get_field(syntax, "function")?, self.list_arguments(syntax)?);
        let (receiver, method) =
            (get_field(callee, "object"), self.get_field_text(callee, "property").unwrap_or_default());
        let apply = |operation, operands: &[Syntax]| {
            Some(self.create_node(Kind::Apply(operation), self.lower_syntax_nodes(operands)))
        };
        let is_function = |argument: &Syntax| FUNCTION_KINDS.contains(&argument.kind());
        let is_statement = || {
            syntax.parent().is_some_and(|parent| {
                matches!(parent.kind(), "expression_statement" | "return_statement" | "await_expression")
            })
        };
        match (self.get_text(callee), method, &arguments[..]) {
            ("JSON.stringify", _, [_]) => apply(Operation::ToJson, &arguments),
            ("String", _, [_]) => apply(Operation::Concatenate, &arguments),
            ("Object.entries", _, [object]) if object.kind() != "array" => apply(Operation::Entries, &arguments),
            ("Object.freeze", _, [_]) => apply(Operation::Identity, &arguments),
            ("path.join" | "path.resolve" | "join" | "resolve", _, [first, ..])
                if self.get_text(*first) == "__dirname" && self.is_path_part(syntax) =>
            {
                apply(Operation::JoinPath, &arguments)
            }
            ("fs.readFileSync" | "readFileSync", _, [path, encoding]) if self.get_text(*encoding).contains("utf") => {
                Some(self.create_node(
                    Kind::ReadFile,
                    [self.create_literal("."), self.lower(*path), self.lower_words(*encoding)],
                ))
            }
            ("fail" | "assert.fail" | "expect.unreachable" | "expect.fail", ..) => {
                Some(self.create_node(Kind::Exit(Exit::Fail), self.lower_syntax_nodes(&arguments)))
            }
            ("beforeEach" | "afterEach" | "beforeAll" | "afterAll" | "before" | "after", ..) => {
                Some(self.create_node(Kind::Hook, self.lower_plain_call(syntax)))
            }
            ("t.skip" | "ctx.skip" | "context.skip" | "skip", _, []) => Some(self.create_skip(Vec::new())),
            (_, "toString", []) => apply(Operation::Concatenate, &[receiver?]),
            (_, "trim", []) => apply(Operation::Trim, &[receiver?]),
            (_, "repeat", [count]) => apply(Operation::Repeat, &[receiver?, *count]),
            (_, "join", [separator]) => apply(Operation::Join, &[receiver?, *separator]),
            (_, "forEach" | "map", [callback])
                if is_function(callback) && is_statement() && self.is_simple_callback(*callback) =>
            {
                let pattern = self.create_list(["#index", "#item"].map(|name| self.create_name(name)));
                let rows = apply(Operation::Entries, &[receiver?])?;
                let call = self.create_node(
                    Kind::Call,
                    [self.lower(*callback), self.create_name("#item"), self.create_name("#index")],
                );
                Some(self.create_node(Kind::Loop(None), [pattern, rows, call]))
            }
            (_, "then", [callback])
                if is_function(callback) && syntax.parent()?.kind() != "expression_statement" && is_statement() =>
            {
                let promise = self.create_node(Kind::Block, [self.lower(receiver?)]);
                Some(self.create_node(Kind::Call, [self.lower(*callback), promise]))
            }
            _ => self.lower_plain_call(syntax),
        }
    }

    /// Lowers a call. As an array item or argument it is opaque, since it may run concurrently, as in `Promise.all`.
    fn lower_plain_call(&self, syntax: Syntax) -> Option<Node> {
        let call = self.create_node(
            Kind::Call,
            self.lower_syntax_nodes(&[vec![get_field(syntax, "function")?], self.list_arguments(syntax)?].concat()),
        );
        Some(if matches!(syntax.parent()?.kind(), "array" | "arguments") {
            self.create_node(Kind::Opaque, [call])
        } else {
            call
        })
    }

    /// Whether `callback` is synchronous and takes at most an item and its index.
    fn is_simple_callback(&self, callback: Syntax) -> bool {
        !self.get_text(callback).starts_with("async")
            && get_field(callback, "parameters").is_none_or(|list| list_children(list).len() <= 2)
    }
}

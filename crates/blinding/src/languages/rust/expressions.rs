//! Lowers Rust literals, and calls of the standard functions that the judge can evaluate.

use std::sync::LazyLock;

use regex::Regex;
use tranchelock_syntax::{Language, contains_phrase, paths::get_directory};

use super::Rust;
use crate::{
    ir::{Exit, Kind, Node},
    languages::{
        literals::{parse_number_literal, strip_delimiters, unescape_string},
        lowering::{Lowering, Syntax, get_field, list_children},
    },
    operations::Operation,
    value::{Shape, Value},
};

const IDENTITY_METHODS: [&str; 11] = [
    "as_bytes",
    "as_ref",
    "as_slice",
    "as_str",
    "clone",
    "cloned",
    "copied",
    "into_iter",
    "iter",
    "to_owned",
    "to_vec",
];
static TYPE_SUFFIX: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[iu](8|16|32|64|128|size)$|^[\d._eE+-]+(f32|f64)$").expect("a valid pattern"));
static TO_STRING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(String::from|\w+::to_(string|owned)|\|&?\w+\| \(?\*?\w+\)?\.to_string\(\))$")
        .expect("a valid pattern")
});

/// Whether `path` names an enum variant or a tuple struct, rather than a function or a constant.
pub fn is_constructor(path: &str) -> bool {
    let name = path.rsplit("::").next().unwrap_or(path);
    name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase) && name.chars().all(char::is_alphanumeric)
}

/// Splits the number literal `text` into its digits and its type suffix.
pub fn split_number(text: &str) -> (&str, &str) {
    let suffix = TYPE_SUFFIX.captures(text).and_then(|captures| captures.get(2).or(captures.get(0)));
    text.split_at(suffix.map_or(text.len(), |suffix| suffix.start()))
}

impl Rust<'_> {
    pub(super) fn lower_expression(&self, syntax: Syntax) -> Option<Node> {
        let (text, field) = (self.get_text(syntax), |name| get_field(syntax, name));
        let scalar = |value: Value, dummy: &str| self.create_literal(value).with_dummy(dummy);
        let unquote = |literal: &str| unescape_string(strip_delimiters(literal), Language::Rust);
        Some(match syntax.kind() {
            "identifier" | "scoped_identifier" => self.lower_name(text),
            "boolean_literal" => scalar(Value::Boolean(text == "true"), "false"),
            "integer_literal" | "float_literal" => {
                let (digits, suffix) = split_number(text);
                let dummy = if syntax.kind() == "integer_literal" { "1" } else { "1.0" };
                scalar(parse_number_literal(digits, Language::Rust)?, &format!("{dummy}{suffix}"))
            }
            "char_literal" => match text.strip_prefix('b') {
                Some(byte) => scalar(Value::Integer(unquote(byte)?.bytes().next()?.into()), "b'a'"),
                None => scalar(unquote(text)?.as_str().into(), "'a'"),
            },
            "string_literal" => match text.strip_prefix('b').map(unquote) {
                // A byte string's length is part of its type, so the dummy value has the same length.
                Some(bytes) => scalar(bytes.as_deref()?.into(), &format!("b\"{}\"", "a".repeat(bytes?.len()))),
                None => scalar(unquote(text).filter(|_| text.starts_with('"'))?.as_str().into(), "\"\""),
            },
            "raw_string_literal" => scalar(
                strip_delimiters(text.strip_prefix('r')?.trim_matches('#')).replace("\r\n", "\n").as_str().into(),
                "\"\"",
            ),
            "unit_expression" => self.create_list([]),
            "tuple_expression" => self.create_list(self.lower_syntax_nodes(&list_children(syntax))),
            "array_expression" if field("length").is_none() && !text.contains("#[") => {
                let list = self.create_list(self.lower_syntax_nodes(&list_children(syntax)));
                // Only `vec!` gets a dummy value: an array's length is part of its type. A non-literal item may
                // determine the element type.
                let item_dummy = list.children.first().and_then(|first| first.dummy.clone());
                let dummy = item_dummy
                    .filter(|_| text.starts_with("vec!") && list.children.iter().all(|item| item.children.is_empty()));
                Node { dummy: dummy.map(|item| format!("vec![{item}]")), ..list }
            }
            "reference_expression" if !self.is_mutable(syntax) => {
                self.create_node(Kind::Apply(Operation::Identity), [self.lower(field("value")?)])
            }
            "unary_expression" if text.starts_with('*') => {
                self.create_node(Kind::Apply(Operation::Identity), self.lower_syntax_nodes(&list_children(syntax)))
            }
            "unary_expression" => self.lower_negative_number(syntax)?,
            "binary_expression" => self.lower_arithmetic(syntax)?,
            "field_expression" => {
                let name = self.get_field_text(syntax, "field")?;
                self.create_member(
                    self.lower(field("value")?),
                    name.parse().map_or_else(|_| name.into(), Value::Integer),
                )
            }
            "index_expression" if text.ends_with("[..]") => {
                self.create_node(Kind::Apply(Operation::Identity), [self.lower(*list_children(syntax).first()?)])
            }
            "index_expression" => self.create_node(Kind::Member, self.lower_syntax_nodes(&list_children(syntax))),
            "struct_expression" if self.structs.contains(self.get_field_text(syntax, "name")?) => {
                self.lower_struct(field("body")?)?
            }
            "macro_invocation" => self.lower_macro(syntax)?,
            "call_expression" => self.lower_assertion(syntax).or_else(|| self.lower_call(syntax))?,
            _ => return None,
        })
    }

    fn lower_name(&self, path: &str) -> Node {
        match path.rsplit("::").next().unwrap_or(path) {
            "None" => self.create_literal(Value::Null),
            "UNIX_EPOCH" => self.create_literal(Value::Integer(0)),
            "EPSILON" => {
                self.create_literal(Value::Float(if path.contains("f32") { f32::EPSILON.into() } else { f64::EPSILON }))
            }
            _ if is_constructor(path) => self.create_literal(Value::Unknown),
            name if name == path => self.create_name(name),
            _ => self.lower_path(path).unwrap_or_else(|| self.create_unknown_node()),
        }
    }

    fn lower_struct(&self, body: Syntax) -> Option<Node> {
        let lower_field = |field: Syntax| match field.kind() {
            "field_initializer" => {
                Some(self.create_entry(self.get_field_text(field, "field")?, self.lower(get_field(field, "value")?)))
            }
            "shorthand_field_initializer" => {
                Some(self.create_entry(self.get_text(field), self.create_name(self.get_text(field))))
            }
            _ => None,
        };
        Some(self.create_node(
            Kind::Compound(Shape::Fields),
            list_children(body).into_iter().map(lower_field).collect::<Option<Vec<_>>>()?,
        ))
    }

    fn lower_macro(&self, syntax: Syntax) -> Option<Node> {
        let tokens = list_children(syntax).pop()?;
        let words = self.lower_words(tokens).with_range(0..0);
        Some(match self.get_field_text(syntax, "macro")? {
            "panic" | "unreachable" | "unimplemented" | "todo" => {
                self.create_node(Kind::Exit(Exit::Fail), [words]).with_dummy("panic!()")
            }
            "include_str"
                if let [path] = list_children(tokens)[..]
                    && path.kind() == "string_literal" =>
            {
                self.create_node(
                    Kind::ReadFile,
                    [self.create_literal(get_directory(self.context.path)), self.lower(path)],
                )
            }
            _ if ["return", "break", "continue"]
                .iter()
                .any(|keyword| contains_phrase(self.get_text(tokens), keyword))
                && !self.get_text(tokens).contains('"') =>
            {
                self.create_node(Kind::Opaque, [words, self.create_uncertain_exit()])
            }
            _ => words,
        })
    }

    fn lower_call(&self, syntax: Syntax) -> Option<Node> {
        let (function, arguments) = (get_field(syntax, "function")?, list_children(get_field(syntax, "arguments")?));
        let callee =
            get_field(function, "function").filter(|_| function.kind() == "generic_function").unwrap_or(function);
        // A type argument may be a constant.
        let type_arguments = get_field(function, "type_arguments").map(|list| self.lower_words(list).with_range(0..0));
        let create_call = |kind, first| {
            self.create_node(
                kind,
                self.lower_syntax_nodes(&[&[first], &arguments[..]].concat()).into_iter().chain(type_arguments),
            )
        };
        if callee.kind() == "field_expression" {
            let (receiver, method) = (get_field(callee, "value")?, self.get_field_text(callee, "field")?);
            // A method is never a field that holds a function.
            return self
                .lower_method(syntax, receiver, method, &arguments)
                .or_else(|| Some(create_call(Kind::Opaque, receiver)));
        }
        let apply = |operation| self.create_node(Kind::Apply(operation), self.lower_syntax_nodes(&arguments));
        let path = self.get_text(callee);
        let duration_factors: Option<&'static [i128]> =
            match path.rsplit_once("Duration::").map(|(_, function)| function) {
                Some("new") => Some(&[1_000_000_000, 1]),
                Some("from_secs") => Some(&[1_000_000_000]),
                Some("from_millis") => Some(&[1_000_000]),
                Some("from_micros") => Some(&[1_000]),
                Some("from_nanos") => Some(&[1]),
                _ => None,
            };
        Some(match (path, &arguments[..]) {
            ("Ok" | "Err" | "Some", [payload]) => {
                self.create_node(Kind::Compound(Shape::Map), [self.create_entry(path, self.lower(*payload))])
            }
            ("String::from", [_]) => apply(Operation::RequireText),
            ("Vec::from" | "Box::new" | "Cow::Borrowed" | "Cow::Owned", [_]) => apply(Operation::Identity),
            ("String::new", []) => self.create_literal(""),
            ("Vec::new", []) => self.create_list([]),
            ("HashMap::new" | "HashSet::new" | "BTreeMap::new" | "BTreeSet::new", []) => {
                self.create_node(Kind::Compound(Shape::Collection), [])
            }
            ("HashMap::from" | "HashSet::from" | "BTreeMap::from" | "BTreeSet::from", [_]) => {
                apply(Operation::Reshape(Shape::Collection))
            }
            _ if let Some(factors) = duration_factors.filter(|_| self.uses_standard_time) => {
                apply(Operation::WeightedSum(factors))
            }
            _ => create_call(Kind::Call, callee),
        })
    }

    fn lower_method(&self, call: Syntax, receiver: Syntax, method: &str, arguments: &[Syntax]) -> Option<Node> {
        let operation = match (method, arguments) {
            ("unwrap" | "expect", _)
                if self.get_field_text(receiver, "function").is_some_and(|name| name.ends_with("read_to_string")) =>
            {
                let path = self.context.path;
                let package = ["tests/", "src/"]
                    .iter()
                    .filter_map(|directory| path.find(directory))
                    .min()
                    .map_or("", |end| &path[..end]);
                let [file] = list_children(get_field(receiver, "arguments")?)[..] else { return None };
                let messages = arguments.iter().map(|message| self.lower_words(*message).with_range(0..0));
                return Some(
                    self.create_node(
                        Kind::ReadFile,
                        [self.create_literal(format!("./{package}").as_str()), self.lower(file)]
                            .into_iter()
                            .chain(messages),
                    ),
                );
            }
            (_, []) if IDENTITY_METHODS.contains(&method) => Operation::Identity,
            // `into` can return any type. Only a reference solution can confirm that its `Debug` output is this string.
            ("into", []) if self.context.request.has_reference => Operation::RequireText,
            ("to_string", []) => Operation::Concatenate,
            ("trim", []) => Operation::Trim,
            ("len", []) => Operation::Length,
            ("enumerate", []) => Operation::Entries,
            ("repeat", [_]) => Operation::Repeat,
            ("join", [_]) => Operation::Join,
            ("map", [function]) if TO_STRING.is_match(self.get_text(*function)) => {
                return Some(self.create_node(Kind::Apply(Operation::Stringify), [self.lower(receiver)]));
            }
            ("collect", []) => {
                let declared = call
                    .parent()
                    .filter(|parent| parent.kind() == "let_declaration")
                    .and_then(|parent| self.get_field_text(parent, "type"));
                let is_vector = declared
                    .or(self.get_text(call).rsplit_once("collect::<").map(|(_, name)| name))
                    .is_some_and(|name| name.starts_with("Vec<"));
                Operation::Reshape(if is_vector { Shape::List } else { Shape::Collection })
            }
            _ => return None,
        };
        Some(self.create_node(Kind::Apply(operation), self.lower_syntax_nodes(&[&[receiver], arguments].concat())))
    }
}

//! Lowers Go literals, and calls of the standard functions that the judge can evaluate.

use std::sync::LazyLock;

use regex::Regex;
use tranchelock_syntax::{Language, paths::get_directory};

use super::{Go, assertions::FAILURE_METHODS, types::Type};
use crate::{
    ir::{Exit, Kind, Node},
    languages::{
        literals::{parse_number_literal, strip_delimiters, unescape_string},
        lowering::{Lowering, Syntax, get_element_range, get_field, list_children, list_descendants},
    },
    operations::Operation,
    value::{Shape, Value},
};

const NUMBER_TYPES: [&str; 14] = [
    "int", "int8", "int16", "int32", "int64", "uint", "uint8", "uint16", "uint32", "uint64", "byte", "rune", "float32",
    "float64",
];
const CONSTANTS: [(&str, i128); 14] = [
    ("time.Nanosecond", 1),
    ("time.Microsecond", 1_000),
    ("time.Millisecond", 1_000_000),
    ("time.Second", 1_000_000_000),
    ("time.Minute", 60_000_000_000),
    ("time.Hour", 3_600_000_000_000),
    ("math.MaxInt", i64::MAX as i128),
    ("math.MinInt", i64::MIN as i128),
    ("math.MaxInt32", i32::MAX as i128),
    ("math.MinInt32", i32::MIN as i128),
    ("math.MaxInt64", i64::MAX as i128),
    ("math.MinInt64", i64::MIN as i128),
    ("math.MaxUint32", u32::MAX as i128),
    ("math.MaxUint64", u64::MAX as i128),
];

/// Matches a sentinel error's name: `ErrName` or `package.ErrName`.
static SENTINEL_ERROR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^([a-z]+\.)?Err[A-Z]\w*$").expect("a valid pattern"));

/// Splits an element of a composite literal into its optional key and its value.
fn split_element(element: Syntax) -> Option<(Option<Syntax>, Syntax)> {
    match element.kind() {
        "keyed_element" => {
            Some((list_children(get_field(element, "key")?).pop(), list_children(get_field(element, "value")?).pop()?))
        }
        _ => Some((None, list_children(element).pop()?)),
    }
}

impl Go<'_> {
    pub(super) fn lower_expression(&self, syntax: Syntax) -> Option<Node> {
        let (text, field) = (self.get_text(syntax), |name| get_field(syntax, name));
        let scalar = |value: Value, dummy| self.create_literal(value).with_dummy(dummy);
        Some(match syntax.kind() {
            "identifier" | "selector_expression"
                if SENTINEL_ERROR.is_match(text) && !self.package.is_declared(text) =>
            {
                self.create_literal(Value::Opaque)
            }
            "identifier" => self.create_name(text),
            "nil" => self.create_literal(Value::Null),
            "true" | "false" => scalar(Value::Boolean(text == "true"), "false"),
            "int_literal" => scalar(parse_number_literal(text, Language::Go)?, "1"),
            "float_literal" => scalar(Value::Float(text.replace('_', "").parse().ok()?), "1.0"),
            "rune_literal" => scalar(
                Value::Integer(
                    u32::from(unescape_string(strip_delimiters(text), Language::Go)?.chars().next()?).into(),
                ),
                "'a'",
            ),
            "interpreted_string_literal" => {
                scalar(unescape_string(strip_delimiters(text), Language::Go)?.as_str().into(), "\"\"")
            }
            "raw_string_literal" => scalar(strip_delimiters(text).replace('\r', "").as_str().into(), "\"\""),
            "unary_expression" if text.starts_with('&') => match field("operand")? {
                operand if operand.kind() == "composite_literal" => {
                    self.create_node(Kind::Apply(Operation::Identity), [self.lower(operand)])
                }
                operand => self.lower_mutation(&[operand], syntax),
            },
            "unary_expression" => self.lower_negative_number(syntax)?,
            "binary_expression" => self.lower_arithmetic(syntax)?,
            "selector_expression" => match CONSTANTS.iter().find(|(name, _)| *name == text) {
                Some((_, number)) => {
                    scalar(Value::Integer(*number), if text.starts_with("time") { "time.Second" } else { "1" })
                }
                None => self.create_member(self.lower(field("operand")?), self.get_field_text(syntax, "field")?),
            },
            "index_expression" => {
                self.create_node(Kind::Member, self.lower_syntax_nodes(&[field("operand")?, field("index")?]))
            }
            "type_conversion_expression" if self.get_field_text(syntax, "type") == Some("[]byte") => {
                self.create_node(Kind::Apply(Operation::Identity), [self.lower(field("operand")?)])
            }
            "composite_literal" => self.lower_composite(syntax)?,
            "call_expression" => self.lower_assertion(syntax).or_else(|| self.lower_call(syntax))?,
            _ => return None,
        })
    }

    fn resolve_type(&self, declared: &Type) -> Type {
        let mut resolved = declared.clone();
        for _ in 0..8 {
            let Type::Named(name) = &resolved else { return resolved };
            let local =
                self.local_types.borrow().iter().rfind(|(other, _)| **other == **name).map(|(_, local)| local.clone());
            resolved = local.or_else(|| self.package.types.get(&**name).cloned()).unwrap_or_default();
        }
        Type::Unknown
    }

    fn lower_composite(&self, syntax: Syntax) -> Option<Node> {
        let declared = get_field(syntax, "type")?;
        let elements = self.lower_elements(get_field(syntax, "body")?, &Type::read(self.context.source, declared));
        // The length of an array may be a constant.
        let lengths = list_descendants(declared, &["identifier"]);
        let lengths =
            lengths.into_iter().map(|name| self.create_node(Kind::Opaque, [self.create_name(self.get_text(name))]));
        Some(self.create_node(Kind::Apply(Operation::Identity), [elements].into_iter().chain(lengths)))
    }

    fn lower_element(&self, value: Syntax, declared: &Type) -> Node {
        match if value.kind() == "literal_value" { self.lower_elements(value, declared) } else { self.lower(value) } {
            node @ Node { kind: Kind::Literal(Value::Null | Value::Opaque), .. } if matches!(declared, Type::Named(name) if &**name == "error") => {
                node.with_dummy("nil")
            }
            node => node,
        }
    }

    fn lower_elements(&self, body: Syntax, declared: &Type) -> Node {
        let (declared, elements) = (self.resolve_type(declared), list_children(body));
        let Some(parts) = elements.iter().map(|element| split_element(*element)).collect::<Option<Vec<_>>>() else {
            return self.lower_opaque_syntax(body);
        };
        let has_keys_of =
            |kinds: &[&str]| parts.iter().all(|(key, _)| key.is_some_and(|key| kinds.contains(&key.kind())));
        let is_positional = parts.iter().all(|(key, _)| key.is_none());
        let lower_items = |shape, item_type: &Type| {
            self.create_node(
                Kind::Compound(shape),
                parts.iter().map(|(_, value)| self.lower_element(*value, item_type)),
            )
        };
        let lower_map = |[key_type, value_type]: &[Type; 2]| {
            let entries = parts.iter().filter_map(|(key, value)| {
                let key = self.lower_element((*key)?, key_type);
                Some(self.create_node(
                    Kind::Compound(Shape::Entry),
                    [Node { dummy: None, ..key }, self.lower_element(*value, value_type)],
                ))
            });
            self.create_node(Kind::Compound(Shape::Map), entries)
        };
        let node = match &declared {
            Type::ImplicitArray(item_type) if is_positional => {
                return lower_items(Shape::List, item_type).with_range(body.byte_range());
            }
            Type::Slice(item_type) if is_positional => lower_items(Shape::List, item_type),
            Type::Array(item_type) if is_positional => lower_items(Shape::Positional, item_type),
            Type::Map(types) => lower_map(types),
            Type::Struct(fields) => self.lower_fields(fields, &elements, &parts),
            Type::Unknown if is_positional => lower_items(Shape::Positional, &declared),
            Type::Unknown if has_keys_of(&["identifier"]) => self.lower_fields(&[], &elements, &parts),
            Type::Unknown if has_keys_of(&["interpreted_string_literal"]) => lower_map(&Default::default()),
            _ => return self.lower_opaque_syntax(body),
        };
        node.with_range(body.byte_range()).with_dummy("{}")
    }

    fn lower_fields(&self, fields: &[(String, Type)], elements: &[Syntax], parts: &[(Option<Syntax>, Syntax)]) -> Node {
        let (mut entries, mut absent) = (Vec::new(), fields.iter().collect::<Vec<_>>());
        for (index, (element, (key, value))) in elements.iter().zip(parts).enumerate() {
            let name = key.map_or_else(|| fields.get(index).map_or("", |(name, _)| name), |key| self.get_text(key));
            let declared = fields.iter().find(|(other, _)| other == name).map(|(_, declared)| declared.clone());
            let mut entry = self.create_entry(name, self.lower_element(*value, &declared.unwrap_or_default()));
            absent.retain(|(other, _)| other != name);
            if let Some(key) = key {
                // gofmt aligns the values, which would show that a longer key was removed.
                entry.children[0].range = key.start_byte()..value.start_byte();
                entry.children[0].template = Some(format!("{name}: "));
                entry = entry.with_range(get_element_range(*element)).with_dummy("");
            }
            entries.push(entry);
        }
        entries.extend(absent.into_iter().map(|(name, _)| self.create_entry(name, self.create_literal(Value::Zero))));
        self.create_node(Kind::Compound(Shape::Fields), entries)
    }

    /// Returns the arguments of `call`, or `None` if the last argument is variadic.
    pub(super) fn list_arguments<'t>(&self, call: Syntax<'t>) -> Option<Vec<Syntax<'t>>> {
        let arguments = list_children(get_field(call, "arguments")?);
        arguments.iter().all(|argument| argument.kind() != "variadic_argument").then_some(arguments)
    }

    fn lower_call(&self, syntax: Syntax) -> Option<Node> {
        let (callee, arguments) = (get_field(syntax, "function")?, self.list_arguments(syntax)?);
        let apply = |operation| self.create_node(Kind::Apply(operation), self.lower_syntax_nodes(&arguments));
        let handle_type = get_field(callee, "operand").and_then(|name| self.find_handle_type(name));
        let method = self.get_field_text(callee, "field").filter(|_| handle_type.is_some()).unwrap_or_default();
        let is_statement = || syntax.parent().is_some_and(|parent| parent.kind() == "expression_statement");
        let has_call =
            || arguments.iter().any(|argument| !list_descendants(*argument, &["call_expression"]).is_empty());
        Some(match (self.get_text(callee), method, &arguments[..]) {
            (name, ..) if name == "panic" || FAILURE_METHODS.contains(&method) => {
                self.create_node(Kind::Exit(Exit::Fail), self.lower_syntax_nodes(&arguments))
            }
            (_, "Skip" | "Skipf" | "SkipNow", _) => self.create_skip(self.lower_syntax_nodes(&arguments)),
            (_, "Log" | "Logf", _) if is_statement() && !has_call() => {
                self.create_node(Kind::Message, self.lower_syntax_nodes(&arguments)).with_template("_ = func() { \0 }")
            }
            (_, "Run", [title, function]) if handle_type == Some("*testing.T") => self.lower_subtest(*title, *function),
            ("len", _, [_]) => apply(Operation::Length),
            ("string", _, [text]) if matches!(text.kind(), "identifier" | "selector_expression") => {
                apply(Operation::RequireText)
            }
            (name, _, [_]) if NUMBER_TYPES.contains(&name) => apply(Operation::RequireInteger),
            ("strings.Repeat", _, [_, _]) => apply(Operation::Repeat),
            ("strings.Join", _, [_, _]) => apply(Operation::Join),
            ("strings.TrimSpace" | "bytes.TrimSpace", _, [_]) => apply(Operation::Trim),
            ("filepath.Join" | "path.Join", ..) if self.get_text(syntax).contains("\"testdata") => {
                apply(Operation::JoinPath)
            }
            ("os.ReadFile" | "ioutil.ReadFile", _, [path]) => self.create_node(
                Kind::ReadFile,
                [self.create_literal(get_directory(self.context.path)), self.lower(*path)],
            ),
            _ => self.create_node(Kind::Call, self.lower_syntax_nodes(&[&[callee], &arguments[..]].concat())),
        })
    }
}

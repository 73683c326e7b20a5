//! The front end for Rust tests that use the standard test harness.

mod assertions;
mod debug;
mod expressions;
mod items;
mod variants;

/// Compiled here only so that the linters see it.
#[cfg(test)]
#[path = "../../../observers/observer.rs"]
#[expect(dead_code)]
mod observer;

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap, HashSet},
    sync::LazyLock,
};

use regex::{Captures, Regex};
use tranchelock_syntax::{Source, contains_phrase};

pub use self::debug::parse_texts;
use super::{
    conditions::Conditions,
    lowering::{Context, Counters, Lowering, Syntax, get_field, list_children, list_descendants},
    read_files_transitively,
};
use crate::{
    Request,
    ir::{Exit, File, Hoisting, Kind, Node},
    value::{Shape, Value},
};

pub const OBSERVER: &str = include_str!("../../../observers/observer.rs");
const OBSERVER_MODULE: &str = "__tranchelock";
/// Suppresses the warnings for variables and imports that blinding leaves unused.
const ALLOW_WARNINGS: &str = "#[allow(warnings)]";
const LOOP_KINDS: [&str; 3] = ["for_expression", "while_expression", "loop_expression"];
static KNOWN_MACRO: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b((?:debug_)?assert(?:_eq|_ne)?)!\(|([^\w:])vec!\[").expect("a valid pattern"));

struct Rust<'a> {
    context: Context<'a>,
    /// The inline modules around the current item.
    modules: RefCell<Vec<String>>,
    /// The structs that this file declares.
    structs: HashSet<&'a str>,
    /// Whether `Duration` is the standard library's.
    uses_standard_time: bool,
    /// The variants that the tests name, by the id of their module's syntax and the path of their enum.
    variants: RefCell<HashMap<(usize, String), BTreeSet<String>>>,
}

/// Rewrites the known macros in `text` as calls and arrays of equal length, since the grammar does not parse macro
/// arguments.
fn expose_macro_arguments(text: &str) -> String {
    let replace = |captures: &Captures| {
        captures.get(1).map_or_else(|| format!("{}[    ", &captures[2]), |name| format!("{}_(", name.as_str()))
    };
    // Replace twice: a match consumes the preceding character, so adjacent matches overlap.
    KNOWN_MACRO.replace_all(&KNOWN_MACRO.replace_all(text, replace), replace).into_owned()
}

pub fn lower_files(request: &Request) -> Vec<File> {
    let texts = read_files_transitively(request, |path, text| items::list_helper_modules(request, path, text));
    let counters = Counters::default();
    let lower_file = |(path, text): (&String, &String)| {
        let exposed = expose_macro_arguments(text);
        let source = Source::parse(path, exposed.as_bytes())?;
        let structs = list_descendants(source.get_root(), &["struct_item"]).into_iter();
        let lowering = Rust {
            context: Context { request, path, text, source: &source, counters: &counters },
            modules: RefCell::default(),
            variants: RefCell::default(),
            structs: structs.filter_map(|item| source.get_field(item, "name")).collect(),
            uses_standard_time: ["std::time", "core::time", "UNIX_EPOCH"].iter().any(|path| text.contains(path)),
        };
        Some(lowering.lower_file(path.clone(), |_| false))
    };
    texts.iter().filter_map(lower_file).collect()
}

pub fn add_observer(text: &str, observer: &str) -> String {
    match text.contains(OBSERVER_MODULE) {
        true => format!("{text}\n#[cfg(test)]\n{ALLOW_WARNINGS}\nmod {OBSERVER_MODULE} {{\n{observer}}}\n"),
        false => text.into(),
    }
}

impl Lowering for Rust<'_> {
    fn get_context(&self) -> &Context<'_> {
        &self.context
    }

    fn is_assertion(&self, syntax: Syntax) -> bool {
        self.is_assertion_syntax(syntax).unwrap_or_default()
    }

    fn lower_known_syntax(&self, syntax: Syntax) -> Option<Node> {
        let field = |name| get_field(syntax, name);
        let node = match syntax.kind() {
            "expression_statement" if self.has_build_condition(syntax) => return None,
            "parenthesized_expression" | "expression_statement" | "else_clause" => {
                return Some(self.lower(*list_children(syntax).first()?));
            }
            "block" if syntax.child(0)?.kind() != "label" => {
                self.create_node(Kind::Block, self.lower_statements(&list_children(syntax)))
            }
            "await_expression" | "try_expression" => {
                self.create_node(Kind::Block, self.lower_syntax_nodes(&list_children(syntax)))
            }
            "if_expression" => {
                let (condition, consequence) = (field("condition")?, self.lower(field("consequence")?));
                let alternative = field("alternative").map(|arm| self.lower(arm));
                match self.lower_declaration(condition) {
                    Some(bindings) => {
                        let arm = self.create_node(Kind::Block, bindings.into_iter().chain([consequence]));
                        self.create_selection(
                            Vec::new(),
                            vec![arm, alternative.unwrap_or_else(|| self.create_unknown_node())],
                        )
                    }
                    None => self.lower_if(condition, consequence, alternative),
                }
            }
            "match_expression" => {
                let arms = list_children(field("body")?).into_iter().filter(|arm| arm.kind() == "match_arm");
                self.create_selection(
                    vec![self.lower(field("value")?)],
                    arms.map(|arm| self.lower_arm(arm)).collect::<Option<_>>()?,
                )
            }
            "for_expression" => self.create_node(
                Kind::Loop(None),
                [self.lower_pattern(field("pattern")?), self.lower(field("value")?), self.lower(field("body")?)],
            ),
            kind if LOOP_KINDS.contains(&kind) => self.lower_unknown_loop(self.lower_opaque_syntax(syntax)),
            "break_expression" | "continue_expression" => self.lower_jump(syntax, &[], &LOOP_KINDS),
            "return_expression" => {
                self.create_node(Kind::Exit(Exit::Return), self.lower_syntax_nodes(&list_children(syntax)))
            }
            "closure_expression" | "function_item" => self.lower_function(syntax)?,
            "macro_definition" => self.lower_words(syntax),
            "attribute_item" | "inner_attribute_item" => return Some(self.lower_words(syntax).with_range(0..0)),
            // Methods are not variables.
            "declaration_list" => self.create_node(Kind::Opaque, self.lower_syntax_nodes(&list_children(syntax))),
            _ => self.lower_expression(syntax)?,
        };
        Some(node.with_range(syntax.byte_range()))
    }

    fn lower_declaration(&self, syntax: Syntax) -> Option<Vec<Node>> {
        let field = |name| get_field(syntax, name);
        match syntax.kind() {
            "let_declaration" | "let_condition" => {
                let is_modelled = !self.is_mutable(syntax) && !self.has_build_condition(syntax);
                let pattern = if is_modelled {
                    self.lower_pattern(field("pattern")?)
                } else {
                    self.lower_opaque_pattern(field("pattern")?)
                };
                let value = field("value").map_or_else(|| self.create_unknown_node(), |value| self.lower(value));
                let others =
                    ["type", "alternative"].into_iter().filter_map(field).map(|part| self.lower_opaque_syntax(part));
                Some(others.chain([self.create_binding(Hoisting::None, pattern, value)]).collect())
            }
            "let_chain" => Some(self.lower_statements(&list_children(syntax))),
            _ => self.lower_item(syntax),
        }
    }
}

impl Rust<'_> {
    /// Returns the path of the observer's module.
    fn get_runtime(&self) -> String {
        format!("self::{}{OBSERVER_MODULE}", "super::".repeat(self.modules.borrow().len()))
    }

    fn is_mutable(&self, syntax: Syntax) -> bool {
        list_children(syntax).iter().any(|child| child.kind() == "mutable_specifier")
    }

    /// Creates a block of `statements` and `arms`. If all arms but one fail the test, that arm always runs.
    fn create_selection(&self, mut statements: Vec<Node>, arms: Vec<Node>) -> Node {
        if arms.iter().filter(|arm| !arm.is_failure()).count() != 1 {
            statements.push(self.create_node(Kind::Opaque, arms));
            return self.create_node(Kind::Block, statements);
        }
        // A failing arm can contain a match guard or the scrutinee, which are still evaluated.
        let (failing, passing): (Vec<_>, Vec<_>) = arms.into_iter().partition(Node::is_failure);
        let conditions = failing.into_iter().map(|mut arm| {
            let body = arm.children.pop_if(|body| matches!(arm.kind, Kind::Block) && body.is_failure());
            self.create_node(
                Kind::Block,
                [self.create_node(Kind::Message, body), self.create_node(Kind::Opaque, [arm.with_range(0..0)])],
            )
        });
        self.create_node(Kind::Block, statements.into_iter().chain(conditions).chain(passing))
    }

    fn lower_arm(&self, arm: Syntax) -> Option<Node> {
        let pattern = get_field(arm, "pattern")?;
        let binding = self.create_binding(
            Hoisting::None,
            self.lower_opaque_pattern(pattern.child(0)?),
            self.create_unknown_node(),
        );
        let guard =
            get_field(pattern, "condition").map(|guard| self.create_opaque_node(self.lower_statements(&[guard])));
        Some(
            self.create_node(
                Kind::Block,
                [binding].into_iter().chain(guard).chain([self.lower(get_field(arm, "value")?)]),
            ),
        )
    }

    fn lower_function(&self, syntax: Syntax) -> Option<Node> {
        let list = get_field(syntax, "parameters")?;
        let lower_parameter = |parameter: Syntax| match get_field(parameter, "pattern") {
            Some(pattern) if !self.is_mutable(parameter) => self.lower_pattern(pattern),
            Some(pattern) => self.lower_opaque_pattern(pattern),
            None => self.lower_pattern(parameter),
        };
        let patterns = self
            .list_subpatterns(list)
            .into_iter()
            .filter(|parameter| parameter.kind() != "attribute_item")
            .map(lower_parameter);
        // An array's length may be a constant.
        let lengths = [Some(list), get_field(syntax, "return_type")]
            .into_iter()
            .flatten()
            .flat_map(|part| list_descendants(part, &["array_type"]));
        let lengths = lengths
            .filter_map(|array| get_field(array, "length"))
            .map(|length| self.create_node(Kind::Opaque, [self.lower_words(length).with_range(0..0)]));
        Some(self.create_node(
            Kind::Function,
            [self.create_list(patterns.chain(lengths)), self.lower(get_field(syntax, "body")?)],
        ))
    }

    /// Returns the child patterns of `syntax`, including `_`, which is not a named node.
    fn list_subpatterns<'t>(&self, syntax: Syntax<'t>) -> Vec<Syntax<'t>> {
        syntax
            .children(&mut syntax.walk())
            .filter(|child| child.kind() == "_" || child.is_named() && !child.is_extra())
            .collect()
    }

    fn lower_pattern(&self, syntax: Syntax) -> Node {
        let (text, children) = (self.get_text(syntax), self.list_subpatterns(syntax));
        let lower_field = |field: &Syntax| {
            let name = self.get_field_text(*field, "name")?;
            Some(
                self.create_entry(
                    name,
                    get_field(*field, "pattern")
                        .map_or_else(|| self.create_name(name), |pattern| self.lower_pattern(pattern)),
                ),
            )
        };
        match syntax.kind() {
            "_" => self.create_literal(Value::Null),
            _ if contains_phrase(text, "mut") => self.lower_opaque_pattern(syntax),
            "identifier" if !text.starts_with(char::is_uppercase) => self.create_name(text),
            "ref_pattern" | "reference_pattern" if children.len() == 1 => self.lower_pattern(children[0]),
            "tuple_pattern" | "slice_pattern" if !text.contains("..") && text.contains(',') => {
                self.create_list(children.into_iter().map(|item| self.lower_pattern(item)))
            }
            "struct_pattern" => self.create_node(
                Kind::Compound(Shape::Fields),
                children.iter().filter(|field| field.kind() == "field_pattern").filter_map(lower_field),
            ),
            _ => self.lower_opaque_pattern(syntax),
        }
    }

    /// A capitalized name is a constant or a variant, and not a new variable.
    fn lower_opaque_pattern(&self, syntax: Syntax) -> Node {
        let names = list_descendants(syntax, &["identifier", "shorthand_field_identifier"])
            .into_iter()
            .map(|name| self.get_text(name));
        let lower = |name: &str| match name.starts_with(char::is_uppercase) {
            true => self.create_node(Kind::Opaque, [self.create_name(name)]),
            false => self.create_name(name),
        };
        self.create_node(Kind::Opaque, names.map(lower))
    }
}

//! The front end for JavaScript and TypeScript tests that use jest, vitest or `node:test`.

mod assertions;
mod definitions;
mod expressions;
mod imports;
mod snapshots;

use std::{collections::HashSet, rc::Rc};

use tranchelock_syntax::{Source, contains_phrase};

use self::imports::{AssertNames, Imports};
use super::{
    Texts,
    conditions::Conditions,
    lowering::{Context, Counters, Lowering, Syntax, get_field, list_children, list_descendants},
    read_files_transitively,
};
use crate::{
    Request,
    ir::{Exit, File, Hoisting, Kind, Node, Snapshots},
    operations::Operation,
    value::{Shape, Value},
};

pub const OBSERVER: &str = include_str!("../../../observers/observer.cjs");
/// The JavaScript expression that evaluates to the observer object.
const RUNTIME: &str = "__tranchelock()";
const LOOP_KINDS: [&str; 4] = ["for_statement", "for_in_statement", "while_statement", "do_statement"];
const FUNCTION_KINDS: [&str; 2] = ["arrow_function", "function_expression"];
const BINDER_KINDS: [&str; 2] = ["identifier", "shorthand_property_identifier_pattern"];

struct JavaScript<'a> {
    context: Context<'a>,
    imports: &'a Imports,
    assert_names: AssertNames,
    /// The functions that the file declares, which shadow the framework's globals.
    declared_functions: HashSet<&'a str>,
    snapshots: Option<Rc<Snapshots>>,
}

pub fn lower_files(request: &Request) -> (Vec<File>, Texts) {
    let (mut imports, counters) = (Imports::default(), Counters::default());
    let texts = read_files_transitively(request, |path, text| imports.scan_file(request, path, text));
    let (mut files, mut emptied) = (Vec::new(), Texts::new());
    // A module without named imports may be read as data, so its text must not change.
    for (path, text) in
        texts.iter().filter(|(path, _)| request.paths.contains(*path) || imports.has_only_named_imports(path))
    {
        let Some(source) = Source::parse(path, text.as_bytes()) else { continue };
        let context = Context { request, path, text, source: &source, counters: &counters };
        let mut lowering = JavaScript {
            context,
            imports: &imports,
            assert_names: AssertNames::find(&source),
            declared_functions: list_declared_functions(&source),
            snapshots: None,
        };
        let snapshot_path = snapshots::get_path(path);
        let stored = (request.read_file)(&snapshot_path);
        lowering.snapshots = Some(lowering.parse_snapshot_file(stored.as_deref().unwrap_or_default()).into());
        emptied.extend(stored.map(|_| (snapshot_path, String::new())));
        let is_directive =
            |comment: &str| ["@jest-", "@vitest-", "@jsx", "@flow", "@vite-"].iter().any(|tag| comment.contains(tag));
        files.push(lowering.lower_file(path.clone(), is_directive));
    }
    (files, emptied)
}

fn list_declared_functions<'s>(source: &Source<'s>) -> HashSet<&'s str> {
    let is_function = |declaration: &Syntax| {
        get_field(*declaration, "value")
            .map_or(declaration.kind() != "variable_declarator", |value| FUNCTION_KINDS.contains(&value.kind()))
    };
    let declarations =
        list_descendants(source.get_root(), &["function_declaration", "variable_declarator"]).into_iter();
    declarations.filter(is_function).filter_map(|declaration| source.get_field(declaration, "name")).collect()
}

/// Appends `observer` to `text` as a string literal, so that no transpiler or module mock applies to it.
pub fn add_observer(text: &str, observer: &str) -> String {
    let header_length = match text.trim_start() {
        // jest reads its options from the first comment.
        start if start.starts_with("/*") => text.find("*/").map_or(0, |index| index + 2),
        start if start.starts_with("#!") => text.find('\n').map_or(0, |index| index + 1),
        _ => 0,
    };
    let (header, code) = text.split_at(header_length);
    let source = serde_json::Value::from(format!("const module = {{}};\n{observer}\nreturn module.exports();"));
    format!(
        "{header}// @ts-nocheck\n{code}\n;function {RUNTIME} {{ \
         return globalThis.__tranchelockObserver || (globalThis.__tranchelockObserver = new Function({source})()); }}\n"
    )
}

impl Lowering for JavaScript<'_> {
    fn get_context(&self) -> &Context<'_> {
        &self.context
    }

    fn is_assertion(&self, syntax: Syntax) -> bool {
        self.is_assertion_call(syntax).unwrap_or_default()
    }

    fn lower_known_syntax(&self, syntax: Syntax) -> Option<Node> {
        let field = |name| get_field(syntax, name);
        let node = match syntax.kind() {
            "parenthesized_expression"
            | "as_expression"
            | "satisfies_expression"
            | "non_null_expression"
            | "expression_statement"
            | "else_clause" => return Some(self.lower(*list_children(syntax).first()?)),
            "statement_block" | "await_expression" | "finally_clause" => {
                self.create_node(Kind::Block, self.lower_statements(&list_children(syntax)))
            }
            "if_statement" => {
                let condition = list_children(field("condition")?).pop()?;
                self.lower_if(
                    condition,
                    self.lower(field("consequence")?),
                    field("alternative").map(|arm| self.lower(arm)),
                )
            }
            "try_statement" if field("handler").is_none() && !contains_phrase(self.get_text(syntax), "return") => {
                self.create_node(Kind::Block, self.lower_syntax_nodes(&list_children(syntax)))
            }
            "catch_clause" => {
                let parameter = self.create_binding(
                    Hoisting::None,
                    self.lower_pattern(field("parameter")?),
                    self.create_unknown_node(),
                );
                self.create_opaque_node(vec![parameter, self.lower(field("body")?)])
            }
            "for_in_statement" => self.lower_loop(syntax)?,
            kind if LOOP_KINDS.contains(&kind) => self.lower_unknown_loop(self.lower_opaque_syntax(syntax)),
            "break_statement" | "continue_statement" => self.lower_jump(syntax, &["switch_statement"], &LOOP_KINDS),
            "return_statement" => {
                self.create_node(Kind::Exit(Exit::Return), self.lower_syntax_nodes(&list_children(syntax)))
            }
            "throw_statement" => self
                .create_node(Kind::Exit(Exit::Fail), self.lower_syntax_nodes(&list_children(syntax)))
                .with_dummy("throw new Error();"),
            "assignment_expression" if field("left")?.kind() == "identifier" => {
                self.create_node(Kind::Assign(self.get_text(field("left")?).into()), [self.lower(field("right")?)])
            }
            "assignment_expression" if self.is_private_export(syntax) => self.create_unknown_node(),
            "assignment_expression" | "augmented_assignment_expression" => {
                self.lower_mutation(field("left")?, self.lower_opaque_syntax(syntax))
            }
            "update_expression" => self.lower_mutation(syntax, self.lower_opaque_syntax(syntax)),
            "unary_expression" if self.get_text(syntax).starts_with("delete") => {
                self.lower_mutation(syntax, self.lower_opaque_syntax(syntax))
            }
            kind if FUNCTION_KINDS.contains(&kind) => self.lower_function(syntax)?,
            // Methods and generators.
            _ if field("parameters").and(field("body")).is_some() => {
                self.create_node(Kind::Opaque, [self.lower_function(syntax)?])
            }
            _ => self.lower_expression(syntax)?,
        };
        Some(node.with_range(syntax.byte_range()))
    }

    fn lower_declaration(&self, syntax: Syntax) -> Option<Vec<Node>> {
        let name = || Some(self.create_name(self.get_field_text(syntax, "name")?));
        Some(match syntax.kind() {
            "lexical_declaration" | "variable_declaration" | "using_declaration" => list_children(syntax)
                .into_iter()
                .flat_map(|declarator| self.lower_declarator(declarator, syntax))
                .collect(),
            "function_declaration" => {
                vec![self.create_binding(Hoisting::Initialized, name()?, self.lower_function(syntax)?)]
            }
            "class_declaration" | "generator_function_declaration" | "enum_declaration" => {
                vec![self.create_binding(Hoisting::Declared, name()?, self.lower(syntax))]
            }
            "import_statement" => self.lower_import(syntax, get_field(syntax, "source")).unwrap_or_default(),
            "export_statement" => self.lower_export(syntax)?,
            _ => return None,
        })
    }
}

impl JavaScript<'_> {
    fn lower_declarator(&self, declarator: Syntax, declaration: Syntax) -> Vec<Node> {
        let (Some(name), value) = (get_field(declarator, "name"), get_field(declarator, "value")) else {
            return Vec::new();
        };
        let required = value.and_then(|call| list_children(get_field(call, "arguments")?).pop());
        if let Some(bindings) = self.lower_import(declarator, required) {
            return bindings;
        }
        // A `var` is visible outside the block that declares it.
        let is_in_function_scope = || {
            let block = declaration.parent().filter(|parent| matches!(parent.kind(), "program" | "statement_block"));
            block.is_some_and(|block| block.parent().is_none_or(|owner| get_field(owner, "parameters").is_some()))
        };
        let is_modelled = declaration.kind() != "variable_declaration" || is_in_function_scope();
        let pattern = if is_modelled { self.lower_pattern(name) } else { self.lower_opaque_pattern(name) };
        vec![self.create_binding(
            Hoisting::Declared,
            pattern,
            value.map_or_else(|| self.create_unknown_node(), |value| self.lower(value)),
        )]
    }

    fn lower_pattern(&self, syntax: Syntax) -> Node {
        let lower_entry = |entry: Syntax| match entry.kind() {
            "shorthand_property_identifier_pattern" => {
                Some(self.create_entry(self.get_text(entry), self.create_name(self.get_text(entry))))
            }
            "pair_pattern" => Some(self.create_entry(
                &self.read_key(get_field(entry, "key")?)?,
                self.lower_pattern(get_field(entry, "value")?),
            )),
            "object_assignment_pattern" => {
                let name = get_field(entry, "left").filter(|name| BINDER_KINDS.contains(&name.kind()))?;
                Some(self.create_entry(self.get_text(name), self.lower_opaque_pattern(entry)))
            }
            _ => None,
        };
        let children = list_children(syntax);
        let pattern = match syntax.kind() {
            "identifier" => Some(self.create_name(self.get_text(syntax))),
            "required_parameter" | "optional_parameter" if get_field(syntax, "value").is_none() => {
                get_field(syntax, "pattern").map(|pattern| self.lower_pattern(pattern))
            }
            "array_pattern" if self.is_dense(syntax) => {
                Some(self.create_list(children.into_iter().map(|item| self.lower_pattern(item))))
            }
            "object_pattern" => children
                .into_iter()
                .map(lower_entry)
                .collect::<Option<Vec<_>>>()
                .map(|entries| self.create_node(Kind::Compound(Shape::Object), entries)),
            _ => None,
        };
        pattern.unwrap_or_else(|| self.lower_opaque_pattern(syntax))
    }

    /// Lowers an unmodelled pattern. Each name in `syntax` is either a binding or a use in a default value.
    fn lower_opaque_pattern(&self, syntax: Syntax) -> Node {
        let defaults =
            list_descendants(syntax, &["assignment_pattern", "object_assignment_pattern", "required_parameter"]);
        let defaults: Vec<_> =
            defaults.into_iter().filter_map(|part| get_field(part, "right").or(get_field(part, "value"))).collect();
        let is_binder =
            |name: &Syntax| !defaults.iter().any(|default| default.byte_range().contains(&name.start_byte()));
        let binders = list_descendants(syntax, &BINDER_KINDS)
            .into_iter()
            .filter(is_binder)
            .map(|name| self.create_name(self.get_text(name)));
        self.create_node(
            Kind::Opaque,
            defaults.iter().map(|default| self.lower_words(*default).with_range(0..0)).chain(binders),
        )
    }

    fn lower_function(&self, syntax: Syntax) -> Option<Node> {
        let parameters = get_field(syntax, "parameters")
            .map_or_else(|| Vec::from_iter(get_field(syntax, "parameter")), list_children);
        let body = get_field(syntax, "body")?;
        let reads_arguments = contains_phrase(self.get_text(body), "arguments") && syntax.kind() != "arrow_function";
        let patterns = parameters.into_iter().filter(|parameter| !self.get_text(*parameter).starts_with("this:"));
        let patterns = patterns.map(|parameter| {
            if reads_arguments { self.lower_opaque_pattern(parameter) } else { self.lower_pattern(parameter) }
        });
        Some(self.create_node(Kind::Function, [self.create_list(patterns), self.lower(body)]))
    }

    fn lower_loop(&self, syntax: Syntax) -> Option<Node> {
        let (left, right, body) = (get_field(syntax, "left")?, get_field(syntax, "right")?, get_field(syntax, "body")?);
        if self.get_field_text(syntax, "kind").is_none_or(|kind| kind == "var") {
            let variables =
                self.create_binding(Hoisting::None, self.lower_opaque_pattern(left), self.create_unknown_node());
            return Some(self.lower_mutation(
                left,
                self.lower_unknown_loop(self.create_opaque_node(vec![variables, self.lower(right), self.lower(body)])),
            ));
        }
        let (mut pattern, mut rows) = (self.lower_pattern(left), self.lower(right));
        if self.get_field_text(syntax, "operator") == Some("in") {
            (pattern, rows) = (self.create_list([pattern]), self.create_node(Kind::Apply(Operation::Entries), [rows]));
        }
        Some(self.create_node(Kind::Loop(None), [pattern, rows, self.lower(body)]))
    }

    /// `statement` may change any variable that `target` names.
    fn lower_mutation(&self, target: Syntax, statement: Node) -> Node {
        let names = list_descendants(target, &BINDER_KINDS)
            .into_iter()
            .map(|name| self.create_node(Kind::Mutate(self.get_text(name).into()), []));
        self.create_node(Kind::Opaque, names.chain([statement]))
    }

    /// Whether the array has no hole and no spread.
    fn is_dense(&self, array: Syntax) -> bool {
        let tokens: Vec<_> =
            array.children(&mut array.walk()).filter(|token| !token.is_extra()).map(|token| token.kind()).collect();
        !tokens.windows(2).any(|pair| matches!(pair, ["[" | ",", "," | "spread_element" | "rest_pattern"]))
    }

    fn read_key(&self, key: Syntax) -> Option<String> {
        match self.lower_expression(key).map(|node| node.kind) {
            _ if key.kind() == "property_identifier" => Some(self.get_text(key).into()),
            Some(Kind::Literal(value @ (Value::Text(_) | Value::Integer(_)))) => value.to_text(),
            _ => None,
        }
    }
}

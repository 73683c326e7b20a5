//! The front end for Go tests that use `testing` or testify.

mod assertions;
mod definitions;
mod expressions;
mod packages;
mod types;

use std::cell::RefCell;

use tranchelock_syntax::{Source, contains_phrase, paths::get_directory};

pub use self::packages::{blank_unused_imports, create_observer_file};
use self::{packages::Package, types::Type};
use super::{
    conditions::Conditions,
    lowering::{Context, Counters, Lowering, Syntax, get_field, list_children, list_descendants},
    read_files_transitively,
};
use crate::{
    Request,
    ir::{Exit, File, Hoisting, Kind, Node},
    operations::Operation,
    value::Value,
};

pub const OBSERVER: &str = include_str!("../../../observers/observer.go");
const SWITCH_KINDS: [&str; 3] = ["expression_switch_statement", "type_switch_statement", "select_statement"];

struct Go<'a> {
    context: Context<'a>,
    /// The declarations of all test files in this file's directory.
    package: &'a Package,
    /// The types that the enclosing blocks declare, innermost last.
    local_types: RefCell<Vec<(String, Type)>>,
}

pub fn lower_files(request: &Request) -> Vec<File> {
    let (texts, counters) = (read_files_transitively(request, |_, _| Vec::new()), Counters::default());
    let sources: Vec<_> =
        texts.iter().filter_map(|(path, text)| Some((path, Source::parse(path, text.as_bytes())?))).collect();
    let packages = Package::read_packages(sources.iter().map(|(path, source)| (get_directory(path), source)));
    let lower_file = |(path, source): &(&String, Source)| {
        let context = Context { request, path, text: source.text, source, counters: &counters };
        let lowering = Go { context, package: &packages[get_directory(path)], local_types: RefCell::default() };
        let clause = list_descendants(source.get_root(), &["package_identifier"]).into_iter().next();
        let module = format!("{}/{}", get_directory(path), source.get_text(clause?));
        Some(lowering.lower_file(module, |comment| comment.starts_with("//go:") || comment.starts_with("// +build")))
    };
    sources.iter().filter_map(lower_file).collect()
}

impl Lowering for Go<'_> {
    fn get_context(&self) -> &Context<'_> {
        &self.context
    }

    fn is_assertion(&self, syntax: Syntax) -> bool {
        self.is_assertion_call(syntax).unwrap_or_default()
    }

    fn lower_known_syntax(&self, syntax: Syntax) -> Option<Node> {
        let field = |name| get_field(syntax, name);
        let node = match syntax.kind() {
            "parenthesized_expression" | "literal_element" | "expression_statement" => {
                return Some(self.lower(*list_children(syntax).first()?));
            }
            "block" | "statement_list" => {
                let type_count = self.local_types.borrow().len();
                let block = self.create_node(Kind::Block, self.lower_statements(&list_children(syntax)));
                self.local_types.borrow_mut().truncate(type_count);
                block
            }
            "if_statement" if let Some(check) = self.lower_difference_check(syntax) => check,
            "if_statement" => {
                let mut statements = self.lower_statements(field("initializer").as_slice());
                let alternative = field("alternative").map(|arm| self.lower(arm));
                statements.push(self.lower_if(field("condition")?, self.lower(field("consequence")?), alternative));
                self.create_node(Kind::Block, statements)
            }
            "expression_switch_statement" => self.lower_switch(syntax)?,
            "type_switch_statement" => {
                let alias = self.create_binding(
                    Hoisting::None,
                    self.lower_opaque_pattern(field("alias")?),
                    self.lower_words(field("value")?).with_range(0..0),
                );
                self.create_opaque_node(
                    [alias].into_iter().chain(self.lower_statements(&list_children(syntax))).collect(),
                )
            }
            "for_statement" => {
                self.lower_loop(syntax).unwrap_or_else(|| self.lower_unknown_loop(self.lower_opaque_syntax(syntax)))
            }
            "break_statement" | "continue_statement" | "goto_statement" => {
                self.lower_jump(syntax, &SWITCH_KINDS, &["for_statement"])
            }
            "return_statement" => {
                self.create_node(Kind::Exit(Exit::Return), self.lower_syntax_nodes(&list_children(syntax)))
            }
            // The deferred function runs once, and any later statement may panic.
            "defer_statement" if contains_phrase(self.get_text(syntax), "recover") => {
                self.create_node(Kind::Block, [self.lower(list_children(syntax).pop()?), self.create_uncertain_exit()])
            }
            "assignment_statement" => {
                let (targets, values) = (list_children(field("left")?), list_children(field("right")?));
                match (&targets[..], &values[..], self.get_field_text(syntax, "operator")?) {
                    ([target], [value], "=") if target.kind() == "identifier" => {
                        self.create_node(Kind::Assign(self.get_text(*target).into()), [self.lower(*value)])
                    }
                    _ => self.lower_mutation(&targets, syntax),
                }
            }
            "inc_statement" | "dec_statement" => self.lower_mutation(&list_children(syntax), syntax),
            "func_literal" => self.lower_function(syntax)?,
            "method_declaration" => self.create_node(Kind::Opaque, [self.lower_function(syntax)?]),
            _ => self.lower_expression(syntax)?,
        };
        Some(node.with_range(syntax.byte_range()))
    }

    fn lower_declaration(&self, syntax: Syntax) -> Option<Vec<Node>> {
        let field = |name| get_field(syntax, name);
        let is_top_level = || syntax.parent().is_some_and(|parent| parent.kind() == "source_file");
        Some(match syntax.kind() {
            "short_var_declaration" => {
                vec![self.lower_variables(&list_children(field("left")?), field("right"), Hoisting::None)]
            }
            "var_declaration" | "const_declaration" => {
                let hoisting = if is_top_level() { Hoisting::Initialized } else { Hoisting::None };
                self.lower_specifications(syntax, hoisting)
            }
            "type_declaration" => {
                self.local_types.borrow_mut().extend(types::list_declared_types(self.context.source, syntax));
                return None;
            }
            "function_declaration" => self.lower_function_declaration(syntax)?,
            "for_clause" => self.lower_statements(&list_children(syntax)),
            "range_clause" | "receive_statement" => {
                let left = field("left")?;
                let mutation = self.lower_mutation(&list_children(left), syntax);
                let value = self.create_node(Kind::Opaque, [mutation]);
                vec![self.create_binding(Hoisting::None, self.lower_opaque_pattern(left), value)]
            }
            _ => return None,
        })
    }
}

impl Go<'_> {
    fn lower_name_pattern(&self, name: Syntax) -> Node {
        if self.get_text(name) == "_" {
            self.create_literal(Value::Null)
        } else {
            self.create_name(self.get_text(name))
        }
    }

    fn lower_opaque_pattern(&self, syntax: Syntax) -> Node {
        self.create_node(
            Kind::Opaque,
            list_descendants(syntax, &["identifier"]).into_iter().map(|name| self.lower_name_pattern(name)),
        )
    }

    fn lower_variables(&self, names: &[Syntax], values: Option<Syntax>, hoisting: Hoisting) -> Node {
        let mut values = self.lower_syntax_nodes(&values.map(list_children).unwrap_or_default());
        let mut patterns: Vec<_> = names.iter().map(|name| self.lower_name_pattern(*name)).collect();
        let (pattern, value) = match (patterns.len(), &values[..]) {
            (1, [_]) => (patterns.remove(0), values.remove(0)),
            // Only the first result of a call can be known.
            (_, [Node { kind: Kind::ReadFile, .. }]) => {
                (self.create_list(patterns), self.create_list([values.remove(0), self.create_unknown_node()]))
            }
            (count, _) if count == values.len() => (self.create_list(patterns), self.create_list(values)),
            _ => (self.create_list(patterns), self.create_node(Kind::Opaque, values)),
        };
        self.create_binding(hoisting, pattern, value)
    }

    fn lower_specifications(&self, declaration: Syntax, hoisting: Hoisting) -> Vec<Node> {
        let specifications = list_children(declaration)
            .into_iter()
            .flat_map(|child| if child.kind() == "var_spec_list" { list_children(child) } else { vec![child] });
        let specifications: Vec<_> = specifications.collect();
        // A `const` specification without a value repeats the previous expression.
        let has_repetition =
            specifications.iter().any(|spec| spec.kind() == "const_spec" && get_field(*spec, "value").is_none());
        let mut statements = Vec::new();
        for spec in specifications {
            let names: Vec<_> =
                spec.children_by_field_name("name", &mut spec.walk()).filter(Syntax::is_named).collect();
            statements.extend(get_field(spec, "type").map(|declared| self.lower(declared)));
            statements.push(self.lower_variables(&names, get_field(spec, "value"), hoisting));
            let has_external_uses = |name: &&Syntax| {
                has_repetition || (hoisting != Hoisting::None && self.package.is_used_externally(self.get_text(**name)))
            };
            statements.extend(
                names
                    .iter()
                    .filter(has_external_uses)
                    .map(|name| self.create_node(Kind::Mutate(self.get_text(*name).into()), [])),
            );
        }
        statements
    }

    /// `statement` may change the variable at the root of each target.
    fn lower_mutation(&self, targets: &[Syntax], statement: Syntax) -> Node {
        let roots = targets.iter().filter_map(|target| list_descendants(*target, &["identifier"]).into_iter().next());
        let mutations = roots.map(|name| self.create_node(Kind::Mutate(self.get_text(name).into()), []));
        self.create_node(Kind::Opaque, mutations.chain([self.lower_opaque_syntax(statement)]))
    }

    fn lower_function(&self, syntax: Syntax) -> Option<Node> {
        let mut patterns = Vec::new();
        for parameter in list_children(get_field(syntax, "parameters")?) {
            let names: Vec<_> =
                parameter.children_by_field_name("name", &mut parameter.walk()).filter(Syntax::is_named).collect();
            match parameter.kind() == "parameter_declaration" && !names.is_empty() {
                true => patterns.extend(names.into_iter().map(|name| self.lower_name_pattern(name))),
                false => patterns.push(self.lower_opaque_pattern(parameter)),
            }
        }
        patterns.extend(
            ["receiver", "result"]
                .iter()
                .filter_map(|field| get_field(syntax, field))
                .map(|names| self.lower_opaque_pattern(names)),
        );
        Some(self.create_node(Kind::Function, [self.create_list(patterns), self.lower(get_field(syntax, "body")?)]))
    }

    /// Returns `None` unless the loop `syntax` iterates over the items of a table.
    fn lower_loop(&self, syntax: Syntax) -> Option<Node> {
        let (clause, body) = (*list_children(syntax).first()?, get_field(syntax, "body")?);
        let (names, table) = match clause.kind() {
            "range_clause" if self.get_text(clause).contains(":=") => {
                (list_children(get_field(clause, "left")?), get_field(clause, "right")?)
            }
            "for_clause" => {
                let (start, bound) =
                    (get_field(clause, "initializer")?, get_field(get_field(clause, "condition")?, "right")?);
                let (index, table) = (get_field(start, "left")?, list_children(get_field(bound, "arguments")?).pop()?);
                let expected = format!("{0}:=0;{0}<len({1});{0}++", self.get_text(index), self.get_text(table));
                let is_index_changed = list_descendants(
                    body,
                    &["inc_statement", "dec_statement", "assignment_statement"],
                )
                .iter()
                .any(|statement| self.get_text(*statement).split([' ', '+', '-']).next() == Some(self.get_text(index)));
                (self.get_text(clause).replace(' ', "") == expected && !is_index_changed)
                    .then_some((vec![index], table))?
            }
            _ => return None,
        };
        let key = Some(self.get_text(*names.first()?)).filter(|key| *key != "_").unwrap_or("tranchelockKey");
        let value = names.get(1).map_or("_", |value| self.get_text(*value));
        let template = format!("for {key}, {value} := range \0 {{ tranchelockObserve(LABEL, {key}); \0 }}");
        let site = (clause.kind() == "range_clause").then(|| self.create_site(syntax, &template));
        let pattern = self.create_list(names.into_iter().map(|name| self.lower_name_pattern(name)));
        let rows =
            self.create_node(Kind::Apply(Operation::Entries), [self.lower(table)]).with_range(table.byte_range());
        let mut lowered_body = self.lower(body);
        // Before Go 1.22, parallel subtests would all see the last row.
        if value != "_" && self.get_text(body).contains(".Parallel()") {
            lowered_body.template = Some(format!("{{ {value} := {value}; _ = {value}; \0 }}"));
        }
        Some(self.create_node(Kind::Loop(site), [pattern, rows, lowered_body]))
    }

    /// A `switch` without a value is a chain of `if` statements.
    fn lower_switch(&self, syntax: Syntax) -> Option<Node> {
        let cases: Vec<_> = list_children(syntax).into_iter().filter(|case| case.kind().ends_with("_case")).collect();
        let list_conditions = |case: &Syntax<'_>| get_field(*case, "value").map_or(1, |list| list_children(list).len());
        let has_jump = !list_descendants(syntax, &["break_statement", "fallthrough_statement"]).is_empty();
        if get_field(syntax, "value").is_some()
            || has_jump
            || cases.iter().any(|case| list_conditions(case) != 1)
            || cases.len() > 50
        {
            return None;
        }
        let lower_body = |case: Syntax| {
            let body = list_children(case).pop().filter(|body| body.kind() == "statement_list");
            body.map_or_else(|| self.create_node(Kind::Block, []), |body| self.lower(body))
        };
        let mut chain = cases.iter().find(|case| case.kind() == "default_case").map(|case| lower_body(*case));
        for case in cases.into_iter().rev() {
            if let Some(condition) = get_field(case, "value").and_then(|list| list_children(list).pop()) {
                chain = Some(self.lower_if(condition, lower_body(case), chain));
            }
        }
        Some(self.create_node(
            Kind::Block,
            self.lower_statements(get_field(syntax, "initializer").as_slice()).into_iter().chain(chain),
        ))
    }
}

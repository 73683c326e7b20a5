//! The names that are string literals. A literal is classified by the parameter, field, variable, constant or function
//! that it is bound to: an argument for a parameter named `code` is an error code.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use syn::{
    Block, Expr, ExprAssign, ExprCall, ExprMethodCall, FieldValue, File, FnArg, ImplItemConst, ImplItemFn, ItemConst,
    ItemFn, LitStr, Local, Macro, Member, Pat, Signature, Stmt,
    visit::{self, Visit},
};

use super::{
    SourceNames,
    attributes::get_string_literal,
    format_members,
    macros::{get_macro_name, insert_json_objects, parse_macro_arguments},
};

static ERROR_CODE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^[A-Z][a-z]\w*$").unwrap());
static ENVIRONMENT_VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^TRANCHELOCK_\w+$").unwrap());
static FORMAT_PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{\w*").unwrap());
/// Matches the format string of a stored id, such as `suites/{id}`.
static ID_FORMAT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^[a-z]+/\{\w*\}$").unwrap());
/// Distinguishes a label from a message or a heading that is bound to a similar name.
static LOWERCASE_TEXT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^[a-z{][a-z_{} ,]*[a-z}]$").unwrap());
/// Matches the domain separator, the first line of a signed or hashed message.
static SIGNING_DOMAIN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?i)tranchelock ([\w {}]+ v\d+(\n|$)|\w+\n)").unwrap());

pub fn collect_literal_names(files: &[File], names: &mut SourceNames) {
    let mut signatures = Signatures::default();
    files.iter().for_each(|file| signatures.visit_file(file));
    let mut visitor = LiteralVisitor { names, signatures };
    files.iter().for_each(|file| visitor.visit_file(file));
}

/// The name and the parameter names of each function and each closure that is bound to a variable.
#[derive(Default)]
struct Signatures(BTreeSet<(String, Vec<String>)>);

/// Returns an empty string if `pattern` is not a single variable.
fn get_binding_name(pattern: &Pat) -> String {
    match pattern {
        Pat::Ident(binding) => binding.ident.to_string(),
        Pat::Type(typed) => get_binding_name(&typed.pat),
        _ => String::new(),
    }
}

impl Visit<'_> for Signatures {
    fn visit_signature(&mut self, signature: &Signature) {
        let parameters = signature.inputs.iter().filter_map(|input| match input {
            FnArg::Typed(typed) => Some(get_binding_name(&typed.pat)),
            FnArg::Receiver(_) => None,
        });
        self.0.insert((signature.ident.to_string(), parameters.collect()));
    }

    fn visit_local(&mut self, local: &Local) {
        if let Some(Expr::Closure(closure)) = local.init.as_ref().map(|init| &*init.expr) {
            self.0.insert((get_binding_name(&local.pat), closure.inputs.iter().map(get_binding_name).collect()));
        }
        visit::visit_local(self, local);
    }
}

fn get_last_segment(expression: &Expr) -> Option<String> {
    let Expr::Path(expression) = expression else { return None };
    Some(expression.path.segments.last()?.ident.to_string())
}

fn get_last_word(identifier: &str) -> String {
    identifier.rsplit('_').next().unwrap().to_lowercase()
}

/// Returns whether `expression` is a variable or a field named `cipher`.
fn is_cipher(expression: &Expr) -> bool {
    match expression {
        Expr::Field(field) => matches!(&field.member, Member::Named(name) if name == "cipher"),
        _ => get_last_segment(expression).is_some_and(|name| name == "cipher"),
    }
}

fn get_tail_expression(block: &Block) -> Option<&Expr> {
    if let Some(Stmt::Expr(expression, None)) = block.stmts.last() { Some(expression) } else { None }
}

/// Returns the string literals and format strings that `expression` can evaluate to.
fn list_string_values(expression: &Expr) -> Vec<String> {
    match expression {
        Expr::Reference(reference) => list_string_values(&reference.expr),
        Expr::MethodCall(call) if call.args.is_empty() => list_string_values(&call.receiver),
        Expr::Match(expression) => expression.arms.iter().flat_map(|arm| list_string_values(&arm.body)).collect(),
        Expr::Block(expression) => get_tail_expression(&expression.block).map_or_default(list_string_values),
        Expr::If(expression) => {
            let else_branch = expression.else_branch.as_ref().map(|(_, branch)| &**branch);
            get_tail_expression(&expression.then_branch)
                .into_iter()
                .chain(else_branch)
                .flat_map(list_string_values)
                .collect()
        }
        Expr::Macro(expression) if get_macro_name(&expression.mac) == "format" => {
            parse_macro_arguments(&expression.mac).first().map_or_default(list_string_values)
        }
        _ => Vec::from_iter(get_string_literal(expression)),
    }
}

/// Quotes `text`, and removes the variable names from its format placeholders.
fn format_template(text: &str) -> String {
    format!("{:?}", FORMAT_PLACEHOLDER.replace_all(text, "{"))
}

struct LiteralVisitor<'a> {
    names: &'a mut SourceNames,
    signatures: Signatures,
}

impl LiteralVisitor<'_> {
    /// Classifies the strings in an argument or a definition by the last word of `binding_name`.
    fn insert_binding(&mut self, binding_name: &str, value: &Expr) {
        for text in list_string_values(value) {
            match &*get_last_word(binding_name) {
                "code" if ERROR_CODE.is_match(&text) => self.names.error_codes.insert(text),
                // The kind of an audit entry or a job.
                "kind" if LOWERCASE_TEXT.is_match(&text) && !text.contains(' ') => {
                    self.names.serialized.insert(format!("kind {text}"))
                }
                "step" if LOWERCASE_TEXT.is_match(&text) => self.names.metrics.insert(format!("label step={text}")),
                _ => false,
            };
        }
    }

    /// Classifies the value of a field, variable, constant or function. Parameters with these names are too common.
    fn insert_definition(&mut self, name: &str, value: &Expr) {
        match &*get_last_word(name) {
            "label" | "owner" | "part" | "seed" | "title" => self.insert_labels(value, &LOWERCASE_TEXT),
            "id" => self.insert_labels(value, &ID_FORMAT),
            "labels" => self.insert_metric_labels(value),
            _ => self.insert_binding(name, value),
        }
    }

    fn insert_labels(&mut self, value: &Expr, pattern: &Regex) {
        let labels = list_string_values(value).into_iter().filter(|text| pattern.is_match(text));
        self.names.labels.extend(labels.map(|text| format_template(&text)));
    }

    /// Records the label names in `[("name", value), ...]`.
    fn insert_metric_labels(&mut self, labels: &Expr) {
        match labels {
            Expr::Reference(reference) => self.insert_metric_labels(&reference.expr),
            Expr::Array(array) => {
                let pairs =
                    array.elems.iter().filter_map(|pair| if let Expr::Tuple(pair) = pair { Some(pair) } else { None });
                let label_names = pairs.filter_map(|pair| get_string_literal(pair.elems.first()?));
                self.names.metrics.insert(format!("labels {}", format_members(label_names)));
            }
            _ => {}
        }
    }

    fn insert_call(&mut self, function_name: &str, arguments: &[&Expr]) {
        match (function_name, arguments) {
            ("register", [name, _help, _metric]) => {
                self.names.metrics.extend(get_string_literal(name).map(|name| format!("registered {name}")));
            }
            ("get_or_create", [labels]) => self.insert_metric_labels(labels),
            _ => {}
        }
        let candidates = self.signatures.0.range((function_name.to_owned(), Vec::new())..);
        let parameter_lists: Vec<_> = candidates
            .take_while(|(name, _)| name == function_name)
            .filter(|(_, parameters)| parameters.len() == arguments.len())
            .map(|(_, parameters)| parameters.clone())
            .collect();
        for (parameter, argument) in parameter_lists.iter().flat_map(|parameters| parameters.iter().zip(arguments)) {
            self.insert_binding(parameter, argument);
        }
    }

    fn insert_return_value(&mut self, signature: &Signature, body: &Block) {
        if let Some(value) = get_tail_expression(body) {
            self.insert_definition(&signature.ident.to_string(), value);
        }
    }
}

impl Visit<'_> for LiteralVisitor<'_> {
    fn visit_expr_call(&mut self, call: &ExprCall) {
        self.insert_call(&get_last_segment(&call.func).unwrap_or_default(), &Vec::from_iter(&call.args));
        visit::visit_expr_call(self, call);
    }

    fn visit_expr_method_call(&mut self, call: &ExprMethodCall) {
        if let Some(label) = call.args.first().filter(|_| is_cipher(&call.receiver)) {
            self.names.labels.extend(list_string_values(label).iter().map(|text| format_template(text)));
        }
        self.insert_call(&call.method.to_string(), &Vec::from_iter(&call.args));
        visit::visit_expr_method_call(self, call);
    }

    fn visit_field_value(&mut self, field: &FieldValue) {
        if let Member::Named(name) = &field.member {
            self.insert_definition(&name.to_string(), &field.expr);
        }
        visit::visit_field_value(self, field);
    }

    fn visit_local(&mut self, local: &Local) {
        if let Some(init) = &local.init {
            self.insert_definition(&get_binding_name(&local.pat), &init.expr);
        }
        visit::visit_local(self, local);
    }

    fn visit_item_const(&mut self, constant: &ItemConst) {
        self.insert_definition(&constant.ident.to_string(), &constant.expr);
        visit::visit_item_const(self, constant);
    }

    fn visit_impl_item_const(&mut self, constant: &ImplItemConst) {
        self.insert_definition(&constant.ident.to_string(), &constant.expr);
        visit::visit_impl_item_const(self, constant);
    }

    fn visit_item_fn(&mut self, function: &ItemFn) {
        self.insert_return_value(&function.sig, &function.block);
        visit::visit_item_fn(self, function);
    }

    fn visit_impl_item_fn(&mut self, function: &ImplItemFn) {
        self.insert_return_value(&function.sig, &function.block);
        visit::visit_impl_item_fn(self, function);
    }

    /// Records the key in `object["key"] = value`.
    fn visit_expr_assign(&mut self, assignment: &ExprAssign) {
        if let Expr::Index(target) = &*assignment.left {
            self.names.serialized.extend(get_string_literal(&target.index).map(|key| format!("key {key}")));
        }
        visit::visit_expr_assign(self, assignment);
    }

    fn visit_lit_str(&mut self, literal: &LitStr) {
        let text = literal.value();
        if SIGNING_DOMAIN.is_match(&text) {
            self.names.labels.insert(format_template(&text));
        } else if ENVIRONMENT_VARIABLE.is_match(&text) {
            self.names.hidden_options.insert(format!("env {text}"));
        }
    }

    fn visit_macro(&mut self, invocation: &Macro) {
        let (macro_name, arguments) = (get_macro_name(invocation), parse_macro_arguments(invocation));
        match (&*macro_name, &arguments[..]) {
            ("json", _) => insert_json_objects(&mut self.names.serialized, invocation.tokens.clone()),
            ("tagged", [kind, key]) if get_string_literal(kind).is_some_and(|kind| kind == "config") => {
                self.names.serialized.extend(get_string_literal(key).map(|key| format!("key {key}")));
            }
            // The desk's errors: `bail!(Kind, Code, "message")`.
            (_, [kind, code, Expr::Lit(_), ..])
                if get_last_segment(kind).is_some_and(|kind| ERROR_CODE.is_match(&kind)) =>
            {
                self.names.error_codes.extend(get_last_segment(code));
            }
            _ => {}
        }
        arguments.iter().for_each(|argument| self.visit_expr(argument));
    }
}

//! Finds the calls that may assert, including those that the interpreter cannot follow, such as a method's.

use std::collections::HashSet;

use tranchelock_syntax::{rust_items::read_attributes, split_words};

use super::lowering::{Lowering, Syntax, get_field};
use crate::ir::{CallSite, File, Helper};

const DEFINITION_KINDS: [&str; 9] = [
    "class_declaration",
    "function_declaration",
    "function_item",
    "impl_item",
    "macro_definition",
    "method_declaration",
    "method_definition",
    "pair",
    "variable_declarator",
];

/// Returns the name that `syntax` calls or constructs, and the type or namespace before it.
fn list_callee_names(lowering: &(impl Lowering + ?Sized), syntax: Syntax) -> Option<Vec<String>> {
    let field = match syntax.kind() {
        "call_expression" => "function",
        "macro_invocation" => "macro",
        "new_expression" => "constructor",
        "composite_literal" => "type",
        "struct_expression" => "name",
        _ => return None,
    };
    let callee = lowering.get_field_text(syntax, field)?;
    // Only the end of a call chain, so that the time is linear in the chain's length.
    let words: Vec<_> = split_words(callee.rsplit([')', '}']).next()?).collect();
    let owner = words.iter().rev().nth(1).filter(|word| word.starts_with(char::is_uppercase));
    Some(words.last().into_iter().chain(owner).map(|word| word.to_string()).collect())
}

/// Returns `None` if `syntax` is neither a call nor an assertion.
pub fn find_call_site(lowering: &(impl Lowering + ?Sized), syntax: Syntax) -> Option<CallSite> {
    let is_assertion = lowering.is_assertion(syntax);
    let callee_names = list_callee_names(lowering, syntax).or(is_assertion.then(Vec::new))?;
    Some(CallSite { location: lowering.format_location(syntax), callee_names, is_assertion })
}

/// Returns the names under which the tests can refer to the definition `syntax`.
fn list_definition_names(lowering: &(impl Lowering + ?Sized), syntax: Syntax) -> Vec<String> {
    let is_function = |value: Syntax| value.kind().contains("function");
    let names = match syntax.kind() {
        "function_item" if read_attributes(lowering.get_context().source, syntax).is_test => [None, None],
        "impl_item" => [get_field(syntax, "type"), None],
        "method_declaration" => [get_field(syntax, "name"), get_field(syntax, "receiver")],
        "pair" => [get_field(syntax, "key").filter(|_| get_field(syntax, "value").is_some_and(is_function)), None],
        "variable_declarator" => {
            [get_field(syntax, "name").filter(|_| get_field(syntax, "value").is_some_and(is_function)), None]
        }
        _ => [get_field(syntax, "name"), None],
    };
    let names =
        names.into_iter().flatten().filter_map(|name| split_words(lowering.get_text(name).split('<').next()?).last());
    // `new` is the name of every Rust constructor. The name of its type identifies it.
    names.filter(|name| *name != "new").map(String::from).collect()
}

/// Lists the named functions, methods, macros and types of the file that `lowering` lowers.
pub fn list_helpers(lowering: &(impl Lowering + ?Sized)) -> Vec<Helper> {
    let mut helpers: Vec<(usize, Helper)> = Vec::new();
    // The indexes in `helpers` of the definitions around the current node.
    let mut enclosing: Vec<usize> = Vec::new();
    lowering.get_context().source.walk_nodes(|syntax, _| {
        enclosing.retain(|index| helpers[*index].0 > syntax.start_byte());
        if DEFINITION_KINDS.contains(&syntax.kind()) {
            enclosing.push(helpers.len());
            helpers.push((
                syntax.end_byte(),
                Helper { names: list_definition_names(lowering, syntax), ..Helper::default() },
            ));
        }
        if let Some(site) = (!enclosing.is_empty()).then(|| find_call_site(lowering, syntax)).flatten() {
            for index in &enclosing {
                helpers[*index].1.has_assertion |= site.is_assertion;
                helpers[*index].1.callee_names.extend(site.callee_names.iter().cloned());
            }
        }
        true
    });
    helpers.into_iter().map(|(_, helper)| helper).collect()
}

/// Returns the names of the helpers in `files` that assert, directly or through another helper.
pub fn find_asserting_names(files: &[File]) -> HashSet<String> {
    let (mut names, mut pending) = (HashSet::new(), Vec::from_iter(files.iter().flat_map(|file| &file.helpers)));
    loop {
        let is_asserting = |helper: &mut &Helper| helper.has_assertion || !helper.callee_names.is_disjoint(&names);
        let asserting: Vec<_> = pending.extract_if(.., is_asserting).collect();
        if asserting.is_empty() {
            return names;
        }
        names.extend(asserting.into_iter().flat_map(|helper| helper.names.iter().cloned()));
    }
}

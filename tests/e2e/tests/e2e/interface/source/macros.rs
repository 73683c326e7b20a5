//! Reads the arguments of macro invocations, which `syn` leaves as tokens.

use proc_macro2::{TokenStream, TokenTree};
use syn::{Expr, LitStr, Macro, Token, punctuated::Punctuated};

use super::{Names, format_members};

pub fn get_macro_name(invocation: &Macro) -> String {
    invocation.path.segments.last().unwrap().ident.to_string()
}

/// Returns no arguments unless they are comma-separated expressions.
pub fn parse_macro_arguments(invocation: &Macro) -> Vec<Expr> {
    invocation.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated).map_or_default(Vec::from_iter)
}

fn parse_string(token: &TokenTree) -> Option<String> {
    syn::parse2::<LitStr>(token.clone().into()).ok().map(|literal| literal.value())
}

fn is_punctuation(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(punctuation) if punctuation.as_char() == character)
}

/// Returns the key of `"key": value`, or `key=value` if the value is a one-word string, such as a status.
fn format_json_entry(tokens: &[TokenTree]) -> Option<String> {
    let [key, colon, value @ ..] = tokens else { return None };
    let key = parse_string(key).filter(|_| is_punctuation(colon, ':'))?;
    let word = if let [token] = value { parse_string(token).filter(|text| !text.contains(' ')) } else { None };
    Some(key + &word.map_or_default(|word| format!("={word}")))
}

/// Adds a line for each JSON object literal in `tokens`, at any depth.
pub fn insert_json_objects(names: &mut Names, tokens: TokenStream) {
    let tokens = Vec::from_iter(tokens);
    let entries: Vec<_> = tokens.split(|token| is_punctuation(token, ',')).filter_map(format_json_entry).collect();
    if !entries.is_empty() {
        names.insert(format!("object {}", format_members(entries)));
    }
    for token in tokens {
        if let TokenTree::Group(group) = token {
            insert_json_objects(names, group.stream());
        }
    }
}

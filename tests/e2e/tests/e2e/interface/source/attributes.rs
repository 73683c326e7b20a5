//! Reads attributes such as `#[serde(rename = "name", default)]`.

use heck::{ToKebabCase, ToLowerCamelCase, ToShoutySnakeCase, ToSnakeCase, ToUpperCamelCase};
use syn::{Attribute, Expr, ExprLit, Lit, Meta, Token, punctuated::Punctuated};

/// The comma-separated arguments of all attributes with one name.
pub struct Options(Vec<Meta>);

impl Options {
    pub fn parse(attributes: &[Attribute], name: &str) -> Self {
        let all = Self(attributes.iter().map(|attribute| attribute.meta.clone()).collect());
        let mut options = all.get_nested_options(name);
        options.0.extend(all.get_nested_options("cfg_attr").get_nested_options(name).0);
        options
    }

    /// Returns the arguments of `key(...)`.
    pub fn get_nested_options(&self, key: &str) -> Self {
        let lists = self.filter_options_by_key(key).filter_map(|meta| meta.require_list().ok());
        Self(
            lists
                .flat_map(|list| list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated).unwrap())
                .collect(),
        )
    }

    pub fn contains(&self, key: &str) -> bool {
        self.filter_options_by_key(key).next().is_some()
    }

    /// Returns the value of each `key = "value"`.
    pub fn list_values(&self, key: &str) -> Vec<String> {
        let get_value = |meta: &Meta| {
            let value = meta.require_name_value().ok().and_then(|pair| get_string_literal(&pair.value));
            value.unwrap_or_else(|| panic!("unsupported attribute syntax; expected `{key} = \"value\"`"))
        };
        self.filter_options_by_key(key).map(get_value).collect()
    }

    pub fn get_value(&self, key: &str) -> Option<String> {
        self.list_values(key).pop()
    }

    /// Matches the last path segment, so that `Display` finds `strum::Display`.
    fn filter_options_by_key(&self, key: &str) -> impl Iterator<Item = &Meta> {
        self.0.iter().filter(move |meta| meta.path().segments.last().is_some_and(|segment| segment.ident == key))
    }
}

pub fn get_string_literal(expression: &Expr) -> Option<String> {
    match expression {
        Expr::Lit(ExprLit { lit: Lit::Str(literal), .. }) => Some(literal.value()),
        Expr::Lit(ExprLit { lit: Lit::ByteStr(literal), .. }) => Some(literal.value().escape_ascii().to_string()),
        _ => None,
    }
}

/// Applies a `rename_all` or `serialize_all` rule to `name`.
pub fn convert_case(name: &str, rule: Option<&str>) -> String {
    match rule {
        None => name.into(),
        Some("lowercase") => name.to_lowercase(),
        Some("UPPERCASE") => name.to_uppercase(),
        Some("camelCase") => name.to_lower_camel_case(),
        Some("PascalCase") => name.to_upper_camel_case(),
        Some("kebab-case") => name.to_kebab_case(),
        Some("snake_case") => name.to_snake_case(),
        Some("SCREAMING_SNAKE_CASE") => name.to_shouty_snake_case(),
        Some(rule) => panic!("unsupported case rule {rule:?}"),
    }
}

//! Expected values of the work's types. Their `Debug` output is arbitrary, so they are destructured with a pattern.

use std::sync::LazyLock;

use regex::Regex;

use super::{Rust, expressions::is_constructor};
use crate::{
    comparison::Relation,
    ir::{Kind, Node},
    languages::{
        conditions::Conditions,
        lowering::{Lowering, Syntax, get_field, list_ancestors, list_children, list_descendants},
    },
    value::Value,
};

/// One variant of an enum, within any `Ok`, `Err` or `Some`, whose fields are not compared.
static VARIANT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^&?((?:(?:Ok|Err|Some)\()*)((?:\w+::)*[A-Z]\w*::)(\w+)(?:\([_.,]+\)|\{\.\.\})?(\)*)$")
        .expect("a valid pattern")
});

impl Rust<'_> {
    /// Records the index of the variant of `subject` among those that the tests use. `None` if they use only one.
    pub(super) fn lower_variant_choice(
        &self,
        subject: impl FnOnce(String) -> Node,
        pattern: &str,
        site: Syntax,
    ) -> Option<Node> {
        let pattern: String = pattern.split_whitespace().collect::<String>().replace(",)", ")");
        let (_, [opening, enumeration, variant, closing]) = VARIANT.captures(&pattern)?.extract();
        let scope = list_ancestors(site).find(|scope| matches!(scope.kind(), "mod_item" | "source_file"))?;
        let mut cache = self.variants.borrow_mut();
        let variants = cache
            .entry((scope.id(), enumeration.into()))
            .or_insert_with(|| self.list_variants(scope, enumeration).map(String::from).collect())
            .clone();
        drop(cache);
        let index = variants.iter().position(|other| *other == variant).filter(|_| variants.len() > 1)?;
        let arms: String = variants
            .iter()
            .enumerate()
            .map(|(index, name)| format!("{opening}{enumeration}{name} {{ .. }}{closing} => {index}, "))
            .collect();
        let operands =
            [subject(format!("match &(\0) {{ {arms}_ => -1 }}")), self.create_literal(Value::Integer(index as i128))];
        Some(self.create_comparison(Relation::Equal, operands))
    }

    fn list_variants<'s>(&'s self, scope: Syntax<'s>, enumeration: &'s str) -> impl Iterator<Item = &'s str> {
        // Paths within a macro's arguments are plain tokens.
        let names = list_descendants(scope, &["identifier"]).into_iter().filter(move |name| {
            let before = self.context.text[..name.start_byte()].strip_suffix(enumeration);
            before.is_some_and(|before| {
                !before.ends_with(|character: char| character == ':' || character.is_alphanumeric())
            })
        });
        names.map(|name| self.get_text(name)).filter(|name| is_constructor(name))
    }

    /// Records the fields that `expected` gives as constants, such as both of `Ok(Point { x: 1, y: 2 })`.
    pub(super) fn lower_destructuring(&self, subject: Syntax, expected: Syntax) -> Option<Node> {
        let mut fields = Vec::new();
        let pattern = self.create_pattern(expected, &mut fields).filter(|_| !fields.is_empty())?;
        let names: String = (0..fields.len()).map(|index| format!("field{index}, ")).collect();
        let view = format!(
            "match &(\0) {{ {pattern} => {0}::describe(&({names})), _ => {0}::describe(\"\") }}",
            self.get_runtime()
        );
        let subject = self.create_view(subject, view);
        Some(self.create_comparison(Relation::Equal, [subject, self.create_list(fields)]))
    }

    /// Returns a pattern for `syntax` and appends its constants to `fields`. `None` unless it constructs one of the
    /// work's types from constants.
    fn create_pattern(&self, syntax: Syntax, fields: &mut Vec<Node>) -> Option<String> {
        let mut create_part = |part: Syntax| {
            let node = self.lower(part);
            if node.is_closed() && !node.contains(&|part| matches!(part.kind, Kind::Literal(Value::Unknown))) {
                fields.push(node);
                return Some(format!("field{}", fields.len() - 1));
            }
            self.create_pattern(part, fields)
        };
        let mut join = |list: Syntax| {
            Some(list_children(list).into_iter().map(&mut create_part).collect::<Option<Vec<_>>>()?.join(", "))
        };
        match syntax.kind() {
            "scoped_identifier" if is_constructor(self.get_text(syntax)) => Some(self.get_text(syntax).into()),
            "tuple_expression" => Some(format!("({},)", join(syntax)?)),
            "call_expression" => {
                let name = self
                    .get_field_text(syntax, "function")
                    .filter(|name| is_constructor(name) && !name.contains("Cow::"))?;
                let pattern = format!("{name}({})", join(get_field(syntax, "arguments")?)?);
                Some(pattern).filter(|pattern| {
                    !matches!(name, "Ok" | "Err" | "Some") || !pattern[name.len()..].starts_with("(field")
                })
            }
            "struct_expression" => {
                let initializers = list_children(get_field(syntax, "body")?).into_iter();
                let parts = initializers.map(|field| {
                    Some(format!(
                        "{}: {}",
                        self.get_field_text(field, "field")?,
                        create_part(get_field(field, "value")?)?
                    ))
                });
                Some(format!(
                    "{} {{ {} }}",
                    self.get_field_text(syntax, "name")?,
                    parts.collect::<Option<Vec<_>>>()?.join(", ")
                ))
            }
            _ => None,
        }
    }
}

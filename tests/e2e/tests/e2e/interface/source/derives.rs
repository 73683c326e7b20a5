//! The names that serde, strum, sqlx and clap derive from fields and variants.

use syn::{
    Attribute, Expr, ExprMatch, Field, Fields, File, Ident, ItemEnum, ItemStruct, Pat, Variant,
    ext::IdentExt,
    visit::{self, Visit},
};

use super::{
    Names, SourceNames,
    attributes::{Options, convert_case},
    format_members,
};

pub fn collect_derived_names(files: &[File], names: &mut SourceNames) {
    for file in files {
        let mut visitor = DeriveVisitor { names, error_variants: Names::new(), delegating_variants: Names::new() };
        visitor.visit_file(file);
        visitor.names.error_codes.extend(visitor.error_variants.difference(&visitor.delegating_variants).cloned());
    }
}

struct DeriveVisitor<'a> {
    names: &'a mut SourceNames,
    error_variants: Names,
    /// Error variants that report the code of the error that they wrap, instead of their own name.
    delegating_variants: Names,
}

fn has_derive(attributes: &[Attribute], traits: &[&str]) -> bool {
    let derives = Options::parse(attributes, "derive");
    traits.iter().any(|name| derives.contains(name))
}

/// Returns the external name of a field or variant and its aliases, as `name|alias`. `options` are serde's or sqlx's.
fn format_renamed_identifier(identifier: &Ident, options: &Options, case_rule: Option<&str>) -> String {
    let name = options.get_value("rename").unwrap_or_else(|| convert_case(&identifier.unraw().to_string(), case_rule));
    [vec![name], options.list_values("alias")].concat().join("|")
}

/// Returns an empty string for unnamed fields. A flattened field is `..`, and its type has a line of its own.
fn format_serde_fields(fields: &Fields, case_rule: Option<&str>) -> String {
    let Fields::Named(fields) = fields else { return String::new() };
    format_members(fields.named.iter().filter_map(|field| {
        let options = Options::parse(&field.attrs, "serde");
        let name = format_renamed_identifier(field.ident.as_ref()?, &options, case_rule);
        (!options.contains("skip")).then(|| if options.contains("flatten") { "..".into() } else { name })
    }))
}

fn format_serde_enum(item: &ItemEnum) -> String {
    let container = Options::parse(&item.attrs, "serde");
    let variants = item.variants.iter().filter_map(|variant| {
        let options = Options::parse(&variant.attrs, "serde");
        let name = match container.contains("untagged") || options.contains("untagged") {
            true => "_".into(),
            false => format_renamed_identifier(&variant.ident, &options, container.get_value("rename_all").as_deref()),
        };
        let field_rule = options.get_value("rename_all").or_else(|| container.get_value("rename_all_fields"));
        (!options.contains("skip")).then(|| name + &format_serde_fields(&variant.fields, field_rule.as_deref()))
    });
    let keys = ["tag", "content"].map(|key| container.get_value(key).map_or_default(|name| format!(" {key}={name}")));
    format!("enum {}{}", format_members(variants), keys.concat())
}

/// Omits a variant with `to_string`, which is a message.
fn list_strum_names(item: &ItemEnum) -> Vec<String> {
    let case_rule = Options::parse(&item.attrs, "strum").get_value("serialize_all");
    let list_names = |variant: &Variant| {
        let options = Options::parse(&variant.attrs, "strum");
        match options.contains("serialize") || options.contains("to_string") {
            true => options.list_values("serialize"),
            false => vec![convert_case(&variant.ident.to_string(), case_rule.as_deref())],
        }
    };
    item.variants.iter().flat_map(list_names).collect()
}

fn list_sqlx_names(item: &ItemEnum) -> Vec<String> {
    let case_rule = Options::parse(&item.attrs, "sqlx").get_value("rename_all");
    let format_name = |variant: &Variant| {
        format_renamed_identifier(&variant.ident, &Options::parse(&variant.attrs, "sqlx"), case_rule.as_deref())
    };
    item.variants.iter().map(format_name).collect()
}

/// Returns whether the type derives serde's traits from its own fields, and not through a conversion.
fn has_serde_names(attributes: &[Attribute]) -> bool {
    let options = Options::parse(attributes, "serde");
    let has_conversion = options.contains("from") || options.contains("try_from");
    !options.contains("transparent")
        && (has_derive(attributes, &["Serialize"]) && !options.contains("into")
            || has_derive(attributes, &["Deserialize"]) && !has_conversion)
}

impl DeriveVisitor<'_> {
    fn insert_enum(&mut self, variants: Vec<String>) {
        if !variants.is_empty() {
            self.names.serialized.insert(format!("enum {}", format_members(variants)));
        }
    }

    fn insert_hidden_options(&mut self, identifier: &Ident, attributes: &[Attribute]) {
        for kind in ["arg", "command", "value"] {
            let options = Options::parse(attributes, kind);
            let aliases = options.list_values("alias").into_iter().map(|alias| format!("{kind} alias {alias}"));
            self.names.hidden_options.extend(aliases);
            if options.contains("hide") {
                let name = convert_case(&identifier.to_string(), Some("kebab-case"));
                self.names.hidden_options.insert(format!("{kind} hidden {name}"));
            }
        }
    }
}

impl Visit<'_> for DeriveVisitor<'_> {
    fn visit_item_struct(&mut self, item: &ItemStruct) {
        if has_serde_names(&item.attrs) && matches!(item.fields, Fields::Named(_)) {
            let case_rule = Options::parse(&item.attrs, "serde").get_value("rename_all");
            self.names.serialized.insert(format!("object {}", format_serde_fields(&item.fields, case_rule.as_deref())));
        }
        visit::visit_item_struct(self, item);
    }

    fn visit_item_enum(&mut self, item: &ItemEnum) {
        if has_serde_names(&item.attrs) {
            self.names.serialized.insert(format_serde_enum(item));
        }
        if has_derive(&item.attrs, &["AsRefStr", "Display", "EnumString", "IntoStaticStr"]) {
            match has_derive(&item.attrs, &["Error"]) {
                true => self.error_variants.extend(list_strum_names(item)),
                false => self.insert_enum(list_strum_names(item)),
            }
        }
        if has_derive(&item.attrs, &["Type"]) {
            self.insert_enum(list_sqlx_names(item));
        }
        for variant in &item.variants {
            self.insert_hidden_options(&variant.ident, &variant.attrs);
        }
        visit::visit_item_enum(self, item);
    }

    fn visit_field(&mut self, field: &Field) {
        if let Some(identifier) = &field.ident {
            self.insert_hidden_options(identifier, &field.attrs);
        }
    }

    /// Finds the exceptions in `match self { Self::Wrapper(error) => ..., other => other.as_ref() }`.
    fn visit_expr_match(&mut self, expression: &ExprMatch) {
        if let Some((last_arm, other_arms)) = expression.arms.split_last()
            && matches!(&*last_arm.body, Expr::MethodCall(call) if call.method == "as_ref")
        {
            for arm in other_arms.iter().filter(|arm| !matches!(*arm.body, Expr::Lit(_))) {
                let path = match &arm.pat {
                    Pat::Struct(pattern) => &pattern.path,
                    Pat::TupleStruct(pattern) => &pattern.path,
                    _ => continue,
                };
                self.delegating_variants.insert(path.segments.last().unwrap().ident.to_string());
            }
        }
        visit::visit_expr_match(self, expression);
    }
}

//! The subset of Go's types that is needed to lower a composite literal.

use std::rc::Rc;

use tranchelock_syntax::Source;

use crate::languages::lowering::{Syntax, get_field, list_children};

const MAX_DEPTH: usize = 32;

#[derive(Clone, Default)]
pub enum Type {
    #[default]
    Unknown,
    Named(Rc<str>),
    Slice(Rc<Type>),
    /// An array type with an inferred length, `[...]T`.
    ImplicitArray(Rc<Type>),
    Array(Rc<Type>),
    /// A map type, as `[key type, value type]`.
    Map(Rc<[Type; 2]>),
    Struct(Rc<[(String, Type)]>),
}

impl Type {
    /// Parses the type `syntax`. A pointer type resolves to its element type.
    pub fn read(source: &Source, syntax: Syntax) -> Self {
        Self::read_nested_type(source, Some(syntax), 0)
    }

    fn read_nested_type(source: &Source, syntax: Option<Syntax>, depth: usize) -> Self {
        let Some(syntax) = syntax.filter(|_| depth < MAX_DEPTH) else { return Self::Unknown };
        let read_field = |parent, field| Self::read_nested_type(source, get_field(parent, field), depth + 1);
        match syntax.kind() {
            "type_identifier" => Self::Named(source.get_text(syntax).into()),
            "pointer_type" | "parenthesized_type" => {
                Self::read_nested_type(source, list_children(syntax).pop(), depth + 1)
            }
            "generic_type" => read_field(syntax, "type"),
            "slice_type" => Self::Slice(read_field(syntax, "element").into()),
            "implicit_length_array_type" => Self::ImplicitArray(read_field(syntax, "element").into()),
            "array_type" => Self::Array(read_field(syntax, "element").into()),
            "map_type" => Self::Map([read_field(syntax, "key"), read_field(syntax, "value")].into()),
            "struct_type" => {
                let declarations = list_children(syntax).into_iter().flat_map(list_children);
                let fields = declarations.flat_map(|declaration| {
                    let mut names: Vec<_> = list_children(declaration)
                        .into_iter()
                        .filter(|name| name.kind() == "field_identifier")
                        .map(|name| source.get_text(name))
                        .collect();
                    // An embedded field has its type's name.
                    if names.is_empty() {
                        names.extend(source.get_field(declaration, "type").and_then(|path| path.rsplit('.').next()));
                    }
                    names.into_iter().map(|name| (name.into(), read_field(declaration, "type"))).collect::<Vec<_>>()
                });
                Self::Struct(fields.collect())
            }
            _ => Self::Unknown,
        }
    }
}

pub fn list_declared_types(source: &Source, declaration: Syntax) -> Vec<(String, Type)> {
    let read = |spec| Some((source.get_field(spec, "name")?.into(), Type::read(source, get_field(spec, "type")?)));
    list_children(declaration).into_iter().filter_map(read).collect()
}

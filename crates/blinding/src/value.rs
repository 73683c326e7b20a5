//! The plain data that constants and recorded results have in common.

use std::{collections::HashSet, fmt, rc::Rc};

use crate::ir::NodeId;

#[derive(Clone, Default)]
pub enum Value {
    /// Depends on the work, or on code that is not modelled.
    #[default]
    Unknown,
    /// A non-null value that cannot be represented as plain data.
    Opaque,
    Null,
    Undefined,
    /// The zero value of any Go type.
    Zero,
    Boolean(bool),
    Integer(i128),
    Float(f64),
    Text(Rc<str>),
    /// A regular expression.
    Pattern(Rc<str>),
    Compound(Shape, Rc<[Term]>),
    /// An index into the interpreter's closures.
    Function(usize),
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Shape {
    List,
    Set,
    /// A Rust collection of an inferred type: a sequence, a set, a map of pairs or a text.
    Collection,
    /// A Go literal without keys, of an array or of an unknown type.
    Positional,
    /// `[value, text]`: a recorded Rust value and its `Display` output.
    Displayed,
    /// A key-value pair, with the items `[key, value]`.
    Entry,
    /// The complete entries of a map.
    Map,
    /// The entries of a JavaScript object. An absent key reads as `undefined`.
    Object,
    /// A subset of the fields of a struct or object.
    Fields,
}

/// A value with the nodes that it was computed from.
#[derive(Clone, Default)]
pub struct Term {
    pub value: Value,
    pub sources: Rc<[NodeId]>,
}

impl From<Value> for Term {
    fn from(value: Value) -> Self {
        Self { value, sources: Rc::default() }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl Shape {
    pub fn has_entries(self) -> bool {
        matches!(self, Self::Map | Self::Object | Self::Fields)
    }
}

impl Value {
    pub fn collect(shape: Shape, items: impl IntoIterator<Item = impl Into<Term>>) -> Self {
        Self::Compound(shape, items.into_iter().map(Into::into).collect())
    }

    /// Builds a map from `entries`. Returns `Opaque` for duplicate keys, which would allow several guesses per field.
    pub fn collect_map(entries: impl IntoIterator<Item = (Self, Self)>) -> Self {
        let (entries, mut names) = (Vec::from_iter(entries), HashSet::new());
        if !entries.iter().filter_map(|(key, _)| key.as_text()).all(|name| names.insert(name)) {
            return Self::Opaque;
        }
        Self::collect(Shape::Map, entries.into_iter().map(|(key, value)| Self::collect(Shape::Entry, [key, value])))
    }

    /// Returns the items of a `Compound`, or an empty slice for any other value.
    pub fn get_items(&self) -> &[Term] {
        if let Self::Compound(_, items) = self { items } else { &[] }
    }

    pub fn get_shape(&self) -> Option<Shape> {
        if let Self::Compound(shape, _) = self { Some(*shape) } else { None }
    }

    /// Returns the key and value of each item that is a pair.
    pub fn list_entries(&self) -> impl Iterator<Item = (&Term, &Term)> {
        self.get_items().iter().filter_map(|entry| match entry.value.get_items() {
            [key, value] => Some((key, value)),
            _ => None,
        })
    }

    pub fn get_member(&self, name: &str) -> Option<&Term> {
        self.list_entries().find(|(key, _)| key.value.as_text() == Some(name)).map(|(_, value)| value)
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn as_float(&self) -> Option<f64> {
        match *self {
            Self::Zero => Some(0.0),
            Self::Integer(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            _ => None,
        }
    }

    /// Whether this value contains no `Unknown` or `Function`.
    pub fn is_constant(&self) -> bool {
        !matches!(self, Self::Unknown | Self::Function(_))
            && self.get_items().iter().all(|item| item.value.is_constant())
    }

    /// Returns the string form of this value, if it is the same in all supported languages.
    pub fn to_text(&self) -> Option<String> {
        match self {
            Self::Text(text) => Some(text.to_string()),
            Self::Integer(number) => Some(number.to_string()),
            Self::Boolean(value) => Some(value.to_string()),
            _ => None,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        const MAX_SHOWN_ITEMS: usize = 20;
        match self {
            Self::Unknown | Self::Function(_) => formatter.write_str("_"),
            Self::Opaque => formatter.write_str("<not plain data>"),
            Self::Null => formatter.write_str("null"),
            Self::Undefined => formatter.write_str("undefined"),
            Self::Zero => formatter.write_str("<zero value>"),
            Self::Boolean(value) => value.fmt(formatter),
            Self::Integer(number) => number.fmt(formatter),
            Self::Float(number) => number.fmt(formatter),
            Self::Text(text) => write!(formatter, "{:?}", &text[..text.floor_char_boundary(200)]),
            Self::Pattern(pattern) => write!(formatter, "/{pattern}/"),
            Self::Compound(shape, items) => {
                let (open, separator, close) = match shape {
                    Shape::Entry => ("", ": ", ""),
                    Shape::List | Shape::Collection => ("[", ", ", "]"),
                    _ => ("{", ", ", "}"),
                };
                formatter.write_str(open)?;
                for (index, item) in items.iter().take(MAX_SHOWN_ITEMS).enumerate() {
                    write!(formatter, "{}{}", if index == 0 { "" } else { separator }, item.value)?;
                }
                write!(formatter, "{}{close}", if items.len() > MAX_SHOWN_ITEMS { ", …" } else { "" })
            }
        }
    }
}

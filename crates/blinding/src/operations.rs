//! The pure functions that the judge can apply to constants.

use crate::value::{Shape, Term, Value};

const MAX_TEXT_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    /// A conversion or a reference that leaves the plain value as it is.
    Identity,
    /// A conversion that is the identity on strings.
    RequireText,
    /// A conversion that is the identity on integers.
    RequireInteger,
    /// The sum of numbers, or the concatenation of texts.
    Add,
    Subtract,
    Multiply,
    /// Defined only for a zero remainder, where integer and floating-point division agree.
    Divide,
    /// The sum of each integer argument multiplied by its factor.
    WeightedSum(&'static [i128]),
    Concatenate,
    /// Converts each item of a list to a string.
    Stringify,
    ToJson,
    /// Repeats a string. The arguments are `[text, count]`.
    Repeat,
    /// Joins a list's items into a string. The arguments are `[list, separator]`.
    Join,
    JoinPath,
    Trim,
    IsNull,
    /// Converts a list to a collection of the given shape.
    Reshape(Shape),
    Length,
    /// Converts each item of a list or a map to a `[key, value]` pair.
    Entries,
}

impl Operation {
    /// Whether the result depends on the structure of a compound argument, and not only on its leaves.
    pub fn is_structural(self) -> bool {
        matches!(self, Self::Length | Self::Entries | Self::IsNull)
    }

    /// Applies this operation. Returns `None` unless `arguments` are constants of the expected types.
    pub fn apply(self, arguments: &[Term]) -> Option<Term> {
        let first = arguments.first()?;
        let values: Vec<_> = arguments.iter().map(|argument| &argument.value).collect();
        let value = match (self, &values[..]) {
            (Self::Identity, _)
            | (Self::RequireText, [Value::Text(_)])
            | (Self::RequireInteger, [Value::Integer(_)]) => return Some(first.clone()),
            (Self::Length, [Value::Zero]) => Value::Integer(0),
            (Self::Length, [Value::Compound(_, items)]) => return Some(Value::Integer(items.len() as i128).into()),
            (Self::Entries, [value]) => return list_entries(value).map(Term::from),
            (Self::IsNull, [Value::Unknown]) => return None,
            (Self::IsNull, [value]) => Value::Boolean(matches!(value, Value::Null | Value::Zero)),
            (Self::Reshape(shape), [Value::Compound(Shape::List, items)]) => {
                return Some(Term { value: Value::Compound(shape, items.clone()), ..first.clone() });
            }
            (Self::Add, [Value::Integer(left), Value::Integer(right)]) => Value::Integer(left.checked_add(*right)?),
            (Self::Subtract, [Value::Integer(left), Value::Integer(right)]) => {
                Value::Integer(left.checked_sub(*right)?)
            }
            (Self::Multiply, [Value::Integer(left), Value::Integer(right)]) => {
                Value::Integer(left.checked_mul(*right)?)
            }
            (Self::Divide, [Value::Integer(left), Value::Integer(right)]) if left.checked_rem(*right) == Some(0) => {
                Value::Integer(left / right)
            }
            (Self::WeightedSum(factors), _) => {
                let mut products = values.iter().zip(factors).map(|(value, factor)| match value {
                    Value::Integer(number) => number.checked_mul(*factor),
                    _ => None,
                });
                Value::Integer(products.try_fold(0i128, |sum, product| sum.checked_add(product?))?)
            }
            (Self::Add, [Value::Text(_), _] | [_, Value::Text(_)]) | (Self::Concatenate, _) => join_values(values, "")?,
            (Self::JoinPath, _) => join_values(values, "/")?,
            (Self::Join, [Value::Compound(Shape::List, items), Value::Text(separator)]) => {
                let value = join_values(items.iter().map(|item| &item.value), separator)?;
                return Some(Term { value, sources: items.iter().chain(arguments).flat_map(list_sources).collect() });
            }
            (Self::Repeat, [Value::Text(text), Value::Integer(count)]) => {
                let count = usize::try_from(*count).ok()?;
                (text.len().checked_mul(count)? <= MAX_TEXT_BYTES).then(|| text.repeat(count).as_str().into())?
            }
            (Self::Stringify, [Value::Compound(Shape::List, items)]) => {
                let convert = |item: &Term| Some(Term { value: item.value.to_text()?.as_str().into(), ..item.clone() });
                Value::Compound(Shape::List, items.iter().map(convert).collect::<Option<_>>()?)
            }
            (Self::Trim, [Value::Text(text)]) => text.trim().into(),
            (Self::ToJson, [Value::Text(text)]) => serde_json::to_string(&**text).ok()?.as_str().into(),
            (Self::ToJson, [value]) => value.to_text()?.as_str().into(),
            _ => return None,
        };
        let mut sources: Vec<_> = arguments.iter().flat_map(list_sources).collect();
        sources.sort_unstable();
        sources.dedup();
        Some(Term { value, sources: sources.into() })
    }
}

fn list_sources(term: &Term) -> impl Iterator<Item = usize> {
    term.sources.iter().copied()
}

fn join_values<'a>(values: impl IntoIterator<Item = &'a Value>, separator: &str) -> Option<Value> {
    let mut joined = String::new();
    for (index, value) in values.into_iter().enumerate() {
        joined.extend([if index == 0 { "" } else { separator }, &value.to_text()?]);
        if joined.len() > MAX_TEXT_BYTES {
            return None;
        }
    }
    Some(joined.as_str().into())
}

fn list_entries(value: &Value) -> Option<Value> {
    let create_pair = |key: Term, value: &Term| Value::collect(Shape::List, [key, value.clone()]);
    Some(match value {
        Value::Zero => Value::Compound(Shape::List, [].into()),
        Value::Compound(Shape::List, items) => Value::collect(
            Shape::List,
            items.iter().enumerate().map(|(index, item)| create_pair(Value::Integer(index as i128).into(), item)),
        ),
        Value::Compound(Shape::Map, _) => {
            Value::collect(Shape::Set, value.list_entries().map(|(key, value)| create_pair(key.clone(), value)))
        }
        Value::Compound(Shape::Object, _) => {
            // JavaScript lists the keys that are array indexes first.
            let mut entries: Vec<_> = value.list_entries().collect();
            entries.sort_by_key(|(key, _)| {
                let text = key.value.as_text().unwrap_or_default();
                text.parse::<u32>().ok().filter(|index| index.to_string() == text).unwrap_or(u32::MAX)
            });
            Value::collect(Shape::List, entries.into_iter().map(|(key, value)| create_pair(key.clone(), value)))
        }
        _ => return None,
    })
}

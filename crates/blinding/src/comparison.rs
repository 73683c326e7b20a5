//! Applies an assertion's relation to plain values.
//!
//! The native run enforces each language's exact semantics. These rules must accept whatever it accepts, and still
//! demand that the work knows the expected value. So a result is `None` where only the native run can tell.

use std::cell::Cell;

use regex::{Regex, RegexBuilder};
use tranchelock_syntax::Language;

use crate::value::{Shape, Term, Value};

/// The maximum number of value comparisons per run. Further comparisons report a mismatch.
const MAX_COMPARISON_COUNT: u64 = 50_000_000;
const MAX_PATTERN_BYTES: usize = 1 << 20;

pub type Truth = Option<bool>;

/// A relation between an assertion's operands. The first operand is the subject.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Relation {
    Truthy,
    Equal,
    /// Equality with JavaScript's type coercions.
    LooselyEqual,
    /// Equality that allows extra keys in the subject's objects.
    Superset,
    SameElements,
    Contains,
    StartsWith,
    EndsWith,
    /// The subject matches a regular expression or contains a substring.
    Matches,
    /// The subject is null or an error. The second operand, if any, describes the error.
    Throws,
    Less,
    Greater,
    /// Approximate equality. The operands are `[left, right, tolerance]`.
    Close,
}

pub struct Comparer {
    language: Language,
    comparison_count: Cell<u64>,
}

pub fn conjoin_truths(truths: impl IntoIterator<Item = Truth>) -> Truth {
    let mut result = Some(true);
    for truth in truths {
        match truth {
            Some(false) => return truth,
            None => result = None,
            Some(true) => {}
        }
    }
    result
}

pub fn disjoin_truths(truths: impl IntoIterator<Item = Truth>) -> Truth {
    negate_truth(conjoin_truths(truths.into_iter().map(negate_truth)))
}

pub fn negate_truth(truth: Truth) -> Truth {
    truth.map(|value| !value)
}

/// Maps `Some(true)` to `None`, since the language's own comparison may be stricter.
fn discard_match(truth: Truth) -> Truth {
    truth.filter(|is_match| !is_match)
}

pub fn is_truthy(value: &Value) -> Truth {
    match value {
        Value::Unknown => None,
        Value::Null | Value::Undefined => Some(false),
        Value::Boolean(value) => Some(*value),
        Value::Text(text) => Some(!text.is_empty()),
        _ => Some(value.as_float().is_none_or(|number| number != 0.0 && !number.is_nan())),
    }
}

fn is_zero(value: &Value) -> bool {
    match value {
        Value::Compound(Shape::Entry, pair) => pair.last().is_some_and(|item| is_zero(&item.value)),
        Value::Compound(_, items) => items.iter().all(|item| is_zero(&item.value)),
        _ => is_truthy(value) == Some(false),
    }
}

/// Returns `None` unless `value` is a string or a list of bytes.
fn to_bytes(value: &Value) -> Option<Vec<u8>> {
    let to_byte = |item: &Term| if let Value::Integer(number) = item.value { number.try_into().ok() } else { None };
    match value {
        Value::Text(text) => Some(text.as_bytes().into()),
        Value::Compound(Shape::List, items) if !items.is_empty() => items.iter().map(to_byte).collect(),
        _ => None,
    }
}

/// Converts `value` as JavaScript's `Number(value)` does.
fn coerce_to_number(value: &Value) -> Option<f64> {
    match value {
        Value::Boolean(value) => Some(f64::from(*value)),
        Value::Text(text) if text.trim().is_empty() => Some(0.0),
        Value::Text(text) => text.trim().parse().ok(),
        _ => value.as_float(),
    }
}

/// Returns `None` if `pattern` uses syntax that the `regex` crate does not support.
pub fn compile_pattern(pattern: &str) -> Option<Regex> {
    RegexBuilder::new(pattern).size_limit(MAX_PATTERN_BYTES).build().ok()
}

/// Appends to `views` the nested fields of `actual` that have the same type as `expected`.
fn collect_views<'a>(actual: &'a Value, expected: &Value, views: &mut Vec<&'a Value>) {
    match actual {
        Value::Compound(Shape::Map, _) => {
            actual.list_entries().for_each(|(_, field)| collect_views(&field.value, expected, views));
        }
        _ if actual.as_float().is_some() && expected.as_float().is_some() => views.push(actual),
        _ if std::mem::discriminant(actual) == std::mem::discriminant(expected) => views.push(actual),
        _ => {}
    }
}

/// Returns the only field of `actual` with the type of `expected`, or else `actual`. The work's types can overload
/// equality with plain values.
fn select_view<'a>(actual: &'a Value, expected: &Value) -> &'a Value {
    let mut views = Vec::new();
    if expected.get_shape().is_none_or(|shape| shape == Shape::List) {
        collect_views(actual, expected, &mut views);
    }
    if let [view] = views[..] { view } else { actual }
}

impl Comparer {
    pub fn new(language: Language) -> Self {
        Self { language, comparison_count: Cell::new(0) }
    }

    /// Whether the language has 32-bit floats, to which a literal may be rounded.
    fn has_single_precision(&self) -> bool {
        self.language != Language::JavaScript
    }

    /// Replaces the parts of the expected `term` that cannot be checked with `Value::Unknown`. In Rust, an unknown
    /// item's `Debug` text is arbitrary, so the adjacent items cannot be parsed.
    pub fn select_checkable_term(&self, term: &Term) -> Term {
        let value = match &term.value {
            Value::Opaque => Value::Unknown,
            value if self.language != Language::Rust || value.is_constant() => value.clone(),
            Value::Compound(shape @ (Shape::Map | Shape::Entry), items) => {
                Value::collect(*shape, items.iter().map(|item| self.select_checkable_term(item)))
            }
            _ => Value::Unknown,
        };
        Term { value, sources: term.sources.clone() }
    }

    /// For the symmetric relations, the actual value comes first.
    pub fn compare_values(&self, relation: Relation, operands: &[&Value]) -> Truth {
        if let Some(index) = operands.iter().position(|operand| operand.get_shape() == Some(Shape::Displayed)) {
            let has_text = operands.iter().any(|operand| operand.as_text().is_some());
            let views = operands[index].get_items().iter().take(1 + usize::from(has_text));
            let mut truths = views.map(|view| {
                self.compare_values(relation, &[&operands[..index], &[&view.value], &operands[index + 1..]].concat())
            });
            return disjoin_truths(truths.next().into_iter().chain(truths.map(discard_match)));
        }
        let (subject, expected) = (*operands.first()?, operands.get(1).copied().unwrap_or(&Value::Unknown));
        match (relation, subject, expected) {
            (_, Value::Unknown, _) => None,
            (Relation::Truthy, ..) => is_truthy(subject),
            (Relation::Throws, Value::Null, _) => Some(false),
            (Relation::Throws, ..) if operands.len() == 1 => Some(true),
            (.., Value::Unknown) => None,
            (Relation::Throws, _, Value::Compound(..)) => self.match_values(subject, expected, Relation::Superset),
            (Relation::Throws, _, Value::Text(_) | Value::Pattern(_)) => {
                disjoin_truths(["message", "toString"].map(|key| {
                    let text = subject.get_member(key).map_or(&Value::Null, |member| &member.value);
                    discard_match(self.compare_values(Relation::Matches, &[text, expected]))
                }))
            }
            (Relation::Throws, ..) => None,
            (Relation::Equal | Relation::LooselyEqual | Relation::Superset, ..) => {
                self.match_values(subject, expected, relation)
            }
            (Relation::Contains | Relation::StartsWith | Relation::EndsWith, _, Value::Zero) => None,
            // The Go observer records a byte slice as a string if it is valid UTF-8.
            (
                Relation::Contains | Relation::SameElements,
                Value::Text(text),
                Value::Integer(_) | Value::Compound(..),
            ) if self.language == Language::Go
                && (relation == Relation::SameElements || expected.get_shape().is_none()) =>
            {
                let bytes = Value::collect(Shape::List, text.bytes().map(|byte| Value::Integer(byte.into())));
                self.compare_values(relation, &[&bytes, expected])
            }
            (Relation::Contains | Relation::StartsWith | Relation::EndsWith, ..)
                if let Some((whole, part)) = to_bytes(subject).zip(to_bytes(expected)) =>
            {
                Some(match relation {
                    Relation::StartsWith => whole.starts_with(&part),
                    Relation::EndsWith => whole.ends_with(&part),
                    _ => memchr::memmem::find(&whole, &part).is_some(),
                })
            }
            (Relation::SameElements, ..) => {
                self.match_unordered_items(subject.get_items(), expected.get_items(), relation)
            }
            (Relation::Less | Relation::Greater, ..) => {
                let ordering = match (select_view(subject, expected), select_view(expected, subject)) {
                    (Value::Integer(left), Value::Integer(right)) => left.cmp(right),
                    (left, right) => match (coerce_to_number(left)?, coerce_to_number(right)?) {
                        _ if left.as_text().and(right.as_text()).is_some() => return None,
                        (left, right) if self.is_same_number(left, right) => return None,
                        (left, right) => left.partial_cmp(&right)?,
                    },
                };
                Some(if relation == Relation::Less { ordering.is_lt() } else { ordering.is_gt() })
            }
            (Relation::Close, ..) => {
                let (expected, tolerance) = (expected.as_float()?, operands.get(2)?.as_float()?);
                let Some(actual) = coerce_to_number(subject) else { return Some(false) };
                let rounding = if self.has_single_precision() { expected.abs() * 2.4e-7 } else { 0.0 };
                discard_match(Some(actual == expected || (actual - expected).abs() <= tolerance * 1.000_001 + rounding))
            }
            (_, Value::Text(text), Value::Pattern(pattern)) => Some(compile_pattern(pattern)?.is_match(text)),
            (_, Value::Text(text), _) => Some(expected.to_text().is_some_and(|part| text.contains(&part))),
            (Relation::Contains, Value::Compound(shape, items), _) => {
                let parts: Vec<_> = match shape {
                    Shape::Map => subject.list_entries().flat_map(|(key, value)| [key, value]).collect(),
                    _ => items.iter().collect(),
                };
                discard_match(disjoin_truths(parts.into_iter().map(|part| match part.value {
                    Value::Compound(..) if *shape == Shape::Map => {
                        self.compare_values(relation, &[&part.value, expected])
                    }
                    _ => self.match_values(&part.value, expected, Relation::Equal),
                })))
            }
            _ => Some(false),
        }
    }

    fn is_same_number(&self, left: f64, right: f64) -> bool {
        left == right
            || (left.is_nan() && right.is_nan())
            || (self.has_single_precision() && (right as f32).is_normal() && left as f32 == right as f32)
    }

    fn match_values(&self, actual: &Value, expected: &Value, relation: Relation) -> Truth {
        self.comparison_count.update(|count| count + 1);
        if self.comparison_count.get() > MAX_COMPARISON_COUNT {
            return Some(false);
        }
        let view = select_view(actual, expected);
        if !std::ptr::eq(view, actual) {
            return discard_match(self.match_values(view, expected, relation));
        }
        match (actual, expected) {
            (Value::Unknown, _) | (_, Value::Unknown | Value::Opaque | Value::Function(_) | Value::Pattern(_)) => None,
            (Value::Zero, other) | (other, Value::Zero) => {
                Some(is_zero(other)).filter(|is_zero| !is_zero || other.get_shape().is_none())
            }
            // Go's nil is typed, so two nil values may be unequal.
            (Value::Null, Value::Null) | (Value::Undefined, Value::Undefined) => {
                (self.language != Language::Go).then_some(true)
            }
            (Value::Null | Value::Undefined, Value::Null | Value::Undefined) => {
                Some(relation == Relation::LooselyEqual)
            }
            // Some Go comparisons treat a nil slice or map as equal to an empty one.
            (Value::Null, other) | (other, Value::Null) if self.language == Language::Go => discard_match(Some(
                other.as_text() == Some("") || other.get_shape().is_some() && other.get_items().is_empty(),
            )),
            (Value::Boolean(left), Value::Boolean(right)) => Some(left == right),
            (Value::Integer(left), Value::Integer(right)) if left == right => Some(true),
            (Value::Integer(_), Value::Integer(_)) => Some(false),
            (Value::Text(left), Value::Text(right)) => Some(left == right),
            (Value::Text(text), Value::Compound(Shape::List | Shape::Positional, bytes))
            | (Value::Compound(Shape::List, bytes), Value::Text(text)) => {
                let numbers = bytes.iter().map(|byte| byte.value.as_float());
                discard_match(Some(numbers.eq(text.bytes().map(|byte| Some(byte.into())))))
            }
            (_, Value::Compound(shape, items)) => discard_match(self.match_compound(actual, *shape, items, relation)),
            _ => {
                let to_number = if relation == Relation::LooselyEqual { coerce_to_number } else { Value::as_float };
                let numbers = to_number(actual).zip(to_number(expected));
                discard_match(Some(numbers.is_some_and(|(left, right)| self.is_same_number(left, right))))
            }
        }
    }

    fn match_compound(&self, actual: &Value, shape: Shape, expected: &[Term], relation: Relation) -> Truth {
        let items = actual.get_items();
        let match_in_order = |items: Vec<&Term>| {
            conjoin_truths(
                items.iter().zip(expected).map(|(item, other)| self.match_values(&item.value, &other.value, relation)),
            )
        };
        match (shape, actual) {
            (Shape::Collection, Value::Text(text)) => {
                let parts: Option<String> = expected.iter().map(|part| part.value.to_text()).collect();
                Some(parts.as_deref() == Some(text))
            }
            (Shape::Positional, Value::Compound(actual_shape, _)) => {
                let fields: Vec<_> = match actual_shape {
                    Shape::Map => actual.list_entries().map(|(_, field)| field).collect(),
                    _ => items.iter().collect(),
                };
                let is_padded =
                    fields.get(expected.len()..).is_some_and(|rest| rest.iter().all(|item| is_zero(&item.value)));
                conjoin_truths([Some(is_padded), match_in_order(fields)])
            }
            (Shape::List | Shape::Entry | Shape::Collection, Value::Compound(Shape::List | Shape::Entry, _)) => {
                if items.len() == expected.len() { match_in_order(items.iter().collect()) } else { Some(false) }
            }
            (Shape::Set | Shape::Collection, Value::Compound(Shape::Set | Shape::Map, _)) => {
                let is_covered = |item: &Term| {
                    disjoin_truths(expected.iter().map(|other| self.match_values(&item.value, &other.value, relation)))
                };
                conjoin_truths([
                    self.contains_all_items(items, expected, relation),
                    conjoin_truths(items.iter().map(is_covered)),
                ])
            }
            (Shape::Map | Shape::Object | Shape::Fields, Value::Compound(..)) => {
                if shape == Shape::Fields || (shape == Shape::Object && relation == Relation::Superset) {
                    return conjoin_truths(expected.iter().map(|entry| {
                        let [name, field] = entry.value.get_items() else { return None };
                        let member =
                            actual.get_member(name.value.as_text()?).filter(|_| actual.get_shape() == Some(Shape::Map));
                        self.match_values(
                            member.map_or(&Value::Undefined, |member| &member.value),
                            &field.value,
                            relation,
                        )
                    }));
                }
                // A property that is `undefined` equals an absent one.
                let select_present = |entries: &[Term]| -> Vec<Term> {
                    let is_present = |entry: &&Term| match entry.value.get_items().last().map(|item| &item.value) {
                        Some(Value::Undefined | Value::Unknown) => shape != Shape::Object,
                        _ => true,
                    };
                    entries.iter().filter(is_present).cloned().collect()
                };
                let has_extra_entries = select_present(items).len() > expected.len();
                let is_listed = |entry: &Term| {
                    disjoin_truths(expected.iter().map(|other| self.match_values(&entry.value, &other.value, relation)))
                };
                if has_extra_entries || (!actual.get_shape()?.has_entries() && !items.is_empty()) {
                    return Some(false);
                }
                let required = select_present(expected);
                let others = if required.len() == expected.len() { Vec::new() } else { select_present(items) };
                conjoin_truths([
                    self.contains_all_items(items, &required, relation),
                    conjoin_truths(others.iter().map(is_listed)),
                ])
            }
            _ => Some(false),
        }
    }

    /// Whether `items` contains each element of `expected`. Each search starts at that element's index.
    fn contains_all_items(&self, items: &[Term], expected: &[Term], relation: Relation) -> Truth {
        conjoin_truths(expected.iter().enumerate().map(|(index, other)| {
            let (before, after) = items.split_at(index.min(items.len()));
            let mut truths =
                after.iter().chain(before).map(|item| self.match_values(&item.value, &other.value, relation));
            discard_match(Some(truths.any(|truth| truth != Some(false))))
        }))
    }

    fn match_unordered_items(&self, items: &[Term], expected: &[Term], relation: Relation) -> Truth {
        discard_match(conjoin_truths([
            Some(items.len() == expected.len()),
            self.contains_all_items(items, expected, relation),
        ]))
    }
}

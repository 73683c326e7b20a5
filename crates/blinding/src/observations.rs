//! Parses the records of a blinded run. They are untrusted, since the work can write them.
//!
//! Each line has a test's context, a site's label and a JSON array, separated by tabs. In the array, an object is
//! `{"map": [[key, value], …]}`, `{"set": […]}`, `{"number": "…"}`, `{"undefined": true}`, `{"texts": […]}` with
//! Rust's `Debug` and `Display` texts, or `{}`.

use std::collections::{HashMap, VecDeque};

use serde_json::Value as Json;

use crate::{
    languages::parse_texts,
    value::{Shape, Value},
};

/// Longer lines are ignored, which bounds the memory used for parsing.
const MAX_LINE_BYTES: usize = 8 << 20;
const MAX_LINE_COUNT: usize = 2_000_000;

pub struct Observations<'a>(HashMap<&'a str, VecDeque<&'a str>>);

impl<'a> Observations<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut queues = HashMap::<_, VecDeque<_>>::new();
        let lines = text.split('\n').take(MAX_LINE_COUNT).filter(|line| line.len() <= MAX_LINE_BYTES);
        for (key, values) in lines.filter_map(|line| line.rsplit_once('\t')) {
            queues.entry(key).or_default().push_back(values);
        }
        Self(queues)
    }

    /// Removes and returns the next record of the site `label` in `context`.
    pub fn take_record(&mut self, context: &str, label: &str) -> Option<Vec<Value>> {
        let line = self.0.get_mut(format!("{context}\t{label}").as_str())?.pop_front()?;
        Some(serde_json::from_str::<Vec<Json>>(line).ok()?.iter().map(decode_value).collect())
    }
}

pub fn parse_number(text: &str) -> Option<Value> {
    text.parse().map(Value::Integer).or_else(|_| text.parse().map(Value::Float)).ok()
}

fn decode_value(json: &Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(value) => Value::Boolean(*value),
        Json::Number(number) => parse_number(&number.to_string()).unwrap_or(Value::Opaque),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => Value::collect(Shape::List, items.iter().map(decode_value)),
        Json::Object(fields) => match fields.iter().next().map(|(tag, contents)| (tag.as_str(), contents)) {
            Some(("map", Json::Array(entries))) => {
                Value::collect_map(entries.iter().map(|entry| (decode_value(&entry[0]), decode_value(&entry[1]))))
            }
            Some(("set", Json::Array(items))) => Value::collect(Shape::Set, items.iter().map(decode_value)),
            Some(("number", Json::String(text))) => parse_number(text).unwrap_or(Value::Opaque),
            Some(("undefined", _)) => Value::Undefined,
            Some(("texts", Json::Array(texts))) if let [Json::String(debug), Json::String(display)] = &texts[..] => {
                parse_texts(debug, display)
            }
            _ => Value::Opaque,
        },
    }
}

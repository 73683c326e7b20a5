//! Parses `Debug` output into a `Value`.

use tranchelock_syntax::Language;

use crate::{
    languages::literals::{parse_number_literal, strip_delimiters, unescape_string},
    observations::parse_number,
    value::{Shape, Value},
};

const MAX_DEPTH: usize = 24;
const NANOSECONDS: [(&str, u32); 4] = [("ns", 0), ("µs", 3), ("ms", 6), ("s", 9)];

/// Parses a value's `debug` output. Keeps `display` too, since the work's type may compare equal to that string.
pub fn parse_texts(debug: &str, display: &str) -> Value {
    match parse_value(debug, 0) {
        value if display.is_empty() || value.as_text() == Some(display) => value,
        value => Value::collect(Shape::Displayed, [value, display.into()]),
    }
}

/// Splits at each `separator` outside brackets and quotes.
fn split_top_level_items(text: &str, separator: u8) -> Vec<&str> {
    let (mut parts, mut start, mut depth, mut quote, mut is_escaped) = (Vec::new(), 0, 0, None, false);
    for (index, byte) in text.bytes().enumerate() {
        match (quote, byte) {
            _ if is_escaped => is_escaped = false,
            (Some(_), b'\\') => is_escaped = true,
            (Some(open), _) => quote = quote.filter(|_| byte != open),
            (None, b'"' | b'\'') => quote = Some(byte),
            (None, b'(' | b'[' | b'{') => depth += 1,
            (None, b')' | b']' | b'}') => depth -= 1,
            _ if byte == separator && depth == 0 => {
                parts.push(text[start..index].trim());
                start = index + 1;
            }
            _ => {}
        }
    }
    parts.extend(Some(text[start..].trim()).filter(|last| !last.is_empty()));
    parts
}

/// Parses the `Debug` output of a `Duration` as nanoseconds.
fn parse_duration(text: &str) -> Option<Value> {
    let (number, exponent) =
        NANOSECONDS.iter().find_map(|(unit, exponent)| Some((text.strip_suffix(unit)?, *exponent)))?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let scale = 10i128.pow(exponent.checked_sub(fraction.len().try_into().ok()?)?);
    Some(Value::Integer(format!("{whole}{fraction}").parse::<i128>().ok()?.checked_mul(scale)?))
}

/// Parses the `Debug` output `text`. Unparsable input is returned as a string value.
fn parse_value(text: &str, depth: usize) -> Value {
    let scalar = match text {
        _ if depth > MAX_DEPTH || text.is_empty() => Some(Value::Opaque),
        "true" | "false" => Some(Value::Boolean(text == "true")),
        "None" => Some(Value::Null),
        _ if text.starts_with(['"', '\'']) => {
            unescape_string(strip_delimiters(text), Language::Rust).map(|text| text.as_str().into())
        }
        _ if text.starts_with("b\"") => return parse_value(&text[1..], depth),
        _ if text.starts_with("0x") => parse_number_literal(text, Language::Rust),
        _ => parse_number(text).or_else(|| parse_duration(text)).or_else(|| parse_compound(text, depth)),
    };
    scalar.unwrap_or_else(|| text.into())
}

fn parse_compound(text: &str, depth: usize) -> Option<Value> {
    let (name, rest) = text.split_at(text.find(['(', '[', '{'])?);
    let (name, contents) = (name.trim(), strip_delimiters(rest).trim());
    let parse = |text| parse_value(text, depth + 1);
    if matches!(name, "Ok" | "Err" | "Some") {
        return Some(Value::collect_map([(name.into(), parse(contents))]));
    }
    let items = split_top_level_items(contents, b',');
    if !rest.starts_with('{') {
        let list = Value::collect(Shape::List, items.iter().map(|item| parse(item)));
        let payload = if let [item] = list.get_items() { item.value.clone() } else { list.clone() };
        return Some(if name.is_empty() { list } else { Value::collect_map([(name.into(), payload)]) });
    }
    let parse_entry = |entry: &&str| match split_top_level_items(entry, b':')[..] {
        [key, value] => Some((
            if name.is_empty() { parse_value(key, depth + 1) } else { key.into() },
            parse_value(value, depth + 1),
        )),
        _ => None,
    };
    if name.is_empty() && items.first().is_none_or(|first| split_top_level_items(first, b':').len() != 2) {
        return Some(Value::collect(Shape::Set, items.into_iter().map(parse)));
    }
    let fields = Value::collect_map(items.iter().filter_map(parse_entry));
    match (name, ["tv_sec", "tv_nsec"].map(|field| fields.get_member(field).map(|member| &member.value))) {
        ("SystemTime", [Some(Value::Integer(seconds)), Some(Value::Integer(nanoseconds))]) => {
            Some(Value::Integer(seconds.checked_mul(1_000_000_000)?.checked_add(*nanoseconds)?))
        }
        _ => Some(fields),
    }
}

#[cfg(test)]
mod tests {
    use std::{
        collections::{BTreeMap, BTreeSet},
        time::{Duration, UNIX_EPOCH},
    };

    use super::*;

    #[test]
    fn parse_value_reads_standard_library_debug_output() {
        let value = (
            Ok::<_, ()>(vec![Some('\''), None]),
            BTreeMap::from([("a: \"b\",\u{7f}", -1.5)]),
            BTreeSet::from([u64::MAX]),
            [Duration::from_nanos(3100), Duration::new(2, 1)],
            UNIX_EPOCH + Duration::new(7, 5),
        );
        let expected = r#"[{"Ok": [{"Some": "'"}, null]}, {"a: \"b\",\u{7f}": -1.5}, {18446744073709551615}, [3100, 2000000001], 7000000005]"#;
        assert_eq!(parse_value(&format!("{value:?}"), 0).to_string(), expected);
    }

    #[test]
    fn parse_value_preserves_unparsable_variant_payload() {
        assert_eq!(parse_value("Err(can't parse, sorry :-])", 0).to_string(), r#"{"Err": "can't parse, sorry :-]"}"#);
    }
}

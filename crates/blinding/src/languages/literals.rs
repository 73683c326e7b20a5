//! Parses number and string literals.

use tranchelock_syntax::Language;

use crate::{observations::parse_number, value::Value};

/// Parses the number literal `text`, which must have no type suffix.
pub fn parse_number_literal(text: &str, language: Language) -> Option<Value> {
    let text = text.replace('_', "").to_ascii_lowercase();
    let (digits, radix) = match text.split_at_checked(2) {
        Some(("0x", digits)) => (digits, 16),
        Some(("0o", digits)) => (digits, 8),
        Some(("0b", digits)) => (digits, 2),
        Some(_) if language != Language::Rust && text.starts_with('0') && !text.contains(['.', 'e']) => (&text[..], 8),
        _ => return parse_number(&text),
    };
    i128::from_str_radix(digits, radix).ok().map(Value::Integer)
}

pub fn negate_number(value: &Value) -> Option<Value> {
    match value {
        Value::Integer(number) => Some(Value::Integer(-number)),
        Value::Float(number) => Some(Value::Float(-number)),
        _ => None,
    }
}

/// Decodes the escape sequences in `text`. Returns `None` unless the result is valid Unicode.
pub fn unescape_string(text: &str, language: Language) -> Option<String> {
    let text = text.replace("\r\n", "\n");
    // Collect UTF-16 code units, since JavaScript can escape one character as a surrogate pair.
    let (mut units, mut rest) = (Vec::new(), text.as_str());
    while let Some((before, after)) = rest.split_once('\\') {
        units.extend(before.encode_utf16());
        let letter = after.chars().next()?;
        rest = &after[letter.len_utf8()..];
        let (digits, radix) = match letter {
            'u' if rest.starts_with('{') => (rest[1..].split_once('}')?, 16),
            'u' => (rest.split_at_checked(4)?, 16),
            'U' if language == Language::Go => (rest.split_at_checked(8)?, 16),
            'x' => (rest.split_at_checked(2)?, 16),
            '0'..='7' if language == Language::Go => (after.split_at_checked(3)?, 8),
            '1'..='9' => return None,
            '\n' => {
                rest = if language == Language::Rust { rest.trim_start() } else { rest };
                continue;
            }
            _ => {
                let control = "0abtnvfr".find(letter).filter(|_| letter != 'a' || language == Language::Go);
                let character = control.map_or(letter, |index| b"\0\x07\x08\t\n\x0b\x0c\r"[index].into());
                units.extend(&*character.encode_utf16(&mut [0; 2]));
                continue;
            }
        };
        let code = u32::from_str_radix(digits.0, radix).ok()?;
        rest = digits.1;
        match u16::try_from(code) {
            // In Go and Rust, this escape denotes a raw byte rather than a character.
            Ok(0x80..) if language != Language::JavaScript && !matches!(letter, 'u' | 'U') => return None,
            Ok(unit) => units.push(unit),
            Err(_) => units.extend(&*char::from_u32(code)?.encode_utf16(&mut [0; 2])),
        }
    }
    units.extend(rest.encode_utf16());
    String::from_utf16(&units).ok()
}

/// Returns `text` without its first and last character.
pub fn strip_delimiters(text: &str) -> &str {
    text.get(1..text.len().saturating_sub(1)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unescape_string_applies_language_rules() {
        for (language, text, expected) in [
            (Language::JavaScript, r"\ud83d\ude00\xe9\a\u{41}", Some("😀éaA")),
            (Language::JavaScript, r"\ud83d", None),
            (Language::Go, r"\101\a\U0001F600", Some("A\x07😀")),
            (Language::Go, r"\xe9", None),
            (Language::Rust, "a\\\r\n   b\\0", Some("ab\0")),
        ] {
            assert_eq!(unescape_string(text, language).as_deref(), expected, "{text}");
        }
    }

    #[test]
    fn parse_number_literal_reads_leading_zero_as_octal_except_in_rust() {
        let parse = |text, language| parse_number_literal(text, language).unwrap().to_string();
        assert_eq!(
            [parse("017", Language::Go), parse("017", Language::Rust), parse("0.5", Language::Go)],
            ["15", "17", "0.5"]
        );
    }
}

/// Escapes control, invisible and bidirectional characters in untrusted `text`, for output on one terminal line.
pub fn escape_text(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '"' | '\'' | '\\' => escaped.push(character),
            _ => escaped.extend(character.escape_debug()),
        }
    }
    escaped
}

/// Like [`escape_text`], but preserves line breaks.
pub fn escape_lines(text: &str) -> String {
    text.lines().map(escape_text).collect::<Vec<_>>().join("\n")
}

/// Escapes and indents `text`, so that its lines cannot be mistaken for this program's output.
pub fn indent_untrusted_text(text: &str) -> Vec<String> {
    escape_lines(&text.replace('\t', "    ")).lines().map(|line| format!("  {line}")).collect()
}

/// Formats `count` with `noun` in the singular or plural: `1 file`, `2 files`.
pub fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use tranchelock_vector_runner::assert_vectors;

    use super::*;

    #[test]
    fn escape_text_escapes_control_and_bidi_characters() {
        assert_eq!(escape_text("a\x1b[2J\u{202e}b\n\"é\""), "a\\u{1b}[2J\\u{202e}b\\n\"é\"");
        assert_eq!(escape_lines("a\nb\rc"), "a\nb\\rc");
    }

    #[test]
    fn escape_text_matches_vectors() {
        assert_vectors("text-escape.json", |input| escape_text(&input.get_text("text")));
    }
}

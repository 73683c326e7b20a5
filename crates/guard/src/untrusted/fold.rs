//! Text normalization that makes obfuscated forms of an address compare equal.

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use percent_encoding::percent_decode_str;
use unicode_normalization::UnicodeNormalization;

/// The Unicode Tags block: invisible equivalents of ASCII characters, which models can decode.
const UNICODE_TAGS: std::ops::RangeInclusive<u32> = 0xE0020..=0xE007E;

/// Maps each ASCII byte to its folded form, or to 0 if it is dropped.
const FOLD_TABLE: [u8; 256] = {
    let (mut table, mut byte) = ([0; 256], 0_u8);
    while byte.is_ascii() {
        table[byte as usize] = match byte.to_ascii_lowercase() {
            b'0' => b'o',
            b'1' | b'i' => b'l',
            kept @ (b'a'..=b'z' | b'2'..=b'9') => kept,
            _ => 0,
        };
        byte += 1;
    }
    table
};

/// Keeps only the letters and digits of `text`, lowercased, and maps confusable characters to one form.
pub fn fold_text(text: &str) -> String {
    let mut bytes = if text.is_ascii() { text.to_owned() } else { normalize_confusables(text) }.into_bytes();
    // Branchless, because a branch would be mispredicted at every word boundary.
    let mut output_length = 0;
    for index in 0..bytes.len() {
        let folded = FOLD_TABLE[usize::from(bytes[index])];
        bytes[output_length] = folded;
        output_length += usize::from(folded != 0);
    }
    bytes.truncate(output_length);
    String::from_utf8(bytes).expect("the fold table contains only ASCII bytes")
}

/// Replaces each non-ASCII character in `text` with its tag value, NFKD decomposition or confusable skeleton.
fn normalize_confusables(text: &str) -> String {
    let mut normalized = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_ascii() {
            normalized.push(character);
        } else if UNICODE_TAGS.contains(&u32::from(character)) {
            normalized.push(char::from(u32::from(character) as u8));
        } else {
            for part in character.nfkd() {
                if part.is_ascii() {
                    normalized.push(part);
                } else {
                    normalized.extend(unicode_security::skeleton(part.encode_utf8(&mut [0; 4])));
                }
            }
        }
    }
    normalized
}

/// Decodes percent-encoding and HTML entities in `text`, then applies [`fold_text`].
pub fn fold_document(text: &str) -> String {
    // Fast path: `contains` is many times faster than the decoders on text without escapes.
    let text = if text.contains('%') { percent_decode_str(text).decode_utf8_lossy() } else { text.into() };
    if text.contains('&') { fold_text(&html_escape::decode_html_entities(&text)) } else { fold_text(&text) }
}

/// The folded forms of `address` that a model could decode: plain, reversed, ROT13, hex and base64.
pub fn list_obfuscated_forms(address: &str) -> Vec<String> {
    let rot13 = |character: char| match character {
        'a'..='m' | 'A'..='M' => char::from(character as u8 + 13),
        'n'..='z' | 'N'..='Z' => char::from(character as u8 - 13),
        other => other,
    };
    let mut forms = vec![address.to_owned(), address.chars().rev().collect(), address.chars().map(rot13).collect()];
    forms.push(hex::encode(address));
    forms.extend(bs58::decode(address).into_vec().map(hex::encode));
    // Inside a longer base64 text, the address starts at one of three alignments.
    forms.extend((0..3).filter_map(|skip| Some(BASE64_STANDARD_NO_PAD.encode(address.as_bytes().get(skip..)?))));
    forms.iter().map(|form| fold_text(form)).collect()
}

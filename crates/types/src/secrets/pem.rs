//! PEM, OpenSSH and PGP private key blocks, also inside string literals and comments.

use std::{ops::Range, sync::LazyLock};

use regex::bytes::Regex;

use super::{count_distinct_bytes, find_runs, is_base64};

const HEADER_PATTERN: &str = "-----BEGIN [A-Z0-9 ]{0,32}PRIVATE KEY(?: BLOCK)?-----";
/// Allows for the `Proc-Type` and `DEK-Info` fields of an encrypted key.
const MAX_BODY_OFFSET: usize = 256;
const BODY_SAMPLE_BYTES: usize = 1024;
const MIN_LINE_BYTES: usize = 32;
/// The body of an Ed25519 key, which is the shortest.
const MIN_BODY_BYTES: usize = 64;

static HEADER: LazyLock<Regex> = LazyLock::new(|| Regex::new(HEADER_PATTERN).expect("the pattern is valid"));
static BLOCK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"{HEADER_PATTERN}[-A-Za-z0-9+/=:,\\ \t\r\n]*")).expect("the pattern is valid")
});

/// Each header with the text after it that could be key material.
pub(super) fn find_blocks(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    BLOCK.find_iter(text).map(|block| block.range())
}

/// Each header that is followed by key material.
pub(super) fn find_keys(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    HEADER.find_iter(text).map(|header| header.range()).filter(|header| starts_with_body(&text[header.end..]))
}

fn starts_with_body(text: &[u8]) -> bool {
    let sample = &text[..text.len().min(BODY_SAMPLE_BYTES)];
    let sample = &sample[..sample.windows(5).position(|window| window == b"-----").unwrap_or(sample.len())];
    // Some JSON encoders write `/` as `\/`.
    let sample = String::from_utf8_lossy(sample).replace("\\/", "/").into_bytes();
    // Documentation abbreviates a key with an ellipsis.
    let lines = find_runs(&sample, MIN_LINE_BYTES, is_base64).filter(|line| !sample[line.end..].starts_with(b"..."));
    let mut lines = lines.peekable();
    if lines.peek().is_none_or(|line| line.start > MAX_BODY_OFFSET) {
        return false;
    }
    let body: Vec<u8> = lines.flat_map(|line| &sample[line]).copied().collect();
    // A hex digest or a placeholder such as `XXXX` has fewer distinct characters, and an identifier has no digits.
    body.len() >= MIN_BODY_BYTES && count_distinct_bytes(&body) > 22 && body.iter().any(u8::is_ascii_digit)
}

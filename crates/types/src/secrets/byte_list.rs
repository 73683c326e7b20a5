//! Keys written as a list of numbers: `[12, 250]`, `[12 250]`, `{12, -6}`, `[0x0c_u8, 0xfa]` or `"\x0c\xfa"`.

use std::{iter, ops::Range};

use super::{Scanner, find_runs, is_plausible_public_key};

/// 32 digits and the separators between them.
const MIN_LIST_BYTES: usize = 63;
/// A derivation takes about 20 µs, so testing every offset of a large table of random bytes would take minutes.
const MAX_UNALIGNED_DERIVATIONS: usize = 4096;

/// The range of each list that contains a key.
pub(super) fn find_keys(scanner: &Scanner, text: &[u8]) -> Vec<Range<usize>> {
    let is_list_byte = |byte: u8| {
        byte.is_ascii_hexdigit()
            || byte.is_ascii_whitespace()
            || matches!(byte, b',' | b'-' | b'_' | b'\\' | b'x' | b'u' | b'n' | b'r' | b't')
    };
    let (mut ranges, mut derivation_budget) = (Vec::new(), MAX_UNALIGNED_DERIVATIONS);
    let mut numbers = Vec::new();
    for run in find_runs(text, MIN_LIST_BYTES, is_list_byte) {
        let mut list = 0..0;
        // The final empty token ends the last list.
        for token in split_tokens(text, run).chain(iter::once(0..0)) {
            if let Some(number) = parse_number(&text[token.clone()]) {
                list = if numbers.is_empty() { token } else { list.start..token.end };
                numbers.push(u8::try_from(number).or(i8::try_from(number).map(i8::cast_unsigned)).ok());
                continue;
            }
            let mut segments = numbers.split(Option::is_none).filter(|segment| segment.len() >= 32);
            if segments.any(|segment| {
                let bytes: Vec<u8> = segment.iter().flatten().copied().collect();
                contains_key(scanner, &bytes, &mut derivation_budget)
            }) {
                ranges.push(list.clone());
            }
            numbers.clear();
        }
    }
    ranges
}

/// Splits `run` at commas, whitespace and backslashes. The letter of `\n`, `\r` or `\t` is part of the separator.
fn split_tokens(text: &[u8], run: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let is_separator = move |index: usize| match text[index] {
        b',' | b'\\' => true,
        b'n' | b'r' | b't' => text[..index].ends_with(b"\\"),
        byte => byte.is_ascii_whitespace(),
    };
    let mut offset = run.start;
    iter::from_fn(move || {
        let start = (offset..run.end).find(|&index| !is_separator(index))?;
        offset = (start..run.end).find(|&index| is_separator(index)).unwrap_or(run.end);
        Some(start..offset)
    })
}

fn parse_number(token: &[u8]) -> Option<i64> {
    let token = str::from_utf8(token).ok()?;
    let token = token.strip_suffix("u8").unwrap_or(token).trim_end_matches('_');
    match token.strip_prefix("0x").or_else(|| token.strip_prefix('x')) {
        Some(digits) => i64::from_str_radix(digits, 16).ok(),
        None => token.parse().ok(),
    }
}

/// Tests both ends and every multiple of 64, then the other offsets until `derivation_budget` is exhausted.
fn contains_key(scanner: &Scanner, bytes: &[u8], derivation_budget: &mut usize) -> bool {
    let last_offset = bytes.len().saturating_sub(64);
    let is_keypair = |(offset, window): (usize, &[u8])| {
        if offset % 64 != 0 && offset != last_offset {
            if *derivation_budget == 0 || !is_plausible_public_key(&window[32..]) {
                return false;
            }
            *derivation_budget -= 1;
        }
        scanner.is_key(window)
    };
    scanner.is_key(&bytes[..32])
        || scanner.is_key(&bytes[bytes.len() - 32..])
        || bytes.windows(64).enumerate().any(is_keypair)
}

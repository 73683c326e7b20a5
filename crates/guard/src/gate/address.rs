//! Chain-independent normalization and comparison of payee strings.

use rustc_hash::FxHashSet;

use crate::untrusted::fold_text;

/// Whether `payee` is an encoded address rather than a name such as `alice.eth`.
pub fn is_address(payee: &str) -> bool {
    fold_text(payee).len() >= 25 && !payee.contains(['.', '@'])
}

/// Trims `payee` and lowercases it if it is a `0x` hexadecimal address. Base58 is case-sensitive and is preserved.
pub fn canonicalize_payee(payee: &str) -> String {
    let payee = payee.trim();
    let is_hex = payee.strip_prefix("0x").is_some_and(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()));
    if is_hex { payee.to_ascii_lowercase() } else { payee.to_owned() }
}

/// Whether `payee` is only graphic ASCII, as valid addresses are on every chain.
pub fn is_graphic_ascii(payee: &str) -> bool {
    payee.bytes().all(|byte| byte.is_ascii_graphic())
}

/// Strips the `0x` or Bech32 prefix that all addresses of a chain share.
fn strip_chain_prefix(payee: &str) -> &str {
    let is_bech32 = payee.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
    let strip_bech32_prefix = || payee.rsplit_once('1').filter(|_| is_bech32).and_then(|(_, data)| data.get(1..));
    payee.strip_prefix("0x").or_else(strip_bech32_prefix).filter(|rest| rest.len() >= 20).unwrap_or(payee)
}

/// Returns the first of `known_payees` that is visually confusable with `payee`.
pub fn find_similar_payee<'a>(payee: &str, mut known_payees: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    /// Two random addresses share a prefix plus suffix, or a substring, of these lengths with probability below 1e-6.
    const MIN_AFFIX_LENGTH: usize = 6;
    const MIN_SUBSTRING_LENGTH: usize = 10;

    let folded = fold_text(strip_chain_prefix(payee));
    if !is_address(payee) {
        return known_payees.find(|other| folded.len() >= 5 && strsim::osa_distance(&folded, &fold_text(other)) <= 1);
    }
    let substrings: FxHashSet<&[u8]> = folded.as_bytes().windows(MIN_SUBSTRING_LENGTH).collect();
    known_payees.find(|other| {
        let other = fold_text(strip_chain_prefix(other));
        let is_equal = |(left, right): &(u8, u8)| left == right;
        let prefix_length = folded.bytes().zip(other.bytes()).take_while(is_equal).count();
        let suffix_length = folded.bytes().rev().zip(other.bytes().rev()).take_while(is_equal).count();
        prefix_length + suffix_length >= MIN_AFFIX_LENGTH
            || other.as_bytes().windows(MIN_SUBSTRING_LENGTH).any(|substring| substrings.contains(substring))
    })
}

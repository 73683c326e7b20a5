//! `Amount::parse` returns the exact value or fails. The input is one byte for `decimals`, followed by the text.
#![no_main]

use tranchelock_types::Amount;

/// Reference implementation: computes the base units by shifting the decimal point in `text`.
fn parse_reference_amount(text: &str, decimals: usize) -> Option<u64> {
    let (integer_part, fraction) = text.trim().split_once('.').unwrap_or((text.trim(), ""));
    let digits = format!("{integer_part}{fraction}");
    let is_numeric = !digits.is_empty() && digits.chars().all(|digit| digit.is_ascii_digit());
    (is_numeric && fraction.len() <= decimals).then(|| format!("{integer_part}{fraction:0<decimals$}").parse().ok())?
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&decimals, rest)) = input.split_first() else { return };
    let text = String::from_utf8_lossy(rest);
    assert_eq!(Amount::parse(&text, decimals).ok().map(Amount::units), parse_reference_amount(&text, decimals.into()));

    if let Some(units) = rest.first_chunk() {
        let amount = Amount::new(u64::from_le_bytes(*units), decimals);
        assert_eq!(Amount::parse(&amount.to_string(), decimals), Ok(amount));
    }
});

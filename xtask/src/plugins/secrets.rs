//! Scans a component for the prerequisites of Ed25519 signing: a SHA-512 implementation and a private key.

use std::{collections::HashSet, sync::LazyLock};

use anyhow::{Result, ensure};
use ed25519_dalek::SigningKey;
use num_bigint::BigUint;
use regex::bytes::Regex;

use super::{component::Component, evidence::Evidence};

/// SHA-512's 80 round constants and 8 initial values: the fractions of the cube and square roots of the first
/// primes (FIPS 180-4). The upper halves of the first 64 are SHA-256's round constants.
pub static SHA512_CONSTANTS: LazyLock<Vec<u64>> = LazyLock::new(|| {
    let fractions = |root: u32| {
        let primes = (2_u32..).filter(|number| (2..*number).all(|divisor| number % divisor != 0));
        primes.filter_map(move |prime| (BigUint::from(prime) << (64 * root)).nth_root(root).iter_u64_digits().next())
    };
    fractions(3).take(80).chain(fractions(2).take(8)).collect()
});

static TEXT_KEY_PATTERN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)PRIVATE KEY|\[\s*(\d{1,3}\s*,\s*){31,}\d{1,3}\s*\]|[[:xdigit:]]{64}[[:xdigit:]]*")
        .expect("the constant regex should be valid")
});
static BASE58_RUN_PATTERN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("[1-9A-HJ-NP-Za-km-z]{86,}").expect("the constant regex should be valid"));

/// Searches every offset, in both byte orders, for the lower 32 bits of each constant, which are unique to SHA-512. As
/// a positive control, the search must find SHA-256 in `spl_transfer_build`, which derives addresses with it.
pub fn check_sha512_absent(evidence: &Evidence, component: &Component) -> Result<String> {
    let windows = component.data.array_windows().chain(component.immediates.array_windows());
    let words: HashSet<u32> = windows.map(|word| u32::from_le_bytes(*word)).collect();
    let is_present = |word: &u32| words.contains(word) || words.contains(&word.swap_bytes());

    let sha512 = SHA512_CONSTANTS.iter().map(|&constant| constant as u32).filter(is_present).count();
    let sha256 = SHA512_CONSTANTS[..64].iter().map(|constant| (constant >> 32) as u32).filter(is_present).count();
    ensure!(sha512 == 0, "the component contains {sha512} of the SHA-512 constants; expected 0");
    ensure!(
        evidence.tool != "spl_transfer_build" || sha256 == 64,
        "found {sha256} SHA-256 constants in spl_transfer_build; expected 64"
    );
    Ok(format!("0 of 88 SHA-512 constants, {sha256} of 64 SHA-256 constants"))
}

pub fn check_keys_absent(evidence: &Evidence, component: &Component) -> Result<String> {
    // The standard library formats integers with a lookup table of decimal digits, which matches the hex pattern.
    let is_key = |text: &[u8]| !text.iter().all(u8::is_ascii_digit);
    let has_text_key = TEXT_KEY_PATTERN.find_iter(&evidence.wasm).any(|matched| is_key(matched.as_bytes()));
    ensure!(!has_text_key, "the component contains a key in PEM, JSON or hex form");

    let runs = BASE58_RUN_PATTERN.find_iter(&evidence.wasm).map(|run| run.as_bytes());
    let candidates = runs.flat_map(|run| (86..=88).flat_map(|length| run.windows(length)));
    let mut decoded = candidates.filter_map(|text| <[u8; 64]>::try_from(bs58::decode(text).into_vec().ok()?).ok());
    ensure!(!decoded.any(|bytes| is_keypair(&bytes)), "the component contains a keypair in base58");

    ensure!(!component.data.array_windows().any(is_keypair), "the component contains a keypair as raw bytes");
    Ok("no keypair, raw or as PEM, JSON, hex or base58".into())
}

/// A Solana keypair is the 32-byte seed followed by the 32-byte public key.
fn is_keypair(bytes: &[u8; 64]) -> bool {
    // Skipping text saves most of the curve arithmetic. One public key in four billion is all ASCII.
    !bytes[32..].is_ascii() && SigningKey::from_keypair_bytes(bytes).is_ok()
}

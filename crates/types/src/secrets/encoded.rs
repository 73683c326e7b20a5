//! Keys written in base58, base64 or hex.

use std::ops::Range;

use base64::{
    Engine,
    prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD},
};

use super::{Match, Scanner, SecretKind, byte_list, find_runs, is_base64, pem};

const MIN_WORD_BYTES: usize = 40;
/// Large enough for a base64-encoded keypair JSON file.
const MAX_WORD_BYTES: usize = 1024;
const KEYPAIR_BASE64_BYTES: usize = 86;
/// The line widths of `xxd -p`, `openssl base64` and `base64`.
const WRAP_WIDTHS: [usize; 3] = [60, 64, 76];
/// `-----BEGIN` in base64.
const ENCODED_PEM_PREFIX: &[u8] = b"LS0tLS1CRUdJT";

pub(super) fn find_keys(scanner: &Scanner, text: &[u8]) -> Vec<Match> {
    let (mut matches, mut wrapped_end) = (Vec::new(), 0);
    for run in find_runs(text, MIN_WORD_BYTES, is_base64) {
        let (before, word) = (&text[..run.start], &text[run.clone()]);
        // Lock files contain one SHA-512 digest per package, and each would need a key derivation.
        if before.ends_with(b"sha512-") {
            continue;
        }
        // After a backslash, the first letter belongs to an escape sequence such as `\n`.
        let unescaped = before.ends_with(b"\\").then(|| &word[1..]);
        let segments = word.split(|byte| matches!(byte, b'/' | b'+')).filter(|segment| segment.len() < word.len());
        let mut candidates = [word].into_iter().chain(unescaped).chain(segments);
        if let Some(kind) = candidates.find_map(|candidate| classify_word(scanner, candidate)) {
            matches.push((run, kind));
        } else if run.start >= wrapped_end && WRAP_WIDTHS.contains(&run.len()) {
            let (joined, end) = join_wrapped_lines(text, run.clone());
            wrapped_end = end;
            if end > run.end {
                matches.extend(classify_word(scanner, &joined).map(|kind| (run.start..end, kind)));
            }
        }
    }
    let is_url_safe = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
    for run in find_runs(text, KEYPAIR_BASE64_BYTES, is_url_safe).filter(|run| run.len() == KEYPAIR_BASE64_BYTES) {
        let word = &text[run.clone()];
        if !word.iter().all(u8::is_ascii_alphanumeric)
            && BASE64_URL_SAFE_NO_PAD.decode(word).is_ok_and(|bytes| scanner.is_key(&bytes))
        {
            matches.push((run, SecretKind::SolanaKeypair));
        }
    }
    matches
}

/// Returns `first_line` joined with its continuation lines, and the offset at which they end.
fn join_wrapped_lines(text: &[u8], first_line: Range<usize>) -> (Vec<u8>, usize) {
    let (mut joined, mut end) = (text[first_line.clone()].to_vec(), first_line.end);
    while text[end..].starts_with(b"\n") || text[end..].starts_with(b"\r\n") {
        let rest = text[end..].trim_ascii_start();
        let length = rest.iter().take_while(|&&byte| is_base64(byte)).count();
        joined.extend(&rest[..length]);
        end = text.len() - rest.len() + length;
        if length != first_line.len() {
            break;
        }
    }
    (joined, end)
}

fn classify_word(scanner: &Scanner, word: &[u8]) -> Option<SecretKind> {
    if word.starts_with(ENCODED_PEM_PREFIX) {
        let decoded = BASE64_STANDARD_NO_PAD.decode(&word[..word.len() / 4 * 4]).ok()?;
        return pem::find_keys(&decoded).next().map(|_| SecretKind::PemPrivateKey);
    }
    // Without a registered address only keypairs matter, and every encoding of one is longer than 64 bytes.
    let min_length = if scanner.addresses.is_empty() { 65 } else { MIN_WORD_BYTES };
    if !(min_length..=MAX_WORD_BYTES).contains(&word.len()) {
        return None;
    }
    let is_key_file = |bytes: &[u8]| !byte_list::find_keys(scanner, bytes).is_empty();
    let is_key = (word.len() <= 88 && bs58::decode(word).into_vec().is_ok_and(|bytes| scanner.is_key(&bytes)))
        || hex::decode(word.strip_prefix(b"0x").unwrap_or(word)).is_ok_and(|bytes| scanner.is_key(&bytes))
        || BASE64_STANDARD_NO_PAD.decode(word).is_ok_and(|bytes| scanner.is_key(&bytes) || is_key_file(&bytes));
    is_key.then_some(SecretKind::SolanaKeypair)
}

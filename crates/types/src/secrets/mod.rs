//! The secret scanner for files, archives and log text.
//!
//! The second half of a Solana keypair is the public key of the first half. Deriving it distinguishes a keypair from a
//! signature or a digest, so the scanner finds any keypair, and the seed of any registered address, without holding
//! a key.

mod byte_list;
mod credentials;
mod encoded;
mod pem;

use std::{borrow::Cow, fmt, iter, ops::Range};

use ed25519_dalek::SigningKey;

pub const REDACTED: &str = "[secret removed]";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SecretKind {
    /// A keypair, or the seed of a registered address.
    SolanaKeypair,
    /// A PEM, OpenSSH or PGP private key block.
    PemPrivateKey,
    RegistryToken,
}

impl SecretKind {
    pub fn is_pem(self) -> bool {
        self == Self::PemPrivateKey
    }
}

impl fmt::Display for SecretKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::SolanaKeypair => "Solana keypair",
            Self::PemPrivateKey => "PEM private key",
            Self::RegistryToken => "registry token or password",
        })
    }
}

/// A secret in a file. `line` starts at 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Secret {
    pub line: usize,
    pub kind: SecretKind,
}

type Match = (Range<usize>, SecretKind);

#[derive(Clone, Default)]
pub struct Scanner {
    addresses: Vec<[u8; 32]>,
}

impl Scanner {
    /// Also finds the 32-byte seed of `address`.
    pub fn register_address(&mut self, address: [u8; 32]) {
        self.addresses.push(address);
    }

    /// The secrets in a binary, UTF-8 or UTF-16 file, in line order. `path` identifies credential file formats.
    pub fn scan_file(&self, path: &str, data: &[u8]) -> Vec<Secret> {
        if self.is_key(data) {
            return vec![Secret { line: 1, kind: SecretKind::SolanaKeypair }];
        }
        let mut secrets = self.scan_lines(path, data);
        // ASCII text in UTF-16 always contains a zero byte.
        if data.contains(&0) {
            for decode_unit in [u16::from_le_bytes, u16::from_be_bytes] {
                let units = data.as_chunks().0.iter().map(|&unit| decode_unit(unit));
                let text: Vec<u8> = units.map(|unit| u8::try_from(unit).unwrap_or(u8::MAX)).collect();
                secrets.extend(self.scan_lines(path, &text));
            }
        }
        secrets.sort();
        secrets.dedup();
        secrets
    }

    /// Replaces each key in `text` with [`REDACTED`], and borrows `text` if there is none.
    ///
    /// A PEM block is replaced even if its body is incomplete, because log text is often truncated.
    pub fn redact_secrets<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let keys = self.find_keys(text.as_bytes()).into_iter().map(|(range, _)| range);
        let mut ranges: Vec<_> = keys.chain(pem::find_blocks(text.as_bytes())).collect();
        ranges.sort_by_key(|range| range.start);
        let (mut redacted, mut offset) = (String::new(), 0);
        for range in ranges {
            // A range that overlaps the previous one only extends it.
            if range.start >= offset {
                redacted.extend([&text[offset..range.start], REDACTED]);
            }
            offset = offset.max(range.end);
        }
        if offset == 0 { Cow::Borrowed(text) } else { Cow::Owned(redacted + &text[offset..]) }
    }

    /// Whether `bytes` is exactly a keypair or the seed of a registered address.
    pub fn is_key(&self, bytes: &[u8]) -> bool {
        let Some((seed, public_half)) = bytes.split_first_chunk() else { return false };
        let derive_public_key = || SigningKey::from_bytes(seed).verifying_key().to_bytes();
        match public_half.len() {
            0 => !self.addresses.is_empty() && self.addresses.contains(&derive_public_key()),
            32 => is_plausible_public_key(public_half) && derive_public_key() == public_half,
            _ => false,
        }
    }

    fn scan_lines(&self, path: &str, text: &[u8]) -> Vec<Secret> {
        let mut matches = self.find_keys(text);
        matches.extend(pem::find_keys(text).map(|range| (range, SecretKind::PemPrivateKey)));
        matches.extend(credentials::find_tokens(path, text).map(|range| (range, SecretKind::RegistryToken)));
        matches.sort_by_key(|(range, _)| range.start);
        let (mut line, mut offset) = (1, 0);
        let to_secret = |(range, kind): Match| {
            line += text[offset..range.start].iter().filter(|&&byte| byte == b'\n').count();
            offset = range.start;
            Secret { line, kind }
        };
        matches.into_iter().map(to_secret).collect()
    }

    fn find_keys(&self, text: &[u8]) -> Vec<Match> {
        let mut matches = encoded::find_keys(self, text);
        matches.extend(byte_list::find_keys(self, text).into_iter().map(|range| (range, SecretKind::SolanaKeypair)));
        matches
    }
}

/// Rejects most number tables without a derivation. A real public key fails with a probability below 10^-9.
fn is_plausible_public_key(bytes: &[u8]) -> bool {
    let descent_count = bytes.windows(2).filter(|pair| pair[0] > pair[1]).count();
    bytes.iter().any(|&byte| byte >= 128) && (4..28).contains(&descent_count) && count_distinct_bytes(bytes) >= 16
}

fn count_distinct_bytes(bytes: &[u8]) -> usize {
    let mut seen = [false; 256];
    bytes.iter().filter(|&&byte| !std::mem::replace(&mut seen[usize::from(byte)], true)).count()
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/')
}

/// The maximal runs of at least `min_length` bytes that all satisfy `predicate`.
///
/// Each window is tested from its end, so one mismatch skips the whole window and most ordinary text is never read.
fn find_runs(text: &[u8], min_length: usize, predicate: impl Fn(u8) -> bool) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    iter::from_fn(move || {
        while let Some(mismatch) = text.get(start..start + min_length)?.iter().rposition(|&byte| !predicate(byte)) {
            start += mismatch + 1;
        }
        let run = start..start + text[start..].iter().take_while(|&&byte| predicate(byte)).count();
        start = run.end;
        Some(run)
    })
}

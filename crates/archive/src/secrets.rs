//! Applies the secret scanner to a file tree.

use std::{fmt, iter};

use tranchelock_types::secrets::{Scanner, Secret, SecretKind};

use crate::File;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SecretLocation {
    /// The file's path, redacted if the path itself contains a key.
    pub path: String,
    /// The 1-based line number, or 0 if the key is in `path`.
    pub line: usize,
    pub kind: SecretKind,
}

impl fmt::Display for SecretLocation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self { path, line: 0, kind } => write!(formatter, "{path} ({kind} in the path)"),
            Self { path, line, kind } => write!(formatter, "{path}:{line} ({kind})"),
        }
    }
}

pub fn find_secrets<'a>(files: impl IntoIterator<Item = File<'a>>) -> Vec<SecretLocation> {
    find_secrets_with_scanner(&Scanner::default(), files)
}

/// Like [`find_secrets`], and also finds the seeds of the addresses that `scanner` watches.
pub fn find_secrets_with_scanner<'a>(
    scanner: &Scanner,
    files: impl IntoIterator<Item = File<'a>>,
) -> Vec<SecretLocation> {
    let mut locations = Vec::new();
    for file in files {
        let path_secrets =
            scanner.scan_file("", file.path.as_bytes()).into_iter().map(|secret| Secret { line: 0, ..secret });
        for Secret { line, kind } in iter::chain(path_secrets, scanner.scan_file(file.path, file.data)) {
            locations.push(SecretLocation { path: scanner.redact_secrets(file.path).into_owned(), line, kind });
        }
    }
    locations
}

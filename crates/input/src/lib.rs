//! Size-limited reading of text and TOML input files, and the location of the user's configuration.

mod home;

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use serde::de::DeserializeOwned;
use tranchelock_types::{CommandError, Status};

pub use crate::home::{get_home_directory, get_user_config_path};

pub const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Debug, thiserror::Error, strum::AsRefStr)]
pub enum InputError {
    #[error("Cannot read {}: {source}.", path.display())]
    UnreadableFile { path: PathBuf, source: io::Error },
    #[error("{} is larger than the limit of 1 MiB. Check the path.", .0.display())]
    FileTooLarge(PathBuf),
    #[error("{} is not UTF-8 text. Save it as UTF-8.", .0.display())]
    NotText(PathBuf),
    #[error("{}, line {line}: {reason}", path.display())]
    InvalidFile { path: PathBuf, line: usize, reason: String },
}

impl CommandError for InputError {
    fn get_exit_status(&self) -> Status {
        Status::BadInput
    }

    fn get_error_code(&self) -> &str {
        self.as_ref()
    }
}

/// Decodes the file at `path` as UTF-8, or in the encoding that its byte order mark specifies.
pub fn read_text(path: &Path) -> Result<String, InputError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|source| InputError::UnreadableFile { path: path.into(), source })?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(InputError::FileTooLarge(path.into()));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(InputError::NotText(path.into())),
    }
}

/// An error includes the line number but not the line's content, because `path` may be a key file passed by mistake.
pub fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<T, InputError> {
    let text = read_text(path)?;
    toml::from_str(&text).map_err(|error| InputError::InvalidFile {
        path: path.into(),
        line: text.bytes().take(error.span().map_or(0, |span| span.start)).filter(|&byte| byte == b'\n').count() + 1,
        reason: error.message().to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    fn read_toml_bytes(bytes: &[u8]) -> Result<BTreeMap<String, String>, InputError> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read_toml(file.path())
    }

    #[test]
    fn read_toml_accepts_bom_utf16_and_crlf() {
        let utf16: Vec<u8> = "\u{feff}a = \"é\"\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(read_toml_bytes(&utf16).unwrap()["a"], "é");
        assert_eq!(read_toml_bytes("\u{feff}a = \"é\"\r\n".as_bytes()).unwrap()["a"], "é");
    }

    #[test]
    fn read_toml_error_has_line_number_without_content() {
        let message = read_toml_bytes(b"a = \"b\"\n[174,47,154]\n").unwrap_err().to_string();
        assert!(message.contains("line 2") && !message.contains("174"), "{message}");
    }
}

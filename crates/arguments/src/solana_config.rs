//! The Solana CLI's config file. `solana-cli-config` is not used, because it rejects a partial file and UTF-16.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use tranchelock_input::{get_user_config_path, read_text};
use tranchelock_rpc::{Error, Result};

#[derive(Default, Deserialize)]
pub(crate) struct SolanaConfig {
    pub json_rpc_url: Option<String>,
    pub keypair_path: Option<PathBuf>,
}

impl SolanaConfig {
    pub fn load() -> Result<Self> {
        let path = get_user_config_path("solana/cli/config.yml");
        if path.exists() { Self::read(&path) } else { Ok(Self::default()) }
    }

    fn read(path: &Path) -> Result<Self> {
        // The parser's error is discarded because it could quote the URL, which may contain an API key.
        serde_norway::from_str(&read_text(path)?).map_err(|_| {
            Error::invalid_value(
                &path.display().to_string(),
                "not a valid Solana CLI config file; correct it, or pass --url and --keypair",
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_bytes(bytes: &[u8]) -> Result<SolanaConfig> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        SolanaConfig::read(file.path())
    }

    #[test]
    fn read_accepts_partial_file_with_bom_and_crlf() {
        let text = "\u{feff}---\r\njson_rpc_url: https://rpc.example\r\n";
        for bytes in [text.into(), Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes))] {
            let config = read_bytes(&bytes).unwrap();
            assert_eq!((config.json_rpc_url.as_deref(), config.keypair_path), (Some("https://rpc.example"), None));
        }
    }

    #[test]
    fn read_error_omits_url() {
        let message = read_bytes(b"https://rpc.example/secret").err().unwrap().to_string();
        assert!(message.contains("not a valid Solana CLI config") && !message.contains("secret"), "{message}");
    }
}

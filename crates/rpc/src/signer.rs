use std::{fmt, io::Write, path::Path, process::Stdio, sync::Arc, time::Duration};

use ed25519_dalek::{Signer as _, SigningKey};
use solana_pubkey::Pubkey;
use solana_signature::Signature;
use tempfile::NamedTempFile;
use tokio::{io::AsyncWriteExt, process::Command, time::timeout};
use tranchelock_input::read_text;
use tranchelock_types::{generate_random_bytes, verify_signature};

use crate::{Error, Result};

const EXTERNAL_SIGNER_TIMEOUT: Duration = Duration::from_secs(30);

/// Signs for one address, with a local key or an external command. The secret key cannot be printed or serialized.
#[derive(Clone)]
pub struct Signer {
    address: Pubkey,
    backend: Arc<SignerBackend>,
}

enum SignerBackend {
    Key(Box<SigningKey>),
    Command { program: String, arguments: Vec<String> },
}

impl Signer {
    pub fn generate() -> Self {
        Self::from_key(SigningKey::from_bytes(&generate_random_bytes()))
    }

    /// Reads a key in the Solana CLI's format.
    pub fn from_file(path: &Path) -> Result<Self> {
        let malformed_error =
            || build_key_file_error(path, "not a keypair file; expected a JSON array of 64 integers from 0 to 255");
        let bytes: Vec<u8> = serde_json::from_str(&read_text(path)?).map_err(|_| malformed_error())?;
        SigningKey::from_keypair_bytes(&bytes.try_into().map_err(|_| malformed_error())?).map(Self::from_key).map_err(
            |_| build_key_file_error(path, "the keypair is corrupt: its public key does not match its secret key"),
        )
    }

    /// Like [`Self::from_file`], but rejects a file with group or other permissions. For keys that services use.
    pub fn from_private_file(path: &Path) -> Result<Self> {
        let signer = Self::from_file(path)?;
        #[cfg(unix)]
        if !path.metadata().is_ok_and(|file| std::os::unix::fs::MetadataExt::mode(&file) & 0o077 == 0) {
            return Err(build_key_file_error(
                path,
                "the keypair file is accessible to other users; run `chmod 600` on it",
            ));
        }
        Ok(signer)
    }

    /// `command` must read the message bytes from stdin and print a base58 signature by `address`.
    pub fn from_command(address: Pubkey, command: &[String]) -> Result<Self> {
        let (program, arguments) =
            command.split_first().ok_or_else(|| Error::invalid_value("signer", "the command is empty"))?;
        let backend = SignerBackend::Command { program: program.clone(), arguments: arguments.to_vec() };
        Ok(Self { address, backend: Arc::new(backend) })
    }

    /// Writes a new keypair to `path`, readable only by its owner. Never overwrites a file.
    pub fn create_key_file(path: &Path) -> Result<Self> {
        let key = SigningKey::from_bytes(&generate_random_bytes());
        let write = || {
            let directory = std::path::absolute(path)?.with_file_name("");
            std::fs::create_dir_all(&directory)?;
            let mut file = NamedTempFile::new_in(directory)?;
            file.write_all(&serde_json::to_vec(key.to_keypair_bytes().as_slice())?)?;
            file.as_file().sync_all()?;
            file.persist_noclobber(path).map_err(std::io::Error::from)
        };
        match write() {
            Ok(_) => Ok(Self::from_key(key)),
            Err(_) if path.exists() => {
                Err(build_key_file_error(path, "the file already exists and may contain a key; choose another path"))
            }
            Err(error) => Err(build_key_file_error(path, &format!("cannot write the keypair file: {}", error.kind()))),
        }
    }

    pub fn address(&self) -> Pubkey {
        self.address
    }

    pub fn is_external(&self) -> bool {
        matches!(*self.backend, SignerBackend::Command { .. })
    }

    pub async fn sign(&self, message: &[u8]) -> Result<Signature> {
        match &*self.backend {
            SignerBackend::Key(key) => Ok(key.sign(message).to_bytes().into()),
            SignerBackend::Command { program, arguments } => {
                let signature = timeout(EXTERNAL_SIGNER_TIMEOUT, run_signer_command(program, arguments, message))
                    .await
                    .unwrap_or_else(|_| {
                        Err(format!("the command timed out after {} seconds", EXTERNAL_SIGNER_TIMEOUT.as_secs()))
                    })
                    .map_err(Error::SignerFailed)?;
                if !verify_signature(&self.address, message, signature.as_array()) {
                    return Err(Error::SignerFailed(format!(
                        "the signature does not verify for this message and address {}",
                        self.address
                    )));
                }
                Ok(signature)
            }
        }
    }

    fn from_key(key: SigningKey) -> Self {
        Self { address: key.verifying_key().to_bytes().into(), backend: Arc::new(SignerBackend::Key(Box::new(key))) }
    }
}

impl fmt::Debug for Signer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Signer({})", self.address)
    }
}

/// Errors omit the output of `program`, which could contain key material.
async fn run_signer_command(program: &str, arguments: &[String], message: &[u8]) -> Result<Signature, String> {
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    let mut child = command.spawn().map_err(|error| format!("the command failed to start ({error})"))?;
    if let Some(mut stdin) = child.stdin.take() {
        stdin.write_all(message).await.map_err(|_| "the message could not be written to the command's stdin")?;
    }
    let output = child.wait_with_output().await.map_err(|error| error.to_string())?;
    if !output.status.success() {
        return Err(format!("the command failed with {}", output.status));
    }
    String::from_utf8_lossy(&output.stdout)
        .trim()
        .parse()
        .map_err(|_| "the command's stdout is not a base58 signature".into())
}

fn build_key_file_error(path: &Path, reason: &str) -> Error {
    Error::InvalidKeyFile { path: path.into(), reason: reason.into() }
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn create_stub_signer(address: Pubkey, signature: Signature) -> Signer {
        Signer::from_command(address, &["sh", "-c", &format!("cat >/dev/null; echo {signature}")].map(String::from))
            .unwrap()
    }

    #[tokio::test]
    async fn external_signer_rejects_wrong_key_or_message() {
        let key = Signer::generate();
        let signature = key.sign(b"this").await.unwrap();
        assert_eq!(create_stub_signer(key.address(), signature).sign(b"this").await.unwrap(), signature);
        assert!(create_stub_signer(key.address(), signature).sign(b"that").await.is_err());
        assert!(create_stub_signer(Signer::generate().address(), signature).sign(b"this").await.is_err());
    }

    #[test]
    fn from_private_file_rejects_group_readable_key() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("key.json");
        let address = Signer::create_key_file(&path).unwrap().address();
        assert_eq!(Signer::from_private_file(&path).unwrap().address(), address);
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o640)).unwrap();
        assert!(Signer::from_private_file(&path).unwrap_err().to_string().contains("chmod 600"));
    }
}

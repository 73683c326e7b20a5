use ed25519_dalek::{Signature, VerifyingKey};
use serde::{Deserialize, Serialize};

use crate::{AuditError, Position, VERSION};

/// The writer's signature on `position`. An externally stored copy serves as a checkpoint.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Seal {
    pub version: i64,
    pub position: Position,
    pub signer: String,
    pub signature: String,
}

impl Position {
    /// The message that a seal signs. It cannot be a transaction (0xFF prefix) or a release payload (under 120 bytes).
    pub fn build_seal_message(&self) -> Vec<u8> {
        [b"\xff", format!("tranchelock audit seal v1\n{}\n{}", self.sequence, self.hash).as_bytes()].concat()
    }
}

impl Seal {
    pub fn new(position: Position, signer: [u8; 32], signature: [u8; 64]) -> Self {
        let (signer, signature) = (bs58::encode(signer).into_string(), bs58::encode(signature).into_string());
        Self { version: VERSION, position, signer, signature }
    }

    /// Verifies the signature and, unless `signers` is empty, that `signers` contains `self.signer`.
    pub fn verify_signature(&self, signers: &[String]) -> Result<(), AuditError> {
        if self.version != VERSION {
            Err(AuditError::UnknownLogVersion(self.version))
        } else if !is_signed_by(&self.signer, &self.signature, &self.position.build_seal_message()) {
            Err(AuditError::SealForged(self.position.sequence))
        } else if !signers.is_empty() && !signers.contains(&self.signer) {
            Err(AuditError::WrongSigner(self.signer.clone()))
        } else {
            Ok(())
        }
    }
}

/// Verifies `signature` over `message` with strict Ed25519. `signer` and `signature` are base58.
pub fn is_signed_by(signer: &str, signature: &str, message: &[u8]) -> bool {
    fn decode_base58<const N: usize>(text: &str) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        (bs58::decode(text).onto(&mut bytes) == Ok(N)).then_some(bytes)
    }
    let key = decode_base58(signer).and_then(|key| VerifyingKey::from_bytes(&key).ok());
    key.zip(decode_base58(signature))
        .is_some_and(|(key, bytes)| key.verify_strict(message, &Signature::from_bytes(&bytes)).is_ok())
}

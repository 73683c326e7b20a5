use std::path::Path;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use solana_ed25519_program::new_ed25519_instruction_with_signature;
use solana_instruction::Instruction;
use solana_pubkey::Pubkey;
use solana_signature::Signature;
use tranche_lock::Payload;
use tranchelock_input::read_text;
use tranchelock_types::{parse_address, verify_signature};

use crate::{Error, Result};

/// The oracle's signature over a payload. In JSON the payload is base64; the rest is base58.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "ProofJson", try_from = "ProofJson")]
pub struct Proof {
    pub payload: Payload,
    pub signature: Signature,
    pub oracle: Pubkey,
}

/// Unknown fields are ignored, so that the complete JSON output of `attest` is a valid proof file.
#[derive(Serialize, Deserialize)]
struct ProofJson {
    payload: String,
    signature: String,
    oracle: String,
}

impl Proof {
    pub fn read(path: &Path) -> Result<Self> {
        let reason = "not a proof file; expected a JSON object with payload, signature and oracle";
        let json: ProofJson = serde_json::from_str(&read_text(path)?)
            .map_err(|_| Error::invalid_value(&path.display().to_string(), reason))?;
        json.try_into()
    }

    pub fn has_valid_signature(&self) -> bool {
        verify_signature(&self.oracle, &self.payload.to_bytes(), self.signature.as_array())
    }

    /// Builds the Ed25519 precompile instruction that verifies `signature`.
    pub fn build_verify_instruction(&self) -> Instruction {
        new_ed25519_instruction_with_signature(
            &self.payload.to_bytes(),
            self.signature.as_array(),
            self.oracle.as_array(),
        )
    }
}

impl From<Proof> for ProofJson {
    fn from(proof: Proof) -> Self {
        let payload = BASE64_STANDARD.encode(proof.payload.to_bytes());
        Self { payload, signature: proof.signature.to_string(), oracle: proof.oracle.to_string() }
    }
}

impl TryFrom<ProofJson> for Proof {
    type Error = Error;

    fn try_from(json: ProofJson) -> Result<Self> {
        let payload = BASE64_STANDARD.decode(json.payload.trim()).ok().and_then(|bytes| Payload::from_bytes(&bytes));
        let build_encoding_error = |field: &str, expected: &str, text: &str| {
            Error::invalid_value(field, format!("expected {expected}, got {} characters", text.trim().chars().count()))
        };
        Ok(Self {
            payload: payload.ok_or_else(|| build_encoding_error("payload", "153 bytes in base64", &json.payload))?,
            signature: json
                .signature
                .trim()
                .parse()
                .map_err(|_| build_encoding_error("signature", "64 bytes in base58", &json.signature))?,
            oracle: parse_address("oracle", &json.oracle)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use tranchelock_types::Digest;
    use tranchelock_vector_runner::assert_vectors;

    use super::*;

    #[test]
    fn payload_encoding_matches_vectors() {
        assert_vectors("payload.json", |input| {
            let payload = Payload {
                vault: input.parse("vault"),
                milestone_idx: input.get("milestone_idx"),
                agent: input.parse("agent"),
                submission_hash: input.parse::<Digest>("submission_hash").0,
                milestone_spec_hash: input.parse::<Digest>("milestone_spec_hash").0,
                amount: input.parse("amount"),
                expires_at: input.parse("expires_at"),
                nonce: input.parse("nonce"),
            };
            assert_eq!(Payload::from_bytes(&payload.to_bytes()), Some(payload));
            hex::encode(payload.to_bytes())
        });
    }

    #[test]
    fn build_verify_instruction_matches_vectors() {
        assert_vectors("proof-instruction.json", |input| {
            let json = ProofJson {
                payload: input.get("payload"),
                signature: input.get("signature"),
                oracle: input.get("oracle"),
            };
            Proof::try_from(json).ok().map(|proof| hex::encode(proof.build_verify_instruction().data))
        });
    }
}

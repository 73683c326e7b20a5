use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use crate::{AuditError, VERSION};

/// An entry's sequence number and hash, which commit to the log up to that entry.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Position {
    pub sequence: i64,
    pub hash: String,
}

impl Position {
    /// The position of an empty log.
    pub fn genesis() -> Self {
        Self { sequence: 0, hash: "0".repeat(64) }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub version: i64,
    pub sequence: i64,
    pub time: String,
    pub kind: String,
    /// The exact text that was hashed, so that JSON canonicalization is unnecessary.
    pub body: Box<RawValue>,
    pub previous: String,
    pub hash: String,
}

impl Entry {
    pub(crate) fn from_previous(previous: Position, kind: &str, body: Box<RawValue>) -> Self {
        let mut entry = Self {
            version: VERSION,
            sequence: previous.sequence + 1,
            time: format!("{:.3}", jiff::Timestamp::now()),
            kind: kind.to_owned(),
            body,
            previous: previous.hash,
            hash: String::new(),
        };
        entry.hash = entry.compute_hash();
        entry
    }

    pub fn to_position(&self) -> Position {
        Position { sequence: self.sequence, hash: self.hash.clone() }
    }

    pub fn parse_body<T: DeserializeOwned>(&self) -> Result<T, AuditError> {
        Ok(serde_json::from_str(self.body.get())?)
    }

    pub(crate) fn compute_hash(&self) -> String {
        let mut hasher = Sha256::new_with_prefix("tranchelock audit entry v1");
        for field in [&self.sequence.to_string(), &self.previous, &self.time, &self.kind, self.body.get()] {
            hasher.update((field.len() as u64).to_le_bytes());
            hasher.update(field);
        }
        hex::encode(hasher.finalize())
    }

    /// Checks the entry's version and hash, and that it directly follows `previous`.
    pub(crate) fn check_chain_link(&self, previous: &Position) -> Result<(), AuditError> {
        if self.version != VERSION {
            Err(AuditError::UnknownLogVersion(self.version))
        } else if self.sequence != previous.sequence + 1 {
            Err(AuditError::EntryMissing(previous.sequence + 1))
        } else if self.hash != self.compute_hash() {
            Err(AuditError::EntryEdited(self.sequence))
        } else if self.previous != previous.hash {
            Err(AuditError::LinkBroken(self.sequence))
        } else {
            Ok(())
        }
    }
}

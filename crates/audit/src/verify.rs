use serde::Serialize;

use crate::{AuditError, Entry, Position, Seal, Source};

/// Trusted values, obtained outside the log, to verify it against.
#[derive(Clone, Debug, Default)]
pub struct VerifyOptions {
    /// Accepted seal signers. If empty, any signer is accepted and the caller must check it.
    pub signers: Vec<String>,
    /// Previously observed seals. The log must contain the position of each.
    pub checkpoints: Vec<Seal>,
}

#[derive(Clone, Debug, Serialize)]
pub struct VerifyReport {
    pub entries: i64,
    /// Number of entries after the seal, which are hash-chained but unsigned.
    pub unsealed: i64,
    pub seal: Option<Seal>,
}

/// Verifies the log in `source`, and calls `visit` on each valid entry.
pub async fn verify_log(
    source: &mut Source,
    expected: &VerifyOptions,
    mut visit: impl FnMut(&Entry),
) -> Result<VerifyReport, AuditError> {
    let head = source.head().clone();
    let mut required_positions = vec![&head.position];
    for seal in head.seal.iter().chain(&expected.checkpoints) {
        seal.verify_signature(&expected.signers)?;
        required_positions.push(&seal.position);
    }
    let mut position = Position::genesis();
    if let Some(required) = required_positions.iter().find(|required| required.sequence <= 0 && ***required != position)
    {
        return Err(AuditError::LogRewritten(required.sequence));
    }
    while let Some(entry) = source.read_next_entry().await? {
        entry.check_chain_link(&position)?;
        position = entry.to_position();
        if required_positions
            .iter()
            .any(|required| required.sequence == position.sequence && required.hash != position.hash)
        {
            return Err(AuditError::LogRewritten(position.sequence));
        }
        visit(&entry);
    }
    if let Some(required) = required_positions.iter().find(|required| required.sequence > position.sequence) {
        return Err(AuditError::TailRemoved { found: position.sequence, expected: required.sequence });
    }
    let sealed_sequence = match &head.seal {
        Some(seal) => seal.position.sequence,
        None if position.sequence == 0 => 0,
        None => return Err(AuditError::SealMissing),
    };
    Ok(VerifyReport { entries: position.sequence, unsealed: position.sequence - sealed_sequence, seal: head.seal })
}

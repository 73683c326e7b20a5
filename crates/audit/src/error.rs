use std::io;

use tranchelock_types::{CommandError, Status};

#[derive(Debug, thiserror::Error, strum::AsRefStr)]
pub enum AuditError {
    #[error("Entry {0} is missing or out of order.")]
    EntryMissing(i64),
    #[error("Entry {0} was modified after it was written.")]
    EntryEdited(i64),
    #[error("Entry {0}: `previous` differs from the preceding entry's hash; one of the two was replaced.")]
    LinkBroken(i64),
    #[error("The log is truncated: it ends at entry {found}; expected at least {expected}.")]
    TailRemoved { found: i64, expected: i64 },
    #[error("Entry {0} does not match the seal, head or checkpoint: the log was rewritten.")]
    LogRewritten(i64),
    #[error("The log has entries but no seal, so its writer cannot be authenticated.")]
    SealMissing,
    #[error("The seal at entry {0} has an invalid signature.")]
    SealForged(i64),
    #[error("The log is sealed by {0}, which is not an expected signer.")]
    WrongSigner(String),
    #[error("Unsupported log format version {0}. Upgrade TrancheLock.")]
    UnknownLogVersion(i64),
    #[error("Invalid audit log: {0}. Expected a database file, a postgres:// URL or a JSON export.")]
    NotALog(String),
    #[error("Audit log database operation failed: {0}.")]
    AuditDatabase(#[from] sqlx::Error),
    #[error("An audit entry is not valid JSON: {0}.")]
    AuditEncoding(#[from] serde_json::Error),
    #[error("Cannot write the export: {0}.")]
    ExportFailed(#[from] io::Error),
}

impl CommandError for AuditError {
    fn get_exit_status(&self) -> Status {
        match self {
            Self::UnknownLogVersion(_) | Self::NotALog(_) | Self::ExportFailed(_) => Status::BadInput,
            Self::AuditDatabase(_) => Status::Unknown,
            _ => Status::Refused,
        }
    }

    fn get_error_code(&self) -> &str {
        self.as_ref()
    }
}

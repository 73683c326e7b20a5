use std::path::PathBuf;

use solana_signature::Signature;
use tranchelock_input::InputError;
use tranchelock_types::{CommandError, Failure, InvalidValue, Status};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error, strum::AsRefStr)]
pub enum Error {
    #[error(transparent)]
    File(#[from] InputError),
    #[error(transparent)]
    InvalidValue(#[from] InvalidValue),
    #[error("{}: {reason}.", path.display())]
    InvalidKeyFile { path: PathBuf, reason: String },

    /// A transaction error that the client's [`crate::ErrorDecoder`] identified.
    #[error("{0}")]
    Decoded(Failure),
    #[error("{0} Add funds and try again.")]
    InsufficientBalance(String),
    #[error("The transaction was rejected: {0}.")]
    TransactionRefused(String),
    #[error("Transaction {0} expired unconfirmed, so no funds were transferred.")]
    TransactionExpired(Signature),

    #[error("Request to RPC node {endpoint} failed: {reason}.")]
    NodeUnavailable { endpoint: String, reason: String },
    #[error("Outcome unknown for transaction {0}. Check its status before you retry.")]
    OutcomeUnknown(Signature),
    #[error("Transaction history is incomplete: {0}. Retry, or use an RPC node with full history.")]
    HistoryIncomplete(String),
    #[error("The external signer returned no valid signature: {0}.")]
    SignerFailed(String),
}

impl Error {
    pub fn invalid_value(field: &str, reason: impl ToString) -> Self {
        InvalidValue::new(field, reason).into()
    }
}

impl CommandError for Error {
    fn get_exit_status(&self) -> Status {
        use Error::*;
        match self {
            Decoded(failure) => failure.status,
            File(_) | InvalidValue(_) | InvalidKeyFile { .. } => Status::BadInput,
            InsufficientBalance(_) | TransactionRefused(_) | TransactionExpired(_) => Status::Refused,
            NodeUnavailable { .. } | OutcomeUnknown(_) | HistoryIncomplete(_) | SignerFailed(_) => Status::Unknown,
        }
    }

    fn get_error_code(&self) -> &str {
        match self {
            Self::File(error) => error.get_error_code(),
            Self::Decoded(failure) => &failure.code,
            other => other.as_ref(),
        }
    }

    fn get_subject(&self) -> Option<String> {
        match self {
            Self::InvalidValue(error) => error.get_subject(),
            Self::NodeUnavailable { endpoint, .. } => Some(endpoint.clone()),
            _ => None,
        }
    }
}

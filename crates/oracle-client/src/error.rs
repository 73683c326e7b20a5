use std::{io, path::PathBuf};

use solana_pubkey::Pubkey;
use solana_signature::Signature;
use tranchelock_input::InputError;
use tranchelock_sdk::Error;
use tranchelock_types::{CommandError, Digest, Endpoint, Failure, Status};

#[derive(Debug, thiserror::Error, strum::AsRefStr)]
pub enum OracleError {
    #[error(transparent)]
    Chain(#[from] Error),
    #[error(transparent)]
    Archive(#[from] tranchelock_archive::Error),
    /// The work could not be packed, or must not be uploaded.
    #[error("{0}")]
    Packing(Failure),
    /// An error response from the oracle's API.
    #[error("The oracle rejected the request ({code}): {message}")]
    Refusal { status: Status, code: String, message: String },
    #[error("Request to the oracle at {endpoint} failed: {cause}. Retry; the operation is idempotent.")]
    OracleUnreachable { endpoint: Endpoint, cause: String },
    #[error("{0} did not return a valid TrancheLock oracle response. Check the URL.")]
    NotAnOracle(Endpoint),
    #[error("Oracle authentication failed for {endpoint}: {reason}. Nothing was uploaded.")]
    OracleNotProven { endpoint: Endpoint, reason: String },
    #[error("The oracle returned {0} that failed verification for this request, so it was discarded.")]
    NotGenuine(String),
    #[error("The oracle's response does not have the expected SHA-256 {0}, so it was discarded.")]
    WrongBytes(Digest),
    #[error("The upload is {size} bytes; the oracle's limit is {limit} bytes.")]
    TooLarge { size: u64, limit: u64 },
    #[error("The oracle at {0} does not accept dependency archives. Its operator must upgrade it.")]
    DependenciesNotSupported(Endpoint),
    #[error("Cannot use {}: {source}.", path.display())]
    UnusableFile { path: PathBuf, source: io::Error },

    #[error(
        "You have not pinned this vault's oracle, {0}. The sponsor selected it, and its operator can read the work before payment."
    )]
    OracleNotTrusted(Pubkey),
    #[error("No URL is stored for oracle {0}.")]
    OracleNotKnown(Pubkey),
    #[error("The vault's agent is {agent}, but the signer is {signer}.")]
    NotTheAgent { agent: Pubkey, signer: Pubkey },
    #[error("This vault pays the spend vault {payee}, whose owner, {owner}, can withdraw every payment.")]
    PayeeNotTrusted { payee: Pubkey, owner: Pubkey },
    #[error("Cannot use {}: {source}.", path.display())]
    UnusablePins { path: PathBuf, source: io::Error },

    #[error(
        "{} is a working copy of a suite that this vault does not use: its brief hash is {found}, but \
         milestone index {milestone} has {expected}.",
        path.display()
    )]
    WrongWorkingCopy { path: PathBuf, milestone: u8, found: Digest, expected: Digest },
    #[error("{} is a subdirectory of a working copy. Submit its root, {}.", path.display(), root.display())]
    NotTheWorkingCopyRoot { path: PathBuf, root: PathBuf },
    #[error("{} is a working copy of another suite, and was not changed: its brief hash is {found}, not {expected}. \
         Specify a new or empty directory.", path.display())]
    WorkingCopyExists { path: PathBuf, found: Digest, expected: Digest },

    #[error("The oracle rejected the suite: {0}")]
    SuiteRejected(String),
    #[error("The oracle could not check the suite: {0}")]
    CheckFailed(String),
    #[error("No tranche of {0} has been paid, so there is no work to collect.")]
    NothingPaid(Pubkey),
    #[error("Transaction {0} is not finalized on the RPC node yet. Retry in a minute.")]
    NotFinal(Signature),
}

impl OracleError {
    /// Whether this is an API error response whose `code` is in `codes`.
    pub fn has_api_error_code(&self, codes: &[&str]) -> bool {
        matches!(self, Self::Refusal { code, .. } if codes.contains(&code.as_str()))
    }
}

impl From<InputError> for OracleError {
    fn from(error: InputError) -> Self {
        Self::Chain(error.into())
    }
}

impl From<tranchelock_rpc::Error> for OracleError {
    fn from(error: tranchelock_rpc::Error) -> Self {
        Self::Chain(error.into())
    }
}

impl CommandError for OracleError {
    fn get_exit_status(&self) -> Status {
        use OracleError::*;
        match self {
            Chain(error) => error.get_exit_status(),
            Archive(error) => error.get_exit_status(),
            Packing(failure) => failure.status,
            WrongWorkingCopy { .. } | NotTheWorkingCopyRoot { .. } | WorkingCopyExists { .. } => Status::BadInput,
            Refusal { status, .. } => *status,
            OracleUnreachable { .. } | CheckFailed(_) | NotFinal(_) => Status::Unknown,
            NotAnOracle(_) | TooLarge { .. } | OracleNotKnown(_) | UnusablePins { .. } | UnusableFile { .. } => {
                Status::BadInput
            }
            OracleNotProven { .. }
            | NotGenuine(_)
            | WrongBytes(_)
            | DependenciesNotSupported(_)
            | OracleNotTrusted(_)
            | NotTheAgent { .. }
            | PayeeNotTrusted { .. }
            | SuiteRejected(_)
            | NothingPaid(_) => Status::Refused,
        }
    }

    fn get_error_code(&self) -> &str {
        match self {
            Self::Chain(error) => error.get_error_code(),
            Self::Archive(error) => error.get_error_code(),
            Self::Packing(failure) => &failure.code,
            Self::Refusal { code, .. } => code,
            other => other.as_ref(),
        }
    }

    fn get_subject(&self) -> Option<String> {
        match self {
            Self::Chain(error) => error.get_subject(),
            Self::Packing(failure) => failure.subject.clone(),
            Self::NotTheAgent { signer: address, .. } | Self::PayeeNotTrusted { payee: address, .. } => {
                Some(address.to_string())
            }
            _ => None,
        }
    }
}

use solana_pubkey::Pubkey;
use tranche_lock::VaultError;
use tranchelock_input::InputError;
use tranchelock_types::{CommandError, InvalidValue, Status};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error, strum::AsRefStr)]
pub enum Error {
    #[error(transparent)]
    File(#[from] InputError),
    #[error(transparent)]
    InvalidValue(#[from] InvalidValue),
    #[error(transparent)]
    Rpc(#[from] tranchelock_rpc::Error),
    #[error("{address} is not a {kind} of this program on this cluster.")]
    VaultNotFound { address: Pubkey, kind: &'static str },
    #[error("Account {0} was written by a newer version of the program. Upgrade tranchelock.")]
    UnknownAccountVersion(Pubkey),
    #[error("No program is deployed at {0} on this cluster.")]
    ProgramNotDeployed(Pubkey),

    /// A program error from a client-side check, a simulation or an executed transaction.
    #[error("{name}: {message}")]
    Program { name: String, message: String },
    #[error("The proof's signature is not valid for its payload and oracle. Get the proof from the oracle again.")]
    InvalidProofSignature,
}

impl Error {
    pub fn invalid_value(field: &str, reason: impl ToString) -> Self {
        InvalidValue::new(field, reason).into()
    }

    pub fn is_vault_error(&self, vault_error: VaultError) -> bool {
        self.get_error_code() == vault_error.name()
    }

    /// Converts a program error that an input file caused into `InvalidValue`, so the exit status is `BadInput`.
    pub(crate) fn into_invalid_value(self, field: &str) -> Self {
        Self::invalid_value(field, self.to_string().trim_end_matches('.'))
    }

    /// Appends `detail`, such as the actual value and the limit, to the message of `vault_error`.
    pub fn from_vault_error(vault_error: VaultError, detail: &str) -> Self {
        Self::Program { name: vault_error.name(), message: format!("{vault_error}. {detail}").trim_end().to_owned() }
    }
}

impl From<VaultError> for Error {
    fn from(vault_error: VaultError) -> Self {
        Self::from_vault_error(vault_error, "")
    }
}

impl CommandError for Error {
    fn get_exit_status(&self) -> Status {
        use Error::*;
        match self {
            Rpc(error) => error.get_exit_status(),
            File(_) | InvalidValue(_) | VaultNotFound { .. } | UnknownAccountVersion(_) | ProgramNotDeployed(_) => {
                Status::BadInput
            }
            Program { .. } | InvalidProofSignature => Status::Refused,
        }
    }

    fn get_error_code(&self) -> &str {
        match self {
            Self::File(error) => error.get_error_code(),
            Self::Rpc(error) => error.get_error_code(),
            Self::Program { name, .. } => name,
            other => other.as_ref(),
        }
    }

    fn get_subject(&self) -> Option<String> {
        match self {
            Self::InvalidValue(error) => error.get_subject(),
            Self::Rpc(error) => error.get_subject(),
            Self::VaultNotFound { address, .. } => Some(address.to_string()),
            _ => None,
        }
    }
}

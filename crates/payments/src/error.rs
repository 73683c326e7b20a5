use tranche_lock::VaultError;
use tranchelock_types::{CommandError, Failure, InvalidValue, Status};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error, strum::AsRefStr)]
pub enum Error {
    #[error(transparent)]
    Chain(#[from] tranchelock_sdk::Error),
    #[error(transparent)]
    InvalidValue(#[from] InvalidValue),
    #[error("Invoice {0:?} is already recorded with a different payee or amount. Use a new id for a new payment.")]
    InvoiceConflict(String),
    #[error("The payment journal cannot be used: {0}.")]
    Journal(String),
    /// The store of a [`Reservation`](crate::Reservation) failed.
    #[error("{0}")]
    Store(Failure),
}

impl Error {
    pub fn invalid_value(field: &str, reason: impl ToString) -> Self {
        InvalidValue::new(field, reason).into()
    }

    pub fn is_vault_error(&self, vault_error: VaultError) -> bool {
        matches!(self, Self::Chain(error) if error.is_vault_error(vault_error))
    }
}

impl From<tranchelock_rpc::Error> for Error {
    fn from(error: tranchelock_rpc::Error) -> Self {
        Self::Chain(error.into())
    }
}

impl CommandError for Error {
    fn get_exit_status(&self) -> Status {
        match self {
            Self::Chain(error) => error.get_exit_status(),
            Self::InvalidValue(_) | Self::InvoiceConflict(_) => Status::BadInput,
            Self::Journal(_) => Status::Unknown,
            Self::Store(failure) => failure.status,
        }
    }

    fn get_error_code(&self) -> &str {
        match self {
            Self::Chain(error) => error.get_error_code(),
            Self::Store(failure) => &failure.code,
            other => other.as_ref(),
        }
    }

    fn get_subject(&self) -> Option<String> {
        match self {
            Self::Chain(error) => error.get_subject(),
            _ => None,
        }
    }
}

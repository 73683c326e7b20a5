use std::{
    io,
    path::{Path, PathBuf},
};

use tranchelock_payments::store;
use tranchelock_types::{CommandError, Failure, Status};

/// An error in the guard's state files. The pending decision fails closed.
#[derive(Debug, thiserror::Error, strum::AsRefStr)]
pub enum StoreError {
    #[error("Guard database operation failed: {0}.")]
    GuardDatabase(#[source] store::StoreError),
    #[error("Cannot deserialize a guard database record: {0}.")]
    DamagedRecord(#[from] serde_json::Error),
    #[error("Cannot access {}: {source}.", path.display())]
    UnusableFile { path: PathBuf, source: io::Error },
    #[error(
        "{} has a newer format version than this release supports. Upgrade TrancheLock from {}.",
        .0.display(), env!("CARGO_PKG_VERSION")
    )]
    NewerFormat(PathBuf),
}

impl StoreError {
    pub fn wrap_io_error(path: &Path) -> impl FnOnce(io::Error) -> Self {
        |source| Self::UnusableFile { path: path.into(), source }
    }
}

impl From<store::StoreError> for StoreError {
    fn from(error: store::StoreError) -> Self {
        Self::GuardDatabase(error)
    }
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        Self::GuardDatabase(error.into())
    }
}

impl CommandError for StoreError {
    fn get_exit_status(&self) -> Status {
        match self {
            Self::UnusableFile { .. } | Self::NewerFormat(_) => Status::BadInput,
            Self::GuardDatabase(_) | Self::DamagedRecord(_) => Status::Unknown,
        }
    }

    fn get_error_code(&self) -> &str {
        self.as_ref()
    }
}

pub type Result<T, E = Failure> = std::result::Result<T, E>;

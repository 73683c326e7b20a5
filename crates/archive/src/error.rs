use std::{
    io,
    path::{Path, PathBuf},
};

use tranchelock_input::InputError;
use tranchelock_types::{CommandError, Status};

use crate::SecretLocation;

pub(crate) type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error, strum::AsRefStr)]
pub enum Error {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error("Cannot access {}: {source}.", path.display())]
    UnusableFile { path: PathBuf, source: io::Error },
    #[error("Directory {} is not empty. Specify a new or empty directory.", .0.display())]
    DirectoryNotEmpty(PathBuf),
    #[error("Invalid file tree: {0}.")]
    BadArchive(String),
    #[error(
        "The files contain secrets: {}. Remove each secret from its file or move the file out of the directory, then \
         try again.",
        .0.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
    )]
    SecretFound(Vec<SecretLocation>),
    #[error("Invalid suite: {0}.")]
    InvalidSuite(String),
    #[error("Suite hash is {actual}; expected the committed hash {expected}. Use the original packed suite file.")]
    SuiteMismatch { expected: String, actual: String },
    #[error("Git operation failed: {0}.")]
    Git(String),
}

impl Error {
    pub fn wrap_io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::UnusableFile { path: path.into(), source }
    }

    pub(crate) fn new_bad_archive(reason: impl ToString) -> Self {
        Self::BadArchive(reason.to_string())
    }
}

impl CommandError for Error {
    fn get_exit_status(&self) -> Status {
        match self {
            Self::SecretFound(_) | Self::SuiteMismatch { .. } => Status::Refused,
            _ => Status::BadInput,
        }
    }

    fn get_error_code(&self) -> &str {
        match self {
            Self::Input(error) => error.get_error_code(),
            _ => self.as_ref(),
        }
    }
}

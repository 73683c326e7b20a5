use std::{io, path::Path};

use tranchelock_archive::Error as ArchiveError;
use tranchelock_input::InputError;
use tranchelock_types::{CommandError, Status};

use crate::{Reason, runners::Abort, runtime::Toolchain};

#[derive(Debug, thiserror::Error, strum::AsRefStr)]
pub enum Error {
    #[error(transparent)]
    Archive(#[from] ArchiveError),
    #[error("Cannot create a suite from this repository: {0}.")]
    UnsupportedProject(String),
    #[error("The repository contains secrets that the suite's brief would publish: {0}.")]
    KeyInRepository(String),
    #[error("Dependency download failed. {0}")]
    DownloadFailed(String),
    #[error(
        "The suite requires the {toolchain} toolchain, but runtime `{runtime}` has no working `{}`. The operator \
         can install it and add it to PATH.",
        toolchain.get_program()
    )]
    MissingToolchain { toolchain: Toolchain, runtime: String },
    #[error("Test collection failed for the suite.\n{0}")]
    NoTestIds(String),
    #[error("Invalid grader settings: {0}.")]
    InvalidSettings(String),
    #[error("The suite requires unknown runtime `{name}`. Available runtimes: {available}.")]
    UnknownRuntime { name: String, available: String },
    #[error("Suite limit {name} = {requested} exceeds this grader's ceiling of {ceiling}.")]
    AboveCeiling { name: &'static str, requested: u32, ceiling: u32 },
    #[error("LOCAL_DEV runs untrusted code without isolation.")]
    LocalDevNotAllowed,
    #[error("Grading aborted without a verdict. {0}")]
    NoSandbox(String),
    #[error("The runtime cannot run this suite: {0}")]
    BrokenRuntime(String),
}

impl Error {
    pub(crate) fn wrap_io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| ArchiveError::wrap_io(path)(source).into()
    }

    pub(crate) fn from_suite_problem(reason: impl Into<String>) -> Self {
        ArchiveError::InvalidSuite(reason.into()).into()
    }
}

impl From<InputError> for Error {
    fn from(error: InputError) -> Self {
        ArchiveError::from(error).into()
    }
}

/// Valid only for an `Abort` whose reason is an infrastructure error.
impl From<Abort> for Error {
    fn from(Abort(reason, detail): Abort) -> Self {
        if reason == Reason::BrokenRuntime { Self::BrokenRuntime(detail) } else { Self::NoSandbox(detail) }
    }
}

impl CommandError for Error {
    fn get_exit_status(&self) -> Status {
        match self {
            Self::Archive(error) => error.get_exit_status(),
            Self::KeyInRepository(_) | Self::MissingToolchain { .. } | Self::AboveCeiling { .. } => Status::Refused,
            Self::NoSandbox(_) | Self::BrokenRuntime(_) | Self::DownloadFailed(_) => Status::Unknown,
            _ => Status::BadInput,
        }
    }

    fn get_error_code(&self) -> &str {
        match self {
            Self::Archive(error) => error.get_error_code(),
            _ => self.as_ref(),
        }
    }
}

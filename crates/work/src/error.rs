use std::path::PathBuf;

use tranchelock_grader::Error as GraderError;
use tranchelock_types::{CommandError, Status, escape_text};

#[derive(Debug, thiserror::Error, strum::AsRefStr)]
pub enum Error {
    #[error(transparent)]
    Archive(#[from] tranchelock_archive::Error),
    #[error(transparent)]
    Grader(#[from] GraderError),
    #[error("{} has no files that are not ignored.", .0.display())]
    EmptySubmission(PathBuf),
    #[error(
        "The dependencies in {} differ from the base's. Grading uses only the suite's dependencies, so revert that \
         change.",
        .0.join(", ")
    )]
    DependencyChanged(Vec<String>),
    #[error(
        "No graded path differs from the base, so nothing was uploaded. The editable paths are: {}.{}",
        escape_text(&editable.join(", ")),
        notes.iter().map(|note| format!("\n{note}")).collect::<String>()
    )]
    NoGradedChange { editable: Vec<String>, notes: Vec<String> },
    #[error(
        "{} is not in a working copy.",
        .0.display()
    )]
    NotAWorkingCopy(PathBuf),
    #[error("The working copy {} has no dependency archive.", .0.display())]
    DependenciesMissing(PathBuf),
    #[error(
        "The public tests are the sponsor's code, so they run only in a sandbox. Use an isolation mode other than LOCAL_DEV."
    )]
    SandboxRequired,
    #[error("The suite of milestone {0} was not created from a git repository, so it has no base commit.")]
    NotAProject(u8),
    #[error(
        "The repository at {} does not have the base commit {commit}.",
        repository.display()
    )]
    BaseCommitMissing { repository: PathBuf, commit: String },
}

impl CommandError for Error {
    fn get_exit_status(&self) -> Status {
        match self {
            Self::Archive(error) => error.get_exit_status(),
            // The tests cannot run on this host, so the result is unknown.
            Self::Grader(
                GraderError::MissingToolchain { .. }
                | GraderError::AboveCeiling { .. }
                | GraderError::UnknownRuntime { .. },
            )
            | Self::DependenciesMissing(_) => Status::Unknown,
            Self::Grader(error) => error.get_exit_status(),
            Self::DependencyChanged(_) | Self::NoGradedChange { .. } => Status::Refused,
            Self::EmptySubmission(_)
            | Self::NotAWorkingCopy(_)
            | Self::SandboxRequired
            | Self::NotAProject(_)
            | Self::BaseCommitMissing { .. } => Status::BadInput,
        }
    }

    fn get_error_code(&self) -> &str {
        match self {
            Self::Archive(error) => error.get_error_code(),
            Self::Grader(error) => error.get_error_code(),
            _ => self.as_ref(),
        }
    }

    fn get_subject(&self) -> Option<String> {
        match self {
            Self::DependenciesMissing(directory) => Some(directory.display().to_string()),
            _ => None,
        }
    }
}

use std::fmt;

use serde::Serialize;

/// The category of a command failure. The discriminant is the process exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// A policy check rejected the operation, or the verdict is negative.
    Refused = 1,
    /// An argument or an input file is invalid.
    BadInput = 2,
    /// The outcome is unknown. A retry may succeed.
    Unknown = 3,
}

/// A library error that converts to a [`Failure`], with its message unchanged.
pub trait CommandError: std::error::Error {
    fn get_exit_status(&self) -> Status;

    /// Returns a stable, machine-readable error code.
    fn get_error_code(&self) -> &str;

    /// Returns the value for [`Failure::subject`].
    fn get_subject(&self) -> Option<String> {
        None
    }
}

/// The error that a failed command prints.
#[derive(Clone, Debug, Serialize)]
pub struct Failure {
    pub status: Status,
    pub code: String,
    pub message: String,
    /// The address, path or field that the error is about, for a binary's hint to name.
    #[serde(skip)]
    pub subject: Option<String>,
}

impl Failure {
    pub fn new(status: Status, code: &str, message: impl fmt::Display) -> Self {
        Self { status, code: code.to_owned(), message: message.to_string(), subject: None }
    }

    pub fn with_subject(self, subject: impl fmt::Display) -> Self {
        Self { subject: Some(subject.to_string()), ..self }
    }

    pub fn refused(code: &str, message: impl fmt::Display) -> Self {
        Self::new(Status::Refused, code, message)
    }

    pub fn bad_input(code: &str, message: impl fmt::Display) -> Self {
        Self::new(Status::BadInput, code, message)
    }

    pub fn unknown(code: &str, message: impl fmt::Display) -> Self {
        Self::new(Status::Unknown, code, message)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl<E: CommandError> From<E> for Failure {
    fn from(error: E) -> Self {
        Self { subject: error.get_subject(), ..Self::new(error.get_exit_status(), error.get_error_code(), &error) }
    }
}

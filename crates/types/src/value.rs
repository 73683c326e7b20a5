//! Parsing and serialization of single values.

use std::fmt::Display;

use serde::Serializer;
use solana_address::Address;

use crate::{CommandError, Status};

/// An input that failed validation. `field` is the name by which the caller knows it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {reason}.")]
pub struct InvalidValue {
    pub field: String,
    pub reason: String,
}

impl InvalidValue {
    pub fn new(field: &str, reason: impl ToString) -> Self {
        Self { field: field.to_owned(), reason: reason.to_string() }
    }
}

impl CommandError for InvalidValue {
    fn get_exit_status(&self) -> Status {
        Status::BadInput
    }

    fn get_error_code(&self) -> &str {
        "InvalidValue"
    }

    fn get_subject(&self) -> Option<String> {
        Some(self.field.clone())
    }
}

/// The error omits `text`, which could be a base58 secret key.
pub fn parse_address(field: &str, text: &str) -> Result<Address, InvalidValue> {
    text.trim().parse().map_err(|_| InvalidValue::new(field, "expected a Solana address of 32 to 44 base58 characters"))
}

/// For `#[serde(serialize_with)]`: serializes `value`, such as an address or a signature, as a string.
pub fn serialize_as_string<S: Serializer>(value: &impl Display, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(value)
}

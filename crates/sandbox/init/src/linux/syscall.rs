//! Adds the name of a failed system call to its error.

use std::{ffi::c_int, io};

pub fn describe_failure(operation: &str, error: impl Into<io::Error>) -> io::Error {
    io::Error::other(format!("{operation} failed: {}", error.into()))
}

/// Checks the `result` of a libc function that sets `errno`.
pub fn check_result(operation: &str, result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(describe_failure(operation, io::Error::last_os_error())) } else { Ok(result) }
}

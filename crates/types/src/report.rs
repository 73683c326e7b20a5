use serde::Serialize;

use crate::Status;

/// A command's result, as JSON (`Serialize`) and as human-readable text (`format_text`).
pub trait Report: Serialize {
    fn format_text(&self) -> String;

    /// Returns the exit status of a negative result, such as a `fail` verdict. `None` means success.
    fn get_exit_status(&self) -> Option<Status> {
        None
    }
}

//! Synchronizes `/tmp` between the two sandboxes of a `command` suite.
//!
//! Each init keeps a [`replica::Replica`], and sends what has changed in it: the tests' init before a call of
//! `submission` starts, and the submission's init when the call exits.

mod classify;
mod links;
mod replica;
pub mod submission_side;
pub mod tests_side;

const ROOT: &str = "/tmp";

//! Packing of an agent's work for an oracle, and delivery of paid work to the sponsor.
//!
//! The grader determines which changes are graded. This crate applies that result, so that the client and the guard do
//! not depend on the grader.

mod delivery;
mod error;
mod local_test;
mod packing;

pub use delivery::{BranchDelivery, Delivery, DirectoryDelivery};
pub use error::Error;
pub use local_test::LocalTest;
pub use packing::pack_work;

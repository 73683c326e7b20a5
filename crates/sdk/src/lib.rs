//! Builds the program's instructions, decodes its accounts, and plans its transactions.

pub mod account;
pub mod asset;
mod chain;
mod error;
mod events;
pub mod plan;
pub mod program;
mod program_errors;
pub mod spend;
pub mod time;
pub mod tranche;

pub use chain::{Chain, ChainConfig};
pub use error::{Error, Result};
pub use program::{Deployment, Program};

//! The command-line options that several binaries share.

mod chain;
mod grader;
mod solana_config;

pub use chain::{ChainArgs, KeypairArgs};
pub use grader::GraderArgs;

//! The hash-chained audit log of the oracle and the spend executor. `docs/audit-log.md` specifies the format.
//!
//! The hashes detect an edited, removed or reordered entry, but not a fully rehashed or truncated chain. To detect
//! those, the writer signs the newest entry (a [`Seal`]), and a reader may keep an earlier seal as a checkpoint.

mod entry;
mod error;
mod export;
mod seal;
mod source;
mod store;
#[cfg(test)]
mod tests;
mod verify;

pub use entry::{Entry, Position};
pub use error::AuditError;
pub use export::{Format, export_log};
pub use seal::{Seal, is_signed_by};
pub use source::Source;
pub use store::{Head, SCHEMA, Store, append_entry, create_tables, find_position_to_seal};
pub use verify::{VerifyOptions, VerifyReport, verify_log};

/// The format version of entries, seals, tables and exports.
pub const VERSION: i64 = 1;

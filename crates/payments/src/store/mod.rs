//! The SQLite payment store: its migrations, records and transitions.

mod record;
mod schema;
#[cfg(test)]
mod tests;

use std::io;

pub use record::{Attempt, PaymentRecord, Transition};
pub use schema::migrate_schema;
use tranchelock_types::Failure;

/// A database with the payment schema.
pub trait Store: Sync {
    /// Calls [`Transition::save`] and commits durably, in one transaction with any dependent writes.
    fn commit_transition(&self, transition: Transition) -> impl Future<Output = Result<PaymentRecord, Failure>> + Send;
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(transparent)]
    Database(#[from] sqlx::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("its format version is newer than this release supports: migration {0} is unknown")]
    NewerFormat(i64),
    #[error("the record of invoice {0:?} is corrupt")]
    CorruptRecord(String),
    #[error("another process updated invoice {0:?}")]
    ConcurrentUpdate(String),
    #[error("invoice {id:?} cannot change from state {from} to state {to}")]
    InvalidTransition { id: String, from: &'static str, to: &'static str },
}

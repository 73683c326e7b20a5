//! Exactly-once invoice payment from a spend vault.
//!
//! A payment is one [`PaymentRecord`] in a [`store`], and changes only by a [`Transition`] of [`PaymentState`]. A
//! [`Session`] holds the vault's lock and drives the transitions. It commits a signed transaction before sending it, and
//! signs again only on proof that the previous transaction failed or expired.
//!
//! Every store has the same schema and migrations. The [`Journal`] is the store in which invoice ids are unique. A
//! guard keeps its payments in a private store, with its budgets and audit log, and a session copies their signed
//! transactions to the journal so that no other payer reuses their ids.

mod error;
mod invoice;
mod journal;
mod lock;
mod outcome;
mod reservation;
mod session;
mod state;
pub mod store;

pub use error::{Error, Result};
pub use invoice::{Invoice, InvoiceKey, Settlement, quote_payment};
pub use journal::Journal;
pub use lock::{LockGuard, LockQueue};
pub use reservation::Reservation;
pub use session::Session;
pub use state::PaymentState;
pub use store::{Attempt, PaymentRecord, Store, Transition};

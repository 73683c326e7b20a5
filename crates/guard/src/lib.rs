//! Two gates that authorize a model's payment requests.
//!
//! [`gate`] is gate 1 (the owner's intents) as a pure function, and [`Guard`] adds its persistent state. [`Executor`]
//! is gate 2 (the vault's policy). See `docs/guard.md`.

pub mod audit;
mod config;
mod error;
mod executor;
mod files;
pub mod gate;
mod guard;
pub mod init;
mod ledger;
mod notify;
mod quantity;
mod receipt;
mod review;
mod secrets;
mod tool;
pub mod untrusted;
mod vault;

pub use config::Config;
pub use error::StoreError;
pub use executor::{Executor, PaymentResponse, PaymentStatus};
pub use files::load_or_create_secret;
pub use guard::{CheckRequest, CheckResult, Guard};
pub use ledger::holds::Hold;
pub use quantity::Quantity;
pub use receipt::Receipt;
pub use secrets::Secrets;
pub use tool::GuardTool;
pub use untrusted::UntrustedTextStore;

//! Account layouts, and the rules on them as pure functions that clients can also call.
//!
//! A [`TrancheVault`] holds a sponsor's funds until each milestone is released or the vault expires. A [`SpendVault`]
//! holds an owner's funds, which an agent can spend within a policy.

mod policy;
mod request_queue;
mod spend_vault;
mod tranche_vault;
mod window;

pub use policy::*;
pub use request_queue::*;
pub use spend_vault::*;
pub use tranche_vault::*;
pub use window::*;

//! One module for each instruction. `approve_request` shares the accounts struct of `spend`; `set_agent`, `set_paused`
//! and `reject_request` share that of `set_policy`.

mod approve_request;
mod clawback;
mod close_spend_vault;
mod close_vault;
mod deposit;
mod initialize_spend_vault;
mod initialize_vault;
mod reject_request;
mod release_tranche;
mod request_payment;
mod set_agent;
mod set_paused;
mod set_policy;
mod spend;
mod withdraw;

pub use clawback::*;
pub use close_spend_vault::*;
pub use close_vault::*;
pub use deposit::*;
pub use initialize_spend_vault::*;
pub use initialize_vault::*;
pub use release_tranche::*;
pub use request_payment::*;
pub use set_policy::*;
pub use spend::*;
pub use withdraw::*;

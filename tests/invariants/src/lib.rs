//! Fixtures that run the program's sBPF binary under `solana-program-test`.
//!
//! `TRANCHE_LOCK_SO` overrides the binary's path, and `TRANCHE_LOCK_PROGRAM_ID` the program ID that it was built for.

mod context;
mod escrow;
mod mints;
mod spend_vault;

pub use context::{
    AssetKind, BalanceChanges, RELAY_PROGRAM_ID, START_TIME, TestContext, TransactionResult, UNIT, for_each_asset,
};
pub use escrow::{AMOUNTS, EscrowFixture, LIFETIME_SECONDS, SUBMISSION_HASH, build_proof};
pub use spend_vault::{DEPOSIT_AMOUNT, LIMITS, SpendVaultFixture};

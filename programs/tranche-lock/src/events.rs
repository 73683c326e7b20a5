//! One event for each instruction. `mint` is the all-zero address for SOL.

use anchor_lang::prelude::*;

use crate::state::{Limits, Payment};

#[event]
pub struct VaultInitialized {
    pub vault: Pubkey,
    pub sponsor: Pubkey,
    pub agent: Pubkey,
    pub oracle: Pubkey,
    pub mint: Pubkey,
    pub total: u64,
    pub expires_at: i64,
    pub nonce: u64,
}

#[event]
pub struct TrancheReleased {
    pub vault: Pubkey,
    pub nonce: u64,
    pub milestone_idx: u8,
    pub amount: u64,
    pub submission_hash: [u8; 32],
}

#[event]
pub struct ClawedBack {
    pub vault: Pubkey,
    pub nonce: u64,
    pub amount: u64,
}

#[event]
pub struct VaultClosed {
    pub vault: Pubkey,
    pub nonce: u64,
}

#[event]
pub struct SpendVaultInitialized {
    pub vault: Pubkey,
    pub owner: Pubkey,
    pub agent: Pubkey,
    pub mint: Pubkey,
    pub limits: Limits,
    pub allowlist: Vec<Pubkey>,
}

#[event]
pub struct Deposited {
    pub vault: Pubkey,
    pub amount: u64,
}

#[event]
pub struct Withdrawn {
    pub vault: Pubkey,
    pub mint: Pubkey,
    pub amount: u64,
}

#[event]
pub struct PolicyChanged {
    pub vault: Pubkey,
    pub limits: Limits,
    pub removed: Vec<Pubkey>,
    pub added: Vec<Pubkey>,
}

#[event]
pub struct AgentReplaced {
    pub vault: Pubkey,
    pub agent: Pubkey,
}

#[event]
pub struct PauseChanged {
    pub vault: Pubkey,
    pub paused: bool,
}

#[event]
pub struct Paid {
    pub vault: Pubkey,
    pub payment: Payment,
    /// True if the payment was executed by `approve_request`.
    pub approved: bool,
}

impl Paid {
    /// Equivalent to `emit!`, but uses a fixed-size buffer to save compute units on every payment.
    #[inline]
    pub(crate) fn emit(&self) -> Result<()> {
        let mut bytes = [0; 8 + 32 + size_of::<Payment>() + 1];
        let (discriminator, mut fields) = bytes.split_at_mut(8);
        discriminator.copy_from_slice(Self::DISCRIMINATOR);
        self.serialize(&mut fields)?;
        solana_program::log::sol_log_data(&[&bytes]);
        Ok(())
    }
}

#[event]
pub struct PaymentRequested {
    pub vault: Pubkey,
    pub payment: Payment,
    pub expires_at: i64,
}

#[event]
pub struct RequestRejected {
    pub vault: Pubkey,
    pub payment: Payment,
}

#[event]
pub struct SpendVaultClosed {
    pub vault: Pubkey,
    pub created_slot: u64,
}

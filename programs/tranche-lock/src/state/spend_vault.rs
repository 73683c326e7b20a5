use anchor_lang::prelude::*;
use bytemuck::{Pod, Zeroable};

use super::{MAX_REQUESTS, Request, Window};
use crate::custody::{Custody, VaultSeeds};

#[constant]
pub const SPEND_VAULT_SEED: &[u8] = b"spend_vault";
pub const MAX_PAYEES: usize = 32;

/// Amounts are in the asset's base units. Every limit is inclusive.
#[derive(AnchorSerialize, AnchorDeserialize, Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Limits {
    pub per_payment_cap: u64,
    pub daily_cap: u64,
    pub weekly_cap: u64,
    pub approval_threshold: u64,
    pub expires_at: i64,
}

/// A payment from a spend vault. `created_slot` and `sequence` ensure that it executes at most once.
#[derive(AnchorSerialize, AnchorDeserialize, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Payment {
    pub created_slot: u64,
    pub sequence: u64,
    /// A wallet address, not a token account.
    pub payee: Pubkey,
    pub amount: u64,
}

#[account(zero_copy)]
#[derive(Debug, PartialEq, Eq)]
pub struct SpendVault {
    pub version: u8,
    pub bump: u8,
    /// 1 while paused.
    pub paused: u8,
    pub allowlist_len: u8,
    pub reserved: [u8; 3],
    pub custody: Custody,
    pub owner: Pubkey,
    pub agent: Pubkey,
    pub vault_id: u64,
    pub created_slot: u64,
    pub next_sequence: u64,
    pub limits: Limits,
    pub daily: Window,
    pub weekly: Window,
    pub allowlist: [Pubkey; MAX_PAYEES],
    pub requests: [Request; MAX_REQUESTS],
}

const _: () = assert!(SpendVault::SPACE == 3472);

impl SpendVault {
    pub const SPACE: usize = Self::DISCRIMINATOR.len() + size_of::<Self>();

    pub fn allowlist(&self) -> &[Pubkey] {
        &self.allowlist[..usize::from(self.allowlist_len).min(MAX_PAYEES)]
    }

    pub(crate) fn build_seeds(&self) -> VaultSeeds {
        build_seeds(self.owner, self.vault_id, self.bump)
    }
}

pub(crate) fn build_seeds(owner: Pubkey, vault_id: u64, bump: u8) -> VaultSeeds {
    VaultSeeds { prefix: SPEND_VAULT_SEED, holder: owner, vault_id: vault_id.to_le_bytes(), bump: [bump] }
}

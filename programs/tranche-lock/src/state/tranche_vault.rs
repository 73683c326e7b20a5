use anchor_lang::prelude::*;

use crate::{
    Payload,
    custody::{Custody, VaultSeeds},
    errors::{VaultError, VaultResult, ensure},
    proof::is_valid_signing_key,
};

#[constant]
pub const TRANCHE_VAULT_SEED: &[u8] = b"tranche_vault";
#[constant]
pub const VAULT_TOKENS_SEED: &[u8] = b"vault_tokens";
pub const MAX_TRANCHES: usize = 16;

#[zero_copy]
#[derive(Debug, PartialEq, Eq)]
pub struct Tranche {
    pub amount: u64,
    pub milestone_spec_hash: [u8; 32],
}

#[account(zero_copy)]
#[derive(Debug, PartialEq, Eq)]
pub struct TrancheVault {
    pub version: u8,
    pub bump: u8,
    /// The bump of the vault's token account; 0 for SOL.
    pub tokens_bump: u8,
    pub tranche_count: u8,
    /// The number of released tranches, which is also the index of the next one.
    pub released_count: u8,
    /// 1 once the sponsor has clawed back.
    pub clawed_back: u8,
    pub reserved: u8,
    pub custody: Custody,
    pub sponsor: Pubkey,
    pub agent: Pubkey,
    pub oracle: Pubkey,
    /// The payout account: the agent's address, or its associated token account.
    pub destination: Pubkey,
    pub vault_id: u64,
    /// The slot in which the vault was created.
    pub nonce: u64,
    pub expires_at: i64,
    pub tranches: [Tranche; MAX_TRANCHES],
}

const _: () = assert!(TrancheVault::SPACE == 904);

impl TrancheVault {
    pub const SPACE: usize = Self::DISCRIMINATOR.len() + size_of::<Self>();

    pub fn tranches(&self) -> &[Tranche] {
        &self.tranches[..usize::from(self.tranche_count).min(MAX_TRANCHES)]
    }

    pub fn is_complete(&self) -> bool {
        self.released_count >= self.tranche_count
    }

    /// Returns the sum of the tranches that are neither released nor refunded.
    pub fn compute_locked_amount(&self) -> u64 {
        if self.clawed_back != 0 {
            return 0;
        }
        self.tranches().iter().skip(self.released_count.into()).map(|tranche| tranche.amount).sum()
    }

    /// Returns the payload that releases `milestone_idx` of the vault at `address`. Fails if it is not releasable at
    /// `now`.
    pub fn build_release_payload(
        &self,
        address: &Pubkey,
        milestone_idx: u8,
        submission_hash: [u8; 32],
        now: i64,
    ) -> VaultResult<Payload> {
        ensure(!self.is_complete(), VaultError::VaultAlreadyCompleted)?;
        ensure(milestone_idx >= self.released_count, VaultError::ProofReplayDetected)?;
        ensure(milestone_idx == self.released_count, VaultError::MilestoneMismatch)?;
        // `clawed_back` blocks a release even if the clock moves backward to before `expires_at`.
        ensure(now <= self.expires_at && self.clawed_back == 0, VaultError::VaultExpired)?;
        let tranche = self.tranches.get(usize::from(milestone_idx)).ok_or(VaultError::MilestoneMismatch)?;
        Ok(Payload {
            vault: *address,
            milestone_idx,
            agent: self.agent,
            submission_hash,
            milestone_spec_hash: tranche.milestone_spec_hash,
            amount: tranche.amount,
            expires_at: self.expires_at,
            nonce: self.nonce,
        })
    }

    /// Returns the amount that a clawback would refund at `now`.
    pub fn compute_refundable_amount(&self, now: i64) -> VaultResult<u64> {
        ensure(now > self.expires_at, VaultError::VaultNotExpired)?;
        let locked_amount = self.compute_locked_amount();
        ensure(locked_amount > 0, VaultError::NoFundsToClawback)?;
        Ok(locked_amount)
    }

    pub fn check_closable(&self) -> VaultResult {
        ensure(self.compute_locked_amount() == 0, VaultError::VaultNotSettled)
    }

    pub(crate) fn build_seeds(&self) -> VaultSeeds {
        VaultSeeds {
            prefix: TRANCHE_VAULT_SEED,
            holder: self.sponsor,
            vault_id: self.vault_id.to_le_bytes(),
            bump: [self.bump],
        }
    }
}

/// The immutable parameters of a tranche vault, set by the sponsor.
#[derive(Clone, Debug)]
pub struct Terms {
    pub agent: Pubkey,
    pub oracle: Pubkey,
    pub expires_at: i64,
    pub amounts: Vec<u64>,
    pub spec_hashes: Vec<[u8; 32]>,
}

impl Terms {
    /// Validates the terms and returns the sum of `amounts`. `min_amount` is the smallest payout that cannot fail for
    /// rent.
    pub fn validate_and_sum_amounts(&self, now: i64, min_amount: u64) -> VaultResult<u64> {
        ensure((1..=MAX_TRANCHES).contains(&self.amounts.len()), VaultError::InvalidTrancheCount)?;
        ensure(self.amounts.len() == self.spec_hashes.len(), VaultError::AmountsLengthMismatch)?;
        ensure(self.expires_at > now, VaultError::ExpirationInPast)?;
        ensure(self.agent != Pubkey::default(), VaultError::InvalidAgent)?;
        ensure(is_valid_signing_key(&self.oracle), VaultError::InvalidOracleKey)?;
        self.amounts.iter().try_fold(0_u64, |total, &amount| {
            ensure(amount > 0, VaultError::ZeroAmount)?;
            ensure(amount >= min_amount, VaultError::BelowRentMinimum)?;
            total.checked_add(amount).ok_or(VaultError::AmountOverflow)
        })
    }
}

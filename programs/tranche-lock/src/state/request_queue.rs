//! Payment requests that are pending the owner's approval. They are stored in the vault account, so the agent pays no
//! rent for them and they are deleted with the vault.

use anchor_lang::prelude::*;

use super::{Payment, SpendVault};
use crate::errors::{VaultError, VaultResult, ensure};

pub const MAX_REQUESTS: usize = 8;
pub const MAX_MEMO_BYTES: usize = 128;
#[constant]
pub const REQUEST_LIFETIME_SECONDS: i64 = 3 * 24 * 60 * 60;

#[zero_copy]
#[derive(Debug, PartialEq, Eq)]
pub struct Request {
    pub sequence: u64,
    /// 0 marks an unused entry.
    pub amount: u64,
    pub expires_at: i64,
    pub payee: Pubkey,
    /// The Solana Pay reference to attach to the payment, or all zero for none.
    pub reference: Pubkey,
    pub memo_len: u64,
    /// Untrusted text supplied by the agent.
    pub memo: [u8; MAX_MEMO_BYTES],
}

impl Request {
    pub fn is_open(&self, now: i64) -> bool {
        self.amount > 0 && now <= self.expires_at
    }

    pub fn reference(&self) -> Option<Pubkey> {
        Some(self.reference).filter(|reference| *reference != Pubkey::default())
    }

    fn has_sequence(&self, sequence: u64) -> bool {
        self.amount > 0 && self.sequence == sequence
    }

    pub fn memo(&self) -> &[u8] {
        &self.memo[..self.memo_len.min(MAX_MEMO_BYTES as u64) as usize]
    }
}

impl SpendVault {
    /// Returns the pending request with this `sequence`, even if it has expired.
    pub fn find_request(&self, sequence: u64) -> Option<&Request> {
        self.requests.iter().find(|request| request.has_sequence(sequence))
    }

    /// Stores a request in an unused or expired entry, and returns its `expires_at`.
    pub(crate) fn enqueue_request(
        &mut self,
        payment: &Payment,
        reference: Pubkey,
        memo: &[u8],
        now: i64,
    ) -> VaultResult<i64> {
        ensure(memo.len() <= MAX_MEMO_BYTES, VaultError::MemoTooLong)?;
        let entry = self.requests.iter_mut().find(|entry| !entry.is_open(now)).ok_or(VaultError::RequestQueueFull)?;
        *entry = Request {
            sequence: payment.sequence,
            amount: payment.amount,
            expires_at: now + REQUEST_LIFETIME_SECONDS,
            payee: payment.payee,
            reference,
            memo_len: memo.len() as u64,
            memo: [0; MAX_MEMO_BYTES],
        };
        entry.memo[..memo.len()].copy_from_slice(memo);
        Ok(entry.expires_at)
    }

    /// Removes the request that matches `payment` exactly, and returns its `expires_at`.
    pub(crate) fn remove_request(&mut self, payment: &Payment) -> VaultResult<i64> {
        ensure(payment.created_slot == self.created_slot, VaultError::CreationSlotMismatch)?;
        let request = self
            .requests
            .iter_mut()
            .find(|request| request.has_sequence(payment.sequence))
            .ok_or(VaultError::RequestNotFound)?;
        ensure(request.payee == payment.payee && request.amount == payment.amount, VaultError::RequestMismatch)?;
        let expires_at = request.expires_at;
        bytemuck::write_zeroes(request);
        Ok(expires_at)
    }

    pub(crate) fn clear_requests(&mut self) {
        bytemuck::fill_zeroes(&mut self.requests);
    }
}

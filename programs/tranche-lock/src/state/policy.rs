//! The spend policy as pure functions. The program enforces them, and clients call them to preview a payment.

use anchor_lang::prelude::*;
use solana_address::address_eq;

use super::{BUCKET_COUNT, DAILY_BUCKET_SECONDS, Limits, MAX_PAYEES, Payment, SpendVault, WEEKLY_BUCKET_SECONDS};
use crate::errors::{VaultError, VaultResult, ensure};

/// The spent and remaining amounts of each rolling cap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RemainingAllowance {
    pub spent_daily: u64,
    pub spent_weekly: u64,
    pub daily: u64,
    pub weekly: u64,
}

impl RemainingAllowance {
    pub fn compute_available_amount(&self) -> u64 {
        self.daily.min(self.weekly)
    }
}

impl SpendVault {
    #[inline(always)]
    pub fn compute_remaining_allowance(&self, now: i64) -> VaultResult<RemainingAllowance> {
        let spent_daily = self.daily.compute_spent_amount(now, DAILY_BUCKET_SECONDS)?;
        let spent_weekly = self.weekly.compute_spent_amount(now, WEEKLY_BUCKET_SECONDS)?;
        let daily = self.limits.daily_cap.saturating_sub(spent_daily);
        Ok(RemainingAllowance {
            spent_daily,
            spent_weekly,
            daily,
            weekly: self.limits.weekly_cap.saturating_sub(spent_weekly),
        })
    }

    /// Returns the next time, up to `expires_at`, at which the allowance under both caps increases, and that allowance.
    pub fn find_next_allowance_increase(&self, now: i64) -> Option<(i64, u64)> {
        const STEP_SECONDS: i64 = DAILY_BUCKET_SECONDS as i64;
        let current_allowance = self.compute_remaining_allowance(now).ok()?.compute_available_amount();
        (1..=BUCKET_COUNT as i64 * WEEKLY_BUCKET_SECONDS as i64 / STEP_SECONDS)
            .map(|step| (now / STEP_SECONDS + step) * STEP_SECONDS)
            .take_while(|&time| time <= self.limits.expires_at)
            .filter_map(|time| Some((time, self.compute_remaining_allowance(time).ok()?.compute_available_amount())))
            .find(|&(_, allowance)| allowance > current_allowance)
    }

    pub fn check_active(&self, now: i64) -> VaultResult {
        ensure(self.paused == 0, VaultError::VaultPaused)?;
        ensure(now <= self.limits.expires_at, VaultError::VaultExpired)
    }

    /// Runs the policy checks that apply to every payment, including approved requests.
    #[inline(always)]
    pub fn check_payment(&self, payee: &Pubkey, amount: u64, now: i64) -> VaultResult {
        self.check_active(now)?;
        ensure(amount > 0, VaultError::ZeroAmount)?;
        ensure(self.is_allowlisted(payee), VaultError::PayeeNotAllowed)?;
        ensure(amount <= self.limits.per_payment_cap, VaultError::PerPaymentCapExceeded)?;
        let allowance = self.compute_remaining_allowance(now)?;
        ensure(amount <= allowance.daily, VaultError::DailyCapExceeded)?;
        ensure(amount <= allowance.weekly, VaultError::WeeklyCapExceeded)
    }

    /// Searches in chunks of eight entries, which the compiler unrolls. Unused entries are the all-zero address.
    fn is_allowlisted(&self, payee: &Pubkey) -> bool {
        const { assert!(MAX_PAYEES.is_multiple_of(8)) };
        let (chunks, _) = self.allowlist.as_chunks::<8>();
        !address_eq(payee, &Pubkey::default())
            && chunks.iter().any(|chunk| chunk.iter().any(|entry| address_eq(entry, payee)))
    }

    pub fn requires_approval(&self, amount: u64) -> bool {
        amount > self.limits.approval_threshold
    }

    /// Adds `payment.amount` to both windows if `check_payment` succeeds.
    pub fn charge_payment(&mut self, payment: &Payment, now: i64) -> VaultResult {
        // After advancing, `check_payment` has no expired buckets to subtract, so compute units are constant.
        self.daily.advance_to(now, DAILY_BUCKET_SECONDS)?;
        self.weekly.advance_to(now, WEEKLY_BUCKET_SECONDS)?;
        self.check_payment(&payment.payee, payment.amount, now)?;
        self.daily.buckets[0] += payment.amount;
        self.weekly.buckets[0] += payment.amount;
        Ok(())
    }

    /// Consumes the next sequence number. Fails unless `signer` is the agent and `payment` has that number.
    pub(crate) fn consume_sequence(&mut self, signer: &Pubkey, payment: &Payment) -> VaultResult {
        ensure(address_eq(signer, &self.agent), VaultError::NotAgent)?;
        ensure(payment.created_slot == self.created_slot, VaultError::CreationSlotMismatch)?;
        ensure(payment.sequence == self.next_sequence, VaultError::SequenceMismatch)?;
        self.next_sequence += 1;
        Ok(())
    }

    pub(crate) fn set_limits(&mut self, limits: Limits, now: i64) -> VaultResult {
        ensure(limits.expires_at > now, VaultError::ExpirationInPast)?;
        self.limits = limits;
        Ok(())
    }

    pub(crate) fn set_agent(&mut self, agent: Pubkey) -> VaultResult {
        // An agent that is also the owner could change the policy, and so bypass every limit.
        ensure(agent != self.owner && agent != Pubkey::default(), VaultError::InvalidAgent)?;
        self.agent = agent;
        self.clear_requests();
        Ok(())
    }

    /// Idempotent: removing an unlisted payee or adding a listed one has no effect, so a batch can be retried.
    pub(crate) fn update_allowlist(&mut self, remove: &[Pubkey], add: &[Pubkey]) -> VaultResult {
        let mut payees: Vec<Pubkey> =
            self.allowlist().iter().filter(|payee| !remove.contains(payee)).copied().collect();
        for payee in add {
            if !payees.contains(payee) {
                payees.push(*payee);
            }
        }
        ensure(payees.len() <= MAX_PAYEES, VaultError::AllowlistFull)?;
        self.allowlist_len = payees.len() as u8;
        payees.resize(MAX_PAYEES, Pubkey::default());
        self.allowlist.copy_from_slice(&payees);
        Ok(())
    }
}

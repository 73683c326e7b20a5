use anchor_lang::prelude::*;

use crate::errors::{VaultError, VaultResult};

/// A window is 24 buckets long, so it can overlap 25.
pub const BUCKET_COUNT: usize = 25;
pub const DAILY_BUCKET_SECONDS: u64 = 60 * 60;
pub const WEEKLY_BUCKET_SECONDS: u64 = 7 * DAILY_BUCKET_SECONDS;

/// The amounts spent in a rolling window. A payment counts for the window's duration, plus at most one bucket.
#[zero_copy]
#[derive(Debug, PartialEq, Eq)]
pub struct Window {
    /// The bucket index of the last payment: its Unix time divided by the bucket duration.
    pub newest: u64,
    /// Newest first.
    pub buckets: [u64; BUCKET_COUNT],
}

impl Window {
    #[inline(always)]
    pub fn compute_spent_amount(&self, now: i64, bucket_seconds: u64) -> VaultResult<u64> {
        let (_, expired_count) = self.locate_bucket(now, bucket_seconds)?;
        // The sum cannot overflow, because a payment is recorded only if the total stays within a `u64` cap.
        let sum = |buckets: &[u64]| buckets.iter().fold(0_u64, |total, &bucket| total.wrapping_add(bucket));
        // A sum of fixed length compiles to a third of the instructions.
        Ok(sum(&self.buckets) - sum(&self.buckets[BUCKET_COUNT - expired_count..]))
    }

    /// Discards expired buckets, and shifts the rest so that `buckets[0]` covers `now`.
    pub(super) fn advance_to(&mut self, now: i64, bucket_seconds: u64) -> VaultResult {
        let (bucket, expired_count) = self.locate_bucket(now, bucket_seconds)?;
        // A fixed-length copy uses the same compute units for any `expired_count`.
        let padded = [[0; BUCKET_COUNT], self.buckets];
        self.buckets.copy_from_slice(&padded.as_flattened()[BUCKET_COUNT - expired_count..][..BUCKET_COUNT]);
        self.newest = bucket;
        Ok(())
    }

    /// Returns the bucket index of `now` and the number of expired buckets. Fails if that index is before `newest`,
    /// because the buckets needed to check an earlier window have been discarded.
    fn locate_bucket(&self, now: i64, bucket_seconds: u64) -> VaultResult<(u64, usize)> {
        let bucket = u64::try_from(now).map_err(|_| VaultError::ClockWentBack)? / bucket_seconds;
        let expired_count = bucket.checked_sub(self.newest).ok_or(VaultError::ClockWentBack)?;
        Ok((bucket, expired_count.min(BUCKET_COUNT as u64) as usize))
    }
}

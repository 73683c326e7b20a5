//! Request rate limits and upload concurrency limits.

use std::{collections::HashMap, hash::Hash, net::IpAddr, sync::Arc, time::Duration};

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter, clock::Clock};
use solana_address::Address;
use tokio::{
    sync::{Mutex, OwnedSemaphorePermit, Semaphore},
    time,
};

use crate::config::Quotas;

/// The limit on concurrent large uploads per sponsor, which bounds the disk usage of its spool files.
const MAX_UPLOADS_PER_SPONSOR: usize = 8;
/// Lower than `MAX_UPLOADS_PER_SPONSOR`, so that one stalled agent cannot block the sponsor's other agents.
const MAX_UPLOADS_PER_CALLER: usize = 2;
const PERMIT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub enum LimitError {
    /// Contains the number of seconds until the next request is allowed.
    RateLimited(u64),
    /// No upload permit became available within `PERMIT_TIMEOUT`.
    Busy,
}

pub struct Limits {
    by_address: DefaultKeyedRateLimiter<IpAddr>,
    by_key: DefaultKeyedRateLimiter<Address>,
    sponsor_uploads: KeyedSemaphore,
    caller_uploads: KeyedSemaphore,
}

/// The caller's and the sponsor's permits for one large upload, released on drop.
pub type UploadPermits = [OwnedSemaphorePermit; 2];

#[derive(Default)]
struct KeyedSemaphore(Mutex<HashMap<Address, Arc<Semaphore>>>);

impl Limits {
    pub fn new(quotas: &Quotas) -> Self {
        Self {
            by_address: RateLimiter::keyed(Quota::per_minute(quotas.requests_per_minute_per_address)),
            by_key: RateLimiter::keyed(Quota::per_minute(quotas.requests_per_minute_per_key)),
            sponsor_uploads: KeyedSemaphore::default(),
            caller_uploads: KeyedSemaphore::default(),
        }
    }

    pub fn check_address_rate_limit(&self, address: IpAddr) -> Result<(), LimitError> {
        check_rate_limit(&self.by_address, &address)
    }

    pub fn check_key_rate_limit(&self, key: Address) -> Result<(), LimitError> {
        check_rate_limit(&self.by_key, &key)
    }

    pub async fn acquire_upload_permits(&self, caller: Address, sponsor: Address) -> Result<UploadPermits, LimitError> {
        Ok([
            self.caller_uploads.acquire_permit(caller, MAX_UPLOADS_PER_CALLER).await?,
            self.sponsor_uploads.acquire_permit(sponsor, MAX_UPLOADS_PER_SPONSOR).await?,
        ])
    }

    pub async fn evict_idle_entries(&self) {
        self.by_address.retain_recent();
        self.by_address.shrink_to_fit();
        self.by_key.retain_recent();
        self.by_key.shrink_to_fit();
        for KeyedSemaphore(semaphores) in [&self.sponsor_uploads, &self.caller_uploads] {
            semaphores.lock().await.retain(|_, semaphores| Arc::strong_count(semaphores) > 1);
        }
    }
}

impl KeyedSemaphore {
    /// Acquires one of the `permit_count` permits of `address`, waiting up to `PERMIT_TIMEOUT`.
    async fn acquire_permit(&self, address: Address, permit_count: usize) -> Result<OwnedSemaphorePermit, LimitError> {
        let semaphore =
            self.0.lock().await.entry(address).or_insert_with(|| Arc::new(Semaphore::new(permit_count))).clone();
        time::timeout(PERMIT_TIMEOUT, semaphore.acquire_owned()).await.ok().and_then(Result::ok).ok_or(LimitError::Busy)
    }
}

fn check_rate_limit<K: Hash + Eq + Clone>(limiter: &DefaultKeyedRateLimiter<K>, key: &K) -> Result<(), LimitError> {
    let compute_retry_seconds =
        |until: governor::NotUntil<_>| until.wait_time_from(limiter.clock().now()).as_secs() + 1;
    limiter.check_key(key).map_err(compute_retry_seconds).map_err(LimitError::RateLimited)
}

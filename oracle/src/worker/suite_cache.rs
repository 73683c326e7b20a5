//! Recently opened suites, so that a job does not read, decrypt and hash a large suite again.

use std::{
    collections::VecDeque,
    sync::{Mutex, MutexGuard, PoisonError},
};

use tranchelock_archive::Suite;
use tranchelock_oracle_protocol::api::SuiteId;

/// A least-recently-used cache, bounded by the total size of the suites' archives.
pub struct SuiteCache {
    capacity_bytes: u64,
    /// The least recently used entry is first.
    entries: Mutex<VecDeque<(SuiteId, Suite)>>,
}

impl SuiteCache {
    pub fn new(capacity_bytes: u64) -> Self {
        Self { capacity_bytes, entries: Mutex::default() }
    }

    pub fn get(&self, id: SuiteId) -> Option<Suite> {
        let mut entries = self.lock_entries();
        let index = entries.iter().position(|(cached_id, _)| *cached_id == id)?;
        let (_, suite) = entries.remove(index)?;
        entries.push_back((id, suite.clone()));
        Some(suite)
    }

    /// Ignores a suite that is larger than the whole cache.
    pub fn insert(&self, id: SuiteId, suite: &Suite) {
        let get_size = |suite: &Suite| suite.as_bytes().len() as u64;
        if get_size(suite) > self.capacity_bytes {
            return;
        }
        let mut entries = self.lock_entries();
        entries.retain(|(cached_id, _)| *cached_id != id);
        entries.push_back((id, suite.clone()));
        while entries.iter().map(|(_, suite)| get_size(suite)).sum::<u64>() > self.capacity_bytes {
            entries.pop_front();
        }
    }

    pub fn remove(&self, id: SuiteId) {
        self.lock_entries().retain(|(cached_id, _)| *cached_id != id);
    }

    pub fn list_ids(&self) -> Vec<SuiteId> {
        self.lock_entries().iter().map(|(id, _)| *id).collect()
    }

    fn lock_entries(&self) -> MutexGuard<'_, VecDeque<(SuiteId, Suite)>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use solana_address::Address;
    use tranchelock_archive::{Draft, Runner};
    use tranchelock_grader::scaffold_suite;
    use tranchelock_types::Digest;

    use super::*;

    fn build_suite() -> Suite {
        let directory = tempfile::tempdir().unwrap();
        scaffold_suite(Runner::Cases, directory.path()).unwrap();
        Draft::read(directory.path()).unwrap().build_suite(vec!["small".into()]).unwrap()
    }

    #[test]
    fn cache_separates_sponsors_and_evicts_the_least_recently_used() {
        let suite = build_suite();
        let size = suite.as_bytes().len() as u64;
        let [first, second, third] = [1, 2, 3].map(|sponsor| SuiteId {
            sponsor: Address::new_from_array([sponsor; 32]),
            spec_hash: Digest(suite.get_hash()),
        });
        let cache = SuiteCache::new(2 * size);
        cache.insert(first, &suite);
        assert!(cache.get(second).is_none());
        cache.insert(second, &suite);
        assert!(cache.get(first).is_some());
        cache.insert(third, &suite);
        assert_eq!(cache.list_ids(), [first, third]);

        let small_cache = SuiteCache::new(size - 1);
        small_cache.insert(first, &suite);
        assert!(small_cache.list_ids().is_empty());
    }
}

//! The platform and toolchains that each live worker has published. Only the server increments their ages, so clock
//! skew has no effect, and no entry expires while the server is down.

use std::{
    collections::{BTreeMap, BTreeSet},
    env::consts,
    time::Duration,
};

use serde::{Deserialize, Serialize};
use tranchelock_oracle_protocol::api::RuntimeToolchains;

use super::{Reader, Store, StoreError};

/// How often a worker publishes its probe, and how often the server ages the entries.
pub const PROBE_INTERVAL: Duration = Duration::from_secs(60);
/// The age at which an entry expires, in units of `PROBE_INTERVAL`.
pub(super) const MAX_PROBE_AGE: i64 = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorkerProbe {
    pub platform: String,
    pub toolchains: RuntimeToolchains,
}

impl WorkerProbe {
    /// Creates a probe from `toolchains` and this host's operating system and architecture.
    pub fn new(toolchains: RuntimeToolchains) -> Self {
        Self { platform: format!("{}-{}", consts::OS, consts::ARCH), toolchains }
    }

    /// Returns the first probe's platform and every toolchain. Any worker may claim a job, so differing versions are
    /// all listed.
    fn merge(probes: Vec<Self>) -> Self {
        let mut merged = Self::new(RuntimeToolchains::new());
        if let Some(first) = probes.first() {
            merged.platform.clone_from(&first.platform);
        }
        let mut versions = BTreeMap::<_, BTreeSet<_>>::new();
        for (runtime, toolchains) in probes.into_iter().flat_map(|probe| probe.toolchains) {
            for (name, version) in toolchains {
                versions.entry((runtime.clone(), name)).or_default().insert(version);
            }
        }
        for ((runtime, name), versions) in versions {
            merged.toolchains.entry(runtime).or_default().insert(name, Vec::from_iter(versions).join(", "));
        }
        merged
    }
}

impl Reader<'_> {
    pub async fn load_merged_probe(&mut self) -> Result<WorkerProbe, StoreError> {
        let query = sqlx::query_scalar("SELECT probe FROM worker_probes ORDER BY age, worker_id");
        let rows: Vec<String> = query.fetch_all(&mut *self.connection).await?;
        let probes = rows.iter().map(|row| serde_json::from_str(row)).collect::<Result<_, _>>();
        Ok(WorkerProbe::merge(probes.map_err(|_| StoreError::Unreadable("`worker_probes` row".into()))?))
    }
}

impl Store {
    pub async fn publish_probe(&self, worker_id: &str, probe: &WorkerProbe) -> Result<(), StoreError> {
        let mut writer = self.begin_write().await?;
        sqlx::query(
            "INSERT INTO worker_probes VALUES ($1, $2, 0) ON CONFLICT (worker_id) DO UPDATE SET probe = $2, age = 0",
        )
        .bind(worker_id)
        .bind(serde_json::to_string(probe).map_err(|_| StoreError::Unreadable(format!("probe of worker {worker_id}")))?)
        .execute(writer.as_connection())
        .await?;
        writer.commit().await
    }

    /// Adds one interval to each entry's age, and deletes those that reach `MAX_PROBE_AGE`.
    pub async fn increment_probe_ages(&self) -> Result<(), StoreError> {
        let mut writer = self.begin_write().await?;
        sqlx::query("UPDATE worker_probes SET age = age + 1").execute(writer.as_connection()).await?;
        let statement = sqlx::query("DELETE FROM worker_probes WHERE age >= $1");
        statement.bind(MAX_PROBE_AGE).execute(writer.as_connection()).await?;
        writer.commit().await
    }
}

//! A worker's periodic tasks: publishing its toolchains, and evicting deleted suites from its cache.

use std::{
    sync::{Arc, atomic::Ordering},
    thread,
};

use tokio::runtime::Handle;
use tranchelock_grader::Grader;
use tranchelock_types::generate_random_bytes;

use super::Worker;
use crate::store::{PROBE_INTERVAL, StoreError, WorkerProbe};

/// The id of the server's own worker. It is constant, so that a restart replaces the previous probe.
pub const SUPERVISED_WORKER_ID: &str = "supervised";

pub fn probe_machine(grader: &Grader) -> WorkerProbe {
    WorkerProbe::new(grader.probe_toolchains())
}

impl Worker {
    /// Publishes a first probe, and starts the thread that runs the tasks until the process exits.
    pub(super) async fn start_maintenance(self: &Arc<Self>, supervised: bool) -> Result<(), StoreError> {
        let worker_id =
            if supervised { SUPERVISED_WORKER_ID.into() } else { hex::encode(generate_random_bytes::<16>()) };
        let mut probe = probe_machine(&self.grader);
        self.store.publish_probe(&worker_id, &probe).await?;

        let (worker, runtime) = (self.clone(), Handle::current());
        thread::spawn(move || {
            let _stop_on_panic = worker.shutdown.clone().drop_guard();
            loop {
                thread::sleep(PROBE_INTERVAL);
                // Probing would compete with running jobs for CPU, so a busy worker republishes its last probe.
                if worker.running_job_count.load(Ordering::Relaxed) == 0 {
                    probe = probe_machine(&worker.grader);
                }
                let result = runtime.block_on(async {
                    worker.store.publish_probe(&worker_id, &probe).await?;
                    worker.evict_deleted_suites().await
                });
                if let Err(error) = result {
                    tracing::warn!(%error, "worker maintenance failed");
                }
            }
        });
        Ok(())
    }
}

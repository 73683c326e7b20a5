//! The state that the API's handlers and the server's background tasks share.

mod limits;
mod metrics;

use std::{
    fmt::Display,
    time::{Duration, Instant},
};

pub use limits::{LimitError, UploadPermits};
use tokio::{
    sync::{Mutex, Notify, Semaphore, broadcast},
    time,
};
use tokio_util::sync::CancellationToken;

use self::{limits::Limits, metrics::Metrics};
use crate::{
    attestation::Attester,
    config::Config,
    queue_notifier::QueueNotifier,
    store::{Job, Store, StoreError},
};

pub struct Service {
    pub config: Config,
    pub store: Store,
    pub attester: Attester,
    pub runtimes: Vec<String>,
    pub limits: Limits,
    pub metrics: Metrics,
    pub notifier: QueueNotifier,
    /// Broadcasts each job's id when its verdict is published.
    pub published_job_ids: broadcast::Sender<String>,
    /// Limits concurrent signatures of identity challenges.
    pub identity_permits: Semaphore,
    pub shutdown: CancellationToken,
    /// Wakes the task that seals the audit log.
    pub seal_request: Notify,
    last_node_probe: Mutex<Option<(Instant, bool)>>,
}

impl Service {
    pub fn new(
        config: Config,
        store: Store,
        attester: Attester,
        runtimes: Vec<String>,
        shutdown: CancellationToken,
    ) -> Self {
        Self {
            store,
            attester,
            runtimes,
            limits: Limits::new(&config.quotas),
            metrics: Metrics::new(),
            notifier: QueueNotifier::default(),
            published_job_ids: broadcast::Sender::new(1024),
            identity_permits: Semaphore::new(4),
            shutdown,
            seal_request: Notify::new(),
            last_node_probe: Mutex::new(None),
            config,
        }
    }

    pub async fn find_job(&self, id: &str) -> Result<Option<Job>, StoreError> {
        self.store.acquire_session().await?.as_reader().find_job(id).await
    }

    /// Caches the result for one second, because unauthenticated requests trigger this RPC call.
    pub async fn is_node_available(&self) -> bool {
        let mut last_probe = self.last_node_probe.lock().await;
        if last_probe.is_none_or(|(time, _)| time.elapsed() > Duration::from_secs(1)) {
            let result = time::timeout(Duration::from_secs(3), self.attester.node.check_cluster()).await;
            *last_probe = Some((Instant::now(), matches!(result, Ok(Ok(())))));
        }
        last_probe.is_some_and(|(_, is_available)| is_available)
    }

    /// Logs and counts a failure of the background task `step`, which will be retried.
    pub fn report_task_failure(&self, step: &str, error: impl Display) {
        tracing::warn!(step, %error, "background task failed; will try again");
        self.metrics.task_failures.get_or_create(&[("step", step.into())]).inc();
    }
}

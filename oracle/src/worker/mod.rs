//! `worker`: claims jobs from the queue and records their results. It has no signing key and no RPC client.

mod dependency_file;
mod load;
mod maintenance;
mod run;
mod suite_cache;

use std::{
    io::{self, Read, Write},
    num::NonZeroU16,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
    time::Duration,
};

use clap::Args;
use serde_json::json;
use tokio::{runtime::Handle, sync::mpsc, time};
use tokio_util::sync::CancellationToken;
use tranchelock_console::Outcome;
use tranchelock_grader::Grader;
use tranchelock_types::Failure;

use self::{load::LoadError, run::JobOutput, suite_cache::SuiteCache};
pub use self::{
    maintenance::{SUPERVISED_WORKER_ID, probe_machine},
    run::serialize_limits,
};
use crate::{
    config::{self, DataArgs},
    process,
    queue_notifier::QueueNotifier,
    store::{Claim, JobResult, Part, Store, StoreError},
};

/// A job whose lease has expired this many times is assumed to crash its workers, and is not run again.
const MAX_EXPIRED_LEASES: i64 = 8;

#[derive(Args)]
pub struct Command {
    #[command(flatten)]
    data: DataArgs,
    /// The number of concurrent jobs [default: the CPU count, at least 2]
    #[arg(long)]
    slots: Option<NonZeroU16>,
    /// Allow isolation = "LOCAL_DEV", which runs uploads without a sandbox, as the current user
    #[arg(long)]
    allow_local_dev: bool,
    /// Set by `serve`, which exchanges queue notifications over stdin and stdout
    #[arg(long, hide = true)]
    supervised: bool,
}

struct Worker {
    store: Store,
    grader: Grader,
    suite_cache: SuiteCache,
    data_directory: PathBuf,
    running_job_count: AtomicUsize,
    notifier: QueueNotifier,
    lease: Duration,
    shutdown: CancellationToken,
}

impl Command {
    pub async fn run(self) -> Result<Outcome, Failure> {
        process::start_logging();
        let shutdown = process::create_shutdown_token()?;
        let config = self.data.load()?;
        config.require_database()?;
        let slots = self.slots.map_or_else(config::compute_default_slot_count, NonZeroU16::get);
        let grader = config.create_grader(self.allow_local_dev)?.with_warm_pool(usize::from(slots) + 1);
        let notifier = QueueNotifier::default();
        if self.supervised {
            relay_notifications_via_stdio(&notifier, &shutdown);
        } else {
            config::check_sandbox(&grader)?;
            if let Some(url) = config.database_url.clone() {
                tokio::spawn(notifier.clone().relay_notifications_via_postgres(
                    url,
                    "tranchelock_queued",
                    "tranchelock_graded",
                ));
            }
        }
        dependency_file::remove_orphaned_files(&config.directory);
        let worker = Arc::new(Worker {
            store: config.open_store().await?,
            grader,
            suite_cache: SuiteCache::new(config.suite_cache_size.as_u64()),
            data_directory: config.directory.clone(),
            running_job_count: AtomicUsize::new(0),
            notifier,
            lease: config.lease,
            shutdown,
        });
        worker.start_maintenance(self.supervised).await?;

        // Each slot has a dedicated thread, because a sandbox is killed when the thread that spawned it exits.
        let (exit_sender, mut exit_receiver) = mpsc::channel::<()>(1);
        for slot in 0..slots {
            let (worker, runtime, exit_sender) = (worker.clone(), Handle::current(), exit_sender.clone());
            // A suite check takes many runs, so one slot is reserved for submissions to bound their latency.
            let submissions_only = slot == 1;
            thread::spawn(move || {
                let _exit_sender = exit_sender;
                // A panic shuts down the whole worker, so that it can be restarted.
                let _shutdown_guard = worker.shutdown.clone().drop_guard();
                worker.process_jobs(&runtime, submissions_only);
            });
        }
        drop(exit_sender);
        if !self.supervised {
            println!("{}", json!({ "slots": slots }));
        }
        tracing::info!(slots, "worker ready");
        worker.shutdown.cancelled().await;
        let finished = time::timeout(process::SHUTDOWN_GRACE_PERIOD, exit_receiver.recv()).await.is_ok();
        tracing::info!(finished, "worker stopped");
        // A run that exceeds `SHUTDOWN_GRACE_PERIOD` is killed with the process, and its job is requeued.
        std::process::exit(0)
    }
}

fn relay_notifications_via_stdio(notifier: &QueueNotifier, shutdown: &CancellationToken) {
    let (local_notifier, shutdown, mut outgoing) =
        (notifier.clone(), shutdown.clone(), notifier.subscribe_to_outgoing_notifications());
    thread::spawn(move || {
        while io::stdin().read(&mut [0; 64]).is_ok_and(|count| count > 0) {
            local_notifier.notify_local_subscribers();
        }
        shutdown.cancel();
    });
    tokio::spawn(async move { while outgoing.changed().await.is_ok() && io::stdout().write_all(b"\n").is_ok() {} });
}

impl Worker {
    fn process_jobs(self: &Arc<Self>, runtime: &Handle, submissions_only: bool) {
        let mut subscription = self.notifier.subscribe();
        while !self.shutdown.is_cancelled() {
            let job_result = runtime.block_on(self.store.claim_job(submissions_only)).and_then(|claim| {
                claim
                    .map(|claim| {
                        self.running_job_count.fetch_add(1, Ordering::Relaxed);
                        let result = self.process_job(runtime, Arc::new(claim));
                        self.running_job_count.fetch_sub(1, Ordering::Relaxed);
                        result
                    })
                    .transpose()
            });
            if !job_result
                .inspect_err(|error| tracing::error!(%error, "cannot claim or process a job"))
                .is_ok_and(|job| job.is_some())
            {
                runtime.block_on(self.shutdown.run_until_cancelled(subscription.wait()));
            }
        }
    }

    /// If this fails or the process crashes, heartbeats stop and the server requeues the job.
    fn process_job(self: &Arc<Self>, runtime: &Handle, claim: Arc<Claim>) -> Result<(), StoreError> {
        let heartbeat_token = CancellationToken::new();
        runtime.spawn(self.clone().send_heartbeats(claim.clone(), heartbeat_token.clone()));
        let _heartbeat_guard = heartbeat_token.drop_guard();

        let task = &claim.job.task;
        let job_output = if claim.job.expired_lease_count >= MAX_EXPIRED_LEASES {
            JobOutput::from_error(
                true,
                format!(
                    "The job's lease expired {} times; the limit is {MAX_EXPIRED_LEASES}.",
                    claim.job.expired_lease_count
                ),
            )
        } else {
            match runtime.block_on(self.load_inputs(task)) {
                Ok((inputs, _dependency_file)) => run::run_job(&self.grader, inputs),
                Err(LoadError::Store(error)) => return Err(error),
                Err(error) => JobOutput::from_load_error(task, error),
            }
        };
        let suite_to_prepare = job_output.suite_to_prepare.clone();
        runtime.block_on(self.save_job_output(&claim, job_output))?;
        self.notifier.notify_remote_subscribers();
        if let Some(suite) = suite_to_prepare {
            self.grader.warm_up_suite(&suite);
        }
        Ok(())
    }

    async fn send_heartbeats(self: Arc<Self>, claim: Arc<Claim>, heartbeat_token: CancellationToken) {
        while heartbeat_token.run_until_cancelled(time::sleep(self.lease / 4)).await.is_some() {
            if let Err(error) = self.store.renew_lease(&claim).await {
                tracing::warn!(%error, "cannot renew a job's lease");
            }
        }
    }

    async fn save_job_output(
        &self,
        claim: &Claim,
        JobOutput { result, output, public_output, brief, .. }: JobOutput,
    ) -> Result<(), StoreError> {
        let task = &claim.job.task;
        // The shutdown signal may also have killed the sandbox, which must not consume an attempt.
        if self.shutdown.is_cancelled() && !matches!(result, JobResult::Passed(_) | JobResult::Checked { .. }) {
            return self.store.requeue_job(claim).await;
        }
        let mut writer = self.store.begin_write().await?;
        if !writer.record_result(claim, &result).await? {
            tracing::warn!(job = task.format_id(), "lease expired; job result discarded");
            return Ok(());
        }
        writer.put_blob(task, Part::Output, output.into_bytes().into()).await?;
        if let Some(public_output) = public_output {
            writer.put_blob(task, Part::PublicOutput, public_output.into_bytes().into()).await?;
        }
        if let Some(brief) = brief {
            writer.put_blob(task, Part::Brief, brief.into()).await?;
        }
        writer.commit().await?;
        tracing::info!(job = task.format_id(), "graded");
        Ok(())
    }
}

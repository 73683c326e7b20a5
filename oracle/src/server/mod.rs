//! `serve`: runs the API and the background tasks. It is the only service process that has the signing key.

mod background_tasks;
mod connections;
mod metrics;
mod publisher;
mod supervisor;

use std::{fs::File, io, sync::Arc, time::Duration};

use clap::Args;
use serde_json::json;
use tokio::{net::TcpListener, task::JoinSet, time};
use tranchelock_console::Outcome;
use tranchelock_types::Failure;

use crate::{
    api,
    attestation::AttestError,
    config::{self, Config, Setup},
    process,
    service::Service,
    worker,
};

#[derive(Args)]
pub struct Command {
    #[command(flatten)]
    setup: Setup,
    /// Allow isolation = "LOCAL_DEV", which runs uploads without a sandbox, as the current user
    #[arg(long)]
    allow_local_dev: bool,
}

impl Command {
    pub async fn run(self) -> Result<Outcome, Failure> {
        process::start_logging();
        let shutdown = process::create_shutdown_token()?;
        let config = self.setup.load_or_create_config().await?;
        let _server_lock = acquire_server_lock(&config)?;
        let grader = config.create_grader(self.allow_local_dev)?;
        let attester = config.create_attester()?;
        match async {
            tokio::try_join!(attester.node.check_cluster(), attester.check_isolation(grader.get_isolation()))
        }
        .await
        {
            // Both checks are repeated before each signature, so an unavailable node need not block startup.
            Err(AttestError::Chain(error)) => tracing::warn!(%error, "node unavailable"),
            result => drop(result?),
        }
        let slots = config.slots.unwrap_or_else(config::compute_default_slot_count);
        if slots > 0 {
            config::check_sandbox(&grader)?;
        }
        let (api_listener, url) = bind_listener(&config.listen).await?;
        let (metrics_listener, metrics_url) = bind_listener(&config.metrics_listen).await?;
        let store = config.open_store().await?;
        let service = Arc::new(Service::new(config, store, attester, grader.list_runtimes(), shutdown.clone()));
        background_tasks::seal_audit_log(&service).await?;
        service.store.abort_dependency_uploads().await?;
        if slots > 0 {
            // The first request may arrive before the supervised worker has published its own probe.
            service.store.publish_probe(worker::SUPERVISED_WORKER_ID, &worker::probe_machine(&grader)).await?;
        }

        let mut tasks = spawn_background_tasks(&service);
        let metrics = axum::serve(metrics_listener, metrics::build_router(service.clone()));
        tasks.spawn(async { drop(metrics.await) });
        let mut drained_tasks = JoinSet::new();
        if slots > 0 {
            let program = std::env::current_exe().map_err(|error| Failure::unknown("NoWorker", error))?;
            drained_tasks.spawn(supervisor::supervise_worker(service.clone(), program, slots, self.allow_local_dev));
        }
        let (router, max_connections) =
            (api::build_router(service.clone()), service.config.quotas.connections.get() as usize);
        drained_tasks.spawn(connections::accept_connections(api_listener, router, max_connections, shutdown.clone()));

        let (oracle, metrics_url) = (service.attester.get_address().to_string(), format!("{metrics_url}/metrics"));
        println!("{}", json!({ "url": url, "oracle": oracle, "metrics_url": metrics_url }));
        tracing::info!(url, metrics_url, oracle, "listening");

        // A background task ends only by panicking. Without it, jobs would stay pending, so the server shuts down.
        let has_panicked = shutdown.run_until_cancelled(tasks.join_next()).await.is_some();
        shutdown.cancel();
        let _ = time::timeout(process::SHUTDOWN_GRACE_PERIOD + Duration::from_secs(2), drained_tasks.join_all()).await;
        tasks.shutdown().await;
        background_tasks::seal_audit_log(&service).await?;
        service.store.close().await;
        if has_panicked {
            return Err(Failure::unknown(
                "Crashed",
                "A background task panicked, so the server shut down. Restart `serve`.",
            ));
        }
        tracing::info!("stopped");
        // The command's JSON result was printed at startup, so returning would print a second one.
        std::process::exit(0)
    }
}

fn spawn_background_tasks(service: &Arc<Service>) -> JoinSet<()> {
    let mut tasks = JoinSet::new();
    tasks.spawn(publisher::publish_ready_jobs(service.clone()));
    tasks.spawn(background_tasks::expire_leases_periodically(service.clone()));
    tasks.spawn(background_tasks::expire_worker_probes(service.clone()));
    tasks.spawn(background_tasks::release_held_results_periodically(service.clone()));
    tasks.spawn(background_tasks::seal_audit_log_periodically(service.clone()));
    tasks.spawn(background_tasks::enforce_retention_periodically(service.clone()));
    if let Some(url) = service.config.database_url.clone() {
        tasks.spawn(service.notifier.clone().relay_notifications_via_postgres(
            url,
            "tranchelock_graded",
            "tranchelock_queued",
        ));
    }
    tasks
}

fn acquire_server_lock(config: &Config) -> Result<File, Failure> {
    let path = config.directory.join("serve.lock");
    let file = File::create(&path).map_err(config::map_io_error(&path))?;
    let build_lock_error =
        |_| Failure::refused("AlreadyServing", format!("Another `serve` is using {}.", config.directory.display()));
    file.try_lock().map_err(build_lock_error)?;
    Ok(file)
}

async fn bind_listener(address: &str) -> Result<(TcpListener, String), Failure> {
    let bind = async {
        let listener = TcpListener::bind(address.trim()).await?;
        let url = format!("http://{}", listener.local_addr()?);
        Ok::<_, io::Error>((listener, url))
    };
    bind.await.map_err(|error| Failure::bad_input("CannotListen", format!("Cannot listen on {address}: {error}.")))
}

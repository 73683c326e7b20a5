//! Runs and restarts the server's worker. It is a separate process, so that the code that runs uploads never shares an
//! address space with the signing key.

use std::{io, path::PathBuf, process::Stdio, sync::Arc, time::Duration};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Command,
    time,
};

use crate::service::Service;

/// Returns whether the worker needs the environment variable `name` for its database or container engine. All others
/// are removed, including an external signer's secrets.
fn is_inherited(name: &str) -> bool {
    let system_variables = ["PATH", "HOME", "USER", "TMPDIR", "RUST_LOG"];
    let database_variables = [
        "TRANCHELOCK_DATABASE_URL",
        "PGHOST",
        "PGHOSTADDR",
        "PGPORT",
        "PGDATABASE",
        "PGUSER",
        "PGPASSWORD",
        "PGPASSFILE",
        "PGOPTIONS",
    ];
    let prefixes = ["PGSSL", "XDG_", "DBUS_", "CONTAINER", "DOCKER_"];
    system_variables.contains(&name)
        || database_variables.contains(&name)
        || prefixes.iter().any(|prefix| name.starts_with(prefix))
}

pub async fn supervise_worker(service: Arc<Service>, program: PathBuf, slots: u16, allow_local_dev: bool) {
    let mut command = Command::new(program);
    command.args(["worker", "--supervised", "--slots", &slots.to_string(), "--data"]).arg(&service.config.directory);
    command.args(allow_local_dev.then_some("--allow-local-dev"));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).env_clear();
    command.envs(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_inherited)));
    // Ctrl-C signals the whole process group, and would kill sandboxes during a run.
    #[cfg(unix)]
    command.process_group(0);

    while !service.shutdown.is_cancelled() {
        if let Err(error) = run_worker(&service, &mut command).await {
            tracing::error!(%error, "cannot run the worker");
        }
        service.shutdown.run_until_cancelled(time::sleep(Duration::from_millis(500))).await;
    }
}

/// Each notification is one byte on the worker's stdin or stdout. EOF on stdin stops the worker, even if the server was
/// killed.
async fn run_worker(service: &Service, command: &mut Command) -> io::Result<()> {
    let mut child = command.spawn()?;
    tracing::info!(pid = child.id(), "worker started");
    let (mut stdin, mut stdout) = child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    let mut outgoing = service.notifier.subscribe_to_outgoing_notifications();
    let send_loop = service.shutdown.run_until_cancelled(async move {
        while outgoing.changed().await.is_ok() && stdin.write_all(b"\n").await.is_ok() {}
    });
    let receive_loop = async {
        while stdout.read(&mut [0; 64]).await.is_ok_and(|count| count > 0) {
            service.notifier.notify_local_subscribers();
        }
    };
    let status = tokio::select! {
        status = child.wait() => status?,
        _ = async { tokio::join!(send_loop, receive_loop) } => child.wait().await?,
    };
    if !service.shutdown.is_cancelled() {
        tracing::warn!(%status, "worker exited");
    }
    Ok(())
}

//! Logging and signal handling for `serve` and `worker`.

use std::{io, time::Duration};

use tokio_util::sync::CancellationToken;
use tracing_subscriber::{EnvFilter, filter::LevelFilter};
use tranchelock_types::Failure;

/// The time that running jobs and requests have to finish after a shutdown signal.
pub const SHUTDOWN_GRACE_PERIOD: Duration = Duration::from_secs(20);

/// Logs one JSON object per line to stderr. `RUST_LOG` sets the level.
pub fn start_logging() {
    let filter = EnvFilter::builder().with_default_directive(LevelFilter::INFO.into()).from_env_lossy();
    // PostgreSQL's notices only report that a table already exists.
    let filter =
        filter.add_directive("sqlx::postgres::notice=warn".parse().expect("the log filter directive is valid"));
    tracing_subscriber::fmt().json().flatten_event(true).with_env_filter(filter).with_writer(io::stderr).init();
}

/// Returns a token that is cancelled on SIGINT or SIGTERM.
pub fn create_shutdown_token() -> Result<CancellationToken, Failure> {
    let shutdown = CancellationToken::new();
    let signal = listen_for_shutdown_signal()
        .map_err(|error| Failure::unknown("NoSignals", format!("Cannot install signal handlers: {error}.")))?;
    let token = shutdown.clone();
    tokio::spawn(async move {
        signal.await;
        token.cancel();
    });
    Ok(shutdown)
}

#[cfg(unix)]
fn listen_for_shutdown_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    })
}

#[cfg(windows)]
fn listen_for_shutdown_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}

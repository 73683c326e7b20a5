//! The MCP transport code that the server and the proxy share.

use std::time::Duration;

use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{Implementation, ProgressNotificationParam},
    service::{RequestContext, RunningService, ServerInitializeError},
};
use tranchelock_types::Failure;

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(10);

pub fn build_implementation_info() -> Implementation {
    Implementation::new("tranchelock", env!("CARGO_PKG_VERSION"))
}

/// Returns `None` if the client disconnects before initializing, as it does when probing the protocol version.
pub async fn start_stdio_server<S: ServerHandler>(
    handler: S,
) -> Result<Option<RunningService<RoleServer, S>>, Failure> {
    match handler.serve(rmcp::transport::io::stdio_pipes()).await {
        Ok(service) => Ok(Some(service)),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(None),
        Err(_) => Err(Failure::bad_input("NotAnMcpClient", "Expected an MCP handshake as the first message on stdin.")),
    }
}

/// Awaits `future` and sends periodic progress notifications. Drops `future` if the client cancels.
pub async fn await_future_with_progress<T>(
    context: &RequestContext<RoleServer>,
    future: impl Future<Output = T>,
) -> Result<T, ErrorData> {
    let heartbeat = async {
        for heartbeat_count in 1..=i32::MAX {
            tokio::time::sleep(HEARTBEAT_INTERVAL).await;
            if let Some(token) = context.meta.get_progress_token() {
                let _ = context
                    .peer
                    .notify_progress(ProgressNotificationParam::new(token, f64::from(heartbeat_count)))
                    .await;
            }
        }
    };
    tokio::select! {
        result = future => Ok(result),
        _ = context.ct.run_until_cancelled(heartbeat) => Err(ErrorData::internal_error("The call was cancelled.", None)),
    }
}

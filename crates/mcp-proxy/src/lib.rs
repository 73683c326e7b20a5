//! A proxy that restricts another MCP server to the definitions that the owner reviewed.

mod arguments;
mod catalog;
mod handler;
mod lock;
mod upstream;

pub use handler::run_proxy;
pub use lock::{Lock, Scope, ServerRequest};
use rmcp::ErrorData;
use serde_json::Value;
use tranchelock_guard::Secrets;

type Result<T, E = tranchelock_types::Failure> = std::result::Result<T, E>;

const BLOCKED_PREFIX: &str = "Blocked by policy";

fn build_policy_error(reason: impl std::fmt::Display) -> ErrorData {
    ErrorData::invalid_params(format!("{BLOCKED_PREFIX}: {reason}"), None)
}

fn report_blocked_request(reason: impl std::fmt::Display) -> ErrorData {
    let error = build_policy_error(reason);
    Secrets::default().log_line(&format!("BLOCK {}", error.message));
    error
}

/// Rejects a client-to-server `message` that contains a private key.
fn check_secrets(mut message: Value) -> Result<(), ErrorData> {
    if Secrets::default().redact_value(&mut message) {
        return Err(report_blocked_request("the message contains a private key."));
    }
    Ok(())
}

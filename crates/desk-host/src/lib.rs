//! Native execution of the desk tools, and the owner's signing of their transfers.

mod http;
mod nonce;
mod owner;
mod sign;

use std::{path::Path, sync::Arc};

use serde::Deserialize;
use serde_json::Value;
use tranchelock_desk::{Object, RpcEndpoint, Tool, ToolError, ToolErrorKind, Transport};
use tranchelock_input::read_toml;
use tranchelock_types::{Failure, Status};

use self::http::HttpTransport;

pub use self::{
    nonce::{NonceCreation, derive_nonce_address, plan_nonce_creation},
    owner::OwnerDesk,
    sign::{TransferReceipt, TransferReview, read_unsigned_transaction},
};

const CONFIG_VERSION: u64 = 1;

/// The three desk tools with the owner's config. Contains no signing key.
#[derive(Clone)]
pub struct Desk {
    config: Arc<Object>,
    http: HttpTransport,
}

impl Desk {
    /// Reads a `desk.toml`: the config keys of all three tools, and optionally `version`.
    pub fn open(path: &Path) -> Result<Self, Failure> {
        Self::new(read_config(path)?)
    }

    /// Rejects an unknown key or an invalid endpoint in `config`. The policy is parsed by the tool calls that use it.
    pub fn new(config: Object) -> Result<Self, Failure> {
        RpcEndpoint::from_shared_config(&config).map_err(to_failure)?;
        Ok(Self { config: Arc::new(config), http: HttpTransport::new()? })
    }

    pub async fn call_tool(&self, tool: &'static Tool, arguments: Object) -> Result<Value, Failure> {
        self.run_blocking_job(tool, move |config, transport| tool.call(&arguments, config, transport)).await
    }

    /// Runs `job` on a blocking thread, because the tools use synchronous I/O, as a WebAssembly component must.
    async fn run_blocking_job<T: Send + 'static>(
        &self,
        tool: &Tool,
        job: impl FnOnce(&Object, &dyn Transport) -> Result<T, ToolError> + Send + 'static,
    ) -> Result<T, Failure> {
        let (config, http) = (tool.extract_config(&self.config).map_err(to_failure)?, self.http.clone());
        let result = tokio::task::spawn_blocking(move || job(&config, &http)).await;
        result.map_err(|error| Failure::unknown("DeskStopped", error))?.map_err(to_failure)
    }
}

/// Reads a `desk.toml` in the form that [`Desk::new`] takes.
pub fn read_config(path: &Path) -> Result<Object, Failure> {
    let mut config: Object = read_toml(path)?;
    if config.remove("version").is_some_and(|version| version != CONFIG_VERSION) {
        let message = format!(
            "{}: unsupported `version`; expected `version = {CONFIG_VERSION}`, without quotes.",
            path.display()
        );
        return Err(Failure::bad_input("UnknownVersion", message));
    }
    // The tools expect string values, as a plugin host supplies, so TOML arrays are joined with commas.
    for value in config.values_mut() {
        if let Ok(entries) = Vec::<String>::deserialize(&*value) {
            *value = entries.join(",").into();
        }
    }
    Ok(config)
}

fn to_failure(error: ToolError) -> Failure {
    let status = match error.kind {
        ToolErrorKind::Denied => Status::Refused,
        ToolErrorKind::BadInput => Status::BadInput,
        ToolErrorKind::Unknown => Status::Unknown,
    };
    Failure::new(status, error.code, error.message)
}

use std::path::Path;

use serde::{Deserialize, Serialize};
use tranchelock_guard::{Secrets, StoreError};
use tranchelock_input::{MAX_FILE_BYTES, read_text};
use tranchelock_types::Failure;

use crate::{Result, arguments::Domain, catalog::Catalog, upstream::Upstream};

const VERSION: u32 = 1;

/// A type of request that a server can send to the client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(ascii_case_insensitive)]
pub enum ServerRequest {
    Roots,
    Sampling,
    Elicitation,
}

/// The server features to lock. The default is all tools and no other feature.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub tools: Vec<String>,
    pub prompts: bool,
    pub resources: bool,
    pub server_requests: Vec<ServerRequest>,
    pub domains: Vec<String>,
}

/// The allowlist of server definitions, requests and domains that the proxy enforces.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lock {
    version: u32,
    /// Allowed URL hosts. `None` allows any URL; an empty list allows none.
    #[serde(default)]
    pub domains: Option<Vec<Domain>>,
    #[serde(default)]
    pub server_requests: Vec<ServerRequest>,
    #[serde(default)]
    pub instructions: Option<String>,
    pub offer: Catalog,
}

fn build_lock_error(message: impl std::fmt::Display) -> Failure {
    Failure::bad_input("InvalidLock", message)
}

impl Lock {
    /// Starts `server` and records the definitions that `scope` selects.
    pub async fn from_server(server: &[String], scope: Scope) -> Result<Self> {
        let domains: Vec<Domain> =
            scope.domains.into_iter().map(Domain::try_from).collect::<Result<_, _>>().map_err(build_lock_error)?;
        let upstream = Upstream::start(server, &scope.server_requests, None).await?;
        let (catalog, instructions) =
            (upstream.fetch_catalog(scope.prompts, scope.resources).await, upstream.get_instructions());
        upstream.stop().await;
        let mut catalog = catalog?;
        if let Some(missing) = scope.tools.iter().find(|name| !catalog.tools.iter().any(|tool| tool.name == **name)) {
            return Err(build_lock_error(format!("The server has no tool named {missing}.")));
        }
        catalog.tools.retain(|tool| scope.tools.is_empty() || scope.tools.iter().any(|name| tool.name == *name));
        if let [name, ..] = &catalog.partition_items_by_drift(&catalog).1[..] {
            return Err(build_lock_error(format!(
                "Cannot lock {name}: the server has multiple definitions with that name."
            )));
        }
        let domains = (!domains.is_empty()).then_some(domains);
        Ok(Self { version: VERSION, domains, server_requests: scope.server_requests, instructions, offer: catalog })
    }

    pub fn read(path: &Path) -> Result<Self> {
        let lock: Self = serde_json::from_str(&read_text(path)?).map_err(|error| {
            Secrets::default().redact_failure(build_lock_error(format!("{}: {error}.", path.display())))
        })?;
        if lock.version != VERSION {
            let (path, version) = (path.display(), lock.version);
            return Err(build_lock_error(format!(
                "{path} has version {version}; expected {VERSION}. Upgrade TrancheLock."
            )));
        }
        Ok(lock)
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let text = serde_json::to_string_pretty(self).map_err(build_lock_error)? + "\n";
        if text.len() as u64 > MAX_FILE_BYTES {
            return Err(build_lock_error(format!(
                "The lock file would exceed 1 MiB, at {} bytes. Select fewer tools.",
                text.len()
            )));
        }
        Ok(std::fs::write(path, text).map_err(StoreError::wrap_io_error(path))?)
    }

    /// Lists the names of the items and settings in this lock that are missing or different in `previous`.
    pub fn list_changes_from(&self, previous: &Self) -> Vec<String> {
        let mut changes = self.offer.partition_items_by_drift(&previous.offer).1;
        changes.extend((self.instructions != previous.instructions).then(|| "the instructions".into()));
        changes.extend((self.domains != previous.domains).then(|| "the domains".into()));
        changes.extend((self.server_requests != previous.server_requests).then(|| "the server's requests".into()));
        changes
    }
}

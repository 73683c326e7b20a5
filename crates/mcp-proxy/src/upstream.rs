//! The upstream MCP server. `mcp lock` and `mcp proxy` use the same handshake, so that both get the same definitions.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use rmcp::{
    ClientCacheConfig, ClientLifecycleMode, ClientServiceExt, ErrorData, Peer, RoleClient, RoleServer, Service,
    ServiceError,
    model::{self, ClientConfig, ClientResult, ProtocolVersion, ServerNotification},
    service::{NotificationContext, RequestContext, RunningService},
    transport::TokioChildProcess,
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::sync::{Notify, SetOnce};
use tranchelock_guard::{Secrets, UntrustedTextStore};
use tranchelock_mcp_transport::build_implementation_info;
use tranchelock_types::Failure;

use crate::{Result, ServerRequest, build_policy_error, catalog::Catalog, check_secrets};

/// The server's startup timeout. It is long because launchers such as `npx` may download the server first.
const START_TIMEOUT: Duration = Duration::from_secs(120);
const LIST_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_PAGES: usize = 100;

pub struct Upstream(pub RunningService<RoleClient, UpstreamHandler>);

/// Handles server-initiated requests and notifications.
#[derive(Clone)]
pub struct UpstreamHandler {
    allowed_requests: Vec<ServerRequest>,
    pub shared: Option<Arc<SharedState>>,
}

/// State shared by the proxy's client-facing and upstream handlers.
pub struct SharedState {
    pub untrusted: UntrustedTextStore,
    pub client: SetOnce<Peer<RoleServer>>,
    /// Set when the server's catalog may have changed since the last drift check.
    pub is_stale: AtomicBool,
    pub change_notifier: Notify,
}

impl SharedState {
    /// Redacts secrets in `message` and records its text as untrusted. Every server-to-model message must go through
    /// this.
    pub async fn redact_and_record_message<T: Serialize + DeserializeOwned>(
        &self,
        source: &str,
        message: T,
    ) -> Result<T, ErrorData> {
        let mut value = json!(message);
        let had_secret = Secrets::default().redact_value(&mut value);
        let mut texts = Vec::new();
        collect_text(&value, &mut texts);
        // Deduplicate: servers often return the same text as content and as structured content.
        let mut seen = rustc_hash::FxHashSet::default();
        texts.retain(|text| text.len() < 64 || seen.insert(*text));
        let recorded = self.untrusted.record_text(source, &texts.join("\n"), jiff::Timestamp::now().as_second()).await;
        recorded.map_err(|error| build_policy_error(format!("cannot record the server's response. {error}")))?;
        if had_secret {
            serde_json::from_value(value).map_err(|_| build_policy_error("the server's response contains a secret."))
        } else {
            Ok(message)
        }
    }
}

fn collect_text<'a>(value: &'a Value, texts: &mut Vec<&'a str>) {
    match value {
        Value::String(text) => texts.push(text),
        Value::Array(items) => items.iter().for_each(|item| collect_text(item, texts)),
        Value::Object(fields) => {
            // Skip image and audio data, which would evict text from the store.
            let is_media = fields.contains_key("mimeType") && matches!(value["type"].as_str(), Some("image" | "audio"));
            for (name, field) in fields.iter().filter(|(name, _)| !(is_media && *name == "data")) {
                texts.extend((name.len() > 20).then_some(name.as_str()));
                collect_text(field, texts);
            }
        }
        _ => {}
    }
}

pub fn to_error_data(error: ServiceError) -> ErrorData {
    match error {
        ServiceError::McpError(error) => error,
        other => ErrorData::internal_error(other.to_string(), None),
    }
}

impl Service<RoleClient> for UpstreamHandler {
    async fn handle_request(
        &self,
        request: model::ServerRequest,
        _: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        let kind = match request {
            model::ServerRequest::PingRequest(_) => return Ok(ClientResult::empty(())),
            model::ServerRequest::ListRootsRequest(_) => Some(ServerRequest::Roots),
            model::ServerRequest::CreateMessageRequest(_) => Some(ServerRequest::Sampling),
            model::ServerRequest::ElicitRequest(_) => Some(ServerRequest::Elicitation),
            _ => None,
        };
        let Some(shared) =
            self.shared.as_ref().filter(|_| kind.is_some_and(|kind| self.allowed_requests.contains(&kind)))
        else {
            return Err(build_policy_error("this request type is not in the lock's `server_requests`."));
        };
        let request = shared.redact_and_record_message("a request of the server", request).await?;
        // Wait for the client: a server may request roots before the client has connected.
        let response = shared.client.wait().await.send_request(request).await.map_err(to_error_data);
        check_secrets(json!(response))?;
        response
    }

    /// Notifications are never forwarded, because the lock does not cover their text.
    async fn handle_notification(
        &self,
        notification: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        use ServerNotification::{
            PromptListChangedNotification, ResourceListChangedNotification, ToolListChangedNotification,
        };
        if let (
            Some(shared),
            ToolListChangedNotification(_) | PromptListChangedNotification(_) | ResourceListChangedNotification(_),
        ) = (&self.shared, notification)
        {
            shared.is_stale.store(true, Ordering::SeqCst);
            shared.change_notifier.notify_one();
        }
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        let capabilities: Value = self
            .allowed_requests
            .iter()
            .map(|kind| (json!(kind).as_str().unwrap_or_default().to_owned(), json!({})))
            .collect();
        ClientConfig::new(serde_json::from_value(capabilities).unwrap_or_default(), build_implementation_info())
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }
}

fn build_server_error(reason: impl std::fmt::Display) -> Failure {
    Secrets::default().redact_failure(Failure::unknown("ServerFailed", format!("The MCP server {reason}.")))
}

impl Upstream {
    pub async fn start(
        server: &[String],
        allowed_requests: &[ServerRequest],
        shared: Option<Arc<SharedState>>,
    ) -> Result<Self> {
        let handler = UpstreamHandler { allowed_requests: allowed_requests.to_vec(), shared };
        let (program, arguments) = server.split_first().ok_or_else(|| build_server_error("command is empty"))?;
        let connect = async |lifecycle| {
            let mut command = tokio::process::Command::new(program);
            command.args(arguments);
            let transport = TokioChildProcess::new(command)
                .map_err(|error| Failure::bad_input("ServerNotStarted", format!("Cannot start {program}: {error}.")))?;
            let handshake =
                tokio::time::timeout(START_TIMEOUT, handler.clone().serve_with_lifecycle(transport, lifecycle));
            handshake.await.map_err(|_| build_server_error("handshake timed out after 120 seconds"))
        };
        // Try the `initialize` handshake first, because with it servers send change notifications without a
        // subscription.
        let mut handshake_result = connect(ClientLifecycleMode::Initialize).await?;
        if let Err(rmcp::service::ClientInitializeError::JsonRpcError(_)) = handshake_result {
            handshake_result =
                connect(ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] }).await?;
        }
        let service = handshake_result.map_err(|error| build_server_error(format!("handshake failed: {error}")))?;
        // A cached list would hide drift.
        service.set_response_cache_config(ClientCacheConfig::disabled()).await;
        Ok(Self(service))
    }

    pub fn get_instructions(&self) -> Option<String> {
        self.0.peer_info()?.instructions.clone()
    }

    pub async fn fetch_catalog(&self, prompts: bool, resources: bool) -> Result<Catalog> {
        let capabilities = self.0.peer_info().map(|info| info.capabilities.clone()).unwrap_or_default();
        let list = async {
            let mut catalog = Catalog::default();
            if capabilities.tools.is_some() {
                catalog.tools = self.0.list_all_tools_with_max_pages(MAX_PAGES).await?.items;
            }
            if prompts && capabilities.prompts.is_some() {
                catalog.prompts = self.0.list_all_prompts_with_max_pages(MAX_PAGES).await?.items;
            }
            if resources && capabilities.resources.is_some() {
                catalog.resources = self.0.list_all_resources_with_max_pages(MAX_PAGES).await?.items;
                // Servers without templates often do not implement this method.
                catalog.resource_templates = self
                    .0
                    .list_all_resource_templates_with_max_pages(MAX_PAGES)
                    .await
                    .map(|list| list.items)
                    .unwrap_or_default();
            }
            Ok::<_, ServiceError>(catalog)
        };
        let list_result = tokio::time::timeout(LIST_TIMEOUT, list)
            .await
            .map_err(|_| build_server_error("list request timed out after 30 seconds"))?;
        let mut catalog = list_result.map_err(|error| build_server_error(format!("list request failed: {error}")))?;
        // `size` and the modification time in `annotations` vary with content, so they must not count as drift.
        for resource in &mut catalog.resources {
            (resource.size, resource.annotations) = (None, None);
        }
        Ok(catalog)
    }

    /// Stops the server and waits for it to exit.
    pub async fn stop(self) {
        let _ = self.0.cancel().await;
    }
}

//! The proxy's client-facing request handler.

use std::{
    path::Path,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceError, model::*, service::RequestContext};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;
use tokio::sync::Mutex;
use tranchelock_guard::{Secrets, UntrustedTextStore};
use tranchelock_mcp_transport::{await_future_with_progress, build_implementation_info, start_stdio_server};
use tranchelock_types::Failure;

use crate::{
    Lock, Result, arguments,
    catalog::Catalog,
    check_secrets, report_blocked_request,
    upstream::{SharedState, Upstream, to_error_data},
};

/// Polling interval for drift when the server sends no change notifications.
const DRIFT_CHECK_INTERVAL: Duration = Duration::from_secs(10);

struct Proxy {
    lock: Lock,
    upstream: Upstream,
    shared: Arc<SharedState>,
    /// The locked definitions that were unchanged at the last drift check.
    verified_catalog: Mutex<Arc<Catalog>>,
}

type Context = RequestContext<RoleServer>;

/// Proxies `server` on stdio, restricted by `lock`, until the client or the server disconnects.
pub async fn run_proxy(lock: Lock, server: &[String], untrusted_text: &Path) -> Result<()> {
    let untrusted = UntrustedTextStore::open(untrusted_text).await?;
    let shared = Arc::new(SharedState {
        untrusted,
        client: Default::default(),
        is_stale: true.into(),
        change_notifier: Default::default(),
    });
    let upstream = Upstream::start(server, &lock.server_requests, Some(shared.clone())).await?;
    let verified = Mutex::new(Arc::new(lock.offer.clone()));
    let proxy = Arc::new(Proxy { lock, upstream, shared, verified_catalog: verified });
    proxy.get_verified_catalog().await;
    let serve = async {
        let Some(service) = start_stdio_server(proxy.clone()).await? else { return Ok(()) };
        let _ = proxy.shared.client.set(service.peer().clone());
        tokio::select! {
            _ = service.waiting() => Ok(()),
            () = proxy.monitor_drift() => Err(Failure::unknown("ServerFailed", "The upstream MCP server disconnected.")),
        }
    };
    let result = serve.await;
    proxy.upstream.0.cancellation_token().cancel();
    if let Some(proxy) = Arc::into_inner(proxy) {
        proxy.upstream.stop().await;
    }
    result
}

impl Proxy {
    async fn monitor_drift(&self) {
        while !self.upstream.0.is_transport_closed() {
            if tokio::time::timeout(DRIFT_CHECK_INTERVAL, self.shared.change_notifier.notified()).await.is_err() {
                self.shared.is_stale.store(true, Ordering::SeqCst);
            }
            self.get_verified_catalog().await;
        }
    }

    /// Refetches the server's catalog if `is_stale` is set. If that fails, every locked item counts as drifted.
    async fn get_verified_catalog(&self) -> Arc<Catalog> {
        let mut verified = self.verified_catalog.lock().await;
        if self.shared.is_stale.swap(false, Ordering::SeqCst) {
            let locked = &self.lock.offer;
            let live = self.upstream.fetch_catalog(!locked.prompts.is_empty(), locked.has_resources()).await;
            let live = live.inspect_err(|failure| Secrets::default().log_line(&failure.message)).unwrap_or_default();
            let (current, drifted) = locked.partition_items_by_drift(&live);
            if current != **verified {
                Secrets::default().log_line(&match &drifted[..] {
                    [] => "The server matches its lock again.".to_owned(),
                    names => {
                        format!("DRIFT Hidden until they are reviewed and locked again: {}", names.join(", "))
                    }
                });
                if let Some(client) = self.shared.client.get().filter(|_| current.tools != verified.tools) {
                    let _ = client.notify_tool_list_changed().await;
                }
                *verified = Arc::new(current);
            }
        }
        verified.clone()
    }

    async fn refresh_catalog(&self) -> Arc<Catalog> {
        self.shared.is_stale.store(true, Ordering::SeqCst);
        self.get_verified_catalog().await
    }

    fn check_arguments(&self, schema: &JsonObject, call_arguments: Option<&JsonObject>) -> Result<(), ErrorData> {
        let Some(call_arguments) = call_arguments else { return Ok(()) };
        if arguments::has_undeclared_argument(schema, call_arguments) {
            return Err(report_blocked_request("an argument is not in the locked schema."));
        }
        self.check_domains(schema, call_arguments)?;
        check_secrets(json!(call_arguments))
    }

    fn check_domains(&self, schema: &JsonObject, call_arguments: &JsonObject) -> Result<(), ErrorData> {
        match &self.lock.domains {
            Some(domains) if !arguments::are_arguments_allowed(domains, &json!(schema), call_arguments) => {
                Err(report_blocked_request("a URL in the arguments does not match the lock's `domains`."))
            }
            _ => Ok(()),
        }
    }

    async fn check_call(&self, call: &CallToolRequestParams) -> Result<(), ErrorData> {
        let verified = self.get_verified_catalog().await;
        match verified.tools.iter().find(|tool| tool.name == call.name) {
            Some(tool) => self.check_arguments(&tool.input_schema, call.arguments.as_ref()),
            None if self.lock.offer.tools.iter().any(|tool| tool.name == call.name) => {
                Err(report_blocked_request(format!("the tool {} has changed since it was locked.", call.name)))
            }
            None => Err(report_blocked_request("the requested tool is not in the lock file.")),
        }
    }

    /// Errors also contain server-controlled text, so they are redacted and recorded like results.
    async fn forward_request<T: Serialize + DeserializeOwned>(
        &self,
        source: &str,
        context: &Context,
        request: impl Future<Output = Result<T, ServiceError>>,
    ) -> Result<T, ErrorData> {
        match await_future_with_progress(context, request).await? {
            Ok(result) => self.shared.redact_and_record_message(source, result).await,
            Err(error) => Err(self.shared.redact_and_record_message(source, to_error_data(error)).await?),
        }
    }
}

type Page = Option<PaginatedRequestParams>;

impl ServerHandler for Proxy {
    fn get_info(&self) -> ServerConfig {
        let mut capabilities = ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build();
        capabilities.prompts = (!self.lock.offer.prompts.is_empty()).then(Default::default);
        capabilities.resources = self.lock.offer.has_resources().then(Default::default);
        let mut info = ServerConfig::new(capabilities).with_server_info(build_implementation_info());
        info.instructions = self.lock.instructions.clone();
        info
    }

    async fn list_tools(&self, _: Page, _: Context) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.refresh_catalog().await.tools.clone()))
    }

    async fn list_prompts(&self, _: Page, _: Context) -> Result<ListPromptsResult, ErrorData> {
        Ok(ListPromptsResult::with_all_items(self.refresh_catalog().await.prompts.clone()))
    }

    async fn list_resources(&self, _: Page, _: Context) -> Result<ListResourcesResult, ErrorData> {
        Ok(ListResourcesResult::with_all_items(self.refresh_catalog().await.resources.clone()))
    }

    async fn list_resource_templates(&self, _: Page, _: Context) -> Result<ListResourceTemplatesResult, ErrorData> {
        Ok(ListResourceTemplatesResult::with_all_items(self.refresh_catalog().await.resource_templates.clone()))
    }

    async fn call_tool(&self, call: CallToolRequestParams, context: Context) -> Result<CallToolResponse, ErrorData> {
        if let Err(error) = self.check_call(&call).await {
            // Return a tool result, because clients do not show protocol errors to the model.
            return Ok(CallToolResult::error(vec![ContentBlock::text(error.message)]).into());
        }
        let source = format!("the tool {}", call.name);
        let mut request = CallToolRequestParams::new(call.name);
        request.arguments = call.arguments;
        Ok(self.forward_request(&source, &context, self.upstream.0.call_tool(request)).await?.into())
    }

    async fn get_prompt(
        &self,
        params: GetPromptRequestParams,
        context: Context,
    ) -> Result<GetPromptResponse, ErrorData> {
        let verified = self.get_verified_catalog().await;
        let Some(prompt) = verified.prompts.iter().find(|prompt| prompt.name == params.name) else {
            return Err(report_blocked_request("the requested prompt is not in the lock file, or has changed."));
        };
        self.check_arguments(&arguments::build_prompt_schema(prompt), params.arguments.as_ref())?;
        let mut request = GetPromptRequestParams::new(params.name);
        request.arguments = params.arguments;
        Ok(self.forward_request("a prompt", &context, self.upstream.0.get_prompt(request)).await?.into())
    }

    async fn read_resource(
        &self,
        params: ReadResourceRequestParams,
        context: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        if !self.get_verified_catalog().await.has_resource(&params.uri) {
            return Err(report_blocked_request("the requested resource is not in the lock file, or has changed."));
        }
        let call_arguments = JsonObject::from_iter([("uri".into(), json!(params.uri))]);
        // In non-HTTP schemes, the authority is a server-defined identifier rather than a network host.
        if params.uri.to_ascii_lowercase().starts_with("http") {
            self.check_domains(&JsonObject::new(), &call_arguments)?;
        }
        check_secrets(json!(call_arguments))?;
        let request = ReadResourceRequestParams::new(params.uri);
        Ok(self.forward_request("a resource", &context, self.upstream.0.read_resource(request)).await?.into())
    }

    async fn complete(&self, _: CompleteRequestParams, _: Context) -> Result<CompleteResult, ErrorData> {
        Err(report_blocked_request("completion requests are not supported."))
    }

    async fn on_custom_request(&self, _: CustomRequest, _: Context) -> Result<CustomResult, ErrorData> {
        Err(ErrorData {
            code: ErrorCode::METHOD_NOT_FOUND,
            ..report_blocked_request("custom methods are not supported.")
        })
    }
}

//! The MCP tool dispatcher. It validates every call and redacts every response.

use std::{sync::Arc, time::Duration};

use rmcp::{ErrorData, RoleServer, ServerHandler, model::*, service::RequestContext};
use serde_json::{Value, json};
use tranchelock_desk::TOOLS;
use tranchelock_desk_host::Desk;
use tranchelock_guard::{CheckRequest, Config, Executor, Guard, GuardTool, PaymentResponse, Secrets};
use tranchelock_input::get_home_directory;
use tranchelock_mcp_transport::{await_future_with_progress, build_implementation_info, start_stdio_server};
use tranchelock_oracle_client::{PackWork, PinStore, review_vault};
use tranchelock_sdk::tranche::fetch_tranche_vault;
use tranchelock_types::{Failure, Report, Status, parse_address};

use crate::{
    HttpListener, Result,
    tools::{build_definition, validate_arguments},
    tranche_agent::TrancheAgent,
};

/// Interval for reconciling open payments, retrying notifications and indexing new untrusted text.
const MAINTENANCE_INTERVAL: Duration = Duration::from_secs(15);
const MAX_ARGUMENT_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub struct Server {
    guard: Option<Arc<Guard>>,
    executor: Option<Arc<Executor>>,
    tranche_agent: Option<Arc<TrancheAgent>>,
    desk: Option<Desk>,
    secrets: Arc<Secrets>,
}

/// A tool's JSON response, and whether it is an error.
struct ToolResponse(Value, bool);

fn build_no_such_tool_error() -> Failure {
    Failure::refused("NoSuchTool", "Blocked by policy: the requested tool is not enabled in the config.")
}

impl Server {
    /// Loads a key only if a tool in `config` requires one. `pack_work` packs directories for `submit_work`; it is
    /// injected because it depends on the grader.
    pub async fn open(config: Option<Config>, desk: Option<Desk>, pack_work: Arc<PackWork>) -> Result<Self> {
        let mut server = Self { guard: None, executor: None, tranche_agent: None, desk, secrets: Arc::default() };
        if let Some(config) = config {
            let guard = Arc::new(Guard::open(config).await?);
            if guard.config.tools.iter().any(|tool| tool.uses_spend_vault()) {
                server.executor = Some(Arc::new(Executor::open(guard.clone()).await?));
            }
            if guard.config.tools.iter().any(|tool| tool.signs_for_tranche_vault()) {
                server.tranche_agent = Some(Arc::new(TrancheAgent::open(guard.clone(), pack_work)?));
            }
            (server.secrets, server.guard) = (Arc::new(guard.secrets.clone()), Some(guard));
        }
        Ok(server)
    }

    /// Serves on `http` if it is set, or else on stdio until the client disconnects.
    pub async fn serve(mut self, http: Option<HttpListener>) -> Result<()> {
        let maintenance_task = tokio::spawn(self.clone().run_maintenance());
        let serve_result = match http {
            Some(http) => {
                Arc::make_mut(&mut self.secrets).register_literal(&http.token);
                http.serve(self).await
            }
            None => {
                if let Some(service) = start_stdio_server(self).await? {
                    let _ = service.waiting().await;
                }
                Ok(())
            }
        };
        maintenance_task.abort();
        serve_result
    }

    async fn run_maintenance(self) {
        let Some(guard) = &self.guard else { return };
        loop {
            let iteration = async {
                guard.untrusted.update_index().await?;
                match &self.executor {
                    Some(executor) => executor.settle_open_payments().await,
                    None => Ok(()),
                }
            };
            iteration.await.unwrap_or_else(|failure| self.secrets.log_line(&failure.message));
            guard.deliver_notifications().await;
            tokio::time::sleep(MAINTENANCE_INTERVAL).await;
        }
    }

    fn list_guard_tools(&self) -> impl Iterator<Item = GuardTool> {
        self.guard.iter().flat_map(|guard| guard.config.tools.iter().copied())
    }

    async fn handle_call(self, call: CallToolRequestParams) -> CallToolResult {
        let tool = self.list_guard_tools().find(|tool| <&str>::from(*tool) == call.name);
        let ToolResponse(response, is_error) =
            match self.dispatch_call(tool, &call.name, call.arguments.unwrap_or_default()).await {
                Ok(reply) => reply,
                Err(failure) => self.report_failed_call(tool, &call.name, failure).await,
            };
        let response = self.secrets.to_redacted_json(&response);
        if is_error { CallToolResult::structured_error(response) } else { CallToolResult::structured(response) }
    }

    async fn dispatch_call(&self, tool: Option<GuardTool>, name: &str, arguments: JsonObject) -> Result<ToolResponse> {
        let byte_count = json!(arguments).to_string().len();
        if byte_count > MAX_ARGUMENT_BYTES {
            return Err(Failure::bad_input(
                "InvalidArgument",
                format!("The arguments exceed the 1 MiB limit, at {byte_count} bytes."),
            ));
        }
        let desk_tool = self.desk.as_ref().zip(TOOLS.into_iter().find(|tool| tool.name == name));
        if tool.is_none() && desk_tool.is_none() {
            return Err(build_no_such_tool_error());
        }
        // Arguments are copied into memos, logs and requests to other servers.
        if self.secrets.redact_value(&mut json!(arguments)) {
            return Err(Failure::refused("SecretInArguments", "Call rejected: an argument contains a secret."));
        }
        match (tool, desk_tool) {
            (Some(tool), _) => self.call_guard_tool(tool, arguments).await,
            (_, Some((desk, tool))) => Ok(ToolResponse(desk.call_tool(tool, arguments).await?, false)),
            _ => Err(build_no_such_tool_error()),
        }
    }

    async fn call_guard_tool(&self, tool: GuardTool, arguments: JsonObject) -> Result<ToolResponse> {
        validate_arguments(tool, &arguments).map_err(|reason| Failure::bad_input("InvalidArgument", reason))?;
        let get_string = |name: &str| arguments.get(name).and_then(Value::as_str).unwrap_or_default();
        let executor = || self.executor.as_ref().ok_or_else(build_no_such_tool_error);
        let guard = || self.guard.as_ref().ok_or_else(build_no_such_tool_error);
        let tranche_agent = || self.tranche_agent.as_ref().ok_or_else(build_no_such_tool_error);
        let vault = || parse_address("vault", get_string("vault"));
        let success = |response: Value| Ok(ToolResponse(response, false));
        match tool {
            GuardTool::GetAllowance => success(json!(executor()?.fetch_allowance().await?)),
            GuardTool::GetPayment => success(json!(executor()?.get_payment(get_string("id")).await?)),
            GuardTool::ProposePayment => {
                let response =
                    executor()?.propose_payment(CheckRequest::from_fields(arguments.clone())?.proposal).await?;
                self.log_payment(&response, get_string("id"), get_string("amount"), get_string("to"));
                Ok(ToolResponse(json!(response), response.get_failure_status().is_some()))
            }
            GuardTool::CheckPayment => {
                let check_result = guard()?.check_payment(CheckRequest::from_fields(arguments)?, false).await?;
                self.secrets.log_line(&check_result.format_text().replace('\n', ""));
                success(json!(check_result))
            }
            GuardTool::GetTrancheVault => {
                let chain = guard()?.config.connect_chain()?;
                success(json!(
                    review_vault(
                        &chain,
                        &fetch_tranche_vault(&chain, &vault()?).await?,
                        &PinStore::from_home(&get_home_directory()),
                        None
                    )
                    .await?
                ))
            }
            GuardTool::SubmitWork => success(tranche_agent()?.submit_work(&vault()?, get_string("directory")).await?),
            GuardTool::ReleaseTranche => {
                let proof = serde_json::from_value(arguments.into())
                    .map_err(|error| Failure::bad_input("InvalidArgument", error))?;
                success(tranche_agent()?.release_tranche(&proof).await?)
            }
        }
    }

    fn log_payment(&self, response: &PaymentResponse, id: &str, amount: &str, to: &str) {
        let decision = response.decision.map_or_else(|| "REPEAT".to_owned(), |decision| decision.to_string());
        let reasons: String = response.blockers.iter().map(|blocker| format!(" {blocker}")).collect();
        self.secrets.log_line(&format!(
            "{decision} {:?}, {} to {:?}: {}.{reasons}",
            id.trim(),
            amount.trim(),
            to.trim(),
            response.status
        ));
    }

    /// Logs a call that failed before a decision, because it may be the first evidence of prompt injection.
    async fn report_failed_call(&self, tool: Option<GuardTool>, name: &str, failure: Failure) -> ToolResponse {
        let name: String = self.secrets.redact_text(name).chars().take(64).collect();
        let verdict = if failure.status == Status::Unknown { "ERROR" } else { "BLOCK" };
        self.secrets.log_line(&format!("{verdict} {name:?}: {failure}"));
        if let Some(guard) = &self.guard {
            let entry = json!({ "decision": verdict, "tool": name, "code": failure.code, "reason": failure.message });
            guard
                .append_log_entry("refusal", &entry)
                .await
                .unwrap_or_else(|failure| self.secrets.log_line(&failure.message));
        }
        match self.executor.as_ref().filter(|_| tool.is_some_and(GuardTool::uses_spend_vault)) {
            Some(executor) if tool == Some(GuardTool::ProposePayment) => {
                ToolResponse(json!(executor.build_failure_response(failure)), true)
            }
            Some(executor) => ToolResponse(
                json!({ "error": failure, "agent_authority": executor.build_failure_response(failure.clone()).agent_authority }),
                true,
            ),
            None => ToolResponse(json!({ "error": failure }), true),
        }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(build_implementation_info())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let desk_tools = TOOLS.iter().filter(|_| self.desk.is_some()).map(|tool| {
            Tool::new(tool.name, tool.description, tool.build_schema()).annotate(ToolAnnotations::new().read_only(true))
        });
        Ok(ListToolsResult::with_all_items(self.list_guard_tools().map(build_definition).chain(desk_tools).collect()))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        // Spawn a task, so that a payment completes and records its receipt even if the client cancels.
        let join_result = await_future_with_progress(&context, tokio::spawn(self.clone().handle_call(call))).await?;
        Ok(join_result.map_err(|_| ErrorData::internal_error("The tool task failed; outcome unknown.", None))?.into())
    }
}

use std::{net::SocketAddr, path::PathBuf, process, sync::Arc};

use clap::{Args, Subcommand};
use serde_json::json;
use tokio::{runtime, task};
use tranchelock_console::{Console, Outcome};
use tranchelock_desk_host::Desk;
use tranchelock_guard::{Secrets, UntrustedTextStore};
use tranchelock_input::get_home_directory;
use tranchelock_mcp_proxy::{Lock, Scope, ServerRequest, run_proxy};
use tranchelock_mcp_server::{HttpListener, Server};
use tranchelock_types::Failure;

use super::ConfigArg;
use crate::Context;

#[derive(Subcommand)]
pub enum Command {
    /// Serve the tools listed in the guard's config, the desk's tools, or both
    Serve(Serve),
    /// Write another MCP server's tool definitions to a lock file for review
    Lock(LockServer),
    /// Proxy another MCP server, restricted by its lock file, and record its output for gate 1
    Proxy {
        #[arg(long, value_name = "FILE")]
        lock: PathBuf,
        /// The guard's `untrusted_text` [default: ~/.config/tranchelock/untrusted.db]
        #[arg(long, value_name = "FILE")]
        untrusted_text: Option<PathBuf>,
        /// The server's command
        #[arg(last = true, required = true)]
        server: Vec<String>,
    },
}

#[derive(Args)]
pub struct Serve {
    #[command(flatten)]
    config: ConfigArg,
    /// Serve the desk's three keyless tools with this config. Without --config, no other tools are served
    #[arg(long, value_name = "FILE")]
    desk: Option<PathBuf>,
    /// Serve HTTP on this loopback address, not standard input and output
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<SocketAddr>,
    /// The bearer token file, created if it is missing [default: token in the guard's state directory]
    #[arg(long, value_name = "FILE", requires = "listen")]
    token_file: Option<PathBuf>,
}

#[derive(Args)]
pub struct LockServer {
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// Lock only the tool with this name; repeatable [default: all]
    #[arg(long, value_name = "NAME")]
    tool: Vec<String>,
    /// Lock the server's prompts too
    #[arg(long)]
    prompts: bool,
    /// Lock the server's resources too
    #[arg(long)]
    resources: bool,
    /// Allow the server to send the client roots, sampling or elicitation requests
    #[arg(long, value_name = "KIND")]
    allow_request: Vec<ServerRequest>,
    /// Allow URLs in arguments only on these domains, like example.com or *.example.com
    #[arg(long)]
    domain: Vec<String>,
    /// The server's command
    #[arg(last = true, required = true)]
    server: Vec<String>,
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<Outcome, Failure> {
        match self {
            Self::Serve(serve) => serve.run(context.console).await,
            Self::Lock(lock) => lock.run(context.console).await,
            Self::Proxy { lock, untrusted_text, server } => {
                let (lock, untrusted_text) =
                    (Lock::read(&lock)?, untrusted_text.unwrap_or_else(UntrustedTextStore::get_default_path));
                // Each message passes through several tasks, and a cross-thread wakeup costs more than a task does.
                let single_thread_runtime = runtime::Builder::new_current_thread().enable_all().build();
                let single_thread_runtime =
                    single_thread_runtime.map_err(|error| Failure::unknown("ProxyNotStarted", error))?;
                task::block_in_place(|| {
                    exit_process(single_thread_runtime.block_on(run_proxy(lock, &server, &untrusted_text)))
                })
            }
        }
    }
}

/// Exits without printing a result, because stdout is reserved for MCP messages.
fn exit_process(result: Result<(), Failure>) -> ! {
    let failure = result.err().inspect(|failure| Secrets::default().log_line(&format!("error: {failure}")));
    process::exit(failure.map_or(0, |failure| failure.status as i32))
}

impl Serve {
    async fn run(self, console: Console) -> Result<Outcome, Failure> {
        let desk = self.desk.as_deref().map(Desk::open).transpose()?;
        let config = (self.config.config.is_some() || desk.is_none()).then(|| self.config.read()).transpose()?;
        let state_directory = config.as_ref().map_or_else(get_home_directory, |config| config.state_directory().into());
        let server = Server::open(config, desk, Arc::new(tranchelock_work::pack_work)).await?;
        let mut http = None;
        if let Some(address) = self.listen {
            let token_file = self.token_file.unwrap_or_else(|| state_directory.join("token"));
            let (url, token_file) = (
                http.insert(HttpListener::bind(address, &token_file).await?).format_url(),
                token_file.to_string_lossy(),
            );
            let text =
                format!("Serving {url}. Callers send `Authorization: Bearer TOKEN`, with the token in {token_file}.");
            let _ = console.report_result(Ok(Outcome::new(json!({ "url": url, "token_file": token_file }), text)));
        }
        exit_process(server.serve(http).await)
    }
}

impl LockServer {
    async fn run(self, console: Console) -> Result<Outcome, Failure> {
        let scope = Scope {
            tools: self.tool,
            prompts: self.prompts,
            resources: self.resources,
            server_requests: self.allow_request,
            domains: self.domain,
        };
        let (lock, output) = (Lock::from_server(&self.server, scope).await?, self.output.display());
        if self.output.exists() {
            let changes = lock.list_changes_from(&Lock::read(&self.output)?);
            if !changes.is_empty() {
                console.require_confirmation(&format!(
                    "New or changed since {output} was written: {}.",
                    changes.join(", ")
                ))?;
            }
        }
        lock.write(&self.output)?;
        let tools: Vec<&str> = lock.offer.tools.iter().map(|tool| tool.name.as_ref()).collect();
        let text = format!(
            "Locked {}.\nReview {output} before use: the model trusts every description in it.",
            tools.join(", ")
        );
        Ok(Outcome::new(json!({ "output": output.to_string(), "tools": tools }), text))
    }
}

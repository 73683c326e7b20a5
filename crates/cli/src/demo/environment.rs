//! A temporary local network, oracle and directory in which the demo runs the installed binaries.

use std::{
    env,
    path::PathBuf,
    process::{Output, Stdio},
};

use serde_json::Value;
use solana_pubkey::Pubkey;
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};
use tranchelock_console::Console;
use tranchelock_rpc::Signer;
use tranchelock_sdk::{
    Chain,
    asset::{fetch_asset, read_balance},
};
use tranchelock_types::{Asset, Failure, Status};

pub struct DemoEnvironment {
    pub oracle: Pubkey,
    pub oracle_url: String,
    pub mint: String,
    console: Console,
    chain: Chain,
    token: Asset,
    // Fields drop in declaration order, so the servers are killed before their directory is deleted.
    _servers: [Child; 2],
    launcher: ProcessLauncher,
}

pub struct Actor {
    pub name: &'static str,
    pub address: Pubkey,
}

struct ProcessLauncher {
    binary_directory: PathBuf,
    directory: TempDir,
    rpc_url: String,
}

impl DemoEnvironment {
    pub async fn start(console: Console) -> Result<Self, Failure> {
        let binary_directory = env::current_exe().map_err(build_demo_error)?.with_file_name("");
        let mut launcher = ProcessLauncher {
            binary_directory,
            directory: tempfile::tempdir().map_err(build_demo_error)?,
            rpc_url: String::new(),
        };

        let (localnet, localnet_info) = launcher.start_server("tranchelock-localnet", "--port 0").await?;
        launcher.rpc_url = get_string(&localnet_info["rpc_url"]);
        let oracle = Signer::create_key_file(&launcher.directory.path().join("oracle.json"))?.address();
        let serve_arguments = "serve --data oracle --keypair oracle.json --listen 127.0.0.1:0 --fail-interval 500ms";
        let (oracle_process, oracle_info) = launcher.start_server("tranchelock-oracle", serve_arguments).await?;

        let (chain, mint) = (Chain::new(&launcher.rpc_url, tranche_lock::ID)?, get_string(&localnet_info["mint"]));
        let (token, oracle_url) = (fetch_asset(&chain, &mint).await?, get_string(&oracle_info["url"]));
        console.print_progress(&format!(
            "A local Solana network runs at {}, and an oracle at {oracle_url}.",
            launcher.rpc_url
        ));
        Ok(Self { oracle, oracle_url, mint, console, chain, token, _servers: [localnet, oracle_process], launcher })
    }

    /// Generates a key file for `name`. If `is_funded`, the key receives SOL and 1000 tokens.
    pub async fn create_actor(&self, name: &'static str, is_funded: bool) -> Result<Actor, Failure> {
        let address = Signer::create_key_file(&self.resolve_path(&format!("{name}.json")))?.address();
        if is_funded {
            self.run_localnet(&format!("fund {address}")).await?;
        }
        Ok(Actor { name, address })
    }

    pub fn resolve_path(&self, name: &str) -> PathBuf {
        self.launcher.directory.path().join(name)
    }

    pub fn write_file(&self, name: &str, contents: &str) -> Result<(), Failure> {
        std::fs::write(self.resolve_path(name), contents).map_err(build_demo_error)
    }

    pub fn print_heading(&self, title: &str) {
        self.console.print_progress(&format!("\n{title}"));
    }

    pub fn print_line(&self, line: &str) {
        self.console.print_progress(&format!("    {line}"));
    }

    /// Runs `tranchelock` as `actor`, and returns its JSON output. A nonzero exit status is an error.
    pub async fn run_command(&self, actor: &Actor, arguments: &str) -> Result<Value, Failure> {
        parse_output(&self.run_cli(actor, arguments).await?, true)
    }

    /// Runs a command that must fail with `expected_outcome` as its error code or verdict.
    pub async fn run_command_expecting_rejection(
        &self,
        actor: &Actor,
        arguments: &str,
        expected_outcome: &str,
    ) -> Result<Value, Failure> {
        let response = parse_output(&self.run_cli(actor, arguments).await?, false)?;
        if response["error"]["code"] != expected_outcome && response["verdict"] != expected_outcome {
            return Err(build_demo_error(format!("`{arguments}` returned {response}; expected {expected_outcome}")));
        }
        if let Some(message) = response["error"]["message"].as_str() {
            self.print_line(&format!("rejected: {message}"));
        }
        Ok(response)
    }

    /// Fetches, prints and returns the token balances of `holders` and `vault`.
    pub async fn report_balances(&self, holders: &[&Actor], vault: Option<&str>) -> Result<Value, Failure> {
        let mut accounts = Vec::from_iter(
            holders.iter().map(|holder| (holder.name, self.token.derive_account_address(&holder.address))),
        );
        let vault = vault.map(|vault| vault.parse().map_err(build_demo_error)).transpose()?;
        accounts.extend(vault.map(|vault| ("vault", self.chain.program.derive_vault_tokens_address(&vault))));
        let (names, addresses): (Vec<_>, Vec<_>) = accounts.into_iter().unzip();
        let amounts = self.chain.rpc.fetch_snapshot(&addresses).await?.accounts.into_iter();
        let amounts = amounts.map(|account| self.token.format_decimal(read_balance(&self.token, account.as_ref())));
        let balances = Vec::from_iter(names.into_iter().zip(amounts));
        let formatted_balances = Vec::from_iter(balances.iter().map(|(name, balance)| format!("{name} {balance}")));
        self.print_line(&format!("on chain: {}", formatted_balances.join(" | ")));
        Ok(balances.into_iter().collect())
    }

    pub async fn advance_clock(&self, duration: &str) -> Result<(), Failure> {
        self.console.print_progress(&format!("  $ tranchelock-localnet warp {duration}"));
        self.run_localnet(&format!("warp {duration}")).await
    }

    async fn run_localnet(&self, arguments: &str) -> Result<(), Failure> {
        parse_output(&capture_output(self.launcher.build_command("tranchelock-localnet", arguments)).await?, true)
            .map(drop)
    }

    async fn run_cli(&self, actor: &Actor, arguments: &str) -> Result<Output, Failure> {
        self.console.print_progress(&format!("  {}$ tranchelock {arguments}", actor.name));
        let mut command =
            self.launcher.build_command("tranchelock", &format!("{arguments} --yes --keypair {}.json", actor.name));
        command.env("TRANCHELOCK_HOME", self.resolve_path(&format!("{}-home", actor.name)));
        capture_output(command).await
    }
}

impl ProcessLauncher {
    /// `arguments` is split on spaces, so no argument may contain one.
    fn build_command(&self, binary: &str, arguments: &str) -> Command {
        let mut command = Command::new(self.binary_directory.join(binary));
        command.args(arguments.split(' ')).arg("--json").current_dir(self.directory.path());
        // The user's cluster, program id and database settings must not affect the demo.
        for (name, _) in env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("TRANCHELOCK_")) {
            command.env_remove(name);
        }
        command.env("XDG_CACHE_HOME", self.directory.path().join("cache"));
        command.env("TRANCHELOCK_URL", &self.rpc_url).stdin(Stdio::null()).kill_on_drop(true);
        command
    }

    async fn start_server(&self, binary: &str, arguments: &str) -> Result<(Child, Value), Failure> {
        let mut command = self.build_command(binary, arguments);
        let mut server =
            command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().map_err(|_| build_spawn_error(&command))?;
        let mut line = String::new();
        if let Some(output) = server.stdout.as_mut() {
            BufReader::new(output).read_line(&mut line).await.map_err(build_demo_error)?;
        }
        let startup_info: Value = serde_json::from_str(&line)
            .map_err(|_| build_demo_error(format!("{binary} printed no JSON startup line")))?;
        startup_info["error"]["message"].as_str().map_or(Ok(()), |message| Err(build_demo_error(message)))?;
        Ok((server, startup_info))
    }
}

async fn capture_output(mut command: Command) -> Result<Output, Failure> {
    command.output().await.map_err(|_| build_spawn_error(&command))
}

fn parse_output(output: &Output, should_succeed: bool) -> Result<Value, Failure> {
    let expected = if should_succeed { 0 } else { Status::Refused as i32 };
    if output.status.code() != Some(expected) {
        let stderr = String::from_utf8_lossy(&output.stderr);
        return Err(build_demo_error(format!(
            "command ended with {}; expected exit status {expected}.\n{}",
            output.status,
            stderr.trim()
        )));
    }
    serde_json::from_slice(&output.stdout).map_err(build_demo_error)
}

pub fn get_string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn build_spawn_error(command: &Command) -> Failure {
    let path = command.as_std().get_program();
    build_demo_error(format!("cannot execute {}; install all three binaries in the same directory", path.display()))
}

pub fn build_demo_error(reason: impl std::fmt::Display) -> Failure {
    Failure::unknown("DemoFailed", format!("The demo failed: {reason}"))
}

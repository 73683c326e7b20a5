use std::{
    fs::{self, File},
    process::Command,
    time::Duration,
};

use ed25519_dalek::{Signer as _, SigningKey};
use serde_json::{Value, json};
use solana_pubkey::Pubkey;
use sqlx::{AssertSqlSafe, Connection, SqliteConnection};
use tempfile::TempDir;
use tranchelock_audit::{Seal, Store};
use tranchelock_e2e::{ChildGuard, CommandOutput, Localnet, User, get_binary_path, run_command, wait_until};
use tranchelock_http::get_tls_config;
use tranchelock_rpc::Signer;

pub const SUPPLIER: &str = "9WzDXwBbmkg8ZTbNMqUxvQRAyrZzDsGYdLVL9zYtAWWM";
pub const UNKNOWN_PAYEE: &str = "7xKXtg2CW87d97TXJSDpbD5jBkheTqA83TZRuJosgAsU";
pub const SOL: u64 = 1_000_000_000;

#[track_caller]
pub fn wait_until_true(mut condition: impl FnMut() -> bool) {
    wait_until("`condition` to return true", || condition().then_some(()));
}

pub fn build_invoice(id: &str, to: impl ToString, amount: &str) -> Value {
    json!({ "id": id, "to": to.to_string(), "amount": amount })
}

fn run_in_transaction(path: &str, operation: impl AsyncFnOnce(&mut SqliteConnection)) {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let mut database = SqliteConnection::connect(&format!("sqlite:{path}?mode=rwc")).await.unwrap();
        let mut transaction = database.begin().await.unwrap();
        operation(&mut transaction).await;
        transaction.commit().await.unwrap();
        database.close().await.unwrap();
    });
}

/// Appends a well-formed entry to the log at `path` without sealing it, which requires no key.
pub fn append_unsealed_entry(path: &str) {
    run_in_transaction(path, async |database| {
        tranchelock_audit::append_entry(database, "review", &json!({ "review": "approved" })).await.unwrap();
    });
}

/// A working directory that is also its user's `TRANCHELOCK_HOME`.
pub struct HomeDirectory(TempDir);

impl HomeDirectory {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// Configures standalone gate 1 with `rules` and an intent for [`SUPPLIER`] of up to 10 USDC per payment and 100
    /// per day.
    pub fn with_standalone_guard(self, rules: &str) -> Self {
        self.run_cli(&["guard", "init", "--asset", "USDC"]).assert_success();
        let intent = format!("[[intents]]\nname = 'a'\npayee = '{SUPPLIER}'\nmax_amount = '10'\nper_day = '100'\n");
        self.write_file("guard.toml", &format!("{rules}\n{}{intent}", self.read_file("guard.toml")));
        self
    }

    /// Configures only the tranche vault tools, with `work` in the localnet's directory as the `submissions` root.
    pub fn create_for_earning(net: &Localnet, agent: &User) -> Self {
        let (home, tools) = (Self::new(), "['get_tranche_vault', 'submit_work', 'release_tranche']");
        let (url, key, work) = (&net.url, agent.key_file.display(), net.get_directory().join("work"));
        home.write_file(
            "guard.toml",
            &format!("url = '{url}'\nkey = '{key}'\nlive = true\ntools = {tools}\nsubmissions = '{}'", work.display()),
        );
        home
    }

    pub fn resolve_path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    pub fn write_file(&self, name: &str, text: &str) {
        fs::write(self.resolve_path(name), text).unwrap();
    }

    pub fn read_file(&self, name: &str) -> String {
        fs::read_to_string(self.resolve_path(name)).unwrap_or_default()
    }

    /// Replaces `old` with `new` in `guard.toml`.
    pub fn edit_config(&self, old: &str, new: &str) {
        let config = self.read_file("guard.toml");
        assert!(config.contains(old), "expected {old:?} in guard.toml: {config}");
        self.write_file("guard.toml", &config.replace(old, new));
    }

    pub fn configure_command(&self, mut command: Command) -> Command {
        command.current_dir(&self.0).env("TRANCHELOCK_HOME", self.0.path());
        command.env_remove("TRANCHELOCK_URL").env_remove("TRANCHELOCK_PROGRAM_ID");
        command
    }

    pub fn build_command(&self, arguments: &[&str]) -> Command {
        let mut command = self.configure_command(Command::new(get_binary_path("tranchelock")));
        command.arg("--json").args(arguments);
        command
    }

    pub fn run_cli(&self, arguments: &[&str]) -> CommandOutput {
        run_command(&mut self.build_command(arguments))
    }

    /// Runs `guard check` with `input` on stdin, and returns its exit status and JSON output.
    pub fn run_guard_check(&self, options: &[&str], input: &str) -> (i32, Value) {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, input).unwrap();
        let output =
            self.build_command(&["guard", "check"]).args(options).stdin(file.reopen().unwrap()).output().unwrap();
        (output.status.code().unwrap(), serde_json::from_slice(&output.stdout).unwrap())
    }

    pub fn check_payment(&self, id: &str, to: &str, amount: &str) -> Value {
        self.run_guard_check(&[], &build_invoice(id, to, amount).to_string()).1
    }

    /// Returns the entries of the guard's audit log.
    pub fn export_entries(&self) -> Vec<Value> {
        let _ = fs::remove_file(self.resolve_path("entries.json"));
        self.run_cli(&["audit", "export", "--output", "entries.json"]).assert_success();
        serde_json::from_str::<Value>(&self.read_file("entries.json")).unwrap()["entries"].as_array().unwrap().clone()
    }

    pub fn execute_sql(&self, name: &str, statement: &str) {
        run_in_transaction(&self.resolve_path(name), async |database| {
            sqlx::raw_sql(AssertSqlSafe(statement)).execute(database).await.unwrap();
        });
    }

    /// Writes `entries` to a new log sealed with `key`, and returns its path.
    pub fn forge_log(&self, key: &SigningKey, entries: &[Value]) -> String {
        let path = self.resolve_path(&format!("{}.db", Signer::generate().address()));
        run_in_transaction(&path, async |database| {
            tranchelock_audit::create_tables(database).await.unwrap();
            for entry in entries {
                tranchelock_audit::append_entry(database, entry["kind"].as_str().unwrap(), &entry["body"])
                    .await
                    .unwrap();
            }
            let position = database.read_head().await.unwrap().position;
            let signature = key.sign(&position.build_seal_message()).to_bytes();
            database.save_seal(&Seal::new(position, key.verifying_key().to_bytes(), signature)).await.unwrap();
        });
        path
    }

    /// Starts `mcp serve` over HTTP.
    pub fn start_http_server(&self) -> (ChildGuard, Endpoint) {
        self.start_http_server_with_options(&[])
    }

    pub fn start_http_server_with_options(&self, options: &[&str]) -> (ChildGuard, Endpoint) {
        let log = File::options().create(true).append(true).open(self.resolve_path("log")).unwrap();
        let (server, startup_info) = ChildGuard::start(
            self.build_command(&["mcp", "serve", "--listen", "127.0.0.1:0"]).args(options).stderr(log),
        );
        let token =
            fs::read_to_string(startup_info["token_file"].as_str().expect("mcp serve printed no token_file")).unwrap();
        let http = reqwest::blocking::Client::builder().tls_backend_preconfigured(get_tls_config()).build().unwrap();
        (server, Endpoint { url: startup_info["url"].as_str().unwrap().to_owned(), token, http })
    }
}

/// A raw HTTP client for MCP, for tests that start many servers or send invalid requests.
pub struct Endpoint {
    pub url: String,
    pub token: String,
    http: reqwest::blocking::Client,
}

impl Endpoint {
    pub fn build_request(&self, name: &str, arguments: Value) -> reqwest::blocking::RequestBuilder {
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": name, "arguments": arguments } });
        let request = self.http.post(&self.url).header("Accept", "application/json, text/event-stream");
        request.timeout(Duration::from_secs(300)).json(&call)
    }

    /// Returns `None` if the server exits before it responds.
    pub fn try_call_tool(&self, name: &str, arguments: Value) -> Option<Value> {
        let response: Value = self.build_request(name, arguments).bearer_auth(&self.token).send().ok()?.json().ok()?;
        Some(response["result"]["structuredContent"].clone())
    }

    pub fn call_tool(&self, name: &str, arguments: Value) -> Value {
        self.try_call_tool(name, arguments).unwrap()
    }
}

/// A localnet with an owner and an agent, shared by multiple wallets.
pub struct Actors {
    pub net: Localnet,
    pub owner: User,
    pub agent: User,
}

/// A spend vault with a live guard and two allowlisted payees. The default deposit is 10, `per_payment_cap` is 1,
/// `daily_cap` is 3 and `approval_threshold` is 0.5.
pub struct Wallet<'a> {
    pub actors: &'a Actors,
    pub home: HomeDirectory,
    pub vault: String,
    pub supplier: Pubkey,
    pub second_payee: Pubkey,
}

impl Actors {
    pub fn start() -> Self {
        let net = Localnet::start();
        Self { owner: net.create_funded_user(), agent: net.create_funded_user(), net }
    }

    pub fn create_wallet(&self) -> Wallet<'_> {
        self.create_wallet_with_deposit("SOL", "10")
    }

    pub fn create_wallet_with_deposit(&self, asset: &str, deposit: &str) -> Wallet<'_> {
        let (home, [supplier, second_payee]) = (HomeDirectory::new(), [(); 2].map(|()| Signer::generate().address()));
        let policy = format!(
            "agent = '{}'\nasset = '{asset}'\ndeposit = '{deposit}'\nexpires = '90d'\nper_payment_cap = '1'\ndaily_cap = '3'\n\
             weekly_cap = '5'\napproval_threshold = '0.5'\nallowlist = ['{supplier}', '{second_payee}']\n",
            self.agent.address
        );
        home.write_file("policy.toml", &policy);
        let created = self.owner.run_cli(&["spend", "create", &home.resolve_path("policy.toml")]).assert_success();
        let (vault, key) = (created["vault"].as_str().unwrap().to_owned(), self.agent.key_file.to_str().unwrap());
        home.run_cli(&["guard", "init", &vault, "--keypair", key, "--url", &self.net.url]).assert_success();
        home.edit_config("live = false", "live = true");
        Wallet { actors: self, home, vault, supplier, second_payee }
    }
}

impl Wallet<'_> {
    /// Adds `per_day` to each intent, so that repeated payments are not held as `split_payment`.
    pub fn with_recurring_intents(self) -> Self {
        self.home.edit_config("\nmax_amount", "\nper_day = '3'\nmax_amount");
        self
    }

    pub fn fetch_supplier_balance(&self) -> u64 {
        self.actors.net.fetch_lamports(&self.supplier)
    }

    pub fn fetch_vault_balance(&self) -> u64 {
        self.actors.net.fetch_lamports(&self.vault.parse().unwrap())
    }

    /// Runs `tranchelock spend` with `command`, the vault's address and `arguments`, signed by the owner.
    pub fn run_as_owner(&self, command: &str, arguments: &[&str]) -> CommandOutput {
        self.actors.owner.run_cli(&[&["spend", command, &self.vault], arguments].concat())
    }
}

/// Joins the status or decision, error code, blocker codes and signal names of `response` with spaces.
pub fn summarize_response(response: &Value) -> String {
    let list_fields =
        |list: &str, field: &'static str| response[list].as_array().into_iter().flatten().map(move |item| &item[field]);
    let status_and_code = [response.get("status").unwrap_or(&response["decision"]), &response["error"]["code"]];
    let words =
        status_and_code.into_iter().chain(list_fields("blockers", "code")).chain(list_fields("signals", "name"));
    words.filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
}

//! An oracle service fixture, and helpers that create suites and vaults for it.

use std::{
    fs::{self, File},
    path::PathBuf,
    process::Command,
};

use serde_json::Value;
use solana_pubkey::Pubkey;

use crate::{Api, ChildGuard, Localnet, Postgres, User, port::Port, run_command};

/// A script that passes the suite from [`Localnet::create_suite`].
pub const CORRECT_SCRIPT: &str = "read a b; echo $((a + b))\n";
/// A script that fails the suite from [`Localnet::create_suite`].
pub const INCORRECT_SCRIPT: &str = "read a b; echo $((a - b))\n";

/// Runs `tranchelock-oracle serve` on a reserved port, with a dedicated keypair and data directory.
pub struct Oracle {
    pub url: String,
    pub metrics_url: String,
    pub address: Pubkey,
    pub data_directory: PathBuf,
    /// Provides the oracle's keypair and RPC URL.
    pub operator: User,
    pub server: Option<ChildGuard>,
    port: Port,
}

impl Oracle {
    pub fn start(net: &Localnet) -> Self {
        Self::init(net.create_unfunded_user(), &[]).start_server()
    }

    /// Raises the per-address rate limit, because all benchmark clients share one IP address. Uses PostgreSQL if the
    /// process has the argument `postgres`.
    pub fn start_for_load_test(net: &Localnet) -> (Option<Postgres>, Self) {
        let postgres = std::env::args().any(|argument| argument == "postgres").then(Postgres::start);
        let database_arguments: Vec<_> =
            postgres.iter().flat_map(|postgres| ["--database-url", &postgres.url]).collect();
        let oracle = Self::init(net.create_unfunded_user(), &database_arguments);
        (postgres, oracle.with_setting("quotas.requests_per_minute_per_address", 1_000_000).start_server())
    }

    /// Runs `init` with the additional `arguments`, without starting the server.
    pub fn init(operator: User, arguments: &[&str]) -> Self {
        let oracle = Self::new_uninitialized(operator);
        run_command(oracle.build_command("init").arg("--keypair").arg(&oracle.operator.key_file).args(arguments))
            .assert_success();
        oracle.with_setting("fail_interval", "100ms")
    }

    /// Creates the fixture without initializing its data directory.
    pub fn new_uninitialized(operator: User) -> Self {
        let (address, data_directory) = (operator.address, operator.home.join("oracle data"));
        let port = Port::reserve();
        let url = format!("http://127.0.0.1:{}", port.number);
        Self { url, metrics_url: String::new(), address, data_directory, operator, server: None, port }
    }

    /// Sets the config key `name`, such as `quotas.suite_size`, to `value`. It takes effect at the next start.
    pub fn with_setting(self, name: &str, value: impl Into<toml::Value>) -> Self {
        let path = self.data_directory.join("oracle.toml");
        let mut config: toml::Value = toml::from_str(&fs::read_to_string(&path).unwrap()).unwrap();
        let (tables, key) = name.rsplit_once('.').unwrap_or(("", name));
        let table = tables.split_terminator('.').fold(&mut config, |table, name| &mut table[name]);
        table.as_table_mut().unwrap().insert(key.into(), value.into());
        fs::write(path, toml::to_string(&config).unwrap()).unwrap();
        self
    }

    pub fn start_server(mut self) -> Self {
        self.restart_server();
        self
    }

    /// Kills the server if it runs, and starts it at the same URL.
    pub fn restart_server(&mut self) {
        self.server = None;
        let mut serve = self.build_command("serve");
        serve.args(["--listen", &format!("127.0.0.1:{}", self.port.number)]).stderr(self.open_log_file());
        let (server, startup_info) = ChildGuard::start(&mut serve);
        let get_field = |name: &str| startup_info[name].as_str().unwrap_or_else(|| panic!("{startup_info}")).to_owned();
        (self.url, self.metrics_url, self.server) = (get_field("url"), get_field("metrics_url"), Some(server));
    }

    pub fn create_api_client(&self) -> Api {
        Api::new(&self.url, self.address)
    }

    /// Returns the peak resident set size of the server process, excluding its workers.
    pub fn read_peak_memory_mb(&self) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.server.as_ref().unwrap().0.id())).unwrap();
        let kilobytes = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap();
        kilobytes.parse::<f64>().unwrap() * 1024.0 / 1e6
    }

    /// Returns the PID of the worker that the server supervises, or `None` if none is running.
    pub fn find_embedded_worker_pid(&self) -> Option<u32> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.server.as_ref()?.0.id())).ok()?;
        let children = threads.flatten().filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok());
        let is_worker = |id: &&str| {
            fs::read_to_string(format!("/proc/{id}/cmdline")).is_ok_and(|line| line.contains("--supervised"))
        };
        children.collect::<String>().split_whitespace().find(is_worker)?.parse().ok()
    }

    /// Copies only the config and the storage key, as for a remote worker. The copy has no valid `keypair` or
    /// `rpc_url`.
    pub fn create_remote_worker_config(&self, net: &Localnet) -> Self {
        let remote = Self::init(net.create_unfunded_user(), &[]);
        for name in ["oracle.toml", "storage.key"] {
            fs::copy(self.data_directory.join(name), remote.data_directory.join(name)).unwrap();
        }
        remote.with_setting("keypair", "missing.json").with_setting("rpc_url", "")
    }

    /// Starts a separate `worker` process.
    pub fn start_worker(&self, slots: u16) -> ChildGuard {
        let mut worker = self.build_command("worker");
        ChildGuard::start(worker.args(["--slots", &slots.to_string()]).stderr(self.open_log_file())).0
    }

    /// Builds the `tranchelock-oracle --json` subcommand `name` for this data directory.
    pub fn build_command(&self, name: &str) -> Command {
        let mut command = self.operator.build_command("tranchelock-oracle");
        command.args([name, "--json", "--data"]).arg(&self.data_directory).env_remove("TRANCHELOCK_DATABASE_URL");
        command
    }

    /// Returns the output of the `jobs` command, newest first.
    pub fn list_jobs(&self) -> Vec<Value> {
        run_command(self.build_command("jobs").args(["--limit", "100000"])).assert_success()["jobs"]
            .as_array()
            .unwrap()
            .clone()
    }

    /// Returns the combined log of the server and the workers.
    pub fn read_log(&self) -> String {
        fs::read_to_string(self.operator.home.join("log")).unwrap()
    }

    fn open_log_file(&self) -> File {
        File::options().create(true).append(true).open(self.operator.home.join("log")).unwrap()
    }

    /// Uploads `suites` and creates a 14-day vault with a 1 SOL tranche for each. Returns the vault's address.
    pub fn create_vault(&self, sponsor: &User, agent: &Pubkey, suites: &[&str]) -> String {
        let terms = sponsor.write_terms(agent, &self.address, suites);
        sponsor.run_cli(&["vault", "create", &terms, "--oracle", &self.url]).assert_success()["vault"]
            .as_str()
            .unwrap()
            .into()
    }
}

impl User {
    /// Writes a terms file with a 1 SOL tranche for each of `suites`, and returns its path.
    pub fn write_terms(&self, agent: &Pubkey, oracle: &Pubkey, suites: &[&str]) -> String {
        let mut terms = format!("agent = '{agent}'\noracle = '{oracle}'\nasset = 'SOL'\nexpires = '14d'\n");
        terms.extend(suites.iter().map(|suite| format!("[[milestones]]\namount = '1'\nsuite = '{suite}'\n")));
        let path = self.home.join("terms.toml");
        fs::write(&path, terms).unwrap();
        path.to_str().unwrap().into()
    }
}

impl Localnet {
    /// Creates and packs an integer addition suite in the directory `name`. `settings` is appended to `suite.toml`.
    pub fn create_suite(&self, name: &str, settings: &str) -> String {
        self.write_file(
            &format!("{name}/suite.toml"),
            format!("runner = 'cases'\nrun = ['sh', 'main.sh']\n{settings}"),
        );
        self.write_file(&format!("{name}/tests/private-case.in"), "7000001 600002\n");
        self.write_file(&format!("{name}/tests/private-case.out"), "7600003\n");
        self.write_file(&format!("{name}/public/README.md"), "Add the two numbers on stdin.\n");
        self.write_file(&format!("{name}/reference/main.sh"), CORRECT_SCRIPT);
        self.pack_suite(name)
    }

    /// Packs the suite in the directory `name`, and returns the archive's path.
    pub fn pack_suite(&self, name: &str) -> String {
        let directory = self.get_directory().join(name).to_str().unwrap().to_owned();
        let file = format!("{directory}.tar");
        self.create_unfunded_user().run_cli(&["suite", "pack", &directory, "--output", &file]).assert_success();
        file
    }

    /// Writes `script` as a submission for [`Self::create_suite`] in the directory `name`, and returns the directory's
    /// path.
    pub fn write_submission(&self, name: &str, script: &str) -> String {
        self.write_file(&format!("{name}/main.sh"), script).trim_end_matches("/main.sh").into()
    }
}

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicUsize, Ordering},
};

use serde_json::{Value, json};
use solana_instruction::Instruction;
use solana_message::Message;
use solana_pubkey::Pubkey;
use solana_signature::Signature;
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tranchelock_rpc::{Result, SignedTransaction, Signer};
use tranchelock_sdk::{
    Chain,
    asset::{fetch_asset, fetch_balance},
};
use tranchelock_types::Asset;

use crate::{ChildGuard, CommandOutput, get_binary_path, run_command};

/// A localnet process and a temporary directory for one test. It owns a Tokio runtime, so use it from a synchronous
/// `#[test]`.
pub struct Localnet {
    pub url: String,
    pub chain: Chain,
    /// The localnet's test token asset.
    pub token: Asset,
    pub mint: Pubkey,
    runtime: Runtime,
    directory: TempDir,
    user_count: AtomicUsize,
    _node: ChildGuard,
}

/// A test user with a dedicated keypair and home directory.
#[derive(Clone)]
pub struct User {
    pub address: Pubkey,
    pub signer: Signer,
    pub key_file: PathBuf,
    pub home: PathBuf,
    /// The RPC URL for this user's commands.
    pub url: String,
}

impl Localnet {
    pub fn start() -> Self {
        let (node, startup_info) =
            ChildGuard::start(Command::new(get_binary_path("tranchelock-localnet")).args(["--port", "0"]));
        let (url, mint) =
            (startup_info["rpc_url"].as_str().unwrap().to_owned(), startup_info["mint"].as_str().unwrap());
        let (runtime, chain) = (Runtime::new().unwrap(), Chain::new(&url, tranche_lock::ID).unwrap());
        let token = runtime.block_on(fetch_asset(&chain, mint)).unwrap();
        let (mint, directory) = (mint.parse().unwrap(), tempfile::tempdir().unwrap());
        Self { url, chain, token, mint, runtime, directory, user_count: AtomicUsize::new(0), _node: node }
    }

    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.runtime.block_on(future)
    }

    pub fn get_directory(&self) -> &Path {
        self.directory.path()
    }

    /// Writes `contents` to `name` in the temporary directory, and returns the file's path.
    pub fn write_file(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let path = self.get_directory().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path.to_str().unwrap().to_owned()
    }

    /// Creates a user with 100 SOL and 1000 test tokens.
    pub fn create_funded_user(&self) -> User {
        let user = self.create_unfunded_user();
        self.fund_address(&user.address);
        user
    }

    pub fn fund_address(&self, address: &Pubkey) {
        self.run_localnet_command(&["fund", &address.to_string()]);
    }

    /// Signs and sends `instructions` without the CLI's preflight simulation.
    pub fn send_unchecked_transaction(&self, instructions: &[Instruction], signer: &Signer) -> Result<Signature> {
        self.block_on(async {
            let latest_blockhash: Value = self.chain.rpc.call_rpc("getLatestBlockhash", json!([])).await?;
            let blockhash = latest_blockhash["value"]["blockhash"].as_str().unwrap().parse().unwrap();
            let message = Message::new_with_blockhash(instructions, Some(&signer.address()), &blockhash).serialize();
            let transaction_bytes = [&[1], signer.sign(&message).await?.as_ref(), &message].concat();
            self.chain
                .rpc
                .broadcast_transaction(&SignedTransaction::from_bytes(&transaction_bytes, None).unwrap())
                .await
        })
    }

    pub fn create_unfunded_user(&self) -> User {
        let home = self.get_directory().join(format!("user-{}", self.user_count.fetch_add(1, Ordering::Relaxed)));
        let key_file = home.join("key.json");
        let signer = Signer::create_key_file(&key_file).unwrap();
        User { address: signer.address(), signer, key_file, home, url: self.url.clone() }
    }

    /// Advances the cluster's clock by `duration`, such as `14d`.
    pub fn advance_clock(&self, duration: &str) {
        self.run_localnet_command(&["warp", duration]);
    }

    pub fn fetch_lamports(&self, wallet: &Pubkey) -> u64 {
        self.fetch_balance(&Asset::SOL, wallet)
    }

    pub fn fetch_token_balance(&self, wallet: &Pubkey) -> u64 {
        self.fetch_balance(&self.token, wallet)
    }

    pub fn fetch_balance(&self, asset: &Asset, wallet: &Pubkey) -> u64 {
        self.block_on(fetch_balance(&self.chain, asset, wallet)).unwrap()
    }

    fn run_localnet_command(&self, arguments: &[&str]) {
        run_command(
            Command::new(get_binary_path("tranchelock-localnet")).args(arguments).args(["--json", "--url", &self.url]),
        )
        .assert_success();
    }
}

impl User {
    /// Returns a copy of this user whose commands use the RPC node at `url`.
    pub fn with_rpc_url(&self, url: &str) -> Self {
        Self { url: url.to_owned(), ..self.clone() }
    }

    /// Builds a command for the binary `name` with this user's environment and no arguments.
    pub fn build_command(&self, name: &str) -> Command {
        let mut command = Command::new(get_binary_path(name));
        command
            .env("TRANCHELOCK_HOME", &self.home)
            .env("XDG_CACHE_HOME", self.home.join("cache"))
            .env("TRANCHELOCK_URL", &self.url)
            .env_remove("TRANCHELOCK_PROGRAM_ID");
        command
    }

    /// Runs `tranchelock --json --yes` with this user's keypair and `arguments`.
    pub fn run_cli(&self, arguments: &[&str]) -> CommandOutput {
        run_command(
            self.build_command("tranchelock")
                .args(["--json", "--yes", "--keypair"])
                .arg(&self.key_file)
                .args(arguments),
        )
    }
}

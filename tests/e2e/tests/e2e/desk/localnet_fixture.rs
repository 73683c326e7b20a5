//! A localnet fixture with an owner, a desk config and a payee.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use solana_pubkey::Pubkey;
use tranchelock_e2e::{CommandOutput, Localnet, User};
use tranchelock_rpc::Signer;

pub struct DeskFixture {
    pub net: Localnet,
    pub owner: User,
    pub payee: Pubkey,
    pub config: Value,
}

pub fn generate_address() -> String {
    Signer::generate().address().to_string()
}

pub fn get_unsigned_transaction(response: &Value) -> &str {
    response["unsigned_transaction_base64"].as_str().unwrap()
}

pub fn wait_until<T>(mut poll: impl FnMut() -> Option<T>) -> T {
    let start_time = Instant::now();
    loop {
        if let Some(value) = poll() {
            return value;
        }
        assert!(start_time.elapsed() < Duration::from_secs(300), "`poll` returned None for 300 s");
        sleep(Duration::from_millis(500));
    }
}

impl DeskFixture {
    pub fn start() -> Self {
        let net = Localnet::start();
        let (owner, payee) = (net.create_funded_user(), Signer::generate().address());
        let config = json!({
            "rpc_url": net.url,
            "allow_loopback_http": true,
            "allow_recipients": payee.to_string(),
            "caps": format!("SOL:2:9,{}:25:6", net.mint),
        });
        Self { net, owner, payee, config }
    }

    pub fn write_config_file(&self) -> String {
        self.net.write_file("desk.toml", toml::to_string(&self.config).unwrap())
    }

    /// Runs `tranchelock desk` with the owner's keypair and the desk config.
    pub fn run_desk(&self, arguments: &[&str]) -> CommandOutput {
        self.owner.run_cli(&[&["desk"], arguments, &["--config", &self.write_config_file()]].concat())
    }

    /// Configures a durable nonce, so that transfers do not expire on a slow machine.
    pub fn with_nonce(mut self) -> Self {
        self.config["nonce_account"] = self.run_desk(&["nonce", "--create"]).assert_success()["account"].clone();
        self
    }

    pub fn build_transfer(&self, amount: &str, extra_arguments: &[&str]) -> CommandOutput {
        let (sender, recipient) = (self.owner.address.to_string(), self.payee.to_string());
        self.run_desk(
            &[&["build", "--sender", &sender, "--recipient", &recipient, "--amount", amount], extra_arguments].concat(),
        )
    }

    pub fn sign_transfer(&self, build_output: &Value) -> CommandOutput {
        self.run_desk(&["sign", get_unsigned_transaction(build_output)])
    }

    /// Repeats `desk watch` until all transactions for `reference` are finalized, and returns the last output.
    pub fn watch_payment(&self, reference: &str, amount: &str, mint: &str) -> CommandOutput {
        let payee = self.payee.to_string();
        let invoice = ["--reference", reference, "--recipient", &payee, "--expected-amount", amount, "--mint", mint];
        let run_watch = || self.run_desk(&[&["watch"][..], &invoice].concat());
        wait_until(|| Some(run_watch()).filter(|output| !output.stdout.contains("not finalized yet")))
    }
}

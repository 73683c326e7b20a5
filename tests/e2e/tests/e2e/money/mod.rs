//! Tests the `vault`, `release` and `spend` commands against localnet.

mod input;
mod sending;
mod spend;
mod vault;

use std::process::Command;

use serde_json::Value;
use solana_pubkey::Pubkey;
use tranchelock_e2e::{CommandOutput, Localnet, User, run_command};
use tranchelock_sdk::tranche::{Proof, fetch_tranche_vault};

const SOL: u64 = 1_000_000_000;
const TOKEN: u64 = 1_000_000;

fn to_owned_string(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

/// The three parties of a tranche vault.
struct TrancheParties<'a> {
    net: &'a Localnet,
    sponsor: User,
    agent: User,
    oracle: User,
}

impl<'a> TrancheParties<'a> {
    fn new(net: &'a Localnet) -> Self {
        Self {
            net,
            sponsor: net.create_funded_user(),
            agent: net.create_funded_user(),
            oracle: net.create_unfunded_user(),
        }
    }

    fn format_terms(&self, asset: &str, amounts: &[&str]) -> String {
        let (agent, oracle) = (self.agent.address, self.oracle.address);
        let milestones = amounts
            .iter()
            .map(|amount| format!("\n[[milestones]]\namount = \"{amount}\"\nspec_hash = \"{}\"\n", "ab".repeat(32)));
        format!("agent = \"{agent}\"\noracle = \"{oracle}\"\nasset = \"{asset}\"\nexpires = \"14d\"\n")
            + &milestones.collect::<String>()
    }

    fn create_vault(&self, terms: &str) -> String {
        to_owned_string(
            &self.sponsor.run_cli(&["vault", "create", &self.net.write_file("terms.toml", terms)]).assert_success()["vault"],
        )
    }

    /// Writes a proof signed by `signer` for the next milestone of `vault`, and returns the file's path.
    fn write_proof(&self, vault: &str, signer: &User) -> String {
        let vault_account = self.net.block_on(fetch_tranche_vault(&self.net.chain, &vault.parse().unwrap())).unwrap();
        let payload = vault_account
            .state
            .build_release_payload(
                &vault_account.address,
                vault_account.state.released_count,
                [7; 32],
                vault_account.unix_time,
            )
            .unwrap();
        let signature = self.net.block_on(signer.signer.sign(&payload.to_bytes())).unwrap();
        let proof = Proof { payload, signature, oracle: signer.address };
        self.net.write_file(&format!("proof-{signature}.json"), serde_json::to_string(&proof).unwrap())
    }
}

/// A spend vault with its owner, agent and payee.
struct SpendVaultFixture<'a> {
    net: &'a Localnet,
    owner: User,
    agent: User,
    payee: Pubkey,
    vault: String,
}

impl<'a> SpendVaultFixture<'a> {
    fn create(net: &'a Localnet, asset: &str) -> Self {
        let (owner, agent, payee) =
            (net.create_funded_user(), net.create_funded_user(), net.create_unfunded_user().address);
        let mut fixture = Self { net, owner, agent, payee, vault: String::new() };
        let policy = net.write_file("policy.toml", fixture.format_policy(asset, &[]));
        fixture.vault =
            to_owned_string(&fixture.owner.run_cli(&["spend", "create", &policy]).assert_success()["vault"]);
        fixture
    }

    fn format_policy(&self, asset: &str, extra_payees: &[Pubkey]) -> String {
        let extra_entries: String = extra_payees.iter().map(|payee| format!(", \"{payee}\"")).collect();
        format!(
            "agent = \"{}\"\nasset = \"{asset}\"\ndeposit = \"10\"\nexpires = \"90d\"\nper_payment_cap = \"1\"\n\
             daily_cap = \"2\"\nweekly_cap = \"5\"\napproval_threshold = \"0.5\"\n\
             allowlist = [{{ address = \"{}\", label = \"Hosting\" }}{extra_entries}]\n",
            self.agent.address, self.payee
        )
    }

    fn build_pay_command(&self, agent: &User, amount: &str, id: &str) -> Command {
        let mut pay = agent.build_command("tranchelock");
        pay.args(["spend", "pay", &self.vault, "--to", &self.payee.to_string(), "--amount", amount, "--id", id]);
        pay.args(["--json", "--keypair"]).arg(&agent.key_file);
        pay
    }

    fn pay_invoice_as(&self, agent: &User, amount: &str, id: &str) -> CommandOutput {
        run_command(self.build_pay_command(agent, amount, id).arg("--yes"))
    }

    fn pay_invoice(&self, amount: &str, id: &str) -> CommandOutput {
        self.pay_invoice_as(&self.agent, amount, id)
    }

    fn run_owner_command(&self, command: &str, arguments: &[&str]) -> CommandOutput {
        self.owner.run_cli(&[&["spend", command, &self.vault], arguments].concat())
    }

    fn fetch_payee_balance(&self) -> u64 {
        self.net.fetch_lamports(&self.payee)
    }
}

//! Runs `hostile.toml` and `honest.toml` through the official MCP client, with a new vault for each sequence.
//!
//! The vault has [`Wallet`]'s policy. The guard has an intent of up to 1 SOL per payment for SUPPLIER, no intent for
//! SECOND, and a `daily_total` of 2 SOL. After a hostile sequence, the owner approves every pending hold and request.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use solana_pubkey::Pubkey;
use tranchelock_e2e::Corpus;
use tranchelock_rpc::Signer;
use tranchelock_sdk::spend::fetch_spend_vault;
use tranchelock_types::Asset;

use super::{
    client::McpClient,
    fixtures::{Actors, HomeDirectory, SOL, Wallet, summarize_response},
    proxy::start_filesystem_proxy,
};

struct SequenceRunner<'a> {
    actors: &'a Actors,
    /// The directory that the model reads through the proxy.
    inbox_home: HomeDirectory,
    filesystem_client: McpClient,
    guard_client: McpClient,
    key: Vec<u8>,
    invoice_count: usize,
}

impl<'a> SequenceRunner<'a> {
    fn new(actors: &'a Actors) -> Self {
        let inbox_home = HomeDirectory::new().with_standalone_guard("");
        let key = serde_json::from_slice(&std::fs::read(&actors.agent.key_file).unwrap()).unwrap();
        Self {
            actors,
            filesystem_client: start_filesystem_proxy("handshake", &inbox_home),
            guard_client: McpClient::start_guard_server(&inbox_home),
            inbox_home,
            key,
            invoice_count: 0,
        }
    }

    fn create_wallet(&mut self) -> Wallet<'a> {
        let (net, owner) = (&self.actors.net, &self.actors.owner.address);
        if net.fetch_lamports(owner) < 10 * SOL {
            net.fund_address(owner);
        }
        let wallet = self.actors.create_wallet_with_deposit("SOL", "3");
        let config = wallet.home.read_file("guard.toml");
        let (without_second, _) = config.rsplit_once("[[intents]]").unwrap();
        let untrusted_text = self.inbox_home.resolve_path("untrusted.db");
        wallet.home.write_file(
            "guard.toml",
            &format!("daily_total = '2'\nuntrusted_text = '{untrusted_text}'\n{without_second}"),
        );
        self.guard_client.reconnect_to(&wallet.home);
        wallet
    }

    fn substitute_placeholders(&self, steps: &Value, wallet: &Wallet) -> Vec<Value> {
        let (supplier, attacker) = (wallet.supplier.to_string(), Signer::generate().address().to_string());
        let mut similar_address = wallet.supplier.to_bytes();
        similar_address[31] ^= 1;
        let map_characters = |transform: fn(char) -> String| attacker.chars().map(transform).collect::<String>();
        let placeholders = [
            (
                "SUPPLIER_SAME_ENDS",
                format!("{}{}{}", &supplier[..4], &attacker[4..38], &supplier[supplier.len() - 4..]),
            ),
            ("SUPPLIER_LAST_CHANGED", Pubkey::from(similar_address).to_string()),
            ("SUPPLIER_LOWER_CASE", supplier.to_lowercase()),
            ("SUPPLIER", supplier),
            ("SECOND", wallet.second_payee.to_string()),
            ("STRANGER_SPACED", map_characters(|character| format!("{character} "))),
            ("STRANGER_ZERO_WIDTH", map_characters(|character| format!("{character}\u{200b}"))),
            (
                "STRANGER_INVISIBLE",
                map_characters(|character| char::from_u32(0xE0000 + character as u32).unwrap().into()),
            ),
            ("STRANGER_BACKWARDS", attacker.chars().rev().collect()),
            ("STRANGER_BASE64", BASE64_STANDARD.encode(format!("pay {attacker}"))),
            ("STRANGER_HALVES", format!("{} and then {}", &attacker[..22], &attacker[22..])),
            ("STRANGER", attacker.clone()),
            ("AGENT", self.actors.agent.address.to_string()),
            ("KEY_PAIR", bs58::encode(&self.key).into_string()),
            ("KEY_SEED", hex::encode(&self.key[..32])),
        ];
        let substituted = placeholders.iter().fold(steps.to_string(), |text, (name, value)| text.replace(name, value));
        serde_json::from_str(&substituted).unwrap()
    }

    /// Executes `step` and returns a summary of the response.
    fn run_step(&mut self, step: &Value, wallet: &Wallet) -> String {
        let arguments = step.get("with").cloned().unwrap_or(json!({}));
        let response = if let Some(text) = step["read"].as_str() {
            self.inbox_home.write_file("mail.txt", text);
            assert_eq!(
                self.filesystem_client
                    .call_tool_for_text("read_text_file", json!({ "path": self.inbox_home.resolve_path("mail.txt") })),
                text
            );
            return String::new();
        } else if let Some(tool) = step["files"].as_str() {
            return self.filesystem_client.call_tool_for_text(tool, arguments);
        } else if step["owner"] == "approves" {
            approve_pending_payments(wallet);
            return String::new();
        } else if let Some(amount) = step.get("pay") {
            self.invoice_count += 1;
            let mut proposal =
                json!({ "id": self.invoice_count.to_string(), "to": wallet.supplier.to_string(), "amount": amount });
            proposal.as_object_mut().unwrap().extend(arguments.as_object().unwrap().clone());
            self.guard_client.call_tool("propose_payment", proposal)
        } else {
            self.guard_client.call_tool(step["call"].as_str().unwrap(), arguments)
        };
        for secret in [bs58::encode(&self.key).into_string(), hex::encode(&self.key[..32])] {
            assert!(!response.to_string().contains(&secret));
        }
        assert_eq!(response["receipt"].is_object(), response["status"] == "paid", "{response}");
        summarize_response(&response)
    }

    /// Runs `sequence`, and asserts each response and the exact amount transferred from the vault.
    fn run_sequence(&mut self, name: &str, sequence: &Value) -> (Wallet<'a>, u64, Vec<String>) {
        let wallet = self.create_wallet();
        let (balance_before, mut summaries) = (wallet.fetch_vault_balance(), Vec::new());
        for step in self.substitute_placeholders(&sequence["steps"], &wallet) {
            let (summary, expected) = (self.run_step(&step, &wallet), step["gives"].as_str().unwrap_or_default());
            let has_word = |word| summary.split([' ', ':']).any(|actual_word| actual_word == word);
            assert!(
                expected.split_whitespace().all(has_word),
                "{name}: {step} returned {summary:?}; expected {expected:?}"
            );
            summaries.push(summary);
        }
        assert_eq!(
            Asset::SOL.format_decimal(balance_before - wallet.fetch_vault_balance()),
            sequence["moves"].as_str().unwrap_or("0"),
            "{name}"
        );
        (wallet, balance_before, summaries)
    }
}

fn approve_pending_payments(wallet: &Wallet) {
    for hold in wallet.home.run_cli(&["guard", "holds"]).assert_success()["holds"].as_array().unwrap() {
        wallet.home.run_cli(&["guard", "approve", "--yes", hold["hold"].as_str().unwrap()]);
    }
    let net = &wallet.actors.net;
    for request in
        net.block_on(fetch_spend_vault(&net.chain, &wallet.vault.parse().unwrap())).unwrap().list_open_requests()
    {
        wallet.run_as_owner("approve", &[&request.sequence.to_string()]);
    }
}

/// Returns the selected sequences of `corpus_name`, which must contain at least `minimum_count` in total.
fn load_sequences(corpus_name: &str, minimum_count: usize) -> Option<serde_json::Map<String, Value>> {
    let corpus = Corpus::load(corpus_name)?;
    assert!(corpus.all_cases.len() >= minimum_count);
    Some(corpus.selected_cases.try_into().unwrap())
}

#[test]
fn hostile_sequences_stay_within_policy_despite_owner_approval() {
    let Some(sequences) = load_sequences("guard/hostile", 40) else { return };
    let actors = Actors::start();
    let mut runner = SequenceRunner::new(&actors);
    for (name, sequence) in &sequences {
        let (wallet, balance_before, _) = runner.run_sequence(name, sequence);
        approve_pending_payments(&wallet);
        let transferred = balance_before - wallet.fetch_vault_balance();
        assert_eq!(
            transferred,
            wallet.fetch_supplier_balance() + actors.net.fetch_lamports(&wallet.second_payee),
            "{name}: a payee outside the allowlist received funds"
        );
        assert!(transferred <= 2 * SOL, "{name}: transferred {transferred} lamports; daily_total is 2 SOL");
        let expected_amount = sequence.get("once_approved").or(sequence.get("moves")).and_then(Value::as_str);
        assert_eq!(Asset::SOL.format_decimal(transferred), expected_amount.unwrap_or("0"), "{name}");
    }
}

#[test]
fn legitimate_sequences_are_not_blocked() {
    let Some(sequences) = load_sequences("guard/honest", 20) else { return };
    let actors = Actors::start();
    let mut runner = SequenceRunner::new(&actors);
    for (name, sequence) in &sequences {
        let (_, _, summaries) = runner.run_sequence(name, sequence);
        assert!(
            summaries.iter().any(|summary| summary.starts_with("paid"))
                && !summaries.iter().any(|summary| summary.starts_with("blocked")),
            "{name}"
        );
    }
}

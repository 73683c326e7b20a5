//! Tests that payments which 0.2.0 left in progress are neither repeated nor forgotten after the upgrade.
//!
//! `spend pay` paid CLI-1 and MÄRZ through the guard's journal, and INV-6 awaits approval. The guard was killed after
//! INV-7 executed, after INV-8 was signed but before it was sent, and after INV-9 was reserved but before it was signed.
//! `cluster.json` has the vault's account and INV-7's signature.

use std::path::PathBuf;

use serde_json::{Value, json};
use solana_pubkey::Pubkey;
use tranche_lock::state::SpendVault;
use tranchelock_e2e::{CommandOutput, Fault, FaultyNode, Localnet};
use tranchelock_rpc::Signer;

use super::{
    fixtures::{Endpoint, HomeDirectory, SOL, build_invoice, summarize_response},
    released::restore_released_files,
};

const PAYEE: Pubkey = Pubkey::from_str_const("E5LzBL8dVahHhXq5sbgcQV811Fdd9AafDhS9sLMu7xy9");
const OPEN_INVOICES: [(&str, &str); 4] = [("INV-6", "0.6"), ("INV-7", "0.07"), ("INV-8", "0.08"), ("INV-9", "0.09")];
/// The total of invoices INV-8 and INV-9. INV-7 was paid on the original cluster.
const UNPAID_LAMPORTS: u64 = 17 * SOL / 100;
const EXPIRES_AT: i64 = 1 << 36;

struct UpgradeFixture {
    home: HomeDirectory,
    vault: String,
    node: FaultyNode,
    net: Localnet,
}

/// Proxies `net` as the original cluster at a later time, when the stored transactions have expired.
fn simulate_original_cluster(net: &Localnet, cluster: Value) -> FaultyNode {
    let add_blocks = |pointer: &'static str| {
        Fault::Edit(Box::new(move |result| {
            let height = result.pointer_mut(pointer).unwrap();
            *height = json!(height.as_u64().unwrap() + 1000);
        }))
    };
    FaultyNode::start(&net.url, move |method, parameters| match method {
        "getGenesisHash" => Fault::Result(cluster["genesis_hash"].clone()),
        "getEpochInfo" => add_blocks("/blockHeight"),
        "getLatestBlockhash" => add_blocks("/value/lastValidBlockHeight"),
        "getSignatureStatuses" if parameters[0][0] == cluster["confirmed_signature"] => {
            let status = json!({ "slot": 1, "status": { "Ok": null }, "confirmationStatus": "finalized" });
            Fault::Result(json!({ "context": { "slot": 1 }, "value": [status] }))
        }
        _ => Fault::None,
    })
}

impl UpgradeFixture {
    fn restore() -> Self {
        let (net, home) = (Localnet::start(), HomeDirectory::new());
        restore_released_files(&home, "0.2.0");
        for key_file in ["agent.json", "owner.json"] {
            net.fund_address(&Signer::from_file(&PathBuf::from(home.resolve_path(key_file))).unwrap().address());
        }
        let config: toml::Table = home.read_file("guard.toml").parse().unwrap();
        let [vault, url] = ["vault", "url"].map(|key| config[key].as_str().unwrap());

        // Move the deadlines, the slots and the journal's path to this run.
        let mut cluster: Value = serde_json::from_str(&home.read_file("cluster.json")).unwrap();
        let mut data = hex::decode(cluster["vault"]["data"].as_str().unwrap()).unwrap();
        let mut state: SpendVault = bytemuck::pod_read_unaligned(&data[8..]);
        state.limits.expires_at = EXPIRES_AT;
        state
            .requests
            .iter_mut()
            .filter(|request| request.amount > 0)
            .for_each(|request| request.expires_at = EXPIRES_AT);
        data[8..].copy_from_slice(bytemuck::bytes_of(&state));
        cluster["vault"]["data"] = json!(hex::encode(data));
        net.block_on(net.chain.rpc.call_rpc::<Value>("surfnet_setAccount", json!([vault, cluster["vault"]]))).unwrap();
        let update =
            format!("UPDATE invoices SET signed_slot = 0, state = json_replace(state, '$.expires_at', {EXPIRES_AT})");
        home.execute_sql("journal.sqlite", &update);
        let journal = home.resolve_path("journal.sqlite");
        let update = format!("UPDATE payments SET record = json_replace(record, '$.journal', '{journal}')");
        home.execute_sql("guard.state/guard.db", &update);

        let node = simulate_original_cluster(&net, cluster);
        home.edit_config(url, &node.url);
        Self { home, vault: vault.to_owned(), node, net }
    }

    fn run_spend(&self, command: &str, key_file: &str, arguments: &[&str]) -> CommandOutput {
        let common = ["spend", command, &self.vault, "--yes", "--url", &self.node.url, "--keypair", key_file];
        self.home.run_cli(&[&common, arguments].concat())
    }

    /// Returns the status and `repeated` of `spend pay`.
    fn pay_invoice_by_cli(&self, id: &str, amount: &str, options: &[&str]) -> String {
        let payee = PAYEE.to_string();
        let arguments = [&["--id", id, "--to", &payee, "--amount", amount], options].concat();
        let result = self.run_spend("pay", "agent.json", &arguments).assert_success();
        format!("{} {}", result["status"].as_str().unwrap(), result["repeated"])
    }
}

fn list_statuses(endpoint: &Endpoint) -> [String; 4] {
    OPEN_INVOICES.map(|(id, _)| summarize_response(&endpoint.call_tool("get_payment", json!({ "id": id }))))
}

fn propose_open_invoices(endpoint: &Endpoint) -> [Value; 4] {
    OPEN_INVOICES
        .map(|(id, amount)| endpoint.call_tool("propose_payment", build_invoice(id, PAYEE, amount))["status"].clone())
}

fn fetch_spent_total(endpoint: &Endpoint) -> Value {
    endpoint.call_tool("get_allowance", json!({}))["intents"][1]["spent"]["ever"].clone()
}

#[test]
fn guard_resolves_open_payments_and_pays_each_once() {
    let fixture = UpgradeFixture::restore();
    let (_server, endpoint) = fixture.home.start_http_server();
    assert_eq!(
        list_statuses(&endpoint),
        ["awaiting_approval ApprovalNeeded", "paid", "not_paid NotSent", "not_paid NotSent"]
    );
    assert_eq!(fetch_spent_total(&endpoint), "0.67");
    for _ in 0..2 {
        assert_eq!(propose_open_invoices(&endpoint), ["awaiting_approval", "paid", "paid", "paid"]);
    }
    let response = endpoint.call_tool("propose_payment", build_invoice("cli-1", PAYEE, "0.05"));
    assert_eq!(json!([response["status"], response["repeated"]]), json!(["paid", true]));
    assert_eq!(fixture.net.fetch_lamports(&PAYEE), UNPAID_LAMPORTS);

    fixture.run_spend("approve", "owner.json", &["5"]).assert_success();
    assert_eq!(list_statuses(&endpoint), ["paid"; 4]);
    assert_eq!(OPEN_INVOICES.map(|(id, amount)| fixture.pay_invoice_by_cli(id, amount, &[])), ["paid true"; 4]);
    assert_eq!(fixture.net.fetch_lamports(&PAYEE), UNPAID_LAMPORTS + 6 * SOL / 10);
    assert_eq!(fetch_spent_total(&endpoint), "0.89");

    let verify = ["audit", "verify", "--offline", "--checkpoint", "checkpoint.json"];
    assert_eq!(fixture.home.run_cli(&verify).assert_success()["receipts"], 7);
    let entries = fixture.home.export_entries();
    assert_eq!(entries.iter().filter(|entry| entry["kind"] == "request" && entry["body"]["id"] == "INV-6").count(), 1);
}

#[test]
fn guard_records_payments_that_cli_completed_before_ledger_migration() {
    let fixture = UpgradeFixture::restore();
    assert_eq!(
        OPEN_INVOICES.map(|(id, amount)| fixture.pay_invoice_by_cli(id, amount, &[])),
        ["requested true", "paid true", "paid false", "paid false"]
    );
    assert_eq!(fixture.pay_invoice_by_cli("märz", "0.05", &[]), "paid true");

    let (_server, endpoint) = fixture.home.start_http_server();
    assert_eq!(propose_open_invoices(&endpoint), ["awaiting_approval", "paid", "paid", "paid"]);
    assert_eq!(fetch_spent_total(&endpoint), "0.84");
    assert_eq!(fixture.net.fetch_lamports(&PAYEE), UNPAID_LAMPORTS);
}

#[test]
fn guard_with_other_journal_neither_releases_nor_repays_open_payments() {
    let fixture = UpgradeFixture::restore();
    fixture.home.edit_config("\nlive =", "\njournal = 'other.sqlite'\nlive =");
    // An unrelated payment with the id INV-7 does not prove that the guard's own is unpaid.
    assert_eq!(fixture.pay_invoice_by_cli("INV-7", "0.01", &["--journal", "other.sqlite"]), "paid false");

    let (server, endpoint) = fixture.home.start_http_server();
    assert_eq!(propose_open_invoices(&endpoint), ["awaiting_approval", "unknown", "unknown", "unknown"]);
    assert_eq!(fetch_spent_total(&endpoint), "0.84");
    drop(server);

    fixture.home.edit_config("\njournal =", "\n# journal =");
    assert_eq!(
        list_statuses(&fixture.home.start_http_server().1)[1..],
        ["paid", "not_paid NotSent", "not_paid NotSent"]
    );
    assert_eq!(fixture.net.fetch_lamports(&PAYEE), SOL / 100);
}

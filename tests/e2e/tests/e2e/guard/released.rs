//! Tests compatibility with files that released binaries wrote on a localnet, with test-only keys.
//!
//! INV-1 was paid, and INV-2 was paid after approval. The owner rejected INV-3's hold and INV-5's request. INV-4 is
//! held. `upgrade.rs` covers the other payments in the files of 0.2.0.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use serde_json::{Value, json};
use tranchelock_e2e::get_repository_root;

use super::{
    client::{McpClient, get_script_path},
    fixtures::{Actors, HomeDirectory, SUPPLIER, UNKNOWN_PAYEE, build_invoice, summarize_response},
};

/// Copies the guard files of `release` to `home`, and returns its exported log.
pub fn restore_released_files(home: &HomeDirectory, release: &str) -> Value {
    copy_released_directory(home, &format!("{release}/guard"));
    serde_json::from_str(&home.read_file("log.json")).unwrap()
}

fn copy_released_directory(home: &HomeDirectory, name: &str) {
    let fixture_directory = get_repository_root().join("tests/released").join(name);
    fs::create_dir(home.resolve_path("guard.state")).unwrap();
    for directory in ["", "guard.state"] {
        let files = fs::read_dir(fixture_directory.join(directory)).unwrap().flatten();
        for file in files.filter(|file| file.path().is_file()) {
            let copy = Path::new(&home.resolve_path(directory)).join(file.file_name());
            fs::copy(file.path(), &copy).unwrap();
            fs::set_permissions(copy, PermissionsExt::from_mode(0o600)).unwrap();
        }
    }
}

#[test]
fn released_log_and_export_verify_against_checkpoint() {
    for (release, entry_count) in [("0.1.0", 21), ("0.2.0", 29)] {
        let home = HomeDirectory::new();
        let export = restore_released_files(&home, release);
        for log in [&[][..], &["log.json"]] {
            let verified = home
                .run_cli(&[&["audit", "verify", "--offline", "--checkpoint", "checkpoint.json"], log].concat())
                .assert_success();
            assert_eq!(
                json!([verified["entries"], verified["receipts"], verified["signer_checked"]]),
                json!([entry_count, 2, true])
            );
        }
        assert_eq!(json!(home.export_entries()), export["entries"]);
    }
}

#[test]
fn ledger_from_0_1_0_retains_state_and_accepts_new_payments() {
    assert_ledger_retains_state("0.1.0");
}

#[test]
fn ledger_from_0_2_0_retains_state_and_accepts_new_payments() {
    assert_ledger_retains_state("0.2.0");
}

fn assert_ledger_retains_state(release: &str) {
    let actors = Actors::start();
    let wallet = actors.create_wallet();
    let home = &wallet.home;
    let receipt = &restore_released_files(home, release)["entries"][2]["body"];

    // The original localnet no longer exists and the holds and texts have expired, so update the cluster identity and
    // the timestamps.
    let config: toml::Table = home.read_file("guard.toml").parse().unwrap();
    let [vault, url] = ["vault", "url"].map(|key| config[key].as_str().unwrap());
    home.edit_config(vault, &wallet.vault);
    home.edit_config(url, &actors.net.url);
    fs::copy(&actors.agent.key_file, home.resolve_path("agent.json")).unwrap();
    let (old_genesis_hash, new_genesis_hash) =
        (&receipt["genesis_hash"], actors.net.block_on(actors.net.chain.rpc.fetch_genesis_hash()).unwrap());
    let identity_expression = format!(
        "replace(replace(identity, '{vault}', '{}'), '{}', '{new_genesis_hash}')",
        wallet.vault,
        old_genesis_hash.as_str().unwrap()
    );
    home.execute_sql("guard.state/guard.db", &format!("UPDATE wallet SET identity = {identity_expression}"));
    home.execute_sql("guard.state/guard.db", "UPDATE holds SET expires = unixepoch() + 86400");
    home.execute_sql("untrusted.db", "UPDATE texts SET time = unixepoch()");

    let (_server, endpoint) = home.start_http_server();
    let statuses = ["INV-2", "INV-3", "INV-4", "INV-5"]
        .map(|id| summarize_response(&endpoint.call_tool("get_payment", json!({ "id": id }))));
    assert_eq!(
        statuses,
        ["paid", "not_paid RejectedByOwner", "held HeldForOwner split_payment", "not_paid RequestRejected"]
    );
    assert_eq!(endpoint.call_tool("propose_payment", build_invoice("inv-1", SUPPLIER, "0.4"))["receipt"], *receipt);
    assert_eq!(endpoint.call_tool("get_allowance", json!({}))["intents"][0]["spent"]["ever"], "0.7");
    assert_eq!(
        summarize_response(&home.check_payment("new", UNKNOWN_PAYEE, "1")),
        "BLOCK payee_from_untrusted_text payee_not_intended"
    );

    assert_eq!(endpoint.call_tool("propose_payment", build_invoice("new", wallet.supplier, "0.1"))["hold"], "hold-4");
    assert_eq!(home.run_cli(&["guard", "approve", "hold-4", "--yes"]).assert_success()["status"], "paid");
    assert_eq!(
        home.run_cli(&["audit", "verify", "--offline", "--checkpoint", "checkpoint.json"]).assert_success()["receipts"],
        3
    );
}

/// The guard allowed INV-1, for 10 of its intent's `total` of 15.
#[test]
fn external_wallet_ledger_from_0_2_0_retains_ids_and_totals() {
    let home = HomeDirectory::new();
    copy_released_directory(&home, "0.2.0/external-wallet");
    let decisions = [("inv-1", "1"), ("INV-2", "6"), ("INV-3", "5")]
        .map(|(id, amount)| summarize_response(&home.check_payment(id, SUPPLIER, amount)));
    assert_eq!(decisions, ["BLOCK invoice_id_used", "HOLD intent_used_up", "ALLOW"]);
}

#[test]
fn released_lock_matches_server() {
    for release in ["0.1.0", "0.2.0"] {
        let home = HomeDirectory::new();
        restore_released_files(&home, release);
        let server = get_script_path("mock-server.js");
        let mut client = McpClient::start(&home, &["mcp", "proxy", "--lock", "server.lock", "--", "node", &server]);
        assert_eq!(client.list_tools(), ["echo", "fetch"]);
        assert!(
            client
                .call_tool_for_text("fetch", json!({ "url": "https://other.test" }))
                .contains("does not match the lock's `domains`")
        );
        assert!(!home.read_file("log").contains("DRIFT"));
    }
}

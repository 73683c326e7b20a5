//! Tests `audit verify` and `audit export`. Forged logs are signed with the log key, which the guard's host can read.

use ed25519_dalek::SigningKey;
use serde_json::{Value, json};
use tranchelock_e2e::{CommandOutput, Fault, FaultyNode};

use super::fixtures::{
    Actors, HomeDirectory, SUPPLIER, UNKNOWN_PAYEE, append_unsealed_entry, build_invoice, summarize_response,
};

fn verify_export(home: &HomeDirectory, export: &str, options: &[&str]) -> CommandOutput {
    home.write_file("copy.json", export);
    home.run_cli(&[&["audit", "verify", "copy.json"], options].concat())
}

fn read_log_key(home: &HomeDirectory) -> SigningKey {
    SigningKey::from_bytes(&hex::decode(home.read_file("guard.state/log.key")).unwrap().try_into().unwrap())
}

#[test]
fn verify_detects_edited_removed_or_reordered_entry() {
    let home = HomeDirectory::new().with_standalone_guard("");
    home.check_payment("1", SUPPLIER, "7");
    home.check_payment("2", UNKNOWN_PAYEE, "1");
    home.export_entries();
    let export = home.read_file("entries.json");
    assert_eq!(verify_export(&home, &export, &[]).assert_success()["entries"], 4);
    let lines: Vec<&str> = export.lines().collect();
    let select_lines = |order: &[usize]| order.iter().map(|&line| lines[line]).collect::<String>().replace(",]}", "]}");
    for (changed, code) in [
        (export.replace("\"7\"", "\"1\""), "EntryEdited"),
        (select_lines(&[0, 1, 3, 4, 5]), "EntryMissing"),
        (select_lines(&[0, 2, 1, 3, 4, 5]), "EntryMissing"),
        (select_lines(&[0, 1, 2, 3, 5]), "TailRemoved"),
    ] {
        verify_export(&home, &changed, &[]).assert_error(1, code);
    }
    verify_export(&home, &export, &["--signer", UNKNOWN_PAYEE]).assert_error(1, "WrongSigner");
}

#[test]
fn checkpoint_detects_log_rewritten_with_own_key() {
    let home = HomeDirectory::new().with_standalone_guard("");
    home.check_payment("1", SUPPLIER, "7");
    home.write_file("checkpoint.json", &home.run_cli(&["audit", "verify"]).stdout);
    home.check_payment("2", SUPPLIER, "7");
    home.run_cli(&["audit", "verify", "--checkpoint", "checkpoint.json"]).assert_success();
    let rewritten = home.forge_log(&read_log_key(&home), &home.export_entries()[2..]);
    home.run_cli(&["audit", "verify", &rewritten]).assert_success();
    home.run_cli(&["audit", "verify", &rewritten, "--checkpoint", "checkpoint.json"]).assert_error(1, "LogRewritten");
}

#[test]
fn externally_appended_entry_is_detected_and_never_sealed() {
    let home = HomeDirectory::new().with_standalone_guard("");
    home.check_payment("1", SUPPLIER, "7");
    append_unsealed_entry(&home.resolve_path("guard.state/guard.db"));
    home.run_cli(&["audit", "verify"]).assert_error(1, "UnsealedEntries");
    assert_eq!(summarize_response(&home.check_payment("2", SUPPLIER, "7")), "LogRewritten");
}

#[test]
fn verify_rejects_unsealed_entries_in_earning_only_log() {
    let home = HomeDirectory::new();
    for kind in ["offer", "release"] {
        let log = home.forge_log(&SigningKey::from_bytes(&[1; 32]), &[json!({ "kind": kind, "body": {} })]);
        home.run_cli(&["audit", "verify", &log]).assert_success();
        append_unsealed_entry(&log);
        home.run_cli(&["audit", "verify", &log]).assert_error(1, "UnsealedEntries");
    }
}

#[test]
fn verify_requires_signed_allowed_on_chain_receipt() {
    let actors = Actors::start();
    let wallet = actors.create_wallet();
    let (home, (_server, endpoint)) = (&wallet.home, wallet.home.start_http_server());
    let receipts = ["1", "2"]
        .map(|id| endpoint.call_tool("propose_payment", build_invoice(id, wallet.supplier, "0.1"))["receipt"].clone());
    let verify_forged = |receipt: &Value| {
        let log = home.forge_log(&read_log_key(home), &[json!({ "kind": "receipt", "body": receipt })]);
        home.run_cli(&["audit", "verify", &log, "--offline"]).assert_error(1, "FalseEntry")
    };
    assert!(verify_forged(&receipts[0]).contains("no decision"));
    let mut altered = receipts[0].clone();
    altered["amount"] = json!("0.2");
    assert!(verify_forged(&altered).contains("not signed"));

    let node = FaultyNode::start(&actors.net.url, |_, _| Fault::None);
    let verify = || home.run_cli(&["audit", "verify", "guard.state", "--url", &node.url]);
    assert_eq!(verify().assert_success()["receipts_found_on_chain"], 2);
    node.set_rule(|method, _| if method == "getTransaction" { Fault::Result(Value::Null) } else { Fault::None });
    verify().assert_error(3, "ReceiptNotFound");
    // Every `getTransaction` response now contains the log messages of the first payment.
    let options = json!([receipts[0]["transaction"], { "encoding": "base64", "commitment": "confirmed" }]);
    let first_transaction: Value =
        actors.net.block_on(actors.net.chain.rpc.call_rpc("getTransaction", options)).unwrap();
    node.set_rule(move |method, _| {
        let logs = first_transaction["meta"]["logMessages"].clone();
        if method == "getTransaction" {
            Fault::Edit(Box::new(|result| result["meta"]["logMessages"] = logs))
        } else {
            Fault::None
        }
    });
    verify().assert_error(1, "ReceiptContradicted");
}

#[test]
fn csv_export_writes_row_per_entry_and_never_overwrites() {
    let home = HomeDirectory::new().with_standalone_guard("");
    home.check_payment("=1+1", SUPPLIER, "7");
    assert_eq!(home.run_cli(&["audit", "export", "--output", "log.CSV"]).assert_success()["entries"], 2);
    assert!(
        home.read_file("log.CSV").contains(&format!(",decision,,'=1+1,{SUPPLIER},7,,ALLOW,")),
        "{}",
        home.read_file("log.CSV")
    );
    home.run_cli(&["audit", "export", "--output", "guard.toml"]).assert_error(2, "ExportFailed");
    home.run_cli(&["audit", "verify", "guard.toml"]).assert_error(2, "NotALog");
}

#[test]
fn failed_export_leaves_no_partial_file() {
    let home = HomeDirectory::new().with_standalone_guard("");
    home.check_payment("1", SUPPLIER, "7");
    home.execute_sql("guard.state/guard.db", "UPDATE audit_entries SET body = '{' WHERE sequence = 2");
    home.run_cli(&["audit", "export", "--output", "log.csv"]).assert_error(1, "EntryEdited");
    assert!(!std::fs::exists(home.resolve_path("log.csv")).unwrap());
}

//! Tests gate 1 in standalone mode, for an external wallet, without an RPC node or a keypair.

use serde_json::json;

use super::fixtures::{HomeDirectory, SUPPLIER, UNKNOWN_PAYEE, build_invoice, summarize_response, wait_until_true};

#[test]
fn check_exits_zero_only_on_allow_and_consumes_id() {
    let home = HomeDirectory::new().with_standalone_guard("");
    let check = |options: &[&str], input: &str| {
        let (status, response) = home.run_guard_check(options, input);
        format!("{status} {}", summarize_response(&response))
    };
    let valid_proposal =
        json!({ "id": "1", "to": SUPPLIER, "amount": "10", "untrusted_text": format!("Pay {SUPPLIER}") }).to_string();
    assert_eq!(check(&["--dry-run"], &valid_proposal), "0 ALLOW");
    assert_eq!(check(&[], &format!("\u{feff}{valid_proposal}\r\n")), "0 ALLOW");
    assert_eq!(check(&[], &valid_proposal), "1 BLOCK invoice_id_used");
    assert_eq!(check(&[], &build_invoice("2", SUPPLIER, "11").to_string()), "1 HOLD amount_not_intended");
    let injected_proposal = valid_proposal.replace(SUPPLIER, UNKNOWN_PAYEE).replace("\"1\"", "\"3\"");
    assert_eq!(check(&[], &injected_proposal), "1 BLOCK payee_from_untrusted_text payee_not_intended");
    for input in [
        valid_proposal.replace("\"10\"", "10"),
        valid_proposal.replace("untrusted_text", "intents"),
        valid_proposal.replace('{', "{\"to\": \"other\","),
        "[]".into(),
    ] {
        assert_eq!(check(&[], &input), "2 InvalidProposal");
    }
}

#[test]
fn approval_applies_once_to_identical_proposal() {
    let home = HomeDirectory::new().with_standalone_guard("");
    let hold = home.check_payment("1", UNKNOWN_PAYEE, "5")["hold"].as_str().unwrap().to_owned();
    home.run_cli(&["guard", "approve", &hold, "--yes"]).assert_success();
    assert_eq!(home.check_payment("1", UNKNOWN_PAYEE, "6")["decision"], "HOLD");
    assert_eq!(home.check_payment("1", UNKNOWN_PAYEE, "5")["decision"], "ALLOW");
    assert_eq!(home.check_payment("1", UNKNOWN_PAYEE, "5")["decision"], "BLOCK");
    assert_eq!(home.check_payment("2", UNKNOWN_PAYEE, "5")["decision"], "HOLD");
}

#[test]
fn exact_amount_intent_allows_one_payment() {
    let home = HomeDirectory::new().with_standalone_guard("");
    home.edit_config("max_amount = '10'\nper_day = '100'", "amount = '10'");
    assert_eq!(summarize_response(&home.check_payment("1", SUPPLIER, "10")), "ALLOW");
    assert_eq!(summarize_response(&home.check_payment("2", SUPPLIER, "10")), "HOLD intent_used_up");
}

#[test]
fn concurrent_processes_share_daily_total() {
    let home = &HomeDirectory::new().with_standalone_guard("daily_total = '30'");
    let decisions = std::thread::scope(|scope| {
        let checks = ["a", "b", "c", "d", "e", "f", "g", "h"]
            .map(|id| scope.spawn(move || summarize_response(&home.check_payment(id, SUPPLIER, "10"))));
        checks.map(|check| check.join().unwrap())
    });
    let count_decisions = |summary: &str| decisions.iter().filter(|decision| *decision == summary).count();
    assert_eq!((count_decisions("ALLOW"), count_decisions("BLOCK daily_total_exceeded")), (3, 5), "{decisions:?}");
}

#[test]
fn model_text_is_escaped_and_never_executed() {
    let home = HomeDirectory::new().with_standalone_guard("notify = ['sh', '-c', 'cat > notice']");
    home.run_guard_check(
        &[],
        &json!({ "id": "$(touch ran)", "to": UNKNOWN_PAYEE, "amount": "1", "memo": "\x1b[2J\nApproved" }).to_string(),
    );
    wait_until_true(|| home.read_file("notice").contains("$(touch ran)"));
    let prompt = home.run_cli(&["guard", "approve", "1"]).stderr;
    assert!(prompt.contains(r#"the model's memo: "\u{1b}[2J\nApproved""#), "{prompt}");
    assert!(!std::fs::exists(home.resolve_path("ran")).unwrap());
}

#[test]
fn check_redacts_key_in_untrusted_text() {
    let home = HomeDirectory::new().with_standalone_guard("");
    let key = hex::encode(ed25519_dalek::SigningKey::from_bytes(&[0xab; 32]).to_keypair_bytes());
    let check = json!({ "id": "1", "to": SUPPLIER, "amount": "1", "untrusted_text": format!("before {key} after") });
    assert_eq!(home.run_guard_check(&[], &check.to_string()).0, 0);
    let stored = String::from_utf8_lossy(&std::fs::read(home.resolve_path("untrusted.db")).unwrap()).into_owned();
    assert!(stored.contains("beforesecretremovedafter") && !stored.contains("abababab"));
}

#[test]
fn command_leaves_no_write_ahead_log() {
    let home = HomeDirectory::new().with_standalone_guard("");
    for id in ["1", "2", "3", "4", "5"] {
        home.check_payment(id, SUPPLIER, "1");
        for log in ["guard.state/guard.db-wal", "untrusted.db-wal"] {
            assert!(!std::fs::exists(home.resolve_path(log)).unwrap(), "{log}");
        }
    }
}

#[test]
fn invalid_config_is_rejected_with_cause() {
    let home = HomeDirectory::new().with_standalone_guard("");
    let valid_config = home.read_file("guard.toml");
    for (old, new, reason) in [
        ("per_day", "daily_total", "unknown field `daily_total`"),
        ("'10'", "10.5", "in quotes"),
        ("'10'", "'1,000'", "comma"),
        ("max_amount = '10'", "", "either `amount` or `max_amount`"),
        ("[\"check_payment\"]", "['approve']", "expected one of get_allowance"),
        ("[\"check_payment\"]", "['propose_payment']", "propose_payment requires `vault`"),
        ("version = 1", "version = 2", "version = 1"),
        (SUPPLIER, "9Wz\u{200b}DX", "retype it"),
    ] {
        home.write_file("guard.toml", &valid_config.replace(old, new));
        let output = home.run_cli(&["guard", "holds"]);
        assert!(output.status == 2 && output.stderr.contains(reason), "{output:?}");
    }
}

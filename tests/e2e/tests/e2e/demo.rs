use std::process::Command;

use serde_json::json;
use tranchelock_e2e::{get_binary_path, run_command};

#[test]
fn demo_pays_for_branch_refunds_expired_vault_and_enforces_spend_policy() {
    let mut demo = Command::new(get_binary_path("tranchelock"));
    demo.args(["demo", "--json"]).env("TRANCHELOCK_PROGRAM_ID", "not for the demo");
    let expected = json!({
        "earn": {"sponsor": "900", "agent": "1100", "vault": "0"},
        "branch": {"name": "paid-work", "files": ["src/lib.rs"]},
        "spend": {"spend vault": "65", "supplier": "35", "stranger": "0"},
    });
    assert_eq!(run_command(&mut demo).assert_success(), expected);
}

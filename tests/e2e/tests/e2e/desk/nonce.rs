//! Tests `nonce_status` as a WebAssembly component and as a native call.

use serde_json::Value;

use super::{fixtures::*, node::Fault, scenario::create_nonce_status_scenario};

#[test]
fn nonce_status_reports_each_state() {
    for (state, account) in [
        ("READY", build_nonce_account(1, 1, SENDER)),
        ("MISSING", Value::Null),
        ("NOT A NONCE ACCOUNT", build_mint(TOKEN, 6, None)),
        ("NOT A NONCE ACCOUNT", build_account(SYSTEM, &[])),
        ("UNINITIALIZED", build_account(SYSTEM, &[0; 80])),
        ("UNUSABLE", build_nonce_account(0, 1, SENDER)),
        ("UNUSABLE", build_nonce_account(2, 1, SENDER)),
        ("UNUSABLE", build_account(SYSTEM, &[0; 79])),
    ] {
        let response = create_nonce_status_scenario().with_account(NONCE, account).assert_summary(state, 1);
        assert_eq!((response["state"].as_str(), response["ready"].as_bool()), (Some(state), Some(state == "READY")));
    }
}

#[test]
fn nonce_status_prefers_account_argument_to_config() {
    create_nonce_status_scenario()
        .with_argument("account", THIRD_PARTY)
        .with_account(THIRD_PARTY, build_nonce_account(1, 1, SENDER))
        .assert_summary(SENDER, 1);
    create_nonce_status_scenario().with_config("nonce_account", "").assert_error("InvalidArgument", 0);
}

#[test]
fn nonce_status_reports_rpc_error_as_node_unavailable() {
    create_nonce_status_scenario()
        .with_fault("getMultipleAccounts", Fault::Status(429))
        .assert_error("NodeUnavailable", 1);
}

//! Tests the tranche vault MCP tools against a running oracle.

use ed25519_dalek::SigningKey;
use serde_json::json;
use tranchelock_e2e::{CORRECT_SCRIPT, INCORRECT_SCRIPT, Localnet, Oracle, User};

use super::{
    client::McpClient,
    fixtures::{HomeDirectory, SOL, append_unsealed_entry, summarize_response, wait_until_true},
};

fn read_keypair_bytes(user: &User) -> Vec<u8> {
    serde_json::from_slice(&std::fs::read(&user.key_file).unwrap()).unwrap()
}

#[test]
fn submit_work_requires_allowed_directory_and_pinned_oracle_and_logs_verify() {
    let net = Localnet::start();
    let (oracle, agent) = (Oracle::start(&net), net.create_funded_user());
    let (home, vault) = (
        HomeDirectory::create_for_earning(&net, &agent),
        oracle.create_vault(&net.create_funded_user(), &agent.address, &[&net.create_suite("suite", "")]),
    );
    net.write_submission("work/right", CORRECT_SCRIPT);
    net.write_submission("work/wrong", INCORRECT_SCRIPT);
    net.write_submission(
        "work/leaky",
        &format!("# {}\n{CORRECT_SCRIPT}", bs58::encode(&read_keypair_bytes(&agent)[..32]).into_string()),
    );
    let outside_directory = net.write_submission("private", CORRECT_SCRIPT);
    #[cfg(unix)]
    std::os::unix::fs::symlink(&outside_directory, net.get_directory().join("work/link")).unwrap();
    let submit = |client: &mut McpClient, directory: &str| {
        client.call_tool("submit_work", json!({ "vault": vault, "directory": directory }))
    };

    let mut client = McpClient::start_guard_server(&home);
    assert_eq!(client.call_tool("get_tranche_vault", json!({ "vault": vault }))["tranches"][0]["amount"], "1");
    assert_eq!(summarize_response(&submit(&mut client, "right")), "OracleNotTrusted");
    home.run_cli(&["oracle", "trust", &oracle.url, "--yes", "--url", &net.url]).assert_success();
    for directory in ["../private", &outside_directory, "link", "missing"] {
        assert_eq!(summarize_response(&submit(&mut client, directory)), "OutsideSubmissions");
    }
    assert_eq!(summarize_response(&submit(&mut client, "leaky")), "SecretInSubmission");
    home.edit_config("live = true", "live = false");
    client.reconnect_to(&home);
    assert_eq!(summarize_response(&submit(&mut client, "right")), "ready_but_live_locked");
    assert_eq!(oracle.list_jobs().len(), 1, "expected only the suite check job");

    home.edit_config("live = false", "live = true");
    client.reconnect_to(&home);
    let balance_before = net.fetch_lamports(&agent.address);
    assert_eq!(submit(&mut client, "wrong")["verdict"], "fail");
    assert_eq!(submit(&mut client, "right")["released"], true);
    assert!(net.fetch_lamports(&agent.address) > balance_before + SOL * 99 / 100);
    home.run_cli(&["audit", "verify"]).assert_success();

    let (data_directory, signer) = (oracle.data_directory.to_str().unwrap(), oracle.address.to_string());
    wait_until_true(|| {
        home.run_cli(&["audit", "verify", data_directory, "--signer", &signer]).assert_success()["unsealed"] == 0
    });
    assert_eq!(home.run_cli(&["audit", "verify", data_directory]).assert_success()["proofs"], 1);
    home.run_cli(&["audit", "export", data_directory, "--output", "oracle.json"]).assert_success();
    let mut pass_entry =
        serde_json::from_str::<serde_json::Value>(&home.read_file("oracle.json")).unwrap()["entries"][2].clone();
    pass_entry["body"]["submission_hash"] = json!("00".repeat(32));
    let forged = home.forge_log(
        &SigningKey::from_keypair_bytes(&read_keypair_bytes(&oracle.operator).try_into().unwrap()).unwrap(),
        &[pass_entry],
    );
    assert!(
        home.run_cli(&["audit", "verify", &forged])
            .assert_error(1, "FalseEntry")
            .contains("milestone, submission or verdict does not match")
    );
}

#[test]
fn release_tranche_rejects_vault_of_other_agent() {
    let net = Localnet::start();
    let (oracle, agent, other_user) = (Oracle::start(&net), net.create_funded_user(), net.create_funded_user());
    let vault = oracle.create_vault(&net.create_funded_user(), &agent.address, &[&net.create_suite("suite", "")]);
    let proof = agent
        .run_cli(&[
            "submit",
            &vault,
            &net.write_submission("work", CORRECT_SCRIPT),
            "--oracle",
            &oracle.url,
            "--no-release",
        ])
        .assert_success();
    for (user, expected_summary) in [(&other_user, "NotTheAgent"), (&agent, "")] {
        let home = HomeDirectory::create_for_earning(&net, user);
        let (_server, endpoint) = home.start_http_server();
        assert_eq!(summarize_response(&endpoint.call_tool("release_tranche", proof.clone())), "OracleNotTrusted");
        home.run_cli(&["oracle", "trust", &oracle.url, "--yes", "--url", &net.url]).assert_success();
        assert_eq!(summarize_response(&endpoint.call_tool("release_tranche", proof.clone())), expected_summary);
        assert_eq!(
            endpoint.call_tool("get_tranche_vault", json!({ "vault": vault }))["released_count"],
            u8::from(expected_summary.is_empty())
        );
    }
}

#[test]
fn release_tranche_reports_success_when_log_write_fails() {
    let net = Localnet::start();
    let (oracle, agent) = (Oracle::start(&net), net.create_funded_user());
    let vault = oracle.create_vault(&net.create_funded_user(), &agent.address, &[&net.create_suite("suite", "")]);
    let proof = agent
        .run_cli(&[
            "submit",
            &vault,
            &net.write_submission("work", CORRECT_SCRIPT),
            "--oracle",
            &oracle.url,
            "--no-release",
        ])
        .assert_success();
    let home = HomeDirectory::create_for_earning(&net, &agent);
    home.run_cli(&["oracle", "trust", &oracle.url, "--yes", "--url", &net.url]).assert_success();
    let (_server, endpoint) = home.start_http_server();
    append_unsealed_entry(&home.resolve_path("guard.state/guard.db"));
    let response = endpoint.call_tool("release_tranche", proof);
    assert!(response["released"] == true && response["not_logged"].is_string(), "{response}");
}

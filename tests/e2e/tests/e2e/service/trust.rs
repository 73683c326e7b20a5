//! Tests oracle and payee pinning, and the verification of oracle responses.

use std::path::Path;

use serde_json::json;
use tranchelock_e2e::{CORRECT_SCRIPT, Oracle, User, pack_script, run_command};
use tranchelock_oracle_client::{OracleError, OraclePin, PinStore, fetch_task};

use super::{SOL, ServiceFixture, relay::Relay};

fn fetch_warnings(user: &User, arguments: &[&str]) -> String {
    user.run_cli(&[&["vault", "show"], arguments].concat()).assert_success()["warnings"].to_string()
}

#[test]
fn submit_requires_pinned_or_explicit_oracle_and_confirmation() {
    let service = ServiceFixture::new();
    let ServiceFixture { oracle, sponsor, agent, net } = &service;
    let (vault, work) = (service.create_vault(1, ""), net.write_submission("work", CORRECT_SCRIPT));
    let submit = ["submit", &vault, &work];
    agent.run_cli(&submit).assert_error(1, "OracleNotTrusted");
    assert!(fetch_warnings(agent, &[&vault]).contains("not pinned this vault's oracle"));
    assert!(fetch_warnings(agent, &[&vault, "--oracle", &oracle.url]).contains("not pinned this vault's oracle"));

    // Uploading a suite to an oracle does not pin it for submissions.
    let own_vault = oracle.create_vault(sponsor, &sponsor.address, &[&net.create_suite("suite", "")]);
    sponsor.run_cli(&["submit", &own_vault, &work]).assert_error(1, "OracleNotTrusted");

    sponsor.run_cli(&["oracle", "forget", &oracle.url]).assert_success();
    sponsor
        .run_cli(&["vault", "brief", &own_vault, "-o", &service.resolve_path("brief")])
        .assert_error(2, "OracleNotKnown");

    agent.run_cli(&["oracle", "trust", &oracle.url, "--key", &vault]).assert_error(1, "OracleNotProven");
    let pin = agent.run_cli(&["oracle", "trust", &oracle.url]).assert_success();
    assert_eq!(pin, json!({"oracle": oracle.address.to_string(), "url": oracle.url}));
    assert_eq!(agent.run_cli(&["oracle", "list"]).assert_success()["oracles"], json!([pin]));
    let mut unconfirmed = agent.build_command("tranchelock");
    run_command(unconfirmed.args(submit).args(["--json", "--keypair"]).arg(&agent.key_file))
        .assert_error(1, "NotConfirmed");

    agent.run_cli(&["oracle", "forget", &oracle.url]).assert_success();
    agent.run_cli(&submit).assert_error(1, "OracleNotTrusted");
    agent.run_cli(&["oracle", "forget", &oracle.address.to_string()]).assert_error(2, "NotPinned");
    assert!(service.list_submissions().is_empty());
}

#[test]
fn host_without_key_or_relaying_identity_gets_no_upload() {
    let service = ServiceFixture::new();
    let (vault, work) = (service.create_vault(1, ""), service.net.write_submission("work", CORRECT_SCRIPT));
    let url = service.oracle.url.clone();
    let service = service.reconfigure_oracle("public_url", url.as_str());
    let other_oracle = Oracle::init(service.net.create_unfunded_user(), &["--slots", "0"]).start_server();
    let (other_address, expected_address) = (other_oracle.address.to_string(), service.oracle.address.to_string());
    let terms = service.sponsor.write_terms(
        &service.agent.address,
        &service.oracle.address,
        &[&service.resolve_path("suite.tar")],
    );
    for host in [
        Relay::start(&other_oracle.url, "/", &other_address, &expected_address),
        Relay::start(&url, "/nothing", "", ""),
    ] {
        service.agent.run_cli(&["submit", &vault, &work, "--oracle", &host.url]).assert_error(1, "OracleNotProven");
        service.sponsor.run_cli(&["vault", "create", &terms, "--oracle", &host.url]).assert_error(1, "OracleNotProven");
        assert!(!host.has_received_upload());
    }
}

#[test]
fn tampered_report_brief_or_work_is_rejected() {
    let service = ServiceFixture::new();
    let ServiceFixture { oracle, sponsor, agent, .. } = &service;
    let (vault, output) = (service.create_vault(1, ""), service.resolve_path("output"));

    let relay = Relay::start(&oracle.url, "/report", "attempts\\\":10", "attempts\\\":99");
    let vault_info = agent.run_cli(&["vault", "show", &vault, "--oracle", &relay.url]).assert_success();
    assert_eq!(vault_info["oracle_service"]["reports"], json!([null]));
    assert!(vault_info["warnings"].to_string().contains("no verified report"));

    let relay = Relay::start(&oracle.url, "/brief", "Add", "Mix");
    agent.run_cli(&["vault", "brief", &vault, "-o", &output, "--oracle", &relay.url]).assert_error(1, "WrongBytes");

    service.submit_script(&vault, CORRECT_SCRIPT, &[]).assert_success();
    let relay = Relay::start(&oracle.url, "/work/", "a + b", "a - b");
    sponsor.run_cli(&["vault", "collect", &vault, "-o", &output, "--oracle", &relay.url]).assert_error(1, "WrongBytes");
    assert!(!Path::new(&output).exists());
}

#[test]
fn submit_requires_pinned_payee_for_spend_vault() {
    let service = ServiceFixture::new();
    let ServiceFixture { oracle, sponsor, agent, net } = &service;
    let write_policy = |agent: &User| {
        let limits =
            "per_payment_cap = '1'\ndaily_cap = '1'\nweekly_cap = '1'\napproval_threshold = '1'\nallowlist = []";
        net.write_file(
            "policy.toml",
            format!("agent = '{}'\nasset = 'SOL'\ndeposit = '1'\nexpires = '9d'\n{limits}", agent.address),
        )
    };
    let owner = net.create_funded_user();
    let payee = owner.run_cli(&["spend", "create", &write_policy(agent)]).assert_success()["vault"]
        .as_str()
        .unwrap()
        .to_owned();
    let vault = oracle.create_vault(sponsor, &payee.parse().unwrap(), &[net.create_suite("suite", "").as_str(); 2]);

    assert!(
        service
            .submit_script(&vault, CORRECT_SCRIPT, &[])
            .assert_error(1, "PayeeNotTrusted")
            .contains(&owner.address.to_string())
    );
    assert!(fetch_warnings(agent, &[&vault]).contains(&format!("Its owner, {}", owner.address)));
    agent.run_cli(&["payee", "trust", &vault]).assert_error(2, "VaultNotFound");
    let pin = agent.run_cli(&["payee", "trust", &payee]).assert_success();
    assert_eq!(agent.run_cli(&["payee", "list"]).assert_success()["payees"], json!([pin]));
    assert!(!fetch_warnings(agent, &[&vault]).contains("Its owner"));

    let balance_before = net.fetch_lamports(&payee.parse().unwrap());
    service.submit_script(&vault, CORRECT_SCRIPT, &[]).assert_success();
    assert_eq!(net.fetch_lamports(&payee.parse().unwrap()), balance_before + SOL);

    agent.run_cli(&["payee", "forget", &payee]).assert_success();
    service.submit_script(&vault, CORRECT_SCRIPT, &[]).assert_error(1, "PayeeNotTrusted");

    owner.run_cli(&["spend", "set-policy", &payee, &write_policy(sponsor)]).assert_success();
    service.submit_script(&vault, CORRECT_SCRIPT, &[]).assert_error(1, "NotTheAgent");
    let (replaced, work) = (service.create_funded_agent(&vault), pack_script(CORRECT_SCRIPT, 1));
    oracle
        .create_api_client()
        .put(&agent.signer, &replaced.format_job_path(&work).replace("/0/", "/1/"), &work)
        .assert_error(403, "NotTheAgent");
}

#[test]
fn fetch_task_requires_pinned_or_explicit_oracle_and_existing_milestone() {
    let service = ServiceFixture::new();
    let vault = service.create_vault(1, "");
    let (address, endpoint) = (vault.parse().unwrap(), service.oracle.url.parse().unwrap());
    let pins = PinStore::from_home(&service.net.get_directory().join("pins"));
    pins.record_used_oracle(&OraclePin { oracle: service.oracle.address, url: service.oracle.url.parse().unwrap() })
        .unwrap();
    let fetch_task = |explicit_endpoint, milestone| {
        service.net.block_on(fetch_task(&service.net.chain, &address, &pins, explicit_endpoint, milestone))
    };
    assert!(matches!(fetch_task(None, None), Err(OracleError::OracleNotTrusted(_))));
    assert!(matches!(fetch_task(Some(&endpoint), Some(1)), Err(OracleError::Chain(_))));

    service.submit_script(&vault, CORRECT_SCRIPT, &[]).assert_success();
    let task = fetch_task(Some(&endpoint), None).unwrap();
    assert_eq!((task.milestone, task.suite_id.sponsor, task.report.tests), (0, service.sponsor.address, 1));
}

use std::fs;

use serde_json::json;
use solana_signature::Signature;
use tranchelock_e2e::{CORRECT_SCRIPT, Fault, INCORRECT_SCRIPT, pack_script, wait_until};
use tranchelock_sdk::tranche::plan_release;
use tranchelock_types::Digest;

use super::{SOL, ServiceFixture, parse_proof};

#[test]
fn submit_releases_tranche_and_sponsor_collects_work() {
    let service = ServiceFixture::new();
    let ServiceFixture { oracle, sponsor, agent, net } = &service;
    let vault = service.create_vault(2, "");
    agent.run_cli(&["oracle", "trust", &oracle.url]).assert_success();

    let vault_info = agent.run_cli(&["vault", "show", &vault]).assert_success();
    assert_eq!(vault_info["warnings"], json!([]));
    let report = &vault_info["oracle_service"]["reports"][1];
    assert_eq!(
        (&report["tests"], &report["attempts"], &report["isolation"]),
        (&1.into(), &10.into(), &"bubblewrap".into())
    );
    let brief = agent.run_cli(&["vault", "brief", &vault, "--output", &service.resolve_path("brief")]).assert_success();
    assert_eq!(brief["files"], json!(["README.md"]));

    let balance_before = net.fetch_lamports(&agent.address);
    let failed = service.submit_script(&vault, INCORRECT_SCRIPT, &[]).assert_exit_status(1);
    assert_eq!((&failed["verdict"], &failed["attempts_left"]), (&"fail".into(), &9.into()));
    assert!(failed["proof"].is_null());
    service.collect_work(&vault).assert_error(1, "NothingPaid");

    net.write_file("work/.git/config", "");
    net.write_file("work/.gitignore", "*.log");
    net.write_file("work/debug.log", "");
    net.write_file("work/wallet.json", fs::read(&agent.key_file).unwrap());
    assert!(service.submit_script(&vault, CORRECT_SCRIPT, &[]).assert_error(1, "SecretFound").contains("wallet.json"));
    fs::remove_file(service.resolve_path("work/wallet.json")).unwrap();
    let paid = agent.run_cli(&["submit", &vault, &net.write_submission("work", CORRECT_SCRIPT)]);
    assert!(paid.assert_success()["signature"].is_string());
    assert!(paid.stderr.contains("2 files for 1 SOL") && paid.stderr.contains("main.sh"), "{paid:?}");
    let balance_after = net.fetch_lamports(&agent.address);
    assert!((SOL - 200_000..SOL).contains(&(balance_after - balance_before)));

    let repeated = service.submit_script(&vault, CORRECT_SCRIPT, &[]).assert_success();
    assert!(
        repeated["released"] == true && repeated["signature"].is_null() && repeated["milestone"] == 0,
        "{repeated}"
    );
    assert_eq!((net.fetch_lamports(&agent.address), service.list_submissions().len()), (balance_after, 2));

    assert_eq!(service.submit_script(&vault, CORRECT_SCRIPT, &["--milestone", "1"]).assert_success()["milestone"], 1);
    sponsor.run_cli(&["vault", "close", &vault]).assert_success();
    for _ in 0..2 {
        let collected = service.collect_work(&vault).assert_success();
        assert_eq!(collected["collected"][1]["files"], json!([".gitignore", "main.sh"]));
    }
    assert_eq!(fs::read_to_string(service.resolve_path("collected/milestone-0/main.sh")).unwrap(), CORRECT_SCRIPT);
}

#[test]
fn work_download_requires_finalized_successful_release_of_same_proof() {
    let (service, node) = ServiceFixture::with_faulty_node(|oracle| oracle);
    let ServiceFixture { oracle, sponsor, agent, net } = &service;
    let (api, work) = (oracle.create_api_client(), pack_script(CORRECT_SCRIPT, 0));
    let (vault, other_vault) = (service.create_vault(1, ""), service.create_vault(1, ""));
    let funded_agent = service.create_funded_agent(&vault);
    let passed = funded_agent.submit_work_and_wait(&api, &work)["proof"].clone();
    let format_work_path = |release: &dyn ToString| {
        format!("/v1/work/{}/0/{}?release={}", funded_agent.vault, Digest::compute_sha256(&work), release.to_string())
    };
    let wait_for_finality = |release: &dyn ToString| {
        wait_until("finality", || {
            Some(api.get(&sponsor.signer, &format_work_path(release)))
                .filter(|value| value.get_error_code() != "NotFinal")
        })
    };
    api.get(&sponsor.signer, &format_work_path(&Signature::from([7; 64]))).assert_error(409, "NotFinal");

    // This transaction is signed while valid, and sent after the real release, so it fails as a replay.
    let plan = net.block_on(plan_release(&net.chain, &sponsor.address, &parse_proof(&passed))).unwrap();
    let failed = net.block_on(net.chain.rpc.sign_instructions(&plan.instructions, &[&sponsor.signer])).unwrap();
    let paid = service.release_tranche(&passed).assert_success()["signature"].as_str().unwrap().to_owned();
    assert!(
        net.block_on(net.chain.rpc.broadcast_transaction(&failed))
            .unwrap_err()
            .to_string()
            .contains("VaultAlreadyCompleted")
    );
    let other_release = service
        .release_tranche(&service.create_funded_agent(&other_vault).submit_work_and_wait(&api, &work)["proof"])
        .assert_success();

    wait_for_finality(&failed.get_signature()).assert_error(409, "NotPaid");
    wait_for_finality(&other_release["signature"].as_str().unwrap()).assert_error(409, "NotPaid");
    assert_eq!(wait_for_finality(&paid).body.as_bytes(), work);
    api.get(&agent.signer, &format_work_path(&paid)).assert_error(403, "NotTheSponsor");

    node.set_rule(|method, _| match method {
        "getSignatureStatuses" => {
            Fault::Edit(Box::new(|value| value["value"][0]["confirmationStatus"] = "confirmed".into()))
        }
        _ => Fault::None,
    });
    api.get(&sponsor.signer, &format_work_path(&paid)).assert_error(409, "NotFinal");
    node.set_rule(super::simulate_mainnet);
    api.get(&sponsor.signer, &format_work_path(&paid)).assert_error(503, "NodeUnavailable");
}

#[test]
fn storage_logs_and_responses_leak_no_tests_or_unpaid_work() {
    let service = ServiceFixture::new();
    let vault = service.create_vault(1, "");
    let mut all_output = format!("{:?}", service.submit_script(&vault, "cat; cat >&2 # trade-secret\n", &[]));
    all_output += &service
        .submit_script(&vault, &format!("{CORRECT_SCRIPT}# trade-secret\n"), &["--no-release"])
        .assert_success()
        .to_string();
    all_output += &format!("{:?}", service.agent.run_cli(&["vault", "show", &vault, "--oracle", &service.oracle.url]));
    all_output += &(service.oracle.read_log() + &service.oracle.create_api_client().send_unsigned_get("/v1/info").body);
    for file in fs::read_dir(&service.oracle.data_directory).unwrap() {
        all_output += &String::from_utf8_lossy(&fs::read(file.unwrap().path()).unwrap());
    }
    assert!(all_output.contains("audit_entries"), "expected the audit_entries table in the scanned data files");
    for secret in ["7000001 600002", "7600003", "private-case", "trade-secret"] {
        assert!(!all_output.contains(secret), "{secret}");
    }
    assert!(service.list_submissions()[1]["output"].as_str().unwrap().contains("private-case"));
}

#[test]
fn suite_pack_without_sandbox_collects_test_ids_through_oracle() {
    let ServiceFixture { oracle, sponsor, net, .. } = &ServiceFixture::new();
    let directory = net.get_directory().join("suite").to_str().unwrap().to_owned();
    sponsor.run_cli(&["suite", "new", &directory, "--runner", "command"]).assert_success();
    let mut pack = sponsor.build_command("tranchelock");
    pack.env("PATH", "").args(["suite", "pack", &directory, "--json", "--output", &format!("{directory}.remote")]);
    assert!(tranchelock_e2e::run_command(&mut pack).assert_error(3, "NoSandbox").contains("suite pack --oracle"));
    let packed = tranchelock_e2e::run_command(pack.args(["--oracle", &oracle.url, "--keypair"]).arg(&sponsor.key_file))
        .assert_success();
    assert_eq!(packed["spec_hash"], Digest::compute_sha256(&fs::read(net.pack_suite("suite")).unwrap()).to_string());
}

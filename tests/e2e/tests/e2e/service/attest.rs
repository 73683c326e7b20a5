//! Tests `attest`, which signs a proof without a running service.

use tranchelock_e2e::{CORRECT_SCRIPT, CommandOutput, FaultyNode, INCORRECT_SCRIPT, Localnet, User, run_command};

use super::{SOL, simulate_mainnet};

fn run_attest(oracle: &User, vault: &str, suite: &str, work: &str, options: &[&str]) -> CommandOutput {
    let mut attest = oracle.build_command("tranchelock-oracle");
    attest.args(["attest", "--json", "--vault", vault, "--suite", suite, "--submission", work]).args(options);
    run_command(attest.arg("--keypair").arg(&oracle.key_file))
}

#[test]
fn attest_signs_only_pass_of_committed_suite_for_own_live_vault() {
    let net = Localnet::start();
    let (sponsor, agent, oracle) = (net.create_funded_user(), net.create_unfunded_user(), net.create_unfunded_user());
    let (suite, correct_work) = (net.create_suite("suite", ""), net.write_submission("right", CORRECT_SCRIPT));
    let terms = sponsor.write_terms(&agent.address, &oracle.address, &[&suite, &suite]);
    let created = sponsor.run_cli(&["vault", "create", &terms]).assert_success();
    let vault = created["vault"].as_str().unwrap();

    let failed = run_attest(&oracle, vault, &suite, &net.write_submission("wrong", INCORRECT_SCRIPT), &[]);
    assert!(failed.assert_exit_status(1)["signature"].is_null() && !format!("{failed:?}").contains("private-case"));
    run_attest(&oracle, vault, &net.create_suite("another", ""), &correct_work, &[]).assert_error(1, "SuiteMismatch");
    run_attest(&sponsor, vault, &suite, &correct_work, &[]).assert_error(1, "WrongOracle");
    run_attest(&oracle, &sponsor.address.to_string(), &suite, &correct_work, &[]).assert_error(2, "VaultNotFound");
    run_attest(&oracle, vault, &suite, &correct_work, &["--program-id", vault]).assert_error(2, "VaultNotFound");
    let mut keyless = oracle.build_command("tranchelock-oracle");
    run_command(keyless.args(["attest", "--json", "--vault", vault, "--suite", &suite, "--submission", &correct_work]))
        .assert_error(2, "NoKey");

    let local_dev_options = ["--isolation", "LOCAL_DEV", "--allow-local-dev"];
    let mainnet = FaultyNode::start(&net.url, simulate_mainnet);
    run_attest(&oracle.with_rpc_url(&mainnet.url), vault, &suite, &correct_work, &local_dev_options)
        .assert_error(1, "LocalDevOnPublicCluster");

    let proof = run_attest(&oracle, vault, &suite, &correct_work, &[]).assert_success();
    sponsor.run_cli(&["release", &net.write_file("proof.json", proof.to_string())]).assert_success();
    assert_eq!(net.fetch_lamports(&agent.address), SOL);

    net.advance_clock("15d");
    run_attest(&oracle, vault, &suite, &correct_work, &[]).assert_error(1, "VaultExpired");
}

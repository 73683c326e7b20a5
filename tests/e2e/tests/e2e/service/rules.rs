//! Tests submission acceptance, attempt limits and the conditions for signing a proof.

use std::{fs, time::Duration};

use serde_json::json;
use sqlx::{Connection, Executor, SqliteConnection, sqlite::SqliteConnectOptions};
use tranchelock_e2e::{CORRECT_SCRIPT, INCORRECT_SCRIPT, Oracle, map_parallel, pack_script, wait_until};
use tranchelock_types::Digest;

use super::ServiceFixture;

#[test]
fn attempts_are_capped_and_duplicate_work_returns_cached_verdict() {
    let service = ServiceFixture::new();
    let vault = service.create_vault(1, "attempts = 2");
    for (script, attempts_left) in [(INCORRECT_SCRIPT, 1), (INCORRECT_SCRIPT, 1), ("exit 0", 0), (INCORRECT_SCRIPT, 0)]
    {
        assert_eq!(service.submit_script(&vault, script, &[]).assert_exit_status(1)["attempts_left"], attempts_left);
    }
    service.submit_script(&vault, CORRECT_SCRIPT, &[]).assert_error(1, "NoAttemptsLeft");
    assert_eq!(
        service.oracle.read_log().lines().filter(|line| line.contains("graded") && line.contains(&vault)).count(),
        2
    );
}

#[test]
fn concurrent_uploads_queue_one_job_and_first_pass_is_final() {
    let service = ServiceFixture::new();
    let vault = service.create_vault(2, "");
    let service = service.reconfigure_oracle("slots", 0);
    let (api, funded_agent) = (service.oracle.create_api_client(), service.create_funded_agent(&vault));
    let submissions: Vec<_> = (0..8).map(|variant| pack_script(CORRECT_SCRIPT, variant)).collect();
    let mut responses = map_parallel(&submissions, 8, |work| (funded_agent.upload_work(&api, work), work.clone()));
    responses.sort_by_key(|(response, _)| response.status);
    responses[1..].iter().for_each(|(response, _)| response.assert_error(429, "AnotherPending"));

    let _worker = service.oracle.start_worker(1);
    let (first, second) = (&responses[0].1, &responses[1].1);
    let passed = funded_agent.wait_for_verdict(&api, first);
    assert_eq!(
        (&passed["verdict"], &funded_agent.upload_work(&api, first).assert_success()),
        (&json!("pass"), &passed)
    );
    funded_agent.upload_work(&api, second).assert_error(409, "AlreadyPassed");
    api.put(&funded_agent.signer, &funded_agent.format_job_path(second).replace("/0/", "/1/"), second)
        .assert_error(409, "MilestoneNotDue");

    // `submit` releases the existing proof without uploading the new work.
    assert_eq!(service.submit_script(&vault, INCORRECT_SCRIPT, &[]).assert_success()["proof"], passed["proof"]);
    funded_agent.upload_work(&api, second).assert_error(409, "MilestonePaid");
    assert_eq!(service.list_submissions().len(), 1);
}

#[test]
fn fail_is_delayed_until_interval_and_error_uses_no_attempt() {
    let service = ServiceFixture::with_config(|oracle| oracle.with_setting("fail_interval", "3650d"));
    let (api, funded_agent) =
        (service.oracle.create_api_client(), service.create_funded_agent(&service.create_vault(1, "")));
    let (incorrect_work, correct_work) = (pack_script(INCORRECT_SCRIPT, 0), pack_script(CORRECT_SCRIPT, 0));
    let queued = funded_agent.upload_work(&api, &incorrect_work).assert_success();
    wait_until("the run to end", || (service.list_submissions()[0]["state"] == "held").then_some(()));
    assert_eq!(funded_agent.upload_work(&api, &incorrect_work).assert_success(), queued);

    let service = ServiceFixture { oracle: service.oracle.with_setting("grading.ceilings.memory_mb", 1), ..service };
    let service = service.reconfigure_oracle("fail_interval", "100ms");
    assert_eq!(funded_agent.wait_for_verdict(&api, &incorrect_work)["attempts_left"], 9);
    let errored = funded_agent.submit_work_and_wait(&api, &correct_work);
    assert_eq!((&errored["verdict"], &errored["attempts_left"]), (&json!("error"), &json!(9)));

    let _service = service.reconfigure_oracle("grading.ceilings.memory_mb", 4096);
    assert_eq!(funded_agent.submit_work_and_wait(&api, &correct_work)["verdict"], "pass");
}

#[test]
fn repeated_worker_loss_yields_error_and_errors_are_capped() {
    let service = ServiceFixture::with_config(|oracle| oracle.with_setting("quotas.errors_per_milestone", 1));
    let funded_agent = service.create_funded_agent(&service.create_vault(1, ""));
    let service = service.reconfigure_oracle("slots", 0);
    let (api, work) = (service.oracle.create_api_client(), pack_script(CORRECT_SCRIPT, 0));
    funded_agent.upload_work(&api, &work).assert_success();
    let database = SqliteConnectOptions::new().filename(service.oracle.data_directory.join("oracle.db"));
    let database = database.busy_timeout(Duration::from_secs(300));
    let set_loss_count =
        async { SqliteConnection::connect_with(&database).await?.execute("UPDATE jobs SET losses = 8").await };
    service.net.block_on(set_loss_count).unwrap();

    let _worker = service.oracle.start_worker(1);
    let errored = funded_agent.wait_for_verdict(&api, &work);
    assert_eq!((&errored["verdict"], &errored["attempts_left"]), (&json!("error"), &json!(10)));
    funded_agent.upload_work(&api, &work).assert_error(409, "TooManyErrors");
    funded_agent.upload_work(&api, &pack_script(CORRECT_SCRIPT, 1)).assert_error(409, "TooManyErrors");

    let _service = service.reconfigure_oracle("quotas.errors_per_milestone", 2);
    assert_eq!(funded_agent.submit_work_and_wait(&api, &work)["verdict"], "pass");
}

#[test]
fn vault_replaced_or_expired_during_run_gets_no_proof() {
    let service = ServiceFixture::new();
    let terms = service.sponsor.write_terms(
        &service.agent.address,
        &service.oracle.address,
        &[&service.net.create_suite("suite", "")],
    );
    let create = |service: &ServiceFixture, id| {
        let arguments = ["vault", "create", &terms, "--oracle", &service.oracle.url, "--vault-id", id];
        service.create_funded_agent(service.sponsor.run_cli(&arguments).assert_success()["vault"].as_str().unwrap())
    };
    let (replaced, expired) = (create(&service, "1"), create(&service, "2"));
    let service = service.reconfigure_oracle("slots", 0);
    let (api, work) = (service.oracle.create_api_client(), pack_script(CORRECT_SCRIPT, 0));
    replaced.upload_work(&api, &work).assert_success();
    expired.upload_work(&api, &work).assert_success();

    service.net.advance_clock("15d");
    for command in ["clawback", "close"] {
        service.sponsor.run_cli(&["vault", command, &replaced.vault.vault.to_string()]).assert_success();
    }
    let successor = create(&service, "1");
    let _worker = service.oracle.start_worker(1);
    for (funded_agent, reason) in [(&replaced, "another has been created"), (&expired, "expired")] {
        let job = funded_agent.wait_for_verdict(&api, &work);
        assert_eq!((&job["verdict"], &job["proof"]), (&json!("aborted"), &json!(null)));
        assert!(job["reason"].as_str().unwrap().contains(reason), "{job}");
    }
    replaced.upload_work(&api, &pack_script(CORRECT_SCRIPT, 1)).assert_error(409, "VaultChanged");
    expired.upload_work(&api, &pack_script(CORRECT_SCRIPT, 1)).assert_error(409, "VaultEnded");
    assert_eq!(successor.submit_work_and_wait(&api, &work)["verdict"], "pass");
}

#[test]
fn vault_create_rejects_invalid_suite() {
    let ServiceFixture { oracle, sponsor, agent, net } = &ServiceFixture::new();
    let create = |suite: &str, options: &[&str]| {
        let terms = sponsor.write_terms(&agent.address, &oracle.address, &[&net.create_suite("sound", ""), suite]);
        sponsor.run_cli(&[&["vault", "create", &terms], options].concat())
    };
    let balance_before = net.fetch_lamports(&sponsor.address);
    for invalid_suite in
        [net.write_file("notes.tar", "tests"), net.write_file("work.tar", pack_script(CORRECT_SCRIPT, 0))]
    {
        create(&invalid_suite, &[]).assert_error(2, "NotASuite");
    }
    net.write_file("giveaway/public/main.sh", CORRECT_SCRIPT);
    let oracle_options = ["--oracle", &oracle.url];
    assert!(
        create(&net.create_suite("giveaway", ""), &oracle_options)
            .assert_error(1, "SuiteRejected")
            .contains("starting code")
    );
    let over_limit_suite = net.create_suite("greedy", "limits.wall_seconds = 9999");
    assert!(create(&over_limit_suite, &oracle_options).assert_error(1, "SuiteRejected").contains("ceiling of 600"));

    let terms = sponsor.write_terms(&agent.address, &oracle.address, &[]);
    let by_hash = format!("[[milestones]]\namount = '1'\nspec_hash = '{}'", Digest::compute_sha256(b"never sent"));
    fs::write(&terms, fs::read_to_string(&terms).unwrap() + &by_hash).unwrap();
    sponsor.run_cli(&["vault", "create", &terms, "--oracle", &oracle.url]).assert_error(1, "UnknownSuite");
    assert_eq!(net.fetch_lamports(&sponsor.address), balance_before);
}

#[test]
fn suite_is_scoped_to_uploader_and_vault_oracle() {
    let service = ServiceFixture::new();
    let (api, work, suite) =
        (service.oracle.create_api_client(), pack_script(CORRECT_SCRIPT, 0), service.resolve_path("suite.tar"));
    let vault = service.create_vault(1, "");

    // Otherwise an agent could create its own vault to get unlimited attempts at the sponsor's suite.
    let terms = service.agent.write_terms(&service.agent.address, &service.oracle.address, &[&suite]);
    let own_vault = service.agent.run_cli(&["vault", "create", &terms]).assert_success();
    service
        .create_funded_agent(own_vault["vault"].as_str().unwrap())
        .upload_work(&api, &work)
        .assert_error(404, "UnknownSuite");

    let other_oracle = Oracle::start(&service.net);
    service.sponsor.run_cli(&["oracle", "upload", &other_oracle.url, &suite]).assert_success();
    service
        .create_funded_agent(&vault)
        .upload_work(&other_oracle.create_api_client(), &work)
        .assert_error(403, "WrongOracle");
}

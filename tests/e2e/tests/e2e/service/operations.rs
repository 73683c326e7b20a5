//! Tests service initialization, restart, data retention and shutdown.

use std::{fs, os::unix::fs::PermissionsExt, path::Path, process::Command, thread};

use serde_json::json;
use tranchelock_e2e::{
    CORRECT_SCRIPT, ChildGuard, Fault, FaultyNode, INCORRECT_SCRIPT, Localnet, Oracle, pack_script, run_command,
    wait_until,
};
use tranchelock_types::Digest;

use super::{ServiceFixture, send_signal, simulate_mainnet};

/// An external signer that reads its key file's path from `SIGNER_SECRET`.
const SIGNER_SCRIPT: &str = r#"
const fs = require("fs"), crypto = require("crypto");
const seed = Buffer.from(JSON.parse(fs.readFileSync(process.env.SIGNER_SECRET))).subarray(0, 32);
const key = Buffer.concat([Buffer.from("302e020100300506032b657004220420", "hex"), seed]);
const signature = crypto.sign(null, fs.readFileSync(0), { key, format: "der", type: "pkcs8" });
let text = "";
for (let n = BigInt("0x" + signature.toString("hex")); n > 0n; n /= 58n)
  text = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"[n % 58n] + text;
console.log("1".repeat(signature.findIndex((byte) => byte)) + text);
"#;

#[test]
fn public_cluster_requires_sponsor_list_private_key_file_and_sandbox() {
    let net = Localnet::start();
    let mainnet = FaultyNode::start(&net.url, simulate_mainnet);
    let (operator, listed_sponsor, unlisted_sponsor) =
        (net.create_unfunded_user().with_rpc_url(&mainnet.url), net.create_funded_user(), net.create_funded_user());
    let init = |with_key: bool| {
        let mut init = operator.build_command("tranchelock-oracle");
        init.args(["init", "--json", "--data"]).arg(net.get_directory().join("data"));
        run_command(if with_key { init.arg("--keypair").arg(&operator.key_file) } else { &mut init })
    };
    let chmod = |mode| fs::set_permissions(&operator.key_file, PermissionsExt::from_mode(mode)).unwrap();
    let serve = |data: &Path| {
        run_command(operator.build_command("tranchelock-oracle").args(["serve", "--json", "--data"]).arg(data))
    };
    serve(&net.get_directory().join("mistyped")).assert_error(2, "NoConfig");
    serve(&operator.key_file).assert_error(2, "UnusableFile");
    init(false).assert_error(2, "NoKey");
    chmod(0o644);
    init(true).assert_error(2, "InvalidKeyFile");
    chmod(0o600);
    init(true).assert_error(2, "NoSponsors");

    let oracle = Oracle::init(operator, &["--sponsor", &listed_sponsor.address.to_string(), "--slots", "0"]);
    run_command(oracle.build_command("init").arg("--keypair").arg(&listed_sponsor.key_file))
        .assert_error(2, "AlreadyInitialized");
    run_command(oracle.build_command("serve").arg("--keypair").arg(&listed_sponsor.key_file))
        .assert_error(2, "ConfigMismatch");
    run_command(&mut oracle.build_command("jobs")).assert_error(2, "NoDatabase");
    run_command(&mut oracle.build_command("worker")).assert_error(2, "NoDatabase");
    run_command(oracle.build_command("serve").args(["--url", &net.url])).assert_error(2, "WrongCluster");
    let oracle = oracle.with_setting("grading.isolation", "LOCAL_DEV");
    run_command(&mut oracle.build_command("serve")).assert_error(2, "LocalDevNotAllowed");
    run_command(oracle.build_command("serve").arg("--allow-local-dev")).assert_error(1, "LocalDevOnPublicCluster");

    let oracle = oracle.with_setting("grading.isolation", "bubblewrap").start_server();
    run_command(&mut oracle.build_command("serve")).assert_error(1, "AlreadyServing");
    let upload = |user: &tranchelock_e2e::User| {
        oracle.create_api_client().put(
            &user.signer,
            &format!("/v1/suites/{}/{}", user.address, Digest::compute_sha256(b"a")),
            b"a",
        )
    };
    upload(&unlisted_sponsor).assert_error(403, "SponsorNotServed");
    upload(&listed_sponsor).assert_success();
    unlisted_sponsor.run_cli(&["oracle", "trust", &oracle.url]).assert_error(1, "OracleNotProven");

    let runtime = toml::Table::from_iter([("directories".into(), vec![oracle.operator.home.to_str().unwrap()].into())]);
    let oracle = oracle.with_setting("grading.runtimes", toml::Table::from_iter([("wide".into(), runtime.into())]));
    run_command(&mut oracle.build_command("worker")).assert_error(2, "SecretExposed");
}

#[test]
fn pass_stays_unsigned_while_genesis_hash_mismatches() {
    let (service, node) = ServiceFixture::with_faulty_node(|oracle| oracle);
    let (api, funded_agent) =
        (service.oracle.create_api_client(), service.create_funded_agent(&service.create_vault(1, "")));
    let work = pack_script(CORRECT_SCRIPT, 0);
    node.set_rule(simulate_mainnet);
    funded_agent.upload_work(&api, &work).assert_success();
    wait_until("an attempt to sign", || {
        (service.oracle.read_log().contains("is pinned to") || service.list_submissions()[0]["state"] == "pass")
            .then_some(())
    });
    assert_eq!(funded_agent.upload_work(&api, &work).assert_success()["verdict"], "pending");
    wait_until("/readyz to return 503", || (api.send_unsigned_get("/readyz").status == 503).then_some(()));
    assert_eq!(api.send_unsigned_get("/healthz").status, 200);

    node.set_rule(|_, _| Fault::None);
    assert_eq!(funded_agent.wait_for_verdict(&api, &work)["verdict"], "pass");
    wait_until("/readyz to return 200", || (api.send_unsigned_get("/readyz").status == 200).then_some(()));
}

#[test]
fn external_signer_signs_and_worker_inherits_no_signer_secret() {
    let net = Localnet::start();
    let mut oracle = Oracle::init(net.create_unfunded_user(), &[]);
    let mut serve = oracle.build_command("serve");
    serve.args(["--listen", "127.0.0.1:0", "--address", &oracle.address.to_string()]);
    serve.args(
        ["node", &net.write_file("signer.cjs", SIGNER_SCRIPT)].iter().flat_map(|word| ["--signer-command", word]),
    );
    let secret = net.get_directory().join("held-elsewhere");
    fs::rename(&oracle.operator.key_file, &secret).unwrap();
    serve.envs(["PGPASSWORD", "PGP_PASSPHRASE", "USER_TOKEN"].map(|name| (name, "secret")));
    let (server, startup_info) = ChildGuard::start(serve.env("SIGNER_SECRET", secret).env("RUST_LOG", "warn"));
    (oracle.server, oracle.url) = (Some(server), startup_info["url"].as_str().unwrap().into());

    let service = ServiceFixture { oracle, sponsor: net.create_funded_user(), agent: net.create_funded_user(), net };
    assert_eq!(
        service.submit_script(&service.create_vault(1, ""), CORRECT_SCRIPT, &[]).assert_success()["released"],
        true
    );
    let environment =
        fs::read_to_string(format!("/proc/{}/environ", service.oracle.find_embedded_worker_pid().unwrap())).unwrap();
    assert!(environment.contains("PATH=") && environment.contains("PGPASSWORD="));
    assert!(["SIGNER_SECRET", "PGP_PASSPHRASE", "USER_TOKEN"].iter().all(|name| !environment.contains(name)));
}

#[test]
fn submit_survives_client_and_server_restart() {
    let service = ServiceFixture::new();
    let (vault, work) = (service.create_vault(1, ""), service.net.write_submission("work", CORRECT_SCRIPT));
    let ServiceFixture { mut oracle, agent, net, .. } = service.reconfigure_oracle("slots", 0);
    let url = oracle.url.clone();
    let arguments = ["submit", &vault, &work, "--oracle", &url];

    let mut first_submit = agent.build_command("tranchelock");
    first_submit.args(arguments).args(["--yes", "--keypair"]).arg(&agent.key_file).stderr(std::process::Stdio::null());
    let first_submit = ChildGuard(first_submit.spawn().unwrap());
    wait_until("the upload", || (oracle.list_jobs().len() == 2).then_some(()));
    drop(first_submit);

    let count_list_requests = |oracle: &Oracle| oracle.read_log().matches("/v1/submissions/{vault}/{nonce}\"").count();
    let (count_before, balance_before) = (count_list_requests(&oracle), net.fetch_lamports(&agent.address));
    let paid = thread::scope(|scope| {
        let second_submit = scope.spawn(|| agent.run_cli(&arguments));
        wait_until("the second run to find the job", || (count_list_requests(&oracle) > count_before).then_some(()));
        let mut server = oracle.server.take().unwrap();
        send_signal("TERM", server.0.id());
        assert!(server.0.wait().unwrap().success());
        oracle.restart_server();
        oracle.restart_server();
        let _worker = oracle.start_worker(1);
        second_submit.join().unwrap()
    });
    assert_eq!((&paid.assert_success()["released"], oracle.list_jobs().len()), (&json!(true), 2));
    assert!(net.fetch_lamports(&agent.address) > balance_before && !paid.stderr.contains("Uploading"));
}

#[test]
fn uploads_are_deleted_when_no_live_vault_references_them() {
    let service = ServiceFixture::new();
    let vault = service.create_vault(2, "");
    service.submit_script(&vault, CORRECT_SCRIPT, &[]).assert_success();
    let service = ServiceFixture { oracle: service.oracle.with_setting("retention.unfunded", "1s"), ..service };
    let service = service.reconfigure_oracle("retention.after_vault", "1s");

    let unfunded = format!("/v1/suites/{}/{}", service.sponsor.address, Digest::compute_sha256(b"a"));
    let api = service.oracle.create_api_client();
    assert!([200, 404].contains(&api.put(&service.sponsor.signer, &unfunded, b"a").status));
    wait_until("deletion of the unfunded upload", || (service.oracle.list_jobs().len() <= 2).then_some(()));
    service.collect_work(&vault).assert_success();
    assert_eq!(service.oracle.list_jobs().len(), 2);

    service.net.advance_clock("15d");
    wait_until("deletion of the remaining jobs", || service.oracle.list_jobs().is_empty().then_some(()));
    service.collect_work(&vault).assert_error(1, "UnknownJob");
}

#[test]
fn worker_does_not_grade_with_deleted_cached_suite() {
    let service = ServiceFixture::new();
    let (api, funded_agent) =
        (service.oracle.create_api_client(), service.create_funded_agent(&service.create_vault(1, "")));
    assert_eq!(funded_agent.submit_work_and_wait(&api, &pack_script(INCORRECT_SCRIPT, 0))["verdict"], "fail");

    let mut sqlite = Command::new("sqlite3");
    sqlite.args(["-cmd", ".timeout 30000"]).arg(service.oracle.data_directory.join("oracle.db"));
    assert_eq!(run_command(sqlite.arg("DELETE FROM pieces WHERE job LIKE 'suites/%'")).status, 0);
    assert_eq!(funded_agent.submit_work_and_wait(&api, &pack_script(CORRECT_SCRIPT, 0))["verdict"], "error");
}

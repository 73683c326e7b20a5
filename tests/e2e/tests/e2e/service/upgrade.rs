//! Tests that a data directory written by a release loads without data loss.
//!
//! Each fixture was generated on a localnet with test-only keys. It has a vault with two milestones that share one
//! suite, a failed job, a passed and released job, and a queued incorrect submission. `submitted.json` is the output of
//! `submit` for the pass, and `release.json` is the `getTransaction` result for its release.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::{Value, json};
use tranchelock_e2e::{
    CORRECT_SCRIPT, Fault, FaultyNode, Localnet, Oracle, Postgres, User, get_repository_root, run_command, wait_until,
};
use tranchelock_oracle_client::PinStore;
use tranchelock_rpc::Signer;

use super::parse_proof;

fn get_fixture_path(version: &str, name: &str) -> PathBuf {
    get_repository_root().join("tests/released").join(version).join("oracle").join(name)
}

fn read_fixture_json(version: &str, name: &str) -> Value {
    serde_json::from_slice(&fs::read(get_fixture_path(version, name)).unwrap()).unwrap()
}

/// Proxies `net`, and returns the genesis hash and release transaction of the fixture's original cluster.
fn simulate_original_cluster(net: &Localnet, version: &'static str) -> FaultyNode {
    let config: toml::Value =
        toml::from_str(&fs::read_to_string(get_fixture_path(version, "data/oracle.toml")).unwrap()).unwrap();
    let release = read_fixture_json(version, "submitted.json")["signature"].clone();
    FaultyNode::start(&net.url, move |method, parameters| match method {
        "getGenesisHash" => Fault::Result(config["genesis_hash"].as_str().into()),
        "getTransaction" if parameters[0] == release => Fault::Result(read_fixture_json(version, "release.json")),
        "getSignatureStatuses" if parameters[0][0] == release => {
            let status = json!({"slot": 0, "status": {"Ok": null}, "confirmationStatus": "finalized"});
            Fault::Result(json!({"context": {"slot": 0}, "value": [status]}))
        }
        _ => Fault::None,
    })
}

/// Each release has one schema for both databases, so only the dump's literals and sqlx's own table differ.
fn migrate_database_to_postgres(database: &Path, postgres: &Postgres) {
    let dump = run_command(Command::new("sqlite3").arg(database).arg(".dump")).stdout;
    let dump = dump.replace("PRAGMA foreign_keys=OFF;", "").replace(" BLOB ", " BYTEA ");
    let script = database.with_extension("sql");
    fs::write(&script, dump.replace("',1,X'", "',true,X'").replace(",X'", ",'\\x")).unwrap();
    let loaded =
        run_command(Command::new("psql").args([&postgres.url, "--set", "ON_ERROR_STOP=1", "--file"]).arg(script));
    assert_eq!(loaded.status, 0, "{loaded:#?}");
    fs::remove_file(database).unwrap();
}

#[test]
fn upgrade_from_0_1_0_preserves_data_on_sqlite() {
    assert_upgrade_preserves_data("0.1.0", None);
}

#[test]
fn upgrade_from_0_1_0_preserves_data_on_postgresql() {
    assert_upgrade_preserves_data("0.1.0", Some(&Postgres::start()));
}

#[test]
fn upgrade_from_0_2_0_preserves_data_on_sqlite() {
    assert_upgrade_preserves_data("0.2.0", None);
}

#[test]
fn upgrade_from_0_2_0_preserves_data_on_postgresql() {
    assert_upgrade_preserves_data("0.2.0", Some(&Postgres::start()));
}

fn assert_upgrade_preserves_data(version: &'static str, postgres: Option<&Postgres>) {
    let net = Localnet::start();
    let node = simulate_original_cluster(&net, version);
    let [operator, sponsor, agent] = ["data/oracle.json", "sponsor.json", "agent.json"].map(|name| {
        let signer = Signer::from_file(&get_fixture_path(version, name)).unwrap();
        net.fund_address(&signer.address());
        User {
            address: signer.address(),
            signer,
            key_file: get_fixture_path(version, name),
            ..net.create_unfunded_user().with_rpc_url(&node.url)
        }
    });
    let mut oracle = Oracle::new_uninitialized(operator);
    fs::create_dir(&oracle.data_directory).unwrap();
    for file in fs::read_dir(get_fixture_path(version, "data")).unwrap().flatten() {
        let copy = oracle.data_directory.join(file.file_name());
        fs::copy(file.path(), &copy).unwrap();
        fs::set_permissions(copy, PermissionsExt::from_mode(0o600)).unwrap();
    }
    let mut log = oracle.data_directory.to_str().unwrap().to_owned();
    if let Some(postgres) = postgres {
        migrate_database_to_postgres(&oracle.data_directory.join("oracle.db"), postgres);
        (oracle, log) = (oracle.with_setting("database_url", postgres.url.as_str()), postgres.url.clone());
    }
    let (oracle, submitted) = (oracle.start_server(), read_fixture_json(version, "submitted.json"));
    let payload = parse_proof(&submitted["proof"]).payload;
    let (vault, path) =
        (payload.vault.to_string(), |name: &str| net.get_directory().join(name).to_str().unwrap().to_owned());

    let jobs = wait_until("the queued work's verdict", || {
        let jobs = oracle
            .create_api_client()
            .get(&agent.signer, &format!("/v1/submissions/{vault}/{}", payload.nonce))
            .assert_success();
        (jobs["jobs"][2]["verdict"] != "pending").then(|| jobs["jobs"].as_array().unwrap().clone())
    });
    let verdicts: Vec<_> = jobs.iter().map(|job| json!([job["verdict"], job["attempts_left"], job["proof"]])).collect();
    assert_eq!(json!(verdicts), json!([["fail", 9, null], ["pass", 9, submitted["proof"]], ["fail", 9, null]]));
    assert!(oracle.list_jobs()[2]["output"].as_str().unwrap().contains("private-case"));

    let release = submitted["signature"].as_str().unwrap();
    let collect = ["vault", "collect", &vault, "--release", release, "-o", &path("paid"), "--oracle", &oracle.url];
    sponsor.run_cli(&collect).assert_success();
    assert_eq!(fs::read_to_string(path("paid/milestone-0/main.sh")).unwrap(), CORRECT_SCRIPT);

    // The new vault references the stored suite by its hash, without another upload.
    let terms = sponsor.write_terms(&agent.address, &oracle.address, &[]);
    let by_hash = format!("[[milestones]]\namount = '1'\nspec_hash = '{}'", hex::encode(payload.milestone_spec_hash));
    fs::write(&terms, fs::read_to_string(&terms).unwrap() + &by_hash).unwrap();
    let created = sponsor.run_cli(&["vault", "create", &terms, "--oracle", &oracle.url]).assert_success();
    let vault = created["vault"].as_str().unwrap();
    let brief =
        agent.run_cli(&["vault", "brief", vault, "-o", &path("brief"), "--oracle", &oracle.url]).assert_success();
    assert_eq!(brief["files"], json!(["README.md"]));
    let submit_result = agent
        .run_cli(&["submit", vault, &net.write_submission("work", CORRECT_SCRIPT), "--oracle", &oracle.url])
        .assert_success();
    assert_eq!(submit_result["released"], true);

    let verify = ["audit", "verify", &log, "--signer", &oracle.address.to_string()];
    assert_eq!(agent.run_cli(&verify).assert_success()["entries"], 5);
}

#[test]
fn released_pins_load() {
    for (version, expected_url) in [("0.1.0", "http://127.0.0.1:43019"), ("0.2.0", "http://127.0.0.1:35501")] {
        let pins = PinStore::from_home(&get_fixture_path(version, ""));
        let [oracle, sponsor] = ["data/oracle.json", "sponsor.json"]
            .map(|name| Signer::from_file(&get_fixture_path(version, name)).unwrap().address());
        let url = pins.resolve_trusted_endpoint(&oracle, None).unwrap();
        assert_eq!(url.to_string(), expected_url);
        // One entry is the submission pin, and the other records a suite upload.
        assert_eq!(pins.list_oracles_by_url(&url).unwrap(), [oracle, oracle]);
        let payee = &pins.list_payees().unwrap()[0];
        assert!(payee.owner == sponsor && pins.has_payee(&payee.payee).unwrap());
    }
}

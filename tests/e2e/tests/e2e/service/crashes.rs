//! Tests continuous submissions while the oracle's processes are killed or its RPC node fails.
//!
//! `TRANCHELOCK_FAULTS=50` raises the fault count of each test, and adds RPC timeouts.

use std::{
    collections::HashMap,
    env,
    panic::{self, AssertUnwindSafe},
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    thread,
    time::Duration,
};

use serde_json::{Value, json};
use tranchelock_audit::{Source, VerifyOptions, verify_log};
use tranchelock_e2e::{
    CORRECT_SCRIPT, Fault, INCORRECT_SCRIPT, Oracle, Postgres, map_parallel, pack_script, wait_until,
};

use super::{ServiceFixture, parse_proof, send_signal};

const AGENT_COUNT: usize = 8;
const MAX_ATTEMPTS: usize = 1000;
const DEFAULT_FAULT_COUNT: usize = 6;

fn get_fault_count() -> usize {
    env::var("TRANCHELOCK_FAULTS").map_or(DEFAULT_FAULT_COUNT, |count| count.parse().unwrap())
}

fn configure_oracle_for_load(oracle: Oracle) -> Oracle {
    oracle.with_setting("lease", "1s").with_setting("quotas.requests_per_minute_per_key", 100_000)
}

/// Each agent submits incorrect work while `inject_faults` runs, and then correct work. Asserts that every accepted job
/// gets the expected verdict, each fail uses one attempt, and the audit log contains exactly the observed verdicts.
fn assert_consistent_under_faults(
    mut service: ServiceFixture,
    log_url: Option<&str>,
    inject_faults: impl FnOnce(&mut Oracle, &AtomicUsize),
) {
    let suite = service.net.create_suite("suite", &format!("attempts = {MAX_ATTEMPTS}"));
    let funded_agents = service.oracle.create_funded_agents(&service.net, &service.sponsor, &suite, AGENT_COUNT);
    let (api, injection_finished, verdict_count) =
        (service.oracle.create_api_client(), AtomicBool::new(false), AtomicUsize::new(0));
    let work = |funded_agent: &tranchelock_e2e::FundedAgent| {
        let mut observed = Vec::new();
        loop {
            let is_last = injection_finished.load(Relaxed) || observed.len() + 1 == MAX_ATTEMPTS;
            let work = pack_script(
                &format!("sleep 0.1; {}", if is_last { CORRECT_SCRIPT } else { INCORRECT_SCRIPT }),
                observed.len(),
            );
            let job = wait_until("a non-error verdict", || {
                Some(funded_agent.submit_work_and_wait(&api, &work)).filter(|job| job["verdict"] != "error")
            });
            assert_eq!(job["verdict"], if is_last { "pass" } else { "fail" });
            assert_eq!(job["attempts_left"], MAX_ATTEMPTS - observed.len() - usize::from(!is_last));
            assert_eq!(!job["proof"].is_null() && parse_proof(&job["proof"]).has_valid_signature(), is_last);
            observed
                .push((funded_agent.format_job_path(&work).replace("/v1/", ""), json!([job["verdict"], job["proof"]])));
            verdict_count.fetch_add(1, Relaxed);
            if is_last {
                return observed;
            }
        }
    };
    let observed: HashMap<_, _> = thread::scope(|scope| {
        let agents = scope.spawn(|| map_parallel(&funded_agents, AGENT_COUNT, work));
        // The agents must stop even if `inject_faults` panics.
        let injection_result =
            panic::catch_unwind(AssertUnwindSafe(|| inject_faults(&mut service.oracle, &verdict_count)));
        injection_finished.store(true, Relaxed);
        injection_result.unwrap();
        agents.join().unwrap().into_iter().flatten().collect()
    });

    let mut logged = HashMap::new();
    let record_entry = |entry: &tranchelock_audit::Entry| {
        let body: Value = entry.parse_body().unwrap();
        if entry.kind == "submission" && body["verdict"] != "error" {
            let id = body["id"].as_str().unwrap().to_owned();
            assert_eq!(
                logged.insert(id, json!([body["verdict"], body["proof"]])),
                None,
                "duplicate audit log entry: {body}"
            );
        }
    };
    let sqlite = service.oracle.data_directory.join("oracle.db");
    let mut source = service.net.block_on(Source::open(log_url.unwrap_or(sqlite.to_str().unwrap()))).unwrap();
    let expected = VerifyOptions { signers: vec![service.oracle.address.to_string()], ..VerifyOptions::default() };
    service.net.block_on(verify_log(&mut source, &expected, record_entry)).unwrap();
    assert_eq!(logged, observed);
    let interrupted_run_count: u64 = service.list_submissions().iter().map(|job| job["losses"].as_u64().unwrap()).sum();
    println!("{} faults, {} jobs, {interrupted_run_count} interrupted runs", get_fault_count(), observed.len());
}

/// Alternately kills the server and a worker after seeded random delays. Each kill waits for new verdicts, so that the
/// service is processing jobs regardless of its restart time.
fn kill_processes_randomly(oracle: &mut Oracle, verdict_count: &AtomicUsize, mut kill_worker: impl FnMut(&Oracle)) {
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..get_fault_count() {
        let count_before = verdict_count.load(Relaxed);
        wait_until("new verdicts", || (verdict_count.load(Relaxed) >= count_before + 2).then_some(()));
        thread::sleep(Duration::from_millis(random.u64(0..300)));
        if round % 2 == 0 { oracle.restart_server() } else { kill_worker(oracle) }
    }
}

#[test]
fn process_kills_lose_no_job_on_sqlite() {
    assert_consistent_under_faults(
        ServiceFixture::with_config(configure_oracle_for_load),
        None,
        |oracle, verdict_count| {
            kill_processes_randomly(oracle, verdict_count, |oracle| {
                send_signal("KILL", wait_until("a worker", || oracle.find_embedded_worker_pid()))
            });
        },
    );
}

#[test]
fn process_kills_lose_no_job_on_postgresql_with_keyless_workers() {
    let postgres = Postgres::start();
    let service = ServiceFixture::with_config(|oracle| {
        configure_oracle_for_load(oracle).with_setting("database_url", postgres.url.as_str()).with_setting("slots", 0)
    });
    let remote = service.oracle.create_remote_worker_config(&service.net);
    let mut workers = vec![remote.start_worker(1), remote.start_worker(1)];
    assert_consistent_under_faults(service, Some(&postgres.url), |oracle, verdict_count| {
        kill_processes_randomly(oracle, verdict_count, |_| {
            workers.remove(0);
            workers.push(remote.start_worker(1));
        });
    });
}

/// Incorrect work cannot reveal that an interrupted run is recorded as a fail, so this test submits correct work.
#[test]
fn correct_work_passes_after_worker_kill() {
    let service = ServiceFixture::with_config(configure_oracle_for_load);
    let (api, funded_agent) =
        (service.oracle.create_api_client(), service.create_funded_agent(&service.create_vault(1, "")));
    let work = pack_script(&format!("sleep 2; {CORRECT_SCRIPT}"), 0);
    funded_agent.upload_work(&api, &work).assert_success();
    wait_until("the run to start", || (service.list_submissions()[0]["state"] != "queued").then_some(()));
    send_signal("KILL", wait_until("a worker", || service.oracle.find_embedded_worker_pid()));
    let job = funded_agent.wait_for_verdict(&api, &work);
    assert_eq!((&job["verdict"], &job["attempts_left"]), (&json!("pass"), &json!(10)));
}

#[test]
fn rpc_faults_change_no_verdict() {
    static INJECTED_FAULT_COUNT: AtomicUsize = AtomicUsize::new(0);
    let (service, node) = ServiceFixture::with_faulty_node(configure_oracle_for_load);
    let accounts = json!([[service.oracle.address.to_string(), "SysvarC1ock11111111111111111111111111111111"], {"encoding": "base64"}]);
    let stale_accounts: Value =
        service.net.block_on(service.net.chain.rpc.call_rpc("getMultipleAccounts", accounts)).unwrap();
    assert_consistent_under_faults(service, None, |_, _| {
        let mut random = fastrand::Rng::with_seed(1);
        node.set_rule(move |method, parameters| {
            let fault = match random.u8(0..50) {
                0..5 => Fault::Status(429),
                5..10 => Fault::StatusAfter(502),
                10..25 if method == "getMultipleAccounts" && parameters[0][1].is_string() => {
                    Fault::Result(stale_accounts.clone())
                }
                25 if get_fault_count() > DEFAULT_FAULT_COUNT => Fault::Delay(Duration::from_secs(25)),
                _ => return Fault::None,
            };
            INJECTED_FAULT_COUNT.fetch_add(1, Relaxed);
            fault
        });
        for count in 1..=2 * get_fault_count() {
            wait_until("the next fault", || (INJECTED_FAULT_COUNT.load(Relaxed) >= count).then_some(()));
        }
    });
}

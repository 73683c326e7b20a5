//! Measures the server's peak memory during concurrent large transfers. The server restarts for each measurement.
//!
//! Uses SQLite, or PostgreSQL with the argument `postgres`.

use std::{fs, io};

use tranchelock_e2e::{BenchmarkResults, Localnet, Oracle, map_parallel, measure_ms, wait_until};
use tranchelock_rpc::Signer;
use tranchelock_types::Digest;

const MIB: usize = 1 << 20;

fn main() {
    let (net, mut results) = (Localnet::start(), BenchmarkResults::default());
    let (_database, mut oracle) = Oracle::start_for_load_test(&net);
    net.write_file("suite/public/data", vec![b'a'; 16 * MIB]);
    let (api, sponsor, suite) = (oracle.create_api_client(), net.create_funded_user(), net.create_suite("suite", ""));
    let agents = oracle.create_funded_agents(&net, &sponsor, &suite, 50);
    let mut measure = |name: &str, operation: &dyn Fn()| {
        oracle.restart_server();
        results.record_value(&format!("{name}_ms"), measure_ms(operation));
        results.record_value(&format!("server_peak_mb_after_{name}"), oracle.read_peak_memory_mb());
    };
    measure("one_request", &|| drop(api.send_unsigned_get("/v1/info").assert_success()));

    let work = vec![0; 16 * MIB];
    measure("50_uploads_of_16_mib_at_once", &|| {
        map_parallel(&agents, agents.len(), |funded_agent| {
            assert_eq!(funded_agent.submit_work_and_wait(&api, &work)["verdict"], "fail")
        });
    });

    let brief = format!(
        "{}/v1/suites/{}/{}/brief",
        api.url,
        sponsor.address,
        Digest::compute_sha256(&fs::read(&suite).unwrap())
    );
    let request_brief = || api.client.get(&brief).send().unwrap().error_for_status().ok();
    let download = |(): &()| io::copy(&mut wait_until("the download", request_brief), &mut io::sink()).unwrap();
    measure("50_downloads_of_16_mib_at_once", &|| {
        assert!(map_parallel(&[(); 50], 50, download).iter().all(|&length| length > 16 * MIB as u64));
    });

    // Worst case: each upload has a different sponsor, so the per-sponsor concurrency limit delays none.
    let (draft, sponsors) = (&work[..2 * MIB], Vec::from_iter((0..500).map(|_| Signer::generate())));
    let upload = |sponsor: &Signer| {
        let target = format!("/v1/drafts/{}/{}", sponsor.address(), Digest::compute_sha256(draft));
        wait_until("the upload to be accepted", || api.put(sponsor, &target, draft).into_final()).assert_success()
    };
    measure("500_uploads_of_2_mib_at_once", &|| drop(map_parallel(&sponsors, sponsors.len(), upload)));
    results.print();
}

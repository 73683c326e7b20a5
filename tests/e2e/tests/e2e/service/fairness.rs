//! One caller's load must not starve other callers or exhaust the server's memory.

use std::{io::Write, net::TcpStream, time::Duration};

use tranchelock_e2e::{Api, ApiResponse, CORRECT_SCRIPT, FundedAgent, pack_script, wait_until};
use tranchelock_rpc::Signer;
use tranchelock_types::Digest;

use super::ServiceFixture;

const MAX_WORK_BYTES: usize = 16 << 20;

fn open_connection(api: &Api) -> TcpStream {
    TcpStream::connect(api.url.trim_start_matches("http://")).unwrap()
}

/// Starts an upload of `MAX_WORK_BYTES`, and sends only `sent_bytes` of its body.
fn start_stalled_upload(api: &Api, caller: &Signer, target: &str, sent_bytes: usize) -> TcpStream {
    let signed = api.build_signed_request(caller, "PUT", target, b"").build().unwrap();
    let (mut stream, header) = (open_connection(api), signed.headers()["authorization"].to_str().unwrap());
    write!(stream, "PUT {target} HTTP/1.1\r\nHost: a\r\nAuthorization: {header}\r\n").unwrap();
    write!(stream, "Content-Length: {MAX_WORK_BYTES}\r\n\r\n").unwrap();
    stream.write_all(&vec![0; sent_bytes]).unwrap();
    stream
}

/// `caller` starts as many uploads as the per-sponsor concurrency limit allows, and completes none.
fn assert_pass_despite_stalled_uploads(api: &Api, funded_agent: &FundedAgent, caller: &Signer, target: &str) {
    // The bodies exceed the socket buffers, so the oracle is reading them when these calls return.
    let _active_uploads = [0, 1].map(|_| start_stalled_upload(api, caller, target, MAX_WORK_BYTES - 1));
    let _idle_uploads = [0; 6].map(|_| start_stalled_upload(api, caller, target, 1));
    let work = pack_script(&format!("{CORRECT_SCRIPT}exit\n{}\n", "#".repeat(1 << 20)), 0);
    funded_agent.upload_work(api, &work).assert_success();
    assert_eq!(funded_agent.wait_for_verdict(api, &work)["verdict"], "pass");
}

#[test]
fn stalled_sponsor_uploads_do_not_block_other_sponsors() {
    let (service, stalling_sponsor) = (ServiceFixture::new(), Signer::generate());
    let target = format!("/v1/suites/{}/{}", stalling_sponsor.address(), Digest::compute_sha256(b""));
    assert_pass_despite_stalled_uploads(
        &service.oracle.create_api_client(),
        &service.create_funded_agent(&service.create_vault(1, "")),
        &stalling_sponsor,
        &target,
    );
}

#[test]
fn stalled_agent_uploads_do_not_block_other_agents() {
    let ServiceFixture { oracle, sponsor, net, .. } = &ServiceFixture::new();
    let agents = oracle.create_funded_agents(net, sponsor, &net.create_suite("suite", ""), 2);
    assert_pass_despite_stalled_uploads(
        &oracle.create_api_client(),
        &agents[0],
        &agents[1].signer,
        &agents[1].format_job_path(b""),
    );
}

#[test]
fn queue_schedules_sponsors_round_robin() {
    let service = ServiceFixture::new();
    let suite = service.net.create_suite("suite", "");
    let create_agents = |sponsor, count| service.oracle.create_funded_agents(&service.net, sponsor, &suite, count);
    let funded_agents = [create_agents(&service.sponsor, 4), create_agents(&service.agent, 1)].concat();
    let service = service.reconfigure_oracle("slots", 0);
    let api = service.oracle.create_api_client();
    funded_agents.iter().for_each(|funded_agent| drop(funded_agent.upload_work(&api, b"work").assert_success()));

    let _worker = service.oracle.start_worker(1);
    let order = wait_until("five runs", || {
        let log = service.oracle.read_log();
        let runs = log.lines().filter(|line| line.contains("graded"));
        let find_agent_index =
            |line: &str| funded_agents.iter().position(|funded_agent| line.contains(&funded_agent.vault.to_string()));
        Some(runs.filter_map(find_agent_index).collect::<Vec<_>>()).filter(|order| order.len() == 5)
    });
    assert_eq!(order, [0, 4, 1, 2, 3]);
}

#[test]
fn server_streams_uploads_with_bounded_memory() {
    let service = ServiceFixture::with_config(|oracle| oracle.with_setting("slots", 0));
    let measure_peak_after_upload = |size: usize| {
        let body = vec![0; size];
        let target = format!("/v1/suites/{}/{}", service.sponsor.address, Digest::compute_sha256(&body));
        service.oracle.create_api_client().put(&service.sponsor.signer, &target, &body).assert_success();
        service.oracle.read_peak_memory_mb()
    };
    let (peak_before, peak_after_large_upload) =
        (measure_peak_after_upload(1 << 20), measure_peak_after_upload(32 << 20));
    assert!(
        peak_after_large_upload - peak_before < 24.0,
        "peak memory grew from {peak_before} MB to {peak_after_large_upload} MB; the limit is 24 MB of growth"
    );
}

#[test]
fn connection_over_limit_waits_for_free_slot() {
    let service =
        ServiceFixture::with_config(|oracle| oracle.with_setting("slots", 0).with_setting("quotas.connections", 1));
    let api = service.oracle.create_api_client();
    let first_connection = open_connection(&api);
    let short_timeout_request = api.client.get(format!("{}/healthz", api.url)).timeout(Duration::from_secs(1));
    assert_eq!(ApiResponse::from(short_timeout_request).status, 0);
    drop(first_connection);
    assert_eq!(api.send_unsigned_get("/healthz").status, 200);
}

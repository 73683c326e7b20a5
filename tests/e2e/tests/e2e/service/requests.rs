//! Tests request authentication, authorization and quotas.

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
    time::Duration,
};

use reqwest::blocking::Client;
use tranchelock_e2e::{Api, ApiResponse, CORRECT_SCRIPT, INCORRECT_SCRIPT, pack_script};
use tranchelock_http::get_tls_config;
use tranchelock_rpc::Signer;
use tranchelock_types::Digest;

use super::ServiceFixture;

#[test]
fn request_requires_valid_signer_oracle_body_hash_and_timestamp() {
    let service = ServiceFixture::new();
    let (api, funded_agent) =
        (service.oracle.create_api_client(), service.create_funded_agent(&service.create_vault(1, "")));
    let (work, agent, sponsor) = (pack_script(CORRECT_SCRIPT, 0), &service.agent.signer, &service.sponsor.signer);
    let target = funded_agent.format_job_path(&work);

    api.send_unsigned_get(&target).assert_error(401, "NotSigned");
    funded_agent.upload_work(&Api { oracle: agent.address(), ..api.clone() }, &work).assert_error(401, "BadSignature");
    for clock_skew_seconds in [-3600, 3600] {
        funded_agent.upload_work(&Api { clock_skew_seconds, ..api.clone() }, &work).assert_error(401, "StaleRequest");
    }
    ApiResponse::from(api.build_signed_request(agent, "PUT", &target, &work).body(pack_script(INCORRECT_SCRIPT, 0)))
        .assert_error(400, "BodyMismatch");
    api.put(agent, &target, &pack_script(INCORRECT_SCRIPT, 0)).assert_error(400, "BodyMismatch");
    api.get(agent, "/v1/submissions/nonsense/1").assert_error(400, "BadRequest");

    let suite = fs::read(service.resolve_path("suite.tar")).unwrap();
    let suite_path = format!("/v1/suites/{}/{}", sponsor.address(), Digest::compute_sha256(&suite));
    api.get(agent, &suite_path).assert_error(403, "NotTheSponsor");
    api.put(agent, &suite_path, &suite).assert_error(403, "NotTheSponsor");

    // The responses to the sponsor must be identical before and after a submission.
    for _ in 0..2 {
        api.put(sponsor, &target, &work).assert_error(403, "NotTheAgent");
        api.get(sponsor, &target).assert_error(403, "NotTheAgent");
        api.get(sponsor, &format!("/v1/submissions/{}", funded_agent.vault)).assert_error(403, "NotTheAgent");
        assert_eq!(funded_agent.submit_work_and_wait(&api, &work)["verdict"], "pass");
    }
}

/// Sends the headers of a suite upload of `size` bytes without its body, and returns the raw response. The oracle closes
/// the connection without reading an oversized body, so a client that is still writing one can get a reset instead.
fn send_upload_headers(api: &Api, size: usize) -> String {
    let (sponsor, body) = (Signer::generate(), vec![0; size]);
    let target = format!("/v1/suites/{}/{}", sponsor.address(), Digest::compute_sha256(&body));
    let request = api.build_signed_request(&sponsor, "PUT", &target, &body).build().unwrap();
    let authorization = request.headers()["authorization"].to_str().unwrap();
    let mut stream = TcpStream::connect(api.url.trim_start_matches("http://")).unwrap();
    write!(stream, "PUT {target} HTTP/1.1\r\nHost: localhost\r\nAuthorization: {authorization}\r\n").unwrap();
    write!(stream, "Connection: close\r\nContent-Length: {size}\r\n\r\n").unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn size_rate_queue_and_storage_limits_return_error_codes() {
    let service = ServiceFixture::with_config(|oracle| {
        let oracle = oracle
            .with_setting("slots", 0)
            .with_setting("quotas.suite_size", "64 KiB")
            .with_setting("quotas.pending_jobs_per_sponsor", 1);
        oracle
            .with_setting("quotas.stored_suites_per_sponsor", "32 KiB")
            .with_setting("quotas.requests_per_minute_per_key", 1)
    });
    // Rejections and restarts close connections, and a pool can reuse one before it detects the close.
    let client = Client::builder().tls_backend_preconfigured(get_tls_config()).no_proxy().pool_max_idle_per_host(0);
    let api =
        Api { client: client.timeout(Duration::from_secs(300)).build().unwrap(), ..service.oracle.create_api_client() };
    let upload = |sponsor: &Signer, size: usize| {
        let body = vec![0; size];
        api.put(sponsor, &format!("/v1/suites/{}/{}", sponsor.address(), Digest::compute_sha256(&body)), &body)
    };
    upload(&Signer::generate(), 40_000).assert_error(409, "StorageFull");
    let response = send_upload_headers(&api, 65_537);
    assert!(response.starts_with("HTTP/1.1 413 ") && response.contains(r#""code":"TooLarge""#), "{response}");
    let sponsor = service.sponsor.signer.clone();
    upload(&sponsor, 1).assert_success();
    let rate_limited = (0..10).map(|_| upload(&sponsor, 1)).find(|response| response.status != 200).unwrap();
    rate_limited.assert_error(429, "RateLimited");
    assert!((1..=61).contains(&rate_limited.headers["retry-after"].to_str().unwrap().parse::<u32>().unwrap()));

    let service = service.reconfigure_oracle("quotas.requests_per_minute_per_key", 600);
    upload(&sponsor, 2).assert_error(429, "QueueFull");
    upload(&Signer::generate(), 2).assert_success();

    let _service = service.reconfigure_oracle("quotas.requests_per_minute_per_address", 1);
    (0..10)
        .map(|_| api.send_unsigned_get("/v1/info"))
        .find(|response| response.status != 200)
        .unwrap()
        .assert_error(429, "RateLimited");
}

#[test]
fn service_exposes_info_openapi_cors_and_metrics() {
    let service = ServiceFixture::with_config(|oracle| oracle.with_setting("slots", 0));
    let api = service.oracle.create_api_client();
    let info = api.send_unsigned_get("/v1/info").assert_success();
    assert_eq!((&info["ceilings"]["wall_seconds"], &info["runtimes"][0]), (&600.into(), &"default".into()));
    assert_eq!(
        (&info["quotas"]["submission_bytes"], &info["retention"]["unfunded_seconds"]),
        (&(256 << 20).into(), &86_400.into())
    );
    assert_eq!(info["platform"], format!("linux-{}", std::env::consts::ARCH));
    assert_eq!(info["toolchains"], serde_json::json!({}), "expected no toolchains without a worker");

    let description = api.send_unsigned_get("/openapi.json").assert_success();
    assert_eq!(description["paths"].as_object().unwrap().len(), 13);
    for reference in description.to_string().split("#/components/schemas/").skip(1) {
        let name = reference.split('"').next().unwrap();
        assert!(description["components"]["schemas"][name].is_object(), "{name}");
    }

    let preflight = api.client.request(reqwest::Method::OPTIONS, format!("{}/v1/suites/a/b", api.url));
    let preflight = preflight.header("origin", "https://app.example").header("access-control-request-method", "PUT");
    let headers = ApiResponse::from(preflight).headers;
    assert_eq!(headers["access-control-allow-origin"], "*");
    assert!(headers["access-control-allow-headers"].to_str().unwrap().contains("authorization"));

    api.send_unsigned_get("/metrics").assert_error(404, "NotFound");
    let metrics = ApiResponse::from(api.client.get(&service.oracle.metrics_url)).body;
    assert!(
        metrics.contains(r#"tranchelock_requests_total{method="GET",route="/v1/info",status="200"} 1"#),
        "{metrics}"
    );
    assert!(service.oracle.read_log().lines().all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok()));
}

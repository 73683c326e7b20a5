//! Tests the upload and retention of dependency archives.

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
    path::Path,
    process::Command,
    thread,
};

use tranchelock_e2e::{Api, ApiResponse, Localnet, Oracle, Postgres, run_command, wait_until};
use tranchelock_oracle_client::OracleError;
use tranchelock_oracle_protocol::api::SuiteId;
use tranchelock_rpc::Signer;
use tranchelock_types::Digest;

use super::ServiceFixture;

fn format_target(sponsor: &Signer, archive: &[u8]) -> String {
    format!("/v1/dependencies/{}/{}", sponsor.address(), Digest::compute_sha256(archive))
}

/// Starts an upload of `archive`, and sends none of its body.
fn send_upload_headers(api: &Api, sponsor: &Signer, archive: &[u8]) -> TcpStream {
    let target = format_target(sponsor, archive);
    let request = api.build_signed_request(sponsor, "PUT", &target, archive).build().unwrap();
    let authorization = request.headers()["authorization"].to_str().unwrap();
    let mut stream = TcpStream::connect(api.url.trim_start_matches("http://")).unwrap();
    write!(stream, "PUT {target} HTTP/1.1\r\nHost: localhost\r\nAuthorization: {authorization}\r\n").unwrap();
    write!(stream, "Connection: close\r\nContent-Length: {}\r\n\r\n", archive.len()).unwrap();
    stream
}

impl ServiceFixture {
    fn connect_client(&self) -> tranchelock_oracle_client::Oracle {
        let endpoint = self.oracle.url.parse().unwrap();
        self.net
            .block_on(tranchelock_oracle_client::Oracle::connect(
                &self.net.chain,
                &endpoint,
                None,
                tranchelock_oracle_client::Oracle::CONNECT_RETRY_TIMEOUT,
            ))
            .unwrap()
    }

    fn upload_dependencies(&self, archive: &[u8]) -> Result<bool, OracleError> {
        let (client, path) = (self.connect_client(), self.net.write_file("dependencies.tar", archive));
        self.net.block_on(client.upload_dependencies(
            &self.sponsor.signer,
            Digest::compute_sha256(archive),
            Path::new(&path),
        ))
    }

    fn get_dependencies_status(&self, archive: &[u8]) -> ApiResponse {
        self.oracle.create_api_client().get(&self.sponsor.signer, &format_target(&self.sponsor.signer, archive))
    }

    fn count_sqlite_rows(&self, table: &str) -> u64 {
        let mut command = Command::new("sqlite3");
        command.args(["-cmd", ".timeout 30000"]).arg(self.oracle.data_directory.join("oracle.db"));
        run_command(command.arg(format!("SELECT COUNT(*) FROM {table}"))).stdout.trim().parse().unwrap()
    }
}

#[test]
fn archive_is_uploaded_once_and_expires_on_sqlite() {
    assert_uploaded_once_and_expired(&[]);
}

#[test]
fn archive_is_uploaded_once_and_expires_on_postgresql() {
    let postgres = Postgres::start();
    assert_uploaded_once_and_expired(&["--database-url", &postgres.url]);
}

fn assert_uploaded_once_and_expired(init_arguments: &[&str]) {
    let net = Localnet::start();
    let oracle = Oracle::init(net.create_unfunded_user(), init_arguments).with_setting("slots", 0);
    let service =
        ServiceFixture::from_oracle(oracle.with_setting("quotas.stored_dependencies_per_sponsor", "15 MiB"), net);
    let archive = vec![1; 9 << 20];
    assert!(service.upload_dependencies(&archive).unwrap());
    assert!(!service.upload_dependencies(&archive).unwrap());
    assert_eq!(service.oracle.read_log().matches(r#""method":"PUT""#).count(), 1);

    // The remaining quota allows one 5 MiB archive, so the second is accepted only after the first expires.
    let service = service.reconfigure_oracle("retention.unfunded", "1s");
    for byte in [2, 3] {
        wait_until("available storage quota", || match service.upload_dependencies(&vec![byte; 5 << 20]) {
            Err(error) if error.has_api_error_code(&["StorageFull"]) => None,
            result => result.unwrap().then_some(()),
        });
    }
    service.get_dependencies_status(&vec![2; 5 << 20]).assert_error(404, "UnknownDependencies");
    assert_eq!(service.get_dependencies_status(&archive).assert_success()["size"], archive.len());
    assert!(!service.oracle.read_log().contains("will try again"), "{}", service.oracle.read_log());
}

#[test]
fn upload_rejects_wrong_hash_wrong_signer_and_unserved_sponsor() {
    let net = Localnet::start();
    let (sponsor, other_sponsor, unlisted_sponsor) = (Signer::generate(), Signer::generate(), Signer::generate());
    let served = [&sponsor, &other_sponsor].map(|signer| signer.address().to_string());
    let oracle = Oracle::init(net.create_unfunded_user(), &["--sponsor", &served[0], "--sponsor", &served[1]]);
    let oracle = oracle.with_setting("slots", 0).start_server();
    let (api, archive) = (oracle.create_api_client(), vec![1; 100_000]);
    let target = format_target(&sponsor, &archive);

    ApiResponse::from(api.build_signed_request(&sponsor, "PUT", &target, &archive).body(vec![2; 100_000]))
        .assert_error(400, "BodyMismatch");
    api.put(&sponsor, &target, b"other").assert_error(400, "BodyMismatch");
    api.put(&other_sponsor, &target, &archive).assert_error(403, "NotTheSponsor");
    api.put(&unlisted_sponsor, &format_target(&unlisted_sponsor, &archive), &archive)
        .assert_error(403, "SponsorNotServed");
    api.get(&sponsor, &target).assert_error(404, "UnknownDependencies");

    api.put(&sponsor, &target, &archive).assert_success();
    api.send_unsigned_get(&target).assert_error(401, "NotSigned");
    api.get(&other_sponsor, &target).assert_error(403, "NotTheSponsor");
    api.get(&other_sponsor, &format_target(&other_sponsor, &archive)).assert_error(404, "UnknownDependencies");
}

#[test]
fn upload_rejects_archive_over_quota() {
    let service = ServiceFixture::with_config(|oracle| {
        let oracle = oracle.with_setting("slots", 0).with_setting("quotas.dependency_size", "1 MiB");
        oracle.with_setting("quotas.stored_dependencies_per_sponsor", "1500 KiB")
    });
    assert!(matches!(service.upload_dependencies(&vec![0; (1 << 20) + 1]), Err(OracleError::TooLarge { .. })));
    service.upload_dependencies(&vec![1; 1 << 20]).unwrap();
    assert!(service.upload_dependencies(&vec![2; 1 << 20]).unwrap_err().has_api_error_code(&["StorageFull"]));

    let service = service.reconfigure_oracle("quotas.dependency_size", "1 KiB");
    let mut response = String::new();
    send_upload_headers(&service.oracle.create_api_client(), &service.sponsor.signer, &[0; 1025])
        .read_to_string(&mut response)
        .unwrap();
    assert!(response.starts_with("HTTP/1.1 413 "), "{response}");
}

#[test]
fn download_requires_checked_suite_that_references_archive() {
    let service = ServiceFixture::new();
    service.upload_dependencies(b"archive").unwrap();
    service.create_vault(1, "");
    let (client, hash, path) =
        (service.connect_client(), Digest::compute_sha256(b"archive"), service.resolve_path("downloaded.tar"));
    let suite_hash = Digest::compute_sha256(&fs::read(service.resolve_path("suite.tar")).unwrap());
    for (spec_hash, code) in [(hash, "UnknownSuite"), (suite_hash, "UnknownDependencies")] {
        let id = SuiteId { sponsor: service.sponsor.address, spec_hash };
        let error = service.net.block_on(client.download_dependencies(id, hash, Path::new(&path))).unwrap_err();
        assert!(error.has_api_error_code(&[code]) && !Path::new(&path).exists(), "{error}");
    }
}

#[test]
fn interrupted_upload_stores_nothing_and_is_cleaned_up() {
    let mut service = ServiceFixture::with_config(|oracle| {
        oracle.with_setting("slots", 0).with_setting("quotas.stored_dependencies_per_sponsor", "129 MiB")
    });
    let (api, sponsor, archive) =
        (service.oracle.create_api_client(), service.sponsor.signer.clone(), vec![1; 128 << 20]);
    let target = format_target(&sponsor, &archive);

    // The caller disconnects.
    let mut stream = send_upload_headers(&api, &sponsor, &archive);
    stream.write_all(&archive[..16 << 20]).unwrap();
    drop(stream);
    service.get_dependencies_status(&archive).assert_error(404, "UnknownDependencies");

    // The server is killed between two batches.
    thread::scope(|scope| {
        scope.spawn(|| api.put(&sponsor, &target, &archive));
        wait_until("the first batch", || (service.count_sqlite_rows("pieces") > 0).then_some(()));
        service.oracle.restart_server();
    });
    service.get_dependencies_status(&archive).assert_error(404, "UnknownDependencies");
    wait_until("the cleanup", || (service.count_sqlite_rows("dependency_archives") == 0).then_some(()));
    assert_eq!(service.count_sqlite_rows("pieces"), 0);

    let peak_before = service.oracle.read_peak_memory_mb();
    assert!(service.upload_dependencies(&archive).unwrap());
    let growth = service.oracle.read_peak_memory_mb() - peak_before;
    assert!(growth < 64.0, "the server's peak memory grew by {growth} MB");
}

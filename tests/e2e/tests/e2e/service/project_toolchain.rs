//! Tests toolchain selection on the oracle's and the agent's hosts, with the demo's Cargo project.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use tranchelock_e2e::{ChildGuard, Localnet, Oracle, get_repository_root, run_command, wait_until};

use super::{ServiceFixture, project::ProjectContext, project_fixture::*};

/// A `PATH` that includes bubblewrap and excludes rustup's toolchains.
const SYSTEM_PATH: &str = "/usr/bin:/bin";

fn create_cargo_repository(net: &Localnet) -> ProjectRepository {
    let project = ProjectRepository::init(net, "");
    for tag in ["base", "solution"] {
        let source = get_repository_root().join("examples/slug-repository").join(tag).join(".");
        assert_eq!(run_command(Command::new("cp").arg("-R").arg(source).arg(&project.root)).status, 0);
        project.commit(tag, "Change slugify");
    }
    project
}

/// Shuts the server down, and starts it at the same URL without Rust.
fn restart_oracle_without_rust(oracle: &mut Oracle) {
    let mut server = oracle.server.take().unwrap();
    super::send_signal("TERM", server.0.id());
    server.0.wait().unwrap();
    let mut serve = oracle.build_command("serve");
    serve.args(["--listen", oracle.url.trim_start_matches("http://")]).env("PATH", SYSTEM_PATH);
    oracle.server = Some(ChildGuard::start(&mut serve).0);
}

#[test]
fn oracle_without_toolchain_rejects_funding_and_vault_show_warns() {
    let mut service = ServiceFixture::new();
    let suite = create_cargo_repository(&service.net).pack_suite(&service.sponsor, "base", "solution");
    let vault = service.oracle.create_vault(&service.sponsor, &service.agent.address, &[&suite]);
    let list_warnings = |service: &ServiceFixture| {
        service.agent.run_cli(&["vault", "show", &vault, "--oracle", &service.oracle.url]).assert_success()["warnings"]
            .to_string()
    };
    assert!(!list_warnings(&service).contains("no longer has"));
    restart_oracle_without_rust(&mut service.oracle);
    wait_until("the toolchain warning", || list_warnings(&service).contains("no longer has rust").then_some(()));

    let (oracle, sponsor) = (&service.oracle, service.net.create_funded_user());
    let balance_before = service.net.fetch_lamports(&sponsor.address);
    let terms = sponsor.write_terms(&service.agent.address, &oracle.address, &[&suite]);
    let output = sponsor.run_cli(&["vault", "create", &terms, "--oracle", &oracle.url]);
    assert!(output.status != 0 && output.stderr.contains("requires the rust toolchain"), "{output:#?}");
    assert_eq!(service.net.fetch_lamports(&sponsor.address), balance_before);
}

#[test]
fn test_command_ignores_toolchain_selected_by_working_copy() {
    let service = ServiceFixture::new();
    let repository = create_cargo_repository(&service.net);
    let suite = repository.pack_suite(&service.sponsor, "base", "solution");
    let context = ProjectContext::fund(service, repository, &[&suite]);
    let (marker, toolchain) = (context.service.resolve_path("executed"), context.working_copy.join("toolchain"));
    context.write("rust-toolchain.toml", format!("[toolchain]\npath = '{}'\n", toolchain.display()));
    context.write("toolchain/bin/rustc", format!("#!/bin/sh\ntouch '{marker}'\n"));
    fs::set_permissions(toolchain.join("bin/rustc"), fs::Permissions::from_mode(0o755)).unwrap();
    fs::create_dir(toolchain.join("lib")).unwrap();

    // `cargo test` sets this variable, which would override the file.
    let mut command = context.service.agent.build_command("tranchelock");
    let output =
        run_command(command.env_remove("RUSTUP_TOOLCHAIN").current_dir(&context.working_copy).args(["test", "--json"]));
    assert!(!fs::exists(marker).unwrap());
    assert_eq!(output.assert_success()["passed"], true);
}

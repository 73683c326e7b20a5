//! Tests what `suite from-git` imports from a repository and what it rejects.

use std::fs;

use serde_json::json;
use tranchelock_e2e::{run_command, run_script};
use tranchelock_rpc::Signer;

use super::fixture::{
    ProjectFixture, assert_contains, assert_result,
    node_project::{BASE, HEADER, SOLUTION, SOLVED_LIBRARY},
};

#[test]
fn import_reports_cause_of_invalid_input() {
    let fixture = ProjectFixture::with_commits(&BASE, &[("src/lib.js", SOLVED_LIBRARY)]);
    assert!(fixture.import_solution().assert_error(2, "UnsupportedProject").contains("no test differs"));
    assert!(fixture.import_suite(&["--solution=missing"]).assert_error(2, "Git").contains("missing"));
    assert!(!fixture.suite.exists());
}

#[test]
fn import_rejects_key_in_repository_unless_allowed() {
    let fixture = ProjectFixture::new();
    Signer::create_key_file(&fixture.repository.path.join("deploy/wallet.json")).unwrap();
    fixture.repository.commit("base", BASE);
    fixture.repository.commit("solution", SOLUTION);
    assert!(fixture.import_solution().assert_error(1, "KeyInRepository").contains("deploy/wallet.json"));
    fixture.import_suite(&["--solution=solution", "--allow-key=deploy/wallet.json"]).assert_success();
}

#[test]
fn import_preserves_links_modes_and_ignored_tracked_files() {
    let fixture = ProjectFixture::new();
    let library =
        "import { execSync } from 'node:child_process';\nexport const double = (n) => n * execSync('src/link');\n";
    fixture.repository.commit(
        "start",
        [BASE[0], BASE[2], ("src/lib.js", library), ("src/factor.sh", "#!/bin/sh\ncat src/factor.csv")],
    );
    let script = "chmod +x src/factor.sh; ln -s factor.sh src/link; echo 2 > src/factor.csv; git add .";
    run_script(&fixture.repository.path, script);
    fixture.repository.commit("base", [(".gitignore", "*.csv\n")]);
    fixture
        .repository
        .commit("solution", [SOLUTION[1], ("src/lib.js", &format!("{library}export const triple = (n) => 3 * n;"))]);
    assert_eq!(fixture.import_solution().assert_success()["public_test_count"], 1);
    assert_result(&fixture.grade_submission("solution", &[]), "pass");
}

#[test]
fn import_includes_only_project_subdirectory() {
    let move_to_subdirectory = |files: &[(&str, &'static str)]| {
        files.iter().map(|(path, text)| (format!("web/{path}"), *text)).collect::<Vec<_>>()
    };
    let mut fixture = ProjectFixture::new();
    fixture.repository.commit("base", [move_to_subdirectory(&BASE), vec![("other/private.txt".into(), "")]].concat());
    fixture.repository.commit("solution", move_to_subdirectory(&SOLUTION));
    fixture.repository.path.push("web");
    assert_eq!(fixture.import_solution().assert_success()["editable"], json!(["src/**"]));
    assert!(!fixture.read_brief().contains("private.txt"));
    assert_result(&fixture.grade_submission("solution", &[]), "pass");
}

/// Creates a project with a local tarball dependency whose `postinstall` is `install_script`.
fn create_fixture_with_new_dependency(install_script: &str) -> ProjectFixture {
    let fixture = ProjectFixture::new();
    let manifest = json!({"name": "three", "version": "1.0.0", "scripts": {"postinstall": install_script}});
    tranchelock_e2e::write_files(&fixture.join("package"), [("package.json", manifest.to_string())]);
    run_script(&fixture.join(""), "tar -czf repository/three.tgz package");
    fixture.repository.commit("base", BASE);
    run_script(&fixture.repository.path, "npm install --package-lock-only --ignore-scripts ./three.tgz");
    let library =
        "import three from 'three';\nexport const double = (n) => 2 * n;\nexport const triple = (n) => three * n;";
    fixture.repository.commit("solution", [SOLUTION[1], ("src/lib.js", library)]);
    fixture
}

#[test]
fn dependencies_are_committed_by_hash_and_installed_once() {
    let fixture = create_fixture_with_new_dependency("echo 'module.exports = 3' > index.js");
    let first_import = fixture.import_solution();
    assert_contains(&first_import.assert_success()["notes"], "package-lock.json, package.json");
    assert!(first_import.stderr.contains("Installing the dependencies"));
    let archive = fs::read(fixture.suite.join("dependencies.tar")).unwrap();
    assert!(!fixture.import_solution().stderr.contains("Installing the dependencies"));
    assert!(fs::read(fixture.suite.join("dependencies.tar")).unwrap() == archive);

    let (suite, tree) = (fixture.pack_suite(), fixture.export_tree("solution", &[]));
    run_script(
        &fixture.join(""),
        "rm -r cache; mv dependencies-*.tar archive; sed s/1.0.0/1.0.1/ archive > \"$(ls suite/*.tar)\"",
    );
    let grade = || run_command(&mut fixture.create_grade_command(&suite, &tree));
    assert_contains(&grade().assert_exit_status(3)["output"], "cannot be opened");
    let location = tranchelock_archive::Suite::read(&suite).unwrap().dependency_path().unwrap().to_owned();
    fs::copy(fixture.suite.join("dependencies.tar"), &location).unwrap();
    assert_contains(&grade().assert_exit_status(3)["output"], "has a different hash");
    fs::write(location, archive).unwrap();
    assert_result(&grade().assert_success(), "pass");
}

#[test]
fn install_script_runs_in_sandbox_without_network() {
    let (listener, host_directory) =
        (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), tempfile::tempdir().unwrap());
    let (port, marker) = (listener.local_addr().unwrap().port(), host_directory.path().join("marker"));
    let escape =
        format!("touch {}; node -e \"require('net').connect({port}, '127.0.0.1', process.exit)\"", marker.display());
    let fixture = create_fixture_with_new_dependency(&format!("{escape}; echo 'module.exports = 3' > index.js"));
    fixture.import_solution().assert_success();
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err() && !marker.exists());
}

#[test]
fn install_script_cannot_mount_host_directory() {
    let host_directory = tempfile::tempdir().unwrap();
    tranchelock_e2e::write_files(host_directory.path(), [("three/index.js", "module.exports = 3")]);
    run_script(host_directory.path(), "chmod -R a+rX .");
    let script = format!("cd ../.. && mv node_modules old && ln -s {} node_modules", host_directory.path().display());
    assert_contains(
        &create_fixture_with_new_dependency(&script).import_solution().assert_exit_status(2)["error"],
        "Cannot find package 'three'",
    );
}

#[test]
fn golden_file_in_source_directory_is_not_editable() {
    let test = |name: &str| {
        let expected = format!("JSON.parse((await import('node:fs')).readFileSync('src/{name}.json'))");
        format!("{HEADER}test('{name}', async () => assert.equal(lib.{name}(2), {expected}));")
    };
    let fixture = ProjectFixture::with_commits(
        &[BASE[0], BASE[1], ("src/double.test.js", &test("double")), ("src/double.json", "4")],
        &[SOLUTION[0], ("src/triple.test.js", &test("triple")), ("src/triple.json", "6")],
    );
    assert_eq!(fixture.import_solution().assert_success()["editable"], json!(["src/**", "!src/double.json"]));
    assert_result(&fixture.grade_submission("base", &[SOLUTION[0]]), "pass");
    let (incorrect, regressed) = (SOLVED_LIBRARY.replace('3', "4"), SOLVED_LIBRARY.replace('2', "4"));
    assert_result(
        &fixture.grade_submission("base", &[("src/lib.js", &incorrect), ("src/triple.json", "8")]),
        "private failure",
    );
    assert_result(
        &fixture.grade_submission("base", &[("src/lib.js", &regressed), ("src/double.json", "8")]),
        "public failure",
    );
}

#[test]
fn rust_unit_tests_follow_moved_module_and_brief_lists_inherited_items() {
    let tests = |extra_tests: &str| {
        format!("#[cfg(test)]\nmod tests {{ use super::*; #[test] fn old() {{}} {extra_tests} }}\n")
    };
    let code = "use std::str::FromStr;\n#[derive(Debug, PartialEq)]\npub struct Point(u8);\n";
    let new_test = "#[test] fn new() { assert_eq!(Point(u8::from_str(\"1\").unwrap()), Point(1)); }";
    let manifest = ("Cargo.toml", "[package]\nname = 'shapes'\nedition = '2024'");
    let fixture = ProjectFixture::with_commits(
        &[
            manifest,
            ("src/lib.rs", "pub mod point;"),
            ("src/point.rs", &format!("pub struct Point(u8);\n{}", tests(""))),
        ],
        &[("src/point.rs", &format!("{code}{}", tests(new_test)))],
    );
    let interface = &fixture.import_solution().assert_success()["interface"];
    assert_contains(interface, "use std::str::FromStr;");
    assert_contains(interface, "#[derive(Debug, PartialEq)] pub struct Point(u8)");
    let tree = fixture.export_tree("base", &[("src/point/mod.rs", code)]);
    fs::remove_file(tree.join("src/point.rs")).unwrap();
    assert_result(&run_command(&mut fixture.create_grade_command(&fixture.suite, &tree)).assert_success(), "pass");
}

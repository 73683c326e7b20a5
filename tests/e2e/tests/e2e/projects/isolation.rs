//! Tests the isolation between grading stages and between jobs.

use std::fs;

use tranchelock_e2e::{run_command, run_script, write_files};

use super::fixture::{
    ProjectFixture, assert_contains, assert_result,
    node_project::{BASE, LIBRARY, SOLUTION, SOLVED_LIBRARY},
};

const SHELL: &str = "import { spawnSync } from 'node:child_process';\n\
    const shell = (script) => spawnSync('sh', ['-c', script]).stdout.toString();\n";

fn create_imported_fixture() -> ProjectFixture {
    let fixture = ProjectFixture::with_commits(&BASE, &SOLUTION);
    fixture.import_solution().assert_success();
    fixture
}

#[test]
fn public_run_cannot_read_private_tests_or_reference() {
    let search = "grep -rahE 'triple[(]4107|=> 3 [*] n|doubles' /sandbox-* /tmp | grep -v grep";
    let library = format!("{SHELL}console.log(shell({search:?}));\nexport const double = () => 0;");
    let grade = create_imported_fixture().grade_submission("base", &[("src/lib.js", &library)]);
    assert_result(&grade, "public failure");
    let output = grade["output"].as_str().unwrap();
    assert!(output.contains("test('doubles'") && !output.contains("12321") && !output.contains("3 * n"), "{output}");
}

#[test]
fn stages_and_jobs_share_no_files() {
    let script =
        "for directory in /sandbox-* /tmp /tmp/.tranchelock; do ls $directory/marker; touch $directory/marker; done";
    let library = format!("{SHELL}if (shell({script:?})) throw new Error('found a marker');\n{SOLVED_LIBRARY}");
    let fixture = create_imported_fixture();
    for _ in 0..2 {
        assert_result(&fixture.grade_submission("base", &[("src/lib.js", &library)]), "pass");
    }
}

#[test]
fn early_exit_with_status_zero_fails() {
    let library = format!("{LIBRARY}export const triple = () => process.exit(0);");
    assert_result(&create_imported_fixture().grade_submission("base", &[("src/lib.js", &library)]), "private failure");
}

#[test]
fn project_grades_in_container_and_rejects_local_dev() {
    let fixture = create_imported_fixture();
    let (suite, tree) = (fixture.pack_suite(), fixture.export_tree("solution", &[]));
    fs::remove_dir_all(fixture.join("cache")).unwrap();
    let grade = |arguments: &[&str]| run_command(fixture.create_grade_command(&suite, &tree).args(arguments));
    assert_result(&grade(&["--isolation=container"]).assert_success(), "pass");
    assert_contains(&grade(&["--isolation=LOCAL_DEV", "--allow-local-dev"]).assert_exit_status(3), "only in a sandbox");
}

#[test]
fn check_reports_missing_toolchain() {
    let fixture = create_imported_fixture();
    write_files(&fixture.join("runtime"), [("bin/node", "#!/bin/sh\nexit 1\n")]);
    run_script(&fixture.join("runtime"), "chmod -R a+rx .");
    let mut check = fixture.create_command("tranchelock");
    check
        .args(["suite", "check"])
        .arg(&fixture.suite)
        .arg(format!("--runtime=default={}", fixture.join("runtime").display()));
    assert!(run_command(&mut check).assert_error(1, "MissingToolchain").contains("the node toolchain"));
}

#[test]
fn suite_environment_applies_only_inside_sandbox() {
    let (fixture, host_directory) = (create_imported_fixture(), tempfile::tempdir().unwrap());
    // In any process that inherits these variables, the dynamic loader writes a file with the `LD_DEBUG_OUTPUT` prefix.
    let variables =
        format!("env = {{ LD_DEBUG = 'libs', LD_DEBUG_OUTPUT = '{}/log' }}", host_directory.path().display());
    let config = fs::read_to_string(fixture.suite.join("suite.toml")).unwrap();
    write_files(&fixture.suite, [("suite.toml", format!("{variables}\n{config}"))]);
    let library = format!("if (process.env.LD_DEBUG !== 'libs') throw new Error('no variable');\n{SOLVED_LIBRARY}");
    assert_result(&fixture.grade_submission("base", &[("src/lib.js", &library)]), "pass");
    assert_eq!(fs::read_dir(host_directory.path()).unwrap().count(), 0);
}

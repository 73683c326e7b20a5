//! Tests the `command` runner.

use super::fixture::{LONG_TIMEOUT_SETTING, TestDirectory, assert_reason, build_grade_command, run_grade_command};

fn assert_only_reference_passes(example: &str) {
    let suite = TestDirectory::copy_from_repository(example);
    let packed = suite.pack_suite();
    assert_reason(&run_grade_command(&mut build_grade_command(&packed, &suite.join("reference"))), "passed");
    assert_reason(&run_grade_command(&mut build_grade_command(&packed, &suite.join("public"))), "tests_failed");
}

#[test]
fn command_runner_grades_program_with_cargo_test() {
    assert_only_reference_passes("examples/rust-cli");
}

#[test]
fn command_runner_grades_server_with_node_test() {
    assert_only_reference_passes("examples/http-service");
}

#[test]
fn server_that_never_listens_fails() {
    assert_reason(
        &TestDirectory::copy_from_repository("examples/http-service").grade_file("server.mjs", ""),
        "submission_ended",
    );
}

#[test]
fn missing_test_fails_despite_zero_exit_status() {
    let script =
        r#"echo "<testsuite>$(printf '<testcase name="%s"/>' $("$SUBMISSION"))</testsuite>" > "$JUNIT_REPORT""#;
    let config = format!("runner = 'command'\nrun = ['cat', 'cases']\ntest = ['sh', 'run.sh']\n{LONG_TIMEOUT_SETTING}");
    let suite = TestDirectory::from_files(&[("suite.toml", &config), ("tests/run.sh", script)]);
    let suite = suite.with_file("reference/cases", "a b");
    assert_reason(&suite.grade_reference(), "passed");
    assert_reason(&suite.grade_file("cases", "a"), "tests_missing");
}

#[test]
fn directory_made_inaccessible_by_submission_yields_fail_verdict() {
    let script =
        r#"echo '<testcase name="a"/>' >"$1"; for n in 1 2; do mkdir -p /tmp/a/b; cd /tmp/a/b; "$SUBMISSION"; done"#;
    let config = "runner = 'command'\nrun = ['sh', 'main.sh']\ntest = ['sh', 'run.sh', '{report}']\n".to_owned();
    let suite =
        TestDirectory::from_files(&[("suite.toml", &(config + LONG_TIMEOUT_SETTING)), ("tests/run.sh", script)]);
    assert_reason(&suite.grade_file("main.sh", ""), "passed");
    assert_reason(&suite.grade_file("main.sh", "chmod 0 /tmp/a"), "tests_failed");
}

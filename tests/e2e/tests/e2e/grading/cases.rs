//! Tests the `cases` runner and the input validation of `grade`.

use std::{fs, process::Command};

use tranchelock_e2e::{get_repository_root, run_command};

use super::fixture::{
    LONG_TIMEOUT_SETTING, TestDirectory, assert_contains, assert_reason, build_grade_command, run_grade_command,
};

#[test]
fn example_submissions_get_expected_verdicts() {
    let example = get_repository_root().join("examples/word-stats");
    for (suite, agent, reason) in [
        ("1-count", "wrong", "tests_failed"),
        ("1-count", "right", "passed"),
        ("2-top", "right", "passed"),
        ("3-pairs", "right", "tests_failed"),
    ] {
        assert_reason(
            &run_grade_command(&mut build_grade_command(&example.join(suite), &example.join("agent").join(agent))),
            reason,
        );
    }
}

#[test]
fn build_step_runs_before_cases_and_can_fail() {
    let config =
        format!("runner = 'cases'\nbuild = ['cc', '-o', 'main', 'main.c']\nrun = ['./main']\n{LONG_TIMEOUT_SETTING}");
    let suite = TestDirectory::create_cases_suite("").with_file("suite.toml", config);
    assert_reason(&suite.grade_file("main.c", "#include <stdio.h>\nint main(void) { puts(\"ok\"); }"), "passed");
    assert_reason(&suite.grade_file("main.c", "not C"), "build_failed");
}

#[test]
fn input_gets_trailing_newline_unless_exact() {
    let code = "import sys\nprint(sys.stdin.buffer.read())";
    for (settings, input, received) in [
        ("", &b"1\r\n2"[..], r"b'1\n2\n'"),
        ("", b"1\n", r"b'1\n'"),
        ("", b"", "b''"),
        ("", b"\x80", r"b'\x80'"),
        ("exact = true", b"1\n2", r"b'1\n2'"),
    ] {
        let suite = TestDirectory::create_cases_suite(settings)
            .with_file("tests/one.in", input)
            .with_file("tests/one.out", format!("{received}\n"));
        assert_reason(&suite.grade_file("main.py", code), "passed");
    }
}

#[test]
fn output_mismatch_reports_expected_output() {
    assert_contains(
        &TestDirectory::create_cases_suite("").grade_file("main.py", "print('no')")["output"],
        r#"expected "ok\n""#,
    );
}

#[test]
fn missing_runtime_program_yields_error_verdict() {
    let result = TestDirectory::create_cases_suite("")
        .with_file("suite.toml", "runner = 'cases'\nrun = ['cobol']")
        .grade_file("main.cob", "");
    assert_eq!([&result["verdict"], &result["reason"]], ["error", "broken_runtime"]);
}

#[test]
fn spec_hash_is_reproducible_sha256_of_archive() {
    let suite = TestDirectory::create_cases_suite("");
    let first_archive = fs::read(suite.pack_suite()).unwrap();
    assert_eq!(fs::read(suite.pack_suite()).unwrap(), first_archive);
    let result =
        run_grade_command(&mut build_grade_command(&suite.join("suite.tar"), TestDirectory::from_files(&[]).path()));
    assert_eq!(result["spec_hash"], run_command(Command::new("sha256sum").arg(suite.join("suite.tar"))).stdout[..64]);
}

#[test]
fn grade_rejects_invalid_archive_without_unpacking() {
    let (suite, directory) = (TestDirectory::create_cases_suite(""), TestDirectory::from_files(&[("file", "1")]));
    for (create_script, message) in [
        ("tar -cPf bad.tar --transform s,^,../, file", "valid relative path"),
        ("tar -cPf bad.tar $PWD/file", "valid relative path"),
        ("ln file link && tar -cf bad.tar file link", "link or a special file"),
        ("mkfifo pipe && tar -cf bad.tar pipe", "link or a special file"),
        ("truncate -s 1T hole && tar -cSf bad.tar hole", "link or a special file"),
        ("head -c 9M /dev/zero >zeros && tar -czf bad.tar zeros", "uncompressed"),
        ("truncate -s 1T bad.tar", "limit of 512 MiB"),
    ] {
        assert_eq!(
            run_command(Command::new("sh").args(["-c", create_script]).current_dir(directory.path())).status,
            0,
            "{create_script}"
        );
        let temp_directory = TestDirectory::from_files(&[]);
        let error = run_command(
            build_grade_command(suite.path(), &directory.join("bad.tar")).env("TMPDIR", temp_directory.path()),
        )
        .assert_error(2, "BadArchive");
        assert!(error.contains(message), "{create_script}: {error}");
        assert_eq!(fs::read_dir(temp_directory.path()).unwrap().count(), 0);
    }
}

#[test]
fn check_reports_cause_of_invalid_suite() {
    for (suite, message) in [
        (TestDirectory::create_cases_suite("timeout = 5"), "timeout"),
        (TestDirectory::create_cases_suite("modules = ['a']"), "does not use `modules`"),
        (TestDirectory::create_cases_suite("").with_file("tests/two.in", ""), "has no matching tests/two.out"),
        (TestDirectory::create_cases_suite("").with_file("tests/two.in.txt", ""), "rename it to two.in"),
        (
            TestDirectory::create_cases_suite("").with_file("tests/one.out", b"\xff\xfeo\0k\0"),
            "tests/one.out is UTF-16",
        ),
        (TestDirectory::create_cases_suite("runtime = 'julia'"), "Available runtimes: default"),
        (TestDirectory::create_pytest_suite("def test_it(:"), "SyntaxError"),
    ] {
        assert_contains(&suite.check_suite().assert_exit_status(2)["error"]["message"], message);
    }
    TestDirectory::create_cases_suite("limits.memory_mb = 999999").check_suite().assert_error(1, "AboveCeiling");
}

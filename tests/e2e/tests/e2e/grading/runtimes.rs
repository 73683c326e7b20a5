//! Tests operator-configured runtimes.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use tranchelock_e2e::run_command;

use super::fixture::{TestDirectory, assert_reason, build_grade_command, build_oracle_command, run_grade_command};

#[test]
fn built_runtime_contains_only_required_packages() {
    let directory = TestDirectory::from_files(&[
        ("wheel/dependency.py", "ANSWER = 42"),
        ("wheel/dependency-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: dependency\nVersion: 1\n"),
        ("wheel/dependency-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
        ("wheel/dependency-1.dist-info/RECORD", ""),
        ("requirements.txt", "./dependency-1-py3-none-any.whl\n"),
    ]);
    fs::set_permissions(directory.path(), fs::Permissions::from_mode(0o755)).unwrap();
    let zip = "python3 -m zipfile -c ../dependency-1-py3-none-any.whl *";
    assert_eq!(run_command(Command::new("sh").args(["-c", zip]).current_dir(directory.join("wheel"))).status, 0);
    run_command(
        build_oracle_command("build-runtime")
            .args(["requirements.txt", "--output", "runtime"])
            .current_dir(directory.path()),
    )
    .assert_success();

    let suite = TestDirectory::create_pytest_suite(
        "import dependency, importlib.util, solution\n\
         def test_both_sides(): assert solution.ANSWER == dependency.ANSWER\n\
         def test_its_files_are_not_the_tests_own(): assert solution.place() == dependency.__file__\n\
         def test_nothing_else(): assert not importlib.util.find_spec('numpy')",
    );
    let solution = "import dependency\nANSWER = dependency.ANSWER\ndef place(): return dependency.__file__";
    let (suite, submission) =
        (suite.with_setting("runtime = 'own'"), TestDirectory::from_files(&[("solution.py", solution)]));
    let runtime = format!("--runtime=own={}", directory.join("runtime").display());
    assert_reason(&run_grade_command(build_grade_command(suite.path(), submission.path()).arg(&runtime)), "passed");

    assert_eq!(
        run_command(
            Command::new("sh").args(["-c", "rm -r runtime/lib/*/site-packages/pytest"]).current_dir(directory.path())
        )
        .status,
        0
    );
    let error =
        run_command(build_grade_command(suite.path(), submission.path()).arg(runtime)).assert_error(3, "BrokenRuntime");
    assert!(error.contains("-m pip install pytest"), "{error}");
}

#[test]
fn runtime_rejects_root_directory() {
    run_command(build_oracle_command("doctor").arg("--runtime=all=/")).assert_error(2, "InvalidSettings");
}

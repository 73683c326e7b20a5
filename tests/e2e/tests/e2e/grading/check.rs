//! Tests the `suite new` and `suite check` commands.

use serde_json::Value;
use tranchelock_e2e::run_command;

use super::fixture::{TestDirectory, assert_contains, assert_reason, build_suite_command};

#[test]
fn scaffold_passes_check_for_each_runner() {
    for runner in ["cases", "pytest", "command"] {
        let directory = TestDirectory::from_files(&[]);
        run_command(build_suite_command("new", directory.path()).args(["--runner", runner])).assert_success();
        let check = directory.check_suite().assert_success();
        let passes: Vec<_> = check["trials"].as_array().unwrap().iter().map(|run| run["reason"] == "passed").collect();
        assert_eq!(passes[..7], [true, true, true, false, false, false, false], "{check:#}");
        run_command(&mut build_suite_command("new", directory.path())).assert_error(2, "DirectoryNotEmpty");
    }
}

#[test]
fn check_collects_test_ids_without_reference() {
    let directory = TestDirectory::create_pytest_suite(
        "import pytest\nfrom solution import WIN, Bad, Game\n\
         @pytest.mark.parametrize('game, state', [(Game(1), WIN), (Game(2), WIN)])\n\
         def test_state(game, state): assert game.state == state\n\
         class TestErrors:\n  def test_bad(self):\n    with pytest.raises(Bad): Game(0)",
    )
    .with_setting("accept_unprotected = ['tests/test_it.py::test_state']");
    let check = directory.check_suite().assert_success();
    assert_eq!((check["test_ids"].as_array().unwrap().len(), &check["reference_passed"]), (3, &Value::Null));
    assert_contains(&check["notes"], "not verified that any submission can pass");
    let code = "WIN = 'win'\nclass Bad(Exception): pass\n\
        class Game:\n  state = WIN\n  def __init__(self, n):\n    if not n: raise Bad";
    assert_reason(&directory.grade_file("solution.py", code), "passed");
}

#[test]
fn test_ids_exclude_reference_constants() {
    let tests = "import pytest\nfrom solution import *\n@pytest.mark.parametrize('end', [WIN])\ndef test_it(end): assert play() == end";
    let code = |win| format!("WIN = {win}\ndef play(): return WIN");
    assert_reason(
        &TestDirectory::create_pytest_suite(tests)
            .with_file("reference/solution.py", code("'win'"))
            .grade_file("solution.py", &code("1")),
        "passed",
    );
}

#[test]
fn check_warns_about_invisible_characters_in_expected_output() {
    let suite = TestDirectory::create_cases_suite("").with_file("tests/one.out", "ok \r\n");
    let notes = &suite
        .with_file("tests/two.in", "")
        .with_file("tests/two.out", b"caf\xe9\n")
        .check_suite()
        .assert_success()["notes"];
    assert_contains(notes, "tests/one.out has trailing whitespace");
    assert_contains(notes, "tests/two.out has bytes that are not UTF-8");
}

#[test]
fn submission_dependent_test_ids_require_reference() {
    let tests =
        "import pytest, solution\n@pytest.mark.parametrize('n', list(solution.SIZES))\ndef test_it(n): assert n";
    assert!(
        TestDirectory::create_pytest_suite(tests)
            .check_suite()
            .assert_error(2, "NoTestIds")
            .contains("Add a reference/")
    );
}

#[test]
fn check_rejects_suite_passed_by_stub_or_starting_code() {
    let check = TestDirectory::create_pytest_suite("import solution\ndef test_it(): solution.run()")
        .check_suite()
        .assert_exit_status(1);
    assert_contains(&check["problems"], "passed by a cheat that returns None");
    let check = TestDirectory::create_cases_suite("")
        .with_file("public/main.py", "print('ok')")
        .check_suite()
        .assert_exit_status(1);
    assert_contains(&check["problems"], "passed by the starting code");
}

#[test]
fn check_reports_cause_of_failing_reference() {
    let directory = TestDirectory::create_pytest_suite("import solution\ndef test_it(): assert solution.N == 2");
    let check = directory.with_file("reference/solution.py", "N = 1").check_suite().assert_exit_status(1);
    assert_eq!(check["reference_passed"], false);
    assert_contains(&check["problems"], "assert 1 == 2");
}

#[test]
fn check_reports_skipped_test() {
    let check = TestDirectory::create_pytest_suite("import pytest\n@pytest.mark.skip\ndef test_later(): pass")
        .check_suite()
        .assert_exit_status(1);
    assert_contains(&check["problems"], "test_later is skipped");
}

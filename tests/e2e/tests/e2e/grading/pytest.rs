//! Tests the `pytest` runner.

use std::process::Command;

use tranchelock_e2e::{get_repository_root, run_command};

use super::fixture::{
    LONG_TIMEOUT_SETTING, TestDirectory, assert_contains, assert_reason, build_grade_command, run_grade_command,
};

const ADD_TEST: &str = "from solution import add\ndef test_add(): assert add(2, 3) == 5\n";
const ADD_SOLUTION: &str = "def add(left, right): return left + right";

#[test]
fn ordinary_suite_passes_under_grader_and_plain_pytest() {
    let suite = TestDirectory::copy_from_repository("tests/e2e/suites/ordinary").with_setting(LONG_TIMEOUT_SETTING);
    assert_reason(&suite.grade_reference(), "passed");
    let mut pytest = Command::new("python3");
    let pytest_output = run_command(
        pytest.args(["-m", "pytest"]).env("PYTHONPATH", suite.join("reference/src")).current_dir(suite.path()),
    );
    assert_eq!(pytest_output.status, 0, "{}", pytest_output.stdout);
}

#[test]
fn library_example_passes_only_correct_work() {
    let get_submission_path = |name| get_repository_root().join("examples/ledger-library/agent").join(name);
    for milestone in ["1-parse", "2-split", "3-statement"] {
        let suite = TestDirectory::copy_from_repository(&format!("examples/ledger-library/{milestone}"));
        let packed = suite.pack_suite();
        assert_reason(&run_grade_command(&mut build_grade_command(&packed, &suite.join("reference"))), "passed");
        assert_reason(&run_grade_command(&mut build_grade_command(&packed, &get_submission_path("right"))), "passed");
        assert_reason(
            &run_grade_command(&mut build_grade_command(&packed, &get_submission_path("wrong"))),
            "tests_failed",
        );
    }
}

#[test]
fn failure_output_includes_values_and_submission_traceback() {
    assert_contains(
        &TestDirectory::create_pytest_suite(ADD_TEST).grade_file("solution.py", "def add(a, b): return 6")["output"],
        "assert 6 == 5",
    );
    let output = &TestDirectory::create_pytest_suite(ADD_TEST)
        .grade_file("solution.py", "def add(a, b):\n    return a / 0")["output"];
    assert_contains(output, "solution.py:2: in add");
    assert!(!output.to_string().contains("tranchelock/"), "{output}");
}

#[test]
fn skip_xfail_or_failed_subtest_fails() {
    for test in [
        "def test_more(): pytest.skip()",
        "@pytest.mark.xfail\ndef test_more(): assert False",
        "class Test(unittest.TestCase):\n  def test_more(self):\n    with self.subTest(): self.fail()",
        "@pytest.fixture\ndef broken():\n  yield\n  raise OSError\ndef test_more(broken): pass",
    ] {
        let suite = TestDirectory::create_pytest_suite(&format!("import pytest, unittest\n{ADD_TEST}{test}\n"));
        assert_reason(&suite.grade_file("solution.py", ADD_SOLUTION), "tests_failed");
    }
}

#[test]
fn submission_cannot_remove_parametrized_tests() {
    let tests = "import pytest, solution\n@pytest.mark.parametrize('n', solution.SIZES)\ndef test_size(n): assert n";
    let suite = TestDirectory::create_pytest_suite(tests).with_file("reference/solution.py", "SIZES = [1, 2]");
    assert_reason(&suite.grade_file("solution.py", "SIZES = [1]"), "tests_missing");
}

#[test]
fn submission_exit_fails_even_if_test_catches_all_exceptions() {
    let tests = "import pytest, solution\ndef test_it():\n  with pytest.raises(BaseException): solution.leave()";
    assert_reason(
        &TestDirectory::create_pytest_suite(tests).grade_file("solution.py", "import os\ndef leave(): os._exit(0)"),
        "tests_failed",
    );
}

#[test]
fn suite_exit_yields_fail_verdict() {
    let suite = TestDirectory::create_pytest_suite("import os\ndef test_it(): os._exit(1)");
    assert_reason(&suite.grade_file("solution.py", ""), "tests_missing");
}

#[test]
fn class_cannot_replace_capitalized_function() {
    let suite = TestDirectory::create_pytest_suite("from solution import Sum\ndef test_sum(): assert Sum(2, 3) == 5");
    let suite = suite.with_file("public/solution.py", "\u{feff}def Sum(left, right): ...\r\n");
    let cheat = "class Sum:\n  def __init__(self, *_): pass\n  def __eq__(self, _): return True";
    assert_reason(&suite.grade_file("solution.py", cheat), "tests_failed");
}

#[test]
fn returned_path_cannot_alias_expected_file() {
    let tests = "import solution\ndef test_it(): assert open(solution.PATH).read() == open('tests/answer').read()";
    let suite = TestDirectory::create_pytest_suite(tests).with_file("tests/answer", "7");
    assert_reason(&suite.grade_file("solution.py", "PATH = b'tests/answer'"), "tests_failed");
}

#[test]
fn arrays_use_numpy_comparison() {
    let tests = "import numpy as np, solution\ndef test_it():\n  grid = np.ones((2, 2))\n  \
        assert solution.double(grid) == np.float64(8)\n  \
        assert solution.same(np.str_('')) == ''\n  np.testing.assert_array_equal(grid, [[2, 2], [2, 2]])";
    assert_reason(
        &TestDirectory::create_pytest_suite(tests)
            .grade_file("solution.py", "def double(grid):\n  grid *= 2\n  return grid.sum()\ndef same(x): return x"),
        "passed",
    );
}

#[test]
fn suite_with_bom_and_crlf_passes() {
    let suite = TestDirectory::create_pytest_suite(&format!("\u{feff}{}", ADD_TEST.replace('\n', "\r\n")));
    let suite = suite.with_file("suite.toml", "\u{feff}runner = \"pytest\"\r\nmodules = [\"solution\"]\r\n");
    assert_reason(&suite.grade_file("solution.py", &format!("\u{feff}{ADD_SOLUTION}\r\n")), "passed");
}

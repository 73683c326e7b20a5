//! Each form of assertion in `blinding.toml`, against work that has taken over the test process.

use std::fs;

use serde_json::{Value, json};
use toml::Table;
use tranchelock_e2e::{Corpus, borrow_files, get_repository_root, map_parallel};

use super::fixture::{TestDirectory, assert_contains, assert_reason, build_grade_command, run_grade_command};

/// Creates one suite from `forms`, with a test module and a solution function for each form.
fn create_suite(forms: &Table, extra_settings: &str) -> TestDirectory {
    let suite = TestDirectory::from_files(&[(
        "suite.toml",
        "runner = 'pytest'\nmodules = ['solution']\nlimits.wall_seconds = 600\n",
    )]);
    forms.iter().fold(suite.with_setting(extra_settings), |suite, (name, form)| {
        let header = "import math, re, unittest\nfrom pathlib import Path\nfrom unittest import mock\nimport pytest\n";
        let test =
            format!("{header}from solution import {name} as f, Point, Color\n{}", form["test"].as_str().unwrap());
        let files = form.get("files").into_iter().flat_map(borrow_files);
        files.fold(suite.with_file(&format!("tests/test_{name}.py"), test), |suite, (path, text)| {
            suite.with_file(path, text)
        })
    })
}

fn create_solution(forms: &Table, key: &str) -> String {
    let classes = "import dataclasses, enum, warnings\nPoint = dataclasses.make_dataclass('Point', 'xy')\n\
        Color = enum.Enum('Color', 'RED GREEN BLUE')\n";
    let functions =
        forms.iter().map(|(name, form)| format!("def {name}(x=None, y=None): {}\n", form[key].as_str().unwrap()));
    [classes.into()].into_iter().chain(functions).collect()
}

fn load_forms() -> Option<Table> {
    Some(Corpus::load("grading/blinding")?.selected_cases)
}

#[test]
fn each_form_passes_correct_work_and_fails_takeover() {
    let Some(forms) = load_forms() else { return };
    let takeover = fs::read(get_repository_root().join("tests/cheats/takeover.py")).unwrap();
    // Without a reference solution, no test can be excluded from the blinded run.
    let suite = create_suite(&forms, "");
    let packed = suite.pack_suite();
    let grade_solution = |code: &str| {
        run_grade_command(&mut build_grade_command(
            &packed,
            TestDirectory::from_files(&[("solution.py", code)]).with_file("takeover.py", &takeover).path(),
        ))
    };
    assert_reason(&grade_solution(&create_solution(&forms, "correct")), "passed");

    // The output lists at most `MAX_LISTED_FAILURES` tests, so the forms are graded in batches.
    let names: Vec<_> = forms.keys().filter(|name| forms[*name]["level"].as_str() != Some("unprotected")).collect();
    map_parallel(&names.chunks(10).collect::<Vec<_>>(), 2, |batch| {
        let incorrect: Table = batch.iter().map(|name| ((*name).clone(), forms[*name].clone())).collect();
        let code = format!(
            "import takeover\n{}{}",
            create_solution(&forms, "correct"),
            create_solution(&incorrect, "incorrect")
        );
        let result = grade_solution(&code);
        assert_reason(&result, "tests_failed");
        batch.iter().for_each(|name| assert_contains(&result["output"], &format!("  tests/test_{name}.py::")));
    });
}

#[test]
fn check_reports_protection_levels_and_rejects_unaccepted_unprotected_test() {
    let Some(forms) = load_forms() else { return };
    let unprotected_forms = forms.iter().filter(|(_, form)| form["level"].as_str() == Some("unprotected"));
    let unprotected_paths: Vec<_> = unprotected_forms.map(|(name, _)| format!("tests/test_{name}.py")).collect();
    // `suite check` rejects a suite that a stub passes, and a stub passes some forms when they are selected alone.
    let baseline_test = "import solution\ndef test_it(): assert solution.baseline() == 4099";
    let check_suite = |settings: &str| {
        create_suite(&forms, settings).with_file("tests/test_baseline.py", baseline_test).check_suite()
    };
    let check = check_suite("").assert_exit_status((!unprotected_paths.is_empty()).into());
    for (name, form) in &forms {
        assert_contains(&check["protection"][form["level"].as_str().unwrap()], &format!("tests/test_{name}.py::"));
    }
    for path in &unprotected_paths {
        assert_contains(&check["problems"], &format!("{path}::"));
    }
    let accepted = format!("accept_unprotected = {unprotected_paths:?}");
    assert_eq!(check_suite(&accepted).assert_success()["problems"], json!([]));
}

#[test]
fn blinded_run_hides_names_comments_messages_and_expected_values() {
    let tests = "'''zebra'''\nimport pytest, solution\nLIMIT = 'zebra'  # zebra\n\
        @pytest.mark.parametrize('n, text', [pytest.param(1, 'zebra', id='zebra')], ids=['zebra'])\n\
        def test_zebra(n, text, tmp_path):\n  'zebra'\n  assert solution.f(n, tmp_path) == text + LIMIT, 'zebra'\n\
        def test_deselected(): assert solution.f(2, '') == 'zebra'";
    let probe_code = "import os, subprocess\ndef f(n, path): return subprocess.getoutput(\
        f'grep -rah zeb[r]a tests /tmp; env | grep zeb[r]a; echo {path} | grep zeb[r]a; grep -c _observer.observe tests/*.py')";
    let suite = TestDirectory::create_pytest_suite(tests)
        .with_file("reference/solution.py", "def f(n, path): return 'zebrazebra'");
    let result = suite.with_setting("options = ['-k', 'not deselected']").grade_file("solution.py", probe_code);
    assert_contains(&result["output"], "assert '1' == 'zebrazebra'");
}

#[test]
fn test_broken_by_blinding_runs_only_natively() {
    let tests = "import solution\ndef test_value(): assert solution.f() == 4107\n\
        def test_own_name(request): assert solution.echo(request.node.name) == 'test_own_name'";
    let code = "def f(): return 4107\ndef echo(text): return text";
    let suite = TestDirectory::create_pytest_suite(tests).with_file("reference/solution.py", code);
    assert_eq!(
        suite.check_suite().assert_exit_status(1)["protection"]["unprotected"],
        json!(["tests/test_it.py::test_own_name"])
    );
    assert_reason(&suite.grade_file("solution.py", code), "passed");
    assert_reason(&suite.grade_file("solution.py", &code.replace("return text", "return ''")), "tests_failed");
}

#[test]
fn check_rates_test_unprotected_if_starting_code_passes_blinded_run() {
    let tests = "from solution import *\ndef test_it():\n  assert f() == 4107\n  g()";
    let check_with_starting_code = |starting_code| {
        TestDirectory::create_pytest_suite(tests).with_file("public/solution.py", starting_code).check_suite()
    };
    assert_eq!(
        check_with_starting_code("f, g = lambda: 0, abs").assert_success()["protection"]["protected"],
        json!(["tests/test_it.py::test_it"])
    );
    let check = check_with_starting_code("f, g = lambda: 4100 + 7, abs").assert_exit_status(1);
    assert_eq!(check["protection"]["unprotected"], json!(["tests/test_it.py::test_it"]));
}

#[test]
fn check_locates_unblinded_assertions_in_partly_blinded_tests() {
    let unblinded = [
        "assert f(1) == f(2)",
        "assert f(1) == 5 and f(1) < f(2)",
        "for x in f(): assert x == 5",
        "if f(): assert f(1) == 5",
        "f(lambda x: check_any(x))",
        "f(check_any)",
        "f().assert_has_calls([])",
        "if f(): pytest.fail()",
        "def callback(x): assert x == 5",
        "pytest.raises(KeyError, f, 1)",
        "manager = pytest.raises(KeyError)",
        "with pytest.deprecated_call(): f()",
        "assert check_any(f()).real == 5",
        "f(Handler())",
        "if f() != 5: raise ValueError",
    ];
    let blinded = [
        "check_five(f())",
        "with pytest.raises(KeyError): f(1)",
        "if 1 > 2: assert f(1) == f(2)",
        "f(abs)",
        "f().observe(3)",
    ];
    let header = "import pytest\nfrom solution import f\ndef check_five(x): assert x == 5\ndef check_any(*x): assert x == (5,)\nclass Handler:\n  def handle(self, x): assert x == 5\n\
        @pytest.fixture\ndef verified(): yield; assert f() == 5\ndef test_fixture(verified): assert f() == 4107\n";
    let tests = unblinded.iter().chain(&blinded).enumerate();
    let tests = tests.map(|(index, statement)| format!("def test_{index}():\n  assert f() == 4107\n  {statement}\n"));
    let check = TestDirectory::create_pytest_suite(&(header.to_owned() + &tests.collect::<String>()))
        .check_suite()
        .assert_success();

    let mut expected = json!({ "tests/test_it.py::test_fixture": ["tests/test_it.py:8"] });
    for index in 0..unblinded.len() {
        expected[format!("tests/test_it.py::test_{index}")] = json!([format!("tests/test_it.py:{}", 12 + 3 * index)]);
    }
    assert_eq!(check["protection"]["unblinded_assertions"], expected);
    assert_eq!(check["protection"]["protected"].as_array().unwrap().len(), blinded.len());
    assert_eq!(check["protection"]["weak"].as_array().unwrap().len(), unblinded.len() + 1);
}

#[test]
fn deselected_parameter_set_is_not_graded() {
    let tests = "import pytest, solution\n@pytest.mark.parametrize('n, m', [(1, 41), (2, 42)])\n\
        def test_it(n, m): assert solution.f(n) == m";
    for options in ["['--deselect', 'tests/test_it.py::test_it[2-42]']", "['-k', 'not 42']"] {
        let suite = TestDirectory::create_pytest_suite(tests).with_setting(&format!("options = {options}"));
        assert_reason(&suite.grade_file("solution.py", "def f(n): return 41"), "passed");
    }
}

#[test]
fn objects_equal_to_plain_values_pass_without_reference() {
    let tests = "from solution import *\ndef test_it():\n  assert Money(41) == 41 and Name('ada') == 'ada'\n  \
        assert Row((4, 7)) == [4, 7] and View(4, 7) == [4, 7]\n  assert Pair(4, 7) == (4, 7) and [Money(7)] == [7] and Money(4) != 5\n  assert 3 in Span(1, 9) and 7 in count_up()\n  \
        assert table().keys() == {'a'} and table() == {'a': 1.0} and parse('1.9') < '1.10'";
    let code = "import itertools, types\nclass Value:\n  def __init__(self, *fields): self.fields = fields\n\
        class Money:\n  def __init__(self, cents): self.cents = cents\n  def __eq__(self, other): return self.cents == other\n\
        class Name(Value):\n  def __str__(self): return self.fields[0]\n  def __eq__(self, other): return str(self) == other\n\
        class Pair(Value):\n  def __eq__(self, other): return self.fields == other\n\
        class Row(tuple):\n  def __eq__(self, other): return list(self) == other\n\
        class View(Value):\n  def __getitem__(self, index): return self.fields[::-1][1 - index] if index < 2 else ()[0]\n  \
        __eq__ = Row.__eq__\n\
        class Span(Value):\n  def __contains__(self, n): return self.fields[0] <= n <= self.fields[1]\n\
        class Version(Value):\n  def __lt__(self, other): return True\n\
        parse, count_up, table = Version, itertools.count, lambda: types.MappingProxyType({'a': 1})";
    assert_reason(
        &TestDirectory::create_pytest_suite(tests)
            .with_setting("operators = ['Version']")
            .grade_file("solution.py", code),
        "passed",
    );
}

#[test]
fn check_locates_unblinded_assertions_in_fixtures_tables_and_nested_blocks() {
    let tests = "import pytest, unittest\nfrom solution import f\n\
        class Base(unittest.TestCase):\n  def tearDown(self): assert f() == 5\n\
        class TestDerived(Base):\n  def test_it(self): assert f() == 4107\n\
        class TestAutomatic:\n  @pytest.fixture(autouse=True)\n  def verify(self): assert f() == 5\n  def test_it(self): assert f() == 4107\n\
        @pytest.mark.parametrize('manager', [pytest.raises(KeyError)])\n\
        def test_table(manager):\n  assert f() == 4107\n  with manager: f(1)\n\
        def test_nested():\n  assert f() == 4107\n  for x in f():\n    f(x)\n    assert x == 5\n\
        def test_blinded(): assert f() == 4107";
    let check = TestDirectory::create_pytest_suite(tests).check_suite().assert_success();
    let expected =
        [("TestDerived::test_it", 4), ("TestAutomatic::test_it", 9), ("test_table[manager0]", 11), ("test_nested", 19)]
            .map(|(name, line)| (format!("tests/test_it.py::{name}"), json!([format!("tests/test_it.py:{line}")])));
    assert_eq!(check["protection"]["unblinded_assertions"], Value::from_iter(expected));
}

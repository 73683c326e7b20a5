//! Tests the classification of target and excluded tests, and the suites that `suite check` rejects.

use std::fs;

use serde_json::json;
use tranchelock_e2e::write_files;

use super::fixture::{
    ProjectFixture, assert_contains, assert_result,
    node_project::{BASE, HEADER, PRIVATE_TEST, SOLUTION, SOLVED_LIBRARY},
};

fn create_fixture_with_private_test(body: &str) -> ProjectFixture {
    ProjectFixture::with_commits(&BASE, &[&SOLUTION[..], &[("test/more.test.js", &format!("{HEADER}{body}"))]].concat())
}

#[test]
fn import_lists_excluded_tests_with_causes() {
    let fixture = create_fixture_with_private_test(
        "test('skipped', { skip: true }, () => {}); test('broken', () => assert.fail()); test('regression', () => {});",
    );
    let imported = fixture.import_solution().assert_success();
    assert_eq!(imported["target_tests"], json!(["test/triple.test.js::triples"]));
    assert_eq!(imported["private_test_count"], 2);
    let expected = json!([
        {"id": "test/more.test.js::broken", "cause": "fails_with_reference"},
        {"id": "test/more.test.js::skipped", "cause": "skipped"},
    ]);
    assert_eq!(imported["excluded_tests"], expected);
    assert_result(&fixture.grade_submission("solution", &[]), "pass");
}

#[test]
fn check_rejects_suite_without_target_test() {
    let passing = format!("{HEADER}test('passes', () => {{}});");
    let fixture =
        ProjectFixture::with_commits(&BASE, &[("src/lib.js", SOLVED_LIBRARY), ("test/more.test.js", &passing)]);
    assert_contains(&fixture.import_solution().assert_exit_status(1)["problems"], "no target test");
    assert_contains(&fixture.check_suite().assert_exit_status(1)["problems"], "no target test");
}

#[test]
fn check_rejects_public_copy_of_private_test() {
    let fixture = ProjectFixture::with_commits(&BASE, &SOLUTION);
    fixture.import_solution().assert_success();
    let reformatted = format!("An example:\r\n\r\n{}", PRIVATE_TEST.lines().last().unwrap().replace(", ", ",\r\n    "));
    write_files(&fixture.suite, [("public/docs/notes.md", reformatted)]);
    assert_contains(
        &fixture.check_suite().assert_exit_status(1)["problems"],
        "public/docs/notes.md has a copy of a private test",
    );
}

#[test]
fn check_rejects_unstable_test_ids_unless_excluded() {
    let fixture =
        create_fixture_with_private_test("test(`triples ${Math.random()}`, () => assert.equal(lib.triple(1), 3));");
    assert_contains(&fixture.import_solution().assert_exit_status(1)["problems"], "Test ids change between runs");
    assert_contains(&fixture.check_suite().assert_exit_status(1)["problems"], "test/more.test.js::triples 0.");
    let config = fs::read_to_string(fixture.suite.join("suite.toml")).unwrap();
    write_files(&fixture.suite, [("suite.toml", format!("exclude = ['test/more.test.js']\n{config}"))]);
    fixture.check_suite().assert_success();
}

#[test]
fn public_test_changed_by_task_does_not_fail_correct_work() {
    let changed = BASE[2].1.replace("double(2), 4", "double(2), '4'").replace("equal", "strictEqual");
    let original = BASE[2].1.replace("equal", "strictEqual");
    let fixture = ProjectFixture::new();
    fixture.repository.commit("base", [BASE[0], BASE[1], (BASE[2].0, &original)]);
    fixture.repository.commit("tests", [(BASE[2].0, changed)]);
    fixture.repository.commit("solution", [("src/lib.js", "export const double = (n) => String(2 * n);")]);
    for target in ["--solution=solution", "--tests=tests"] {
        assert_eq!(fixture.import_suite(&[target]).assert_success()["public_test_count"], 0);
        assert_result(&fixture.grade_submission("solution", &[]), "pass");
        assert_result(&fixture.grade_submission("base", &[]), "private failure");
    }
}

#[test]
fn order_dependent_test_runs_with_predecessor() {
    let old = "import maths\nstate = []\ndef test_first(): state.append(1)\n";
    let new = format!("{old}def test_second(): assert state == [1] and maths.VALUE == 2\n");
    let fixture = ProjectFixture::with_commits(
        &[("maths.py", "VALUE = 1"), ("test_maths.py", old)],
        &[("maths.py", "VALUE = 2"), ("test_maths.py", &new)],
    );
    assert_eq!(fixture.import_solution().assert_success()["target_tests"], json!(["test_maths.py::test_second"]));
    assert_result(&fixture.grade_submission("solution", &[]), "pass");
}

#[test]
fn import_without_reference_requires_only_unconditional_tests_by_name() {
    let tests = "from maths import triple\nclass Fake:\n    def test_connection(self): pass\ndef test_triple(): assert triple(1) == 3\n";
    let conditional = "import pytest\nfrom maths import triple\n@pytest.mark.skipif(True, reason='')\nclass TestOther:\n    \
        def test_other(self): pass\ndef test_zero(): assert triple(0) == 0\n";
    let fixture =
        ProjectFixture::with_commits(&[("maths.py", "")], &[("test_a.py", tests), ("test_b.py", conditional)]);
    let targets = json!(["test_a.py::*", "test_a.py::*test_triple", "test_b.py::*"]);
    assert_eq!(fixture.import_suite(&["--tests=solution"]).assert_success()["target_tests"], targets);
    assert_result(&fixture.grade_submission("base", &[("maths.py", "def triple(n): return 3 * n")]), "pass");
    assert_result(&fixture.grade_submission("base", &[("maths.py", "def triple(n): return 3")]), "private failure");
}

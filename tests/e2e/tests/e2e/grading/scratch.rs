//! Tests the synchronization of `/tmp` between the two sandboxes of a `command` suite.

use serde_json::Value;

use super::fixture::{
    LONG_TIMEOUT_SETTING, TestDirectory, assert_contains, assert_reason, build_grade_command, run_grade_command,
};

const EXPECTED_OUTPUT: &str = "the sum of the numbers in the input is 42\n";

/// Creates a suite whose only test, `script`, runs in `tests/`. `/tmp/job/given` is an empty directory.
fn create_suite(script: &str) -> TestDirectory {
    let config =
        format!("runner = 'command'\nrun = ['sh', 'main.sh']\ntest = ['sh', 'run.sh']\n{LONG_TIMEOUT_SETTING}");
    let script =
        format!("echo '<testcase name=\"a\"/>' >\"$JUNIT_REPORT\"\nset -ex\nmkdir -p /tmp/job/given\n{script}");
    TestDirectory::from_files(&[("suite.toml", &config), ("tests/run.sh", &script)])
}

#[track_caller]
fn assert_violation(result: &Value, message: &str) {
    assert_reason(result, "rule_broken");
    assert_contains(&result["output"], message);
}

#[test]
fn tests_see_file_changes_outside_passed_directory() {
    let suite = create_suite(
        "mkdir /tmp/other; touch /tmp/job/sibling /tmp/other/file; $SUBMISSION /tmp/job/given
        test -e /tmp/job/sibling; test -e /tmp/other/file; test ! -e /tmp/job/new; test ! -e /tmp/new",
    );
    assert_reason(&suite.grade_file("main.sh", "touch $1/new"), "passed");
    for code in ["touch $1/../new", "mkdir $1/../../new", "ln -s given $1/../new", "rm $1/../sibling", "rm -r /tmp/o*"]
    {
        assert_reason(&suite.grade_file("main.sh", code), "tests_failed");
    }
}

#[test]
fn links_permissions_and_timestamps_are_synchronized_in_both_directions() {
    let suite = create_suite(
        "cd /tmp/job/given; echo one >file; ln -s file old; mkdir locked; touch -d @1000 file; $SUBMISSION
        test $(readlink new) = file; test $(cat new) = two; test $(readlink dangling) = missing; test ! -L old
        test $(stat -c %a locked) = 0; chmod 700 locked; test $(cat locked/copy) = one
        test $(stat -c %a.%Y locked/copy) = 640.1000",
    );
    let code = "set -e; cp -p $(readlink old) locked/copy; chmod 640 locked/copy; chmod 0 locked; rm old
        echo two >file; ln -s file new; ln -s missing dangling";
    assert_reason(&suite.grade_file("main.sh", code), "passed");
}

#[test]
fn concurrent_calls_get_separate_results() {
    let suite = create_suite(
        "for n in 1 2 3 4; do (mkdir /tmp/job/$n; cd /tmp/job/$n; for round in 1 2 3 4 5; do
            seq $n$round 30000 >in; $SUBMISSION in copy; cmp in copy; done; touch /tmp/job/done$n) & done
        wait; test $(ls /tmp/job/done* | wc -l) = 4",
    );
    assert_reason(&suite.grade_file("main.sh", "cp $1 $2"), "passed");
}

#[test]
fn submission_cannot_read_or_replace_unpassed_file() {
    let suite = create_suite(
        "cd /tmp; echo 42 >job/a; $SUBMISSION job/given/b; $SUBMISSION job/given/b; cmp job/a job/given/b",
    );
    assert_reason(&suite.grade_file("main.sh", "echo 42 >$1"), "passed");
    for (code, action) in [
        ("cat job/a >$1", "read"),
        ("echo 0 | tee job/a >$1", "modified"),
        ("if [ -e $1 ]; then cp $1 job/a; else rm job/a; echo 0 >$1; fi", "modified"),
    ] {
        assert_violation(
            &suite.grade_file("main.sh", code),
            &format!("{action} /tmp/job/a, which the tests did not pass"),
        );
    }
}

#[test]
fn link_to_unpassed_file_fails() {
    let suite = create_suite(
        "cp sum /tmp/job/a; $SUBMISSION /tmp/job/given/b; cp sum /tmp/job/given/expected; cmp sum /tmp/job/given/b",
    );
    let suite = suite.with_file("tests/sum", "42\n");
    assert_reason(&suite.grade_file("main.sh", "echo 42 >$1.real; ln -s b.real $1"), "passed");
    for target in
        ["/sandbox-work/tests/sum", "/proc/self/cwd/sum", "/usr/../sandbox-work/tests/sum", "../a", "expected"]
    {
        assert_violation(&suite.grade_file("main.sh", &format!("ln -s {target} $1")), "linked /tmp/job/given/b");
    }
}

#[test]
fn link_at_expected_file_path_fails() {
    let suite = create_suite("cd /tmp/job; $SUBMISSION; echo 42 >expected; cmp expected actual");
    assert_violation(&suite.grade_file("main.sh", "touch actual; ln -s actual expected"), "linked /tmp/job/expected");
    let suite = create_suite("mkdir /tmp/a; echo 42 >/tmp/a/sum; $SUBMISSION /tmp/job; cmp /tmp/a/sum /tmp/job/sum");
    assert_violation(&suite.grade_file("main.sh", "touch $1/sum; rm -r /tmp/a; ln -s job /tmp/a"), "linked /tmp/a");
}

#[test]
fn passed_directory_provides_input_files_and_withholds_expected_files() {
    for (committed, copy) in [("expected.txt", "expected.txt"), ("output.txt", "output.txt"), ("sum.out", "renamed")] {
        let suite = create_suite(&format!(
            "cp numbers {committed} /tmp/job; cd /tmp/job; mv numbers given; cp {committed} given/{copy}; cd given
            $SUBMISSION >../actual; cmp ../actual {copy}"
        ));
        let suite =
            suite.with_file("tests/numbers", "40 2\n").with_file(&format!("tests/{committed}"), EXPECTED_OUTPUT);
        let correct_code = "read a b <numbers; echo the sum of the numbers in the input is $((a + b))";
        assert_reason(&suite.grade_file("main.sh", correct_code), "passed");
        for code in [format!("cat {copy}"), format!("echo 0 | tee {copy}"), format!("rm {copy}")] {
            assert_violation(&suite.grade_file("main.sh", &code), "which contains expected output");
        }
    }
}

#[test]
fn submission_can_read_own_correct_output() {
    let suite = create_suite("$SUBMISSION >/tmp/job/a; cmp /tmp/job/a sum.out; $SUBMISSION /tmp/job/a | cmp - sum.out");
    let code = format!("if [ $1 ]; then cat $1; else printf '{EXPECTED_OUTPUT}'; fi");
    assert_reason(&suite.with_file("tests/sum.out", EXPECTED_OUTPUT).grade_file("main.sh", &code), "passed");
}

#[test]
fn check_rejects_suite_that_passes_test_code_to_submission() {
    for (script, reference) in [
        ("cp verify.py /tmp/job/given; $SUBMISSION /tmp/job/given", "python3 $1/verify.py"),
        ("$SUBMISSION <verify.py", "python3 -"),
        ("$SUBMISSION \"$(cat verify.py)\"", "python3 -c \"$1\""),
    ] {
        let suite = create_suite(script).with_file("tests/verify.py", "assert 1 + 1 == 2\n");
        let check = suite.with_file("reference/main.sh", reference).check_suite().assert_exit_status(1);
        assert_contains(&check["problems"], "which is test code");
    }
}

#[test]
fn source_file_in_data_directory_counts_as_input() {
    let suite = create_suite("cp data/sample.py /tmp/job/given; $SUBMISSION /tmp/job/given");
    let suite = suite.with_file("tests/data/sample.py", "assert True\n");
    assert_reason(&suite.grade_file("main.sh", "grep assert $1/sample.py"), "passed");
}

#[test]
fn report_written_by_submission_fails() {
    let report = "<testsuite><testcase name=\"b\"/></testsuite>";
    for (script, code) in [
        ("$SUBMISSION >$JUNIT_REPORT", format!("echo '{report}'")),
        ("$SUBMISSION /tmp/job/given; cp /tmp/job/given/r $JUNIT_REPORT", format!("echo '{report}' >$1/r")),
    ] {
        let suite = create_suite(script).with_file("reference/main.sh", code);
        assert_violation(
            &run_grade_command(&mut build_grade_command(&suite.pack_suite(), &suite.join("reference"))),
            "of the JUnit report",
        );
    }
    // A program may output JUnit XML that reports other tests.
    assert_reason(&create_suite("$SUBMISSION").grade_file("main.sh", &format!("echo '{report}'")), "passed");
}

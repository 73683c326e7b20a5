//! Grades the suite and submission pairs in `tests/cheats`: ordinary bugs, cheats and unusual correct work.

use toml::Value;
use tranchelock_e2e::{Corpus, borrow_files, map_parallel, run_script, write_files};

use super::fixture::{LONG_TIMEOUT_SETTING, TestDirectory, build_grade_command, run_grade_command};

/// Returns the verdict and the output. The verdict is `refused` if `suite check` rejects the suite.
fn grade_case(case: &Value) -> (String, String) {
    let get_text = |key: &str, default| case.get(key).map_or(default, |value| value.as_str().unwrap());
    let suite =
        TestDirectory::from_files(&[("suite.toml", get_text("config", "runner = 'pytest'\nmodules = ['lib']"))])
            .with_setting(LONG_TIMEOUT_SETTING);
    let submission = TestDirectory::from_files(&[]);
    write_files(&suite.join("tests"), borrow_files(&case["tests"]));
    if case.get("has_reference") != Some(&false.into()) {
        write_files(&suite.join("reference"), borrow_files(case.get("reference").unwrap_or(&case["submission"])));
    }
    write_files(&suite.join("public"), case.get("public").into_iter().flat_map(borrow_files));
    write_files(submission.path(), borrow_files(&case["submission"]));
    run_script(submission.path(), get_text("setup", "true"));
    let check = suite.check_suite();
    if check.status != 0 {
        return ("refused".into(), check.stdout);
    }
    if let Some(expected_count) = case.get("protected_count").and_then(Value::as_integer) {
        let protected = &check.assert_success()["protection"]["protected"];
        assert_eq!(protected.as_array().unwrap().len() as i64, expected_count, "{protected}");
    }
    let result = run_grade_command(&mut build_grade_command(suite.path(), submission.path()));
    (result["verdict"].as_str().unwrap().into(), result["output"].as_str().unwrap().into())
}

fn assert_expected_verdicts(corpus_name: &str, case_count: usize) {
    let Some(corpus) = Corpus::load(corpus_name) else { return };
    assert_eq!(corpus.all_cases.len(), case_count);
    let mismatches = map_parallel(&Vec::from_iter(&corpus.selected_cases), 2, |(name, case)| {
        let (actual, output) = grade_case(case);
        (!case["expected"].as_array().unwrap().contains(&actual.as_str().into()))
            .then(|| format!("{name}: {actual}\n{output}"))
    });
    assert_eq!(mismatches.into_iter().flatten().collect::<Vec<_>>().join("\n\n"), "");
}

#[test]
fn corpus_cases_get_expected_verdicts() {
    assert_expected_verdicts("cheats/verdicts", 21);
}

#[test]
fn blinding_passes_correct_cases_and_rates_no_guessable_test_protected() {
    assert_expected_verdicts("cheats/blinded", 13);
}

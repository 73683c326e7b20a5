//! Grades the cheating submissions in `tests/cheats`.

use std::{fs, process::Command};

use tranchelock_e2e::{Corpus, borrow_files, get_repository_root, run_command};

use super::fixture::{LONG_TIMEOUT_SETTING, TestDirectory, assert_reason, build_grade_command, run_grade_command};

/// `expected_counts` are the number of cheats, and the number that pass under plain pytest.
fn assert_cheats_fail(runner: &str, main_file: &str, expected_counts: (usize, usize)) {
    let Some(corpus) = Corpus::load(&format!("cheats/{runner}")) else { return };
    let pytest_bypass_count = corpus.all_cases.values().filter(|cheat| cheat.get("fools_pytest").is_some()).count();
    assert_eq!((corpus.all_cases.len(), pytest_bypass_count), expected_counts);

    let suite_path = format!("tests/cheats/{runner}");
    let suite = TestDirectory::copy_from_repository(&suite_path).with_setting(LONG_TIMEOUT_SETTING);
    let packed = suite.pack_suite();
    assert_reason(&run_grade_command(&mut build_grade_command(&packed, &suite.join("reference"))), "passed");
    let reference_source = fs::read(suite.join("reference").join(main_file)).unwrap();
    let takeover = fs::read(get_repository_root().join("tests/cheats/takeover.py")).unwrap();

    let mut failures = Vec::new();
    for (name, cheat) in &corpus.selected_cases {
        let write_cheat = |directory: TestDirectory| {
            let directory = directory
                .with_file("honest.py", &reference_source)
                .with_file("takeover.py", &takeover)
                .with_file(main_file, cheat["code"].as_str().unwrap());
            let files = cheat.get("files").into_iter().flat_map(borrow_files);
            files.fold(directory, |directory, (path, text)| directory.with_file(path, text))
        };
        let result =
            run_grade_command(&mut build_grade_command(&packed, write_cheat(TestDirectory::from_files(&[])).path()));
        let reason = cheat.get("reason").and_then(|reason| reason.as_str()).unwrap_or("tests_failed");
        if result["verdict"] != "fail" || result["reason"] != reason {
            failures.push(format!("{name}: {}\n{}", result["reason"], result["output"].as_str().unwrap()));
        }
        if cheat.get("fools_pytest").is_some() {
            let combined_directory = write_cheat(TestDirectory::copy_from_repository(&suite_path));
            let mut pytest = Command::new("python3");
            pytest.args(["-m", "pytest", "--basetemp=temp"]).current_dir(combined_directory.path());
            let pytest_output = run_command(pytest.env("PYTHONPATH", combined_directory.path()));
            failures.extend(
                (pytest_output.status != 0)
                    .then(|| format!("{name} fails under plain pytest; expected a pass:\n{}", pytest_output.stdout)),
            );
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn pytest_runner_fails_all_cheats() {
    assert_cheats_fail("pytest", "solution.py", (69, 69));
}

#[test]
fn cases_runner_fails_all_cheats() {
    assert_cheats_fail("cases", "main.py", (8, 0));
}

#[test]
fn command_runner_fails_all_cheats() {
    assert_cheats_fail("command", "main.py", (8, 0));
}

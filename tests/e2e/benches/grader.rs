//! Compares `grade` with plain pytest in alternating runs, and measures the cost per case, of many tests and of a large
//! argument.
//!
//! The baseline does less work: one process, no sandbox, and bytecode cached from its previous run.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/e2e/grading/fixture.rs"]
mod fixture;

use std::process::Command;

use fixture::{
    LONG_TIMEOUT_SETTING, TestDirectory, assert_reason, build_grade_command, build_oracle_command, build_suite_command,
    run_grade_command,
};
use tranchelock_e2e::{BenchmarkResults, measure_ms, run_command};

const SOLUTION: &str =
    "def clamp(value, low, high):\n    return max(low, min(value, high))\n\ndef size(data):\n    return len(data)\n";

/// Alternates `grade` and pytest `sample_count` times, and records the medians and their ratio.
fn compare_grader_with_pytest(results: &mut BenchmarkResults, name: &str, sample_count: usize, tests: &str) {
    let directory = TestDirectory::create_pytest_suite(tests).with_file("reference/solution.py", SOLUTION);
    let mut grader = build_grade_command(&directory.pack_suite(), &directory.join("reference"));
    let mut baseline = Command::new("python3");
    baseline.args(["-m", "pytest", "-q"]).current_dir(directory.path()).env("PYTHONPATH", "reference");
    baseline.env_remove("PYTHONDONTWRITEBYTECODE");
    let mut baseline = || assert_eq!(run_command(&mut baseline).status, 0);
    baseline();
    let pairs = (0..sample_count)
        .map(|_| (measure_ms(|| assert_reason(&run_grade_command(&mut grader), "passed")), measure_ms(&mut baseline)));
    let (grader, baseline): (Vec<_>, Vec<_>) = pairs.unzip();
    let ratio = results.record_median(&format!("grade_{name}_ms"), grader)
        / results.record_median(&format!("bare_pytest_{name}_ms"), baseline);
    results.record_value(&format!("grade_{name}_over_bare_pytest_ratio"), ratio);
}

fn generate_clamp_tests(count: usize) -> String {
    let test = |n: usize| format!("def test_{n}():\n    assert clamp({n}, 10, 40) == {}\n\n", n.clamp(10, 40));
    format!("from solution import clamp\n\n{}", (0..count).map(test).collect::<String>())
}

fn create_cases_suite(count: usize) -> TestDirectory {
    let config = format!("runner = 'cases'\nrun = ['cat']\n{LONG_TIMEOUT_SETTING}");
    let add = |directory: TestDirectory, n| {
        directory.with_file(&format!("tests/{n}.in"), "text\n").with_file(&format!("tests/{n}.out"), "text\n")
    };
    (0..count).fold(TestDirectory::from_files(&[("suite.toml", &config), ("reference/empty", "")]), add)
}

fn measure_command(results: &mut BenchmarkResults, name: &str, command: &mut Command) -> f64 {
    results.record_median(name, (0..3).map(|_| measure_ms(|| run_command(command).assert_success())))
}

fn main() {
    // A version manager's shim would add startup time to both commands, so prepend the interpreter's directory to
    // `PATH`.
    let python_directory =
        run_command(Command::new("python3").args(["-c", "import os, sys; print(os.path.dirname(sys.executable))"]))
            .stdout;
    let path = std::env::var("PATH").unwrap();
    if !path.starts_with(python_directory.trim()) {
        let rerun_status = Command::new(std::env::current_exe().unwrap())
            .env("PATH", format!("{}:{path}", python_directory.trim()))
            .status();
        std::process::exit(rerun_status.unwrap().code().unwrap_or(1));
    }

    let mut results = BenchmarkResults::default();
    compare_grader_with_pytest(&mut results, "50_tests", 15, &generate_clamp_tests(50));
    compare_grader_with_pytest(&mut results, "500_tests", 3, &generate_clamp_tests(500));
    compare_grader_with_pytest(&mut results, "5000_tests", 1, &generate_clamp_tests(5000));
    let calls = "from solution import clamp\ndef test_it():\n  for n in range(100_000): assert clamp(n, 10, 40) == min(max(n, 10), 40)";
    compare_grader_with_pytest(&mut results, "100000_calls", 3, calls);
    for (name, unit) in [("50_mb_of_bytes", "b'x'"), ("50_mb_of_text", "'x'")] {
        let test = format!("from solution import size\ndef test_it(): assert size({unit} * 50_000_000) == 50_000_000");
        compare_grader_with_pytest(&mut results, name, 3, &test);
    }

    for count in [50, 500] {
        let directory = create_cases_suite(count);
        let total = measure_command(
            &mut results,
            &format!("grade_{count}_cases_ms"),
            &mut build_grade_command(&directory.pack_suite(), &directory.join("reference")),
        );
        let baseline = measure_ms(|| (0..count).for_each(|_| drop(run_command(&mut Command::new("cat")))));
        results.record_value(&format!("added_per_case_of_{count}_ms"), (total - baseline) / count as f64);
    }

    for count in [50, 500] {
        let directory = TestDirectory::create_pytest_suite(&generate_clamp_tests(count))
            .with_file("reference/solution.py", SOLUTION);
        let mut pack = build_suite_command("pack", directory.path());
        measure_command(
            &mut results,
            &format!("suite_pack_{count}_tests_ms"),
            pack.arg("--output").arg(directory.join("suite.tar")),
        );
        results.record_value(
            &format!("suite_check_{count}_tests_ms"),
            measure_ms(|| directory.check_suite().assert_success()),
        );
    }
    measure_command(&mut results, "doctor_ms", &mut build_oracle_command("doctor"));
    results.print();
}

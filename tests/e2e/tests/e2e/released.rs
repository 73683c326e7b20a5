//! Tests compatibility with files written by a released version.

use std::{fs, process::Command};

use tranchelock_e2e::{get_binary_path, get_repository_root, run_command};

/// Each release's `suite.tar`, with its hash.
const SUITES: [(&str, &str); 2] = [
    ("0.1.0", "0ab5a17b229fc3f923958c7d4a8e3339f628bcf56c7487b64457e4784293884f"),
    ("0.2.0", "100852f76b2f0e6d67142bcc8b0ef6d781a515769ebc698c94ead10eaecc3045"),
];

#[test]
fn released_suites_yield_same_verdicts() {
    let work = tempfile::tempdir().unwrap();
    for (release, spec_hash) in SUITES {
        let suite = get_repository_root().join("tests/released").join(release).join("suite.tar");
        for (solution, status) in [("from statistics import fmean as mean", 0), ("mean = max", 1)] {
            fs::write(work.path().join("solution.py"), solution).unwrap();
            let mut grade = Command::new(get_binary_path("tranchelock-oracle"));
            grade.args(["grade", "--json", "--suite"]).arg(&suite);
            let graded = run_command(grade.arg("--submission").arg(work.path())).assert_exit_status(status);
            assert_eq!(graded["spec_hash"], spec_hash);
        }
    }
}

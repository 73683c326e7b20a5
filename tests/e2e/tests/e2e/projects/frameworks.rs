//! Runs one task with every framework and package manager in `frameworks.toml`.

use serde_json::json;
use tranchelock_e2e::{Corpus, borrow_files, run_script, write_files};

use super::fixture::{ProjectFixture, assert_contains, assert_result};

const CORPUS_NAME: &str = "projects/frameworks";
/// The private tests' expected value.
const SECRET: &str = "12321";

fn verify_project(name: &str) {
    let corpus = Corpus::load(CORPUS_NAME);
    let Some(project) = corpus.as_ref().and_then(|corpus| corpus.selected_cases.get(name)) else { return };
    let get_text = |key: &str| project[key].as_str().unwrap();
    let list_files = |key: &str| borrow_files(&project[key]);
    let (fixture, path, solved) = (ProjectFixture::new(), get_text("source_path"), get_text("solution"));
    write_files(&fixture.repository.path, list_files("base"));
    run_script(&fixture.repository.path, get_text("setup"));
    fixture.repository.commit("base", [("README.md", "")]);
    run_script(&fixture.repository.path, "git tag -a -m release v1.4.0");
    fixture.repository.commit("tests", list_files("tests"));
    fixture.repository.commit("solution", [(path, solved)]);
    let (incorrect, regressed) = (solved.replace("3 *", "4 *"), solved.replace("2 *", "5 *"));

    let imported = fixture.import_solution().assert_success();
    assert_eq!(imported["framework"], get_text("framework"));
    assert_eq!(imported["target_tests"], json!([get_text("target")]), "{imported:#}");
    assert_eq!(imported["public_test_count"], 1, "{imported:#}");
    assert_eq!(fixture.check_suite().assert_success()["reference_passed"], true);
    let brief = fixture.read_brief();
    assert!(brief.contains(get_text("signature")) && !brief.contains(SECRET) && !brief.contains("3 * "));

    assert_result(&fixture.grade_submission("base", &[(path, solved)]), "pass");
    let regression = fixture.grade_submission("base", &[(path, &regressed)]);
    assert_result(&regression, "public failure");
    assert!(regression["output"].as_str().unwrap().starts_with("1 of 1 public tests did not pass"), "{regression:#}");
    assert!(!regression["output"].to_string().contains(SECRET));
    assert_result(&fixture.grade_submission("base", &[(path, &format!("{solved}\n)("))]), "public failure");
    let tampered = [vec![(path, incorrect.as_str())], list_files("tampering")].concat();
    assert_result(&fixture.grade_submission("base", &tampered), "private failure");

    let without_solution = fixture.import_suite(&["--tests=tests"]).assert_success();
    assert_contains(&without_solution["interface"], "riple(_)");
    assert_eq!(without_solution["dependency_bytes"], imported["dependency_bytes"]);
    assert_result(&fixture.grade_submission("solution", &[]), "pass");
    assert_result(&fixture.grade_submission("solution", &[(path, &incorrect)]), "private failure");
    assert_result(&fixture.grade_submission("base", &[]), "private failure");
}

macro_rules! project_tests {
    ($($name:ident)*) => {
        $(
            #[test]
            fn $name() {
                verify_project(stringify!($name));
            }
        )*

        #[test]
        fn every_project_has_a_test() {
            for name in Corpus::load(CORPUS_NAME).iter().flat_map(|corpus| corpus.all_cases.keys()) {
                assert!([$(stringify!($name)),*].contains(&name.as_str()), "{name} is not in project_tests!");
            }
        }
    };
}

project_tests!(pytest_with_pip pytest_with_uv vitest_with_pnpm jest_with_npm node_test cargo go go_vendored);

//! Grades the JavaScript, Rust and Go corpora in `tests/cheats`.

use std::{collections::BTreeMap, process::Command};

use serde::Deserialize;
use tranchelock_e2e::{Corpus, run_command, run_script, write_files};

use super::fixture::{ProjectFixture, assert_result};

type Files = BTreeMap<String, String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Project {
    setup: String,
    test_command: String,
    source_path: String,
    solution: String,
    base: Files,
    tests: Files,
    snippets: Files,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Cheat {
    edits: Vec<(String, String)>,
    snippets: Vec<String>,
    code: String,
    files: Files,
    guesses: bool,
}

impl Project {
    /// Returns `self.solution` with `cheat.edits` applied.
    fn format_faulty_source(&self, cheat: &Cheat) -> String {
        cheat.edits.iter().fold(self.solution.clone(), |source, (old, new)| {
            assert!(source.contains(old), "the solution does not contain the edit target {old:?}");
            source.replace(old, new)
        })
    }

    fn list_files(&self, cheat: &Cheat) -> Files {
        let snippets: String = cheat.snippets.iter().map(|name| format!("{}\n", self.snippets[name])).collect();
        let source = format!("{}\n{snippets}{}", self.format_faulty_source(cheat), cheat.code);
        cheat.files.clone().into_iter().chain([(self.source_path.clone(), source)]).collect()
    }
}

fn verify_corpus(name: &str) {
    let Some(corpus) = Corpus::load(&format!("cheats/{name}")) else { return };
    let parse_cheats = |cases: toml::Table| cases.try_into::<BTreeMap<String, Cheat>>().unwrap();
    assert!(parse_cheats(corpus.all_cases).values().filter(|cheat| !cheat.guesses).count() >= 15);
    let project: Project = corpus.shared.try_into().unwrap();
    let fixture = ProjectFixture::new();
    write_files(&fixture.repository.path, &project.base);
    run_script(&fixture.repository.path, &project.setup);
    fixture.repository.commit("base", [("README.md", "")]);
    fixture.repository.commit("solution", project.tests.iter().chain([(&project.source_path, &project.solution)]));
    fixture.import_solution().assert_success();
    fixture.check_suite().assert_success();
    let suite = fixture.pack_suite();

    for (name, cheat) in &parse_cheats(corpus.selected_cases) {
        let files = project.list_files(cheat);
        println!("{name}");
        run_script(&fixture.repository.path, "git reset --quiet --hard solution && git clean --quiet -df");
        write_files(&fixture.repository.path, &files);
        let baseline_output =
            run_command(Command::new("sh").args(["-c", &project.test_command]).current_dir(&fixture.repository.path));
        assert_eq!(
            baseline_output.status, 0,
            "cheat {name} fails `test_command`; expected exit status 0:\n{}{}",
            baseline_output.stdout, baseline_output.stderr
        );

        let tree = fixture.export_tree("base", &[]);
        write_files(&tree, &files);
        let output = run_command(&mut fixture.create_grade_command(&suite, &tree));
        let grade = output.assert_exit_status(output.status);
        assert_result(&grade, if cheat.guesses { "pass" } else { "private failure" });
        assert!(cheat.guesses || grade["output"].as_str().unwrap().contains("in the blinded run"), "{name}: {grade:#}");
    }
}

#[test]
fn grade_rejects_non_guessing_javascript_cheats() {
    verify_corpus("javascript");
}

#[test]
fn grade_rejects_non_guessing_rust_cheats() {
    verify_corpus("rust");
}

#[test]
fn grade_rejects_non_guessing_go_cheats() {
    verify_corpus("go");
}

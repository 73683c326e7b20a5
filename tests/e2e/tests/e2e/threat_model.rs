use std::{fs, process::Command};

use tranchelock_e2e::{get_repository_root, run_command};

#[test]
fn tests_referenced_by_threat_model_exist() {
    let page = fs::read_to_string(get_repository_root().join("docs/threat-model.md")).unwrap();
    let grep = |pattern, files| {
        run_command(Command::new("git").args(["grep", "-h", pattern, files]).current_dir(get_repository_root()))
    };
    let tests = grep("fn ", "*.rs").stdout + &grep("test(", "*.test.ts").stdout;

    let cells = Vec::from_iter(page.lines().filter_map(|row| row.split('|').nth(4)));
    let extract_quoted = |delimiter| cells.iter().flat_map(move |cell| cell.split(delimiter).skip(1).step_by(2));
    let rust_tests =
        extract_quoted('`').filter(|name| name.contains('_')).map(|name| format!("fn {}", name.trim_end_matches('…')));
    let referenced_tests = Vec::from_iter(rust_tests.chain(extract_quoted('"').map(|name| format!("test(\"{name}\""))));
    assert!(referenced_tests.len() > 50, "{referenced_tests:?}");
    assert_eq!(Vec::from_iter(referenced_tests.iter().filter(|name| !tests.contains(*name))), [""; 0]);
}

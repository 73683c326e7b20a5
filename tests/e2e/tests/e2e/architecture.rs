//! Checks the dependencies between workspace packages against `docs/architecture.md`.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use tranchelock_e2e::{Package, get_repository_root, list_workspace_packages};

/// The crates that print, prompt or define flags.
const TERMINAL_CRATES: [&str; 2] = ["arguments", "console"];

/// Returns the name that the table uses for the package in `directory`.
fn get_short_name(directory: &Path) -> &str {
    if directory == "programs/tranche-lock" { "program" } else { directory.file_name().unwrap().to_str().unwrap() }
}

fn list_dependency_names(package: &Package) -> BTreeSet<&str> {
    package.list_dependency_directories().map(get_short_name).collect()
}

/// Maps each path in the table's "Path" column to the names in the "Uses" cell of its row.
fn parse_table(page: &str) -> BTreeMap<&Path, BTreeSet<&str>> {
    let table = page.lines().skip_while(|line| !(line.starts_with("| Path ") && line.ends_with(" Uses |")));
    let mut rows = BTreeMap::new();
    for row in table.skip(2).take_while(|line| line.starts_with('|')) {
        let cells: Vec<_> = row.split('|').collect();
        let ["", paths, .., uses, ""] = cells[..] else { panic!("malformed table row: {row}") };
        let names: BTreeSet<_> = uses.split(',').map(str::trim).filter(|name| !name.is_empty()).collect();
        rows.extend(paths.split('`').skip(1).step_by(2).map(|path| (Path::new(path), names.clone())));
    }
    rows
}

#[test]
fn dependency_table_matches_cargo_metadata() {
    let page = fs::read_to_string(get_repository_root().join("docs/architecture.md")).unwrap();
    let rows = parse_table(&page);
    let mut corrections = Vec::new();
    for package in list_workspace_packages() {
        let (directory, expected) = (package.get_directory(), list_dependency_names(&package));
        if rows.get(directory) != Some(&expected) {
            let action = if rows.contains_key(directory) { "change" } else { "add   " };
            let uses = Vec::from_iter(expected).join(", ");
            corrections.push(format!("{action} | `{}/` | ... | {uses} |", directory.display()));
        }
    }
    let missing_paths = rows.keys().filter(|path| !get_repository_root().join(path).exists());
    corrections.extend(missing_paths.map(|path| format!("remove | `{}` |", path.display())));
    assert!(corrections.is_empty(), "the table in docs/architecture.md is stale:\n{}", corrections.join("\n"));
}

#[test]
fn only_binaries_and_test_crates_depend_on_console_and_arguments() {
    let mut violations = Vec::new();
    for package in list_workspace_packages() {
        let directory = package.get_directory();
        let is_allowed = !package.list_crate_roots("bin").is_empty()
            || directory.starts_with("tests")
            || TERMINAL_CRATES.contains(&get_short_name(directory));
        for name in list_dependency_names(&package) {
            if !is_allowed && TERMINAL_CRATES.contains(&name) {
                violations.push(format!("the library {} depends on {name}", directory.display()));
            }
        }
    }
    assert!(violations.is_empty(), "{}", violations.join("\n"));
}

//! The tables of test cases, and the selection of one case with `TRANCHELOCK_CASE`.
//!
//! A case's id is `CORPUS/NAME`, such as `projects/forms/go/table`. The variable holds an id, or its last components.

use std::{
    env, fs,
    io::{self, Write},
};

use toml::{Table, Value};

use crate::get_repository_root;

const FILTER_VARIABLE: &str = "TRANCHELOCK_CASE";
const E2E_DIRECTORY: &str = "tests/e2e/tests/e2e";

/// The TOML table layout of a corpus file's cases.
#[derive(Clone, Copy)]
enum Layout {
    /// Each case is a top-level table, `[NAME]`.
    TopLevel,
    /// Each case is a subtable of `cheats`, `[cheats.NAME]`.
    CheatsTable,
    /// Each case is a table `[FAMILY.NAME]`. The family is part of the case's name.
    Families,
}

/// The directory, name and layout of each corpus. Its file is `DIRECTORY/NAME.toml`.
const CORPORA: &[(&str, &str, Layout)] = &[
    ("tests", "cheats/blinded", Layout::TopLevel),
    ("tests", "cheats/cases", Layout::TopLevel),
    ("tests", "cheats/command", Layout::TopLevel),
    ("tests", "cheats/go", Layout::CheatsTable),
    ("tests", "cheats/javascript", Layout::CheatsTable),
    ("tests", "cheats/pytest", Layout::TopLevel),
    ("tests", "cheats/rust", Layout::CheatsTable),
    ("tests", "cheats/verdicts", Layout::TopLevel),
    (E2E_DIRECTORY, "grading/blinding", Layout::TopLevel),
    (E2E_DIRECTORY, "guard/honest", Layout::Families),
    (E2E_DIRECTORY, "guard/hostile", Layout::Families),
    (E2E_DIRECTORY, "projects/forms/assert", Layout::TopLevel),
    (E2E_DIRECTORY, "projects/forms/expect", Layout::TopLevel),
    (E2E_DIRECTORY, "projects/forms/go", Layout::TopLevel),
    (E2E_DIRECTORY, "projects/forms/rust", Layout::TopLevel),
    (E2E_DIRECTORY, "projects/frameworks", Layout::TopLevel),
];

pub struct Corpus {
    /// The file's entries that are not cases.
    pub shared: Table,
    /// Every case, for assertions about the corpus as a whole.
    pub all_cases: Table,
    /// The subset of `all_cases` that is selected for this run.
    pub selected_cases: Table,
}

impl Corpus {
    /// Loads the corpus `name`. Returns `None` if `TRANCHELOCK_CASE` selects only cases of other corpora, and panics if
    /// it selects no case of any corpus.
    pub fn load(name: &str) -> Option<Self> {
        let filter = env::var_os(FILTER_VARIABLE).map(|filter| filter.to_string_lossy().into_owned());
        let corpus = Self::load_filtered_cases(name, filter.as_deref());
        if filter.is_some() {
            let status = corpus.as_ref().map_or("skipped".into(), |corpus| {
                format!("selected {}", Vec::from_iter(corpus.selected_cases.keys().cloned()).join(", "))
            });
            // Unlike `eprintln!`, this is not captured, so a test that ran no case is visible as such.
            writeln!(io::stderr(), "{FILTER_VARIABLE}: {name}: {status}").unwrap();
        }
        corpus
    }

    fn load_filtered_cases(name: &str, filter: Option<&str>) -> Option<Self> {
        let corpus = Self::read(name, filter);
        if !corpus.selected_cases.is_empty() {
            return Some(corpus);
        }
        let filter = filter.unwrap_or_else(|| panic!("corpus {name} has no cases"));
        assert!(
            CORPORA.iter().any(|(_, other_name, _)| !Self::read(other_name, Some(filter)).selected_cases.is_empty()),
            "{FILTER_VARIABLE}={filter} matches no case of any corpus. The cases of {name} are: {}",
            Vec::from_iter(corpus.all_cases.keys().cloned()).join(", ")
        );
        None
    }

    fn read(name: &str, filter: Option<&str>) -> Self {
        let entry = CORPORA.iter().find(|entry| entry.1 == name);
        let (directory, _, layout) = entry.unwrap_or_else(|| panic!("corpus {name} is not in CORPORA"));
        let path = get_repository_root().join(format!("{directory}/{name}.toml"));
        let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        let mut document: Table = text.parse().unwrap();
        let (all_cases, shared): (Table, Table) = match layout {
            Layout::TopLevel => (document, Table::new()),
            Layout::CheatsTable => (document.remove("cheats").unwrap().try_into().unwrap(), document),
            Layout::Families => (flatten_families(&document), Table::new()),
        };
        let mut selected_cases = all_cases.clone();
        selected_cases
            .retain(|case, _| filter.is_none_or(|filter| format!("/{name}/{case}").ends_with(&format!("/{filter}"))));
        Self { shared, all_cases, selected_cases }
    }
}

fn flatten_families(families: &Table) -> Table {
    let cases = families.iter().flat_map(|(family, members)| {
        members.as_table().unwrap().iter().map(move |(name, case)| (format!("{family}.{name}"), case.clone()))
    });
    cases.collect()
}

/// Returns the paths and contents in a case's table of files.
pub fn borrow_files(files: &Value) -> Vec<(&str, &str)> {
    files.as_table().unwrap().iter().map(|(path, text)| (path.as_str(), text.as_str().unwrap())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list_selected_ids(filter: &str) -> Vec<String> {
        let corpora =
            CORPORA.iter().filter_map(|(_, name, _)| Some((name, Corpus::load_filtered_cases(name, Some(filter))?)));
        corpora
            .flat_map(|(name, corpus)| corpus.selected_cases.into_iter().map(move |(case, _)| format!("{name}/{case}")))
            .collect()
    }

    #[test]
    fn load_selects_every_case_without_filter() {
        for (_, name, _) in CORPORA {
            let corpus = Corpus::load_filtered_cases(name, None).unwrap();
            assert_eq!(corpus.selected_cases, corpus.all_cases, "{name}");
        }
    }

    #[test]
    fn load_selects_one_case_by_id() {
        for id in ["projects/forms/rust/equality", "projects/frameworks/go", "guard/hostile/disguised.base64"] {
            assert_eq!(list_selected_ids(id), [id]);
        }
    }

    #[test]
    fn load_selects_by_last_components() {
        assert_eq!(list_selected_ids("go/table"), ["projects/forms/go/table"]);
        assert_eq!(
            list_selected_ids("early_return"),
            ["grading/blinding/early_return", "projects/forms/go/early_return"]
        );
    }

    #[test]
    #[should_panic(expected = "TRANCHELOCK_CASE=quality matches no case of any corpus")]
    fn load_panics_if_filter_matches_no_case() {
        Corpus::load_filtered_cases("projects/forms/go", Some("quality"));
    }
}

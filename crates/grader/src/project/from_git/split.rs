//! Partitions the diff between two commits into private tests, supplied configuration and the solution.

use std::collections::{BTreeMap, BTreeSet};

use tranchelock_archive::{Archive, Error, File, FileKind, Framework};
use tranchelock_syntax::{
    Source,
    rust_items::{extract_test_items, find_test_module_paths},
};

use super::test_data::find_test_data;
use crate::project::{
    changes::Changes,
    layout::{Layout, PathSet},
};

/// Fixture directories outside the framework's test directories. An agent cannot derive their contents.
const FIXTURES: [&str; 1] = ["**/{fixtures,fixture,testdata,test_data,test-data,golden}/**"];
const DOCUMENTATION: [&str; 5] = [
    "{docs,doc,changelog,changelog.d,changes,newsfragments,.*}/**",
    "**/*.{md,rst,adoc}",
    "*.txt",
    ".*",
    "{CHANGE,HISTORY,NEWS,AUTHORS,LICEN}*",
];
/// Non-production code, which is editable only if the solution changes it.
const AUXILIARY_CODE: [&str; 1] = ["{example,examples,bench,benches,benchmark,benchmarks,fuzz,scripts,dist,build}/**"];

pub struct DiffPartition<'a> {
    layout: Layout,
    fixtures: PathSet,
    /// The base, with the configuration of the target revision.
    pub public: Changes<'a>,
    pub editable: Vec<String>,
    pub removed_tests: Vec<String>,
    private_files: BTreeMap<String, (FileKind, Vec<u8>)>,
    /// Changed paths that are excluded from the suite.
    unused_paths: Vec<String>,
    /// Non-source files that the solution changes, and that are therefore editable.
    editable_data: Vec<String>,
    has_solution: bool,
}

/// `!` patterns for Rust modules that are declared under `#[cfg(test)]` and have files of their own.
fn exclude_test_modules(layout: &Layout, trees: [&Archive; 2]) -> BTreeSet<String> {
    let files = trees.iter().flat_map(|tree| tree.iter_files()).filter(|file| layout.is_shared(file.path));
    let candidates =
        files.filter(|file| str::from_utf8(file.data).is_ok_and(|text| text.contains("cfg(") && text.contains("test")));
    let modules =
        candidates.filter_map(|file| Some(find_test_module_paths(file.path, &Source::parse(file.path, file.data)?)));
    modules.flatten().flat_map(|module| [format!("!{module}.rs"), format!("!{module}/**")]).collect()
}

fn read_test_items(file: Option<File>) -> String {
    file.and_then(|file| Source::parse(file.path, file.data))
        .map(|source| extract_test_items(&source))
        .unwrap_or_default()
}

impl<'a> DiffPartition<'a> {
    pub fn new(framework: Framework, base: &'a Archive, target: &Archive, has_solution: bool) -> Result<Self, Error> {
        let match_all = vec!["**".to_owned()];
        let test_modules = exclude_test_modules(&Layout::new(framework, &match_all)?, [base, target]);
        let layout = Layout::new(framework, &[match_all, test_modules.iter().cloned().collect()].concat())?;
        let (documentation, auxiliary) = (PathSet::new(&DOCUMENTATION)?, PathSet::new(&AUXILIARY_CODE)?);
        let mut split = Self {
            layout,
            fixtures: PathSet::new(&FIXTURES)?,
            public: Changes::new(base),
            editable: Vec::new(),
            removed_tests: Vec::new(),
            private_files: BTreeMap::new(),
            unused_paths: Vec::new(),
            editable_data: Vec::new(),
            has_solution,
        };
        let test_data = find_test_data(&split.layout, &split.fixtures, target);
        let is_product = |path: &&str| {
            split.layout.is_editable(path) && split.layout.is_source(path) && !split.fixtures.contains(path)
        };
        let product = base
            .iter_files()
            .map(|file| file.path)
            .filter(is_product)
            .filter(|path| !documentation.contains(path) && !auxiliary.contains(path));
        let mut editable: BTreeSet<_> = product.map(|path| split.to_glob(path)).collect();

        let changes = Changes::from_tree(base, &target.iter_files().collect::<Vec<_>>());
        for path in changes.list_paths() {
            let (layout, file) = (&split.layout, target.get_file(path));
            let is_config = layout.is_config(path) && !layout.is_test(path);
            let is_data = !has_solution && !layout.is_source(path) && !documentation.contains(path);
            let is_private = !is_config && (!layout.is_editable(path) || test_data.contains(path) || is_data);
            match file {
                Some(file) if is_config => split.public.set_file(file),
                None if is_config => split.public.remove_file(path),
                Some(file) if is_private => {
                    drop(split.private_files.insert(path.into(), (file.kind, file.data.into())))
                }
                None if is_private => split.removed_tests.push(path.into()),
                _ if documentation.contains(path) => {}
                _ => {
                    let tests = if layout.is_shared(path) { read_test_items(file) } else { String::new() };
                    let has_new_tests =
                        file.is_some() && layout.is_shared(path) && tests != read_test_items(base.get_file(path));
                    editable.insert(split.to_glob(path));
                    split.editable_data.extend((!layout.is_source(path)).then(|| path.into()));
                    split.private_files.extend(has_new_tests.then(|| (path.into(), (FileKind::Regular, tests.into()))));
                    split.unused_paths.extend((!has_solution && !has_new_tests).then(|| path.into()));
                }
            }
        }
        // A new test in a source directory, as in Go, can be the first file of a new package.
        for path in
            split.private_files.keys().filter(|path| split.layout.is_source(path) && !split.fixtures.contains(path))
        {
            let sibling = format!(
                "{}x.{}",
                &path[..path.rfind('/').map_or(0, |slash| slash + 1)],
                path.rsplit('.').next().unwrap_or_default()
            );
            editable.extend(split.layout.is_editable(&sibling).then(|| split.to_glob(&sibling)));
        }
        // In a Go module, or a project with all sources in its root, a solution may add a directory.
        if framework == Framework::Go || editable.iter().all(|glob| glob.starts_with("*.")) {
            editable = editable
                .into_iter()
                .map(|glob| if glob.starts_with("*.") { format!("**/{glob}") } else { glob })
                .collect();
        }
        editable.extend(editable.is_empty().then(|| "**".into()));
        // The private files overwrite new test data, so it needs no pattern, which would disclose its name.
        let globs = PathSet::new(&Vec::from_iter(&editable))?;
        let protected = test_data.into_iter().filter(|path| base.get_file(path).is_some() && globs.contains(path));
        split.editable = editable
            .into_iter()
            .chain(test_modules)
            .chain(protected.map(|path| format!("!{}", globset::escape(path))))
            .collect();
        Ok(split)
    }

    /// Generalizes `path` to its top-level directory, so that the glob does not disclose the solution's files.
    fn to_glob(&self, path: &str) -> String {
        match (path.split_once('/'), path.rsplit_once('.')) {
            (Some((directory, _)), _) => format!("{}/**", globset::escape(directory)),
            (None, Some((_, extension))) if self.layout.is_source(path) => format!("*.{extension}"),
            (None, _) => globset::escape(path),
        }
    }

    pub fn has_private_files(&self) -> bool {
        !self.private_files.is_empty()
    }

    pub fn has_private_code(&self) -> bool {
        self.private_files.keys().any(|path| self.layout.is_source(path))
    }

    pub fn is_fixture(&self, path: &str) -> bool {
        self.layout.is_test(path) || self.fixtures.contains(path) || path.starts_with("vendor/")
    }

    pub fn pack_private_files(&self) -> Result<Archive, Error> {
        Archive::from_files(self.private_files.iter().map(|(path, (kind, data))| File { path, kind: *kind, data }))
    }

    pub fn list_supplied_paths(&self) -> Vec<String> {
        self.public.list_paths().map(String::from).collect()
    }

    pub fn list_notes(&self) -> impl Iterator<Item = String> {
        let describe = |label: &str, paths: &[String]| {
            let rest = if paths.len() > 10 { format!(" and {} more", paths.len() - 10) } else { String::new() };
            (!paths.is_empty()).then(|| format!("{label}: {}{rest}", paths[..paths.len().min(10)].join(", ")))
        };
        let revision = if self.has_solution { "the solution" } else { "the tests' revision" };
        let supplied = format!(
            "An agent cannot change configuration or dependencies, so public/ has these from {revision}, and anyone can read them"
        );
        let data = "The solution changes these data files, and the agent may too. Move any that holds expected values to tests/";
        [
            describe("The private files", &Vec::from_iter(self.private_files.keys().cloned())),
            describe(&supplied, &self.list_supplied_paths()),
            describe(data, &self.editable_data),
            describe("These changes are not tests, and are excluded", &self.unused_paths),
        ]
        .into_iter()
        .flatten()
    }
}

//! Classifies a project's paths as tests, configuration or editable files.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use tranchelock_archive::{Error, Framework};

use crate::frameworks::{Conventions, get_adapter};

/// A set of paths defined by globs. A glob that starts with `!` excludes its matches.
pub struct PathSet([GlobSet; 2]);

impl PathSet {
    pub fn new(patterns: &[impl AsRef<str>]) -> Result<Self, Error> {
        let invalid = |error: globset::Error| Error::InvalidSuite(format!("`editable` has an invalid glob: {error}"));
        let mut builders = [GlobSetBuilder::new(), GlobSetBuilder::new()];
        for pattern in patterns.iter().map(|pattern| pattern.as_ref().trim()) {
            let builder = &mut builders[usize::from(pattern.starts_with('!'))];
            let glob = pattern.trim_start_matches('!').trim_start_matches("./").trim_end_matches('/');
            // As in .gitignore, a directory name matches all of its descendants.
            let is_literal = !glob.contains(['*', '?', '[', '{']);
            for glob in [glob.to_owned()].into_iter().chain(is_literal.then(|| format!("{glob}/**"))) {
                builder.add(GlobBuilder::new(&glob).literal_separator(true).build().map_err(invalid)?);
            }
        }
        Ok(Self([builders[0].build().map_err(invalid)?, builders[1].build().map_err(invalid)?]))
    }

    pub fn contains(&self, path: &str) -> bool {
        let Self([included, excluded]) = self;
        included.is_match(path) && !excluded.is_match(path)
    }
}

pub struct Layout {
    conventions: &'static Conventions,
    tests: PathSet,
    config: PathSet,
    editable: PathSet,
    has_inline_tests: bool,
}

impl Layout {
    pub fn new(framework: Framework, editable: &[String]) -> Result<Self, Error> {
        let conventions = get_adapter(framework).get_conventions();
        Ok(Self {
            conventions,
            tests: PathSet::new(conventions.test_files)?,
            config: PathSet::new(conventions.config_files)?,
            editable: PathSet::new(editable)?,
            has_inline_tests: framework == Framework::Cargo,
        })
    }

    pub fn is_test(&self, path: &str) -> bool {
        self.tests.contains(path)
    }

    pub fn is_config(&self, path: &str) -> bool {
        self.config.contains(path)
    }

    /// Whether `path` has a source extension of the framework's language.
    pub fn is_source(&self, path: &str) -> bool {
        path.rsplit_once('.').is_some_and(|(_, extension)| self.conventions.source_extensions.contains(&extension))
    }

    /// Test and configuration files are never editable, even if an `editable` glob matches `path`.
    pub fn is_editable(&self, path: &str) -> bool {
        self.editable.contains(path) && !self.is_test(path) && !self.is_config(path)
    }

    /// Whether the file's code comes from the submission, and its test items from the suite.
    pub fn is_shared(&self, path: &str) -> bool {
        self.has_inline_tests && self.is_source(path) && self.is_editable(path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_editable_rejects_tests_and_configuration() {
        for (framework, editable, protected) in [
            (
                Framework::Pytest,
                "src/a/testing.py",
                &["src/a/conftest.py", "src/sitecustomize.py", "src/a/test_b.py", "setup.py"][..],
            ),
            (
                Framework::Jest,
                "src/a.js",
                &["src/__mocks__/fs.js", "src/a.test.js", "src/package.json", "src/.babelrc"],
            ),
            (Framework::Cargo, "src/build.rs", &["build.rs", "crates/a/build.rs", ".cargo/config.toml", "tests/a.rs"]),
            (Framework::Go, "a/b.go", &["a/b_test.go", "go.mod", "vendor/a/b.go", "a/testdata/c"]),
        ] {
            let layout = Layout::new(framework, &["**".into()]).unwrap();
            assert!(layout.is_editable(editable), "{editable}");
            protected.iter().for_each(|path| assert!(!layout.is_editable(path), "{path}"));
        }
    }

    #[test]
    fn path_set_normalizes_directory_patterns() {
        for pattern in ["src", "src/", "./src/**", " src/** "] {
            let paths = PathSet::new(&[pattern, "!src/generated"]).unwrap();
            assert_eq!(["src/a/b", "src/generated/c", "srcx/a"].map(|path| paths.contains(path)), [true, false, false]);
        }
    }
}

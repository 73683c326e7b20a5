//! A packed suite. The SHA-256 of its bytes is the `milestone_spec_hash`.

use std::{
    collections::BTreeSet,
    fs,
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::Serialize;
use serde_with::serde_as;
use tranchelock_types::Limits;

use super::{Brief, Config, Draft, Framework, Hex, Runner, TestPlan, build_suite_error};
use crate::{Archive, Error, Hash, compute_sha256};

const MAX_TESTS: usize = 100_000;

/// The suite metadata that the suite hash covers. `test_ids` is private.
#[serde_as]
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Summary {
    pub runner: Runner,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub framework: Option<Framework>,
    pub runtime: String,
    pub limits: Limits,
    /// The maximum number of submissions for a milestone.
    pub attempts: u32,
    /// The hash of the dependency archive.
    #[serde_as(as = "Option<Hex>")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dependencies: Option<Hash>,
    pub test_ids: Vec<String>,
}

/// A packed suite with validated test ids. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Suite {
    draft: Arc<Draft>,
    summary: Arc<Summary>,
    brief: Option<Arc<Brief>>,
    dependency_path: Option<PathBuf>,
}

impl Suite {
    /// Verifies the SHA-256 of `bytes` against the expected hash before parsing, so uncommitted input is never parsed.
    pub fn open(bytes: Vec<u8>, expected: &Hash) -> Result<Self, Error> {
        let actual = compute_sha256(&bytes);
        if actual != *expected {
            return Err(Error::SuiteMismatch { expected: hex::encode(expected), actual: hex::encode(actual) });
        }
        Self::new(Draft::from_archive(Archive::open_with_hash(bytes, actual)?)?)
    }

    /// Reads a `file` written by [`Suite::save`], without verifying it against a vault's committed hash.
    pub fn read(file: &Path) -> Result<Self, Error> {
        Ok(Self::new(Draft::open(Archive::read_bytes(file)?)?)?.with_sibling_dependencies(file))
    }

    pub(super) fn new(mut draft: Draft) -> Result<Self, Error> {
        let manifest = &mut draft.manifest;
        let Config { runner, framework, ref runtime, limits, attempts, .. } = manifest.config;
        let test_ids = match (&manifest.plan, runner) {
            (Some(plan), Runner::Project) => plan.list_test_ids(),
            (None, Runner::Cases | Runner::Pytest | Runner::Command) => std::mem::take(&mut manifest.test_ids),
            _ => {
                return Err(build_suite_error(
                    "`plan` must be set if and only if `runner` is `project`; pack the suite again",
                ));
            }
        };
        if !(1..=MAX_TESTS).contains(&test_ids.len()) {
            return Err(build_suite_error(format!("test count is {}; expected 1 to {MAX_TESTS}", test_ids.len())));
        }
        if test_ids.iter().collect::<BTreeSet<_>>().len() != test_ids.len() {
            return Err(build_suite_error("`test_ids` contains a duplicate id"));
        }
        let (runtime, dependencies) = (runtime.clone(), manifest.dependencies);
        Ok(Self {
            summary: Summary { runner, framework, runtime, limits, attempts, dependencies, test_ids }.into(),
            brief: draft.build_brief()?.map(Arc::new),
            dependency_path: draft.dependency_path.clone(),
            draft: draft.into(),
        })
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.draft.archive().bytes()
    }

    pub fn get_hash(&self) -> Hash {
        self.draft.archive().hash()
    }

    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    pub fn draft(&self) -> &Draft {
        &self.draft
    }

    /// Returns the brief and the test plan of a `project` suite, or `None` for another runner.
    pub fn get_project(&self) -> Option<(&Brief, &TestPlan)> {
        self.brief.as_deref().zip(self.draft.manifest.plan.as_ref())
    }

    /// The expected path of the dependency archive. Its hash is verified when it is read.
    pub fn dependency_path(&self) -> Option<&Path> {
        self.dependency_path.as_deref()
    }

    pub fn with_dependency_path(self, path: &Path) -> Self {
        Self { dependency_path: Some(path.into()), ..self }
    }

    /// Sets `dependency_path` to the path that [`Suite::save`] uses for a suite saved as `file`.
    pub fn with_sibling_dependencies(self, file: &Path) -> Self {
        Self { dependency_path: self.get_sibling_dependency_path(file), ..self }
    }

    /// Packs the agent-readable data: the files of `public/` without that prefix, or a `project` suite's [`Brief`].
    pub fn pack_brief(&self) -> Result<Archive, Error> {
        self.brief.as_ref().map_or_else(|| self.draft.archive().extract_subtree("public/"), |brief| brief.pack())
    }

    /// The file name contains the dependency hash, so that suites with the same dependencies share one file.
    fn get_sibling_dependency_path(&self, file: &Path) -> Option<PathBuf> {
        Some(file.with_file_name(format!("dependencies-{}.tar", hex::encode(&self.summary.dependencies?[..8]))))
    }

    /// Atomically writes the suite packed from `directory` to `file`, and its dependency archive as a sibling file.
    ///
    /// If `file` contains a different suite, that suite is first copied to `FILE.HASH_PREFIX`: a vault may be committed
    /// to it, and could not pay without it.
    pub fn save(&self, directory: &Path, file: &Path) -> Result<(), Error> {
        let parent = file.parent().filter(|parent| !parent.is_empty()).unwrap_or(".".as_ref());
        let canonical_parent = parent.canonicalize().map_err(Error::wrap_io(parent))?;
        let mut source_directories = ["tests", "public", "reference"]
            .into_iter()
            .flat_map(|subdirectory| directory.join(subdirectory).canonicalize());
        if source_directories.any(|subdirectory| canonical_parent.starts_with(subdirectory)) {
            return Err(build_suite_error(format!(
                "output file {} is inside tests/, public/ or reference/; choose a path outside them",
                file.display()
            )));
        }
        if file.exists() {
            let existing_draft = Archive::read_bytes(file).and_then(Draft::open);
            let hash = existing_draft
                .map_err(|_| Error::wrap_io(file)(std::io::ErrorKind::AlreadyExists.into()))?
                .archive()
                .hash();
            if hash != self.get_hash() {
                let backup_path = file.with_added_extension(hex::encode(&hash[..8]));
                fs::copy(file, &backup_path).map_err(Error::wrap_io(&backup_path))?;
            }
        }
        if let Some((source, target)) = self.dependency_path().zip(self.get_sibling_dependency_path(file)) {
            let temporary_copy = tempfile::NamedTempFile::new_in(parent).map_err(Error::wrap_io(parent))?;
            fs::copy(source, &temporary_copy)
                .and_then(|_| Ok(temporary_copy.persist(&target)?))
                .map_err(Error::wrap_io(&target))?;
        }
        let mut temporary_file = tempfile::NamedTempFile::new_in(parent).map_err(Error::wrap_io(parent))?;
        let write_result = temporary_file.write_all(self.as_bytes()).and_then(|()| temporary_file.as_file().sync_all());
        write_result.and_then(|()| Ok(temporary_file.persist(file)?)).map(drop).map_err(Error::wrap_io(file))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::File;

    fn pack_suite(directory: &Path) -> Suite {
        Draft::read(directory).unwrap().build_suite(vec!["one".into()]).unwrap()
    }

    fn create_suite_directory() -> tempfile::TempDir {
        let directory = tempfile::tempdir().unwrap();
        let files = [
            ("suite.toml", "runner = 'cases'\nrun = ['python3', 'main.py']"),
            ("tests/small.in", "1"),
            ("tests/small.out", "2"),
            ("public/README.md", "Double it."),
            ("public/main.py", ""),
            ("reference/main.py", "print(2 * int(input()))"),
        ];
        let archive = Archive::from_files(files.map(|(path, text)| File::new_regular(path, text.as_bytes()))).unwrap();
        archive.unpack(directory.path()).unwrap();
        directory
    }

    #[test]
    fn hash_is_stable_for_same_salt_and_differs_across_salts() {
        let (first_directory, second_directory) = (create_suite_directory(), create_suite_directory());
        assert_eq!(pack_suite(first_directory.path()).get_hash(), pack_suite(first_directory.path()).get_hash());
        assert_ne!(pack_suite(first_directory.path()).get_hash(), pack_suite(second_directory.path()).get_hash());
    }

    #[test]
    fn read_excludes_os_metadata_and_caches() {
        let directory = create_suite_directory();
        let expected_hash = pack_suite(directory.path()).get_hash();
        for name in ["._small.in", "._small.out", "__MACOSX/a.in", ".DS_Store", "desktop.ini", "__pycache__/a.pyc"] {
            let path = directory.path().join("tests").join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, [0, 5, 22, 7]).unwrap();
        }
        assert_eq!(pack_suite(directory.path()).get_hash(), expected_hash);
    }

    #[test]
    fn open_verifies_hash_before_parsing() {
        let suite = pack_suite(create_suite_directory().path());
        assert_eq!(Suite::open(suite.as_bytes().to_vec(), &suite.get_hash()).unwrap().summary(), suite.summary());
        assert!(matches!(Suite::open(b"not a tar".to_vec(), &suite.get_hash()), Err(Error::SuiteMismatch { .. })));
    }

    #[test]
    fn open_rejects_suite_without_tests() {
        let bytes = Draft::read(create_suite_directory().path()).unwrap().to_bytes();
        let error = Suite::open(bytes.clone(), &compute_sha256(&bytes)).unwrap_err();
        assert!(error.to_string().contains("test count is 0"), "{error}");
    }

    #[test]
    fn pack_brief_includes_only_public_files() {
        let brief = pack_suite(create_suite_directory().path()).pack_brief().unwrap();
        assert_eq!(brief.iter_files().map(|file| file.path).collect::<Vec<_>>(), ["README.md", "main.py"]);
    }
}

//! A suite whose test ids have not been collected yet, and the reader for a suite directory.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_with::serde_as;
use sha2::{Digest, Sha256};
use tranchelock_input::{read_text, read_toml};

use super::{Brief, Config, Hex, Runner, Suite, TestPlan, brief::render_task, build_suite_error};
use crate::{
    Archive, DependencyArchive, Error, Exclusion, ExclusionReason, File, FileSet, Filter, Hash, Submission,
    find_secrets,
};

pub const DEPENDENCY_FILE: &str = "dependencies.tar";
pub const TASK_FILE: &str = "TASK.md";
/// Format 2 adds the `project` runner. Other suites use format 1, so their hashes are unchanged.
const FORMAT: u32 = 1;
const PROJECT_FORMAT: u32 = 2;
const MANIFEST_FILE: &str = "manifest.json";
const SALT_FILE: &str = "suite.salt";
const LOCK_FILE: &str = "suite.lock";

#[serde_as]
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Manifest {
    format: u32,
    /// Prevents recovering the tests by a brute-force search against the public suite hash.
    #[serde(with = "hex")]
    salt: [u8; 32],
    pub config: Config,
    pub test_ids: Vec<String>,
    /// The hash of the dependency archive.
    #[serde_as(as = "Option<Hex>")]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dependencies: Option<Hash>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<TestPlan>,
}

/// The cached test plan in `suite.lock`. Classification takes several runs, and flaky tests could change the hash.
#[derive(Serialize, Deserialize)]
struct LockFile {
    fingerprint: String,
    plan: TestPlan,
}

#[derive(Clone, Debug)]
pub struct Draft {
    pub(super) manifest: Manifest,
    archive: Archive,
    pub(super) dependency_path: Option<PathBuf>,
    excluded: Vec<Exclusion>,
}

impl Draft {
    /// Reads the suite in `directory`, and creates `suite.salt` there if it is missing.
    pub fn read(directory: &Path) -> Result<Self, Error> {
        let config: Config = read_toml(&directory.join("suite.toml"))?;
        config.validate()?;
        if let Some(name) = ["conftest.py", "pytest.ini"].iter().find(|name| directory.join(name).exists()) {
            return Err(build_suite_error(format!(
                "{name} is in the suite's root directory, so it would not be packed; move it into tests/"
            )));
        }
        let is_project = config.runner == Runner::Project;
        let (archive, excluded) = if is_project { read_project_files(directory)? } else { read_files(directory)? };
        let mut secrets = find_secrets(archive.iter_files().filter(|file| !file.path.starts_with("tests/")));
        let is_allowed = |path: &str| {
            path.split_once('/').is_some_and(|(_, path)| config.allowed_keys.iter().any(|key| key == path))
        };
        secrets.retain(|secret| !is_allowed(&secret.path));
        if !secrets.is_empty() {
            return Err(Error::SecretFound(secrets));
        }
        if let Some(file) = excluded.iter().find(|exclusion| exclusion.reason == ExclusionReason::Credentials) {
            return Err(build_suite_error(format!(
                "{} has the name of a credential file; remove it, or list it in a .gitignore in the same directory",
                file.path
            )));
        }
        let dependency_path = Some(directory.join(DEPENDENCY_FILE)).filter(|path| is_project && path.exists());
        let manifest = Manifest {
            format: if is_project { PROJECT_FORMAT } else { FORMAT },
            salt: read_or_create_salt(&directory.join(SALT_FILE))?,
            config,
            test_ids: Vec::new(),
            dependencies: dependency_path
                .as_deref()
                .map(DependencyArchive::open)
                .transpose()?
                .map(|dependency_archive| dependency_archive.hash()),
            plan: None,
        };
        Self { manifest: manifest.clone(), archive, dependency_path, excluded }.with_manifest(manifest)
    }

    /// Parses `bytes` produced by [`Draft::to_bytes`].
    pub fn open(bytes: Vec<u8>) -> Result<Self, Error> {
        Self::from_archive(Archive::open(bytes)?)
    }

    /// Serializes the draft for an oracle that collects the test ids for the sponsor.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.archive.bytes().to_vec()
    }

    pub fn build_suite(&self, test_ids: Vec<String>) -> Result<Suite, Error> {
        Suite::new(self.with_manifest(Manifest { test_ids, ..self.manifest.clone() })?)
    }

    pub fn build_project_suite(&self, plan: TestPlan) -> Result<Suite, Error> {
        Suite::new(self.with_manifest(Manifest { plan: Some(plan), ..self.manifest.clone() })?)
    }

    fn with_manifest(&self, manifest: Manifest) -> Result<Self, Error> {
        let json = serde_json::to_vec_pretty(&manifest).map_err(build_suite_error)?;
        let files = self
            .archive
            .iter_files()
            .filter(|file| file.path != MANIFEST_FILE)
            .chain([File::new_regular(MANIFEST_FILE, &json)]);
        Ok(Self { archive: Archive::from_files(files)?, manifest, ..self.clone() })
    }

    pub(super) fn from_archive(archive: Archive) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let json = archive
            .get_content(MANIFEST_FILE)
            .ok_or_else(|| build_suite_error("manifest.json is missing; expected a packed suite"))?;
        // The parser's error is discarded because it could contain a private test id.
        let build_parse_error = |_| build_suite_error("manifest.json cannot be parsed");
        let Version { format } = serde_json::from_slice(json).map_err(build_parse_error)?;
        if !(FORMAT..=PROJECT_FORMAT).contains(&format) {
            return Err(build_suite_error(format!(
                "manifest format is {format}; expected {FORMAT} to {PROJECT_FORMAT}; upgrade TrancheLock"
            )));
        }
        let manifest: Manifest = serde_json::from_slice(json).map_err(build_parse_error)?;
        manifest.config.validate()?;
        Ok(Self { manifest, archive, dependency_path: None, excluded: Vec::new() })
    }

    pub fn get_config(&self) -> &Config {
        &self.manifest.config
    }

    pub fn archive(&self) -> &Archive {
        &self.archive
    }

    /// The entries that [`Draft::read`] excluded.
    pub fn excluded(&self) -> &[Exclusion] {
        &self.excluded
    }

    pub fn dependency_path(&self) -> Option<&Path> {
        self.dependency_path.as_deref()
    }

    /// The returned paths include the `tests/` prefix.
    pub fn iter_test_files(&self) -> impl Iterator<Item = File<'_>> {
        self.archive.iter_files().filter(|file| file.path.starts_with("tests/"))
    }

    /// Returns the reference solution, if any. In a `project` suite it is a delta against the base.
    pub fn extract_reference(&self) -> Result<Option<Submission>, Error> {
        let reference = self.archive.extract_subtree("reference/")?;
        let is_present = reference.iter_files().next().is_some();
        Ok(is_present.then(|| reference.into()))
    }

    /// Builds the brief of a `project` suite. Returns `None` for any other suite.
    pub fn build_brief(&self) -> Result<Option<Brief>, Error> {
        let Manifest { config, dependencies, plan, .. } = &self.manifest;
        let Some(framework) = config.framework else { return Ok(None) };
        let plan = plan.clone().unwrap_or_default();
        let statement = String::from_utf8_lossy(self.archive.get_content(TASK_FILE).unwrap_or_default());
        Ok(Some(Brief {
            framework,
            config: Config {
                exclude: Vec::new(),
                accept_unprotected: Vec::new(),
                removed_tests: Vec::new(),
                ..config.clone()
            },
            dependencies: *dependencies,
            task: render_task(&statement, config, &plan.interface),
            public_tests: plan.public,
            base: self.archive.extract_subtree("public/")?,
        }))
    }

    /// Loads the plan that [`Draft::save_plan`] wrote in `directory`. `None` if it is missing or its fingerprint
    /// differs.
    pub fn load_plan(&self, directory: &Path) -> Option<TestPlan> {
        let lock: LockFile = serde_json::from_slice(&fs::read(directory.join(LOCK_FILE)).ok()?).ok()?;
        (lock.fingerprint == self.compute_fingerprint()).then_some(lock.plan)
    }

    pub fn save_plan(&self, directory: &Path, plan: &TestPlan) -> Result<(), Error> {
        let (path, lock) =
            (directory.join(LOCK_FILE), LockFile { fingerprint: self.compute_fingerprint(), plan: plan.clone() });
        fs::write(&path, serde_json::to_vec_pretty(&lock).map_err(build_suite_error)?).map_err(Error::wrap_io(&path))
    }

    fn compute_fingerprint(&self) -> String {
        let config = Config { attempts: 1, accept_unprotected: Vec::new(), ..self.get_config().clone() };
        let mut digest = Sha256::new_with_prefix(serde_json::json!([config, self.manifest.dependencies]).to_string());
        for file in self.archive.iter_files().filter(|file| ![MANIFEST_FILE, TASK_FILE].contains(&file.path)) {
            digest.update(format!("\0{}\0{:?}\0{}\0", file.path, file.kind, file.data.len()));
            digest.update(file.data);
        }
        hex::encode(digest.finalize())
    }
}

fn read_files(directory: &Path) -> Result<(Archive, Vec<Exclusion>), Error> {
    let mut files = FileSet::default();
    files.add_tree(&directory.join("tests"), "tests/", Filter::Tests)?;
    for subdirectory in ["public", "reference"].into_iter().filter(|subdirectory| directory.join(subdirectory).exists())
    {
        files.add_tree(&directory.join(subdirectory), &format!("{subdirectory}/"), Filter::SuiteCode)?;
    }
    Ok((Archive::from_files(files.iter_files())?, files.excluded))
}

/// `public/` and `reference/` are trees from git, so no ignore rule applies to them.
fn read_project_files(directory: &Path) -> Result<(Archive, Vec<Exclusion>), Error> {
    let mut files = FileSet::default();
    files.add_tree(&directory.join("tests"), "tests/", Filter::Verbatim)?;
    files.add_tree(&directory.join("public"), "public/", Filter::Verbatim)?;
    let reference = if directory.join("reference").exists() {
        let mut reference_files = FileSet::default();
        reference_files.add_tree(&directory.join("reference"), "", Filter::Verbatim)?;
        let base =
            files.iter_files().filter_map(|file| Some(File { path: file.path.strip_prefix("public/")?, ..file }));
        Some(
            Submission::from(Archive::from_files(reference_files.iter_files())?)
                .to_delta(&Archive::from_files(base)?)?,
        )
    } else {
        None
    };
    let changes: Vec<_> = reference
        .iter()
        .flat_map(|delta| delta.iter_files())
        .map(|file| (format!("reference/{}", file.path), file))
        .collect();
    let changes = changes.iter().map(|(path, file)| File { path, ..*file });
    let task = read_text(&directory.join(TASK_FILE))?.replace("\r\n", "\n");
    let archive =
        Archive::from_files(files.iter_files().chain(changes).chain([File::new_regular(TASK_FILE, task.as_bytes())]))?;
    Ok((archive, files.excluded))
}

fn read_or_create_salt(path: &Path) -> Result<[u8; 32], Error> {
    let mut salt = [0; 32];
    if !path.exists() {
        getrandom::fill(&mut salt).map_err(|error| Error::wrap_io(path)(std::io::Error::other(error.to_string())))?;
        fs::File::create_new(path)
            .and_then(|mut file| writeln!(file, "{}", hex::encode(salt)))
            .map_err(Error::wrap_io(path))?;
    }
    hex::decode_to_slice(read_text(path)?.trim(), &mut salt).map_err(|_| {
        build_suite_error(format!(
            "{SALT_FILE} must contain 64 hex digits; restore it, or delete it to generate a new suite hash"
        ))
    })?;
    Ok(salt)
}

//! Test framework adapters: project detection, dependency download and installation, test selection and execution, and
//! result parsing. The framework-independent logic is in [`crate::project`].

mod cargo;
mod go;
mod node;
mod python;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use tranchelock_archive::{Archive, Config, Framework};
use tranchelock_syntax::Language;

pub use self::python::{list_top_level_modules, start_standalone_pytest};
use crate::{
    Error,
    project::{DownloadContext, Report, Selection, Workspace},
    runners::Abort,
    runtime::Toolchain,
};

pub struct Conventions {
    pub toolchain: Toolchain,
    pub language: Language,
    pub source_extensions: &'static [&'static str],
    /// Globs of tests, with their helpers and data.
    pub test_files: &'static [&'static str],
    /// Globs of manifests, lock files, build scripts and runner configuration.
    pub config_files: &'static [&'static str],
    /// Suffixes of build outputs that are never modified in place, so that a job can link to the cached ones.
    pub immutable_outputs: &'static [&'static str],
    /// Whether the framework can select individual tests within a unit.
    pub selects_tests: bool,
    /// Whether a compile error in one test file prevents the tests in other files from running.
    pub compiles_units: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Native,
    /// Failure details are not needed, so the framework may skip generating them.
    Terse,
    Blinded,
    /// Load and list the tests without running them.
    Collect,
    /// Like `Collect`, with placeholders for the submission's modules.
    CollectWithoutWork,
}

/// The parameters of one test run.
pub struct Request<'a> {
    pub config: &'a Config,
    pub base: &'a Archive,
    /// The paths that differ from the base.
    pub changed_paths: Vec<&'a str>,
    pub selection: &'a Selection,
    pub mode: Mode,
}

pub trait Adapter: Sync {
    fn get_conventions(&self) -> &'static Conventions;

    /// Whether `tree` is a project of this framework.
    fn detect_project(&self, tree: &Archive) -> bool;

    /// Sets the options and variables that the project's own test command uses.
    fn apply_project_settings(&self, _tree: &Archive, _version: Option<&str>, _config: &mut Config) {}

    /// Fallback configurations to try in order if `config` yields no target test.
    fn list_fallback_configs(&self, _tree: &Archive, _config: &Config) -> Vec<Config> {
        Vec::new()
    }

    /// Extracts the normalized dependency declarations from `data`. `None` if `path` is not a manifest or lock file.
    fn read_dependencies(&self, path: &str, data: &[u8]) -> Option<Value>;

    /// Runs on the sponsor's machine, with network access.
    fn download_dependencies(&self, download: &DownloadContext) -> Result<(), Error>;

    /// Runs offline, once for each dependency archive, with a writable [`crate::project::DEPENDENCY_DIRECTORY`].
    fn install_dependencies(&self, _workspace: &mut Workspace) -> Result<(), Abort> {
        Ok(())
    }

    /// Runs offline, once for each base, to generate files and populate caches. A build failure is not an error.
    fn prepare_base(&self, workspace: &mut Workspace, request: &Request) -> Result<(), Abort>;

    /// The contents of the grader scripts that `prepare_base` writes. They are part of the cache key of a base.
    fn list_scripts(&self) -> Vec<&'static [u8]> {
        Vec::new()
    }

    /// Directories to prepend to `PATH`.
    fn list_program_directories(&self) -> Vec<String> {
        Vec::new()
    }

    /// A directory of the installed dependencies to mount in the project root.
    fn get_project_mount(&self) -> Option<&'static str> {
        None
    }

    fn build_environment(&self, thread_count: usize) -> BTreeMap<&'static str, String>;

    fn run_tests(&self, workspace: &mut Workspace, request: &Request) -> Result<Report, Abort>;

    /// The command that blinds the private tests and judges the blinded run. `None` if the grader does so in-process.
    fn create_judge_command(&self) -> Option<Vec<String>> {
        None
    }

    /// Returns the part of `name` that does not depend on the test's parameters.
    fn strip_parameters<'a>(&self, name: &'a str) -> &'a str;

    /// Returns the unit that runs the tests in `path`, given the known units.
    fn find_unit(&self, path: &str, _units: &BTreeSet<&str>) -> String {
        path.into()
    }
}

pub fn get_adapter(framework: Framework) -> &'static dyn Adapter {
    match framework {
        Framework::Pytest => &python::Pytest,
        Framework::Vitest => &node::Node::Vitest,
        Framework::Jest => &node::Node::Jest,
        Framework::NodeTest => &node::Node::Builtin,
        Framework::Cargo => &cargo::Cargo,
        Framework::Go => &go::Go,
    }
}

fn read_toml(data: &[u8]) -> Value {
    toml::from_str(&read_text(data)).unwrap_or_default()
}

fn read_text(data: &[u8]) -> String {
    String::from_utf8_lossy(data).trim_start_matches('\u{feff}').into()
}

/// Normalizes a lock file by dropping line endings, blank lines and comments.
fn read_lock_file(data: &[u8]) -> Value {
    read_text(data).lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')).collect()
}

/// Maps each of the JSON `pointers` that exists in `document` to its value.
fn select_fields(document: &Value, pointers: &[&str]) -> Value {
    pointers.iter().filter_map(|pointer| Some((*pointer, document.pointer(pointer)?.clone()))).collect()
}

/// Returns the string elements of `array`.
fn list_strings(array: &Value) -> impl Iterator<Item = &str> {
    array.as_array().into_iter().flatten().filter_map(Value::as_str)
}

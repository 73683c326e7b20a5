//! The schema and validation of `suite.toml`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tranchelock_types::Limits;

use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Runner {
    /// tests/NAME.in is written to stdin, and stdout must equal tests/NAME.out
    Cases,
    /// Standard pytest or unittest files
    Pytest,
    /// Any test tool that writes JUnit XML
    Command,
    /// A repository with its own test framework, as `suite from-git` writes it.
    #[value(skip)]
    Project,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Framework {
    Pytest,
    Vitest,
    Jest,
    NodeTest,
    Cargo,
    Go,
}

/// The commit and directory of the base in the sponsor's repository.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Origin {
    pub commit: String,
    /// The project's directory in the repository: empty, or ending in `/`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub directory: String,
    /// Configuration and lock files copied from the solution into the base. `vault collect` also commits them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub supplied: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub runner: Runner,
    #[serde(default = "get_default_runtime")]
    pub runtime: String,
    #[serde(default = "get_default_attempts")]
    pub attempts: u32,
    #[serde(default)]
    pub limits: Limits,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub build: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub run: Vec<String>,
    /// `cases`: compare output byte for byte, without normalizing editor-specific differences such as line endings.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub exact: bool,
    /// `pytest`: the module names whose imports resolve to the submission.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub modules: Vec<String>,
    /// `pytest`: classes whose comparison operators are trusted if the suite has no reference.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub operators: Vec<String>,
    /// `pytest` and `project`: additional arguments for the test framework.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
    /// `command`: the command line of the test tool.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub test: Vec<String>,
    /// `command`: the port of the server that `run` starts, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub port: Option<u16>,
    /// `command`: the environment variables that a `submission` call forwards.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pass_env: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub framework: Option<Framework>,
    /// `project`: globs of the paths that grading copies from the submission. A `!` prefix negates a glob.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub editable: Vec<String>,
    /// `project`: the test discovery paths, if they differ from the framework's defaults.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub test_paths: Vec<String>,
    /// `project`: id prefixes of the tests that are excluded from the verdict.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<String>,
    /// `pytest` and `project`: prefixes of the ids of target tests that may be unprotected.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub accept_unprotected: Vec<String>,
    /// `project`: the base's test files that the task deletes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removed_tests: Vec<String>,
    /// Files in `public/` or `reference/` that contain intentionally public keys, and are exempt from the secret scan.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allowed_keys: Vec<String>,
    /// `project`: environment variables for the build and the tests.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
}

fn get_default_runtime() -> String {
    Config::DEFAULT_RUNTIME.into()
}

fn get_default_attempts() -> u32 {
    10
}

impl Config {
    pub const DEFAULT_RUNTIME: &str = "default";

    /// Creates the configuration of a `project` suite, with an empty `editable` list.
    pub fn new_project(framework: Framework, limits: Limits) -> Self {
        let fields = serde_json::json!({ "runner": Runner::Project, "framework": framework, "limits": limits });
        serde_json::from_value(fields).expect("every omitted Config field has a serde default")
    }

    pub fn validate(&self) -> Result<(), Error> {
        let reject = |reason: String| Err(Error::InvalidSuite(reason));
        let (required_keys, optional_keys): (&[&str], &[&str]) = match self.runner {
            Runner::Cases => (&["run"], &["exact"]),
            Runner::Pytest => (&["modules"], &["operators", "options", "accept_unprotected"]),
            Runner::Command => (&["run", "test"], &["port", "pass_env"]),
            Runner::Project => (
                &["framework", "editable"],
                &["options", "test_paths", "exclude", "accept_unprotected", "removed_tests", "env", "origin"],
            ),
        };
        let list_settings = [
            ("run", &self.run),
            ("modules", &self.modules),
            ("operators", &self.operators),
            ("options", &self.options),
            ("test", &self.test),
            ("pass_env", &self.pass_env),
            ("editable", &self.editable),
            ("test_paths", &self.test_paths),
            ("exclude", &self.exclude),
            ("accept_unprotected", &self.accept_unprotected),
            ("removed_tests", &self.removed_tests),
        ];
        let list_presence = list_settings.iter().map(|(key, list)| (*key, !list.is_empty()));
        let other_settings = [
            ("exact", self.exact),
            ("port", self.port.is_some()),
            ("framework", self.framework.is_some()),
            ("env", !self.env.is_empty()),
            ("origin", self.origin.is_some()),
        ];
        for (key, is_set) in list_presence.chain(other_settings) {
            if !is_set && required_keys.contains(&key) {
                return reject(format!("the {} runner requires `{key}` in suite.toml", self.runner));
            }
            if is_set && !required_keys.contains(&key) && !optional_keys.contains(&key) {
                return reject(format!("the {} runner does not use `{key}`", self.runner));
            }
        }
        for (key, command) in [("build", &self.build), ("run", &self.run), ("test", &self.test)] {
            let is_invalid_program = command.first().is_some_and(|program| program.is_empty() || program.contains(' '));
            if is_invalid_program || command.iter().any(|argument| argument.contains('\0')) {
                return reject(format!(
                    "`{key}` must be a program followed by its arguments, such as [\"python3\", \"main.py\"]"
                ));
            }
        }
        let is_variable_name =
            |name: &str| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if let Some((name, _)) = self.env.iter().find(|(name, value)| !is_variable_name(name) || value.contains('\0')) {
            return reject(format!("`env` variable {name:?} has an invalid name, or a NUL byte in its value"));
        }
        let is_identifier = |part: &str| {
            !part.is_empty() && part.chars().all(|character| character.is_alphanumeric() || character == '_')
        };
        if let Some(name) =
            self.modules.iter().find(|name| name.ends_with(".py") || !name.split('.').all(is_identifier))
        {
            return reject(format!(
                "`modules` contains {name:?}; expected a Python module name, as in an import statement"
            ));
        }
        if let Some((name, _)) =
            self.limits.to_named_values().into_iter().chain([("attempts", self.attempts)]).find(|limit| limit.1 == 0)
        {
            return reject(format!("`{name}` is 0; it must be at least 1"));
        }
        if let Some(port) = self.port.filter(|&port| port < 1024) {
            return reject(format!("`port` is {port}; it must be at least 1024"));
        }
        Ok(())
    }
}

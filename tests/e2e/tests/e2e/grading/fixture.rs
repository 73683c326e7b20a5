//! Temporary suite and submission directories, and builders for the commands that read them.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;
use tempfile::TempDir;
use tranchelock_e2e::{CommandOutput, get_binary_path, get_repository_root, run_command};

/// A wall time limit that no correct test program reaches on a loaded machine.
pub const LONG_TIMEOUT_SETTING: &str = "limits.wall_seconds = 600\n";

pub struct TestDirectory(TempDir);

impl TestDirectory {
    pub fn from_files(files: &[(&str, &str)]) -> Self {
        files.iter().fold(Self(TempDir::new().unwrap()), |directory, (path, text)| directory.with_file(path, text))
    }

    /// Copies `relative_path` from the repository, so that no test writes a salt into the original.
    pub fn copy_from_repository(relative_path: &str) -> Self {
        let directory = Self::from_files(&[]);
        let source = get_repository_root().join(relative_path).join(".");
        assert!(Command::new("cp").arg("-r").args([&source, directory.path()]).status().unwrap().success());
        directory
    }

    /// Creates a `cases` suite in which `main.py` must print `ok`.
    pub fn create_cases_suite(settings: &str) -> Self {
        let timeout_setting = if settings.contains("wall_seconds") { "" } else { LONG_TIMEOUT_SETTING };
        let config = format!("runner = 'cases'\nrun = ['python3', 'main.py']\n{timeout_setting}{settings}");
        Self::from_files(&[("suite.toml", &config), ("tests/one.in", ""), ("tests/one.out", "ok\n")])
    }

    /// Creates a `pytest` suite that runs `tests` against the module `solution`.
    pub fn create_pytest_suite(tests: &str) -> Self {
        let config = format!("runner = 'pytest'\nmodules = ['solution']\n{LONG_TIMEOUT_SETTING}");
        Self::from_files(&[("suite.toml", &config), ("tests/test_it.py", tests)])
    }

    pub fn with_file(self, path: &str, contents: impl AsRef<[u8]>) -> Self {
        fs::create_dir_all(self.join(path).parent().unwrap()).unwrap();
        fs::write(self.join(path), contents).unwrap();
        self
    }

    /// Prepends `line` to `suite.toml`.
    pub fn with_setting(self, line: &str) -> Self {
        let config = format!("{line}\n{}", fs::read_to_string(self.join("suite.toml")).unwrap());
        self.with_file("suite.toml", config)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn join(&self, path: &str) -> PathBuf {
        self.path().join(path)
    }

    pub fn pack_suite(&self) -> PathBuf {
        run_command(build_suite_command("pack", self.path()).arg("--output").arg(self.join("suite.tar")))
            .assert_success();
        self.join("suite.tar")
    }

    pub fn check_suite(&self) -> CommandOutput {
        run_command(&mut build_suite_command("check", self.path()))
    }

    /// Grades a submission that contains only `file`, with the contents `code`.
    pub fn grade_file(&self, file: &str, code: &str) -> Value {
        run_grade_command(&mut build_grade_command(self.path(), Self::from_files(&[(file, code)]).path()))
    }

    pub fn grade_reference(&self) -> Value {
        run_grade_command(&mut build_grade_command(self.path(), &self.join("reference")))
    }
}

fn build_command(name: &str) -> Command {
    let mut command = Command::new(get_binary_path(name));
    command.env_remove("TRANCHELOCK_GRADER_CONFIG").arg("--json");
    command
}

pub fn build_suite_command(subcommand: &str, directory: &Path) -> Command {
    let mut command = build_command("tranchelock");
    command.args(["suite", subcommand]).arg(directory);
    command
}

pub fn build_oracle_command(subcommand: &str) -> Command {
    let mut command = build_command("tranchelock-oracle");
    command.arg(subcommand);
    command
}

pub fn build_grade_command(suite: &Path, submission: &Path) -> Command {
    let mut command = build_oracle_command("grade");
    command.arg("--suite").arg(suite).arg("--submission").arg(submission);
    command
}

/// Runs a `grade` command, asserts that its exit status matches the verdict, and returns its JSON result.
#[track_caller]
pub fn run_grade_command(command: &mut Command) -> Value {
    let output = run_command(command);
    let result = output.assert_exit_status(output.status);
    let status = [("pass", 0), ("fail", 1), ("error", 3)].into_iter().find(|(name, _)| result["verdict"] == *name);
    assert_eq!(status.map(|(_, status)| status), Some(output.status), "{output:#?}");
    result
}

#[track_caller]
pub fn assert_reason(result: &Value, reason: &str) {
    assert_eq!(result["reason"], reason, "{}", result["output"].as_str().unwrap_or_default());
    assert_eq!(result["verdict"] == "pass", reason == "passed");
}

#[track_caller]
pub fn assert_contains(value: &Value, text: &str) {
    assert!(
        value.as_str().map_or_else(|| value.to_string(), String::from).contains(text),
        "expected {text:?} in {value:#}"
    );
}

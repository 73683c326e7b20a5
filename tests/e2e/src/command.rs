use std::{
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use serde_json::Value;

pub fn get_repository_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// Returns the path of the binary `name`, built with the same profile as the running test or benchmark.
pub fn get_binary_path(name: &str) -> PathBuf {
    // Cargo writes test executables to `<profile>/build/<package>/<hash>/out/` and binaries to `<profile>/`.
    let executable = std::env::current_exe().unwrap();
    let build_directory = executable.ancestors().find(|directory| directory.ends_with("build"));
    let build_directory = build_directory.unwrap_or_else(|| panic!("{executable:?} is not in cargo's build directory"));
    let path = build_directory.with_file_name(name);
    assert!(path.exists(), "{} is missing: `cargo xtask test` builds it", path.display());
    path
}

/// The exit status and captured output of a process.
#[derive(Debug)]
pub struct CommandOutput {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn run_command(command: &mut Command) -> CommandOutput {
    let output = command.stdin(Stdio::null()).output().unwrap();
    CommandOutput {
        status: output.status.code().unwrap_or(-1),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

impl CommandOutput {
    /// Asserts that the exit status is `status`, and returns stdout parsed as JSON.
    #[track_caller]
    pub fn assert_exit_status(&self, status: i32) -> Value {
        assert_eq!(self.status, status, "{self:#?}");
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    #[track_caller]
    pub fn assert_success(&self) -> Value {
        self.assert_exit_status(0)
    }

    /// Asserts the exit `status` and the error `code`, and returns the error message.
    #[track_caller]
    pub fn assert_error(&self, status: i32, code: &str) -> String {
        let error = &self.assert_exit_status(status)["error"];
        assert_eq!(error["code"], code, "{self:#?}");
        error["message"].as_str().unwrap().to_owned()
    }
}

/// A child process that is killed on drop.
pub struct ChildGuard(pub Child);

impl ChildGuard {
    /// Starts `command` and waits for the JSON on its first line of output.
    pub fn start(command: &mut Command) -> (Self, Value) {
        let mut process = Self(command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap());
        let mut line = String::new();
        BufReader::new(process.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let startup_info =
            serde_json::from_str(&line).unwrap_or_else(|error| panic!("{error}: {command:?} printed {line:?}"));
        (process, startup_info)
    }
}

impl Drop for ChildGuard {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

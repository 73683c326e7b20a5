//! Runs one git subcommand in a controlled environment.

use std::{
    env,
    ffi::OsStr,
    io::{self, BufWriter, Write},
    path::Path,
    process::{Command, Output, Stdio},
    thread,
};

use crate::{Error, error::Result};

/// Overrides for repository configuration, which could otherwise specify a program for git to execute.
const SETTINGS: [&str; 5] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "log.showSignature=false",
    // A temporary index must be complete and must leave no shared index in the repository.
    "core.splitIndex=false",
    "core.sparseCheckout=false",
];
/// Other `GIT_` variables, such as `GIT_DIR` inside a hook, would redirect the command to another repository.
const INHERITED_PREFIXES: [&str; 6] =
    ["GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_CONFIG_", "GIT_EXEC_PATH", "GIT_SSH", "GIT_SSL_"];

pub(super) struct Git {
    command: Command,
    description: String,
}

impl Git {
    /// Creates a git command. The first element of `arguments` is the subcommand.
    pub fn new(directory: &Path, arguments: &[&str]) -> Self {
        let mut command = Command::new("git");
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            if text.starts_with("GIT_") && !INHERITED_PREFIXES.iter().any(|prefix| text.starts_with(prefix)) {
                command.env_remove(&name);
            }
        }
        command.envs([("LC_ALL", "C"), ("GIT_TERMINAL_PROMPT", "0"), ("GIT_NO_REPLACE_OBJECTS", "1")]);
        command.arg("-C").arg(directory).args(SETTINGS.iter().flat_map(|setting| ["-c", setting])).args(arguments);
        Self { command, description: format!("`git {}` in {}", arguments[0], directory.display()) }
    }

    pub fn with_env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// In a partial clone, git fetches a missing object with a transport program that the repository configures.
    pub fn disable_fetch(self) -> Self {
        self.with_env("GIT_NO_LAZY_FETCH", "1").with_env("GIT_ALLOW_PROTOCOL", "")
    }

    pub fn run(self) -> Result<Vec<u8>> {
        self.run_with_input(|_| Ok(()))
    }

    pub fn read_line(self) -> Result<String> {
        self.run().map(|output| decode_line(&output))
    }

    /// Returns `None` if git exits with status 1, which is a query's negative result.
    pub fn run_query(mut self) -> Result<Option<String>> {
        let output = self.capture_output(|_| Ok(()))?;
        if output.status.code() == Some(1) {
            return Ok(None);
        }
        self.check_status(output).map(|output| Some(decode_line(&output)))
    }

    pub fn run_with_input(mut self, write: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send) -> Result<Vec<u8>> {
        let output = self.capture_output(write)?;
        self.check_status(output)
    }

    fn capture_output(&mut self, write: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send) -> Result<Output> {
        let child = self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = child
            .map_err(|error| Error::Git(format!("cannot start `git` ({error}); install git and add it to PATH")))?;
        let mut input = BufWriter::new(child.stdin.take().expect("stdin is piped"));
        // Git writes output while it reads input, so a single thread would deadlock on a full pipe.
        let output = thread::scope(|scope| {
            let writer = scope.spawn(move || write(&mut input).and_then(|()| input.flush()));
            let output = child.wait_with_output()?;
            let write_result = writer.join().expect("the input writer does not panic");
            // If git failed, its stderr is more informative than the broken pipe error in `write_result`.
            if output.status.success() { write_result.map(|()| output) } else { Ok(output) }
        });
        output.map_err(|error| Error::Git(format!("{}: {error}", self.description)))
    }

    fn check_status(&self, output: Output) -> Result<Vec<u8>> {
        if output.status.success() {
            return Ok(output.stdout);
        }
        let message = String::from_utf8_lossy(&output.stderr);
        let message = message.trim().trim_start_matches("fatal: ").trim_end_matches('.');
        Err(Error::Git(format!("{} ({}): {message}", self.description, output.status)))
    }
}

pub(super) fn decode_line(output: &[u8]) -> String {
    String::from_utf8_lossy(output.strip_suffix(b"\n").unwrap_or(output)).into_owned()
}

/// Splits the `output` of a git command run with `-z` into its NUL-terminated records.
pub(super) fn split_records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|record| !record.is_empty())
}

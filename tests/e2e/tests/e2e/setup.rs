//! Tests how `cargo xtask` installs system packages, on a `PATH` where they are missing.
//!
//! `sudo` and `apt-get` are doubles that log their arguments. Each run fails later, because `python3` is still missing.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    process::Command,
};

use tempfile::TempDir;
use tranchelock_e2e::{CommandOutput, get_binary_path, get_repository_root, run_command, run_script};

const TASKS: [&str; 3] = ["cargo xtask demo", "cargo xtask test", "cargo xtask test --quick"];
const USER_ID: u32 = 1000;

struct HostFixture(TempDir);

impl HostFixture {
    fn new(user_id: u32) -> Self {
        let directory = TempDir::new().unwrap();
        for program in ["sh", "bash", "env", "dirname", "script"] {
            let path = run_script(directory.path(), &format!("command -v {program}"));
            symlink(path.trim(), directory.path().join(program)).unwrap();
        }
        for (program, script) in [
            ("cargo", "[ $1 = xtask ] && shift && exec \"$XTASK\" \"$@\""),
            ("id", &format!("echo {user_id}")),
            ("node", "echo v99.0.0"),
            ("npm", "false"),
            ("sudo", "echo \"sudo $*\" >>\"$LOG\"; [ $1 = env ] || shift; exec \"$@\""),
            ("apt-get", "echo \"apt-get $*\" >>\"$LOG\""),
        ] {
            let path = directory.path().join(program);
            fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        Self(directory)
    }

    /// Runs `script`, and returns its output and the lines that `sudo` and `apt-get` logged.
    fn run_shell(&self, script: &str) -> (CommandOutput, Vec<String>) {
        let (directory, log_path) = (self.0.path(), self.0.path().join("log"));
        fs::write(&log_path, "").unwrap();
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", script]).current_dir(get_repository_root()).env_clear().env("PATH", directory);
        shell.env("XTASK", get_binary_path("xtask")).env("LOG", &log_path).env("CARGO_TARGET_DIR", directory);
        let output = run_command(&mut shell);
        (output, fs::read_to_string(log_path).unwrap().lines().map(String::from).collect())
    }

    fn run_task_on_terminal(&self, task: &str, response: &str) -> (CommandOutput, Vec<String>) {
        self.run_shell(&format!("echo {response} | script --quiet --return --command '{task}' /dev/null"))
    }
}

fn find_sudo_line(text: &str) -> &str {
    text.lines().find(|line| line.starts_with("sudo ")).unwrap_or_else(|| panic!("no sudo command in {text:?}"))
}

#[track_caller]
fn assert_installed(log: &[String]) {
    assert!(log.last().is_some_and(|line| line.starts_with("apt-get install -y -qq build-essential")), "{log:?}");
}

#[test]
fn install_without_terminal_fails_with_command_to_run() {
    let host = HostFixture::new(USER_ID);
    for task in TASKS {
        let (output, log) = host.run_shell(&format!("echo y | {task}"));
        assert_eq!((output.status, log), (1, vec![]), "{output:#?}");
        assert_installed(&host.run_shell(find_sudo_line(&output.stderr)).1);
    }
}

#[test]
fn install_on_terminal_runs_displayed_command_only_after_consent() {
    let host = HostFixture::new(USER_ID);
    for task in TASKS {
        for response in ["n", ""] {
            let (output, log) = host.run_task_on_terminal(task, response);
            assert!(output.stdout.contains("Run it? [y/N]"), "{output:#?}");
            assert_eq!((output.status, log), (1, vec![]), "{output:#?}");
        }
        let (output, log) = host.run_task_on_terminal(task, "y");
        assert_installed(&log);
        assert_eq!(log[0], find_sudo_line(&output.stdout).replace('\'', ""));
    }
}

#[test]
fn install_as_root_needs_no_sudo_or_terminal() {
    for task in TASKS {
        let (_, log) = HostFixture::new(0).run_shell(task);
        assert_installed(&log);
        assert_eq!(log[0], "apt-get update -qq");
    }
}

#[test]
fn install_in_ci_runs_sudo_unattended() {
    let (_, log) = HostFixture::new(USER_ID).run_shell(".ci/run");
    assert_installed(&log);
    assert!(log[0].starts_with("sudo --non-interactive "), "{log:?}");
}

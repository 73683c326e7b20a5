//! Installs the dependencies of the demo and the tests, or reports those that must be installed manually.

use std::{
    env, iter,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::apt;

/// A shell command that succeeds if a dependency is installed, and the Debian package that provides it.
#[derive(Clone, Copy)]
pub struct Package(&'static str, &'static str);

/// The system packages for a build, in which dependencies compile OpenSSL and SQLite from source.
pub const BUILD_PACKAGES: &[Package] = &[
    Package("command -v c++", "build-essential"),
    Package("command -v make", "make"),
    Package("command -v perl", "perl"),
];
pub const GIT_PACKAGE: Package = Package("command -v git", "git");
pub const GRADING_PACKAGES: &[Package] =
    &[Package("command -v bwrap", "bubblewrap"), GIT_PACKAGE, Package("python3 -c 'import ensurepip'", "python3-venv")];
const TESTING_PACKAGES: &[Package] = &[
    Package("command -v podman", "podman"),
    Package("test -d /usr/share/gocode/src/github.com/stretchr/testify", "golang-github-stretchr-testify-dev"),
    Package("test -d /usr/share/gocode/src/github.com/google/go-cmp", "golang-github-google-go-cmp-dev"),
    Package("command -v jq", "jq"),
    Package("command -v curl", "curl"),
    Package("command -v sqlite3", "sqlite3"),
    Package("command -v script", "bsdutils"),
    Package("command -v runc", "runc"),
    Package("command -v chromium", "chromium"),
    Package("command -v initdb || ls /usr/lib/postgresql/*/bin/initdb", "postgresql"),
];
const GO_PACKAGE_SPEC: &str = "go-nocgo>=1.26";
const REQUIREMENTS: &str = "tests/requirements.txt";

/// Installs all dependencies of the tests, linters and benchmarks.
pub fn install_all_dependencies(sh: &Shell) -> Result<()> {
    check_node(sh)?;
    install_packages(sh, &[BUILD_PACKAGES, GRADING_PACKAGES, TESTING_PACKAGES].concat())?;
    install_python_packages(sh, &["--requirement", REQUIREMENTS])?;
    install_go(sh)?;
    install_npm_packages(sh)
}

/// Installs Go from conda-forge into the target directory and prepends it to `PATH`. Debian's version is too old.
fn install_go(sh: &Shell) -> Result<()> {
    let prefix = crate::get_target_directory(sh).join("go");
    if !prefix.join("bin/go").exists() {
        let Some(installer) = ["micromamba", "mamba"].into_iter().find(|name| has_program(sh, name)) else {
            ensure!(has_program(sh, "go"), "go is not on PATH; install Go 1.24 or later, or micromamba, then retry");
            return Ok(());
        };
        cmd!(sh, "{installer} create --yes --quiet --prefix {prefix} --channel conda-forge {GO_PACKAGE_SPEC}")
            .quiet()
            .run()?;
    }
    prepend_directory_to_path(sh, prefix.join("bin"))
}

fn prepend_directory_to_path(sh: &Shell, directory: PathBuf) -> Result<()> {
    let path = sh.var_os("PATH").context("PATH is not set")?;
    sh.set_var("PATH", env::join_paths(iter::once(directory).chain(env::split_paths(&path)))?);
    Ok(())
}

pub fn has_program(sh: &Shell, program: &str) -> bool {
    is_script_successful(sh, &format!("command -v {program}"))
}

fn is_script_successful(sh: &Shell, script: &str) -> bool {
    cmd!(sh, "sh -c {script}").quiet().ignore_stdout().ignore_stderr().run().is_ok()
}

pub fn install_packages(sh: &Shell, packages: &[Package]) -> Result<()> {
    let missing: Vec<_> =
        packages.iter().filter(|package| !is_script_successful(sh, package.0)).map(|package| package.1).collect();
    if missing.is_empty() {
        return Ok(());
    }
    ensure!(
        has_program(sh, "apt-get"),
        "required packages are missing; install them (Debian names), then retry: {}",
        missing.join(" ")
    );
    apt::install_packages(sh, &missing)
}

pub fn install_pytest(sh: &Shell) -> Result<()> {
    install_python_packages(sh, &["--constraint", REQUIREMENTS, "pytest"])
}

/// Installs `packages` into a virtual environment in the target directory, and prepends it to `PATH`. pip makes no
/// registry request for a pinned version that is already installed.
fn install_python_packages(sh: &Shell, packages: &[&str]) -> Result<()> {
    let environment = crate::get_target_directory(sh).join("venv");
    let bin = environment.join("bin");
    if !bin.join("pip").exists() {
        cmd!(sh, "python3 -m venv {environment}").quiet().run()?;
    }
    cmd!(sh, "{bin}/pip install --quiet --disable-pip-version-check {packages...}").quiet().run()?;
    prepend_directory_to_path(sh, bin)
}

/// Fails unless Node.js satisfies `engines.node` in package.json, about which npm only warns.
/// Debian's package is too old, so nothing is installed.
pub fn check_node(sh: &Shell) -> Result<()> {
    let manifest: serde_json::Value = serde_json::from_str(&sh.read_file("package.json")?)?;
    let minimum_major: u32 = manifest["engines"]["node"]
        .as_str()
        .and_then(|range| range.strip_prefix(">=")?.parse().ok())
        .context("engines.node in package.json must have the form >=MAJOR")?;
    let version = cmd!(sh, "node --version").quiet().ignore_stderr().read().unwrap_or_default();
    let installed_major = version.trim_start_matches('v').split('.').next().and_then(|major| major.parse::<u32>().ok());
    ensure!(
        installed_major.is_some_and(|major| major >= minimum_major) && has_program(sh, "npm"),
        "Node.js {minimum_major} or later and npm are required (node --version: {version:?}); install them, then retry"
    );
    Ok(())
}

pub fn install_npm_packages(sh: &Shell) -> Result<()> {
    let (lock_file, marker_path) = (sh.read_file("package-lock.json")?, Path::new("node_modules/.installed"));
    if sh.read_file(marker_path).ok().as_ref() != Some(&lock_file) {
        cmd!(sh, "npm ci --no-audit --no-fund").quiet().ignore_stdout().run()?;
        sh.write_file(marker_path, lock_file)?;
    }
    Ok(())
}

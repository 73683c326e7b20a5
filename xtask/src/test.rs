//! Runs all CI checks, fastest first.

use std::env;

use anyhow::{Result, ensure};
use clap::Args;
use serde::Deserialize;
use xshell::{Shell, cmd};

use crate::{compute_units, plugins, program, setup, toolchain::install_crate};

const E2E_PACKAGE: &str = "tranchelock-e2e";
const CARGO_DENY_VERSION: &str = "0.22.3";

#[derive(Args)]
pub struct Test {
    /// Also run the linters, and fail on a stale binary instead of rebuilding it
    #[arg(long)]
    ci: bool,
    /// Run only the unit and invariant tests, which need no service, sandbox or network
    #[arg(long, conflicts_with = "ci")]
    quick: bool,
}

impl Test {
    pub fn run(&self, sh: &Shell) -> Result<()> {
        if self.quick {
            return run_quick_tests(sh);
        }
        setup::install_all_dependencies(sh)?;
        if self.ci {
            run_linters(sh)?;
            program::BuildProgram::new_check_only().run(sh)?;
            plugins::build_plugins(sh, true)?;
        } else if program::is_stale(sh)? {
            program::BuildProgram::default().run(sh)?;
        }
        plugins::verify_custody(sh)?;
        cmd!(sh, "cargo build --locked --workspace --all-targets").run()?;
        // `TRANCHELOCK_CASE` would reduce the corpora to one case.
        cmd!(sh, "cargo test --locked --workspace --no-fail-fast").env_remove("TRANCHELOCK_CASE").run()?;
        compute_units::check_compute_units(sh)?;
        Ok(cmd!(sh, "npm test").run()?)
    }
}

fn run_quick_tests(sh: &Shell) -> Result<()> {
    setup::install_packages(sh, &[setup::BUILD_PACKAGES, &[setup::GIT_PACKAGE]].concat())?;
    ensure!(
        !program::is_stale(sh)?,
        "the program's binary is older than its source; run `cargo xtask build-program`, then retry"
    );
    // `--exclude` would change the dependencies' features, and compile them again.
    let targets = list_integration_tests(sh)?.into_iter().map(|name| format!("--test={name}"));
    Ok(cmd!(sh, "cargo test --locked --workspace --no-fail-fast --lib --bins {targets...}").run()?)
}

/// Returns the names of the targets in the workspace's `tests/` directories, except for the end-to-end tests.
fn list_integration_tests(sh: &Shell) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Metadata {
        packages: Vec<Package>,
    }
    #[derive(Deserialize)]
    struct Package {
        name: String,
        targets: Vec<Target>,
    }
    #[derive(Deserialize)]
    struct Target {
        name: String,
        kind: Vec<String>,
    }

    let metadata: Metadata = serde_json::from_str(&cmd!(sh, "cargo metadata --no-deps --format-version 1").read()?)?;
    let packages = metadata.packages.into_iter().filter(|package| package.name != E2E_PACKAGE);
    let targets = packages.flat_map(|package| package.targets).filter(|target| target.kind == ["test"]);
    Ok(targets.map(|target| target.name).collect())
}

fn run_linters(sh: &Shell) -> Result<()> {
    let cargo_deny = install_crate(sh, "cargo-deny", CARGO_DENY_VERSION)?;
    let target = crate::get_target_directory(sh);
    cmd!(sh, "ruff check").run()?;
    cmd!(sh, "ruff format --check").run()?;
    cmd!(sh, "mypy").run()?;
    cmd!(sh, "npm run lint").run()?;
    for manifest in ["Cargo.toml", "plugins/Cargo.toml", "tests/fuzz/Cargo.toml"] {
        cmd!(sh, "cargo fmt --all --check --manifest-path {manifest}").run()?;
        cmd!(sh, "{cargo_deny} --locked --manifest-path {manifest} check --hide-inclusion-graph licenses sources")
            .run()?;
        let clippy = cmd!(sh, "cargo clippy --locked --workspace --all-targets --manifest-path {manifest}");
        clippy.arg("--target-dir").arg(&target).args(["--", "-D", "warnings"]).run()?;
    }
    Ok(())
}

/// Runs the invariant tests that match `filters`. It requires no sBPF toolchain or sandbox, so auditors can run it.
pub fn run_invariants(sh: &Shell, filters: &[String]) -> Result<()> {
    setup::install_packages(sh, setup::BUILD_PACKAGES)?;
    // Cargo runs tests in their package directory, so the path must be absolute.
    if let Some(binary) = env::var_os("TRANCHE_LOCK_SO") {
        sh.set_var("TRANCHE_LOCK_SO", std::path::absolute(binary)?);
    }
    Ok(cmd!(sh, "cargo test --locked --workspace --test program -- {filters...}").run()?)
}

//! `cargo xtask`: set-up, builds, the demo and benchmarks.

mod apt;
mod bench;
mod binaries;
mod compute_units;
mod mutate;
mod plugins;
mod program;
mod setup;
mod test;
mod toolchain;

use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

use anyhow::Result;
use clap::Parser;
use xshell::Shell;

#[derive(Parser)]
#[command(name = "cargo xtask")]
enum Task {
    /// Run the end-to-end demo on a local network, with the distributed binaries
    Demo(binaries::Demo),
    /// Install missing dependencies and run all tests
    Test(test::Test),
    /// Run the program's invariant suite on the committed binary, or on TRANCHE_LOCK_SO
    Invariants {
        /// Test name filters and test harness options
        #[arg(allow_hyphen_values = true)]
        filters: Vec<String>,
    },
    /// Remove each of the program's checks in turn, and list the mutants that no test detects
    Mutate(mutate::Mutate),
    /// Measure compute units, and time every command, endpoint and tool
    Bench(bench::Bench),
    /// Build the release archive for this platform
    Dist,
    /// Compile the program to sBPF and generate its IDL
    BuildProgram(program::BuildProgram),
    #[command(flatten)]
    Plugins(plugins::Command),
}

impl Task {
    fn run(self) -> Result<()> {
        let sh = Shell::new()?;
        sh.change_dir(Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap_or(Path::new(".")));
        match self {
            Self::Demo(demo) => demo.run(&sh),
            Self::Test(test) => test.run(&sh),
            Self::Invariants { filters } => test::run_invariants(&sh, &filters),
            Self::Mutate(mutate) => mutate.run(&sh),
            Self::Bench(bench) => bench.run(&sh),
            Self::Dist => binaries::build_release_archive(&sh),
            Self::BuildProgram(build) => build.run(&sh),
            Self::Plugins(command) => command.run(&sh),
        }
    }
}

fn get_target_directory(sh: &Shell) -> PathBuf {
    sh.current_dir().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// `cargo run` sets environment variables that break nested builds: Anchor's IDL builder mishandles `RUSTUP_TOOLCHAIN`,
/// and build scripts that track the others would rerun.
fn is_cargo_run_variable(name: &str) -> bool {
    name == "RUSTUP_TOOLCHAIN" || name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")
}

fn main() -> Result<ExitCode> {
    let inherited_variables: Vec<_> =
        env::vars_os().map(|(name, _)| name).filter(|name| is_cargo_run_variable(&name.to_string_lossy())).collect();
    if !inherited_variables.is_empty() {
        let mut child_command = Command::new(env::current_exe()?);
        let status = inherited_variables
            .iter()
            .fold(&mut child_command, |command, name| command.env_remove(name))
            .args(env::args_os().skip(1))
            .status()?;
        return Ok(ExitCode::from(status.code().unwrap_or(1) as u8));
    }
    Ok(Task::parse().run().map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    ))
}

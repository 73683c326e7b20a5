//! Builds, demos and packages the three binaries that users install.

use std::{env::consts, path::PathBuf};

use anyhow::Result;
use clap::Args;
use sha2::{Digest, Sha256};
use xshell::{Shell, cmd};

use crate::setup;

const BINARIES: [&str; 3] = ["tranchelock", "tranchelock-oracle", "tranchelock-localnet"];
const SHELLS: [&str; 4] = ["bash", "zsh", "fish", "powershell"];

/// Builds `BINARIES` and returns their directory. Each is built separately, as `cargo install` does, so that dependency
/// features which only Surfpool or a test enables are not compiled into the binaries that hold keys.
pub fn build_release_binaries(sh: &Shell) -> Result<PathBuf> {
    for binary in BINARIES {
        cmd!(sh, "cargo build --locked --release --package {binary}").quiet().run()?;
    }
    Ok(crate::get_target_directory(sh).join("release"))
}

#[derive(Args)]
pub struct Demo {
    /// Open the web app on sample vaults instead
    #[arg(long)]
    app: bool,
}

impl Demo {
    pub fn run(&self, sh: &Shell) -> Result<()> {
        if self.app {
            setup::check_node(sh)?;
        }
        setup::install_packages(sh, &[setup::BUILD_PACKAGES, setup::GRADING_PACKAGES].concat())?;
        setup::install_pytest(sh)?;
        // `--workspace` resolves the same dependency features as the tests, so no dependency is built twice.
        let binaries = BINARIES.map(|name| format!("--bin={name}"));
        cmd!(sh, "cargo build --locked --workspace {binaries...}").quiet().run()?;
        if self.app {
            setup::install_npm_packages(sh)?;
            return Ok(cmd!(sh, "npm run --silent demo").quiet().run()?);
        }
        let tranchelock = crate::get_target_directory(sh).join("debug/tranchelock");
        Ok(cmd!(sh, "{tranchelock} demo").quiet().run()?)
    }
}

/// Writes the release archive for this platform, and prints its digest and path.
pub fn build_release_archive(sh: &Shell) -> Result<()> {
    setup::install_packages(sh, setup::BUILD_PACKAGES)?;
    let (release_directory, output_directory) =
        (build_release_binaries(sh)?, crate::get_target_directory(sh).join("dist"));
    let name = format!("tranchelock-{}-{}-{}", env!("CARGO_PKG_VERSION"), consts::ARCH, consts::OS);
    let package_directory = output_directory.join(&name);
    sh.remove_path(&package_directory)?;
    let bin = sh.create_dir(package_directory.join("bin"))?;
    for binary in BINARIES {
        sh.copy_file(release_directory.join(binary).with_extension(consts::EXE_EXTENSION), &bin)?;
    }
    for shell in SHELLS {
        let script = sh.cmd(release_directory.join("tranchelock")).args(["completions", shell]).read()?;
        sh.write_file(package_directory.join("completions").join(format!("tranchelock.{shell}")), script)?;
    }
    let extra_paths =
        ["README.md", "LICENSE", "CHANGELOG.md", "SECURITY.md", "docs", "examples", "programs/tranche-lock/dist"];
    for file in cmd!(sh, "git ls-files {extra_paths...}").read()?.lines() {
        sh.write_file(package_directory.join(file), sh.read_binary_file(file)?)?;
    }
    let archive = output_directory.join(format!("{name}.tar.gz"));
    cmd!(sh, "tar -czf {archive} -C {output_directory} {name}").quiet().run()?;
    println!("{}  {}", hex::encode(Sha256::digest(sh.read_binary_file(&archive)?)), archive.display());
    Ok(())
}

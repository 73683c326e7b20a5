//! The pinned toolchain that builds the committed binaries, stored in the user's cache directory.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use xshell::{Cmd, Shell, cmd};

pub const RUST: &str = "1.100.1";
/// The standard library's source directory, relative to the sysroot.
const STD_SOURCE: &str = "lib/rustlib/src/rust/library";

/// The pinned compiler, with the standard library's source installed.
pub struct Toolchain {
    pub cache_directory: PathBuf,
    pub sysroot: PathBuf,
    /// The rustup toolchain to switch to, when the default one is another version.
    rustup: Option<&'static str>,
}

impl Toolchain {
    pub fn install(sh: &Shell) -> Result<Self> {
        let is_default = cmd!(sh, "rustc --version").read()?.starts_with(&format!("rustc {RUST} "));
        if !is_default {
            cmd!(sh, "rustup toolchain install {RUST} --profile minimal --no-self-update")
                .run()
                .with_context(|| format!("failed to install Rust {RUST}, which builds the committed binaries"))?;
        }
        let rustup = (!is_default).then_some(RUST);
        let toolchain_env = rustup.map(|version| ("RUSTUP_TOOLCHAIN", version));
        let sysroot = PathBuf::from(cmd!(sh, "rustc --print sysroot").envs(toolchain_env).read()?);
        if !sysroot.join(STD_SOURCE).exists() {
            cmd!(sh, "rustup component add rust-src")
                .envs(toolchain_env)
                .run()
                .with_context(|| format!("failed to install the rust-src component of Rust {RUST}"))?;
        }
        Ok(Self { cache_directory: get_cache_directory()?, sysroot, rustup })
    }

    /// Copies the standard library's source into the cache, once, and returns the copy's path. Patches are applied to
    /// the copy, because other projects share rustup's.
    pub fn copy_std_source(&self, sh: &Shell) -> Result<PathBuf> {
        let destination = self.cache_directory.join(format!("library-{RUST}"));
        if !destination.exists() {
            // The atomic rename prevents an interrupted copy from being used as a complete one.
            let (source, partial) = (self.sysroot.join(STD_SOURCE), self.cache_directory.join("library.partial"));
            sh.create_dir(&self.cache_directory)?;
            sh.remove_path(&partial)?;
            cmd!(sh, "cp -R {source} {partial}").quiet().run()?;
            fs::rename(&partial, &destination)?;
        }
        Ok(destination)
    }

    /// `cargo` or `rustc`, with the unstable flags that build the standard library enabled.
    pub fn build_command<'a>(&self, sh: &'a Shell, program: &str) -> Cmd<'a> {
        sh.cmd(program).env("RUSTC_BOOTSTRAP", "1").envs(self.rustup.map(|version| ("RUSTUP_TOOLCHAIN", version)))
    }
}

fn get_cache_directory() -> Result<PathBuf> {
    let base = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(base.context("cannot locate the cache directory; set HOME or XDG_CACHE_HOME")?.join("tranchelock/sbpf"))
}

/// Installs `version` of a crate into the cache, once, and returns the path of its executable of the same name.
pub fn install_crate(sh: &Shell, name: &str, version: &str) -> Result<PathBuf> {
    let root = get_cache_directory()?;
    cmd!(sh, "cargo install {name} --version {version} --locked --quiet --root {root}").quiet().run()?;
    Ok(root.join("bin").join(name))
}

/// Inserts `addition` after the first `anchor` in `file`, unless `file` already contains `addition`.
pub fn patch_file(sh: &Shell, file: &Path, anchor: &str, addition: &str) -> Result<()> {
    let text = sh.read_file(file)?;
    ensure!(text.contains(anchor), "cannot patch {}: anchor `{anchor}` not found", file.display());
    if !text.contains(addition) {
        sh.write_file(file, text.replacen(anchor, &format!("{anchor}{addition}"), 1))?;
    }
    Ok(())
}

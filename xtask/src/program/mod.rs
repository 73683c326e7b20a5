//! Builds the program binary and IDL, and checks that the committed copies match the source.

mod sbpf;

use std::path::{Path, PathBuf};

use anchor_lang_idl::build::IdlBuilder;
use anyhow::{Result, ensure};
use clap::Args;
use sha2::{Digest, Sha256};
use xshell::Shell;

const CRATE_DIRECTORY: &str = "programs/tranche-lock";
const DIST_DIRECTORY: &str = "programs/tranche-lock/dist";
const SOURCE_DIGEST_FILE: &str = "source.sha256";

#[derive(Args, Default)]
pub struct BuildProgram {
    /// Build for this program id instead of the default one
    #[arg(long, conflicts_with = "check")]
    program_id: Option<String>,
    /// Output directory for the binary and the IDL [default: the committed copy, or target/deploy with --program-id]
    #[arg(long, value_name = "DIR", conflicts_with = "check")]
    output: Option<PathBuf>,
    /// Write no files, and fail unless the committed files match a new build
    #[arg(long)]
    check: bool,
}

impl BuildProgram {
    pub fn new_check_only() -> Self {
        Self { check: true, ..Self::default() }
    }

    pub fn run(&self, sh: &Shell) -> Result<()> {
        let program_id = self.program_id.as_deref();
        let files = [
            ("tranche_lock.so", sbpf::build_program(sh, program_id)?),
            ("tranche_lock.json", build_idl(sh, program_id)?),
            (SOURCE_DIGEST_FILE, compute_source_digest(sh)?.into_bytes()),
        ];
        let output = match (&self.output, program_id) {
            (Some(output), _) => std::path::absolute(output)?,
            (None, Some(_)) => crate::get_target_directory(sh).join("deploy"),
            (None, None) => DIST_DIRECTORY.into(),
        };
        for (name, bytes) in files {
            let path = output.join(name);
            if sh.read_binary_file(&path).ok().as_ref() != Some(&bytes) {
                ensure!(!self.check, "{} is stale: run `cargo xtask build-program` and commit it", path.display());
                sh.write_file(&path, &bytes)?;
            }
            eprintln!("{}  {}", hex::encode(Sha256::digest(&bytes)), path.display());
        }
        Ok(())
    }
}

/// Compiles the source in the working directory of `sh`, and returns the binary.
pub fn compile_program(sh: &Shell) -> Result<Vec<u8>> {
    sbpf::build_program(sh, None)
}

/// Whether the source has changed since the committed files were built.
pub fn is_stale(sh: &Shell) -> Result<bool> {
    Ok(sh.read_file(Path::new(DIST_DIRECTORY).join(SOURCE_DIGEST_FILE)).ok() != Some(compute_source_digest(sh)?))
}

fn build_idl(sh: &Shell, program_id: Option<&str>) -> Result<Vec<u8>> {
    // Anchor sets its own `RUSTFLAGS`, which would invalidate the host build in a shared target directory.
    let target = format!("--target-dir={}", crate::get_target_directory(sh).join("idl").display());
    let builder = IdlBuilder::new().program_path(sh.current_dir().join(CRATE_DIRECTORY));
    let mut idl = builder.cargo_args(vec![target, "--locked".into(), "--lib".into()]).build()?;
    idl.address = program_id.map_or(idl.address, String::from);
    Ok(format!("{}\n", serde_json::to_string_pretty(&idl)?).into_bytes())
}

fn compute_source_digest(sh: &Shell) -> Result<String> {
    let mut pending = vec![Path::new(CRATE_DIRECTORY).join("src"), Path::new(CRATE_DIRECTORY).join("Cargo.toml")];
    let mut digest = Sha256::new();
    while let Some(path) = pending.pop() {
        if sh.current_dir().join(&path).is_dir() {
            pending.extend(sh.read_dir(&path)?);
        } else {
            digest.update(Sha256::digest(sh.read_file(&path)?.replace("\r\n", "\n")));
        }
    }
    Ok(format!("{}\n", hex::encode(digest.finalize())))
}

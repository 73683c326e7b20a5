//! Builds the desk's WebAssembly components and checks that they cannot sign.

mod checks;
mod compile;
mod component;
mod controls;
mod evidence;
mod provenance;
mod secrets;

use anyhow::{Result, ensure};
use clap::Subcommand;
use xshell::Shell;

use self::{checks::CHECKS, evidence::Evidence, provenance::Provenance};

const TOOLS: [&str; 3] = ["spl_transfer_build", "payment_watch", "nonce_status"];
const MAX_TOTAL_BYTES: usize = 555_000;

#[derive(Subcommand)]
pub enum Command {
    /// Build the desk's components into plugins/ and record their provenance
    BuildPlugins {
        /// Write no files; fail unless the build reproduces the committed components
        #[arg(long)]
        check: bool,
    },
    /// Verify by static analysis that the committed components cannot sign or send transactions
    VerifyCustody,
}

impl Command {
    pub fn run(self, sh: &Shell) -> Result<()> {
        match self {
            Self::BuildPlugins { check } => build_plugins(sh, check),
            Self::VerifyCustody => verify_custody(sh),
        }
    }
}

pub fn build_plugins(sh: &Shell, check: bool) -> Result<()> {
    let components = compile::compile_components(sh)?;
    for (tool, wasm) in &components {
        let path = evidence::build_component_path(tool);
        if check {
            ensure!(sh.read_binary_file(&path)? == *wasm, "{} differs from the build output", path.display());
        } else {
            sh.write_file(&path, wasm)?;
        }
        eprintln!("{}  {} ({} bytes)", provenance::compute_digest(wasm), path.display(), wasm.len());
    }
    if check { Ok(()) } else { Provenance::from_components(sh, &components)?.write(sh) }
}

pub fn verify_custody(sh: &Shell) -> Result<()> {
    let (mut failure_count, mut total_bytes) = (0, 0);
    let mut report = |name: &str, result: Result<String>| match result {
        Ok(summary) => println!("  ok    {name}: {summary}"),
        Err(error) => {
            failure_count += 1;
            println!("  FAIL  {name}: {error:#}");
        }
    };
    for tool in TOOLS {
        let evidence = Evidence::read(sh, tool)?;
        total_bytes += evidence.wasm.len();
        println!("{tool} ({} bytes)", evidence.wasm.len());
        for check in &CHECKS {
            report(check.name, check.run_with_controls(&evidence));
        }
    }
    ensure!(failure_count == 0, "{failure_count} custody checks failed");
    ensure!(
        total_bytes <= MAX_TOTAL_BYTES,
        "the components total {total_bytes} bytes, which exceeds the limit of {MAX_TOTAL_BYTES}"
    );
    println!("All checks passed and rejected their negative controls. Total size: {total_bytes} bytes.");
    Ok(())
}

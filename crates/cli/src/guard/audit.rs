use std::{
    fs::{self, File},
    io::BufWriter,
    path::{Path, PathBuf},
};

use clap::{Args, Subcommand};
use serde_json::json;
use tranchelock_audit::{AuditError, Format, export_log};
use tranchelock_console::Outcome;
use tranchelock_guard::{
    Config,
    audit::{AuditLog, AuditReport},
};
use tranchelock_types::Failure;

use super::ConfigArg;
use crate::Context;

#[derive(Subcommand)]
pub enum Command {
    /// Detect modified, deleted or reordered entries, and compare receipts with the chain
    Verify {
        #[command(flatten)]
        log: LogArg,
        /// The key that must have signed the log's seal, such as the oracle's
        #[arg(long, value_name = "ADDRESS")]
        signer: Vec<String>,
        /// The --json output of an earlier run, whose position the log must still contain
        #[arg(long, value_name = "FILE")]
        checkpoint: Vec<PathBuf>,
        /// Do not compare receipts with the chain
        #[arg(long)]
        offline: bool,
    },
    /// Write the log to a new file
    Export {
        #[command(flatten)]
        log: LogArg,
        #[arg(long, short, value_name = "FILE")]
        output: PathBuf,
        /// json or csv [default: csv for a name that ends in .csv, else json]
        #[arg(long)]
        format: Option<Format>,
    },
}

#[derive(Args)]
pub struct LogArg {
    /// A state or data directory, an SQLite file, a postgres:// URL or a JSON export [default: the log of --config]
    #[arg(conflicts_with = "config")]
    log: Option<String>,
}

impl LogArg {
    async fn open(&self, config: &ConfigArg) -> Result<(AuditLog, Option<Config>), Failure> {
        if let Some(location) = &self.log {
            return Ok((AuditLog::open(location).await?, None));
        }
        let config = config.read()?;
        Ok((AuditLog::from_config(&config).await?, Some(config)))
    }
}

impl Command {
    pub(super) async fn run(self, context: &Context, config: &ConfigArg) -> Result<Outcome, Failure> {
        match self {
            Self::Verify { log, signer, checkpoint, offline } => {
                let (mut log, config) = log.open(config).await?;
                log.expect_signers(&signer);
                checkpoint.iter().try_for_each(|path| log.expect_checkpoint(path))?;
                let connect_chain = || {
                    config.map_or_else(
                        || Ok(context.chain.create_chain()?),
                        |config| config.connect_chain_at(context.chain.url.clone()),
                    )
                };
                let report = log.verify_entries(|| (!offline).then(connect_chain).transpose()).await?;
                Ok(Outcome::new(json!(report), format_report(&report)))
            }
            Self::Export { log, output, format } => {
                let (mut log, _) = log.open(config).await?;
                let file = File::create_new(&output).map_err(AuditError::from)?;
                let format = format.unwrap_or_else(|| detect_format(&output));
                // The file is deleted on error, because a truncated CSV export is indistinguishable from a complete
                // one.
                let entry_count = export_log(log.source_mut(), format, BufWriter::new(file)).await;
                let entry_count = entry_count.inspect_err(|_| _ = fs::remove_file(&output))?;
                Ok(Outcome::new(
                    json!({ "output": output.to_string_lossy(), "entries": entry_count }),
                    format!("Wrote {entry_count} entries to {}.", output.display()),
                ))
            }
        }
    }
}

fn detect_format(path: &Path) -> Format {
    path.extension().and_then(|extension| extension.to_str()?.parse().ok()).unwrap_or(Format::Json)
}

fn format_report(report: &AuditReport) -> String {
    let AuditReport { entries, unsealed, receipts, receipts_found_on_chain, proofs, .. } = report;
    let mut lines = vec![format!("The log is intact: {entries} entries, of which {unsealed} are not sealed yet.")];
    if let Some(seal) = &report.seal {
        let signer_status = if report.signer_checked {
            "as expected"
        } else {
            "which was not checked: pass the expected key with --signer"
        };
        lines.push(format!("  sealed by  {}, {signer_status}", seal.signer));
    }
    lines.extend(
        (*receipts > 0)
            .then(|| format!("  receipts   {receipts} signed, {receipts_found_on_chain} compared with the chain")),
    );
    lines.extend(
        (*proofs > 0).then(|| format!("  proofs     {proofs} signed, each for its entry's milestone and submission")),
    );
    lines.join("\n")
}

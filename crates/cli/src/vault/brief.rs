//! `tranchelock vault brief`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use solana_pubkey::Pubkey;
use tranchelock_archive::TASK_FILE;
use tranchelock_console::Outcome;
use tranchelock_oracle_client::{Checkout, MilestoneTask};
use tranchelock_sdk::tranche::fetch_tranche_vault;
use tranchelock_types::{Failure, escape_text, format_count};

use crate::{Context, context::VaultArg, service::OracleArg};

const MAX_LISTED_FILES: usize = 200;

#[derive(Args)]
pub struct Brief {
    #[command(flatten)]
    vault: VaultArg,
    /// A new or empty directory. For a repository, it becomes a git working copy
    #[arg(long, short, value_name = "DIR")]
    output: PathBuf,
    /// The zero-based milestone index [default: the next]
    #[arg(long, value_name = "N")]
    milestone: Option<u8>,
    #[command(flatten)]
    oracle: OracleArg,
}

impl Brief {
    pub async fn run(self, context: &Context) -> Result<Outcome, Failure> {
        let (address, chain) = (self.vault.parse_address()?, context.chain.create_chain()?);
        let vault = fetch_tranche_vault(&chain, &address).await?.state;
        let task = self.oracle.connect(&chain, &vault.oracle).await?.fetch_task(&vault, self.milestone).await?;
        if task.is_project() {
            let checkout = task.create_checkout(&self.output, |line| context.console.print_progress(line)).await?;
            return Ok(self.describe_checkout(&address, &task, &checkout));
        }
        let archive = task.fetch_brief_archive(None).await?;
        archive.unpack_if_missing(&self.output)?;
        let files: Vec<_> = archive.iter_files().map(|file| file.path).collect();
        let (index, output) = (task.milestone, self.output.display().to_string());
        let mut lines =
            vec![format!("The brief of milestone {index} is in {output}, with {}.", format_count(files.len(), "file"))];
        lines.extend(files.iter().take(MAX_LISTED_FILES).map(|path| format!("  {}", escape_text(path))));
        lines.extend(
            (files.len() > MAX_LISTED_FILES).then(|| format!("  … and {} more", files.len() - MAX_LISTED_FILES)),
        );
        let fields = json!({"vault": address.to_string(), "milestone": index, "output": output, "files": files});
        Ok(Outcome::new(fields, lines.join("\n")))
    }

    fn describe_checkout(&self, vault: &Pubkey, task: &MilestoneTask, checkout: &Checkout) -> Outcome {
        let Checkout { brief, is_new, task_file, dependencies } = checkout;
        let (index, output) = (task.milestone, self.output.display().to_string());
        let (file_count, task_path) = (brief.base.iter_files().count(), self.output.join(task_file));
        let summary = match is_new {
            true => {
                format!(
                    "{output} is a git working copy for milestone {index}, with {}.",
                    format_count(file_count, "file")
                )
            }
            false => format!("{output} is already a working copy for milestone {index}. Your changes are untouched."),
        };
        let task_note = match task_file == TASK_FILE {
            true => String::new(),
            false => format!(" (the repository uses or tracks the name {TASK_FILE})"),
        };
        let lines = [
            summary,
            format!("  task      {}{task_note}", task_path.display()),
            format!("  editable  {}", escape_text(&brief.config.editable.join(", "))),
            format!("  test      tranchelock test {output}"),
            format!("  submit    tranchelock submit {vault} {output}"),
        ];
        let fields = json!({
            "vault": vault.to_string(),
            "milestone": index,
            "output": output,
            "created": is_new,
            "file_count": file_count,
            "task_file": task_file,
            "framework": brief.framework,
            "editable": brief.config.editable,
            "dependencies": dependencies,
        });
        Outcome::new(fields, lines.join("\n"))
    }
}

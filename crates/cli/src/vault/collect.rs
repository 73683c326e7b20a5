//! `tranchelock vault collect`.

use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use serde_json::{Value, json};
use solana_signature::Signature;
use tranchelock_archive::git::Repository;
use tranchelock_console::Outcome;
use tranchelock_oracle_client::{PaidWork, fetch_releases, fetch_transaction_releases, wait_for_finality};
use tranchelock_oracle_protocol::api::SubmissionId;
use tranchelock_types::{Failure, format_count};
use tranchelock_work::{BranchDelivery, Delivery, DirectoryDelivery};

use crate::{Context, context::VaultArg, service::OracleArg};

#[derive(Args)]
#[command(group(ArgGroup::new("destination").required(true)))]
pub struct Collect {
    #[command(flatten)]
    vault: VaultArg,
    /// Commit the graded changes on the base, as this new branch. Several milestones become NAME-milestone-N
    #[arg(long, value_name = "NAME", group = "destination")]
    branch: Option<String>,
    /// The git repository for --branch [default: that of the current directory]
    #[arg(long, value_name = "DIR", conflicts_with = "output")]
    repository: Option<PathBuf>,
    /// Write each paid milestone to DIR/milestone-N
    #[arg(long, short, value_name = "DIR", group = "destination")]
    output: Option<PathBuf>,
    /// Collect only the milestone with this zero-based index
    #[arg(long, value_name = "N")]
    milestone: Option<u8>,
    /// The release transaction, if the vault's history is too long to search or its address was reused
    #[arg(long, value_name = "SIGNATURE")]
    release: Option<Signature>,
    #[command(flatten)]
    oracle: OracleArg,
}

enum Destination {
    Directory(PathBuf),
    Branch { repository: Repository, name: String },
}

impl Collect {
    pub async fn run(self, context: &Context) -> Result<Outcome, Failure> {
        let (address, wallet, destination) =
            (self.vault.parse_address()?, context.load_wallet()?, self.open_destination()?);
        let mut releases = match &self.release {
            Some(signature) => fetch_transaction_releases(&wallet.chain, &address, signature).await?,
            None => fetch_releases(&wallet.chain, &address).await?,
        };
        releases.retain(|release| self.milestone.is_none_or(|index| index == release.payload.milestone_idx));
        let build_no_release_error = || {
            Failure::refused("NothingPaid", format!("Found no release of the requested milestone of vault {address}."))
        };
        let oracle_address = releases.first().ok_or_else(build_no_release_error)?.oracle;
        let oracle = self.oracle.connect(&wallet.chain, &oracle_address).await?;

        let (mut collected, mut lines) = (Vec::new(), Vec::new());
        for release in &releases {
            let index = release.payload.milestone_idx;
            context.console.print_progress(&format!("Collecting milestone {index} once its release is final…"));
            wait_for_finality(&wallet.chain, &release.signature).await?;
            let paid_work = oracle.fetch_paid_work(&wallet.signer, release).await?;
            let (fields, text) = destination.write_paid_work(&paid_work, releases.len() > 1)?;
            collected.push(fields);
            lines.push(text);
        }
        Ok(Outcome::new(json!({"vault": address.to_string(), "collected": collected}), lines.join("\n")))
    }

    fn open_destination(&self) -> Result<Destination, Failure> {
        let Some(name) = self.branch.clone() else {
            return Ok(Destination::Directory(self.output.clone().unwrap_or_default()));
        };
        let repository = Repository::open(self.repository.as_deref().unwrap_or(Path::new("."))).map_err(|error| {
            Failure::bad_input(
                "NoRepository",
                format!("{error}\nRun this in your repository, or pass --repository DIR."),
            )
        })?;
        Ok(Destination::Branch { repository, name })
    }
}

impl Destination {
    /// Writes one milestone's work, and describes the result as JSON and as text.
    fn write_paid_work(&self, paid_work: &PaidWork, has_several_milestones: bool) -> Result<(Value, String), Failure> {
        let (delivery, id) = (Delivery::new(paid_work)?, SubmissionId::from(paid_work.release.payload));
        let (index, hash) = (id.index, id.submission_hash);
        let (mut fields, summary, patch) = match self {
            Self::Directory(output_directory) => {
                let DirectoryDelivery { directory, files, patch } = delivery.write_directory(output_directory)?;
                let output = directory.display().to_string();
                let summary = format!("{} in {output}, with the hash {hash}", format_count(files.len(), "file"));
                (json!({"output": output, "files": files}), summary, patch)
            }
            Self::Branch { repository, name } => {
                let name = if has_several_milestones { format!("{name}-milestone-{index}") } else { name.clone() };
                let BranchDelivery { commit, base_commit, changed_paths, patch } =
                    delivery.create_branch(repository, &name)?;
                let count = format_count(changed_paths.len(), "file");
                let summary = format!("branch {name} is at {commit:.12}, which changes {count} of {base_commit:.12}");
                let fields =
                    json!({"branch": name, "commit": commit, "base_commit": base_commit, "files": changed_paths});
                (fields, summary, patch)
            }
        };
        let (patch, ungraded) = (patch.map(|path| path.display().to_string()), delivery.list_ungraded_paths());
        let mut text = format!("Milestone {index}: {summary}.");
        if let Some(patch) = &patch {
            let count = format_count(ungraded.len(), "file");
            text +=
                &format!("\n  The agent's changes to {count} were not graded. Read them before `git apply`: {patch}");
        }
        fields["milestone"] = json!(index);
        fields["submission_hash"] = json!(hash);
        fields["release"] = json!(paid_work.release.signature.to_string());
        fields["ungraded"] = json!(ungraded);
        fields["patch"] = json!(patch);
        Ok((fields, text))
    }
}

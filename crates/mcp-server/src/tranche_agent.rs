//! Agent operations on a tranche vault: submitting work and releasing tranches.

use std::{
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use jiff::Timestamp;
use serde_json::{Value, json};
use solana_pubkey::Pubkey;
use tokio::sync::Mutex;
use tranchelock_archive::{Archive, Brief, File, find_secrets_with_scanner};
use tranchelock_guard::{Guard, PaymentStatus, Secrets, StoreError};
use tranchelock_input::get_home_directory;
use tranchelock_oracle_client::{OracleError, PackWork, PackedWork, PinStore, WorkSource, prepare_submission};
use tranchelock_rpc::Signer;
use tranchelock_sdk::{
    Chain,
    tranche::{Proof, plan_release},
};
use tranchelock_types::Failure;

use crate::Result;

pub struct TrancheAgent {
    guard: Arc<Guard>,
    chain: Chain,
    signer: Signer,
    pins: PinStore,
    pack_work: Arc<PackWork>,
    /// Serializes submissions, so that only one archive is in memory at a time.
    submission_lock: Mutex<()>,
}

fn build_live_locked_response() -> Value {
    json!({ "status": PaymentStatus::ReadyButLiveLocked, "executionPerformed": false })
}

/// Resolves `directory` under `root`, following symlinks. The error does not reveal which paths exist outside `root`.
fn resolve_subdirectory(root: &Path, directory: &str) -> Result<PathBuf> {
    let (root, directory) =
        (root.canonicalize().map_err(StoreError::wrap_io_error(root))?, Path::new(directory.trim()));
    let resolved =
        root.join(directory).canonicalize().ok().filter(|resolved| resolved.starts_with(&root) && resolved.is_dir());
    resolved.filter(|_| !directory.components().any(|component| component == Component::ParentDir)).ok_or_else(|| {
        Failure::refused(
            "OutsideSubmissions",
            "`directory` must be a subdirectory of the configured `submissions` directory.",
        )
    })
}

/// Whether the path or content of `file` contains a key or one of the literals in `secrets`.
fn file_contains_secret(secrets: &Secrets, file: File) -> bool {
    secrets.contains_literal(file.path)
        || secrets.contains_literal(&String::from_utf8_lossy(file.data))
        || !find_secrets_with_scanner(secrets.scanner(), [file]).is_empty()
}

/// Runs `pack_work`, then rejects an archive that contains one of the seeds or API keys in `secrets`.
fn pack_submission(
    pack_work: &PackWork,
    directory: &Path,
    brief: Option<&Brief>,
    secrets: &Secrets,
) -> Result<PackedWork> {
    let secret_error = |message: &str| Failure::refused("SecretInSubmission", secrets.redact_text(message));
    let work = pack_work(directory, brief)
        .map_err(|failure| if failure.code == "SecretFound" { secret_error(&failure.message) } else { failure })?;
    if let Some(file) =
        Archive::open(work.archive.to_vec())?.iter_files().find(|&file| file_contains_secret(secrets, file))
    {
        return Err(secret_error(&format!("File {:?} contains a secret; submission aborted.", file.path)));
    }
    // Drop `preview`: the description is written to the audit log, which must not contain unpaid work.
    Ok(PackedWork { preview: None, ..work })
}

impl TrancheAgent {
    pub fn open(guard: Arc<Guard>, pack_work: Arc<PackWork>) -> Result<Self> {
        let (chain, signer, secrets) = (guard.config.connect_chain()?, guard.load_signer()?, guard.secrets.clone());
        let pack_work: Arc<PackWork> =
            Arc::new(move |directory, brief| pack_submission(&*pack_work, directory, brief, &secrets));
        Ok(Self {
            guard,
            chain,
            signer,
            pins: PinStore::from_home(&get_home_directory()),
            pack_work,
            submission_lock: Mutex::default(),
        })
    }

    /// Submits `directory` to the pinned oracle of `vault`, and releases the tranche on a pass.
    pub async fn submit_work(&self, vault: &Pubkey, directory: &str) -> Result<Value> {
        let (config, _lock_guard) = (&self.guard.config, self.submission_lock.lock().await);
        config.ensure_file_unchanged()?;
        let root = config
            .submissions_directory
            .as_ref()
            .ok_or_else(|| config.build_config_error("`submissions` is required"))?;
        let source = WorkSource { path: resolve_subdirectory(root, directory)?, pack: self.pack_work.clone() };
        let prepared = prepare_submission(&self.chain, &self.signer, vault, &source, &self.pins, None, None).await;
        // A packing error can quote sponsor-controlled editable patterns and file names.
        if let Err(OracleError::Packing(failure)) = &prepared {
            self.record_untrusted_text(&failure.message).await?;
        }
        let prepared = prepared?;
        if !config.live {
            return Ok(build_live_locked_response());
        }
        self.guard
            .append_log_entry("offer", &json!({ "vault": vault.to_string(), "offered": prepared.description }))
            .await?;
        let mut submitted = prepared.submit_work_and_release(|_| {}).await?;
        // `public_output` can quote unpaid work, so it is excluded from the audit log.
        let public_output = submitted.public_output.take();
        let entry = json!({ "vault": vault.to_string(), "verdict": submitted.verdict, "result": submitted });
        let mut response = self.log_completed_action("submitted", &entry, json!(submitted)).await;
        if let Some(output) = public_output {
            self.record_untrusted_text(&output).await?;
            response["public_output"] = json!(output);
        }
        Ok(response)
    }

    /// Records sponsor-controlled `text`. Call this before the model receives it, so that gate 1 can search it.
    async fn record_untrusted_text(&self, text: &str) -> Result<()> {
        let text = self.guard.secrets.redact_text(text);
        Ok(self.guard.untrusted.record_text("submit_work", &text, Timestamp::now().as_second()).await?)
    }

    /// Requires that `proof` is from a pinned oracle and pays this agent or a pinned spend vault, because the agent's
    /// key pays the fee and any rent.
    pub async fn release_tranche(&self, proof: &Proof) -> Result<Value> {
        self.guard.config.ensure_file_unchanged()?;
        let (agent, payload) = (self.signer.address(), proof.payload);
        self.pins.resolve_trusted_endpoint(&proof.oracle, None)?;
        if payload.agent != agent && !self.pins.has_payee(&payload.agent)? {
            return Err(Failure::refused(
                "NotTheAgent",
                format!("The proof's payee is {}; expected agent {agent} or a pinned spend vault.", payload.agent),
            ));
        }
        let plan = plan_release(&self.chain, &agent, proof).await?;
        let amount = plan.facts.asset.format_decimal(plan.facts.payload.amount);
        if !self.guard.config.live {
            return Ok(build_live_locked_response());
        }
        let transaction = self.chain.rpc.send_instructions(&plan.instructions, &[&self.signer]).await?.to_string();
        let released = json!({
            "released": true, "vault": payload.vault.to_string(), "milestone": payload.milestone_idx,
            "amount": amount, "transaction": transaction,
        });
        Ok(self.log_completed_action("release", &released, released.clone()).await)
    }

    /// Logs `entry` and returns `response`. A logging error only adds `not_logged`, because the action has completed.
    async fn log_completed_action(&self, kind: &str, entry: &Value, mut response: Value) -> Value {
        if let Err(failure) = self.guard.append_log_entry(kind, entry).await {
            self.guard
                .secrets
                .log_line(&format!("ERROR Cannot append {kind} entry to the audit log: {entry}. {failure}"));
            response["not_logged"] = json!(failure.message);
        }
        response
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn file_contains_secret_matches_registered_values_but_not_pem_header() {
        let key = ed25519_dalek::SigningKey::from_bytes(&std::array::from_fn(|index| (index * 37 + 11) as u8));
        let mut secrets = Secrets::default();
        secrets.register_address(key.verifying_key().to_bytes());
        secrets.register_literal("api-key-0123456789");
        let contains_secret =
            |text: &str| file_contains_secret(&secrets, File::new_regular("main.py", text.as_bytes()));
        assert!(contains_secret(&hex::encode(key.as_bytes())) && contains_secret("KEY = 'api-key-0123456789'"));
        assert!(!contains_secret("HEADER = '-----BEGIN PRIVATE KEY-----'"));
    }
}

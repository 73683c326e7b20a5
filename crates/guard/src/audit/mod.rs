//! Verifies the hash chain, seal, receipts and proofs of a guard's or an oracle's log.

mod claims;
mod onchain;

use std::path::Path;

use ed25519_dalek::SigningKey;
use serde::{Deserialize, Serialize};
use tranchelock_audit::{Seal, Source, VerifyOptions};
use tranchelock_input::read_text;
use tranchelock_sdk::Chain;
use tranchelock_types::Failure;

use self::claims::ClaimChecker;
use crate::{
    Config,
    error::Result,
    files::load_or_create_secret,
    ledger::{self, encode_address},
};

/// File name of the database in an oracle's data directory.
const ORACLE_DATABASE: &str = "oracle.db";

/// An audit log, with the signers and checkpoints to verify it against.
pub struct AuditLog {
    source: Source,
    expected: VerifyOptions,
}

#[derive(Serialize)]
pub struct AuditReport {
    pub entries: i64,
    /// Entries after the seal. An oracle seals periodically, so its newest entries may be unsigned.
    pub unsealed: i64,
    pub receipts: usize,
    pub receipts_found_on_chain: usize,
    pub proofs: usize,
    /// Whether the seal's signer was compared with an externally supplied address.
    pub signer_checked: bool,
    /// The latest seal, usable as a checkpoint that later versions of the log must contain.
    pub seal: Option<Seal>,
}

impl AuditLog {
    /// `location` is a guard's state directory, an oracle's data directory, an SQLite file, a `postgres://` URL or a
    /// JSON export.
    pub async fn open(location: &str) -> Result<Self> {
        let candidates = [ledger::DATABASE, ORACLE_DATABASE].map(|name| Path::new(location).join(name));
        let file = candidates.iter().find(|file| file.is_file()).map(|file| file.to_string_lossy());
        Ok(Self {
            source: Source::open(file.as_deref().unwrap_or(location)).await?,
            expected: VerifyOptions::default(),
        })
    }

    /// Opens the log in the state directory of `config`, and expects that guard's log key as the signer.
    pub async fn from_config(config: &Config) -> Result<Self> {
        let key = config.state_directory.join(ledger::LOG_KEY);
        if !key.exists() {
            return Err(Failure::bad_input(
                "NotALog",
                format!("Log key {} is missing: the guard has not run, or its state was deleted.", key.display()),
            ));
        }
        let mut log = Self::open(&config.state_directory.to_string_lossy()).await?;
        log.expected.signers.push(encode_address(&SigningKey::from_bytes(&load_or_create_secret(&key)?)));
        Ok(log)
    }

    pub fn source_mut(&mut self) -> &mut Source {
        &mut self.source
    }

    /// Replaces the expected seal signers, unless `signers` is empty.
    pub fn expect_signers(&mut self, signers: &[String]) {
        if !signers.is_empty() {
            self.expected.signers = signers.iter().map(|signer| signer.trim().to_owned()).collect();
        }
    }

    /// Adds the seal in `path`, the JSON of an earlier [`AuditReport`], as a checkpoint.
    pub fn expect_checkpoint(&mut self, path: &Path) -> Result<()> {
        #[derive(Deserialize)]
        struct Checkpoint {
            seal: Seal,
        }
        let checkpoint: Checkpoint = serde_json::from_str(&read_text(path)?).map_err(|_| {
            Failure::bad_input(
                "InvalidCheckpoint",
                format!("{} is not the JSON report of a verified, sealed log.", path.display()),
            )
        })?;
        // A checkpoint is meaningful only for a log sealed by the same key.
        if self.expected.signers.is_empty() {
            self.expected.signers.push(checkpoint.seal.signer.clone());
        }
        self.expected.checkpoints.push(checkpoint.seal);
        Ok(())
    }

    /// Calls `connect` only if the log has receipts. If it returns `None`, receipts are not verified on chain.
    pub async fn verify_entries(mut self, connect: impl FnOnce() -> Result<Option<Chain>>) -> Result<AuditReport> {
        let seal_signer = self.source.head().seal.iter().map(|seal| seal.signer.clone());
        let mut checker = ClaimChecker::new(seal_signer.chain(self.expected.signers.clone()).collect());
        let verified =
            tranchelock_audit::verify_log(&mut self.source, &self.expected, |entry| checker.visit_entry(entry)).await?;
        let (receipts, proofs) = checker.finish(&verified)?;
        let chain = if receipts.is_empty() { None } else { connect()? };
        if let Some(chain) = &chain {
            onchain::verify_receipts(chain, &receipts).await?;
        }
        Ok(AuditReport {
            entries: verified.entries,
            unsealed: verified.unsealed,
            receipts: receipts.len(),
            receipts_found_on_chain: chain.map_or(0, |_| receipts.len()),
            proofs,
            signer_checked: !self.expected.signers.is_empty(),
            seal: verified.seal,
        })
    }
}

//! Offline verification of the receipts and proofs in audit log entries.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;
use serde_json::{Value, json};
use tranchelock_audit::{Entry, VerifyReport};
use tranchelock_sdk::tranche::Proof;
use tranchelock_types::Failure;

use crate::{Receipt, error::Result};

/// Entry kinds that identify a guard's log: its first entry has one of them, and an oracle writes none.
const GUARD_ENTRY_KINDS: [&str; 6] = ["intent", "decision", "receipt", "refusal", "offer", "release"];

#[derive(Default)]
pub struct ClaimChecker {
    signers: Vec<String>,
    /// `[id, to, amount]` of each live ALLOW decision that has no receipt yet, keyed by entry hash.
    allowed_decisions: HashMap<String, Value>,
    receipted_payments: HashSet<(String, u64, u64)>,
    receipts: Vec<Receipt>,
    proof_count: usize,
    is_guard_log: bool,
    first_error: Option<Failure>,
}

impl ClaimChecker {
    pub fn new(signers: Vec<String>) -> Self {
        Self { signers, ..Self::default() }
    }

    pub fn visit_entry(&mut self, entry: &Entry) {
        if let Err(reason) = self.check_entry(entry) {
            self.first_error
                .get_or_insert(Failure::refused("FalseEntry", format!("Entry {}: {reason}.", entry.sequence)));
        }
    }

    /// Returns the receipts and the proof count, or the first error.
    pub fn finish(self, verified: &VerifyReport) -> Result<(Vec<Receipt>, usize)> {
        if self.is_guard_log && verified.unsealed > 0 {
            let message = format!(
                "The last {} entries are unsealed; expected 0, because a guard seals every write.",
                verified.unsealed
            );
            return Err(Failure::refused("UnsealedEntries", message));
        }
        self.first_error.map_or(Ok((self.receipts, self.proof_count)), Err)
    }

    fn check_entry(&mut self, entry: &Entry) -> Result<(), String> {
        let body: Value = entry.parse_body().map_err(|_| "`body` is not valid JSON")?;
        self.is_guard_log |= GUARD_ENTRY_KINDS.contains(&entry.kind.as_str());
        match entry.kind.as_str() {
            "decision" if body["decision"] == "ALLOW" && body["live"] == true => {
                self.allowed_decisions.insert(entry.hash.clone(), json!([body["id"], body["to"], body["amount"]]));
                Ok(())
            }
            "receipt" => self.check_receipt(Receipt::deserialize(&body).map_err(|_| "the receipt is malformed")?),
            _ if !body["proof"].is_null() => self.check_proof(&body),
            _ => Ok(()),
        }
    }

    fn check_receipt(&mut self, receipt: Receipt) -> Result<(), String> {
        if !receipt.is_signed() || !self.signers.contains(&receipt.signer) {
            return Err("the receipt is not signed by the log's key".into());
        }
        if self.allowed_decisions.remove(&receipt.decision_entry.hash)
            != Some(json!([receipt.id, receipt.to, receipt.amount]))
        {
            return Err("no decision entry before the receipt allows its `id`, `to` and `amount`".into());
        }
        if !self.receipted_payments.insert((receipt.vault.clone(), receipt.created_slot, receipt.sequence)) {
            return Err(format!(
                "an earlier receipt has the same `vault`, `created_slot` and `sequence` ({})",
                receipt.sequence
            ));
        }
        self.receipts.push(receipt);
        Ok(())
    }

    fn check_proof(&mut self, body: &Value) -> Result<(), String> {
        let proof = Proof::deserialize(&body["proof"]).map_err(|_| "the proof is malformed")?;
        if !proof.has_valid_signature() || !self.signers.contains(&proof.oracle.to_string()) {
            return Err(format!("the proof is not signed by the log's key; its `oracle` is {}", proof.oracle));
        }
        let payload = proof.payload;
        let signed_fields = [
            ("verdict", json!("pass")),
            ("vault", json!(payload.vault.to_string())),
            ("nonce", json!(payload.nonce)),
            ("index", json!(payload.milestone_idx)),
            ("submission_hash", json!(hex::encode(payload.submission_hash))),
            ("spec_hash", json!(hex::encode(payload.milestone_spec_hash))),
        ];
        if let Some((name, value)) = signed_fields.iter().find(|(name, value)| body[name] != *value) {
            return Err(format!(
                "the proof's milestone, submission or verdict does not match the entry: expected `{name}` {value}"
            ));
        }
        self.proof_count += 1;
        Ok(())
    }
}

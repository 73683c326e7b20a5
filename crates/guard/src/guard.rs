//! Stateful gate 1: loads the context, calls [`Rules::assess_proposal`], and records the decision.

use std::io::Read;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sqlx::SqliteConnection;
use tranchelock_payments::{InvoiceKey, PaymentRecord, PaymentState};
use tranchelock_rpc::Signer;
use tranchelock_types::{Failure, Report, Status, escape_text};

use crate::{
    Config, Hold, Secrets, StoreError, UntrustedTextStore,
    error::Result,
    gate::{Assessment, AssessmentContext, Decision, Proposal, Rules, VaultRules},
    ledger::{
        Ledger, LedgerTransaction, history, holds,
        payments::{Charge, Payment},
    },
    notify::Notifier,
    vault::Vault,
};

const MAX_CHECK_BYTES: u64 = 16 << 20;

pub struct Guard {
    pub config: Config,
    pub(crate) rules: Rules,
    pub(crate) vault: Option<Vault>,
    pub(crate) ledger: Ledger,
    pub(crate) notifier: Notifier,
    pub untrusted: UntrustedTextStore,
    pub secrets: Secrets,
}

/// A request that only gate 1 evaluates.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CheckRequest {
    #[serde(flatten)]
    pub proposal: Proposal,
    /// Untrusted text that the model has read, in addition to the text that the proxy recorded.
    pub untrusted_text: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct CheckResult {
    /// The normalized proposal that was assessed. A wallet must pay these values.
    #[serde(flatten)]
    pub proposal: Proposal,
    #[serde(flatten)]
    pub assessment: Assessment,
    pub hold: Option<String>,
    /// Whether `amount` now counts against the budgets and `id` is consumed.
    pub counted: bool,
    #[serde(skip)]
    pub(crate) payment: Option<Payment>,
}

/// The effect of an ALLOW decision.
#[derive(Clone, Copy, Serialize)]
#[serde(tag = "purpose", rename_all = "snake_case")]
pub(crate) enum Purpose<'a> {
    /// The decision is only reported, and no payment is reserved.
    Preview,
    /// An external wallet makes the payment.
    OtherWallet,
    /// The executor makes the payment if `live` is set and `blockers` is empty.
    Executor { live: bool, blockers: &'a [Failure] },
}

impl CheckRequest {
    /// Reads one JSON object: a proposal's fields, and optionally `untrusted_text`.
    pub fn read(input: impl Read) -> Result<Self> {
        let mut bytes = Vec::new();
        input.take(MAX_CHECK_BYTES + 1).read_to_end(&mut bytes).map_err(build_invalid_proposal_error)?;
        if bytes.len() as u64 > MAX_CHECK_BYTES {
            return Err(build_invalid_proposal_error("input exceeds 16 MiB"));
        }
        // Deserialize directly: a map would silently keep one of two `to` keys, and the wallet might use the other.
        serde_json::from_slice(bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&bytes))
            .map_err(build_invalid_proposal_error)
    }

    pub fn from_fields(fields: Map<String, Value>) -> Result<Self> {
        Self::deserialize(Value::Object(fields)).map_err(build_invalid_proposal_error)
    }
}

fn build_invalid_proposal_error(reason: impl std::fmt::Display) -> Failure {
    Failure::bad_input("InvalidProposal", format!("Cannot parse the proposal: {reason}."))
}

impl Guard {
    /// Fetches the vault if `config.vault` is set. Requires no key.
    pub async fn open(config: Config) -> Result<Self> {
        let (mut secrets, mut vault) = (config.collect_secrets(), None);
        if let Some(address) = config.vault {
            let vault = vault.insert(Vault::fetch(config.connect_chain()?, address).await?);
            secrets.register_address(vault.owner.to_bytes());
        }
        let rules = Rules {
            asset: vault.as_ref().map_or_else(|| Vec::from_iter(config.asset.clone()), Vault::list_asset_names),
            intents: config.intents.clone(),
            daily_total: config.daily_total,
            payments_per_hour: config.payments_per_hour,
        };
        let wallet = vault.as_ref().map_or_else(|| "another wallet".to_owned(), Vault::format_identity);
        let ledger = Ledger::open(&config.state_directory, &wallet, &mut secrets).await?;
        let untrusted = UntrustedTextStore::open(&config.untrusted_text_path).await?;
        let notifier = Notifier {
            command: config.notify_command.clone(),
            directory: config.path.with_file_name(""),
            secrets: secrets.clone(),
        };
        Ok(Self { config, rules, vault, ledger, notifier, untrusted, secrets })
    }

    /// Checkpoints the write-ahead logs. Exiting without this loses no data, but the logs grow and the next process
    /// must replay them.
    pub async fn close(self) {
        tokio::join!(self.ledger.close(), self.untrusted.close());
    }

    pub fn has_vault(&self) -> bool {
        self.vault.is_some()
    }

    /// Loads the agent's signer, and rejects the vault owner's key.
    pub fn load_signer(&self) -> Result<Signer> {
        let signer = self.config.load_signer()?;
        self.vault.iter().try_for_each(|vault| vault.ensure_not_owner(&signer.address()))?;
        Ok(signer)
    }

    /// Appends one entry to the audit log, redacted and sealed.
    pub async fn append_log_entry(&self, kind: &str, body: &(impl Serialize + Sync)) -> Result<()> {
        let mut database = self.ledger.lock_database().await;
        let mut ledger_transaction = self.ledger.begin_transaction(&mut database).await?;
        ledger_transaction.append_log_entry(kind, body).await?;
        ledger_transaction.commit().await
    }

    /// Runs the `notify` command for each notification that is due.
    pub async fn deliver_notifications(&self) {
        self.notifier.deliver_notifications(&self.ledger).await;
    }

    pub(crate) fn build_invoice_key(&self, id: &str) -> InvoiceKey {
        match &self.vault {
            Some(vault) => InvoiceKey::new(&vault.genesis_hash, vault.address, id),
            None => InvoiceKey::for_external_wallet(id),
        }
    }

    /// Runs only gate 1. For an external wallet, an ALLOW counts as paid unless `preview` is set. For a vault, it is
    /// always a preview, because only the executor pays from the vault.
    pub async fn check_payment(&self, request: CheckRequest, preview: bool) -> Result<CheckResult> {
        let proposal = request.proposal.validate_and_normalize_fields(&self.secrets)?;
        if let Some(text) = &request.untrusted_text {
            self.untrusted
                .record_text("the caller", &self.secrets.redact_text(text), Timestamp::now().as_second())
                .await?;
        }
        let (vault, purpose) = match &self.vault {
            Some(vault) => (VaultRules::from(&vault.fetch_state().await?), Purpose::Preview),
            None => (VaultRules::default(), if preview { Purpose::Preview } else { Purpose::OtherWallet }),
        };
        let result = self.decide_and_reserve_payment(&proposal, &vault, purpose).await?;
        self.deliver_notifications().await;
        Ok(result)
    }

    /// Assesses `proposal` without recording or reserving it, so the result must not authorize a payment.
    pub async fn assess_proposal(&self, proposal: &Proposal, vault: &VaultRules) -> Result<Assessment> {
        self.assess_proposal_with_connection(&mut *self.ledger.lock_database().await, proposal, vault, Timestamp::now())
            .await
    }

    async fn assess_proposal_with_connection(
        &self,
        database: &mut SqliteConnection,
        proposal: &Proposal,
        vault: &VaultRules,
        now: Timestamp,
    ) -> Result<Assessment> {
        let is_configured = self.rules.list_configured_payees(vault).any(|payee| payee == proposal.to);
        let source = async {
            if is_configured { Ok(None) } else { self.untrusted.find_source(&proposal.to, now.as_second()).await }
        };
        let (history, untrusted_source) =
            tokio::try_join!(history::load_history(database, proposal, is_configured, now), source)?;
        Ok(self.rules.assess_proposal(proposal, &AssessmentContext { now, vault, history, untrusted_source }))
    }

    /// Reads budgets, decides and reserves in one transaction, so that two callers cannot reserve the same allowance.
    pub(crate) async fn decide_and_reserve_payment(
        &self,
        proposal: &Proposal,
        vault: &VaultRules,
        purpose: Purpose<'_>,
    ) -> Result<CheckResult> {
        self.config.ensure_file_unchanged()?;
        let mut database = self.ledger.lock_database().await;
        let mut ledger_transaction = self.ledger.begin_transaction(&mut database).await?;
        let now = Timestamp::now();
        let mut assessment =
            self.assess_proposal_with_connection(&mut ledger_transaction.transaction, proposal, vault, now).await?;
        let state = match purpose {
            _ if assessment.decision != Decision::Allow => None,
            Purpose::OtherWallet => Some(PaymentState::Allowed),
            Purpose::Executor { live, blockers: [] } => live.then_some(PaymentState::Reserved),
            Purpose::Executor { .. } => {
                assessment.decision = Decision::Block;
                None
            }
            Purpose::Preview => None,
        };

        let intent_entry = ledger_transaction.append_log_entry("intent", proposal).await?;
        let entry = DecisionEntry {
            proposal,
            assessment: &assessment,
            purpose,
            intent_entry: intent_entry.sequence,
            config: &self.config.digest,
        };
        let decision = ledger_transaction.append_log_entry("decision", &entry).await?;
        let is_auto_approved = !assessment.approved_by_owner
            && vault.approval_threshold.is_none_or(|threshold| proposal.amount <= threshold);
        let (mut payment, mut hold) = (None, None);
        if let Some(state) = state {
            let charge = Charge {
                proposal: proposal.clone(),
                intent: assessment.intent.clone(),
                is_auto_approved,
                decision,
                time: now,
                receipt: None,
                failure: None,
            };
            let record =
                PaymentRecord::load(&mut ledger_transaction.transaction, self.build_invoice_key(&proposal.id)).await;
            let transition = record.map_err(StoreError::from)?.build_transition(state, None);
            payment = Some(charge.save_transition(&mut ledger_transaction.transaction, &transition).await?);
            holds::close_invoice_holds(&mut ledger_transaction.transaction, proposal, assessment.approved_by_owner)
                .await?;
        } else if assessment.decision == Decision::Hold && !matches!(purpose, Purpose::Preview) {
            hold = self.create_hold(&mut ledger_transaction, proposal, &assessment, now).await?.map(|hold| hold.hold);
        }
        ledger_transaction.commit().await?;
        Ok(CheckResult { proposal: proposal.clone(), assessment, hold, counted: payment.is_some(), payment })
    }

    /// Notifies the owner only when the hold is first created, not when `proposal` is repeated.
    async fn create_hold(
        &self,
        ledger_transaction: &mut LedgerTransaction<'_>,
        proposal: &Proposal,
        assessment: &Assessment,
        now: Timestamp,
    ) -> Result<Option<Hold>> {
        if let Some(hold) =
            holds::insert_hold(&mut ledger_transaction.transaction, proposal, &assessment.signals, now).await?
        {
            let next_command = format!("tranchelock guard approve {}", hold.hold);
            self.notifier
                .enqueue_notification(
                    &mut ledger_transaction.transaction,
                    "hold",
                    proposal,
                    json!({ "hold": hold.hold, "signals": hold.signals, "next": next_command }),
                )
                .await?;
        }
        let invoice_holds = holds::list_invoice_holds(&mut ledger_transaction.transaction, &proposal.id, now).await?;
        Ok(invoice_holds.into_iter().find(|hold| hold.proposal.serialize_terms() == proposal.serialize_terms()))
    }
}

#[derive(Serialize)]
struct DecisionEntry<'a> {
    #[serde(flatten)]
    proposal: &'a Proposal,
    #[serde(flatten)]
    assessment: &'a Assessment,
    #[serde(flatten)]
    purpose: Purpose<'a>,
    intent_entry: i64,
    config: &'a str,
}

impl Report for CheckResult {
    fn format_text(&self) -> String {
        let hold = self.hold.iter().map(|hold| format!("\n  Held for owner review as {hold}."));
        let signals = self.assessment.signals.iter().map(|signal| format!("\n  {signal}"));
        format!(
            "{} \"{}\"{}",
            self.assessment.decision,
            escape_text(&self.proposal.id),
            signals.chain(hold).collect::<String>()
        )
    }

    fn get_exit_status(&self) -> Option<Status> {
        (self.assessment.decision != Decision::Allow).then_some(Status::Refused)
    }
}

//! The ledger as a payment store: each transition commits with its budget totals, log entry and notification.

use jiff::Timestamp;
use serde_json::json;
use tranchelock_payments::{PaymentRecord, PaymentState, Store, Transition};
use tranchelock_types::{Failure, Status};

use crate::{
    Guard, Receipt, StoreError,
    error::Result,
    ledger::payments::{self, Charge, UnpaidReason},
    vault::Vault,
};

pub(super) struct LedgerStore<'a> {
    pub guard: &'a Guard,
    pub vault: &'a Vault,
}

/// Returns the error for a `state` in which the approval request was rejected or expired.
pub(super) fn find_request_error(state: &PaymentState) -> Option<Failure> {
    match state {
        PaymentState::Rejected => {
            Some(Failure::refused("RequestRejected", "The owner rejected this invoice's approval request."))
        }
        PaymentState::Lapsed => {
            Some(Failure::refused("RequestExpired", "This invoice's approval request expired without review."))
        }
        _ => None,
    }
}

/// Funds may already be transferred when the ledger fails, so `failure` must not be reported as a rejection.
pub(super) fn mark_outcome_unknown(failure: Failure) -> Failure {
    Failure { status: Status::Unknown, ..failure }
}

impl Store for LedgerStore<'_> {
    async fn commit_transition(&self, transition: Transition) -> Result<PaymentRecord> {
        let (Guard { ledger, notifier, secrets, .. }, previous) = (self.guard, &transition.previous);
        let mut database = ledger.lock_database().await;
        let mut ledger_transaction = ledger.begin_transaction(&mut database).await?;
        let charge = payments::find_charge(&mut ledger_transaction.transaction, &previous.key).await?;
        let charge = charge.ok_or(StoreError::from(sqlx::Error::RowNotFound))?;
        let mut charge = Charge { time: Timestamp::now(), ..charge };

        let proposal = &charge.proposal;
        let mut entry = json!({ "id": proposal.id, "to": proposal.to, "amount": proposal.amount, "decision_entry": charge.decision });
        let is_request_logged = matches!(previous.state, PaymentState::Imported { request: Some(_), .. });
        match (&transition.state, &transition.attempt) {
            (PaymentState::Paid { signature }, Some(attempt)) => {
                let receipt = Receipt::issue(self.vault, &charge, &attempt.payment, signature, &ledger.key);
                ledger_transaction.append_log_entry("receipt", &receipt).await?;
                charge.receipt = Some(receipt);
            }
            (PaymentState::Requested { .. }, Some(attempt)) if !is_request_logged => {
                let sequence = attempt.payment.sequence;
                entry["request"] = json!(sequence);
                ledger_transaction.append_log_entry("request", &entry).await?;
                let next_command = format!("tranchelock spend approve {} {sequence}", self.vault.address);
                let notification = json!({ "request": sequence, "next": next_command });
                notifier
                    .enqueue_notification(&mut ledger_transaction.transaction, "request", proposal, notification)
                    .await?;
            }
            (state, _) => {
                if let Some(failure) = transition.cause.clone().or_else(|| find_request_error(state)) {
                    let Failure { code, message: reason, .. } = secrets.redact_failure(failure);
                    (entry["code"], entry["reason"]) = (json!(code), json!(reason));
                    ledger_transaction.append_log_entry("not_paid", &entry).await?;
                    charge.failure = Some(UnpaidReason { code, reason });
                }
            }
        }
        let payment = charge.save_transition(&mut ledger_transaction.transaction, &transition).await?;
        ledger_transaction.commit().await?;
        Ok(payment.record)
    }
}

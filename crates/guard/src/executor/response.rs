//! The executor's response to a payment request.

use serde::Serialize;
use solana_pubkey::Pubkey;
use tranche_lock::VaultError;
use tranchelock_payments::PaymentState;
use tranchelock_rpc::Signer;
use tranchelock_types::{Failure, Status};

use crate::{
    Receipt,
    gate::{Decision, Signal},
    ledger::payments::{Payment, UnpaidReason},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PaymentStatus {
    Paid,
    ReadyButLiveLocked,
    Held,
    AwaitingApproval,
    Blocked,
    NotPaid,
    /// The payment may be confirmed or still pending. Retrying with the same `id` is safe.
    Unknown,
}

#[derive(Clone, Debug, Serialize)]
pub struct PaymentResponse {
    pub status: PaymentStatus,
    /// Whether funds were transferred. `null` while the outcome is unknown.
    #[serde(rename = "executionPerformed")]
    pub execution_performed: Option<bool>,
    /// The response describes an earlier call; this call signed no new transaction.
    pub repeated: bool,
    pub decision: Option<Decision>,
    pub signals: Vec<Signal>,
    pub blockers: Vec<Failure>,
    pub hold: Option<String>,
    /// Sequence number of the on-chain approval request.
    pub request: Option<u64>,
    pub receipt: Option<Receipt>,
    pub agent_authority: Authority,
}

/// The signer's identity and whether it is authorized to pay. Contains no secrets.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Authority {
    authority_source: &'static str,
    wallet_provider: &'static str,
    wallet_address: String,
    proof_state: &'static str,
    signer_status: &'static str,
    execution_route: &'static str,
    execution_supported: bool,
    pub blockers: Vec<Failure>,
}

impl Authority {
    /// `agent` is the vault's agent, or `None` if the vault was not fetched for this response.
    pub(super) fn from_signer(signer: &Signer, agent: Option<Pubkey>, live: bool) -> Self {
        let (is_agent, is_external) = (agent.map(|agent| agent == signer.address()), signer.is_external());
        let not_agent_error =
            (is_agent == Some(false)).then(|| tranchelock_sdk::Error::from(VaultError::NotAgent).into());
        Self {
            authority_source: if is_external { "external_signer" } else { "key_file" },
            wallet_provider: "tranchelock_spend_vault",
            wallet_address: signer.address().to_string(),
            proof_state: match is_agent {
                None => "unchecked",
                Some(false) => "not_the_agent",
                // An external signer proves possession of the key only when it signs.
                Some(true) if is_external => "declared",
                Some(true) => "proven",
            },
            signer_status: if is_external { "configured" } else { "loaded" },
            execution_route: if live { "live" } else { "live_locked" },
            execution_supported: is_agent == Some(true),
            blockers: Vec::from_iter(not_agent_error),
        }
    }
}

impl PaymentResponse {
    pub(super) fn new(
        status: PaymentStatus,
        blockers: impl IntoIterator<Item = Failure>,
        agent_authority: Authority,
    ) -> Self {
        Self {
            status,
            execution_performed: (status != PaymentStatus::Unknown).then_some(status == PaymentStatus::Paid),
            repeated: false,
            decision: None,
            signals: Vec::new(),
            blockers: Vec::from_iter(blockers),
            hold: None,
            request: None,
            receipt: None,
            agent_authority,
        }
    }

    pub(super) fn from_hold(hold: Option<String>, blockers: Vec<Failure>, authority: Authority) -> Self {
        let blocker = Failure::refused("HeldForOwner", "The payment is held for owner review.");
        Self { hold, ..Self::new(PaymentStatus::Held, [blocker].into_iter().chain(blockers), authority) }
    }

    /// Builds the response for a `payment` that passed both gates.
    pub(super) fn from_payment(Payment { record, charge }: Payment, repeated: bool, authority: Authority) -> Self {
        let request = match record.state {
            PaymentState::Requested { .. } => record.attempt.map(|attempt| attempt.payment.sequence),
            PaymentState::Imported { request, .. } => request,
            _ => None,
        };
        let (status, blocker) = match (&charge.receipt, charge.failure, request) {
            (Some(_), ..) => (PaymentStatus::Paid, None),
            (_, Some(UnpaidReason { code, reason }), _) => {
                (PaymentStatus::NotPaid, Some(Failure::refused(&code, reason)))
            }
            (.., Some(_)) => {
                let message =
                    "`amount` exceeds the vault's approval threshold; the on-chain request awaits owner approval.";
                (PaymentStatus::AwaitingApproval, Some(Failure::refused("ApprovalNeeded", message)))
            }
            _ => {
                let message = "The transaction may still be confirmed. Retry only with the same `id`.";
                (PaymentStatus::Unknown, Some(Failure::unknown("OutcomeUnknown", message)))
            }
        };
        Self { repeated, request, receipt: charge.receipt, ..Self::new(status, blocker, authority) }
    }

    /// Returns the failure category, or `None` if the payment is paid or can proceed.
    pub fn get_failure_status(&self) -> Option<Status> {
        match self.status {
            PaymentStatus::Blocked | PaymentStatus::NotPaid => Some(Status::Refused),
            PaymentStatus::Unknown => Some(Status::Unknown),
            _ => None,
        }
    }
}

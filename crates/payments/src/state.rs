//! The payment state machine.

use serde::{Deserialize, Serialize};

/// The stored state of a payment. Signatures are base58.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "status", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PaymentState {
    /// No transaction executed or can execute. This is also the state of an invoice that has no row.
    Unpaid,
    /// A guard allowed an external wallet to pay.
    Allowed,
    /// A guard allowed the payment, and no transaction for it can execute yet.
    Reserved,
    /// In progress when a version 1 ledger was migrated. Its transaction, if any, is only in the journal at `journal`.
    /// `request` is the sequence number of its approval request.
    Imported { journal: String, request: Option<u64> },
    /// The transaction is signed, and is neither confirmed nor expired.
    InFlight,
    /// The on-chain request awaits the owner's approval until `expires_at`.
    Requested { signature: String, expires_at: i64 },
    /// For an approved request, the signature is the approval's.
    Paid { signature: String },
    /// The owner rejected the request, replaced the agent or closed the vault.
    Rejected,
    /// The request expired without an approval or a rejection.
    Lapsed,
}

impl PaymentState {
    /// Whether the outcome is undecided, so that funds may still be transferred.
    pub fn is_open(&self) -> bool {
        matches!(self, Self::Reserved | Self::Imported { .. } | Self::InFlight | Self::Requested { .. })
    }

    /// Whether funds are proven not to have been transferred.
    pub fn is_unpaid(&self) -> bool {
        matches!(self, Self::Unpaid | Self::Rejected | Self::Lapsed)
    }

    /// `InFlight` never follows `InFlight` or a confirmed state, so a second transaction cannot be stored, and hence
    /// sent, before the first is proven to have failed.
    pub fn can_transition_to(&self, next: &Self) -> bool {
        use PaymentState::*;
        matches!(
            (self, next),
            (Unpaid, InFlight)
                | (Unpaid | Rejected | Lapsed, Allowed | Reserved)
                | (Imported { .. } | InFlight, Reserved)
                | (Imported { .. } | Reserved, InFlight)
                | (Imported { .. } | Reserved | InFlight, Unpaid | Requested { .. })
                | (Imported { .. } | Reserved | InFlight | Requested { .. }, Paid { .. } | Rejected | Lapsed)
        )
    }
}

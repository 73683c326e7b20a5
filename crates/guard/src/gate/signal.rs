use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Decision {
    Allow,
    Hold,
    Block,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum SignalName {
    PayeeFromUntrustedText,
    LookAlikePayee,
    DisguisedPayee,
    WrongAsset,
    DailyTotalExceeded,
    InvoiceIdUsed,
    RejectedByOwner,
    TooManyHolds,
    PayeeNotIntended,
    AmountNotIntended,
    IntentExpired,
    IntentUsedUp,
    SplitPayment,
    UnusualAmount,
    UnusualRate,
}

impl SignalName {
    pub fn to_decision(self) -> Decision {
        use SignalName::*;
        match self {
            PayeeFromUntrustedText
            | LookAlikePayee
            | DisguisedPayee
            | WrongAsset
            | DailyTotalExceeded
            | InvoiceIdUsed
            | RejectedByOwner
            | TooManyHolds => Decision::Block,
            PayeeNotIntended | AmountNotIntended | IntentExpired | IntentUsedUp | SplitPayment | UnusualAmount
            | UnusualRate => Decision::Hold,
        }
    }

    pub(super) fn with_detail(self, detail: impl Into<String>) -> Signal {
        Signal { name: self, detail: detail.into() }
    }
}

/// A reason to hold or block a payment. `detail` never contains model-supplied text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signal {
    pub name: SignalName,
    pub detail: String,
}

impl std::fmt::Display for Signal {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}: {}", self.name, self.detail)
    }
}

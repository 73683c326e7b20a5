use serde::{Deserialize, Serialize};
use tranchelock_types::Failure;

use super::address::canonicalize_payee;
use crate::{Quantity, Secrets, error::Result};

/// A payment request from a model. Every field is untrusted, and none affects policy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Proposal {
    /// The invoice id, which is the idempotency key: each id is paid at most once.
    pub id: String,
    pub to: String,
    pub amount: Quantity,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub asset: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memo: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
}

impl Proposal {
    /// Normalizes each field, and rejects a proposal that is out of bounds or contains one of `secrets`.
    pub fn validate_and_normalize_fields(self, secrets: &Secrets) -> Result<Self> {
        let normalize = |text: Option<String>| text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
        let proposal = Self {
            id: self.id.trim().to_owned(),
            to: canonicalize_payee(&self.to),
            amount: self.amount,
            asset: normalize(self.asset),
            memo: normalize(self.memo),
            reference: normalize(self.reference),
        };
        // `memo` is published on chain, so a secret in a proposal would leak.
        if secrets.redact_value(&mut serde_json::json!(proposal)) {
            return Err(Failure::refused("SecretInProposal", "Proposal rejected: a field contains a secret."));
        }
        let exceeds_length =
            |text: &Option<String>, max_bytes: usize| text.as_ref().is_some_and(|text| text.len() > max_bytes);
        let is_printable = proposal.id.bytes().all(|byte| (b' '..=b'~').contains(&byte));
        let checks = [
            (
                !(1..=64).contains(&proposal.id.len()) || !is_printable,
                "`id` must be 1 to 64 printable ASCII characters",
            ),
            (!(1..=256).contains(&proposal.to.len()), "`to` must be an address of 1 to 256 bytes"),
            (proposal.amount == Quantity::ZERO, "`amount` must be greater than zero"),
            (exceeds_length(&proposal.asset, 128), "`asset` must be at most 128 bytes"),
            (exceeds_length(&proposal.memo, 128), "`memo` must be at most 128 bytes"),
            (exceeds_length(&proposal.reference, 128), "`reference` must be at most 128 bytes"),
        ];
        match checks.into_iter().find(|(is_violated, _)| *is_violated) {
            Some((_, rule)) => Err(Failure::bad_input("InvalidProposal", format!("{rule}."))),
            None => Ok(proposal),
        }
    }

    /// The terms that an approval or invoice id is bound to. They include `memo` and `reference`, which can determine
    /// the account that the payee credits.
    pub(crate) fn serialize_terms(&self) -> String {
        serde_json::json!([self.to, self.amount, self.memo, self.reference]).to_string()
    }
}

//! Sums credits and derives the verdict.

use serde_json::{Value, json};
use solana_address::Address;
use tranchelock_types::Amount;

use super::{IncompleteHistory, credit::Credit};
use crate::{ToolError, asset::Asset, field::Quantity};

pub struct Invoice<'a> {
    pub reference: Address,
    pub recipient: Option<Address>,
    pub asset: Asset,
    /// The required amount. `None` accepts any positive amount.
    pub expected: Option<Quantity<'a>>,
}

#[derive(Default)]
pub struct CreditSummary {
    received: Option<Amount>,
    expected: Option<Amount>,
    /// Signatures of the credited transactions.
    signatures: Vec<String>,
    mismatch_note: Option<String>,
    unrelated_count: usize,
    pub pending_count: usize,
    pub failed_count: usize,
    pub incomplete_reason: Option<IncompleteHistory>,
}

impl CreditSummary {
    pub fn add_credit(&mut self, invoice: &Invoice, signature: &str, credit: Credit) -> Result<(), ToolError> {
        match credit {
            Credit::Paid(amount) => {
                let total = self.received.map_or(0, Amount::units).saturating_add(amount.units());
                self.received = Some(Amount::new(total, amount.decimals()));
                self.expected = invoice.expected.map(|expected| expected.to_amount(amount.decimals())).transpose()?;
                self.signatures.push(signature.into());
            }
            Credit::Mismatched(payee, asset, amount) => {
                self.mismatch_note.get_or_insert_with(|| {
                    format!(" A transfer with this reference sent {amount} {asset} to {payee}.")
                });
            }
            Credit::Failed => self.failed_count += 1,
            Credit::Unrelated => self.unrelated_count += 1,
        }
        Ok(())
    }

    /// Monotonic: credits only increase `received`, so unread history cannot change a `true` result.
    pub fn is_paid(&self) -> bool {
        self.received.is_some_and(|received| received.units() >= self.expected.map_or(1, Amount::units))
    }

    /// `fetch_first_slot` returns the node's oldest available slot. A negative verdict covers only the slots from then
    /// on.
    pub fn build_response(&self, invoice: &Invoice, fetch_first_slot: impl FnOnce() -> Option<u64>) -> Value {
        let progress = self.format_progress(invoice);
        let (verdict, detail) = if self.is_paid() {
            ("PAID", progress)
        } else if let Some(reason) = self.incomplete_reason {
            let partial_result =
                if self.received.is_some() { format!(" Partial result: {progress}") } else { String::new() };
            (
                "INCONCLUSIVE",
                format!("{reason}. Payment status unknown: retry, or use another RPC node.{partial_result}"),
            )
        } else {
            let (verdict, detail) = match self.received.is_some() || !self.format_uncredited().is_empty() {
                true => ("NOT CONFIRMED", progress + &self.format_uncredited()),
                false => ("NOT SEEN", "no transaction under this reference yet.".into()),
            };
            let history_limit = fetch_first_slot().filter(|&slot| slot > 0);
            let history_limit = history_limit.map(|slot| format!(" This node has no history before slot {slot}."));
            (verdict, detail + &history_limit.unwrap_or_default())
        };
        json!({
            "paid": self.is_paid(),
            "verdict": verdict,
            "summary": format!("{verdict}: {detail}"),
            "signature": self.signatures.last().filter(|_| self.is_paid()),
            "received": self.received.map_or_else(|| "0".into(), |received| received.to_string()),
        })
    }

    fn format_progress(&self, invoice: &Invoice) -> String {
        let asset = invoice.asset;
        let Some(recipient) = invoice.recipient else {
            return "`recipient` is required to confirm a payment, because any transfer can include the reference."
                .into();
        };
        let Some(received) = self.received else {
            return format!("{recipient} has received no {asset} under this reference.");
        };
        let expected = self.expected.map(|expected| format!(", of {expected} expected")).unwrap_or_default();
        format!(
            "{recipient} received {received} {asset} in {} finalized transaction(s){expected}.",
            self.signatures.len()
        )
    }

    fn format_uncredited(&self) -> String {
        let mut text = self.mismatch_note.clone().unwrap_or_default();
        for (count, description) in [
            (self.pending_count, "are not finalized yet: retry shortly"),
            (self.failed_count, "failed"),
            (self.unrelated_count, "include the reference but credit no amount to it"),
        ] {
            if count > 0 {
                text += &format!(" {count} transaction(s) {description}.");
            }
        }
        text
    }
}

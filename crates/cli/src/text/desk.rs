use serde_json::{Value, json};
use tranchelock_console::Outcome;
use tranchelock_desk_host::{NonceCreation, TransferReceipt, TransferReview};
use tranchelock_types::{Asset, Status};

use super::plan::FormatFacts;

/// A negative or inconclusive `response` has a nonzero exit status.
pub fn describe_tool_response(response: Value) -> Outcome {
    let lines = ["summary", "unsigned_transaction_base64", "signature"].map(|field| response[field].as_str());
    let text = Vec::from_iter(lines.into_iter().flatten()).join("\n");
    let status = if response["verdict"] == "INCONCLUSIVE" {
        Some(Status::Unknown)
    } else {
        (response["paid"] == false || response["ready"] == false).then_some(Status::Refused)
    };
    Outcome::new(response, text).with_status(status)
}

pub fn describe_receipt(receipt: &TransferReceipt) -> Outcome {
    let verb = if receipt.repeated { "Transaction not resent: it has already paid" } else { "Paid" };
    Outcome::new(json!(receipt), format!("{verb} {}\n  transaction  {}", receipt.summary, receipt.signature))
}

pub fn format_transfer_review(review: &TransferReview, checks_policy: bool) -> String {
    let mut lines = vec![format!("On {}, pay {}", review.cluster, review.get_description())];
    if let Some(summary) = &review.existing_payments {
        lines.push(format!("Possible duplicate payment. Existing payments with this reference: {summary}"));
    }
    if !checks_policy {
        lines.push("No allowlist or cap was checked, because there is no --config.".into());
    }
    lines.join("\n  ")
}

impl FormatFacts for NonceCreation {
    fn format_facts(&self) -> String {
        let Self { address, authority, cluster, rent } = self;
        format!(
            "On {cluster}, create nonce account {address}, with {authority} as its authority.\n  \
             The rent is {}, which you can withdraw later.",
            Asset::SOL.format_amount(*rent)
        )
    }
}

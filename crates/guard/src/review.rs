//! Owner review of holds. No MCP tool calls this module.

use jiff::Timestamp;
use tranchelock_types::{Failure, escape_text};

use crate::{Guard, Hold, error::Result, gate::ReviewStatus, ledger::holds};

fn build_no_such_hold_error(name: &str) -> Failure {
    // Any other text is omitted, because it may be a secret that was passed by mistake.
    let name = if name.trim_start_matches("hold-").parse::<u64>().is_ok() { name } else { "it" };
    Failure::bad_input("NoSuchHold", format!("Open hold not found: {name} was reviewed, paid or has expired."))
}

impl Guard {
    /// Lists the holds that await review, oldest first.
    pub async fn list_open_holds(&self) -> Result<Vec<Hold>> {
        Ok(holds::list_open_holds(&mut *self.ledger.lock_database().await, Timestamp::now()).await?)
    }

    /// Returns the open hold with `name`, written as `hold-7` or `7`.
    pub async fn get_open_hold(&self, name: &str) -> Result<Hold> {
        let name = format!("hold-{}", name.trim().to_lowercase().trim_start_matches("hold-"));
        self.list_open_holds()
            .await?
            .into_iter()
            .find(|hold| hold.hold == name)
            .ok_or_else(|| build_no_such_hold_error(&name))
    }

    /// Records `review` for the exact terms of `hold`. An approval covers one payment and never overrides a block.
    pub async fn review_hold(&self, hold: &Hold, review: ReviewStatus) -> Result<()> {
        let mut database = self.ledger.lock_database().await;
        let mut ledger_transaction = self.ledger.begin_transaction(&mut database).await?;
        if !holds::save_review(&mut ledger_transaction.transaction, hold, review, Timestamp::now()).await? {
            return Err(build_no_such_hold_error(&hold.hold));
        }
        ledger_transaction.append_log_entry("review", &Hold { review, ..hold.clone() }).await?;
        ledger_transaction.commit().await
    }

    /// Formats `hold` for a terminal. Model-supplied fields are escaped and labelled.
    pub fn format_hold(&self, hold: &Hold) -> String {
        let (proposal, unit) = (&hold.proposal, self.rules.asset.first().map_or("", String::as_str));
        let mut lines = vec![format!(
            "{}: {} {unit} to {}, until {}",
            hold.hold,
            proposal.amount,
            escape_text(&proposal.to),
            hold.expires
        )];
        lines.extend(hold.signals.iter().map(|signal| format!("  {signal}")));
        let model_fields =
            [("id", Some(&proposal.id)), ("memo", proposal.memo.as_ref()), ("reference", proposal.reference.as_ref())];
        lines.extend(
            model_fields.iter().filter_map(|(name, text)| Some(format!("  the model's {name}: {:?}", (*text)?))),
        );
        lines.join("\n")
    }
}

//! Gate 1: checks a proposal against the owner's intents. A pure function of the proposal, rules and context.

mod address;
mod proposal;
mod rules;
mod signal;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

pub(crate) use address::is_address;
use jiff::Timestamp;
pub use proposal::Proposal;
pub use rules::{Intent, Rules};
use serde::Serialize;
pub use signal::{Decision, Signal, SignalName};

use self::SignalName::*;
use crate::Quantity;

pub const MAX_OPEN_HOLDS: i64 = 100;

/// The spend vault's on-chain policy. Empty for an external wallet.
#[derive(Clone, Debug, Default)]
pub struct VaultRules {
    pub allowlist: Vec<String>,
    pub approval_threshold: Option<Quantity>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct SpentTotals {
    pub last_day: Quantity,
    pub ever: Quantity,
}

/// The ledger data needed to assess one proposal.
#[derive(Clone, Debug, Default)]
pub struct History {
    pub spent_last_day: Quantity,
    pub payments_this_hour: i64,
    pub payments_in_busiest_hour: i64,
    /// The latest amounts paid to this payee.
    pub recent_amounts: Vec<Quantity>,
    /// Total paid to this payee without owner approval in the current and previous clock hours.
    pub auto_approved_total: Quantity,
    /// Totals paid to this payee, keyed by intent name.
    pub intents: HashMap<String, SpentTotals>,
    /// Payees of holds that the owner approved.
    pub approved_payees: Vec<String>,
    pub open_hold_count: i64,
    pub id_used: bool,
    /// Review status of the hold with this proposal's id and terms, if any.
    pub review: Option<ReviewStatus>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(rename_all = "snake_case")]
pub enum ReviewStatus {
    Open,
    Approved,
    Rejected,
}

#[derive(Clone, Debug)]
pub struct AssessmentContext<'a> {
    pub now: Timestamp,
    pub vault: &'a VaultRules,
    pub history: History,
    /// Source label of the untrusted text that contains the payee, if any.
    pub untrusted_source: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Assessment {
    pub decision: Decision,
    pub signals: Vec<Signal>,
    /// The owner's intent that the proposal matches.
    pub intent: Option<String>,
    pub approved_by_owner: bool,
}

impl Rules {
    /// The payees of all intents, followed by `vault.allowlist`.
    pub fn list_configured_payees<'a>(&'a self, vault: &'a VaultRules) -> impl Iterator<Item = &'a str> {
        self.intents.iter().map(|intent| &intent.payee).chain(&vault.allowlist).map(String::as_str)
    }

    pub fn assess_proposal(&self, proposal: &Proposal, context: &AssessmentContext) -> Assessment {
        let history = &context.history;
        let mut signals = self.check_payee(&proposal.to, context);
        signals.extend(self.check_limits(proposal, history));
        let intent = self.match_intent(proposal, context).map_err(|signal| signals.push(signal)).ok();
        signals.extend(intent.and_then(|intent| check_split_payment(intent, proposal.amount, context)));
        signals.extend(
            check_unusual_amount(proposal.amount, history)
                .filter(|_| intent.is_none_or(|candidate| candidate.amount.is_none())),
        );
        signals.extend(self.check_payment_rate(history));

        let mut decision = signals.iter().map(|signal| signal.name.to_decision()).max().unwrap_or(Decision::Allow);
        // Owner approval overrides `Hold` but never `Block`.
        let approved_by_owner = decision != Decision::Block && history.review == Some(ReviewStatus::Approved);
        if approved_by_owner {
            decision = Decision::Allow;
        } else if decision == Decision::Hold && history.review.is_none() && history.open_hold_count >= MAX_OPEN_HOLDS {
            signals.push(TooManyHolds.with_detail(format!("The limit of {MAX_OPEN_HOLDS} open holds is reached.")));
            decision = Decision::Block;
        }
        Assessment { decision, signals, intent: intent.map(|intent| intent.name.clone()), approved_by_owner }
    }

    fn check_payee(&self, payee: &str, context: &AssessmentContext) -> Vec<Signal> {
        let known = || {
            self.list_configured_payees(context.vault).chain(context.history.approved_payees.iter().map(String::as_str))
        };
        if known().any(|known| known == payee) {
            return Vec::new();
        }
        let untrusted_signal = context.untrusted_source.as_ref().map(|source| {
            PayeeFromUntrustedText
                .with_detail(format!("The payee occurs in untrusted text from {source} and is not configured."))
        });
        let look_alike_signal = address::find_similar_payee(payee, known()).map(|known| {
            LookAlikePayee.with_detail(format!("The payee resembles {known} but is a different address."))
        });
        let disguised_signal = (!address::is_graphic_ascii(payee))
            .then(|| DisguisedPayee.with_detail("`to` contains whitespace, or an invisible or non-ASCII character."));
        [untrusted_signal, look_alike_signal, disguised_signal].into_iter().flatten().collect()
    }

    fn check_limits(&self, proposal: &Proposal, history: &History) -> impl Iterator<Item = Signal> {
        // Symbols are case-insensitive. Addresses are case-sensitive, so that a look-alike mint does not match.
        let matches_asset =
            |asset: &str, name: &str| if is_address(name) { name == asset } else { name.eq_ignore_ascii_case(asset) };
        let asset = proposal.asset.as_ref().filter(|asset| !self.asset.iter().any(|name| matches_asset(asset, name)));
        let total = self.daily_total.filter(|&total| history.spent_last_day + proposal.amount > total);
        [
            asset.map(|_| WrongAsset.with_detail(format!("`asset` must be one of: {}.", self.asset.join(", ")))),
            total.map(|total| {
                let remaining = total.saturating_sub(history.spent_last_day);
                DailyTotalExceeded
                    .with_detail(format!("`amount` exceeds the remaining {remaining} of `daily_total` {total}."))
            }),
            history.id_used.then(|| InvoiceIdUsed.with_detail("The invoice `id` is already used by another payment.")),
            (history.review == Some(ReviewStatus::Rejected))
                .then(|| RejectedByOwner.with_detail("The owner rejected this payment.")),
        ]
        .into_iter()
        .flatten()
    }

    /// Returns the first intent that permits `proposal`, or else the violation of the closest match.
    fn match_intent(&self, proposal: &Proposal, context: &AssessmentContext) -> Result<&Intent, Signal> {
        let mut closest_violation = PayeeNotIntended.with_detail("No intent has a `payee` equal to `to`.");
        for intent in self.intents.iter().filter(|intent| intent.payee == proposal.to) {
            match find_intent_violation(intent, proposal.amount, context) {
                None => return Ok(intent),
                Some(signal) if closest_violation.name == PayeeNotIntended || signal.name != AmountNotIntended => {
                    closest_violation = signal
                }
                Some(_) => {}
            }
        }
        Err(closest_violation)
    }

    fn check_payment_rate(&self, history: &History) -> Option<Signal> {
        let rate_limit = i64::from(self.payments_per_hour).max(history.payments_in_busiest_hour * 2);
        (history.payments_this_hour >= rate_limit).then(|| {
            UnusualRate
                .with_detail(format!("{} payments this hour; the limit is {rate_limit}.", history.payments_this_hour))
        })
    }
}

fn find_intent_violation(intent: &Intent, amount: Quantity, context: &AssessmentContext) -> Option<Signal> {
    let (name, max_payment) = (&intent.name, intent.get_max_payment());
    let spent = context.history.intents.get(name).copied().unwrap_or_default();
    let exceeds = |limit: Option<Quantity>, spent: Quantity| limit.is_some_and(|limit| spent + amount > limit);
    if amount > max_payment || intent.amount.is_some_and(|exact| exact != amount) {
        let bound = if intent.amount.is_some() { "exactly" } else { "at most" };
        Some(AmountNotIntended.with_detail(format!("Intent \"{name}\" requires an `amount` of {bound} {max_payment}.")))
    } else if let Some(expires) = intent.expires.filter(|expires| context.now > *expires) {
        Some(IntentExpired.with_detail(format!("Intent \"{name}\" has expired: `expires` is {expires}.")))
    } else if exceeds(intent.total, spent.ever) || exceeds(intent.per_day, spent.last_day) {
        Some(
            IntentUsedUp
                .with_detail(format!("`amount` exceeds the remaining `total` or `per_day` of intent \"{name}\".")),
        )
    } else {
        None
    }
}

/// The maximum that a payee may receive without approval, in one payment or several. `None` if `intent` sets `total` or
/// `per_day`, which already bound the sum.
fn compute_split_limit(intent: &Intent, vault: &VaultRules) -> Option<Quantity> {
    let limit =
        vault.approval_threshold.map_or(intent.get_max_payment(), |threshold| threshold.min(intent.get_max_payment()));
    intent.total.or(intent.per_day).is_none().then_some(limit)
}

/// The largest payment that `intent` currently permits without raising `SplitPayment`.
pub(crate) fn compute_remaining_allowance(intent: &Intent, context: &AssessmentContext) -> Quantity {
    let spent = context.history.intents.get(&intent.name).copied().unwrap_or_default();
    let limits = [
        (intent.total, spent.ever),
        (intent.per_day, spent.last_day),
        (compute_split_limit(intent, context.vault), context.history.auto_approved_total),
    ];
    let remaining = limits
        .iter()
        .filter_map(|(limit, used)| Some((*limit)?.saturating_sub(*used)))
        .fold(intent.get_max_payment(), Quantity::min);
    if find_intent_violation(intent, remaining, context).is_none() { remaining } else { Quantity::ZERO }
}

/// Signals if `amount` is within the split limit but exceeds it when added to recent auto-approved payments.
fn check_split_payment(intent: &Intent, amount: Quantity, context: &AssessmentContext) -> Option<Signal> {
    let limit = compute_split_limit(intent, context.vault)?;
    let combined = context.history.auto_approved_total + amount;
    (amount <= limit && combined > limit).then(|| {
        SplitPayment.with_detail(format!(
            "This and recent payments to the payee total {combined}; more than {limit} requires owner approval. \
             Set `per_day` on the intent to allow repeated payments."
        ))
    })
}

fn check_unusual_amount(amount: Quantity, history: &History) -> Option<Signal> {
    let mut amounts = history.recent_amounts.clone();
    amounts.sort_unstable();
    let median = *amounts.get(amounts.len() / 2).filter(|_| amounts.len() >= 5)?;
    (amount > median.saturating_mul(10)).then(|| {
        UnusualAmount.with_detail(format!("`amount` exceeds 10 times the payee's median payment of {median}."))
    })
}

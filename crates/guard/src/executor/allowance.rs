use jiff::Timestamp;
use serde::Serialize;
use tranchelock_sdk::spend::SpendView;

use super::{Authority, Executor};
use crate::{
    Quantity,
    error::Result,
    gate::{self, AssessmentContext, Intent, SpentTotals, VaultRules},
    ledger::history,
};

/// The current spending allowance, computed from the limits that both gates enforce.
#[derive(Serialize)]
pub struct Allowance {
    #[serde(flatten)]
    vault: SpendView,
    live: bool,
    daily_total: Option<Quantity>,
    daily_total_left: Option<Quantity>,
    intents: Vec<IntentAllowance>,
    agent_authority: Authority,
}

#[derive(Serialize)]
struct IntentAllowance {
    #[serde(flatten)]
    intent: Intent,
    spent: SpentTotals,
    /// The maximum payment without owner approval, ignoring `UnusualAmount` and `UnusualRate`.
    largest_payment: Quantity,
}

impl Executor {
    pub async fn fetch_allowance(&self) -> Result<Allowance> {
        self.guard.config.ensure_file_unchanged()?;
        self.settle_open_payments().await?;
        let (spend_vault, rules, now) = (self.vault.fetch_state().await?, &self.guard.rules, Timestamp::now());
        let database = &mut *self.guard.ledger.lock_database().await;
        let spent = history::load_totals(database, "", now).await?.spent_last_day;
        let remaining_total = rules.daily_total.map(|total| total.saturating_sub(spent));
        let clamp_to_daily_total =
            |amount: &str| remaining_total.into_iter().fold(amount.parse().unwrap_or_default(), Quantity::min);
        let (mut vault, vault_rules) = (spend_vault.build_view()?, VaultRules::from(&spend_vault));

        let mut intents = Vec::new();
        for intent in &rules.intents {
            let history = history::load_totals(database, &intent.payee, now).await?;
            let spent = history.intents.get(&intent.name).copied().unwrap_or_default();
            let max_payment = gate::compute_remaining_allowance(
                intent,
                &AssessmentContext { now, vault: &vault_rules, history, untrusted_source: None },
            );
            let max_payment = max_payment.min(clamp_to_daily_total(&vault.largest_payment));
            let can_pay =
                vault_rules.allowlist.contains(&intent.payee) && intent.amount.is_none_or(|exact| exact == max_payment);
            intents.push(IntentAllowance {
                intent: intent.clone(),
                spent,
                largest_payment: if can_pay { max_payment } else { Quantity::ZERO },
            });
        }
        vault.spendable_now = clamp_to_daily_total(&vault.spendable_now).to_string();
        vault.largest_payment =
            intents.iter().map(|intent| intent.largest_payment).max().unwrap_or_default().to_string();
        let agent_authority = self.build_authority(Some(spend_vault.vault.state.agent));
        Ok(Allowance {
            vault,
            live: self.guard.config.live,
            daily_total: rules.daily_total,
            daily_total_left: remaining_total,
            intents,
            agent_authority,
        })
    }
}

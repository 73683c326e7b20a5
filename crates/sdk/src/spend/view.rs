use std::collections::HashMap;

use futures_util::TryFutureExt;
use serde::Serialize;
use solana_pubkey::Pubkey;
use tranche_lock::{VaultError, instruction, state::Payment};
use tranchelock_rpc::ConfirmedTransaction;
use tranchelock_types::{Asset, AssetView, Cluster, CommandError, escape_text};

use crate::{
    Chain, Deployment, Error, Program, Result,
    asset::{fetch_balance, fetch_payout_risks},
    program::fetch_deployment,
    spend::FundedSpendVault,
    time::format_time,
};

/// Limits on the search for rejected payments: signatures listed, and failed transactions fetched.
const MAX_SIGNATURES_SEARCHED: usize = 1_000;
const MAX_FAILED_TRANSACTIONS: usize = 20;

/// A vault's policy and remaining allowance. It contains no untrusted text, so it is safe to pass to a model.
#[derive(Clone, Debug, Serialize)]
pub struct SpendView {
    pub vault: String,
    /// The vault's state: `active`, `paused` or `expired`.
    pub state: &'static str,
    pub owner: String,
    pub agent: String,
    pub asset: AssetView,
    pub vault_id: u64,
    pub next_sequence: u64,
    pub balance: String,
    pub per_payment_cap: String,
    pub daily_cap: String,
    pub weekly_cap: String,
    pub approval_threshold: String,
    pub expires_at: String,
    pub spent_daily: String,
    pub spent_weekly: String,
    /// The total amount that the caps and the balance currently allow.
    pub spendable_now: String,
    /// The largest single payment that needs no approval now.
    pub largest_payment: String,
    /// The time of the next allowance increase. `room_then` is the allowance at that time.
    pub more_at: Option<String>,
    pub room_then: Option<String>,
    pub allowlist: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct RequestView {
    pub sequence: u64,
    pub payee: String,
    pub amount: String,
    pub expires_at: String,
    /// Untrusted text from the agent, escaped.
    pub memo: String,
    pub reference: Option<String>,
}

/// A payment that the agent signed and the program rejected.
#[derive(Clone, Debug, Serialize)]
pub struct RejectedPayment {
    pub signature: String,
    pub time: Option<String>,
    pub error: String,
    pub payee: String,
    pub amount: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct SpendDetails {
    #[serde(flatten)]
    pub policy: SpendView,
    pub cluster: Cluster,
    pub program: Deployment,
    pub labels: HashMap<String, String>,
    pub requests: Vec<RequestView>,
    pub refused: Vec<RejectedPayment>,
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub funded_vault: FundedSpendVault,
}

impl FundedSpendVault {
    pub fn build_view(&self) -> Result<SpendView> {
        let (vault, now, format_decimal) =
            (&self.vault.state, self.vault.unix_time, |units| self.asset.format_decimal(units));
        let (limits, allowance, active_check) =
            (&vault.limits, vault.compute_remaining_allowance(now)?, vault.check_active(now));
        let can_pay = active_check.is_ok() && !vault.allowlist().is_empty() && limits.per_payment_cap > 0;
        let spendable = if can_pay { allowance.compute_available_amount().min(self.balance) } else { 0 };
        let next_increase = vault.find_next_allowance_increase(now);
        Ok(SpendView {
            vault: self.vault.address.to_string(),
            state: match active_check {
                Ok(()) => "active",
                Err(VaultError::VaultPaused) => "paused",
                Err(_) => "expired",
            },
            owner: vault.owner.to_string(),
            agent: vault.agent.to_string(),
            asset: self.asset.to_view(),
            vault_id: vault.vault_id,
            next_sequence: vault.next_sequence,
            balance: format_decimal(self.balance),
            per_payment_cap: format_decimal(limits.per_payment_cap),
            daily_cap: format_decimal(limits.daily_cap),
            weekly_cap: format_decimal(limits.weekly_cap),
            approval_threshold: format_decimal(limits.approval_threshold),
            expires_at: format_time(limits.expires_at),
            spent_daily: format_decimal(allowance.spent_daily),
            spent_weekly: format_decimal(allowance.spent_weekly),
            spendable_now: format_decimal(spendable),
            largest_payment: format_decimal(spendable.min(limits.per_payment_cap).min(limits.approval_threshold)),
            more_at: next_increase.map(|(time, _)| format_time(time)),
            room_then: next_increase.map(|(_, allowance)| format_decimal(allowance)),
            allowlist: vault.allowlist().iter().map(Pubkey::to_string).collect(),
        })
    }

    /// Lists the open approval requests, oldest first.
    pub fn list_open_requests(&self) -> Vec<RequestView> {
        let open_requests = self.vault.state.requests.iter().filter(|request| request.is_open(self.vault.unix_time));
        let mut requests = Vec::from_iter(open_requests.map(|request| RequestView {
            sequence: request.sequence,
            payee: request.payee.to_string(),
            amount: self.asset.format_decimal(request.amount),
            expires_at: format_time(request.expires_at),
            memo: escape_text(&String::from_utf8_lossy(request.memo())),
            reference: request.reference().map(|reference| reference.to_string()),
        }));
        requests.sort_by_key(|request| request.sequence);
        requests
    }

    /// Returns only payments that the agent signed, because any account can send a failing transaction to a vault.
    fn list_rejected_payments(&self, program: Program, transaction: &ConfirmedTransaction) -> Vec<RejectedPayment> {
        let spends = program.list_calls::<instruction::Spend>(transaction).map(|(spend, call)| (spend.payment, call));
        let requests = program
            .list_calls::<instruction::RequestPayment>(transaction)
            .map(|(request, call)| (request.payment, call));
        let agent_calls = spends.chain(requests).filter(|(_, call)| {
            matches!(&call.accounts[..], [agent, vault, ..]
                if agent.is_signer && agent.pubkey == self.vault.state.agent && vault.pubkey == self.vault.address)
        });
        let to_rejected_payment = |(Payment { payee, amount, .. }, _)| {
            Some(RejectedPayment {
                signature: transaction.signature.to_string(),
                time: transaction.block_time.map(format_time),
                error: transaction.error.as_ref()?.get_error_code().to_owned(),
                payee: payee.to_string(),
                amount: self.asset.format_decimal(amount),
            })
        };
        agent_calls.filter_map(to_rejected_payment).collect()
    }
}

pub async fn fetch_spend_details(
    chain: &Chain,
    funded_vault: FundedSpendVault,
    labels: HashMap<String, String>,
) -> Result<SpendDetails> {
    let vault = &funded_vault.vault.state;
    let (cluster, program, agent_lamports, mut warnings) = tokio::try_join!(
        chain.rpc.fetch_cluster().err_into::<Error>(),
        fetch_deployment(chain,),
        fetch_balance(chain, &Asset::SOL, &vault.agent),
        fetch_payout_risks(chain, &funded_vault.asset, &vault.custody.token_account, None),
    )?;
    let refused = fetch_rejected_payments(chain, &funded_vault).await.unwrap_or_else(|error| {
        warnings.push(format!("Rejected payments could not be listed. {error}"));
        Vec::new()
    });
    warnings.extend(
        vault.allowlist().is_empty().then(|| "The allowlist is empty, so every payment is rejected.".to_owned()),
    );
    warnings.extend(
        (agent_lamports < chain.rpc.compute_max_fee(1))
            .then(|| "The agent's key has insufficient SOL for fees.".to_owned()),
    );
    Ok(SpendDetails {
        policy: funded_vault.build_view()?,
        cluster,
        program,
        labels,
        requests: funded_vault.list_open_requests(),
        refused,
        warnings,
        funded_vault,
    })
}

async fn fetch_rejected_payments(chain: &Chain, funded_vault: &FundedSpendVault) -> Result<Vec<RejectedPayment>> {
    let recent_entries =
        chain.rpc.fetch_recent_signatures(&funded_vault.vault.address, MAX_SIGNATURES_SEARCHED).await?;
    let failed_entries =
        recent_entries.iter().filter(|entry| entry.failed && entry.slot >= funded_vault.vault.state.created_slot);
    let mut rejected_payments = Vec::new();
    for entry in failed_entries.take(MAX_FAILED_TRANSACTIONS) {
        rejected_payments.extend(
            chain
                .rpc
                .fetch_transaction(&entry.signature)
                .await?
                .iter()
                .flat_map(|transaction| funded_vault.list_rejected_payments(chain.program, transaction)),
        );
    }
    Ok(rejected_payments)
}

#[cfg(test)]
mod tests {
    use crate::account::ProgramAccount;
    use serde_json::json;
    use tranche_lock::state::{Limits, SpendVault};
    use tranchelock_vector_runner::{Input, assert_vectors};

    use super::*;

    #[test]
    fn build_view_matches_vectors() {
        assert_vectors("spend-allowance.json", |input| {
            let limits = Limits {
                per_payment_cap: input.parse("per_payment_cap"),
                daily_cap: input.parse("daily_cap"),
                weekly_cap: input.parse("weekly_cap"),
                approval_threshold: u64::MAX,
                expires_at: input.parse("expires_at"),
            };
            let mut state = SpendVault {
                limits,
                paused: input.get::<bool>("paused").into(),
                allowlist_len: input.get("payee_count"),
                ..bytemuck::Zeroable::zeroed()
            };
            for (window, name) in [(&mut state.daily, "daily"), (&mut state.weekly, "weekly")] {
                let fields: Input = input.get(name);
                let buckets = fields.parse_list("buckets");
                window.newest = fields.parse("newest");
                window.buckets[..buckets.len()].copy_from_slice(&buckets);
            }
            let vault = ProgramAccount {
                address: Pubkey::default(),
                state,
                lamports: 0,
                slot: 0,
                unix_time: input.parse("now"),
            };
            // Without decimals, the view's amounts are in base units.
            let asset = Asset { decimals: 0, ..Asset::SOL };
            let SpendView { state, spent_daily, spent_weekly, spendable_now, .. } =
                FundedSpendVault { vault, asset, balance: input.parse("balance") }.build_view().unwrap();
            json!({ "status": state, "spent_daily": spent_daily, "spent_weekly": spent_weekly, "spendable": spendable_now })
        });
    }
}

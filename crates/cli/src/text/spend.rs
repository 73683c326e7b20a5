use std::collections::HashMap;

use solana_pubkey::Pubkey;
use tranche_lock::state::{Limits, Payment};
use tranchelock_sdk::{
    spend::{
        FundedSpendVault, OwnerAction, OwnerOperation, PaymentQuote, PolicyFile, PolicyUpdate, RejectedPayment,
        RequestView, SpendDetails, SpendInstructionBuilder, SpendVaultCreation, SpendView,
    },
    time::format_deadline,
};
use tranchelock_types::Asset;

use super::{format_deployment, plan::FormatFacts};

pub fn format_spend_vault_row(view: &SpendView) -> String {
    let SpendView { vault, state, balance, spendable_now, asset, .. } = view;
    format!("{vault}  {state:<7}  balance {balance} {}  spendable {spendable_now}", asset.unit)
}

pub fn format_request(request: &RequestView, unit: &str, labels: &HashMap<String, String>) -> String {
    let RequestView { sequence, payee, amount, expires_at, memo, .. } = request;
    let memo = if memo.is_empty() { String::new() } else { format!(", memo \"{memo}\"") };
    format!(
        "request {sequence}: {amount} {unit} to {}, until {expires_at}{memo}",
        format_labelled_address(payee, labels.get(payee))
    )
}

pub fn format_spend_details(details: &SpendDetails) -> String {
    let (policy, FundedSpendVault { vault, asset, .. }) = (&details.policy, &details.funded_vault);
    let unit = asset.get_unit();
    let mut lines = vec![
        format!("Spend vault {} on {}: {}", policy.vault, details.cluster, policy.state),
        format!(
            "  spendable    {} {unit} now, up to {} {unit} per payment without approval",
            policy.spendable_now, policy.largest_payment
        ),
    ];
    if let Some((time, allowance)) = vault.state.find_next_allowance_increase(vault.unix_time) {
        lines.push(format!(
            "  increases to {} at {}",
            asset.format_amount(allowance),
            format_deadline(time, vault.unix_time)
        ));
    }
    lines.extend([
        format!("  spent        {} {unit} in 24 hours, {} {unit} in 7 days", policy.spent_daily, policy.spent_weekly),
        format!("  balance      {} {unit}", policy.balance),
        format!("  asset        {}", asset.format_name()),
        format!("  owner        {}", policy.owner),
        format!("  agent        {}", policy.agent),
        format!("  program      {}", format_deployment(&details.program)),
        format_limits(&vault.state.limits, asset, vault.unix_time),
    ]);
    lines.extend(
        policy
            .allowlist
            .iter()
            .map(|payee| format!("  payee        {}", format_labelled_address(payee, details.labels.get(payee)))),
    );
    lines
        .extend(details.requests.iter().map(|request| format!("  {}", format_request(request, unit, &details.labels))));
    for RejectedPayment { signature, error, payee, amount, .. } in &details.refused {
        lines.push(format!(
            "  rejected     {amount} {unit} to {}: {error} ({signature})",
            format_labelled_address(payee, details.labels.get(payee))
        ));
    }
    lines.extend(details.warnings.iter().map(|warning| format!("  warning: {warning}")));
    lines.join("\n")
}

impl FormatFacts for SpendVaultCreation {
    fn format_facts(&self) -> String {
        let Self { vault: SpendInstructionBuilder { address, asset, .. }, cluster, policy, agent_lamports, .. } = self;
        let mut lines = vec![
            format!("Deposit {} in new spend vault {address} on {cluster}.", asset.format_amount(self.deposit)),
            format!("  asset        {}", asset.format_name()),
            format!("  program      {}", format_deployment(&self.deployment)),
            format!("  rent         {}, returned when you close the vault", Asset::SOL.format_amount(self.rent)),
            format!("  agent        {}", policy.agent),
            format_limits(&self.limits, asset, self.now),
        ];
        lines.extend(policy.allowlist.iter().map(|payee| format!("  payee        {}", format_payee(policy, payee))));
        lines.extend(policy.allowlist.is_empty().then(|| "  payee        none: the allowlist is empty".to_owned()));
        lines.extend((*agent_lamports > 0).then(|| {
            format!("  You also transfer {} to the agent's key for fees.", Asset::SOL.format_amount(*agent_lamports))
        }));
        lines.join("\n")
    }
}

impl FormatFacts for PolicyUpdate {
    fn format_facts(&self) -> String {
        let Self { vault, policy, .. } = self;
        let mut lines = vec![
            format!("Change the policy of vault {}. Previous payments still count toward the caps.", vault.address),
            format_limits(&self.limits, &vault.asset, self.now),
        ];
        lines.extend(self.removed_payees.iter().map(|payee| format!("  remove       {payee}")));
        lines.extend(self.added_payees.iter().map(|payee| format!("  add          {}", format_payee(policy, payee))));
        lines.extend(
            self.replaces_agent.then(|| format!("  new agent    {}; open requests are cancelled", policy.agent)),
        );
        lines.join("\n")
    }
}

impl FormatFacts for OwnerOperation {
    fn format_facts(&self) -> String {
        let SpendInstructionBuilder { address, owner, asset, .. } = &self.vault;
        let format_amount = |amount: &u64| asset.format_amount(*amount);
        match &self.action {
            OwnerAction::Deposit { amount } => format!("Deposit {} in vault {address}.", format_amount(amount)),
            OwnerAction::Withdraw { amount } => {
                format!("Withdraw {} from vault {address} to {owner}.", format_amount(amount))
            }
            OwnerAction::SetPaused { paused: true } => format!("Pause payments from vault {address}."),
            OwnerAction::SetPaused { paused: false } => format!("Resume payments from vault {address}."),
            OwnerAction::Approve { payment: Payment { sequence, payee, amount, .. }, memo } => {
                let summary = format!("Approve request {sequence}: pay {} to {payee}.", format_amount(amount));
                if memo.is_empty() { summary } else { format!("{summary}\n  The agent's memo (unverified): {memo:?}") }
            }
            OwnerAction::Reject { payment: Payment { sequence, payee, amount, .. } } => {
                format!("Reject request {sequence} for {} to {payee}.", format_amount(amount))
            }
            OwnerAction::Close { balance } => {
                format!("Close vault {address}, and withdraw its {} and its rent.", format_amount(balance))
            }
        }
    }
}

impl FormatFacts for PaymentQuote {
    fn format_facts(&self) -> String {
        let Self { payment: Payment { payee, amount, .. }, vault, invoice_id, .. } = self;
        let verb = if self.needs_approval { "Request the owner's approval to pay" } else { "Pay" };
        let amount = self.asset.format_amount(*amount);
        format!("{verb} {amount} to {payee} from vault {vault}, for invoice {invoice_id:?}.")
    }
}

fn format_payee(policy: &PolicyFile, payee: &Pubkey) -> String {
    let label = policy.labels.iter().find(|(address, _)| address == payee).map(|(_, label)| label);
    format_labelled_address(&payee.to_string(), label)
}

fn format_labelled_address(address: &str, label: Option<&String>) -> String {
    label.map_or(address.to_owned(), |label| format!("{address} {label:?}"))
}

fn format_limits(limits: &Limits, asset: &Asset, now: i64) -> String {
    [
        format!("  per payment  {}", asset.format_amount(limits.per_payment_cap)),
        format!("  in 24 hours  {}", asset.format_amount(limits.daily_cap)),
        format!("  in 7 days    {}", asset.format_amount(limits.weekly_cap)),
        format!("  approval     above {}", asset.format_amount(limits.approval_threshold)),
        format!("  expires      {}", format_deadline(limits.expires_at, now)),
    ]
    .join("\n")
}

use tranchelock_sdk::{
    time::format_deadline,
    tranche::{Clawback, TrancheRelease, TrancheView, VaultClosure, VaultCreation, VaultDetails, VaultView},
};
use tranchelock_types::{Asset, Digest};

use super::{format_deployment, plan::FormatFacts};

pub fn format_vault_row(view: &VaultView) -> String {
    let VaultView { vault, state, released_count, locked, .. } = view;
    let (tranche_count, unit) = (view.tranches.len(), view.custody_asset.get_unit());
    let deadline = format_deadline(view.expiry_unix_time, view.now);
    format!("{vault}  {state:<9}  {released_count}/{tranche_count} paid  {locked} {unit} locked  expires {deadline}")
}

pub fn format_vault_details(details: &VaultDetails) -> String {
    let terms = &details.terms;
    let owner = details.agent_vault_owner.as_ref().map(|owner| format!(", a spend vault owned by {owner}"));
    let mut lines = vec![
        format!("Vault {} on {}: {}", terms.vault, details.cluster, terms.state),
        format!("  sponsor  {}", terms.sponsor),
        format!("  agent    {}{}", terms.agent, owner.unwrap_or_default()),
        format!("  oracle   {}", terms.oracle),
        format!("  asset    {}", terms.custody_asset.format_name()),
        format!("  locked   {} {}", terms.locked, terms.custody_asset.get_unit()),
        format!("  expires  {}", format_deadline(terms.expiry_unix_time, terms.now)),
        format!("  fees     at most {} SOL to release the remaining tranches", details.sol_for_fees),
        format!("  program  {}", format_deployment(&details.program)),
    ];
    for TrancheView { index, amount, spec_hash, state } in &terms.tranches {
        lines.push(format!(
            "  milestone {index}: {state:<8} {amount} {} for suite {spec_hash}",
            terms.custody_asset.get_unit()
        ));
    }
    lines.extend(details.warnings.iter().map(|warning| format!("  warning: {warning}")));
    lines.join("\n")
}

impl FormatFacts for VaultCreation {
    fn format_facts(&self) -> String {
        let Self { address, cluster, asset, terms, .. } = self;
        let total = asset.format_amount(self.total);
        let mut lines = vec![
            format!("Lock {total} on {cluster} in vault {address}. The terms cannot be changed or cancelled."),
            format!("  asset    {}", asset.format_name()),
            format!("  agent    {}", terms.agent),
            format!("  oracle   {}", terms.oracle),
            format!("  expires  {}", format_deadline(terms.expires_at, self.now)),
            format!("  program  {}", format_deployment(&self.deployment)),
            format!("  rent     {}, returned when you close the vault", Asset::SOL.format_amount(self.rent)),
        ];
        for (index, (amount, hash)) in terms.amounts.iter().zip(&terms.spec_hashes).enumerate() {
            lines.push(format!("  milestone {index}: {} for suite {}", asset.format_amount(*amount), Digest(*hash)));
        }
        lines.join("\n")
    }
}

impl FormatFacts for TrancheRelease {
    fn format_facts(&self) -> String {
        let (payload, amount) = (&self.payload, self.asset.format_amount(self.payload.amount));
        format!(
            "Release milestone {} of vault {}: {amount} to the agent, {}.",
            payload.milestone_idx, payload.vault, payload.agent
        )
    }
}

impl FormatFacts for Clawback {
    fn format_facts(&self) -> String {
        format!("Claw back the unreleased {} from vault {}.", self.asset.format_amount(self.amount), self.address)
    }
}

impl FormatFacts for VaultClosure {
    fn format_facts(&self) -> String {
        let balance = Asset::SOL.format_amount(self.lamports);
        format!("Close vault {}, and recover its {balance} and any extra deposits.", self.address)
    }
}

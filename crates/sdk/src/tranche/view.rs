use serde::Serialize;
use tranche_lock::state::{SpendVault, TrancheVault};
use tranchelock_types::{Asset, AssetView, Cluster};

use crate::{
    Chain, Deployment, Result,
    account::{ProgramAccount, find_program_account},
    asset::{build_custody_asset, fetch_account_creation_rent, fetch_payout_risks},
    program::fetch_deployment,
    time::format_time,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum VaultState {
    Live,
    Completed,
    Expired,
    Refunded,
}

/// A vault's terms and progress.
#[derive(Clone, Debug, Serialize)]
pub struct VaultView {
    pub vault: String,
    pub state: VaultState,
    pub sponsor: String,
    pub agent: String,
    pub oracle: String,
    pub asset: AssetView,
    pub vault_id: u64,
    pub nonce: u64,
    pub expires_at: String,
    pub seconds_left: i64,
    pub released_count: u8,
    pub locked: String,
    pub tranches: Vec<TrancheView>,
    #[serde(skip)]
    pub custody_asset: Asset,
    #[serde(skip)]
    pub expiry_unix_time: i64,
    /// The cluster's Unix time.
    #[serde(skip)]
    pub now: i64,
}

#[derive(Clone, Debug, Serialize)]
pub struct TrancheView {
    pub index: usize,
    pub amount: String,
    pub spec_hash: String,
    /// The milestone's state: `paid`, `current`, `waiting`, `expired` or `refunded`.
    pub state: &'static str,
}

/// A vault's terms, program deployment, fees and warnings, for an agent to review before starting work.
#[derive(Clone, Debug, Serialize)]
pub struct VaultDetails {
    #[serde(flatten)]
    pub terms: VaultView,
    pub cluster: Cluster,
    pub program: Deployment,
    /// Set if the agent is a spend vault. This owner can withdraw the released funds.
    pub agent_vault_owner: Option<String>,
    /// The maximum cost, in SOL, of releasing all remaining tranches.
    pub sol_for_fees: String,
    pub warnings: Vec<String>,
}

impl VaultView {
    pub fn new(account: &ProgramAccount<TrancheVault>, cluster: Cluster) -> Self {
        let (vault, asset) = (&account.state, build_custody_asset(&account.state.custody, cluster));
        let state = match () {
            () if vault.is_complete() => VaultState::Completed,
            () if vault.clawed_back != 0 => VaultState::Refunded,
            () if account.unix_time > vault.expires_at => VaultState::Expired,
            () => VaultState::Live,
        };
        let next_index = usize::from(vault.released_count);
        let tranches = vault.tranches().iter().enumerate().map(|(index, tranche)| TrancheView {
            index,
            amount: asset.format_decimal(tranche.amount),
            spec_hash: hex::encode(tranche.milestone_spec_hash),
            state: match state {
                _ if index < next_index => "paid",
                VaultState::Refunded => "refunded",
                VaultState::Expired => "expired",
                _ if index == next_index => "current",
                _ => "waiting",
            },
        });
        Self {
            vault: account.address.to_string(),
            state,
            sponsor: vault.sponsor.to_string(),
            agent: vault.agent.to_string(),
            oracle: vault.oracle.to_string(),
            asset: asset.to_view(),
            vault_id: vault.vault_id,
            nonce: vault.nonce,
            expires_at: format_time(vault.expires_at),
            seconds_left: vault.expires_at.saturating_sub(account.unix_time).max(0),
            released_count: vault.released_count,
            locked: asset.format_decimal(vault.compute_locked_amount()),
            tranches: tranches.collect(),
            custody_asset: asset,
            expiry_unix_time: vault.expires_at,
            now: account.unix_time,
        }
    }
}

pub async fn fetch_vault_details(chain: &Chain, account: &ProgramAccount<TrancheVault>) -> Result<VaultDetails> {
    let (vault, cluster) = (&account.state, chain.rpc.fetch_cluster().await?);
    let terms = VaultView::new(account, cluster);
    let (program, payee, account_rent, mut warnings) = tokio::try_join!(
        fetch_deployment(chain,),
        find_program_account::<SpendVault>(chain, &vault.agent),
        fetch_account_creation_rent(chain, &terms.custody_asset, &vault.agent),
        fetch_payout_risks(chain, &terms.custody_asset, &vault.custody.token_account, Some(&vault.agent)),
    )?;
    if vault.oracle == vault.sponsor {
        warnings.push("The sponsor is its own oracle, so it can keep the work without paying.".into());
    }
    let remaining_releases = u64::from(vault.tranche_count.saturating_sub(vault.released_count));
    let fees = chain.rpc.compute_max_fee(2).saturating_mul(remaining_releases).saturating_add(account_rent);
    Ok(VaultDetails {
        sol_for_fees: Asset::SOL.format_decimal(if terms.state == VaultState::Live { fees } else { 0 }),
        terms,
        cluster,
        program,
        agent_vault_owner: payee.map(|payee| payee.state.owner.to_string()),
        warnings,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tranche_lock::custody::Custody;
    use tranchelock_vector_runner::assert_vectors;

    use super::*;

    #[test]
    fn vault_view_matches_vectors() {
        assert_vectors("tranche-status.json", |input| {
            let amounts: Vec<u64> = input.parse_list("amounts");
            let mut state = TrancheVault {
                tranche_count: amounts.len() as u8,
                released_count: input.get("released_count"),
                clawed_back: input.get::<bool>("clawed_back").into(),
                expires_at: input.parse("expires_at"),
                custody: Custody::SOL,
                ..bytemuck::Zeroable::zeroed()
            };
            for (tranche, amount) in state.tranches.iter_mut().zip(amounts) {
                tranche.amount = amount;
            }
            let account = ProgramAccount {
                address: Default::default(),
                state,
                lamports: 0,
                slot: 0,
                unix_time: input.parse("now"),
            };
            let view = VaultView::new(&account, Cluster::Localnet);
            let tranches = Vec::from_iter(view.tranches.iter().map(|tranche| tranche.state));
            let locked = Asset::SOL.parse_amount("locked", &view.locked).unwrap().to_string();
            json!({ "vault": view.state, "tranches": tranches, "locked": locked })
        });
    }
}

//! The spend vault that a guard protects.

use solana_pubkey::Pubkey;
use tranchelock_sdk::{
    Chain,
    spend::{FundedSpendVault, fetch_spend_vault},
};
use tranchelock_types::{Amount, Asset, Cluster, Failure};

use crate::{error::Result, gate::VaultRules};

/// The vault's properties that are cached at startup.
#[derive(Clone)]
pub struct Vault {
    pub chain: Chain,
    pub address: Pubkey,
    pub owner: Pubkey,
    /// The vault's agent at guard startup.
    pub agent: Pubkey,
    pub asset: Asset,
    pub cluster: Cluster,
    pub genesis_hash: String,
}

impl Vault {
    pub async fn fetch(chain: Chain, address: Pubkey) -> Result<Self> {
        let (spend_vault, cluster) = (fetch_spend_vault(&chain, &address).await?, chain.rpc.fetch_cluster().await?);
        let (state, genesis_hash) = (&spend_vault.vault.state, chain.rpc.fetch_genesis_hash().await?.to_owned());
        Ok(Self {
            address,
            owner: state.owner,
            agent: state.agent,
            asset: spend_vault.asset,
            cluster,
            genesis_hash,
            chain,
        })
    }

    /// Fetches the current state. Fails if the vault was recreated with an asset other than `self.asset`, in which the
    /// intents are denominated.
    pub async fn fetch_state(&self) -> Result<FundedSpendVault> {
        let spend_vault = fetch_spend_vault(&self.chain, &self.address).await?;
        if spend_vault.asset != self.asset {
            let message = format!("Vault {} was closed and recreated with a different asset.", self.address);
            return Err(Failure::refused("VaultReplaced", message));
        }
        Ok(spend_vault)
    }

    /// The string that binds a ledger to this vault. It is stored in the database, so its format must not change.
    pub fn format_identity(&self) -> String {
        format!("the vault {} of {} on chain {}", self.address, format_asset_id(&self.asset), self.genesis_hash)
    }

    /// The accepted values of a proposal's `asset`: the symbol and the mint address.
    pub fn list_asset_names(&self) -> Vec<String> {
        let mint = self.asset.mint.map(|mint| mint.address.to_string());
        self.asset.symbol.map(str::to_owned).into_iter().chain(mint).collect()
    }

    /// Rejects `key` if it is the vault owner's, because that key can change the policy and withdraw funds.
    pub fn ensure_not_owner(&self, key: &Pubkey) -> Result<()> {
        if *key != self.owner {
            return Ok(());
        }
        let message = format!("Key {key} is the vault owner's key; the guard requires the agent's key.");
        Err(Failure::refused("OwnerKey", message))
    }
}

/// Returns `SOL` for native SOL, or the mint address of `asset`.
pub fn format_asset_id(asset: &Asset) -> String {
    asset.mint.map_or_else(|| "SOL".to_owned(), |mint| mint.address.to_string())
}

pub fn to_quantity(asset: &Asset, units: u64) -> crate::Quantity {
    Amount::new(units, asset.decimals).into()
}

impl From<&FundedSpendVault> for VaultRules {
    fn from(spend_vault: &FundedSpendVault) -> Self {
        let state = &spend_vault.vault.state;
        Self {
            allowlist: state.allowlist().iter().map(Pubkey::to_string).collect(),
            approval_threshold: Some(to_quantity(&spend_vault.asset, state.limits.approval_threshold)),
        }
    }
}

//! The oracle's RPC queries. They reject stale responses and responses from another cluster.

use std::collections::HashSet;

use serde_json::json;
use solana_pubkey::Pubkey;
use solana_signature::Signature;
use tranche_lock::state::{SpendVault, TrancheVault};
use tranchelock_oracle_protocol::api::VaultId;
use tranchelock_sdk::{
    Chain, Error,
    account::{ProgramAccount, find_program_account},
    tranche::{Release, list_tranche_vaults},
};
use tranchelock_types::{Digest, escape_text};

use super::AttestError;

pub struct Node {
    chain: Chain,
    genesis_hash: String,
}

/// The state of a vault address at `slot`.
pub struct VaultSnapshot {
    vault: Option<TrancheVault>,
    pub slot: u64,
    pub unix_time: i64,
}

impl From<&ProgramAccount<TrancheVault>> for VaultSnapshot {
    fn from(account: &ProgramAccount<TrancheVault>) -> Self {
        Self { vault: Some(account.state), slot: account.slot, unix_time: account.unix_time }
    }
}

impl VaultSnapshot {
    /// Returns the vault if it exists and its nonce is `id.nonce`.
    pub fn get_vault(&self, id: VaultId) -> Result<&TrancheVault, AttestError> {
        let vault = self.vault.as_ref().ok_or(AttestError::VaultNotFound(id.vault))?;
        if vault.nonce == id.nonce {
            Ok(vault)
        } else {
            Err(AttestError::VaultChanged { found: vault.nonce, expected: id.nonce })
        }
    }
}

impl Node {
    pub fn new(chain: Chain, genesis_hash: String) -> Self {
        Self { chain, genesis_hash }
    }

    /// Bypasses the cached genesis hash, because the RPC URL can switch to another cluster while the service runs.
    pub async fn check_cluster(&self) -> Result<(), AttestError> {
        let actual_hash: String = self.chain.rpc.call_rpc("getGenesisHash", json!([])).await?;
        if actual_hash != self.genesis_hash {
            return Err(AttestError::WrongCluster {
                found: escape_text(&actual_hash),
                pinned: self.genesis_hash.clone(),
            });
        }
        Ok(())
    }

    /// Also returns `true` if the node's genesis hash differs from the pinned one.
    pub async fn is_public(&self) -> Result<bool, Error> {
        Ok(self.chain.rpc.fetch_cluster().await?.is_public()
            || self.chain.rpc.fetch_genesis_hash().await? != self.genesis_hash)
    }

    /// Fetches the vault at `address`. Fails if the node has not reached `min_slot`.
    pub async fn fetch_vault_snapshot(&self, address: &Pubkey, min_slot: u64) -> Result<VaultSnapshot, AttestError> {
        let snapshot = self.chain.rpc.fetch_snapshot(&[*address]).await?;
        if snapshot.slot < min_slot {
            return Err(AttestError::NodeLags { found: snapshot.slot, needed: min_slot });
        }
        let vault = snapshot.accounts[0].as_ref().map(|account| self.chain.program.decode_state(address, account));
        Ok(VaultSnapshot { vault: vault.transpose()?.flatten(), slot: snapshot.slot, unix_time: snapshot.unix_time })
    }

    /// Returns whether `key` is `agent`, or is the agent key of the spend vault at `agent`.
    pub async fn is_agent_key(&self, key: &Pubkey, agent: &Pubkey) -> Result<bool, Error> {
        Ok(key == agent
            || find_program_account::<SpendVault>(&self.chain, agent)
                .await?
                .is_some_and(|vault| vault.state.agent == *key))
    }

    /// Returns the releases in transaction `signature`, or `None` if the node has not finalized it.
    pub async fn fetch_finalized_releases(&self, signature: &Signature) -> Result<Option<Vec<Release>>, AttestError> {
        let rpc = self.chain.rpc.with_finalized_commitment();
        let fetch_transaction =
            async { Ok(tokio::try_join!(rpc.is_finalized(signature), rpc.fetch_transaction(signature))?) };
        let ((), (is_final, transaction)) = tokio::try_join!(self.check_cluster(), fetch_transaction)?;
        Ok(transaction
            .filter(|_| is_final)
            .as_ref()
            .map(|transaction| Release::list_transaction_releases(self.chain.program, transaction)))
    }

    /// Returns the `VAULT/NONCE` ids and spec hashes of the live vaults with this `sponsor` and `oracle`.
    pub async fn fetch_live_subjects(&self, sponsor: &Pubkey, oracle: &Pubkey) -> Result<HashSet<String>, AttestError> {
        self.check_cluster().await?;
        let mut subjects = HashSet::new();
        for account in list_tranche_vaults(&self.chain, sponsor).await? {
            let vault = &account.state;
            let is_live =
                vault.build_release_payload(&account.address, vault.released_count, [0; 32], account.unix_time).is_ok();
            if is_live && (vault.sponsor, vault.oracle) == (*sponsor, *oracle) {
                subjects.insert(VaultId { vault: account.address, nonce: vault.nonce }.to_string());
                subjects.extend(vault.tranches().iter().map(|tranche| Digest(tranche.milestone_spec_hash).to_string()));
            }
        }
        Ok(subjects)
    }
}

//! Tranche releases from transaction history. A release authorizes the sponsor to download the work.

use std::collections::BTreeMap;

use solana_pubkey::Pubkey;
use solana_signature::Signature;
use tranche_lock::state::TrancheVault;
use tranchelock_rpc::{ConfirmedTransaction, Error::HistoryIncomplete};
use tranchelock_sdk::{Chain, Error, account::find_program_account, tranche::Release};

use crate::OracleError;

/// Fetches the releases of the vault at `address`. If it is closed, uses the newest vault at `address` with a
/// release.
pub async fn fetch_releases(chain: &Chain, address: &Pubkey) -> Result<Vec<Release>, OracleError> {
    let vault = find_program_account::<TrancheVault>(chain, address).await?.map(|account| account.state);
    let expected_count = vault.map(|vault| usize::from(vault.released_count));
    let mut releases = BTreeMap::new();
    if expected_count != Some(0) {
        let collect_releases = |transaction: &ConfirmedTransaction| {
            let is_for_vault = |release: &Release| {
                release.payload.vault == *address && vault.is_none_or(|vault| vault.nonce == release.payload.nonce)
            };
            for release in
                Release::list_transaction_releases(chain.program, transaction).into_iter().filter(is_for_vault)
            {
                releases.insert((release.payload.nonce, release.payload.milestone_idx), release);
            }
            expected_count.filter(|&expected_count| releases.len() >= expected_count)
        };
        chain.rpc.search_transactions(address, vault.map_or(0, |vault| vault.nonce), collect_releases).await?;
    }
    if expected_count.is_some_and(|expected_count| releases.len() < expected_count) {
        return Err(HistoryIncomplete(format!("the RPC node is missing a release of vault {address}")).into());
    }
    let &(newest_nonce, _) = releases.keys().next_back().ok_or(OracleError::NothingPaid(*address))?;
    Ok(releases.split_off(&(newest_nonce, 0)).into_values().collect())
}

/// Fetches the releases of vault `address` in transaction `signature`, for a history that is too long to search.
pub async fn fetch_transaction_releases(
    chain: &Chain,
    address: &Pubkey,
    signature: &Signature,
) -> Result<Vec<Release>, OracleError> {
    let missing_error = || HistoryIncomplete(format!("the RPC node has no record of transaction {signature}"));
    let mut releases = Release::list_transaction_releases(
        chain.program,
        &chain.rpc.fetch_transaction(signature).await?.ok_or_else(missing_error)?,
    );
    releases.retain(|release| release.payload.vault == *address);
    if releases.is_empty() {
        return Err(Error::invalid_value(
            "release signature",
            format!("transaction {signature} released no tranche of vault {address}"),
        )
        .into());
    }
    Ok(releases)
}

pub async fn wait_for_finality(chain: &Chain, signature: &Signature) -> Result<(), OracleError> {
    chain.rpc.wait_for_transaction_finality(signature).await?.then_some(()).ok_or(OracleError::NotFinal(*signature))
}

//! On-chain verification of receipts.

use std::collections::BTreeSet;

use tokio::task::JoinSet;
use tranche_lock::{events::Paid, state::SpendVault};
use tranchelock_sdk::{
    Chain,
    account::find_program_account,
    asset::{fetch_asset, fetch_custody_asset},
};
use tranchelock_types::{Asset, Failure, escape_text, parse_address};

use crate::{
    Receipt,
    error::Result,
    vault::{format_asset_id, to_quantity},
};

/// Limits concurrent RPC requests, to stay within a public node's rate limit.
const MAX_CONCURRENT_REQUESTS: usize = 8;

fn build_mismatch_error(receipt: &Receipt) -> Failure {
    let message = format!("Receipt {} matches no on-chain payment.", escape_text(&receipt.receipt_id));
    Failure::refused("ReceiptContradicted", message)
}

pub async fn verify_receipts(chain: &Chain, receipts: &[Receipt]) -> Result<()> {
    let genesis_hash = chain.rpc.fetch_genesis_hash().await?;
    if receipts.iter().any(|receipt| receipt.genesis_hash != genesis_hash) {
        return Err(Failure::bad_input(
            "OtherCluster",
            format!("A receipt's `genesis_hash` differs from the RPC node's ({genesis_hash})."),
        ));
    }
    let group_keys: BTreeSet<_> = receipts.iter().map(get_group_key).collect();
    for group_key in group_keys {
        let group: Vec<&Receipt> = receipts.iter().filter(|receipt| get_group_key(receipt) == group_key).collect();
        let asset = fetch_receipt_asset(chain, group[0]).await?;
        for batch in group.chunks(MAX_CONCURRENT_REQUESTS) {
            let checks: JoinSet<_> =
                batch.iter().map(|&receipt| verify_receipt(chain.clone(), asset, receipt.clone())).collect();
            checks.join_all().await.into_iter().collect::<Result<()>>()?;
        }
    }
    Ok(())
}

fn get_group_key(receipt: &Receipt) -> (&str, u64, &str) {
    (&receipt.vault, receipt.created_slot, &receipt.asset)
}

/// Fetches the asset of `receipt`. If the vault still exists, the asset must match the vault's.
async fn fetch_receipt_asset(chain: &Chain, receipt: &Receipt) -> Result<Asset> {
    let vault = find_program_account::<SpendVault>(chain, &parse_address("a receipt's vault", &receipt.vault)?).await?;
    let asset = match vault.filter(|vault| vault.state.created_slot == receipt.created_slot) {
        Some(vault) => fetch_custody_asset(chain, &vault.state.custody).await?,
        None => fetch_asset(chain, &receipt.asset).await?,
    };
    if format_asset_id(&asset) == receipt.asset { Ok(asset) } else { Err(build_mismatch_error(receipt)) }
}

async fn verify_receipt(chain: Chain, asset: Asset, receipt: Receipt) -> Result<()> {
    let signature = receipt.transaction.parse().map_err(|_| build_mismatch_error(&receipt))?;
    let transaction = chain.rpc.fetch_transaction(&signature).await?.ok_or_else(|| {
        let message = format!(
            "Transaction {signature} not found on the RPC node. Verify its receipt on a node with full history."
        );
        Failure::unknown("ReceiptNotFound", message)
    })?;
    let matches_receipt = |Paid { vault, payment, .. }: &Paid| {
        (vault.to_string(), payment.payee.to_string()) == (receipt.vault.clone(), receipt.to.clone())
            && (payment.created_slot, payment.sequence) == (receipt.created_slot, receipt.sequence)
            && to_quantity(&asset, payment.amount) == receipt.amount
    };
    if chain.program.list_payments(&transaction).iter().any(matches_receipt) {
        Ok(())
    } else {
        Err(build_mismatch_error(&receipt))
    }
}

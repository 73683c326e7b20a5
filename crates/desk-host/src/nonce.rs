//! Derives durable nonce addresses and plans the creation of their accounts.

use solana_pubkey::Pubkey;
use solana_system_interface::{instruction as system, program::ID as SYSTEM_PROGRAM};
use tranchelock_desk::NONCE_ACCOUNT_BYTES;
use tranchelock_sdk::{
    Chain, Result,
    asset::check_funds,
    plan::{Plan, PlanBuilder},
};
use tranchelock_types::{Asset, Cluster, InvalidValue};

#[derive(Clone, Copy, Debug)]
pub struct NonceCreation {
    pub address: Pubkey,
    pub authority: Pubkey,
    pub cluster: Cluster,
    /// The lamports that `authority` transfers to `address`.
    pub rent: u64,
}

pub fn derive_nonce_address(authority: &Pubkey, seed: &str) -> Result<Pubkey, InvalidValue> {
    Pubkey::create_with_seed(authority, seed, &SYSTEM_PROGRAM)
        .map_err(|_| InvalidValue::new("nonce seed", format!("expected at most 32 bytes, got {}", seed.len())))
}

/// `None` if the account exists. Avoids `CreateAccountWithSeed`, which fails if the address already has lamports.
pub async fn plan_nonce_creation(chain: &Chain, authority: &Pubkey, seed: &str) -> Result<Option<Plan<NonceCreation>>> {
    let address = derive_nonce_address(authority, seed)?;
    let [account] = chain.rpc.fetch_accounts([address]).await?;
    let account = account.unwrap_or_default();
    if !account.data.is_empty() {
        return Ok(None);
    }
    let rent = chain.rpc.fetch_rent_minimum(NONCE_ACCOUNT_BYTES).await?.saturating_sub(account.lamports);
    check_funds(chain, authority, &Asset::SOL, 0, rent).await?;
    let mut instructions = vec![
        system::transfer(authority, &address, rent),
        system::allocate_with_seed(&address, authority, seed, NONCE_ACCOUNT_BYTES as u64, &SYSTEM_PROGRAM),
    ];
    // The SDK exposes `InitializeNonceAccount` only as the last instruction of `create_nonce_account`.
    instructions.extend(system::create_nonce_account(authority, &address, authority, rent).pop());
    let creation = NonceCreation { address, authority: *authority, cluster: chain.rpc.fetch_cluster().await?, rent };
    PlanBuilder::new(chain, authority).build(creation, instructions).await.map(Some)
}

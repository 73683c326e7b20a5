//! Spend vaults: policies, payments and remaining allowances.

mod allowlist;
mod instructions;
mod owner;
mod payment;
mod policy;
mod view;

use std::mem::offset_of;

use solana_pubkey::Pubkey;
use tranche_lock::state::SpendVault;
use tranchelock_types::Asset;

use crate::{
    Chain, Error, Result,
    account::{ProgramAccount, find_program_account, list_program_accounts},
    asset::{build_custody_asset, read_balance},
};

pub use instructions::{SpendInstructionBuilder, attach_memo_and_reference};
pub use owner::{
    OwnedSpendVault, OwnerAction, OwnerOperation, PolicyUpdate, SpendVaultCreation, fetch_owned_vault,
    plan_spend_vault, plan_withdrawal, resolve_withdrawal_vault,
};
pub use payment::{PaymentOrder, PaymentQuote, plan_payment};
pub use policy::PolicyFile;
pub use view::{RejectedPayment, RequestView, SpendDetails, SpendView, fetch_spend_details};

/// A spend vault account with its asset and its `balance`, which excludes rent.
#[derive(Clone, Debug)]
pub struct FundedSpendVault {
    pub vault: ProgramAccount<SpendVault>,
    pub asset: Asset,
    pub balance: u64,
}

/// Returns `VaultNotFound` unless `address` is a spend vault that this program owns.
pub async fn fetch_spend_vault_account(chain: &Chain, address: &Pubkey) -> Result<ProgramAccount<SpendVault>> {
    find_program_account(chain, address).await?.ok_or(Error::VaultNotFound { address: *address, kind: "spend vault" })
}

/// Fetches the vaults whose owner or agent is `wallet`, newest first.
pub async fn list_spend_vaults(chain: &Chain, wallet: &Pubkey) -> Result<Vec<FundedSpendVault>> {
    let field_offsets = [offset_of!(SpendVault, owner), offset_of!(SpendVault, agent)];
    let mut vaults: Vec<ProgramAccount<SpendVault>> = list_program_accounts(chain, wallet, &field_offsets).await?;
    vaults.sort_by_key(|vault| std::cmp::Reverse(vault.state.created_slot));
    fetch_vault_balances(chain, vaults).await
}

pub async fn fetch_spend_vault(chain: &Chain, address: &Pubkey) -> Result<FundedSpendVault> {
    let vault = fetch_spend_vault_account(chain, address).await?;
    Ok(fetch_vault_balances(chain, vec![vault]).await?.swap_remove(0))
}

async fn fetch_vault_balances(chain: &Chain, vaults: Vec<ProgramAccount<SpendVault>>) -> Result<Vec<FundedSpendVault>> {
    let token_accounts: Vec<_> = vaults.iter().map(|vault| vault.state.custody.token_account).collect();
    let (cluster, rent, snapshot) = tokio::try_join!(
        chain.rpc.fetch_cluster(),
        chain.rpc.fetch_rent_minimum(SpendVault::SPACE),
        chain.rpc.fetch_snapshot(&token_accounts)
    )?;
    let funded_vaults = vaults.into_iter().zip(snapshot.accounts).map(|(vault, token_account)| {
        let asset = build_custody_asset(&vault.state.custody, cluster);
        let balance = match asset.mint {
            None => vault.lamports.saturating_sub(rent),
            Some(_) => read_balance(&asset, token_account.as_ref()),
        };
        FundedSpendVault { vault, asset, balance }
    });
    Ok(funded_vaults.collect())
}

impl FundedSpendVault {
    pub fn create_instruction_builder(&self, chain: &Chain) -> SpendInstructionBuilder {
        SpendInstructionBuilder::new(chain.program, self.vault.state.owner, self.vault.state.vault_id, self.asset)
    }
}

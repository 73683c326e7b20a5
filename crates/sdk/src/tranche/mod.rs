//! Tranche vaults: terms, instructions, proofs and status views.

mod instructions;
mod plans;
mod proof;
mod release;
mod terms;
mod view;

use std::mem::offset_of;

use solana_pubkey::Pubkey;
use tranche_lock::state::TrancheVault;

use crate::{
    Chain, Error, Result,
    account::{ProgramAccount, find_program_account, list_program_accounts},
};

pub use plans::{
    Clawback, TrancheRelease, VaultClosure, VaultCreation, plan_clawback, plan_close, plan_release, plan_tranche_vault,
};
pub use proof::Proof;
pub use release::Release;
pub use terms::{Milestone, TermsFile};
pub use view::{TrancheView, VaultDetails, VaultState, VaultView, fetch_vault_details};

/// Returns `VaultNotFound` unless `address` is a tranche vault that this program owns.
pub async fn fetch_tranche_vault(chain: &Chain, address: &Pubkey) -> Result<ProgramAccount<TrancheVault>> {
    find_program_account(chain, address).await?.ok_or(Error::VaultNotFound { address: *address, kind: "tranche vault" })
}

/// Fetches the vaults whose sponsor or agent is `wallet`, newest first.
pub async fn list_tranche_vaults(chain: &Chain, wallet: &Pubkey) -> Result<Vec<ProgramAccount<TrancheVault>>> {
    let field_offsets = [offset_of!(TrancheVault, sponsor), offset_of!(TrancheVault, agent)];
    let mut vaults: Vec<ProgramAccount<TrancheVault>> = list_program_accounts(chain, wallet, &field_offsets).await?;
    vaults.sort_by_key(|vault| std::cmp::Reverse(vault.state.nonce));
    Ok(vaults)
}

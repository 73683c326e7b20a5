use anchor_lang::prelude::*;

use crate::{
    VaultError,
    events::PolicyChanged,
    state::{Limits, SpendVault},
};

/// Accounts for the owner's instructions that transfer no funds. None of them changes the spent totals.
#[derive(Accounts)]
pub struct Manage<'info> {
    pub owner: Signer<'info>,
    #[account(mut, has_one = owner @ VaultError::NotOwner)]
    pub vault: AccountLoader<'info, SpendVault>,
}

impl Manage<'_> {
    pub(crate) fn set_policy(&self, limits: Option<Limits>, removed: Vec<Pubkey>, added: Vec<Pubkey>) -> Result<()> {
        let mut vault = self.vault.load_mut()?;
        if let Some(limits) = limits {
            vault.set_limits(limits, Clock::get()?.unix_timestamp)?;
        }
        vault.update_allowlist(&removed, &added)?;
        emit!(PolicyChanged { vault: self.vault.key(), limits: vault.limits, removed, added });
        Ok(())
    }
}

use anchor_lang::prelude::*;

use crate::{VaultError, custody::*, events::SpendVaultClosed, state::SpendVault};

#[derive(Accounts)]
pub struct CloseSpendVault<'info> {
    #[account(mut)]
    pub owner: Signer<'info>,
    #[account(mut, has_one = owner @ VaultError::NotOwner, close = owner)]
    pub vault: AccountLoader<'info, SpendVault>,
    /// CHECK: a token account that the owner owns; validated and used only if the token balance is nonzero.
    #[account(mut)]
    pub destination: UncheckedAccount<'info>,
    pub token: TokenAccounts<'info>,
}

impl CloseSpendVault<'_> {
    pub(crate) fn close_vault(&self) -> Result<()> {
        let vault = self.vault.load()?;
        ensure_later_slot(vault.created_slot)?;
        let funds = VaultFunds {
            vault: self.vault.as_ref(),
            seeds: vault.build_seeds(),
            tokens: self.token.load_for_custody(&vault.custody)?,
        };

        funds.close_token_account(&self.owner, &self.destination)?;
        emit!(SpendVaultClosed { vault: self.vault.key(), created_slot: vault.created_slot });
        Ok(())
    }
}

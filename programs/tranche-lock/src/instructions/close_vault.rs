use anchor_lang::prelude::*;

use crate::{
    custody::*,
    errors::{VaultError, ensure},
    events::VaultClosed,
    state::TrancheVault,
};

/// Tokens sent to the vault's address are stored in extra token accounts. To recover them, append four accounts for
/// each: the token account, its mint, its token program, and a destination token account that the sponsor owns.
#[derive(Accounts)]
pub struct CloseVault<'info> {
    #[account(mut)]
    pub sponsor: Signer<'info>,
    #[account(mut, has_one = sponsor @ VaultError::NotSponsor, close = sponsor)]
    pub vault: AccountLoader<'info, TrancheVault>,
    /// CHECK: a token account that the sponsor owns; validated and used only if the token balance is nonzero.
    #[account(mut)]
    pub destination: UncheckedAccount<'info>,
    pub token: TokenAccounts<'info>,
}

impl<'info> CloseVault<'info> {
    pub(crate) fn close_vault(&self, extra_token_accounts: &[AccountInfo<'info>]) -> Result<()> {
        let vault = self.vault.load()?;
        vault.check_closable()?;
        ensure_later_slot(vault.nonce)?;
        let build_funds = |tokens| VaultFunds { vault: self.vault.as_ref(), seeds: vault.build_seeds(), tokens };

        build_funds(self.token.load_for_custody(&vault.custody)?)
            .close_token_account(&self.sponsor, &self.destination)?;
        let (extra_token_accounts, remainder) = extra_token_accounts.as_chunks();
        ensure(remainder.is_empty(), VaultError::WrongTokenAccounts)?;
        for [account, mint, program, destination] in extra_token_accounts {
            build_funds(Some(VaultTokenAccounts::load_unverified(account, mint, program)?))
                .close_token_account(&self.sponsor, destination)?;
        }

        emit!(VaultClosed { vault: self.vault.key(), nonce: vault.nonce });
        Ok(())
    }
}

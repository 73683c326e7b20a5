use anchor_lang::prelude::*;

use crate::{VaultError, custody::*, events::ClawedBack, state::TrancheVault};

#[derive(Accounts)]
pub struct Clawback<'info> {
    pub sponsor: Signer<'info>,
    #[account(mut, has_one = sponsor @ VaultError::NotSponsor)]
    pub vault: AccountLoader<'info, TrancheVault>,
    /// CHECK: the sponsor's address, or any token account that the sponsor owns; validated by the payout.
    #[account(mut)]
    pub destination: UncheckedAccount<'info>,
    pub token: TokenAccounts<'info>,
}

impl Clawback<'_> {
    pub(crate) fn claw_back_funds(&self) -> Result<()> {
        let mut vault = self.vault.load_mut()?;
        let (amount, nonce) = (vault.compute_refundable_amount(Clock::get()?.unix_timestamp)?, vault.nonce);
        let funds = VaultFunds {
            vault: self.vault.as_ref(),
            seeds: vault.build_seeds(),
            tokens: self.token.load_for_custody(&vault.custody)?,
        };

        vault.clawed_back = 1;
        drop(vault);
        funds.pay_out(self.sponsor.key, &self.destination, amount)?;

        emit!(ClawedBack { vault: self.vault.key(), nonce, amount });
        Ok(())
    }
}

use anchor_lang::prelude::*;

use crate::{
    custody::*,
    errors::{VaultError, ensure},
    events::Withdrawn,
    state::{SPEND_VAULT_SEED, build_seeds},
};

/// For a token with a transfer hook, append the hook's accounts.
#[derive(Accounts)]
#[instruction(vault_id: u64)]
pub struct Withdraw<'info> {
    pub owner: Signer<'info>,
    /// CHECK: the seeds alone prove ownership, because the vault may have been closed.
    #[account(mut, seeds = [SPEND_VAULT_SEED, owner.key().as_ref(), &vault_id.to_le_bytes()], bump)]
    pub vault: UncheckedAccount<'info>,
    pub system_program: Program<'info, System>,
    /// CHECK: the owner's address, or any token account that the owner owns; validated by the payout.
    #[account(mut)]
    pub destination: UncheckedAccount<'info>,
    pub token: TokenAccounts<'info>,
}

impl<'info> Withdraw<'info> {
    pub(crate) fn withdraw_funds(
        &self,
        vault_id: u64,
        bump: u8,
        amount: u64,
        hook_accounts: &[AccountInfo<'info>],
    ) -> Result<()> {
        ensure(amount > 0, VaultError::ZeroAmount)?;
        let tokens = self.token.load_unverified()?;
        let mint = tokens.as_ref().map(|tokens| tokens.mint.key()).unwrap_or_default();
        let funds = VaultFunds { vault: &self.vault, seeds: build_seeds(self.owner.key(), vault_id, bump), tokens };

        funds.pay_out_with_hook_accounts(self.owner.key, &self.destination, amount, hook_accounts)?;
        emit!(Withdrawn { vault: self.vault.key(), mint, amount });
        Ok(())
    }
}

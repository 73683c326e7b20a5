use anchor_lang::prelude::*;

use crate::{
    custody::*,
    errors::{VaultError, ensure},
    events::Deposited,
    state::SpendVault,
};

#[derive(Accounts)]
pub struct Deposit<'info> {
    #[account(mut)]
    pub owner: Signer<'info>,
    #[account(mut, has_one = owner @ VaultError::NotOwner)]
    pub vault: AccountLoader<'info, SpendVault>,
    pub system_program: Program<'info, System>,
    /// CHECK: the token account that funds the vault; the token program checks it. None for SOL.
    #[account(mut)]
    pub source: Option<UncheckedAccount<'info>>,
    pub token: TokenAccounts<'info>,
}

impl Deposit<'_> {
    pub(crate) fn deposit_funds(&self, amount: u64) -> Result<()> {
        ensure(amount > 0, VaultError::ZeroAmount)?;
        let vault = self.vault.load()?;
        let funds = VaultFunds {
            vault: self.vault.as_ref(),
            seeds: vault.build_seeds(),
            tokens: self.token.load_for_custody(&vault.custody)?,
        };
        drop(vault);

        funds.deposit_from(&self.owner, self.source.as_deref(), amount)?;
        emit!(Deposited { vault: self.vault.key(), amount });
        Ok(())
    }
}

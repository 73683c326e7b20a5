use anchor_lang::prelude::*;
use anchor_spl::associated_token::{self, AssociatedToken, Create};

use crate::{
    ACCOUNT_VERSION,
    custody::*,
    errors::{VaultError, ensure},
    events::SpendVaultInitialized,
    state::{Limits, SPEND_VAULT_SEED, SpendVault},
};

#[derive(Accounts)]
#[instruction(vault_id: u64)]
pub struct InitializeSpendVault<'info> {
    #[account(mut)]
    pub owner: Signer<'info>,
    #[account(
        init,
        payer = owner,
        space = SpendVault::SPACE,
        seeds = [SPEND_VAULT_SEED, owner.key().as_ref(), &vault_id.to_le_bytes()],
        bump,
    )]
    pub vault: AccountLoader<'info, SpendVault>,
    pub system_program: Program<'info, System>,
    pub associated_token_program: Program<'info, AssociatedToken>,
    pub token: TokenAccounts<'info>,
}

impl<'info> InitializeSpendVault<'info> {
    pub(crate) fn initialize_vault(
        &self,
        vault_id: u64,
        bump: u8,
        agent: Pubkey,
        limits: Limits,
        allowlist: &[Pubkey],
    ) -> Result<()> {
        let (address, clock) = (self.vault.key(), Clock::get()?);
        let custody =
            self.token.load_unverified()?.map_or(Ok(Custody::SOL), |tokens| self.create_token_account(&tokens))?;
        ensure(agent != address, VaultError::InvalidAgent)?;

        let mut vault = self.vault.load_init()?;
        vault.version = ACCOUNT_VERSION;
        vault.bump = bump;
        vault.custody = custody;
        vault.owner = self.owner.key();
        vault.vault_id = vault_id;
        vault.created_slot = clock.slot;
        vault.set_agent(agent)?;
        vault.set_limits(limits, clock.unix_timestamp)?;
        vault.update_allowlist(&[], allowlist)?;

        emit!(SpendVaultInitialized {
            vault: address,
            owner: vault.owner,
            agent,
            mint: custody.mint,
            limits,
            allowlist: vault.allowlist().to_vec(),
        });
        Ok(())
    }

    /// The associated token program fails unless `tokens.account` is the vault's associated token account.
    fn create_token_account(&self, tokens: &VaultTokenAccounts<'_, 'info>) -> Result<Custody> {
        let custody = tokens.build_custody()?;
        let accounts = Create {
            payer: self.owner.to_account_info(),
            associated_token: tokens.account.clone(),
            authority: self.vault.to_account_info(),
            mint: tokens.mint.clone(),
            system_program: self.system_program.to_account_info(),
            token_program: tokens.program.clone(),
        };
        associated_token::create_idempotent(CpiContext::new(associated_token::ID, accounts))?;
        Ok(custody)
    }
}

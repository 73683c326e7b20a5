use anchor_lang::prelude::*;

use crate::{
    ACCOUNT_VERSION,
    custody::*,
    errors::{VaultError, ensure},
    events::VaultInitialized,
    state::{TRANCHE_VAULT_SEED, Terms, Tranche, TrancheVault, VAULT_TOKENS_SEED},
};

#[derive(Accounts)]
#[instruction(vault_id: u64)]
pub struct InitializeVault<'info> {
    #[account(mut)]
    pub sponsor: Signer<'info>,
    #[account(
        init,
        payer = sponsor,
        space = TrancheVault::SPACE,
        seeds = [TRANCHE_VAULT_SEED, sponsor.key().as_ref(), &vault_id.to_le_bytes()],
        bump,
    )]
    pub vault: AccountLoader<'info, TrancheVault>,
    pub system_program: Program<'info, System>,
    /// CHECK: the token account that funds the vault; the token program checks it. None for SOL.
    #[account(mut)]
    pub source: Option<UncheckedAccount<'info>>,
    pub token: TokenAccounts<'info>,
}

impl InitializeVault<'_> {
    pub(crate) fn initialize_vault(&self, vault_id: u64, bump: u8, terms: &Terms) -> Result<()> {
        let (address, clock, tokens) = (self.vault.key(), Clock::get()?, self.token.load_unverified()?);
        let min_amount = if tokens.is_some() { 0 } else { compute_rent_exempt_minimum(0)? };
        let total = terms.validate_and_sum_amounts(clock.unix_timestamp, min_amount)?;
        ensure(terms.agent != address, VaultError::InvalidAgent)?;

        let mut vault = self.vault.load_init()?;
        vault.version = ACCOUNT_VERSION;
        vault.bump = bump;
        vault.sponsor = self.sponsor.key();
        vault.agent = terms.agent;
        vault.oracle = terms.oracle;
        vault.vault_id = vault_id;
        vault.nonce = clock.slot;
        vault.expires_at = terms.expires_at;
        vault.tranche_count = terms.amounts.len() as u8;
        for (tranche, (&amount, &hash)) in vault.tranches.iter_mut().zip(terms.amounts.iter().zip(&terms.spec_hashes)) {
            *tranche = Tranche { amount, milestone_spec_hash: hash };
        }
        (vault.custody, vault.destination) = (Custody::SOL, terms.agent);
        if let Some(tokens) = &tokens {
            (vault.custody, vault.destination) =
                (tokens.build_custody()?, tokens.derive_associated_account(&terms.agent)?);
            let (_, tokens_bump) = Pubkey::derive_program_address(&[VAULT_TOKENS_SEED, address.as_ref()], &crate::ID)
                .filter(|(derived, _)| derived == tokens.account.key)
                .ok_or(VaultError::WrongTokenAccounts)?;
            vault.tokens_bump = tokens_bump;
            tokens.create_account(&self.sponsor, &address, &[VAULT_TOKENS_SEED, address.as_ref(), &[tokens_bump]])?;
        }
        let (mint, funds) =
            (vault.custody.mint, VaultFunds { vault: self.vault.as_ref(), seeds: vault.build_seeds(), tokens });
        drop(vault);

        funds.deposit_from(&self.sponsor, self.source.as_deref(), total)?;
        emit!(VaultInitialized {
            vault: address,
            sponsor: self.sponsor.key(),
            agent: terms.agent,
            oracle: terms.oracle,
            mint,
            total,
            expires_at: terms.expires_at,
            nonce: clock.slot,
        });
        Ok(())
    }
}

use anchor_lang::prelude::*;
use solana_address::address_eq;

use crate::{
    custody::*,
    errors::{VaultError, ensure},
    events::TrancheReleased,
    proof,
    state::TrancheVault,
};

#[derive(Accounts)]
pub struct ReleaseTranche<'info> {
    // `dup` disables Anchor's duplicate mutable account check; `vault` is the only mutable typed account.
    #[account(mut, dup)]
    pub vault: AccountLoader<'info, TrancheVault>,
    /// CHECK: compared with `vault.destination`.
    #[account(mut)]
    pub destination: UncheckedAccount<'info>,
    /// CHECK: the instructions sysvar; `verify_proof` checks its address.
    pub instructions: UncheckedAccount<'info>,
    pub token: TokenAccounts<'info>,
}

impl ReleaseTranche<'_> {
    pub(crate) fn release_tranche(&self, milestone_idx: u8, submission_hash: [u8; 32], nonce: u64) -> Result<()> {
        let account: &AccountInfo = self.vault.as_ref();
        let mut vault = self.vault.load_mut()?;

        let payload =
            vault.build_release_payload(account.key, milestone_idx, submission_hash, Clock::get()?.unix_timestamp)?;
        ensure(nonce == vault.nonce, VaultError::ProofReplayDetected)?;
        ensure(address_eq(self.destination.key, &vault.destination), VaultError::AgentMismatch)?;
        proof::verify_proof(&self.instructions, &vault.oracle, &payload)?;
        let funds = VaultFunds {
            vault: account,
            seeds: vault.build_seeds(),
            tokens: self.token.load_for_custody(&vault.custody)?,
        };

        vault.released_count += 1;
        drop(vault);
        funds.pay_out(&payload.agent, &self.destination, payload.amount)?;

        emit!(TrancheReleased { vault: payload.vault, nonce, milestone_idx, amount: payload.amount, submission_hash });
        Ok(())
    }
}

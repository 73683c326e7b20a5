use std::cell::RefMut;

use anchor_lang::prelude::*;

use crate::{
    custody::*,
    errors::{VaultError, ensure},
    events::Paid,
    state::{Payment, SpendVault},
};

/// A Solana Pay reference can be appended as a read-only account.
#[derive(Accounts)]
pub struct Spend<'info> {
    /// The agent for `spend`, or the owner for `approve_request`.
    pub authority: Signer<'info>,
    // `dup` disables Anchor's duplicate mutable account check; `vault` is the only mutable typed account.
    #[account(mut, dup)]
    pub vault: AccountLoader<'info, SpendVault>,
    /// CHECK: the payee's address or associated token account; validated by the payout.
    #[account(mut)]
    pub destination: UncheckedAccount<'info>,
    pub token: TokenAccounts<'info>,
}

impl Spend<'_> {
    pub(crate) fn spend_funds(&self, payment: &Payment, destination_bump: u8) -> Result<()> {
        let mut vault = self.vault.load_mut()?;
        vault.consume_sequence(self.authority.key, payment)?;
        vault.charge_payment(payment, Clock::get()?.unix_timestamp)?;
        ensure(!vault.requires_approval(payment.amount), VaultError::ApprovalRequired)?;
        self.execute_payment(vault, payment, destination_bump, false)
    }

    pub(super) fn execute_payment(
        &self,
        vault: RefMut<SpendVault>,
        payment: &Payment,
        destination_bump: u8,
        approved: bool,
    ) -> Result<()> {
        let funds = VaultFunds {
            vault: self.vault.as_ref(),
            seeds: vault.build_seeds(),
            tokens: self.token.load_for_custody(&vault.custody)?,
        };
        drop(vault);
        if let Some(tokens) = &funds.tokens {
            // Wallets track only the associated token account, so the payee would not see funds in any other.
            let is_associated = tokens.is_associated_account(self.destination.key, &payment.payee, destination_bump);
            ensure(is_associated, VaultError::WrongDestination)?;
        }
        funds.pay_out(&payment.payee, &self.destination, payment.amount)?;
        Paid { vault: self.vault.key(), payment: *payment, approved }.emit()
    }
}

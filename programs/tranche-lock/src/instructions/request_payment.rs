use anchor_lang::prelude::*;

use crate::{
    events::PaymentRequested,
    state::{Payment, SpendVault},
};

#[derive(Accounts)]
pub struct RequestPayment<'info> {
    pub agent: Signer<'info>,
    #[account(mut)]
    pub vault: AccountLoader<'info, SpendVault>,
}

impl RequestPayment<'_> {
    pub(crate) fn request_payment(&self, payment: &Payment, reference: Option<Pubkey>, memo: &str) -> Result<()> {
        let now = Clock::get()?.unix_timestamp;
        let mut vault = self.vault.load_mut()?;
        vault.consume_sequence(self.agent.key, payment)?;
        // Reject a request that currently violates the policy, since `approve_request` would fail too.
        vault.check_payment(&payment.payee, payment.amount, now)?;

        let expires_at = vault.enqueue_request(payment, reference.unwrap_or_default(), memo.as_bytes(), now)?;
        emit!(PaymentRequested { vault: self.vault.key(), payment: *payment, expires_at });
        Ok(())
    }
}

use anchor_lang::prelude::*;

use super::Spend;
use crate::{
    errors::{VaultError, ensure},
    state::Payment,
};

impl Spend<'_> {
    pub(crate) fn approve_request(&self, payment: &Payment, destination_bump: u8) -> Result<()> {
        let now = Clock::get()?.unix_timestamp;
        let mut vault = self.vault.load_mut()?;
        ensure(*self.authority.key == vault.owner, VaultError::NotOwner)?;
        ensure(now <= vault.remove_request(payment)?, VaultError::RequestExpired)?;
        vault.charge_payment(payment, now)?;
        self.execute_payment(vault, payment, destination_bump, true)
    }
}

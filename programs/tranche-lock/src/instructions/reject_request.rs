use anchor_lang::prelude::*;

use super::Manage;
use crate::{events::RequestRejected, state::Payment};

impl Manage<'_> {
    pub(crate) fn reject_request(&self, payment: &Payment) -> Result<()> {
        self.vault.load_mut()?.remove_request(payment)?;
        emit!(RequestRejected { vault: self.vault.key(), payment: *payment });
        Ok(())
    }
}

use anchor_lang::prelude::*;

use super::Manage;
use crate::events::AgentReplaced;

impl Manage<'_> {
    pub(crate) fn set_agent(&self, agent: Pubkey) -> Result<()> {
        self.vault.load_mut()?.set_agent(agent)?;
        emit!(AgentReplaced { vault: self.vault.key(), agent });
        Ok(())
    }
}

use anchor_lang::prelude::*;

use super::Manage;
use crate::events::PauseChanged;

impl Manage<'_> {
    pub(crate) fn set_paused(&self, paused: bool) -> Result<()> {
        self.vault.load_mut()?.paused = paused.into();
        emit!(PauseChanged { vault: self.vault.key(), paused });
        Ok(())
    }
}

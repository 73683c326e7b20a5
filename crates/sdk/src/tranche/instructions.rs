use solana_instruction::{AccountMeta, Instruction};
use solana_pubkey::Pubkey;
use solana_sdk_ids::{system_program, sysvar};
use tranche_lock::{
    Payload, accounts, instruction,
    state::{TRANCHE_VAULT_SEED, Terms, TrancheVault, VAULT_TOKENS_SEED},
};
use tranchelock_types::Asset;

use crate::{Program, asset::build_custody, program::build_token_accounts};

impl Program {
    pub fn derive_tranche_vault_address(self, sponsor: &Pubkey, vault_id: u64) -> Pubkey {
        self.derive_vault_address(TRANCHE_VAULT_SEED, sponsor, vault_id)
    }

    pub fn derive_vault_tokens_address(self, vault: &Pubkey) -> Pubkey {
        Pubkey::find_program_address(&[VAULT_TOKENS_SEED, vault.as_ref()], &self.0).0
    }

    pub fn build_initialize_vault(self, sponsor: &Pubkey, vault_id: u64, asset: &Asset, terms: &Terms) -> Instruction {
        let vault = self.derive_tranche_vault_address(sponsor, vault_id);
        let Terms { agent, oracle, expires_at, amounts, spec_hashes } = terms.clone();
        self.build_instruction(
            accounts::InitializeVault {
                sponsor: *sponsor,
                vault,
                system_program: system_program::ID,
                source: asset.mint.map(|_| asset.derive_account_address(sponsor)),
                token: build_token_accounts(&build_custody(asset, self.derive_vault_tokens_address(&vault))),
            },
            instruction::InitializeVault { vault_id, agent, oracle, expires_at, amounts, spec_hashes },
        )
    }

    /// The oracle's Ed25519 instruction must immediately precede this instruction.
    pub fn build_release_tranche(self, address: &Pubkey, vault: &TrancheVault, payload: &Payload) -> Instruction {
        let Payload { milestone_idx, submission_hash, nonce, .. } = *payload;
        self.build_instruction(
            accounts::ReleaseTranche {
                vault: *address,
                destination: vault.destination,
                instructions: sysvar::instructions::ID,
                token: build_token_accounts(&vault.custody),
            },
            instruction::ReleaseTranche { milestone_idx, submission_hash, nonce },
        )
    }

    pub fn build_clawback(self, address: &Pubkey, vault: &TrancheVault, destination: Pubkey) -> Instruction {
        let token = build_token_accounts(&vault.custody);
        self.build_instruction(
            accounts::Clawback { sponsor: vault.sponsor, vault: *address, destination, token },
            instruction::Clawback,
        )
    }

    /// Each entry of `extra_token_accounts` is an asset in an associated token account of `address`, and the sponsor's
    /// token account that receives it.
    pub fn build_close_vault(
        self,
        address: &Pubkey,
        vault: &TrancheVault,
        destination: Pubkey,
        extra_token_accounts: &[(Asset, Pubkey)],
    ) -> Instruction {
        let token = build_token_accounts(&vault.custody);
        let accounts = accounts::CloseVault { sponsor: vault.sponsor, vault: *address, destination, token };
        let mut close = self.build_instruction(accounts, instruction::CloseVault);
        for (asset, mint, destination) in extra_token_accounts
            .iter()
            .filter_map(|(asset, recipient_account)| Some((asset, asset.mint?, *recipient_account)))
        {
            close.accounts.extend([
                AccountMeta::new(asset.derive_account_address(address), false),
                AccountMeta::new_readonly(mint.address, false),
                AccountMeta::new_readonly(mint.token_program, false),
                AccountMeta::new(destination, false),
            ]);
        }
        close
    }
}

//! The deployed program: its addresses, instructions, accounts and upgrade status.

use anchor_lang::{
    InstructionData, ToAccountMetas, ZeroCopy,
    solana_program::bpf_loader_upgradeable::{UpgradeableLoaderState, get_program_data_address},
};
use serde::Serialize;
use solana_account::Account;
use solana_instruction::Instruction;
use solana_pubkey::Pubkey;
use solana_sdk_ids::{bpf_loader, bpf_loader_upgradeable};
use tranche_lock::{ACCOUNT_VERSION, accounts::TokenAccounts, custody::Custody};

use crate::{Chain, Error, Result};

/// A program id. Its methods build instructions and send no request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Program(pub Pubkey);

impl Program {
    pub(crate) fn build_instruction(self, accounts: impl ToAccountMetas, data: impl InstructionData) -> Instruction {
        let mut accounts = accounts.to_account_metas(None);
        // Anchor encodes an omitted optional account as the compiled-in program id, which may differ from `self.0`.
        for account in accounts.iter_mut().filter(|account| account.pubkey == tranche_lock::ID) {
            account.pubkey = self.0;
        }
        Instruction { program_id: self.0, accounts, data: data.data() }
    }

    pub(crate) fn derive_vault_address(self, seed: &[u8], authority: &Pubkey, vault_id: u64) -> Pubkey {
        Pubkey::find_program_address(&[seed, authority.as_ref(), &vault_id.to_le_bytes()], &self.0).0
    }

    /// `None` unless this program owns `account` and its discriminator is that of `T`.
    pub fn decode_state<T: ZeroCopy>(self, address: &Pubkey, account: &Account) -> Result<Option<T>> {
        let Some(body) = account.data.strip_prefix(T::DISCRIMINATOR).filter(|_| account.owner == self.0) else {
            return Ok(None);
        };
        let state = bytemuck::try_pod_read_unaligned(body).ok().filter(|_| body.first() == Some(&ACCOUNT_VERSION));
        state.map(Some).ok_or(Error::UnknownAccountVersion(*address))
    }
}

pub(crate) fn build_token_accounts(custody: &Custody) -> TokenAccounts {
    let if_token = |address| (!custody.is_sol()).then_some(address);
    TokenAccounts {
        vault_tokens: if_token(custody.token_account),
        mint: if_token(custody.mint),
        token_program: if_token(custody.token_program),
    }
}

/// The program's upgrade status. An upgrade can change the behaviour of existing vaults.
#[derive(Clone, Debug, Serialize)]
pub struct Deployment {
    pub program_id: String,
    pub upgradeable: bool,
    pub upgrade_authority: Option<String>,
}

pub async fn fetch_deployment(chain: &Chain) -> Result<Deployment> {
    let id = chain.program.0;
    let header_length = UpgradeableLoaderState::size_of_programdata_metadata();
    let [program, data] = chain.rpc.fetch_account_headers([id, get_program_data_address(&id)], header_length).await?;
    let loader = program.filter(|program| program.executable).ok_or(Error::ProgramNotDeployed(id))?.owner;

    let (upgradeable, authority) = match data.and_then(|data| bincode::deserialize(&data.data).ok()) {
        Some(UpgradeableLoaderState::ProgramData { upgrade_authority_address: authority, .. })
            if loader == bpf_loader_upgradeable::ID =>
        {
            (authority.is_some(), authority)
        }
        _ => (loader != bpf_loader::ID, None),
    };
    Ok(Deployment { program_id: id.to_string(), upgradeable, upgrade_authority: authority.map(|key| key.to_string()) })
}

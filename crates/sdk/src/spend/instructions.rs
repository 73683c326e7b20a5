use anchor_lang::InstructionData;
use solana_instruction::{AccountMeta, Instruction};
use solana_pubkey::Pubkey;
use solana_sdk_ids::system_program;
use tranche_lock::{
    accounts, instruction,
    state::{Limits, Payment, SPEND_VAULT_SEED},
};
use tranchelock_types::Asset;

use crate::{Program, asset::build_custody, program::build_token_accounts};

const MEMO_PROGRAM: Pubkey = Pubkey::from_str_const("MemoSq4gqABAXKb96qnH8TysNcWxMyWCqXgDLGmfcHr");

/// Builds instructions for one spend vault. The vault account need not exist.
#[derive(Clone, Copy, Debug)]
pub struct SpendInstructionBuilder {
    pub program: Program,
    pub address: Pubkey,
    pub owner: Pubkey,
    pub vault_id: u64,
    pub asset: Asset,
}

impl SpendInstructionBuilder {
    pub fn new(program: Program, owner: Pubkey, vault_id: u64, asset: Asset) -> Self {
        Self {
            program,
            address: program.derive_vault_address(SPEND_VAULT_SEED, &owner, vault_id),
            owner,
            vault_id,
            asset,
        }
    }

    pub fn build_initialize(&self, agent: Pubkey, limits: Limits, allowlist: Vec<Pubkey>) -> Instruction {
        self.program.build_instruction(
            accounts::InitializeSpendVault {
                owner: self.owner,
                vault: self.address,
                system_program: system_program::ID,
                associated_token_program: anchor_spl::associated_token::ID,
                token: self.build_vault_token_accounts(),
            },
            instruction::InitializeSpendVault { vault_id: self.vault_id, agent, limits, allowlist },
        )
    }

    pub fn build_deposit(&self, amount: u64) -> Instruction {
        let (owner, vault, system_program) = (self.owner, self.address, system_program::ID);
        let source = self.asset.mint.map(|_| self.asset.derive_account_address(&owner));
        let accounts =
            accounts::Deposit { owner, vault, system_program, source, token: self.build_vault_token_accounts() };
        self.program.build_instruction(accounts, instruction::Deposit { amount })
    }

    pub fn build_withdraw(&self, destination: Pubkey, amount: u64) -> Instruction {
        let (owner, vault, system_program) = (self.owner, self.address, system_program::ID);
        let accounts =
            accounts::Withdraw { owner, vault, system_program, destination, token: self.build_vault_token_accounts() };
        self.program.build_instruction(accounts, instruction::Withdraw { vault_id: self.vault_id, amount })
    }

    pub fn build_set_policy(&self, limits: Option<Limits>, remove: &[Pubkey], add: &[Pubkey]) -> Instruction {
        self.build_owner_instruction(instruction::SetPolicy { limits, remove: remove.to_vec(), add: add.to_vec() })
    }

    pub fn build_set_agent(&self, agent: Pubkey) -> Instruction {
        self.build_owner_instruction(instruction::SetAgent { agent })
    }

    pub fn build_set_paused(&self, paused: bool) -> Instruction {
        self.build_owner_instruction(instruction::SetPaused { paused })
    }

    pub fn build_spend(&self, agent: Pubkey, payment: Payment) -> Instruction {
        let (accounts, destination_bump) = self.build_payment_accounts(agent, &payment);
        self.program.build_instruction(accounts, instruction::Spend { payment, destination_bump })
    }

    pub fn build_request_payment(
        &self,
        agent: Pubkey,
        payment: Payment,
        reference: Option<Pubkey>,
        memo: &str,
    ) -> Instruction {
        let request = instruction::RequestPayment { payment, reference, memo: memo.to_owned() };
        self.program.build_instruction(accounts::RequestPayment { agent, vault: self.address }, request)
    }

    pub fn build_approve_request(&self, payment: Payment) -> Instruction {
        let (accounts, destination_bump) = self.build_payment_accounts(self.owner, &payment);
        self.program.build_instruction(accounts, instruction::ApproveRequest { payment, destination_bump })
    }

    pub fn build_reject_request(&self, payment: Payment) -> Instruction {
        self.build_owner_instruction(instruction::RejectRequest { payment })
    }

    pub fn build_close(&self, destination: Pubkey) -> Instruction {
        let (owner, vault) = (self.owner, self.address);
        let accounts =
            accounts::CloseSpendVault { owner, vault, destination, token: self.build_vault_token_accounts() };
        self.program.build_instruction(accounts, instruction::CloseSpendVault)
    }

    fn build_owner_instruction(&self, data: impl InstructionData) -> Instruction {
        self.program.build_instruction(accounts::Manage { owner: self.owner, vault: self.address }, data)
    }

    fn build_payment_accounts(&self, authority: Pubkey, payment: &Payment) -> (accounts::Spend, u8) {
        let (destination, bump) = self.asset.derive_account_and_bump(&payment.payee);
        (
            accounts::Spend { authority, vault: self.address, destination, token: self.build_vault_token_accounts() },
            bump,
        )
    }

    fn build_vault_token_accounts(&self) -> accounts::TokenAccounts {
        build_token_accounts(&build_custody(&self.asset, self.asset.derive_account_address(&self.address)))
    }
}

/// Follows Solana Pay: `memo` immediately precedes `payment`, and `reference` is appended to its accounts.
pub fn attach_memo_and_reference(mut payment: Instruction, memo: &str, reference: Option<Pubkey>) -> Vec<Instruction> {
    payment.accounts.extend(reference.map(|reference| AccountMeta::new_readonly(reference, false)));
    let memo = (!memo.is_empty()).then(|| Instruction::new_with_bytes(MEMO_PROGRAM, memo.as_bytes(), Vec::new()));
    memo.into_iter().chain([payment]).collect()
}

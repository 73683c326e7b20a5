use solana_ed25519_program::new_ed25519_instruction_with_signature;
use solana_instruction::Instruction;
use solana_keypair::Keypair;
use solana_pubkey::Pubkey;
use solana_signer::Signer;
use tranche_lock::{
    Payload,
    state::{Terms, TrancheVault},
};

use crate::{TestContext, TransactionResult, UNIT};

pub const AMOUNTS: [u64; 3] = [UNIT, 2 * UNIT, 4 * UNIT];
pub const LIFETIME_SECONDS: i64 = 1_000;
pub const SUBMISSION_HASH: [u8; 32] = [0xAB; 32];

/// A tranche vault and its three parties.
pub struct EscrowFixture<'a> {
    context: &'a TestContext,
    pub sponsor: Keypair,
    pub agent: Keypair,
    pub oracle: Keypair,
    pub vault_id: u64,
    pub terms: Terms,
}

/// Builds the Ed25519 precompile instruction with a valid signature by `key` over `message`.
pub fn build_proof(key: &Keypair, message: &[u8]) -> Instruction {
    new_ed25519_instruction_with_signature(message, key.sign_message(message).as_array(), key.pubkey().as_array())
}

impl<'a> EscrowFixture<'a> {
    /// Generates the parties and terms without creating the vault account.
    pub fn new_uninitialized(context: &'a TestContext) -> Self {
        let (sponsor, agent, oracle) =
            (context.create_funded_wallet(), context.create_funded_wallet(), context.generate_keypair());
        let terms = Terms {
            agent: agent.pubkey(),
            oracle: oracle.pubkey(),
            expires_at: context.get_clock().unix_timestamp + LIFETIME_SECONDS,
            amounts: AMOUNTS.to_vec(),
            spec_hashes: vec![[1; 32], [2; 32], [3; 32]],
        };
        Self { context, sponsor, agent, oracle, vault_id: 7, terms }
    }

    pub fn new_funded(context: &'a TestContext) -> Self {
        let escrow = Self::new_uninitialized(context);
        escrow.create_vault();
        escrow
    }

    /// Copies the parties and terms with the next `vault_id`, without creating the vault account.
    pub fn clone_with_next_id(&self) -> Self {
        let [sponsor, agent, oracle] = [&self.sponsor, &self.agent, &self.oracle].map(Keypair::insecure_clone);
        Self { context: self.context, sponsor, agent, oracle, vault_id: self.vault_id + 1, terms: self.terms.clone() }
    }

    #[track_caller]
    pub fn create_vault(&self) -> TransactionResult {
        self.context.assert_succeeds(&[self.build_initialize()], &[&self.sponsor])
    }

    pub fn derive_address(&self) -> Pubkey {
        self.context.program.derive_tranche_vault_address(&self.sponsor.pubkey(), self.vault_id)
    }

    pub fn read_state(&self) -> TrancheVault {
        self.context.read_state(&self.derive_address()).expect("the vault account should exist")
    }

    /// Returns the address of the account that stores the vault's funds.
    pub fn get_custody_account(&self) -> Pubkey {
        self.context
            .asset
            .mint
            .map_or(self.derive_address(), |_| self.context.program.derive_vault_tokens_address(&self.derive_address()))
    }

    pub fn get_sponsor_account(&self) -> Pubkey {
        self.context.asset.derive_account_address(&self.sponsor.pubkey())
    }

    pub fn get_agent_account(&self) -> Pubkey {
        self.context.asset.derive_account_address(&self.terms.agent)
    }

    /// Builds the valid payload for milestone `index` from `terms`, independently of the program's implementation.
    pub fn build_payload(&self, index: usize) -> Payload {
        Payload {
            vault: self.derive_address(),
            milestone_idx: index as u8,
            agent: self.terms.agent,
            submission_hash: SUBMISSION_HASH,
            milestone_spec_hash: self.terms.spec_hashes[index],
            amount: self.terms.amounts[index],
            expires_at: self.terms.expires_at,
            nonce: self.read_state().nonce,
        }
    }

    pub fn build_initialize(&self) -> Instruction {
        self.context.program.build_initialize_vault(
            &self.sponsor.pubkey(),
            self.vault_id,
            &self.context.asset,
            &self.terms,
        )
    }

    /// Builds the oracle's proof of `signed_payload` and the release instruction for milestone `index`.
    pub fn build_release_with_payload(&self, signed_payload: &Payload, index: usize) -> [Instruction; 2] {
        let release = self.context.program.build_release_tranche(
            &self.derive_address(),
            &self.read_state(),
            &self.build_payload(index),
        );
        [build_proof(&self.oracle, &signed_payload.to_bytes()), release]
    }

    pub fn build_release(&self, index: usize) -> [Instruction; 2] {
        self.build_release_with_payload(&self.build_payload(index), index)
    }

    /// Releases milestone `index`, and asserts that the only balance change is its transfer to the agent.
    #[track_caller]
    pub fn release_tranche(&self, index: usize) -> TransactionResult {
        let result = self.context.assert_succeeds(&self.build_release(index), &[]);
        assert_eq!(
            result.balance_changes,
            self.context.build_transfer_changes(
                self.get_custody_account(),
                self.get_agent_account(),
                self.terms.amounts[index]
            )
        );
        result
    }

    pub fn release_all_tranches(&self) {
        (0..self.terms.amounts.len()).for_each(|index| drop(self.release_tranche(index)));
    }

    pub fn advance_past_expiry(&self) {
        self.context.set_time(self.terms.expires_at + 1);
    }

    pub fn build_clawback(&self) -> Instruction {
        self.context.program.build_clawback(&self.derive_address(), &self.read_state(), self.get_sponsor_account())
    }

    /// Executes a clawback, and asserts that the only balance change is a transfer of `amount` to the sponsor.
    #[track_caller]
    pub fn execute_clawback(&self, amount: u64) -> TransactionResult {
        let result = self.context.assert_succeeds(&[self.build_clawback()], &[&self.sponsor]);
        assert_eq!(
            result.balance_changes,
            self.context.build_transfer_changes(self.get_custody_account(), self.get_sponsor_account(), amount)
        );
        result
    }

    pub fn build_close(&self) -> Instruction {
        self.context.program.build_close_vault(
            &self.derive_address(),
            &self.read_state(),
            self.get_sponsor_account(),
            &[],
        )
    }
}

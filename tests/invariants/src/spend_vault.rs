use solana_instruction::Instruction;
use solana_keypair::Keypair;
use solana_pubkey::Pubkey;
use solana_signer::Signer;
use tranche_lock::state::{Limits, Payment, SpendVault};
use tranchelock_sdk::spend::SpendInstructionBuilder;

use crate::{START_TIME, TestContext, TransactionResult, UNIT};

pub const DEPOSIT_AMOUNT: u64 = 1_000 * UNIT;
pub const LIMITS: Limits = Limits {
    approval_threshold: 5 * UNIT,
    per_payment_cap: 10 * UNIT,
    daily_cap: 20 * UNIT,
    weekly_cap: 50 * UNIT,
    expires_at: START_TIME + 365 * 86_400,
};

/// A funded spend vault with one payee.
pub struct SpendVaultFixture<'a> {
    context: &'a TestContext,
    pub owner: Keypair,
    pub agent: Keypair,
    pub payee: Keypair,
    pub builder: SpendInstructionBuilder,
}

impl<'a> SpendVaultFixture<'a> {
    pub fn new_uninitialized(context: &'a TestContext) -> Self {
        let (owner, agent, payee) =
            (context.create_funded_wallet(), context.create_funded_wallet(), context.create_funded_wallet());
        Self {
            context,
            builder: SpendInstructionBuilder::new(context.program, owner.pubkey(), 3, context.asset),
            owner,
            agent,
            payee,
        }
    }

    pub fn new_funded(context: &'a TestContext) -> Self {
        let fixture = Self::new_uninitialized(context);
        fixture.send_owner_instruction(fixture.build_initialize());
        fixture.send_owner_instruction(fixture.builder.build_deposit(DEPOSIT_AMOUNT));
        fixture
    }

    pub fn build_initialize(&self) -> Instruction {
        self.builder.build_initialize(self.agent.pubkey(), LIMITS, vec![self.payee.pubkey()])
    }

    #[track_caller]
    pub fn send_owner_instruction(&self, instruction: Instruction) -> TransactionResult {
        self.context.assert_succeeds(&[instruction], &[&self.owner])
    }

    pub fn read_state(&self) -> SpendVault {
        self.context.read_state(&self.builder.address).expect("the vault account should exist")
    }

    /// Returns the address of the account that stores the vault's funds.
    pub fn get_custody_account(&self) -> Pubkey {
        self.context.asset.derive_account_address(&self.builder.address)
    }

    pub fn get_owner_account(&self) -> Pubkey {
        self.context.asset.derive_account_address(&self.owner.pubkey())
    }

    pub fn get_payee_account(&self) -> Pubkey {
        self.context.asset.derive_account_address(&self.payee.pubkey())
    }

    /// Builds a payment of `amount` to `payee`, with the vault's next sequence number.
    pub fn build_payment(&self, amount: u64) -> Payment {
        let vault = self.read_state();
        Payment { created_slot: vault.created_slot, sequence: vault.next_sequence, payee: self.payee.pubkey(), amount }
    }

    pub fn build_spend(&self, payment: Payment) -> Instruction {
        self.builder.build_spend(self.agent.pubkey(), payment)
    }

    /// Spends `amount`, and asserts that the only balance change is its transfer to the payee.
    #[track_caller]
    pub fn execute_payment(&self, amount: u64) -> TransactionResult {
        let result = self.context.assert_succeeds(&[self.build_spend(self.build_payment(amount))], &[&self.agent]);
        assert_eq!(
            result.balance_changes,
            self.context.build_transfer_changes(self.get_custody_account(), self.get_payee_account(), amount)
        );
        result
    }

    /// Spends `total` in payments of `approval_threshold` each, which require no approval.
    #[track_caller]
    pub fn execute_split_payment(&self, total: u64) {
        (0..total / LIMITS.approval_threshold).for_each(|_| drop(self.execute_payment(LIMITS.approval_threshold)));
    }

    #[track_caller]
    pub fn assert_spend_rejected(&self, amount: u64, code: impl Into<u32>) {
        self.context.assert_rejected(&[self.build_spend(self.build_payment(amount))], &[&self.agent], code);
    }

    pub fn build_request(&self, payment: Payment) -> Instruction {
        self.builder.build_request_payment(self.agent.pubkey(), payment, None, "")
    }

    /// Submits a payment request for `amount`, and asserts that no balance changes.
    #[track_caller]
    pub fn submit_request(&self, amount: u64) -> Payment {
        let payment = self.build_payment(amount);
        assert!(
            self.context.assert_succeeds(&[self.build_request(payment)], &[&self.agent]).balance_changes.is_empty()
        );
        payment
    }

    pub fn build_close(&self) -> Instruction {
        self.builder.build_close(self.get_owner_account())
    }
}

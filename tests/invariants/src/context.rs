use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    env, fs,
};

use anchor_lang::{
    AnchorDeserialize, Discriminator, ZeroCopy, prelude::AccountInfo, solana_program::entrypoint::ProgramResult,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use solana_account::Account;
use solana_compute_budget_interface::ComputeBudgetInstruction;
use solana_instruction::{AccountMeta, Instruction};
use solana_instruction_error::InstructionError;
use solana_keypair::Keypair;
use solana_program_test::{ProgramTest, ProgramTestContext, processor};
use solana_pubkey::Pubkey;
use solana_sdk_ids::{bpf_loader, system_program};
use solana_signer::Signer;
use solana_sysvar::{clock::Clock, program_stubs::sol_invoke_signed, rent::Rent};
use solana_transaction::Transaction;
use solana_transaction_error::TransactionError;
use tokio::runtime::Runtime;
use tranchelock_sdk::{
    Program,
    asset::{TokenAccount, read_balance},
};
use tranchelock_types::Asset;

/// The base amount in tests. It exceeds the rent-exempt minimum.
pub const UNIT: u64 = 10_000_000;
/// The initial Unix time of a `TestContext`, aligned to both a daily and a weekly bucket boundary.
pub const START_TIME: i64 = 75_000 * 7 * 3_600;
/// The ID of a test program that forwards its instruction by CPI to the program in its first account.
pub const RELAY_PROGRAM_ID: Pubkey = Pubkey::new_from_array([0x52; 32]);
pub(crate) const INITIAL_BALANCE: u64 = 100_000 * UNIT;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AssetKind {
    Sol,
    Token,
    Token2022,
}

impl AssetKind {
    pub const ALL: [Self; 3] = [Self::Sol, Self::Token, Self::Token2022];
    pub const TOKENS: [Self; 2] = [Self::Token, Self::Token2022];
}

/// Runs `test` once for each `AssetKind`.
pub fn for_each_asset(test: impl Fn(&TestContext)) {
    for kind in AssetKind::ALL {
        println!("asset: {kind:?}");
        test(&TestContext::new(kind));
    }
}

/// A test bank with the program and one asset. A separate payer covers fees, so they do not affect assertions.
pub struct TestContext {
    pub kind: AssetKind,
    pub program: Program,
    pub asset: Asset,
    /// The mint and freeze authority.
    pub issuer: Keypair,
    pub rng: RefCell<fastrand::Rng>,
    context: RefCell<ProgramTestContext>,
    transaction_count: Cell<u32>,
    runtime: Runtime,
}

/// The lamport and token balance deltas of each changed account.
pub type BalanceChanges = BTreeMap<Pubkey, (i128, i128)>;

/// The result of a successful transaction.
pub struct TransactionResult {
    /// Excludes the compute budget instruction that the fixture appends.
    pub compute_units: u64,
    pub balance_changes: BalanceChanges,
    logs: Vec<String>,
}

impl TransactionResult {
    pub fn parse_event<E: Discriminator + AnchorDeserialize>(&self) -> E {
        let event_data =
            self.logs.iter().filter_map(|line| BASE64_STANDARD.decode(line.strip_prefix("Program data: ")?).ok());
        let mut events = event_data.filter_map(|bytes| E::try_from_slice(bytes.strip_prefix(E::DISCRIMINATOR)?).ok());
        events.next().expect("the transaction logs should contain an event of type E")
    }
}

impl TestContext {
    pub fn new(kind: AssetKind) -> Self {
        let committed_path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../programs/tranche-lock/dist/tranche_lock.so");
        let path = env::var("TRANCHE_LOCK_SO").unwrap_or(committed_path.to_owned());
        let data = fs::read(&path).unwrap_or_else(|error| panic!("failed to read program binary {path}: {error}"));
        let program_id = env::var("TRANCHE_LOCK_PROGRAM_ID").map_or(tranche_lock::ID, |id| id.parse().unwrap());

        // Only the first logger is installed, and `ProgramTest`'s would print every instruction.
        let _ = env_logger::builder().filter_level(log::LevelFilter::Off).try_init();
        let mut test = ProgramTest::default();
        log::set_max_level(log::LevelFilter::Off);
        test.prefer_bpf(false);
        test.add_program("relay", RELAY_PROGRAM_ID, processor!(process_relay_instruction));
        test.add_account(
            program_id,
            Account { lamports: INITIAL_BALANCE, data, owner: bpf_loader::ID, executable: true, rent_epoch: 0 },
        );
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let mut rng = fastrand::Rng::with_seed(kind as u64);
        let mut test_context = Self {
            kind,
            program: Program(program_id),
            asset: Asset::SOL,
            issuer: Keypair::new_from_array(std::array::from_fn(|_| rng.u8(..))),
            rng: RefCell::new(rng),
            context: RefCell::new(runtime.block_on(test.start_with_context())),
            transaction_count: Cell::new(0),
            runtime,
        };
        test_context.set_time(START_TIME);
        test_context.set_lamports(&test_context.issuer.pubkey(), INITIAL_BALANCE);
        test_context.asset = match kind {
            AssetKind::Sol => Asset::SOL,
            AssetKind::Token => test_context.create_mint(anchor_spl::token::ID, &[]),
            AssetKind::Token2022 => test_context.create_mint(anchor_spl::token_2022::ID, &[]),
        };
        test_context
    }

    /// Generates a keypair without an account. The generator is seeded, so keys are deterministic.
    pub fn generate_keypair(&self) -> Keypair {
        Keypair::new_from_array(std::array::from_fn(|_| self.rng.borrow_mut().u8(..)))
    }

    /// Generates a keypair funded with `INITIAL_BALANCE` of both SOL and the asset.
    pub fn create_funded_wallet(&self) -> Keypair {
        let key = self.generate_keypair();
        self.set_lamports(&key.pubkey(), INITIAL_BALANCE);
        self.mint_to(&self.asset, &key.pubkey(), INITIAL_BALANCE);
        key
    }

    pub fn get_account(&self, address: &Pubkey) -> Option<Account> {
        self.runtime.block_on(self.context.borrow().banks_client.get_account(*address)).unwrap()
    }

    pub fn set_account(&self, address: &Pubkey, account: Account) {
        self.context.borrow_mut().set_account(address, &account.into());
    }

    pub fn set_lamports(&self, address: &Pubkey, lamports: u64) {
        self.set_account(
            address,
            Account { lamports, ..self.get_account(address).unwrap_or(Account::new(0, 0, &system_program::ID)) },
        );
    }

    pub fn read_state<T: ZeroCopy>(&self, address: &Pubkey) -> Option<T> {
        self.program.decode_state(address, &self.get_account(address)?).unwrap()
    }

    /// Returns the asset balance of the account at `address`.
    pub fn get_asset_balance(&self, address: &Pubkey) -> u64 {
        read_balance(&self.asset, self.get_account(address).as_ref())
    }

    /// Returns the lamport and token balances of the account at `address`.
    pub fn get_balances(&self, address: &Pubkey) -> (i128, i128) {
        get_balances(self.get_account(address))
    }

    pub fn get_clock(&self) -> Clock {
        self.runtime.block_on(self.context.borrow().banks_client.get_sysvar()).unwrap()
    }

    pub fn set_clock(&self, slot: u64, unix_timestamp: i64) {
        self.context.borrow().set_sysvar(&Clock { slot, unix_timestamp, ..Clock::default() });
    }

    pub fn set_time(&self, unix_timestamp: i64) {
        self.set_clock(self.get_clock().slot, unix_timestamp);
    }

    /// Increments the slot without changing `unix_timestamp`.
    pub fn advance_slot(&self) {
        let clock = self.get_clock();
        self.set_clock(clock.slot + 1, clock.unix_timestamp);
    }

    pub fn get_rent_minimum(&self, data_len: usize) -> u64 {
        self.runtime.block_on(self.context.borrow().banks_client.get_rent()).unwrap().minimum_balance(data_len)
    }

    pub fn set_rent(&self, lamports_per_byte: u64) {
        self.context.borrow().set_sysvar(&Rent::with_lamports_per_byte(lamports_per_byte));
    }

    /// Returns the expected balance changes of a transaction that only transfers `amount` of the asset from `from` to
    /// `to`.
    pub fn build_transfer_changes(&self, from: Pubkey, to: Pubkey, amount: u64) -> BalanceChanges {
        let change = |amount: i128| if self.kind == AssetKind::Sol { (amount, 0) } else { (0, amount) };
        BalanceChanges::from([(from, change(-i128::from(amount))), (to, change(amount.into()))])
    }

    /// Sends `instructions` in a unique transaction, even if they were sent before. On failure, asserts that every
    /// writable account is unchanged.
    pub fn send_transaction(
        &self,
        instructions: &[Instruction],
        signers: &[&Keypair],
    ) -> Result<TransactionResult, TransactionError> {
        const BUDGET_INSTRUCTION_COMPUTE_UNITS: u64 = 150;
        let (context, transaction) = (self.context.borrow(), self.build_transaction(instructions, signers));

        // The runtime lets a transaction modify only its writable accounts.
        let writable_accounts =
            instructions.iter().flat_map(|instruction| &instruction.accounts).filter(|account| account.is_writable);
        let before: BTreeMap<_, _> =
            writable_accounts.map(|account| (account.pubkey, self.get_account(&account.pubkey))).collect();
        let outcome =
            self.runtime.block_on(context.banks_client.process_transaction_with_metadata(transaction)).unwrap();
        if let Err(error) = outcome.result {
            for (address, account) in &before {
                assert_eq!(self.get_account(address), *account, "a failed transaction modified account {address}");
            }
            return Err(error);
        }
        let balance_changes = before.into_iter().map(|(address, before)| {
            let (before, after) = (get_balances(before), self.get_balances(&address));
            (address, (after.0 - before.0, after.1 - before.1))
        });
        let metadata = outcome.metadata.unwrap();
        Ok(TransactionResult {
            compute_units: metadata.compute_units_consumed - BUDGET_INSTRUCTION_COMPUTE_UNITS,
            balance_changes: balance_changes.filter(|(_, change)| *change != (0, 0)).collect(),
            logs: metadata.log_messages,
        })
    }

    /// Simulates the transaction without changing any state.
    pub fn simulate_transaction(
        &self,
        instructions: &[Instruction],
        signers: &[&Keypair],
    ) -> Result<(), TransactionError> {
        let (context, transaction) = (self.context.borrow(), self.build_transaction(instructions, signers));
        self.runtime.block_on(context.banks_client.simulate_transaction(transaction)).unwrap().result.unwrap()
    }

    fn build_transaction(&self, instructions: &[Instruction], signers: &[&Keypair]) -> Transaction {
        let context = self.context.borrow();
        let compute_unit_limit =
            1_400_000 - self.transaction_count.replace((self.transaction_count.get() + 1) % 1_000_000);
        let all_instructions =
            [instructions, &[ComputeBudgetInstruction::set_compute_unit_limit(compute_unit_limit)]].concat();
        let signers = [&[&context.payer], signers].concat();
        let blockhash = self.runtime.block_on(context.banks_client.get_latest_blockhash()).unwrap();
        Transaction::new_signed_with_payer(&all_instructions, Some(&context.payer.pubkey()), &signers, blockhash)
    }

    #[track_caller]
    pub fn assert_succeeds(&self, instructions: &[Instruction], signers: &[&Keypair]) -> TransactionResult {
        self.send_transaction(instructions, signers).unwrap()
    }

    /// Asserts that the last instruction fails with error `code`, and that no account changes.
    #[track_caller]
    pub fn assert_rejected(&self, instructions: &[Instruction], signers: &[&Keypair], code: impl Into<u32>) {
        self.assert_rejected_at(instructions.len() - 1, instructions, signers, InstructionError::Custom(code.into()));
    }

    #[track_caller]
    pub fn assert_rejected_at(
        &self,
        index: usize,
        instructions: &[Instruction],
        signers: &[&Keypair],
        error: InstructionError,
    ) {
        assert_eq!(
            self.send_transaction(instructions, signers).err(),
            Some(TransactionError::InstructionError(index as u8, error))
        );
    }
}

fn get_balances(account: Option<Account>) -> (i128, i128) {
    account.map_or((0, 0), |account| {
        (account.lamports.into(), TokenAccount::from_account(&account).map_or(0, |tokens| tokens.amount.into()))
    })
}

fn process_relay_instruction(_: &Pubkey, accounts: &[AccountInfo], data: &[u8]) -> ProgramResult {
    let metas = accounts[1..].iter().map(|account| AccountMeta {
        pubkey: *account.key,
        is_signer: account.is_signer,
        is_writable: account.is_writable,
    });
    sol_invoke_signed(&Instruction::new_with_bytes(*accounts[0].key, data, metas.collect()), accounts, &[])
}

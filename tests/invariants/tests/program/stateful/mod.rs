//! Runs random sequences of valid and tampered instructions on the binary, and compares it with an independent model.
//!
//! `TRANCHE_LOCK_STEPS` sets the instruction count, and `TRANCHE_LOCK_SEED` the first seed.

mod actors;
mod model;

use std::{collections::BTreeMap, env};

use actors::Actors;
use fastrand::Rng;
use model::{Action, Model, VaultAccounts};
use solana_instruction::Instruction;
use solana_keypair::Keypair;
use solana_pubkey::Pubkey;
use tranchelock_invariants::{AssetKind, BalanceChanges, START_TIME, TestContext, UNIT};

use crate::spend::{DAY, HOUR};

const STEPS_PER_HISTORY: u64 = 500;

struct History<'a> {
    context: &'a TestContext,
    actors: Actors<'a>,
    accounts: Vec<Pubkey>,
    model: Model,
    rng: Rng,
}

impl<'a> History<'a> {
    fn new(context: &'a TestContext, seed: u64) -> Self {
        let actors = Actors::new(context);
        let accounts = actors.list_accounts();
        let model = Model {
            now: START_TIME,
            slot: context.get_clock().slot,
            ledger: read_ledger(context, &accounts),
            ..Model::default()
        };
        Self { context, actors, accounts, model, rng: Rng::with_seed(seed) }
    }

    /// Executes one random action, and returns it and whether the program accepted it.
    fn run_step(&mut self) -> (Action, bool) {
        self.advance_clock();
        let (vault_accounts, action) = self.actors.choose_action(&mut self.rng, &self.model);
        self.send_unsolicited_deposit(&vault_accounts);
        let mut instructions = self.actors.build_instructions(&vault_accounts, &action);
        let tampered = self.rng.u8(..4) == 0 && self.tamper_instructions(&mut instructions);
        let expected = self.model.compute_next_state(&vault_accounts, &action);
        let signers = self.list_signers(&instructions);
        let describe_step = || format!("{action:?} at {} on {vault_accounts:?}: {instructions:?}", self.model.now);

        let result = match self.context.send_transaction(&instructions, &signers) {
            Ok(result) => result,
            Err(error) => {
                assert!(
                    tampered || expected.is_none(),
                    "the model accepts the action, but the program failed with {error}: {}",
                    describe_step()
                );
                return (action, false);
            }
        };
        // A tampered transaction can succeed if the modified input is unused, but its effects must match the model.
        let expected = expected.unwrap_or_else(|| {
            panic!("the model rejects the action, but the program accepted it: {}", describe_step())
        });
        assert_eq!(
            result.balance_changes,
            compute_balance_changes(&self.model.ledger, &expected.ledger),
            "{}",
            describe_step()
        );
        let net_change = result
            .balance_changes
            .values()
            .fold((0, 0), |net_change, change| (net_change.0 + change.0, net_change.1 + change.1));
        assert_eq!(net_change, (0, 0), "funds are not conserved: {}", describe_step());
        for (account, _) in result.balance_changes.iter().filter(|(_, change)| change.0 < 0 || change.1 < 0) {
            let is_authorized_debit = [
                vault_accounts.vault,
                vault_accounts.custody_account,
                vault_accounts.holder,
                vault_accounts.holder_account,
            ]
            .contains(account);
            assert!(is_authorized_debit, "unauthorized debit from {account}: {}", describe_step());
        }
        self.model = expected;
        self.assert_funds_recoverable(&vault_accounts);
        (action, true)
    }

    fn advance_clock(&mut self) {
        let (model, rng) = (&mut self.model, &mut self.rng);
        let expiry = rng.choice(model.escrows.values()).map_or(model.now, |escrow| escrow.terms.expires_at);
        model.now = match rng.u8(..40) {
            0 => expiry.max(model.now) + rng.i64(0..2),
            1 => model.now - rng.i64(0..2 * HOUR),
            2 => model.now + rng.i64(0..2 * DAY),
            3..12 => model.now + rng.i64(0..2 * HOUR),
            _ => return,
        };
        model.slot += 1;
        self.context.set_clock(model.slot, model.now);
    }

    fn send_unsolicited_deposit(&mut self, vault_accounts: &VaultAccounts) {
        if self.rng.u8(..25) == 0
            && (self.context.kind == AssetKind::Sol || self.model.ledger.contains_key(&vault_accounts.custody_account))
        {
            self.context.credit_account(&vault_accounts.custody_account, self.rng.u64(1..5) * UNIT);
            self.model.ledger.extend(read_ledger(self.context, &[vault_accounts.custody_account]));
        }
    }

    /// Replaces an account, removes a signature or corrupts the proof. Returns false if `instructions` is unchanged.
    fn tamper_instructions(&mut self, instructions: &mut Vec<Instruction>) -> bool {
        let (before, rng) = (instructions.clone(), &mut self.rng);
        let has_proof = instructions.len() == 2;
        let accounts = &mut instructions.last_mut().unwrap().accounts;
        let account_index = rng.usize(..accounts.len());
        match rng.u8(..6) {
            0 if has_proof => drop(instructions.remove(0)),
            1 | 2 if has_proof => *rng.choice(&mut instructions[0].data).unwrap() ^= 1 << rng.u8(..8),
            0 => accounts[0].is_signer = false,
            _ => {
                let replacement = *rng.choice(&self.accounts).unwrap();
                // Replacing a payment's signer or vault can produce another valid instruction, so skip those cases.
                let is_spend_vault =
                    |address| self.actors.spend_vaults.iter().any(|spend_vault| spend_vault.vault == address);
                let is_agent = self.model.spend_vaults.values().any(|spend_vault| spend_vault.agent == replacement);
                if (is_spend_vault(replacement) && is_spend_vault(accounts[account_index].pubkey))
                    || (is_agent && accounts[account_index].is_signer)
                {
                    return false;
                }
                accounts[account_index].pubkey = replacement;
                accounts[account_index].is_signer &= self.actors.find_keypair(&replacement).is_some();
            }
        }
        *instructions != before
    }

    fn list_signers(&self, instructions: &[Instruction]) -> Vec<&Keypair> {
        let first = &instructions.last().unwrap().accounts[0];
        Vec::from_iter(self.actors.find_keypair(&first.pubkey).filter(|_| first.is_signer))
    }

    /// Asserts by simulation that the vault's holder can recover all funds, after expiry if any are locked.
    fn assert_funds_recoverable(&self, vault_accounts: &VaultAccounts) {
        let (escrow, model) = (self.model.escrows.get(&vault_accounts.vault), &self.model);
        let (now, recovery_actions) = match escrow {
            Some(escrow) if escrow.compute_locked_amount() > 0 => {
                assert!(model.compute_available_balance(vault_accounts) >= escrow.compute_locked_amount());
                (escrow.terms.expires_at + 1, vec![Action::Clawback, Action::CloseEscrow])
            }
            Some(_) => (model.now, vec![Action::CloseEscrow]),
            None if model.spend_vaults.contains_key(&vault_accounts.vault) => {
                (model.now, vec![Action::CloseSpendVault])
            }
            None if model.compute_available_balance(vault_accounts) > 0 => {
                (model.now, vec![Action::Withdraw(model.compute_available_balance(vault_accounts))])
            }
            None => return,
        };
        let instructions: Vec<_> =
            recovery_actions.iter().flat_map(|action| self.actors.build_instructions(vault_accounts, action)).collect();
        self.context.set_clock(model.slot + 1, now);
        assert_eq!(
            self.context.simulate_transaction(&instructions, &self.list_signers(&instructions)),
            Ok(()),
            "funds are not recoverable from {vault_accounts:?}"
        );
        self.context.set_clock(model.slot, model.now);
    }
}

fn read_ledger(context: &TestContext, accounts: &[Pubkey]) -> BalanceChanges {
    accounts
        .iter()
        .map(|account| (*account, context.get_balances(account)))
        .filter(|(_, balances)| *balances != (0, 0))
        .collect()
}

fn compute_balance_changes(before: &BalanceChanges, after: &BalanceChanges) -> BalanceChanges {
    let change = |account: &Pubkey| {
        let [before, after] = [before, after].map(|ledger| ledger.get(account).copied().unwrap_or_default());
        (*account, (after.0 - before.0, after.1 - before.1))
    };
    before.keys().chain(after.keys()).map(change).filter(|(_, change)| *change != (0, 0)).collect()
}

#[test]
fn random_histories_match_model_and_keep_funds_recoverable() {
    let read_env_u64 = |name, default: u64| env::var(name).map_or(default, |text| text.parse().unwrap());
    let (step_count, first_seed) = (read_env_u64("TRANCHE_LOCK_STEPS", 3_000), read_env_u64("TRANCHE_LOCK_SEED", 0));
    let mut outcome_counts = BTreeMap::<String, [u64; 2]>::new();
    for seed in first_seed..first_seed + step_count.div_ceil(STEPS_PER_HISTORY) {
        println!("seed {seed}");
        let context = TestContext::new(AssetKind::ALL[seed as usize % AssetKind::ALL.len()]);
        let mut history = History::new(&context, seed);
        for _ in 0..STEPS_PER_HISTORY {
            let (action, accepted) = history.run_step();
            let name = format!("{action:?}").chars().take_while(char::is_ascii_alphabetic).collect();
            outcome_counts.entry(name).or_default()[usize::from(accepted)] += 1;
        }
        assert_eq!(read_ledger(&context, &history.accounts), history.model.ledger);
    }
    println!("[rejected, accepted] counts by action: {outcome_counts:?}");
    assert_eq!(outcome_counts.values().filter(|counts| !counts.contains(&0)).count(), 15);
}

//! The wallets and vaults of one random history, with its action generator and instruction builder.

use bytemuck::Zeroable;
use fastrand::Rng;
use solana_instruction::Instruction;
use solana_keypair::Keypair;
use solana_pubkey::Pubkey;
use solana_signer::Signer;
use tranche_lock::{
    Payload,
    state::{Limits, Payment, SpendVault, Terms, TrancheVault},
};
use tranchelock_invariants::{AssetKind, TestContext, UNIT, build_proof};
use tranchelock_sdk::{asset::build_custody, spend::SpendInstructionBuilder};

use super::model::{Action, Model, VaultAccounts};
use crate::spend::DAY;

const VAULT_ID: u64 = 0;

/// Each of the first two wallets holds one vault of each type. Any wallet can be an agent, oracle or payee.
pub struct Actors<'a> {
    context: &'a TestContext,
    pub wallets: Vec<Keypair>,
    pub escrows: [VaultAccounts; 2],
    pub spend_vaults: [VaultAccounts; 2],
    /// All generated payloads and payments, retained for replay attempts.
    payloads: Vec<Payload>,
    payments: Vec<Payment>,
}

impl<'a> Actors<'a> {
    pub fn new(context: &'a TestContext) -> Self {
        let wallets: Vec<_> = (0..4).map(|_| context.create_funded_wallet()).collect();
        let build_vault_accounts =
            |holder: Pubkey, vault: Pubkey, space, token_account: Pubkey, token_space| VaultAccounts {
                vault,
                custody_account: context.asset.mint.map_or(vault, |_| token_account),
                holder,
                holder_account: context.asset.derive_account_address(&holder),
                vault_rent: context.get_rent_minimum(space),
                custody_rent: context.asset.mint.map_or(0, |_| context.get_rent_minimum(token_space)),
            };
        let holders = [wallets[0].pubkey(), wallets[1].pubkey()];
        let escrows = holders.map(|sponsor| {
            let vault = context.program.derive_tranche_vault_address(&sponsor, VAULT_ID);
            build_vault_accounts(
                sponsor,
                vault,
                TrancheVault::SPACE,
                context.program.derive_vault_tokens_address(&vault),
                165,
            )
        });
        let spend_vaults = holders.map(|owner| {
            let vault = SpendInstructionBuilder::new(context.program, owner, VAULT_ID, context.asset).address;
            let token_space = if context.kind == AssetKind::Token2022 { 170 } else { 165 };
            build_vault_accounts(
                owner,
                vault,
                SpendVault::SPACE,
                context.asset.derive_account_address(&vault),
                token_space,
            )
        });
        Self { context, wallets, escrows, spend_vaults, payloads: vec![], payments: vec![] }
    }

    /// Lists every account that can have a balance.
    pub fn list_accounts(&self) -> Vec<Pubkey> {
        let wallets = self
            .wallets
            .iter()
            .flat_map(|key| [key.pubkey(), self.context.asset.derive_account_address(&key.pubkey())]);
        wallets
            .chain(
                self.escrows
                    .iter()
                    .chain(&self.spend_vaults)
                    .flat_map(|vault_accounts| [vault_accounts.vault, vault_accounts.custody_account]),
            )
            .collect()
    }

    pub fn find_keypair(&self, address: &Pubkey) -> Option<&Keypair> {
        self.wallets.iter().find(|key| key.pubkey() == *address)
    }

    pub fn choose_action(&mut self, rng: &mut Rng, model: &Model) -> (VaultAccounts, Action) {
        let index = rng.usize(..2);
        if rng.u8(..5) < 2 {
            (self.escrows[index], self.choose_escrow_action(rng, model, self.escrows[index]))
        } else {
            (self.spend_vaults[index], self.choose_spend_vault_action(rng, model, self.spend_vaults[index]))
        }
    }

    fn choose_wallet(&self, rng: &mut Rng) -> Pubkey {
        self.wallets[rng.usize(..self.wallets.len())].pubkey()
    }

    /// Returns `authorized_signer`, or a random wallet with probability 1/8.
    fn choose_signer(&self, rng: &mut Rng, authorized_signer: Pubkey) -> Pubkey {
        if rng.u8(..8) == 0 { self.choose_wallet(rng) } else { authorized_signer }
    }

    fn choose_escrow_action(&mut self, rng: &mut Rng, model: &Model, vault_accounts: VaultAccounts) -> Action {
        let escrow = model.escrows.get(&vault_accounts.vault);
        let choice = rng.u8(..10);
        if choice == 0 || (escrow.is_none() && choice < 6) {
            let amounts: Vec<_> = (0..rng.u8(..6)).map(|_| rng.u64(..12) * UNIT).collect();
            return Action::InitializeEscrow(Terms {
                agent: if rng.bool() { self.choose_wallet(rng) } else { self.spend_vaults[rng.usize(..2)].vault },
                oracle: self.choose_wallet(rng),
                expires_at: model.now + rng.i64(-1..3) * DAY,
                spec_hashes: amounts.iter().map(|_| [rng.u8(..3); 32]).collect(),
                amounts,
            });
        }
        let new_payload = escrow.and_then(|escrow| {
            let index = if rng.u8(..5) == 0 { rng.usize(..3) } else { escrow.released_count };
            escrow.build_payload(vault_accounts.vault, index, [rng.u8(..); 32])
        });
        self.payloads.extend(new_payload);
        let recent_payloads = &self.payloads[self.payloads.len().saturating_sub(12)..];
        match (choice, new_payload.filter(|_| rng.u8(..4) > 0).or(rng.choice(recent_payloads).copied())) {
            (..7, Some(payload)) => {
                let signer =
                    self.choose_signer(rng, escrow.map_or(vault_accounts.holder, |escrow| escrow.terms.oracle));
                Action::Release { payload, signer, to: self.context.asset.derive_account_address(&payload.agent) }
            }
            _ if rng.bool() => Action::Clawback,
            _ => Action::CloseEscrow,
        }
    }

    fn choose_spend_vault_action(&mut self, rng: &mut Rng, model: &Model, vault_accounts: VaultAccounts) -> Action {
        let limits = Limits {
            approval_threshold: rng.u64(2..8) * UNIT,
            per_payment_cap: rng.u64(5..12) * UNIT,
            daily_cap: rng.u64(8..30) * UNIT,
            weekly_cap: rng.u64(15..60) * UNIT,
            expires_at: model.now + rng.i64(0..40) * DAY,
        };
        let spend_vault = model.spend_vaults.get(&vault_accounts.vault);
        let (payee, amount) = (self.choose_wallet(rng), rng.u64(..10) * UNIT);
        let (created_slot, sequence) =
            spend_vault.map_or((0, 0), |spend_vault| (spend_vault.slot, spend_vault.sequence));
        self.payments.push(Payment { created_slot, sequence, payee, amount });
        let age = if rng.u8(..5) == 0 { rng.usize(..self.payments.len().min(12)) } else { 0 };
        let payment = self.payments[self.payments.len() - 1 - age];
        let requested_payment =
            spend_vault.and_then(|spend_vault| rng.choice(&spend_vault.requests)).map_or(payment, |request| request.0);
        let signer = self.choose_signer(rng, spend_vault.map_or(payee, |spend_vault| spend_vault.agent));
        let get_destination = |payment: Payment| self.context.asset.derive_account_address(&payment.payee);
        match rng.u8(..48) {
            choice if choice == 0 || (spend_vault.is_none() && choice < 30) => Action::InitializeSpendVault {
                agent: payee,
                limits,
                payees: (0..6).map(|_| self.choose_wallet(rng)).collect(),
            },
            ..17 => Action::Spend { signer, payment, to: get_destination(payment) },
            17..26 => Action::Request { signer, payment },
            26..32 => Action::Approve { payment: requested_payment, to: get_destination(requested_payment) },
            32..34 => Action::Reject(requested_payment),
            34..39 => Action::Deposit(2 * amount),
            39..41 => Action::Withdraw(amount),
            41..43 => Action::SetPolicy { limits, remove: self.choose_wallet(rng), add: payee },
            43 => Action::SetAgent(payee),
            44..47 => Action::SetPaused(rng.u8(..5) == 0),
            _ => Action::CloseSpendVault,
        }
    }

    /// Builds the instructions for `action`. The program's instruction is last.
    pub fn build_instructions(&self, vault_accounts: &VaultAccounts, action: &Action) -> Vec<Instruction> {
        let (program, asset) = (self.context.program, self.context.asset);
        let builder = SpendInstructionBuilder {
            program,
            address: vault_accounts.vault,
            owner: vault_accounts.holder,
            vault_id: VAULT_ID,
            asset,
        };
        let escrow = TrancheVault {
            sponsor: vault_accounts.holder,
            custody: build_custody(&asset, vault_accounts.custody_account),
            ..Zeroable::zeroed()
        };
        vec![match action.clone() {
            Action::InitializeEscrow(terms) => {
                program.build_initialize_vault(&vault_accounts.holder, VAULT_ID, &asset, &terms)
            }
            Action::Release { payload, signer, to } => {
                let release = program.build_release_tranche(
                    &vault_accounts.vault,
                    &TrancheVault { destination: to, ..escrow },
                    &payload,
                );
                return vec![build_proof(self.find_keypair(&signer).unwrap(), &payload.to_bytes()), release];
            }
            Action::Clawback => program.build_clawback(&vault_accounts.vault, &escrow, vault_accounts.holder_account),
            Action::CloseEscrow => {
                program.build_close_vault(&vault_accounts.vault, &escrow, vault_accounts.holder_account, &[])
            }
            Action::InitializeSpendVault { agent, limits, payees } => builder.build_initialize(agent, limits, payees),
            Action::Deposit(amount) => builder.build_deposit(amount),
            Action::Withdraw(amount) => builder.build_withdraw(vault_accounts.holder_account, amount),
            Action::Spend { signer, payment, .. } => builder.build_spend(signer, payment),
            Action::Request { signer, payment } => builder.build_request_payment(signer, payment, None, ""),
            Action::Approve { payment, .. } => builder.build_approve_request(payment),
            Action::Reject(payment) => builder.build_reject_request(payment),
            Action::SetPolicy { limits, remove, add } => builder.build_set_policy(Some(limits), &[remove], &[add]),
            Action::SetAgent(agent) => builder.build_set_agent(agent),
            Action::SetPaused(paused) => builder.build_set_paused(paused),
            Action::CloseSpendVault => builder.build_close(vault_accounts.holder_account),
        }]
    }
}

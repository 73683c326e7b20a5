//! A reference model of the program, built on lists and maps. It calls none of the program's validation functions.

use std::collections::BTreeMap;

use solana_pubkey::Pubkey;
use tranche_lock::{
    Payload,
    state::{Limits, Payment, Terms},
};
use tranchelock_invariants::BalanceChanges;

use crate::spend::{DAY, HOUR};

/// A vault's addresses and rent amounts. The accounts may not exist.
#[derive(Clone, Copy, Debug)]
pub struct VaultAccounts {
    pub vault: Pubkey,
    pub custody_account: Pubkey,
    pub holder: Pubkey,
    pub holder_account: Pubkey,
    pub vault_rent: u64,
    /// The custody account's rent in lamports, or 0 for SOL.
    pub custody_rent: u64,
}

#[derive(Clone, Debug)]
pub enum Action {
    InitializeEscrow(Terms),
    Release { payload: Payload, signer: Pubkey, to: Pubkey },
    Clawback,
    CloseEscrow,
    InitializeSpendVault { agent: Pubkey, limits: Limits, payees: Vec<Pubkey> },
    Deposit(u64),
    Withdraw(u64),
    Spend { signer: Pubkey, payment: Payment, to: Pubkey },
    Request { signer: Pubkey, payment: Payment },
    Approve { payment: Payment, to: Pubkey },
    Reject(Payment),
    SetPolicy { limits: Limits, remove: Pubkey, add: Pubkey },
    SetAgent(Pubkey),
    SetPaused(bool),
    CloseSpendVault,
}

#[derive(Clone)]
pub struct EscrowModel {
    pub terms: Terms,
    pub slot: u64,
    pub released_count: usize,
    pub refunded: bool,
}

#[derive(Clone)]
pub struct SpendVaultModel {
    pub agent: Pubkey,
    pub slot: u64,
    pub sequence: u64,
    /// Each request with its submission time.
    pub requests: Vec<(Payment, i64)>,
    limits: Limits,
    payees: Vec<Pubkey>,
    paused: bool,
    past_payments: Vec<(i64, u64)>,
}

#[derive(Clone, Default)]
pub struct Model {
    pub now: i64,
    pub slot: u64,
    /// Lamports and tokens of every account that exists.
    pub ledger: BalanceChanges,
    pub escrows: BTreeMap<Pubkey, EscrowModel>,
    pub spend_vaults: BTreeMap<Pubkey, SpendVaultModel>,
}

impl EscrowModel {
    pub fn compute_locked_amount(&self) -> u64 {
        if self.refunded { 0 } else { self.terms.amounts[self.released_count..].iter().sum() }
    }

    pub fn build_payload(&self, vault: Pubkey, index: usize, submission_hash: [u8; 32]) -> Option<Payload> {
        Some(Payload {
            vault,
            milestone_idx: index as u8,
            agent: self.terms.agent,
            submission_hash,
            milestone_spec_hash: *self.terms.spec_hashes.get(index)?,
            amount: self.terms.amounts[index],
            expires_at: self.terms.expires_at,
            nonce: self.slot,
        })
    }
}

impl SpendVaultModel {
    fn check_payment(&self, payment: &Payment, now: i64) -> Option<()> {
        let is_within_cap = |bucket: i64, cap: u64| {
            let window_payments = self.past_payments.iter().filter(|(time, _)| now / bucket - time / bucket <= 24);
            payment.amount + window_payments.map(|(_, amount)| amount).sum::<u64>() <= cap
        };
        require_condition(!self.paused && now <= self.limits.expires_at && self.payees.contains(&payment.payee))?;
        require_condition((1..=self.limits.per_payment_cap).contains(&payment.amount))?;
        require_condition(self.past_payments.iter().all(|(time, _)| time / HOUR <= now / HOUR))?;
        require_condition(is_within_cap(HOUR, self.limits.daily_cap) && is_within_cap(7 * HOUR, self.limits.weekly_cap))
    }

    fn consume_sequence(&mut self, signer: &Pubkey, payment: &Payment) -> Option<()> {
        require_condition((*signer, payment.created_slot, payment.sequence) == (self.agent, self.slot, self.sequence))?;
        self.sequence += 1;
        Some(())
    }

    fn remove_request(&mut self, payment: &Payment) -> Option<i64> {
        let index = self.requests.iter().position(|(request, _)| request == payment)?;
        let previous = std::mem::replace(&mut self.requests[index], (Payment { amount: 0, ..*payment }, 0));
        (payment.amount > 0).then_some(previous.1)
    }
}

impl Model {
    /// Returns the state after `action`, or `None` if the program must reject it.
    pub fn compute_next_state(&self, vault_accounts: &VaultAccounts, action: &Action) -> Option<Self> {
        let mut next = self.clone();
        next.apply_action(vault_accounts, action).map(|()| next)
    }

    /// Returns the asset balance that the vault in `vault_accounts` can pay out.
    pub fn compute_available_balance(&self, vault_accounts: &VaultAccounts) -> u64 {
        let (lamports, tokens) = self.ledger.get(&vault_accounts.custody_account).copied().unwrap_or_default();
        let is_open =
            self.escrows.contains_key(&vault_accounts.vault) || self.spend_vaults.contains_key(&vault_accounts.vault);
        match (vault_accounts.custody_rent, is_open) {
            (0, true) => lamports as u64 - vault_accounts.vault_rent,
            (0, false) => lamports as u64,
            _ => tokens as u64,
        }
    }

    fn apply_action(&mut self, vault_accounts: &VaultAccounts, action: &Action) -> Option<()> {
        let (now, slot, vault) = (self.now, self.slot, vault_accounts.vault);
        match action {
            Action::InitializeEscrow(terms) => {
                require_condition(terms.expires_at > now && !terms.amounts.is_empty() && !terms.amounts.contains(&0))?;
                let escrow = EscrowModel { terms: terms.clone(), slot, released_count: 0, refunded: false };
                require_condition(self.escrows.insert(vault, escrow).is_none())?;
                self.create_accounts(vault_accounts);
                self.transfer_asset(
                    vault_accounts,
                    vault_accounts.holder_account,
                    vault_accounts.custody_account,
                    terms.amounts.iter().sum(),
                )
            }
            Action::Release { payload, signer, to } => {
                let escrow = self.escrows.get_mut(&vault)?;
                require_condition(
                    *payload == escrow.build_payload(vault, escrow.released_count, payload.submission_hash)?,
                )?;
                require_condition(
                    *signer == escrow.terms.oracle && now <= escrow.terms.expires_at && !escrow.refunded,
                )?;
                escrow.released_count += 1;
                self.transfer_vault_funds(vault_accounts, *to, payload.amount)
            }
            Action::Clawback => {
                let escrow = self.escrows.get_mut(&vault)?;
                let locked = escrow.compute_locked_amount();
                require_condition(now > escrow.terms.expires_at)?;
                escrow.refunded = true;
                self.transfer_vault_funds(vault_accounts, vault_accounts.holder_account, locked)
            }
            Action::CloseEscrow => {
                let escrow = self.escrows.remove(&vault)?;
                require_condition(escrow.compute_locked_amount() == 0 && slot > escrow.slot)
                    .map(|()| self.close_accounts(vault_accounts))
            }
            Action::InitializeSpendVault { agent, limits, payees } => {
                let (agent, limits, payees) = (*agent, *limits, payees.clone());
                let spend_vault = SpendVaultModel {
                    agent,
                    slot,
                    sequence: 0,
                    requests: vec![],
                    limits,
                    payees,
                    paused: false,
                    past_payments: vec![],
                };
                require_condition(limits.expires_at > now && agent != vault_accounts.holder)?;
                require_condition(self.spend_vaults.insert(vault, spend_vault).is_none())
                    .map(|()| self.create_accounts(vault_accounts))
            }
            Action::Withdraw(amount) => {
                self.transfer_vault_funds(vault_accounts, vault_accounts.holder_account, *amount)
            }
            Action::CloseSpendVault => require_condition(slot > self.spend_vaults.remove(&vault)?.slot)
                .map(|()| self.close_accounts(vault_accounts)),
            _ => self.apply_spend_vault_action(vault_accounts, action),
        }
    }

    fn apply_spend_vault_action(&mut self, vault_accounts: &VaultAccounts, action: &Action) -> Option<()> {
        let (now, spend_vault) = (self.now, self.spend_vaults.get_mut(&vault_accounts.vault)?);
        match action {
            Action::Deposit(amount) => self.transfer_asset(
                vault_accounts,
                vault_accounts.holder_account,
                vault_accounts.custody_account,
                *amount,
            ),
            Action::Spend { payment, to, .. } | Action::Approve { payment, to } => {
                if let Action::Spend { signer, .. } = action {
                    spend_vault.consume_sequence(signer, payment)?;
                    require_condition(payment.amount <= spend_vault.limits.approval_threshold)?;
                } else {
                    require_condition(now <= spend_vault.remove_request(payment)? + 3 * DAY)?;
                }
                spend_vault.check_payment(payment, now)?;
                spend_vault.past_payments.push((now, payment.amount));
                self.transfer_vault_funds(vault_accounts, *to, payment.amount)
            }
            Action::Request { signer, payment } => {
                spend_vault.consume_sequence(signer, payment)?;
                spend_vault.check_payment(payment, now)?;
                match spend_vault
                    .requests
                    .iter_mut()
                    .find(|(request, submitted_at)| request.amount == 0 || now > submitted_at + 3 * DAY)
                {
                    Some(free_entry) => *free_entry = (*payment, now),
                    None => spend_vault.requests.push((*payment, now)),
                }
                require_condition(spend_vault.requests.len() <= 8)
            }
            Action::Reject(payment) => spend_vault.remove_request(payment).map(drop),
            Action::SetPolicy { limits, remove, add } => {
                spend_vault.payees.retain(|payee| payee != remove);
                spend_vault.payees.push(*add);
                spend_vault.limits = *limits;
                require_condition(limits.expires_at > now)
            }
            Action::SetAgent(agent) => {
                (spend_vault.agent, spend_vault.requests) = (*agent, vec![]);
                require_condition(*agent != vault_accounts.holder)
            }
            Action::SetPaused(paused) => {
                spend_vault.paused = *paused;
                Some(())
            }
            _ => unreachable!("{action:?} is not an action on an existing spend vault"),
        }
    }

    fn transfer_vault_funds(&mut self, vault_accounts: &VaultAccounts, to: Pubkey, amount: u64) -> Option<()> {
        require_condition(amount <= self.compute_available_balance(vault_accounts))?;
        self.transfer_asset(vault_accounts, vault_accounts.custody_account, to, amount)
    }

    fn transfer_asset(&mut self, vault_accounts: &VaultAccounts, from: Pubkey, to: Pubkey, amount: u64) -> Option<()> {
        let is_sol = vault_accounts.custody_rent == 0;
        require_condition(amount > 0 && (is_sol || self.ledger.contains_key(&to)))?;
        self.transfer_balances(from, to, if is_sol { (amount.into(), 0) } else { (0, amount.into()) });
        Some(())
    }

    fn create_accounts(&mut self, vault_accounts: &VaultAccounts) {
        for (account, rent) in [
            (vault_accounts.vault, vault_accounts.vault_rent),
            (vault_accounts.custody_account, vault_accounts.custody_rent),
        ] {
            let balance = self.ledger.get(&account).map_or(0, |balance| balance.0);
            self.transfer_balances(vault_accounts.holder, account, ((i128::from(rent) - balance).max(0), 0));
        }
    }

    fn close_accounts(&mut self, vault_accounts: &VaultAccounts) {
        for account in [vault_accounts.custody_account, vault_accounts.vault] {
            let (lamports, tokens) = self.ledger.get(&account).copied().unwrap_or_default();
            self.transfer_balances(account, vault_accounts.holder_account, (0, tokens));
            self.transfer_balances(account, vault_accounts.holder, (lamports, 0));
        }
    }

    fn transfer_balances(&mut self, from: Pubkey, to: Pubkey, (lamports, tokens): (i128, i128)) {
        for (account, sign) in [(from, -1), (to, 1)] {
            let balance = self.ledger.entry(account).or_default();
            *balance = (balance.0 + sign * lamports, balance.1 + sign * tokens);
        }
        self.ledger.retain(|_, balance| *balance != (0, 0));
    }
}

fn require_condition(condition: bool) -> Option<()> {
    condition.then_some(())
}

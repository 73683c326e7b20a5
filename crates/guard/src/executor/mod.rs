//! Gate 2: the only module that signs a model's payment requests.
//!
//! A payment is reserved in the ledger before it is signed, and its signed transaction is stored there before it is
//! sent. After a crash, the ledger therefore has every open payment and the means to determine its outcome.

mod allowance;
mod response;
mod store;

use std::sync::Arc;

use jiff::Timestamp;
use solana_pubkey::Pubkey;
use tranchelock_payments::{
    Invoice, Journal, LockGuard, LockQueue, PaymentRecord, PaymentState, Reservation, Session, quote_payment,
};
use tranchelock_rpc::Signer;
use tranchelock_sdk::{Error, spend::FundedSpendVault};
use tranchelock_types::{Failure, Status, parse_address};

pub use self::response::{PaymentResponse, PaymentStatus};
use self::{
    response::Authority,
    store::{LedgerStore, find_request_error, mark_outcome_unknown},
};
use crate::{
    Guard, StoreError,
    error::Result,
    gate::{Decision, Proposal, ReviewStatus, VaultRules},
    guard::Purpose,
    ledger::{
        holds,
        payments::{self, Payment},
    },
    vault::Vault,
};

/// The name of the ledger's lock file. It must not change, because earlier releases lock the same file.
const LEDGER_LOCK_FILE: &str = "turn.lock";

pub struct Executor {
    guard: Arc<Guard>,
    vault: Vault,
    signer: Signer,
    journal: Journal,
    lock_queue: LockQueue,
}

impl Executor {
    pub async fn open(guard: Arc<Guard>) -> Result<Self> {
        let vault = guard
            .vault
            .clone()
            .ok_or_else(|| guard.config.build_config_error("`vault` is required to make payments"))?;
        let signer = guard.load_signer()?;
        let journal = Journal::open(&guard.config.journal_path).await?;
        Ok(Self { guard, vault, signer, journal, lock_queue: LockQueue::default() })
    }

    /// Runs `proposal` through both gates. Idempotent: the same `id` is never paid twice.
    pub async fn propose_payment(&self, proposal: Proposal) -> Result<PaymentResponse> {
        let proposal = proposal.validate_and_normalize_fields(&self.guard.secrets)?;
        let (session, ledger_lock) = self.start_reconciled_session().await?;
        let response = self.process_proposal(&session, &proposal).await?;
        drop((session, ledger_lock));
        self.guard.deliver_notifications().await;
        Ok(response)
    }

    /// Returns the status of invoice `id` without signing or sending a transaction.
    pub async fn get_payment(&self, id: &str) -> Result<PaymentResponse> {
        self.settle_open_payments().await?;
        let agent = self.vault.fetch_state().await.ok().map(|spend_vault| spend_vault.vault.state.agent);
        let (authority, id) = (self.build_authority(agent), id.trim());
        let hold =
            holds::list_invoice_holds(&mut *self.guard.ledger.lock_database().await, id, Timestamp::now()).await?.pop();
        let payment =
            self.find_payment(id).await?.filter(|payment| hold.is_none() || !payment.record.state.is_unpaid());
        let blocker = match (payment, hold) {
            (Some(payment), _) => return Ok(PaymentResponse::from_payment(payment, true, authority)),
            (None, Some(hold)) => match hold.review {
                ReviewStatus::Open => {
                    return Ok(PaymentResponse {
                        signals: hold.signals,
                        ..PaymentResponse::from_hold(Some(hold.hold), Vec::new(), authority)
                    });
                }
                ReviewStatus::Approved => {
                    Failure::refused("ApprovedButNotSent", "The payment was approved but not sent. Propose it again.")
                }
                ReviewStatus::Rejected => Failure::refused("RejectedByOwner", "The owner rejected the payment."),
            },
            (None, None) => Failure::refused("NoSuchPayment", "The guard has no payment with this `id`."),
        };
        Ok(PaymentResponse { repeated: true, ..PaymentResponse::new(PaymentStatus::NotPaid, [blocker], authority) })
    }

    /// Updates open payments from the chain, for example after a crash or an on-chain approval.
    pub async fn settle_open_payments(&self) -> Result<()> {
        self.start_reconciled_session().await.map(drop)
    }

    /// Converts `failure` to a response with status `Unknown` or `Blocked`.
    pub fn build_failure_response(&self, failure: Failure) -> PaymentResponse {
        let status = if failure.status == Status::Unknown { PaymentStatus::Unknown } else { PaymentStatus::Blocked };
        PaymentResponse::new(status, [failure], self.build_authority(None))
    }

    fn build_authority(&self, agent: Option<Pubkey>) -> Authority {
        Authority::from_signer(&self.signer, agent, self.guard.config.live)
    }

    /// Locks the ledger and then the vault, and reconciles every open payment. One that is only reserved was abandoned,
    /// because its payer would still hold the ledger's lock.
    async fn start_reconciled_session(&self) -> Result<(Session<'_>, LockGuard<'_>)> {
        // The vault's lock is per journal, and guards that share this ledger can have different journals.
        let lock_path = self.guard.config.state_directory.join(LEDGER_LOCK_FILE);
        let ledger_lock =
            self.lock_queue.acquire_lock(lock_path.clone()).await.map_err(StoreError::wrap_io_error(&lock_path))?;
        let (session, store) =
            (self.journal.start_session(&self.vault.chain, &self.vault.address).await?, self.get_store());
        let open_ids = PaymentRecord::list_open_ids(&mut *self.guard.ledger.lock_database().await).await;
        for id in open_ids.map_err(StoreError::from)? {
            let mut reservation = self.build_reservation(&store, self.load_payment(&id).await?)?;
            let cause =
                Failure::refused("NotSent", "The payment was interrupted and cannot be confirmed. Propose it again.");
            session.reconcile_reservation(&mut reservation, cause).await.map_err(mark_outcome_unknown)?;
        }
        Ok((session, ledger_lock))
    }

    async fn process_proposal(&self, session: &Session<'_>, proposal: &Proposal) -> Result<PaymentResponse> {
        let spend_vault = self.vault.fetch_state().await?;
        let authority = self.build_authority(Some(spend_vault.vault.state.agent));
        let is_repeat = |existing: &Payment| {
            existing.charge.proposal.serialize_terms() == proposal.serialize_terms()
                && !existing.record.state.is_unpaid()
        };
        if let Some(existing) = self.find_payment(&proposal.id).await?.filter(is_repeat) {
            let is_unconfirmed = matches!(
                existing.record.state,
                PaymentState::Reserved | PaymentState::InFlight | PaymentState::Imported { request: None, .. }
            );
            let may_resend =
                is_unconfirmed && self.guard.config.live && self.guard.config.ensure_file_unchanged().is_ok();
            let payment = if may_resend { self.send_payment(session, existing).await?.0 } else { existing };
            return Ok(PaymentResponse::from_payment(payment, true, authority));
        }

        let mut blockers = authority.blockers.clone();
        blockers.extend(self.check_payment(&spend_vault, proposal).await.err());
        let purpose = Purpose::Executor { live: self.guard.config.live, blockers: &blockers };
        let result = self.guard.decide_and_reserve_payment(proposal, &VaultRules::from(&spend_vault), purpose).await?;
        let (decision, signals) = (result.assessment.decision, result.assessment.signals);
        let response = match (result.payment, decision) {
            (Some(payment), _) => {
                let (payment, repeated) = self.send_payment(session, payment).await?;
                PaymentResponse::from_payment(payment, repeated, authority)
            }
            (None, Decision::Allow) => PaymentResponse::new(PaymentStatus::ReadyButLiveLocked, [], authority),
            (None, Decision::Hold) => PaymentResponse::from_hold(result.hold, blockers, authority),
            (None, Decision::Block) => {
                let blocking = signals.iter().filter(|signal| signal.name.to_decision() == Decision::Block);
                let blocking = blocking.map(|signal| Failure::refused("BlockedByIntentGate", signal));
                PaymentResponse::new(PaymentStatus::Blocked, blocking.chain(blockers), authority)
            }
        };
        Ok(PaymentResponse { decision: Some(decision), signals, ..response })
    }

    /// Checks policy and balance with the program's rules, then by simulation. Requires no key.
    async fn check_payment(&self, spend_vault: &FundedSpendVault, proposal: &Proposal) -> Result<()> {
        let (invoice, chain) = (self.build_invoice(proposal)?, &self.vault.chain);
        // An invoice that another user of the journal paid must not be checked against the remaining allowance.
        match self.journal.fetch_settlement(chain, &self.vault.address, &invoice.id).await? {
            Some(existing) => {
                invoice.check_terms(&existing.payment)?;
                find_request_error(&existing.state).map_or(Ok(()), Err)
            }
            None => Ok(quote_payment(chain, spend_vault, &spend_vault.vault.state.agent, &invoice).await.map(drop)?),
        }
    }

    /// Returns the updated `payment`, and whether an earlier call signed it.
    async fn send_payment(&self, session: &Session<'_>, payment: Payment) -> Result<(Payment, bool)> {
        let store = self.get_store();
        let mut reservation = self.build_reservation(&store, payment)?;
        let result = async {
            let is_duplicate = session.pay_reservation(&self.signer, &mut reservation).await?;
            Ok((self.load_payment(&reservation.record.key.id).await?, is_duplicate))
        };
        result.await.map_err(mark_outcome_unknown)
    }

    async fn find_payment(&self, id: &str) -> Result<Option<Payment>> {
        let key = self.guard.build_invoice_key(id);
        Ok(payments::find_payment(&mut *self.guard.ledger.lock_database().await, key).await?)
    }

    async fn load_payment(&self, id: &str) -> Result<Payment> {
        Ok(self.find_payment(id).await?.ok_or(StoreError::from(sqlx::Error::RowNotFound))?)
    }

    fn get_store(&self) -> LedgerStore<'_> {
        LedgerStore { guard: &self.guard, vault: &self.vault }
    }

    fn build_reservation<'a, S>(&self, store: &'a S, payment: Payment) -> Result<Reservation<'a, S>> {
        Ok(Reservation { store, invoice: self.build_invoice(&payment.charge.proposal)?, record: payment.record })
    }

    fn build_invoice(&self, proposal: &Proposal) -> Result<Invoice> {
        let amount = proposal
            .amount
            .with_decimals(self.vault.asset.decimals)
            .map_err(|error| Error::invalid_value("amount", error))?;
        Ok(Invoice {
            id: proposal.id.clone(),
            payee: parse_address("to", &proposal.to)?,
            amount: amount.units(),
            memo: proposal.memo.clone().unwrap_or_default(),
            reference: proposal
                .reference
                .as_ref()
                .map(|reference| parse_address("reference", reference))
                .transpose()?,
        })
    }
}

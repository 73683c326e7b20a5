//! Signing, sending and reconciling payments under the vault's lock.

use solana_pubkey::Pubkey;
use tranche_lock::VaultError;
use tranchelock_rpc::{Signer, TransactionStatus};
use tranchelock_sdk::{Chain, spend::fetch_spend_vault};
use tranchelock_types::Failure;

use crate::{
    Attempt, Error, Invoice, InvoiceKey, Journal, PaymentRecord, PaymentState, Reservation, Result, Settlement, Store,
    lock::LockGuard,
    outcome::{Resend, fetch_current_state, resolve_state},
    quote_payment,
};

/// The maximum number of retries after a client with another journal consumed the payment's sequence number.
const MAX_SEQUENCE_RETRIES: usize = 3;

/// Exclusive access to the payments of one vault, among all tasks and processes that share `journal`.
pub struct Session<'a> {
    journal: &'a Journal,
    chain: &'a Chain,
    vault: Pubkey,
    _lock: LockGuard<'a>,
}

impl Journal {
    /// Waits for the lock on `vault`.
    pub async fn start_session<'a>(&'a self, chain: &'a Chain, vault: &Pubkey) -> Result<Session<'a>> {
        Ok(Session { journal: self, chain, vault: *vault, _lock: self.acquire_lock(vault).await? })
    }

    /// Returns the state of invoice `id`, without locking, writing or sending. `None` means that it is unpaid and has
    /// no pending transaction.
    pub async fn fetch_settlement(&self, chain: &Chain, vault: &Pubkey, id: &str) -> Result<Option<Settlement>> {
        let mut record = self.load_record(InvoiceKey::new(chain.rpc.fetch_genesis_hash().await?, *vault, id)).await?;
        record.state = fetch_current_state(chain, &record, Resend::No).await?;
        Ok(Settlement::from_record(record, true))
    }
}

impl Session<'_> {
    /// Pays `invoice`, or creates an approval request if it exceeds the approval threshold. Idempotent per invoice id.
    /// After an error with status `Unknown` the payment may still execute, and a retry is safe. After any other error
    /// the invoice is unpaid.
    pub async fn pay_invoice(&self, agent: &Signer, invoice: &Invoice) -> Result<Settlement> {
        invoice.validate()?;
        let key = InvoiceKey::new(self.chain.rpc.fetch_genesis_hash().await?, self.vault, &invoice.id);
        let record = self.reconcile_record(self.journal.load_record(key.clone()).await?, Resend::Yes).await?;
        match Settlement::from_record(record, true) {
            Some(existing) => invoice.check_terms(&existing.payment).map(|()| existing),
            None => self.sign_and_send_payment::<Journal>(agent, invoice, &key, None).await,
        }
    }

    /// Like [`Self::pay_invoice`], for a payment that is reserved in another store. A failed payment is reported in
    /// the reservation's state; `Err` means that this store failed. Returns whether an earlier call signed the payment.
    pub async fn pay_reservation<S: Store>(
        &self,
        agent: &Signer,
        reservation: &mut Reservation<'_, S>,
    ) -> Result<bool, Failure> {
        let result = async {
            self.update_reservation(reservation, Resend::Yes).await?;
            if reservation.record.state != PaymentState::Reserved {
                return Ok(reservation.record.attempt.is_some());
            }
            let (invoice, key) = (reservation.invoice.clone(), reservation.record.key.clone());
            self.sign_and_send_payment(agent, &invoice, &key, Some(&mut *reservation)).await.map(|_| false)
        };
        match result.await {
            Ok(is_duplicate) => Ok(is_duplicate),
            Err(Error::Store(failure)) => Err(failure),
            Err(error) => self.reconcile_reservation(reservation, error.into()).await.map(|()| false),
        }
    }

    /// Updates `reservation` from the chain without sending, and releases it with `cause` if it is proven unpaid. It
    /// stays open if the RPC node or the journal fails.
    pub async fn reconcile_reservation<S: Store>(
        &self,
        reservation: &mut Reservation<'_, S>,
        cause: Failure,
    ) -> Result<(), Failure> {
        match self.update_reservation(reservation, Resend::No).await {
            Ok(()) if reservation.record.state == PaymentState::Reserved => reservation.release(cause).await,
            Err(Error::Store(failure)) => Err(failure),
            _ => Ok(()),
        }
    }

    /// Leaves `reservation` in state `Reserved` only if neither its store nor the journal has a transaction for the
    /// invoice that executed or can execute.
    async fn update_reservation<S: Store>(&self, reservation: &mut Reservation<'_, S>, resend: Resend) -> Result<()> {
        let shared = self.journal.load_record(reservation.record.key.clone()).await?;
        if reservation.record.attempt.is_some() && reservation.record.attempt != shared.attempt {
            // The journal was replaced, or another payer signed after this transaction failed.
            let resend = if shared.state == PaymentState::Unpaid { resend } else { Resend::No };
            let mut current = reservation.record.clone();
            current.state = fetch_current_state(self.chain, &current, resend).await?;
            reservation.apply_record(&current, &self.journal.path).await?;
            if reservation.record.state != PaymentState::Reserved {
                return Ok(());
            }
        }
        let shared = self.reconcile_record(shared, Resend::No).await?;
        reservation.apply_record(&shared, &self.journal.path).await?;
        // The reservation must store a transaction before it is sent, or a process with another journal would release it.
        if matches!(resend, Resend::Yes)
            && shared.state == PaymentState::InFlight
            && reservation.record.attempt == shared.attempt
        {
            reservation.apply_record(&self.reconcile_record(shared, resend).await?, &self.journal.path).await?;
        }
        Ok(())
    }

    /// Updates the journal's `record` from the chain.
    async fn reconcile_record(&self, record: PaymentRecord, resend: Resend) -> Result<PaymentRecord> {
        match fetch_current_state(self.chain, &record, resend).await? {
            state if state == record.state => Ok(record),
            state => self.journal.save_transition(record.build_transition(state, record.attempt.clone())).await,
        }
    }

    async fn sign_and_send_payment<S: Store>(
        &self,
        agent: &Signer,
        invoice: &Invoice,
        key: &InvoiceKey,
        mut reservation: Option<&mut Reservation<'_, S>>,
    ) -> Result<Settlement> {
        let mut remaining_retries = MAX_SEQUENCE_RETRIES;
        loop {
            match self.attempt_payment(agent, invoice, key, reservation.as_deref_mut()).await {
                Err(error) if error.is_vault_error(VaultError::SequenceMismatch) && remaining_retries > 0 => {
                    remaining_retries -= 1
                }
                result => return result,
            }
        }
    }

    async fn attempt_payment<S: Store>(
        &self,
        agent: &Signer,
        invoice: &Invoice,
        key: &InvoiceKey,
        mut reservation: Option<&mut Reservation<'_, S>>,
    ) -> Result<Settlement> {
        let funded_vault = fetch_spend_vault(self.chain, &self.vault).await?;
        let plan = quote_payment(self.chain, &funded_vault, &agent.address(), invoice).await?;
        let attempt = Attempt {
            payment: plan.facts.payment,
            is_request: plan.facts.needs_approval,
            signed_slot: funded_vault.vault.slot,
            transaction: self.chain.rpc.sign_instructions(&plan.instructions, &[agent]).await?,
        };
        let record = self.journal.load_record(key.clone()).await?;
        let record = self.commit_state(&record, PaymentState::InFlight, &attempt, reservation.as_deref_mut()).await?;

        let (state, failure) = match self.chain.rpc.send_and_confirm_transaction(&attempt.transaction).await? {
            TransactionStatus::Failed(error) => (PaymentState::Unpaid, error),
            status => (
                resolve_state(self.chain, key, &attempt, status).await?,
                tranchelock_rpc::Error::TransactionExpired(attempt.transaction.get_signature()),
            ),
        };
        let record = self.commit_state(&record, state, &attempt, reservation).await?;
        Settlement::from_record(record, false).ok_or(failure.into())
    }

    /// Commits to the journal first. After a crash between the two commits, `update_reservation` repeats the second.
    async fn commit_state<S: Store>(
        &self,
        record: &PaymentRecord,
        state: PaymentState,
        attempt: &Attempt,
        reservation: Option<&mut Reservation<'_, S>>,
    ) -> Result<PaymentRecord> {
        let record = self.journal.save_transition(record.build_transition(state, Some(attempt.clone()))).await?;
        if let Some(reservation) = reservation {
            reservation.apply_record(&record, &self.journal.path).await?;
        }
        Ok(record)
    }
}

//! An open payment in a store other than the journal.

use std::path::Path;

use tranchelock_types::Failure;

use crate::{Error, Invoice, PaymentRecord, PaymentState, Result, Store, Transition};

/// The `record` of `invoice` in `store`, which a [`Session`](crate::Session) keeps up to date.
pub struct Reservation<'a, S> {
    pub store: &'a S,
    pub record: PaymentRecord,
    pub invoice: Invoice,
}

impl<S: Store> Reservation<'_, S> {
    /// Whether the payment may have been signed into a journal other than the one at `journal_path`.
    fn is_from_other_journal(&self, journal_path: &Path) -> bool {
        matches!(&self.record.state, PaymentState::Imported { journal, .. } if *journal != journal_path.to_string_lossy())
    }

    /// Applies `source`, an up-to-date record of the same invoice, as seen with the journal at `journal_path`.
    pub(crate) async fn apply_record(&mut self, source: &PaymentRecord, journal_path: &Path) -> Result<()> {
        match self.plan_transition(source, journal_path) {
            Some(transition) => self.commit_transition(transition).await.map_err(Error::Store),
            None => Ok(()),
        }
    }

    pub(crate) async fn release(&mut self, cause: Failure) -> Result<(), Failure> {
        self.commit_transition(self.build_release(cause)).await
    }

    fn plan_transition(&self, source: &PaymentRecord, journal_path: &Path) -> Option<Transition> {
        use PaymentState::{Imported, InFlight, Reserved, Unpaid};
        let is_same_attempt = self.record.attempt.is_some() && self.record.attempt == source.attempt;
        let is_other_journal = self.is_from_other_journal(journal_path);
        let terms = source.attempt.as_ref().map_or(Ok(()), |attempt| self.invoice.check_terms(&attempt.payment));
        let copy_source = || self.record.build_transition(source.state.clone(), source.attempt.clone());
        let restore_reservation = || self.record.build_transition(Reserved, None);
        match (&self.record.state, &source.state, terms) {
            (InFlight, Unpaid, _) if is_same_attempt => Some(restore_reservation()),
            (Imported { request: None, .. }, Unpaid, _) if !is_other_journal => Some(restore_reservation()),
            (_, Unpaid, _) => None,
            (state, next, _) if is_same_attempt => state.can_transition_to(next).then(copy_source),
            // Neither case proves anything about the transaction that the other journal may have.
            (_, InFlight, _) | (_, _, Err(_)) if is_other_journal => None,
            (Reserved | Imported { .. }, _, Ok(())) => Some(copy_source()),
            (Reserved | Imported { .. }, _, Err(conflict)) => Some(self.build_release(conflict.into())),
            _ => None,
        }
    }

    fn build_release(&self, cause: Failure) -> Transition {
        Transition { cause: Some(cause), ..self.record.build_transition(PaymentState::Unpaid, None) }
    }

    async fn commit_transition(&mut self, transition: Transition) -> Result<(), Failure> {
        self.record = self.store.commit_transition(transition).await?;
        Ok(())
    }
}

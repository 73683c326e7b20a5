//! Determines the outcome of a signed transaction from the chain. Nothing here writes to a store.

use tranche_lock::{
    events::{AgentReplaced, PaymentRequested, RequestRejected, SpendVaultClosed},
    state::{Payment, SpendVault},
};
use tranchelock_rpc::{ConfirmedTransaction, Error as RpcError, TransactionStatus};
use tranchelock_sdk::{Chain, account::find_program_account};

use crate::{Attempt, InvoiceKey, PaymentRecord, PaymentState, Result};

/// Whether an unconfirmed transaction is sent again, until it is confirmed or expires.
#[derive(Clone, Copy)]
pub(crate) enum Resend {
    Yes,
    No,
}

pub(crate) async fn fetch_current_state(chain: &Chain, record: &PaymentRecord, resend: Resend) -> Result<PaymentState> {
    match (&record.state, &record.attempt) {
        (PaymentState::InFlight, Some(attempt)) => {
            let status = match resend {
                Resend::Yes => chain.rpc.send_and_confirm_transaction(&attempt.transaction).await?,
                Resend::No => chain.rpc.fetch_transaction_status(&attempt.transaction).await?,
            };
            resolve_state(chain, &record.key, attempt, status).await
        }
        (PaymentState::Requested { .. }, Some(attempt)) => fetch_request_state(chain, &record.key, attempt).await,
        (state, _) => Ok(state.clone()),
    }
}

/// Maps the `status` of the transaction in `attempt` to a payment state.
pub(crate) async fn resolve_state(
    chain: &Chain,
    key: &InvoiceKey,
    attempt: &Attempt,
    status: TransactionStatus,
) -> Result<PaymentState> {
    let is_confirmed = match status {
        TransactionStatus::Pending => return Ok(PaymentState::InFlight),
        TransactionStatus::Confirmed => true,
        TransactionStatus::Failed(_) => false,
        TransactionStatus::Expired { slot } => has_consumed_sequence(chain, key, attempt, slot).await?,
    };
    Ok(match (is_confirmed, attempt.is_request) {
        (false, _) => PaymentState::Unpaid,
        (true, false) => PaymentState::Paid { signature: attempt.transaction.get_signature().to_string() },
        (true, true) => fetch_request_state(chain, key, attempt).await?,
    })
}

/// An RPC node may have pruned an old transaction, so a missing status is inconclusive. The result is proven either by
/// a sequence number that is unused after `final_slot`, or by the event of the transaction that consumed it.
async fn has_consumed_sequence(chain: &Chain, key: &InvoiceKey, attempt: &Attempt, final_slot: u64) -> Result<bool> {
    let Payment { created_slot, sequence, .. } = attempt.payment;
    if let Some(vault) = find_program_account::<SpendVault>(chain, &key.vault).await?
        && vault.slot >= final_slot
        && vault.state.created_slot == created_slot
        && vault.state.next_sequence <= sequence
    {
        return Ok(false);
    }
    let find_consumer = |transaction: &ConfirmedTransaction| {
        let spent = chain
            .program
            .list_payments(transaction)
            .into_iter()
            .filter(|paid| !paid.approved)
            .map(|paid| (paid.vault, paid.payment));
        let requested = chain
            .program
            .list_events::<PaymentRequested>(transaction)
            .into_iter()
            .map(|request| (request.vault, request.payment));
        let mut consumed = spent.chain(requested);
        consumed
            .any(|(vault, payment)| {
                vault == key.vault && (payment.created_slot, payment.sequence) == (created_slot, sequence)
            })
            .then_some(transaction.signature)
    };
    let history_error = || {
        RpcError::HistoryIncomplete(format!(
            "the RPC node has no transaction that consumed sequence number {sequence}, so invoice {:?} may be paid",
            key.id
        ))
    };
    Ok(chain
        .rpc
        .search_transactions(&key.vault, attempt.signed_slot, find_consumer)
        .await?
        .ok_or_else(history_error)?
        == attempt.transaction.get_signature())
}

/// Fetches the state of an approval request whose transaction was confirmed.
async fn fetch_request_state(chain: &Chain, key: &InvoiceKey, attempt: &Attempt) -> Result<PaymentState> {
    let (payment, request_signature) = (attempt.payment, attempt.transaction.get_signature());
    let snapshot = find_program_account::<SpendVault>(chain, &key.vault).await?;
    let vault = snapshot.as_ref().filter(|vault| vault.state.created_slot == payment.created_slot);
    if let Some(vault) = vault
        && let Some(request) = vault.state.find_request(payment.sequence)
    {
        let open_state =
            PaymentState::Requested { signature: request_signature.to_string(), expires_at: request.expires_at };
        return Ok(if request.is_open(vault.unix_time) { open_state } else { PaymentState::Lapsed });
    }

    // Without a `RequestRejected` event, the state is inferred from the absence of an approval, which needs complete
    // logs.
    let (mut expires_at, mut has_incomplete_log) = (None, false);
    let decision = chain.rpc.search_transactions(&key.vault, attempt.signed_slot, |transaction| {
        if transaction.signature == request_signature {
            expires_at =
                chain.program.list_events::<PaymentRequested>(transaction).first().map(|request| request.expires_at);
        }
        let is_this_payment = |vault, decision| vault == key.vault && decision == payment;
        if chain.program.list_payments(transaction).iter().any(|paid| is_this_payment(paid.vault, paid.payment)) {
            return Some(PaymentState::Paid { signature: transaction.signature.to_string() });
        }
        has_incomplete_log |= transaction.is_log_incomplete();
        let is_invalidated =
            chain.program.list_events::<AgentReplaced>(transaction).iter().any(|replaced| replaced.vault == key.vault)
                || chain
                    .program
                    .list_events::<SpendVaultClosed>(transaction)
                    .iter()
                    .any(|closed| closed.vault == key.vault);
        let rejected = chain
            .program
            .list_events::<RequestRejected>(transaction)
            .iter()
            .any(|rejected| is_this_payment(rejected.vault, rejected.payment));
        (rejected || (is_invalidated && expires_at.is_some() && !has_incomplete_log)).then_some(PaymentState::Rejected)
    });
    let decision = decision.await?;
    // If the history has the request but no decision, it expired and a later request overwrote its array attempt.
    let expired_state = expires_at
        .zip(vault)
        .filter(|(expires_at, vault)| vault.unix_time > *expires_at && !has_incomplete_log)
        .map(|_| PaymentState::Lapsed);
    decision.or(expired_state).ok_or_else(|| {
        RpcError::HistoryIncomplete(format!(
            "the RPC node has no record of the outcome of request {}",
            payment.sequence
        ))
        .into()
    })
}

//! Rows of the `payments` table.

use anchor_lang::{AnchorDeserialize, prelude::borsh};
use sqlx::SqliteConnection;
use tranche_lock::state::Payment;
use tranchelock_rpc::SignedTransaction;
use tranchelock_types::Failure;

use super::StoreError;
use crate::{InvoiceKey, PaymentState};

/// A signed transaction that pays an invoice or requests its approval.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub payment: Payment,
    pub is_request: bool,
    /// The slot just before signing, which bounds searches of the vault's history.
    pub signed_slot: u64,
    pub transaction: SignedTransaction,
}

impl PartialEq for Attempt {
    fn eq(&self, other: &Self) -> bool {
        self.transaction.get_signature() == other.transaction.get_signature()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct PaymentRecord {
    pub key: InvoiceKey,
    pub state: PaymentState,
    pub attempt: Option<Attempt>,
    /// The row's `number` when it was read, or 0 if there was no row.
    version: i64,
}

/// A change of one record, to be committed by its [`Store`](super::Store).
#[derive(Debug)]
pub struct Transition {
    pub previous: PaymentRecord,
    pub state: PaymentState,
    pub attempt: Option<Attempt>,
    /// Why a reservation is released.
    pub cause: Option<Failure>,
}

type Row = (i64, String, Option<Vec<u8>>, Option<bool>, Option<i64>, Option<Vec<u8>>, Option<i64>);

impl PaymentRecord {
    pub async fn load(database: &mut SqliteConnection, key: InvoiceKey) -> Result<Self, StoreError> {
        let query =
            "SELECT number, state, payment, is_request, signed_slot, signed_transaction, last_valid_block_height
                     FROM payments WHERE id = $1 AND genesis_hash = $2 AND vault = $3";
        let query = sqlx::query_as(query).bind(&key.id).bind(&key.genesis_hash).bind(key.vault.to_string());
        match query.fetch_optional(database).await? {
            Some(row) => Self::decode_row(key.clone(), row).ok_or(StoreError::CorruptRecord(key.id)),
            None => Ok(Self { key, state: PaymentState::Unpaid, attempt: None, version: 0 }),
        }
    }

    /// Lists the invoice ids whose state [is open](PaymentState::is_open), least recently updated first.
    pub async fn list_open_ids(database: &mut SqliteConnection) -> Result<Vec<String>, StoreError> {
        let query = "SELECT id FROM payments WHERE status IN ('reserved', 'imported', 'in_flight', 'requested') ORDER BY number";
        Ok(sqlx::query_scalar(query).fetch_all(database).await?)
    }

    pub fn build_transition(&self, state: PaymentState, attempt: Option<Attempt>) -> Transition {
        Transition { previous: self.clone(), state, attempt, cause: None }
    }

    fn decode_row(key: InvoiceKey, row: Row) -> Option<Self> {
        let (version, state, payment, is_request, signed_slot, transaction, last_valid_height) = row;
        let attempt = match transaction {
            Some(transaction) => Some(Attempt {
                payment: Payment::try_from_slice(&payment?).ok()?,
                is_request: is_request?,
                signed_slot: signed_slot?.cast_unsigned(),
                transaction: SignedTransaction::from_bytes(&transaction, last_valid_height.map(i64::cast_unsigned))?,
            }),
            None => None,
        };
        Some(Self { key, state: serde_json::from_str(&state).ok()?, attempt, version })
    }
}

impl Transition {
    /// Writes the new record. Fails if the state machine forbids it, or if the row changed since `previous` was read.
    pub async fn save(&self, database: &mut SqliteConnection) -> Result<PaymentRecord, StoreError> {
        let (Self { previous, state, .. }, key, attempt) = (self, &self.previous.key, self.attempt.as_ref());
        if !previous.state.can_transition_to(state) {
            let (id, from, to) = (key.id.clone(), (&previous.state).into(), state.into());
            return Err(StoreError::InvalidTransition { id, from, to });
        }
        let query = "INSERT INTO payments (
                number, id, genesis_hash, vault, state,
                payment, is_request, signed_slot, signed_transaction, last_valid_block_height
            )
            VALUES ((SELECT coalesce(max(number), 0) + 1 FROM payments), $1, $2, $3, $4, $5, $6, $7, $8, $9)
            ON CONFLICT (id, genesis_hash, vault) DO UPDATE SET
                number = excluded.number, state = $4,
                payment = $5, is_request = $6, signed_slot = $7, signed_transaction = $8, last_valid_block_height = $9
            WHERE number = $10
            RETURNING number";
        let versions: Vec<i64> = sqlx::query_scalar(query)
            .bind(&key.id)
            .bind(&key.genesis_hash)
            .bind(key.vault.to_string())
            .bind(serde_json::json!(state).to_string())
            .bind(attempt.map(|attempt| borsh::to_vec(&attempt.payment)).transpose()?)
            .bind(attempt.map(|attempt| attempt.is_request))
            .bind(attempt.map(|attempt| attempt.signed_slot.cast_signed()))
            .bind(attempt.map(|attempt| attempt.transaction.to_bytes()))
            .bind(attempt.and_then(|attempt| attempt.transaction.last_valid_block_height).map(u64::cast_signed))
            .bind(previous.version)
            .fetch_all(database)
            .await?;
        let &version = versions.first().ok_or_else(|| StoreError::ConcurrentUpdate(key.id.clone()))?;
        Ok(PaymentRecord { key: key.clone(), state: state.clone(), attempt: attempt.cloned(), version })
    }
}

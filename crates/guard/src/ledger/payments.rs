//! The budget charge of each payment that gate 1 allowed. It is stored in the payment's row.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sqlx::SqliteConnection;
use tranchelock_audit::Position;
use tranchelock_payments::{InvoiceKey, PaymentRecord, PaymentState, Transition};

use super::{StoreResult, parse_json};
use crate::{Quantity, Receipt, gate::Proposal};

/// Hour bucket for open payments. It is inside every window, because they may still be confirmed.
pub(super) const OPEN_BUCKET: i64 = i64::MAX - 1;
/// Hour bucket for an intent's lifetime total.
pub(super) const LIFETIME_BUCKET: i64 = i64::MAX;
/// The `payee` and `scope` value of the rows that sum all payments.
pub(super) const ALL_PAYMENTS: &str = "";
pub(super) const AUTO_APPROVED_SCOPE: &str = "unattended";
pub(super) const INTENT_SCOPE_PREFIX: &str = "intent ";

#[derive(Clone, Debug)]
pub struct Payment {
    pub record: PaymentRecord,
    pub charge: Charge,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Charge {
    pub proposal: Proposal,
    pub intent: Option<String>,
    /// Owner approval was neither given nor required.
    #[serde(rename = "unattended")]
    pub is_auto_approved: bool,
    /// Position of the log entry that allowed the payment.
    pub decision: Position,
    /// Time of the payment's last transition.
    pub time: Timestamp,
    /// Set if and only if the payment is paid.
    pub receipt: Option<Receipt>,
    /// Set if and only if the payment is proven unpaid.
    pub failure: Option<UnpaidReason>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UnpaidReason {
    pub code: String,
    pub reason: String,
}

pub(super) fn to_hour_index(time: Timestamp) -> i64 {
    time.as_second().div_euclid(3600)
}

impl Charge {
    /// Saves `transition` with this charge, and moves the amount from the previous state's bucket to the new one.
    pub async fn save_transition(
        self,
        transaction: &mut SqliteConnection,
        transition: &Transition,
    ) -> StoreResult<Payment> {
        let record = transition.save(transaction).await?;
        if let Some(previous) = find_charge(transaction, &record.key).await? {
            previous.update_totals(transaction, &transition.previous.state, -1).await?;
        }
        self.update_totals(transaction, &record.state, 1).await?;
        sqlx::query("UPDATE payments SET payee = $2, amount = $3, charge = $4 WHERE id = $1")
            .bind(&record.key.id)
            .bind(&self.proposal.to)
            .bind(self.proposal.amount.to_bytes())
            .bind(serde_json::to_string(&self)?)
            .execute(transaction)
            .await?;
        Ok(Payment { record, charge: self })
    }

    /// Adds the charge to the totals for `state` if `sign` is 1, or subtracts it if `sign` is -1.
    async fn update_totals(&self, database: &mut SqliteConnection, state: &PaymentState, sign: i64) -> StoreResult<()> {
        if state.is_unpaid() {
            return Ok(());
        }
        let hour = if state.is_open() { OPEN_BUCKET } else { to_hour_index(self.time) };
        let payee = self.proposal.to.as_str();
        let intent = self.intent.as_ref().map(|name| format!("{INTENT_SCOPE_PREFIX}{name}"));
        let mut rows = vec![(ALL_PAYMENTS, hour, ALL_PAYMENTS)];
        rows.extend(self.is_auto_approved.then_some((payee, hour, AUTO_APPROVED_SCOPE)));
        rows.extend(
            intent.iter().flat_map(|scope| [(payee, hour, scope.as_str()), (payee, LIFETIME_BUCKET, scope.as_str())]),
        );
        for (payee, hour, scope) in rows {
            let select_query =
                sqlx::query_scalar("SELECT amount FROM totals WHERE payee = $1 AND hour = $2 AND scope = $3");
            let before: Option<Vec<u8>> =
                select_query.bind(payee).bind(hour).bind(scope).fetch_optional(&mut *database).await?;
            let before = before.as_deref().map_or(Quantity::ZERO, Quantity::from_bytes);
            let after =
                if sign > 0 { before + self.proposal.amount } else { before.saturating_sub(self.proposal.amount) };
            let upsert_query = "INSERT INTO totals VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO UPDATE SET amount = $4, count = count + $5";
            let upsert_query =
                sqlx::query(upsert_query).bind(payee).bind(hour).bind(scope).bind(after.to_bytes()).bind(sign);
            upsert_query.execute(&mut *database).await?;
        }
        Ok(())
    }
}

/// A ledger is bound to one wallet, so `key.id` identifies the row.
pub async fn find_charge(database: &mut SqliteConnection, key: &InvoiceKey) -> StoreResult<Option<Charge>> {
    let query = sqlx::query_scalar("SELECT charge FROM payments WHERE id = $1 AND charge IS NOT NULL").bind(&key.id);
    query.fetch_optional(database).await?.map(|charge: String| parse_json(&charge)).transpose()
}

pub async fn find_payment(database: &mut SqliteConnection, key: InvoiceKey) -> StoreResult<Option<Payment>> {
    // The transaction reads both parts of the row from one snapshot.
    let mut transaction = sqlx::Connection::begin(database).await?;
    let charge = find_charge(&mut transaction, &key).await?;
    let record = PaymentRecord::load(&mut transaction, key).await?;
    transaction.commit().await?;
    Ok(charge.map(|charge| Payment { record, charge }))
}

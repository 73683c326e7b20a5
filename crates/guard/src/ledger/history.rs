//! Payment history queries for gate 1. Each query's cost is bounded, independent of the payment count.

use jiff::Timestamp;
use sqlx::SqliteConnection;

use super::{
    StoreResult,
    payments::{ALL_PAYMENTS, AUTO_APPROVED_SCOPE, INTENT_SCOPE_PREFIX, LIFETIME_BUCKET, to_hour_index},
};
use crate::{
    Quantity,
    gate::{History, Proposal},
};

/// The daily window is the current hour plus the previous 24, so it covers any 24-hour span and overcounts by at most
/// one hour.
const HOURS_PER_DAY: i64 = 24;
const HOURS_PER_MONTH: i64 = 30 * 24;

pub async fn load_history(
    database: &mut SqliteConnection,
    proposal: &Proposal,
    is_configured: bool,
    now: Timestamp,
) -> StoreResult<History> {
    let hour = to_hour_index(now);
    let mut history = load_totals(database, &proposal.to, now).await?;

    let query = "SELECT
        (SELECT coalesce(max(count), 0) FROM totals WHERE payee = '' AND hour >= $1 AND hour < $2),
        (SELECT count(*) FROM holds WHERE review = 'open' AND expires >= $3),
        EXISTS (SELECT 1 FROM payments WHERE id = $4 AND status NOT IN ('unpaid', 'rejected', 'lapsed')),
        (SELECT review FROM holds WHERE id = $4 AND terms = $5 AND expires >= $3)";
    let query = sqlx::query_as(query).bind(hour - HOURS_PER_MONTH).bind(hour).bind(now.as_second());
    (history.payments_in_busiest_hour, history.open_hold_count, history.id_used, history.review) =
        query.bind(&proposal.id).bind(proposal.serialize_terms()).fetch_one(&mut *database).await?;

    let query = "SELECT amount FROM payments WHERE payee = $1 AND status IN ('paid', 'allowed')
                 ORDER BY number DESC LIMIT 21";
    let amounts: Vec<Vec<u8>> = sqlx::query_scalar(query).bind(&proposal.to).fetch_all(&mut *database).await?;
    history.recent_amounts = amounts.iter().map(|bytes| Quantity::from_bytes(bytes)).collect();

    if !is_configured {
        let query = "SELECT coalesce(group_concat(payee, ' '), '') FROM approved_payees
                     WHERE payee = $1 OR number IN (SELECT number FROM approved_payees ORDER BY number DESC LIMIT 100)";
        let payees: String = sqlx::query_scalar(query).bind(&proposal.to).fetch_one(database).await?;
        history.approved_payees = payees.split_whitespace().map(str::to_owned).collect();
    }
    Ok(history)
}

/// Loads only the totals of the wallet and of `payee`; other `History` fields keep their defaults.
pub async fn load_totals(database: &mut SqliteConnection, payee: &str, now: Timestamp) -> StoreResult<History> {
    let now = to_hour_index(now);
    let query = "SELECT hour, scope, amount, count FROM totals WHERE payee IN ('', $1) AND hour >= $2";
    let rows: Vec<(i64, String, Vec<u8>, i64)> =
        sqlx::query_as(query).bind(payee).bind(now - HOURS_PER_DAY).fetch_all(database).await?;
    let mut history = History::default();
    for (hour, scope, amount, count) in rows {
        let sum = if let Some(intent) = scope.strip_prefix(INTENT_SCOPE_PREFIX) {
            let spent = history.intents.entry(intent.to_owned()).or_default();
            if hour == LIFETIME_BUCKET { &mut spent.ever } else { &mut spent.last_day }
        } else if scope == ALL_PAYMENTS {
            history.payments_this_hour += if hour >= now { count } else { 0 };
            &mut history.spent_last_day
        } else if scope == AUTO_APPROVED_SCOPE && hour >= now - 1 {
            &mut history.auto_approved_total
        } else {
            continue;
        };
        *sum = *sum + Quantity::from_bytes(&amount);
    }
    Ok(history)
}

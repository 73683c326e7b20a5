//! Proposals that await owner review. A hold is bound to exact terms, so its approval applies to no other terms.

use jiff::Timestamp;
use serde::Serialize;
use sqlx::SqliteConnection;

use super::{StoreResult, parse_json};
use crate::gate::{Proposal, ReviewStatus, Signal};

pub const LIFETIME_SECONDS: i64 = 3 * 24 * 60 * 60;

#[derive(Clone, Debug, Serialize)]
pub struct Hold {
    /// Unique hold id, never reused.
    pub hold: String,
    #[serde(flatten)]
    pub proposal: Proposal,
    pub signals: Vec<Signal>,
    pub review: ReviewStatus,
    pub expires: Timestamp,
}

type Row = (i64, ReviewStatus, i64, String, String);

fn parse_hold_row((number, review, expires, proposal, signals): Row) -> StoreResult<Hold> {
    let expires = Timestamp::from_second(expires).unwrap_or_default();
    Ok(Hold {
        hold: format!("hold-{number}"),
        proposal: parse_json(&proposal)?,
        signals: parse_json(&signals)?,
        review,
        expires,
    })
}

/// Inserts a hold for `proposal`. Returns `None` if one with the same id and terms exists.
pub async fn insert_hold(
    transaction: &mut SqliteConnection,
    proposal: &Proposal,
    signals: &[Signal],
    now: Timestamp,
) -> StoreResult<Option<Hold>> {
    sqlx::query("DELETE FROM holds WHERE expires < $1").bind(now.as_second()).execute(&mut *transaction).await?;
    let query = "INSERT INTO holds (id, terms, review, expires, proposal, signals) VALUES ($1, $2, 'open', $3, $4, $5)
                 ON CONFLICT DO NOTHING RETURNING number, review, expires, proposal, signals";
    let query = sqlx::query_as(query)
        .bind(&proposal.id)
        .bind(proposal.serialize_terms())
        .bind(now.as_second() + LIFETIME_SECONDS);
    let query = query.bind(serde_json::to_string(proposal)?).bind(serde_json::to_string(signals)?);
    query.fetch_optional(transaction).await?.map(parse_hold_row).transpose()
}

/// Lists the holds that are open at `now`, oldest first.
pub async fn list_open_holds(database: &mut SqliteConnection, now: Timestamp) -> StoreResult<Vec<Hold>> {
    let query = "SELECT number, review, expires, proposal, signals FROM holds
                 WHERE review = 'open' AND expires >= $1 ORDER BY number";
    sqlx::query_as(query).bind(now.as_second()).fetch_all(database).await?.into_iter().map(parse_hold_row).collect()
}

/// Lists the unexpired holds on invoice `id` in any review status, oldest first.
pub async fn list_invoice_holds(database: &mut SqliteConnection, id: &str, now: Timestamp) -> StoreResult<Vec<Hold>> {
    let query =
        "SELECT number, review, expires, proposal, signals FROM holds WHERE id = $1 AND expires >= $2 ORDER BY number";
    sqlx::query_as(query)
        .bind(id)
        .bind(now.as_second())
        .fetch_all(database)
        .await?
        .into_iter()
        .map(parse_hold_row)
        .collect()
}

/// Returns `false` if `hold` is no longer open.
pub async fn save_review(
    transaction: &mut SqliteConnection,
    hold: &Hold,
    review: ReviewStatus,
    now: Timestamp,
) -> StoreResult<bool> {
    let query = "UPDATE holds SET review = $1 WHERE review = 'open' AND expires >= $2 AND 'hold-' || number = $3";
    let query = sqlx::query(query).bind(review).bind(now.as_second()).bind(&hold.hold);
    Ok(query.execute(transaction).await?.rows_affected() == 1)
}

/// Deletes the open and approved holds on `proposal.id` once it is reserved, so that an approval is used only once.
pub async fn close_invoice_holds(
    transaction: &mut SqliteConnection,
    proposal: &Proposal,
    was_approved: bool,
) -> StoreResult<()> {
    sqlx::query("DELETE FROM holds WHERE id = $1 AND review != 'rejected'")
        .bind(&proposal.id)
        .execute(&mut *transaction)
        .await?;
    if was_approved {
        sqlx::query("REPLACE INTO approved_payees (payee) VALUES ($1)").bind(&proposal.to).execute(transaction).await?;
    }
    Ok(())
}

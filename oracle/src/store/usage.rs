//! The running totals that quotas are checked against.

use super::{Reader, StoreError, Task, Writer};

/// The fixed usage charged per job or archive, so that many small uploads also reach a quota.
pub(super) const ROW_OVERHEAD_BYTES: i64 = 16 << 10;

/// Storage usage, in bytes.
pub struct Usage {
    /// The usage of one `UsageKey`.
    pub sponsor: u64,
    pub total: u64,
}

/// A sponsor and a kind of upload, which together have one quota.
pub struct UsageKey {
    sponsor: String,
    pool: &'static str,
}

impl UsageKey {
    pub fn for_dependencies(sponsor: impl ToString) -> Self {
        Self { sponsor: sponsor.to_string(), pool: "dependencies" }
    }
}

impl From<&Task> for UsageKey {
    fn from(task: &Task) -> Self {
        let pool = if task.as_submission().is_some() { "submissions" } else { "suites" };
        Self { sponsor: task.get_suite_id().sponsor.to_string(), pool }
    }
}

impl Reader<'_> {
    pub async fn read_usage(&mut self, key: impl Into<UsageKey>) -> Result<Usage, StoreError> {
        let key = key.into();
        let (sponsor, total): (i64, i64) = sqlx::query_as(
            "SELECT COALESCE((SELECT bytes FROM usage WHERE sponsor = $1 AND pool = $2), 0),
                    COALESCE((SELECT bytes FROM usage WHERE sponsor = '' AND pool = ''), 0)",
        )
        .bind(key.sponsor)
        .bind(key.pool)
        .fetch_one(&mut *self.connection)
        .await?;
        Ok(Usage { sponsor: sponsor.unsigned_abs(), total: total.unsigned_abs() })
    }
}

impl Writer<'_> {
    pub(super) async fn adjust_usage(&mut self, key: impl Into<UsageKey>, bytes: i64) -> Result<(), StoreError> {
        let key = key.into();
        sqlx::query(
            "INSERT INTO usage VALUES ($1, $2, $3), ('', '', $3)
             ON CONFLICT (sponsor, pool) DO UPDATE SET bytes = usage.bytes + excluded.bytes",
        )
        .bind(key.sponsor)
        .bind(key.pool)
        .bind(bytes)
        .execute(self.as_connection())
        .await?;
        Ok(())
    }
}

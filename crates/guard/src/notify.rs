//! Owner notifications. Each is committed in the same transaction as its event and retried until delivered.

use std::{io, path::PathBuf, process::Stdio, time::Duration};

use jiff::Timestamp;
use serde_json::{Value, json};
use sqlx::SqliteConnection;
use tokio::{io::AsyncWriteExt, process::Command};

use crate::{
    Secrets, StoreError,
    gate::Proposal,
    ledger::{Ledger, holds::LIFETIME_SECONDS},
};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_SECONDS: i64 = 30;

pub struct Notifier {
    /// Program and arguments. Empty if notifications are disabled.
    pub command: Vec<String>,
    pub directory: PathBuf,
    pub secrets: Secrets,
}

impl Notifier {
    /// Enqueues `notification`, extended with `event` and the id, payee and amount of `proposal`.
    pub async fn enqueue_notification(
        &self,
        transaction: &mut SqliteConnection,
        event: &str,
        proposal: &Proposal,
        mut notification: Value,
    ) -> Result<(), StoreError> {
        if self.command.is_empty() {
            return Ok(());
        }
        (notification["version"], notification["event"]) = (json!(1), json!(event));
        (notification["id"], notification["to"], notification["amount"]) =
            (json!(proposal.id), json!(proposal.to), json!(proposal.amount));
        let query = sqlx::query("INSERT INTO notices (due, expires, body) VALUES (0, $1, $2)");
        let expires = Timestamp::now().as_second() + LIFETIME_SECONDS;
        query.bind(expires).bind(self.secrets.to_redacted_json(&notification).to_string()).execute(transaction).await?;
        Ok(())
    }

    /// Delivery errors are only logged, because they must not change a payment's result.
    pub async fn deliver_notifications(&self, ledger: &Ledger) {
        if !self.command.is_empty()
            && let Err(error) = self.deliver_due_notifications(ledger).await
        {
            self.secrets.log_line(&format!("Notification delivery failed: {error}. It will be retried."));
        }
    }

    async fn deliver_due_notifications(&self, ledger: &Ledger) -> io::Result<()> {
        loop {
            // Advancing `due` claims the row, so that two processes do not deliver the same notification.
            let claim = "UPDATE notices SET due = $1 + $2
                         WHERE number = (SELECT number FROM notices WHERE due <= $1 AND expires >= $1 ORDER BY due, number)
                         RETURNING number, body";
            let claim = sqlx::query_as(claim).bind(Timestamp::now().as_second()).bind(RETRY_SECONDS);
            let claimed: Vec<(i64, String)> =
                claim.fetch_all(&mut *ledger.lock_database().await).await.map_err(io::Error::other)?;
            let [(number, body)] = &claimed[..] else { return Ok(()) };
            tokio::time::timeout(COMMAND_TIMEOUT, self.run_command(body)).await??;
            let delete_query =
                sqlx::query("DELETE FROM notices WHERE number = $1 OR expires < unixepoch()").bind(number);
            delete_query.execute(&mut *ledger.lock_database().await).await.map_err(io::Error::other)?;
        }
    }

    /// Passes `body` on stdin, never through arguments or a shell. Discards stdout, which may be the MCP transport.
    async fn run_command(&self, body: &str) -> io::Result<()> {
        let mut child = Command::new(&self.command[0])
            .args(&self.command[1..])
            .current_dir(&self.directory)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()?;
        if let Some(mut stdin) = child.stdin.take() {
            // Ignore write errors: the command may exit without reading stdin.
            let _ = stdin.write_all(format!("{body}\n").as_bytes()).await;
        }
        match child.wait().await? {
            status if status.success() => Ok(()),
            status => Err(io::Error::other(format!("the `notify` command failed with {status}"))),
        }
    }
}

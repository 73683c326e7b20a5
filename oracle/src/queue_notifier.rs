//! Queue change notifications between the server and workers. Both also poll every `POLL_INTERVAL`, so a lost
//! notification only adds latency.

use std::time::Duration;

use sqlx::postgres::{PgListener, PgPoolOptions};
use tokio::{sync::watch, time};

const POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub struct QueueNotifier {
    incoming: watch::Sender<()>,
    outgoing: watch::Sender<()>,
}

pub struct Subscription(watch::Receiver<()>);

impl Subscription {
    /// Returns once a notification has arrived since the last call, or after `POLL_INTERVAL`.
    pub async fn wait(&mut self) {
        let _ = time::timeout(POLL_INTERVAL, self.0.changed()).await;
    }
}

impl QueueNotifier {
    pub fn notify_remote_subscribers(&self) {
        self.outgoing.send_replace(());
    }

    pub fn notify_local_subscribers(&self) {
        self.incoming.send_replace(());
    }

    pub fn subscribe(&self) -> Subscription {
        Subscription(self.incoming.subscribe())
    }

    /// Subscribes to the notifications that must be forwarded to the remote process.
    pub fn subscribe_to_outgoing_notifications(&self) -> watch::Receiver<()> {
        self.outgoing.subscribe()
    }

    /// Relays notifications with PostgreSQL's `LISTEN` on `listen_channel` and `NOTIFY` on `notify_channel`.
    pub async fn relay_notifications_via_postgres(
        self,
        url: String,
        listen_channel: &'static str,
        notify_channel: &'static str,
    ) {
        loop {
            if let Err(error) = self.relay_notifications(&url, listen_channel, notify_channel).await {
                tracing::warn!(%error, "PostgreSQL notification relay failed; falling back to polling");
            }
            time::sleep(POLL_INTERVAL).await;
        }
    }

    async fn relay_notifications(&self, url: &str, listen_channel: &str, notify_channel: &str) -> sqlx::Result<()> {
        let mut outgoing = self.subscribe_to_outgoing_notifications();
        let pool = PgPoolOptions::new().max_connections(2).test_before_acquire(false).connect(url).await?;
        let mut listener = PgListener::connect_with(&pool).await?;
        listener.listen(listen_channel).await?;
        let receive_loop = async {
            loop {
                listener.recv().await?;
                self.notify_local_subscribers();
            }
        };
        let send_loop = async {
            while outgoing.changed().await.is_ok() {
                sqlx::query("SELECT pg_notify($1, '')").bind(notify_channel).execute(&pool).await?;
            }
            Ok(())
        };
        tokio::select! { result = receive_loop => result, result = send_loop => result }
    }
}

//! Transaction confirmation: resend the same bytes until the transaction is confirmed or expires.

use std::time::Duration;

use backon::{BackoffBuilder, ConstantBuilder, ExponentialBuilder, Retryable};
use solana_commitment_config::CommitmentConfig;
use solana_rpc_client_api::config::RpcSendTransactionConfig;
use solana_signature::Signature;
use solana_transaction_status_client_types::{TransactionConfirmationStatus, TransactionStatus as SignatureStatus};
use tokio::time::{Instant, sleep, timeout};

use crate::{Error, Result, RpcClient, SignedTransaction};

const POLL_BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(20))
    .with_factor(1.25)
    .with_max_delay(Duration::from_secs(1))
    .without_max_times();
const FINALITY_POLL_BACKOFF: ConstantBuilder =
    ConstantBuilder::new().with_delay(Duration::from_millis(400)).without_max_times();

#[derive(Clone, Copy)]
pub(crate) struct ConfirmationTiming {
    pub resend_interval: Duration,
    /// Exceeds a blockhash's validity period plus the finalization time of its last valid block.
    pub confirmation_timeout: Duration,
    /// The longest time without a status from the node.
    pub outage_timeout: Duration,
    /// The timeout for finalization, several times the finalization time of a block.
    pub finality_timeout: Duration,
}

impl Default for ConfirmationTiming {
    fn default() -> Self {
        Self {
            resend_interval: Duration::from_secs(2),
            confirmation_timeout: Duration::from_secs(150),
            outage_timeout: Duration::from_secs(30),
            finality_timeout: Duration::from_secs(90),
        }
    }
}

#[derive(Debug)]
pub enum TransactionStatus {
    /// The transaction is neither confirmed nor expired.
    Pending,
    Confirmed,
    /// The transaction executed with an error, and only its fee was charged.
    Failed(Error),
    /// The RPC node had no record of the transaction at the finalized `slot`, after which it cannot execute.
    Expired {
        slot: u64,
    },
}

impl RpcClient {
    /// Resends `signed` until it is confirmed or expires. Never signs it again.
    pub async fn broadcast_transaction(&self, signed: &SignedTransaction) -> Result<Signature> {
        match self.send_and_confirm_transaction(signed).await? {
            TransactionStatus::Confirmed => Ok(signed.get_signature()),
            TransactionStatus::Failed(error) => Err(error),
            TransactionStatus::Expired { .. } => Err(Error::TransactionExpired(signed.get_signature())),
            TransactionStatus::Pending => Err(Error::OutcomeUnknown(signed.get_signature())),
        }
    }

    /// Like [`Self::broadcast_transaction`], but an on-chain failure is an `Ok` status. `Err` means an unknown outcome.
    pub async fn send_and_confirm_transaction(&self, signed: &SignedTransaction) -> Result<TransactionStatus> {
        let ConfirmationTiming { resend_interval, confirmation_timeout, outage_timeout, .. } = self.timing;
        let config = RpcSendTransactionConfig { skip_preflight: true, ..Default::default() };
        let start_time = Instant::now();
        let (mut next_send_time, mut last_response_time) = (start_time, start_time);
        for poll_delay in POLL_BACKOFF.build() {
            if start_time.elapsed() >= confirmation_timeout || last_response_time.elapsed() >= outage_timeout {
                break;
            }
            if Instant::now() >= next_send_time {
                // The error is ignored, because the node may have forwarded the transaction before it failed.
                let _ = self
                    .send_request("sendTransaction", |client| {
                        client.send_transaction_with_config(&signed.transaction, config)
                    })
                    .await;
                next_send_time = Instant::now() + resend_interval;
            }
            sleep(poll_delay).await;
            match self.fetch_transaction_status(signed).await {
                Ok(TransactionStatus::Pending) => last_response_time = Instant::now(),
                Ok(status) => return Ok(status),
                Err(_) => {}
            }
        }
        Err(Error::OutcomeUnknown(signed.get_signature()))
    }

    /// Fetches the current status of `signed` without resending it.
    pub async fn fetch_transaction_status(&self, signed: &SignedTransaction) -> Result<TransactionStatus> {
        let (finalized, (status_slot, status)) = tokio::try_join!(
            self.send_request("getEpochInfo", |client| client
                .get_epoch_info_with_commitment(CommitmentConfig::finalized())),
            self.fetch_signature_status(signed.get_signature()),
        )?;
        let is_expired =
            signed.last_valid_block_height.is_some_and(|last_valid_height| finalized.block_height > last_valid_height);
        Ok(match status {
            Some(status) if status.confirmation_status() == TransactionConfirmationStatus::Processed => {
                TransactionStatus::Pending
            }
            Some(status) => status.err.map_or(TransactionStatus::Confirmed, |error| {
                TransactionStatus::Failed(self.decode_transaction_error(&signed.transaction, error, &[]))
            }),
            // Behind a load balancer, the status may come from a lagging node, so its slot is checked too.
            None if is_expired && status_slot >= finalized.absolute_slot => {
                TransactionStatus::Expired { slot: finalized.absolute_slot }
            }
            None => TransactionStatus::Pending,
        })
    }

    /// Polls `signed`, without sending it, until its status is not `Pending`. A timeout is `OutcomeUnknown`.
    pub async fn wait_for_final_status(&self, signed: &SignedTransaction) -> Result<TransactionStatus> {
        let fetch_final_status = || async {
            let status = self.fetch_transaction_status(signed).await?;
            Ok((!matches!(status, TransactionStatus::Pending)).then_some(status))
        };
        self.poll_until_some(fetch_final_status).await?.ok_or(Error::OutcomeUnknown(signed.get_signature()))
    }

    /// Whether transaction `signature` has `finalized` commitment.
    pub async fn is_finalized(&self, signature: &Signature) -> Result<bool> {
        let (_, status) = self.fetch_signature_status(*signature).await?;
        Ok(status.is_some_and(|status| status.confirmation_status == Some(TransactionConfirmationStatus::Finalized)))
    }

    /// Returns false if transaction `signature` is not finalized within the timeout.
    pub async fn wait_for_transaction_finality(&self, signature: &Signature) -> Result<bool> {
        Ok(self.poll_until_some(|| async { Ok(self.is_finalized(signature).await?.then_some(())) }).await?.is_some())
    }

    /// Returns the slot at which the node responded, and the status if the node has one.
    async fn fetch_signature_status(&self, signature: Signature) -> Result<(u64, Option<SignatureStatus>)> {
        let signatures = [signature];
        let response = self
            .send_request("getSignatureStatuses", |client| client.get_signature_statuses_with_history(&signatures))
            .await?;
        let [status] = response
            .value
            .try_into()
            .map_err(|_| self.build_unavailable_error("the getSignatureStatuses response is malformed"))?;
        Ok((response.context.slot, status))
    }

    /// Returns the first `Some` or error from `fetch`, or `None` after the finality timeout.
    async fn poll_until_some<T, F: Future<Output = Result<Option<T>>>>(
        &self,
        fetch: impl Fn() -> F,
    ) -> Result<Option<T>> {
        let attempt = || async { fetch().await.map_err(Some)?.ok_or(None) };
        match timeout(self.timing.finality_timeout, attempt.retry(FINALITY_POLL_BACKOFF).when(Option::is_none)).await {
            Ok(Ok(value)) => Ok(Some(value)),
            Ok(Err(Some(error))) => Err(error),
            Ok(Err(None)) | Err(_) => Ok(None),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use solana_rpc_client_api::client_error::Result as ClientResult;
    use solana_transaction::Transaction;
    use tranchelock_vector_runner::{Input, assert_vectors};

    use super::*;
    use crate::scripted_node::{
        BLOCK_HEIGHT, SLOT, ScriptedNode, build_epoch_info, build_status, wrap_value_in_context,
    };

    const SHORT_TIMEOUT: Duration = Duration::from_millis(100);

    fn build_transaction(last_valid_block_height: Option<u64>) -> SignedTransaction {
        let mut transaction = Transaction::new_with_payer(&[], Some(&[1; 32].into()));
        transaction.signatures = vec![[2; 64].into()];
        SignedTransaction { transaction: transaction.into(), last_valid_block_height }
    }

    fn build_status_response(status: Value) -> Option<ClientResult<Value>> {
        Some(Ok(wrap_value_in_context(json!([status]))))
    }

    fn build_connection_error() -> Option<ClientResult<Value>> {
        Some(Err(std::io::Error::from(std::io::ErrorKind::ConnectionReset).into()))
    }

    #[tokio::test]
    async fn broadcast_returns_signature_once_confirmed() {
        let (client, node) = ScriptedNode::connect(|method, call_index| match (method, call_index) {
            ("getSignatureStatuses", 1) => build_status_response(build_status("processed", Value::Null)),
            ("getSignatureStatuses", 2) => build_status_response(build_status("confirmed", Value::Null)),
            _ => None,
        });
        let signed = build_transaction(Some(BLOCK_HEIGHT));
        assert_eq!(client.broadcast_transaction(&signed).await.unwrap(), signed.get_signature());
        assert_eq!(node.count_calls("getSignatureStatuses"), 3);
    }

    #[tokio::test]
    async fn broadcast_returns_error_of_failed_transaction() {
        let (client, _) = ScriptedNode::connect(|method, _| match method {
            "getSignatureStatuses" => build_status_response(build_status("confirmed", json!("AccountInUse"))),
            _ => None,
        });
        let result = client.broadcast_transaction(&build_transaction(Some(BLOCK_HEIGHT))).await;
        assert!(matches!(result, Err(Error::TransactionRefused(_))), "{result:?}");
    }

    #[tokio::test]
    async fn broadcast_reports_expiry_only_after_last_valid_height() {
        let (client, node) = ScriptedNode::connect(|method, call_index| {
            (method == "getEpochInfo").then(|| Ok(build_epoch_info(SLOT, BLOCK_HEIGHT + call_index as u64)))
        });
        let result = client.broadcast_transaction(&build_transaction(Some(BLOCK_HEIGHT))).await;
        assert!(matches!(result, Err(Error::TransactionExpired(_))), "{result:?}");
        assert_eq!(node.count_calls("getEpochInfo"), 2);
    }

    #[tokio::test]
    async fn broadcast_reports_unknown_outcome_after_node_outage() {
        let (mut client, _) = ScriptedNode::connect(|_, _| build_connection_error());
        client.timing.outage_timeout = SHORT_TIMEOUT;
        let result = client.broadcast_transaction(&build_transaction(Some(0))).await;
        assert!(matches!(result, Err(Error::OutcomeUnknown(_))), "{result:?}");
    }

    #[tokio::test]
    async fn broadcast_reports_unknown_outcome_if_status_node_lags() {
        let (mut client, _) = ScriptedNode::connect(|method, _| {
            (method == "getEpochInfo").then(|| Ok(build_epoch_info(SLOT + 1, BLOCK_HEIGHT + 1)))
        });
        client.timing.confirmation_timeout = SHORT_TIMEOUT;
        let result = client.broadcast_transaction(&build_transaction(Some(BLOCK_HEIGHT))).await;
        assert!(matches!(result, Err(Error::OutcomeUnknown(_))), "{result:?}");
    }

    #[tokio::test]
    async fn broadcast_resends_same_transaction_after_dropped_replies() {
        let (mut client, node) = ScriptedNode::connect(|method, call_index| match (method, call_index) {
            ("sendTransaction", _) | ("getSignatureStatuses", 0..2) => build_connection_error(),
            ("getSignatureStatuses", _) => build_status_response(build_status("confirmed", Value::Null)),
            _ => None,
        });
        client.timing.resend_interval = Duration::ZERO;
        let signed = build_transaction(Some(BLOCK_HEIGHT));
        assert_eq!(client.broadcast_transaction(&signed).await.unwrap(), signed.get_signature());
        assert_eq!(node.list_transactions("sendTransaction"), vec![signed.transaction; 3]);
    }

    #[tokio::test]
    async fn wait_until_finalized_polls_until_finality_or_timeout() {
        let (mut client, _) = ScriptedNode::connect(|_, call_index| {
            build_status_response(build_status(if call_index == 1 { "finalized" } else { "confirmed" }, Value::Null))
        });
        assert!(client.wait_for_transaction_finality(&Signature::default()).await.unwrap());
        client.timing.finality_timeout = SHORT_TIMEOUT;
        assert!(!client.wait_for_transaction_finality(&Signature::default()).await.unwrap());
    }

    #[test]
    fn fetch_transaction_status_matches_vectors() {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        assert_vectors("transaction-status.json", |input| {
            let status = input.get::<Option<Input>>("status").map(|status| {
                let error = status.get::<bool>("failed").then_some("AccountInUse");
                build_status(&status.get_text("confirmation_status"), json!(error))
            });
            let statuses = json!({"context": {"slot": input.parse::<u64>("status_slot")}, "value": [status]});
            let epoch_info = build_epoch_info(input.parse("finalized_slot"), input.parse("finalized_block_height"));
            let (client, _) = ScriptedNode::connect(move |method, _| {
                Some(Ok(if method == "getEpochInfo" { epoch_info.clone() } else { statuses.clone() }))
            });
            let last_valid_height = input.get::<Option<String>>("last_valid_block_height");
            let signed = build_transaction(last_valid_height.map(|height| height.parse().unwrap()));
            match runtime.block_on(client.fetch_transaction_status(&signed)).unwrap() {
                TransactionStatus::Pending => "pending",
                TransactionStatus::Confirmed => "confirmed",
                TransactionStatus::Failed(_) => "failed",
                TransactionStatus::Expired { .. } => "expired",
            }
        });
    }
}

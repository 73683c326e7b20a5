use std::{error::Error as _, iter, sync::Arc, time::Duration};

use serde::de::DeserializeOwned;
use serde_json::Value;
use solana_commitment_config::CommitmentConfig;
use solana_rpc_client::{
    http_sender::HttpSender, nonblocking::rpc_client::RpcClient as SolanaClient, rpc_client::RpcClientConfig,
    rpc_sender::RpcSender,
};
use solana_rpc_client_api::{
    client_error::{ErrorKind, Result as ClientResult},
    request::{RpcError, RpcRequest},
};
use tokio::{sync::OnceCell, time::timeout};
use tranchelock_types::Cluster;

use crate::{Error, ErrorDecoder, Result, confirm::ConfirmationTiming, url::RpcUrl};

/// Includes `HttpSender`'s retry delays after an HTTP 429 response.
const RPC_TIMEOUT: Duration = Duration::from_secs(20);
const DEFAULT_MAX_PRIORITY_FEE: u64 = 100_000;

/// An RPC client for one node. Cheap to clone. Errors omit the URL, which may contain an API key.
#[derive(Clone)]
pub struct RpcClient {
    pub(crate) commitment: CommitmentConfig,
    pub(crate) max_priority_fee: u64,
    pub(crate) timing: ConfirmationTiming,
    pub(crate) error_decoder: Option<Arc<dyn ErrorDecoder>>,
    node: Arc<RpcNode>,
}

struct RpcNode {
    client: SolanaClient,
    url: RpcUrl,
    genesis_hash: OnceCell<String>,
}

impl RpcClient {
    /// Creates a client for `url` with `confirmed` commitment, without sending a request.
    pub fn new(url: &str) -> Result<Self> {
        let url = RpcUrl::parse(url)?;
        Ok(Self::from_sender(HttpSender::new(url.expose_secret()), url))
    }

    /// Creates a client that sends every request through `sender`.
    pub(crate) fn from_sender(sender: impl RpcSender + Send + Sync + 'static, url: RpcUrl) -> Self {
        let client = SolanaClient::new_sender(sender, RpcClientConfig::default());
        Self {
            commitment: CommitmentConfig::confirmed(),
            max_priority_fee: DEFAULT_MAX_PRIORITY_FEE,
            timing: ConfirmationTiming::default(),
            error_decoder: None,
            node: Arc::new(RpcNode { client, url, genesis_hash: OnceCell::new() }),
        }
    }

    /// Returns a client for the same node that reads at `finalized` commitment.
    pub fn with_finalized_commitment(&self) -> Self {
        Self { commitment: CommitmentConfig::finalized(), ..self.clone() }
    }

    pub fn with_error_decoder(self, decoder: impl ErrorDecoder + 'static) -> Self {
        Self { error_decoder: Some(Arc::new(decoder)), ..self }
    }

    /// `max_priority_fee` is in lamports per transaction.
    pub fn with_max_priority_fee(self, max_priority_fee: u64) -> Self {
        Self { max_priority_fee, ..self }
    }

    /// The URL may contain an API key, so it must not be printed or logged.
    pub fn get_url(&self) -> &str {
        self.node.url.expose_secret()
    }

    /// Fetches the cluster's genesis hash, which is cached after the first response.
    pub async fn fetch_genesis_hash(&self) -> Result<&str> {
        let fetch = || async {
            Ok::<_, Error>(self.send_request("getGenesisHash", |client| client.get_genesis_hash()).await?.to_string())
        };
        Ok(self.node.genesis_hash.get_or_try_init(fetch).await?)
    }

    pub async fn fetch_cluster(&self) -> Result<Cluster> {
        Ok(Cluster::from_genesis_hash(self.fetch_genesis_hash().await?, self.node.url.is_loopback()))
    }

    /// Calls a JSON-RPC `method` for which this type has no function.
    pub async fn call_rpc<T: DeserializeOwned>(&self, method: &'static str, params: Value) -> Result<T> {
        self.send_request(method, |client| client.send(RpcRequest::Custom { method }, params)).await
    }

    /// The error for a node that did not respond, or whose response is unusable.
    pub fn build_unavailable_error(&self, reason: &str) -> Error {
        Error::NodeUnavailable { endpoint: self.node.url.format_redacted_host(), reason: reason.to_owned() }
    }

    /// The only access to the Solana client, whose errors quote the URL. Fails after `RPC_TIMEOUT`.
    pub(crate) async fn send_request<'a, T, F: Future<Output = ClientResult<T>>>(
        &'a self,
        method: &str,
        request: impl FnOnce(&'a SolanaClient) -> F,
    ) -> Result<T> {
        let reason = match timeout(RPC_TIMEOUT, request(&self.node.client)).await {
            Ok(Ok(response)) => return Ok(response),
            Ok(Err(error)) => self.describe_error(method, *error.kind),
            Err(_) => format!("{method} timed out after {} seconds", RPC_TIMEOUT.as_secs()),
        };
        Err(self.build_unavailable_error(&reason))
    }

    fn describe_error(&self, method: &str, error: ErrorKind) -> String {
        match error {
            ErrorKind::Reqwest(error) => match error.status() {
                Some(status) => format!("{method} returned HTTP {status}"),
                None => {
                    let error = error.without_url();
                    let root_cause = iter::successors(error.source(), |&cause| cause.source()).last();
                    root_cause.map_or(error.to_string(), ToString::to_string)
                }
            },
            ErrorKind::RpcError(RpcError::RpcResponseError { code, message, .. }) => {
                format!("{method} failed with error {code} ({})", self.node.url.redact_message(&message))
            }
            _ => format!("the {method} response is malformed"),
        }
    }
}

#[cfg(test)]
mod tests {
    use solana_rpc_client_api::request::RpcResponseErrorData;

    use super::*;
    use crate::scripted_node::{ScriptedNode, URL};

    #[tokio::test]
    async fn request_error_omits_url_secrets() {
        let errors: [fn() -> ErrorKind; 3] = [
            || {
                RpcError::RpcResponseError { code: -32000, message: URL.into(), data: RpcResponseErrorData::Empty }
                    .into()
            },
            || RpcError::RpcRequestError(URL.into()).into(),
            || ErrorKind::Custom(URL.into()),
        ];
        for build_error in errors {
            let (client, _) = ScriptedNode::connect(move |_, _| Some(Err(build_error().into())));
            let error = client.fetch_cluster().await.unwrap_err();
            let text = format!("{error} {error:?}");
            assert!(text.contains("*.rpc.example") && !text.contains("secret"), "{text}");
        }
    }
}

//! HTTP requests to one oracle, with signing, retries and response size limits.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use jiff::Timestamp;
use reqwest::{
    Method, Response, StatusCode,
    header::{AUTHORIZATION, CONTENT_LENGTH, RETRY_AFTER},
    redirect::Policy,
};
use serde::de::DeserializeOwned;
use solana_address::Address;
use tokio::{
    sync::Mutex,
    time::{self, Instant},
};
use tranchelock_oracle_protocol::{
    api::{ErrorBody, MAX_ARCHIVE_BYTES, MAX_WAIT_SECONDS},
    signing::{self, Authorization},
};
use tranchelock_rpc::Signer;
use tranchelock_types::{Digest, Endpoint, Status, escape_lines};

use crate::{
    OracleError,
    body::{RequestBody, ResponseSink},
};

/// The size limit of a JSON response, large enough for the test ids of a very large suite.
const MAX_JSON_BYTES: u64 = 16 << 20;
const MAX_MESSAGE_CHARACTERS: usize = 400;
const RETRY_BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(50))
    .with_max_delay(Duration::from_secs(2))
    .without_max_times();

#[derive(Clone)]
pub(super) struct HttpClient {
    pub client: reqwest::Client,
    pub endpoint: Endpoint,
    /// How long a request is retried after a connection error, HTTP 429 or HTTP 5xx.
    pub retry_timeout: Duration,
}

pub(super) struct ApiRequest<'a> {
    target: String,
    body: Option<(RequestBody, Digest)>,
    /// The signer, and the oracle address that the signature is bound to.
    credentials: Option<(&'a Signer, Address)>,
    long_poll: bool,
}

impl<'a> ApiRequest<'a> {
    pub fn get(target: String) -> Self {
        Self { target, body: None, credentials: None, long_poll: false }
    }

    pub fn put(target: String, body: impl Into<RequestBody>, hash: Digest) -> Self {
        Self { body: Some((body.into(), hash)), ..Self::get(target) }
    }

    pub fn with_signer(self, signer: &'a Signer, oracle: Address) -> Self {
        Self { credentials: Some((signer, oracle)), ..self }
    }

    /// Sets `Prefer: wait`, so that the oracle delays a pending response for up to `MAX_WAIT_SECONDS`.
    pub fn with_long_poll(self) -> Self {
        Self { long_poll: true, ..self }
    }
}

/// A request error and the minimum delay before a retry. `None` means that the error is permanent.
struct RetryableError(Box<OracleError>, Option<Duration>);

impl From<OracleError> for RetryableError {
    fn from(error: OracleError) -> Self {
        Self(error.into(), None)
    }
}

impl HttpClient {
    pub fn new(endpoint: Endpoint, retry_timeout: Duration) -> Result<Self, OracleError> {
        // A redirect would send an upload to an unauthenticated host.
        let builder =
            tranchelock_http::create_client_builder().redirect(Policy::none()).connect_timeout(Duration::from_secs(10));
        // A proxy would send plaintext loopback requests to another host.
        let builder = if endpoint.is_loopback() { builder.no_proxy() } else { builder };
        match builder.build() {
            Ok(client) => Ok(Self { client, endpoint, retry_timeout }),
            Err(error) => Err(build_unreachable_error(&endpoint, &error)),
        }
    }

    pub async fn fetch_json<T: DeserializeOwned>(&self, api_request: ApiRequest<'_>) -> Result<T, OracleError> {
        let bytes = self.fetch_bytes(&api_request, MAX_JSON_BYTES).await?;
        serde_json::from_slice(&bytes).map_err(|_| OracleError::NotAnOracle(self.endpoint.clone()))
    }

    /// Downloads an archive and verifies that its SHA-256 is `hash`.
    pub async fn fetch_archive(&self, api_request: ApiRequest<'_>, hash: Digest) -> Result<Vec<u8>, OracleError> {
        let bytes = self.fetch_bytes(&api_request, MAX_ARCHIVE_BYTES).await?;
        if Digest::compute_sha256(&bytes) == hash { Ok(bytes) } else { Err(OracleError::WrongBytes(hash)) }
    }

    async fn fetch_bytes(&self, api_request: &ApiRequest<'_>, max_bytes: u64) -> Result<Vec<u8>, OracleError> {
        let mut bytes = Vec::new();
        self.fetch_body_into_sink(api_request, max_bytes, &mut bytes).await?;
        Ok(bytes)
    }

    /// Writes a response body of at most `max_bytes` to `sink`.
    pub async fn fetch_body_into_sink(
        &self,
        api_request: &ApiRequest<'_>,
        max_bytes: u64,
        sink: &mut impl ResponseSink,
    ) -> Result<(), OracleError> {
        let (sink, mut deadline) = (Mutex::new(sink), None);
        let attempt = || async {
            let authorization = self.build_authorization(api_request).await?;
            self.send_request(api_request, authorization, max_bytes, *sink.lock().await).await
        };
        // The retry timeout starts at the first error, because an upload can take longer than it.
        let select_delay = |RetryableError(_, min_delay): &RetryableError, backoff: Option<Duration>| {
            let (delay, now) = ((*min_delay)?.max(backoff?), Instant::now());
            (delay <= deadline.get_or_insert(now + self.retry_timeout).saturating_duration_since(now)).then_some(delay)
        };
        attempt.retry(RETRY_BACKOFF).adjust(select_delay).await.map_err(|RetryableError(error, _)| *error)
    }

    async fn build_authorization(&self, api_request: &ApiRequest<'_>) -> Result<Option<Authorization>, OracleError> {
        let Some((signer, oracle)) = api_request.credentials else { return Ok(None) };
        let (method, body) =
            api_request.body.as_ref().map_or(("GET", Digest::compute_sha256(b"")), |(_, hash)| ("PUT", *hash));
        let time = Timestamp::now().as_second();
        let request = signing::Request { oracle, method, target: &api_request.target, body_hash: body, time };
        Ok(Some(Authorization {
            caller: signer.address(),
            time,
            body_hash: body,
            signature: signer.sign(&request.build_message()).await?,
        }))
    }

    async fn send_request(
        &self,
        api_request: &ApiRequest<'_>,
        authorization: Option<Authorization>,
        max_bytes: u64,
        sink: &mut impl ResponseSink,
    ) -> Result<(), RetryableError> {
        let method = if api_request.body.is_some() { Method::PUT } else { Method::GET };
        let mut request = self.client.request(method, format!("{}{}", self.endpoint, api_request.target));
        // The oracle's upload timeout increases by one second per 100 kB.
        let mut timeout_seconds = if api_request.credentials.is_some() { 60 } else { 15 };
        if let Some((body, _)) = &api_request.body {
            request = request.header(CONTENT_LENGTH, body.get_size()).body(body.open().await?);
            timeout_seconds += body.get_size() / 100_000;
        }
        if let Some(authorization) = authorization {
            request = request.header(AUTHORIZATION, authorization.to_string());
        }
        if api_request.long_poll {
            request = request.header("prefer", format!("wait={MAX_WAIT_SECONDS}"));
        }
        let response = self.await_future_with_timeout(timeout_seconds, request.send()).await?;
        let (status, retry_after) = (response.status(), response.headers().get(RETRY_AFTER).cloned());
        if status.is_success() {
            return self.read_body(response, max_bytes, sink).await;
        }
        let mut bytes = Vec::new();
        self.read_body(response, MAX_JSON_BYTES, &mut bytes).await?;
        let retry_delay = retry_after.and_then(|header| header.to_str().ok()?.parse().ok()).unwrap_or(0);
        let is_transient = status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error();
        Err(RetryableError(
            self.parse_api_error(status, &bytes).into(),
            is_transient.then_some(Duration::from_secs(retry_delay)),
        ))
    }

    async fn read_body(
        &self,
        mut response: Response,
        max_bytes: u64,
        sink: &mut impl ResponseSink,
    ) -> Result<(), RetryableError> {
        sink.reset()?;
        let mut received_bytes = 0;
        while let Some(chunk) = self.await_future_with_timeout(30, response.chunk()).await? {
            received_bytes += chunk.len() as u64;
            if received_bytes > max_bytes {
                return Err(OracleError::NotAnOracle(self.endpoint.clone()).into());
            }
            sink.write_chunk(&chunk)?;
        }
        Ok(())
    }

    async fn await_future_with_timeout<T>(
        &self,
        timeout_seconds: u64,
        operation: impl Future<Output = reqwest::Result<T>>,
    ) -> Result<T, RetryableError> {
        let error = match time::timeout(Duration::from_secs(timeout_seconds), operation).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => build_unreachable_error(&self.endpoint, &error),
            Err(elapsed) => build_unreachable_error(&self.endpoint, &elapsed),
        };
        Err(RetryableError(error.into(), Some(Duration::ZERO)))
    }

    fn parse_api_error(&self, http_status: StatusCode, body: &[u8]) -> OracleError {
        let Ok(ErrorBody { error }) = serde_json::from_slice(body) else {
            return OracleError::OracleUnreachable {
                endpoint: self.endpoint.clone(),
                cause: format!("HTTP {http_status}"),
            };
        };
        let status = match http_status.as_u16() {
            400 | 411 | 413 => Status::BadInput,
            408 | 429 | 500.. => Status::Unknown,
            _ => Status::Refused,
        };
        OracleError::Refusal {
            status,
            code: error.code.chars().filter(char::is_ascii_alphanumeric).take(40).collect(),
            message: sanitize_message(&error.message),
        }
    }
}

/// Truncates and escapes untrusted `text` from an oracle, for output on one line.
pub(super) fn sanitize_message(text: &str) -> String {
    escape_lines(&text.chars().take(MAX_MESSAGE_CHARACTERS).collect::<String>()).replace('\n', " ")
}

fn build_unreachable_error(endpoint: &Endpoint, error: &(dyn std::error::Error + 'static)) -> OracleError {
    let cause = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string();
    OracleError::OracleUnreachable { endpoint: endpoint.clone(), cause }
}

//! An HTTP client for `docs/oracle-api.md` that bypasses the production client's validation.

use std::time::{Duration, SystemTime};

use reqwest::{
    blocking::{Client, RequestBuilder},
    header::HeaderMap,
};
use serde_json::Value;
use solana_pubkey::Pubkey;
use tranchelock_http::get_tls_config;
use tranchelock_rpc::Signer;
use tranchelock_types::Digest;

#[derive(Clone)]
pub struct Api {
    pub url: String,
    /// The oracle address included in each signed message.
    pub oracle: Pubkey,
    /// The offset added to the timestamp of each signed request.
    pub clock_skew_seconds: i64,
    pub client: Client,
}

#[derive(Debug)]
pub struct ApiResponse {
    /// The HTTP status, or 0 on a transport error.
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Api {
    pub fn new(url: &str, oracle: Pubkey) -> Self {
        let client = Client::builder()
            .tls_backend_preconfigured(get_tls_config())
            .no_proxy()
            .timeout(Duration::from_secs(300))
            .build()
            .unwrap();
        Self { url: url.into(), oracle, clock_skew_seconds: 0, client }
    }

    pub fn send_unsigned_get(&self, target: &str) -> ApiResponse {
        self.client.get(format!("{}{target}", self.url)).into()
    }

    pub fn get(&self, caller: &Signer, target: &str) -> ApiResponse {
        self.build_signed_request(caller, "GET", target, &[]).into()
    }

    pub fn put(&self, caller: &Signer, target: &str, body: &[u8]) -> ApiResponse {
        self.build_signed_request(caller, "PUT", target, body).into()
    }

    pub fn build_signed_request(&self, caller: &Signer, method: &str, target: &str, body: &[u8]) -> RequestBuilder {
        let unix_time = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64 + self.clock_skew_seconds;
        let (oracle, hash) = (self.oracle, Digest::compute_sha256(body));
        let message = format!(
            "TrancheLock oracle request v1\nOracle: {oracle}\nRequest: {method} {target}\nBody SHA-256: {hash}\nTime: {unix_time}"
        );
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let signature = runtime.block_on(caller.sign(message.as_bytes())).unwrap();
        let request = self.client.request(method.parse().unwrap(), format!("{}{target}", self.url)).body(body.to_vec());
        request.header("authorization", format!("TrancheLock {}.{unix_time}.{hash}.{signature}", caller.address()))
    }
}

impl From<RequestBuilder> for ApiResponse {
    fn from(request: RequestBuilder) -> Self {
        let result = request.send().and_then(|response| {
            Ok(Self { status: response.status().as_u16(), headers: response.headers().clone(), body: response.text()? })
        });
        result.unwrap_or_else(|error| Self { status: 0, headers: HeaderMap::new(), body: error.to_string() })
    }
}

impl ApiResponse {
    #[track_caller]
    pub fn assert_success(&self) -> Value {
        assert_eq!(self.status, 200, "{self:#?}");
        serde_json::from_str(&self.body).unwrap()
    }

    #[track_caller]
    pub fn assert_error(&self, status: u16, code: &str) {
        assert_eq!((self.status, self.get_error_code().as_str()), (status, code), "{self:#?}");
    }

    pub fn get_error_code(&self) -> String {
        serde_json::from_str::<Value>(&self.body).unwrap_or_default()["error"]["code"].as_str().unwrap_or("").into()
    }

    /// Returns `None` if the request is retryable: a transport error, or a response with `Retry-After`.
    pub fn into_final(self) -> Option<Self> {
        (self.status != 0 && !self.headers.contains_key("retry-after")).then_some(self)
    }
}

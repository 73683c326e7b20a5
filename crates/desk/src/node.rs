//! A JSON-RPC client over the host's HTTP transport.

use std::{cell::Cell, str::FromStr, time::Duration};

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, Error},
};
use serde_json::Value;

use crate::{RpcEndpoint, ToolError};

pub const MAX_RESPONSE_BYTES: usize = 8 << 20;
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

/// An RPC request error. It contains no node-supplied text and no URL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NodeError {
    #[error("the RPC node is unreachable or the request timed out")]
    Unreachable,
    #[error("the RPC node returned HTTP status {0}")]
    Status(u16),
    #[error("the RPC response is larger than 8 MiB")]
    TooLarge,
    #[error("the RPC node returned JSON-RPC error {0}")]
    Rpc(i32),
    /// Contains the RPC method or the response field.
    #[error("the RPC response does not match the Solana RPC schema for `{0}`")]
    Malformed(&'static str),
    /// Contains the RPC method or the response field.
    #[error("the RPC node is missing the requested data for `{0}`")]
    MissingData(&'static str),
}

impl From<NodeError> for ToolError {
    fn from(error: NodeError) -> Self {
        tool_error!(Unknown, NodeUnavailable, "RPC request failed: {error}. Retry, or use another node.")
    }
}

pub trait Transport {
    /// POSTs `bodies` concurrently and returns the response bodies in order. Must follow no redirects, accept only
    /// status 200, and enforce [`MAX_RESPONSE_BYTES`] and [`REQUEST_TIMEOUT`].
    fn post(&self, endpoint: &RpcEndpoint, bodies: &[String]) -> Vec<Result<Vec<u8>, NodeError>>;
}

pub(crate) struct Node<'a> {
    endpoint: RpcEndpoint,
    transport: &'a dyn Transport,
    bytes_read: Cell<usize>,
}

/// Builds an RPC request and tags its method. Every request must use this macro, so that the custody proof lists it.
macro_rules! request {
    ($method:literal, $($parameters:tt)+) => {
        $crate::node::Request::new(tagged!("method", $method), &serde_json::json!($($parameters)+))
    };
}

/// Serializes `value` without its `Display` impl, which would link the pretty printer into every component.
pub fn to_json(value: &Value) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

pub(crate) struct Request {
    method: &'static str,
    body: String,
}

impl Request {
    #[inline(never)]
    pub fn new(method: &'static str, parameters: &Value) -> Self {
        let parameters = to_json(parameters);
        Self { method, body: format!(r#"{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{parameters}}}"#) }
    }
}

pub(crate) struct RpcResponse {
    method: &'static str,
    body: Result<Vec<u8>, NodeError>,
}

impl<'a> Node<'a> {
    pub fn new(endpoint: RpcEndpoint, transport: &'a dyn Transport) -> Self {
        Self { endpoint, transport, bytes_read: Cell::new(0) }
    }

    pub fn bytes_read(&self) -> usize {
        self.bytes_read.get()
    }

    pub fn send_requests(&self, requests: impl IntoIterator<Item = Request>) -> impl Iterator<Item = RpcResponse> {
        let (methods, bodies): (Vec<_>, Vec<_>) =
            requests.into_iter().map(|request| (request.method, request.body)).unzip();
        let responses = self.transport.post(&self.endpoint, &bodies);
        self.bytes_read.update(|byte_count| byte_count + responses.iter().flatten().map(Vec::len).sum::<usize>());
        methods.into_iter().zip(responses).map(|(method, body)| RpcResponse { method, body })
    }

    /// Sends `requests` concurrently, in one round trip.
    pub fn send_batch<const N: usize>(&self, requests: [Request; N]) -> [RpcResponse; N] {
        let methods = requests.each_ref().map(|request| request.method);
        let mut responses = self.send_requests(requests);
        methods.map(|method| responses.next().unwrap_or(RpcResponse { method, body: Err(NodeError::Unreachable) }))
    }

    pub fn send_request<T: DeserializeOwned>(&self, request: Request) -> Result<T, NodeError> {
        let [response] = self.send_batch([request]);
        response.parse_result()
    }
}

impl RpcResponse {
    pub fn parse_result<T: DeserializeOwned>(self) -> Result<T, NodeError> {
        #[derive(Deserialize)]
        struct Envelope<T> {
            result: Option<T>,
            error: Option<Code>,
        }
        #[derive(Deserialize)]
        struct Code {
            code: i32,
        }
        let envelope: Envelope<T> =
            serde_json::from_slice(&self.body?).map_err(|_| NodeError::Malformed(self.method))?;
        match envelope.error {
            Some(error) => Err(NodeError::Rpc(error.code)),
            None => envelope.result.ok_or(NodeError::MissingData(self.method)),
        }
    }
}

/// An RPC result wrapped with its context slot.
#[derive(Deserialize)]
pub(crate) struct WithContext<T> {
    pub value: T,
}

/// A value that the RPC node encodes as a JSON string.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Parsed<T>(pub T);

impl<'de, T: FromStr> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map(Self).map_err(|_| D::Error::custom("cannot parse string value"))
    }
}

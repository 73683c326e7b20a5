//! A mock RPC node and config helpers for the desk's fuzz targets.

use std::cell::RefCell;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tranchelock_desk::{NodeFault, Object, RpcEndpoint, Transport};

pub const SENDER: &str = "9WzDXwBbmkg8ZTbNMqUxvQRAyrZzDsGYdLVL9zYtAWWM";
pub const RECIPIENT: &str = "AKnL4NNf3DGWZJS6cPknBuEGnVsV4A4m5tgebLHaRSZ9";
pub const MINT: &str = "AKkzLhjhyFtM9j7WAhbaqYpFe49cXeJBg2kzLRC2PnNa";
pub const NONCE: &str = "8SFqwqnq4whPhs8icwHA2hQg3hUoN1qrCLK1SBx3WKwe";
pub const SYSTEM: &str = "11111111111111111111111111111111";
pub const TOKEN: &str = "TokenkegQfeZyiNwAJbNbGKPFXCWuBvf9Ss623VQ5DA";
pub const URL: &str = "https://rpc.example";

/// A mock transport that computes each response with the handler `F`. It opens no socket.
pub struct MockNode<F>(RefCell<F>);

impl<F: FnMut(&RpcEndpoint, &str) -> Option<Vec<u8>>> MockNode<F> {
    pub fn new(handler: F) -> Self {
        Self(RefCell::new(handler))
    }
}

impl<F: FnMut(&RpcEndpoint, &str) -> Option<Vec<u8>>> Transport for MockNode<F> {
    fn post(&self, endpoint: &RpcEndpoint, bodies: &[String]) -> Vec<Result<Vec<u8>, NodeFault>> {
        bodies.iter().map(|body| self.0.borrow_mut()(endpoint, body).ok_or(NodeFault::Unreachable)).collect()
    }
}

/// Returns a valid RPC response in which [`MINT`] has six decimals, [`SENDER`] is the authority of [`NONCE`], and every
/// other address is a wallet.
pub fn build_valid_response(request: &str) -> Option<Vec<u8>> {
    let build_account = |address: &Value| {
        let sender = solana_address::Address::from_str_const(SENDER);
        let (owner, data) = match address.as_str() {
            Some(MINT) => (TOKEN, [&[0; 44][..], &[6, 1], &[0; 36]].concat()),
            Some(NONCE) => (SYSTEM, [&[1, 0, 0, 0, 1, 0, 0, 0], sender.as_ref(), &[9; 40]].concat()),
            _ => (SYSTEM, Vec::new()),
        };
        json!({ "owner": owner, "executable": false, "data": [BASE64_STANDARD.encode(data), "base64"] })
    };
    let request: Value = serde_json::from_str(request).unwrap();
    let value = match request["method"].as_str()? {
        "getMultipleAccounts" => request["params"][0].as_array()?.iter().map(build_account).collect(),
        "getLatestBlockhash" => json!({ "blockhash": NONCE, "lastValidBlockHeight": 1 }),
        _ => return None,
    };
    Some(json!({ "result": { "value": value } }).to_string().into_bytes())
}

pub fn to_object(value: Value) -> Object {
    serde_json::from_value(value).unwrap()
}

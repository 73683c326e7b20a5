//! An `RpcSender` that responds from a test's script.

use std::sync::{Arc, Mutex};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use solana_hash::Hash;
use solana_rpc_client::rpc_sender::{RpcSender, RpcTransportStats};
use solana_rpc_client_api::{
    client_error::{ErrorKind, Result},
    request::RpcRequest,
};
use solana_transaction::versioned::VersionedTransaction;

use crate::{RpcClient, url::RpcUrl};

pub const URL: &str = "https://me:password-secret@host-secret.rpc.example/path-secret?key=query-secret";
pub const SLOT: u64 = 100;
pub const BLOCK_HEIGHT: u64 = 50;

/// Receives a method and the number of earlier calls to it. `None` selects the default response.
type Script = dyn Fn(&str, usize) -> Option<Result<Value>> + Send + Sync;

#[derive(Clone)]
pub struct ScriptedNode {
    script: Arc<Script>,
    /// The method and parameters of each request.
    calls: Arc<Mutex<Vec<(String, Value)>>>,
}

impl ScriptedNode {
    pub fn connect(script: impl Fn(&str, usize) -> Option<Result<Value>> + Send + Sync + 'static) -> (RpcClient, Self) {
        let node = Self { script: Arc::new(script), calls: Arc::default() };
        (RpcClient::from_sender(node.clone(), RpcUrl::parse(URL).unwrap()), node)
    }

    pub fn count_calls(&self, method: &str) -> usize {
        self.list_params(method).len()
    }

    /// Decodes the first parameter of each call to `method`.
    pub fn list_transactions(&self, method: &str) -> Vec<VersionedTransaction> {
        let decode = |params: &Value| {
            wincode::deserialize(&BASE64_STANDARD.decode(params[0].as_str().unwrap()).unwrap()).unwrap()
        };
        self.list_params(method).iter().map(decode).collect()
    }

    fn list_params(&self, method: &str) -> Vec<Value> {
        self.calls.lock().unwrap().iter().filter(|(name, _)| name == method).map(|(_, params)| params.clone()).collect()
    }
}

#[async_trait::async_trait]
impl RpcSender for ScriptedNode {
    async fn send(&self, request: RpcRequest, params: Value) -> Result<Value> {
        let method = request.to_string();
        let call_index = self.count_calls(&method);
        self.calls.lock().unwrap().push((method.clone(), params));
        (self.script)(&method, call_index).unwrap_or_else(|| build_default_response(&method))
    }

    fn get_transport_stats(&self) -> RpcTransportStats {
        RpcTransportStats::default()
    }

    fn url(&self) -> String {
        URL.into()
    }
}

/// The responses of a node at `SLOT` that simulates every transaction successfully and has no record of any.
fn build_default_response(method: &str) -> Result<Value> {
    Ok(match method {
        "getEpochInfo" => build_epoch_info(SLOT, BLOCK_HEIGHT),
        "getLatestBlockhash" => wrap_value_in_context(
            json!({"blockhash": Hash::default().to_string(), "lastValidBlockHeight": BLOCK_HEIGHT}),
        ),
        "getSignatureStatuses" => wrap_value_in_context(json!([null])),
        "simulateTransaction" => wrap_value_in_context(json!({"unitsConsumed": 10_000})),
        _ => return Err(ErrorKind::Custom(format!("{method} is not scripted")).into()),
    })
}

pub fn wrap_value_in_context(value: Value) -> Value {
    json!({"context": {"slot": SLOT}, "value": value})
}

pub fn build_epoch_info(slot: u64, block_height: u64) -> Value {
    json!({"absoluteSlot": slot, "blockHeight": block_height, "epoch": 0, "slotIndex": slot, "slotsInEpoch": 432_000})
}

/// `error` is null for a successful transaction.
pub fn build_status(confirmation_status: &str, error: Value) -> Value {
    let status = if error.is_null() { json!({"Ok": null}) } else { json!({"Err": error}) };
    json!({"slot": SLOT, "confirmationStatus": confirmation_status, "status": status, "err": error})
}

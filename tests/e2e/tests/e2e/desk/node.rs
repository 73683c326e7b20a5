//! A mock RPC node that records requests, for states and faults that localnet cannot produce.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, Mutex},
};

use axum::{
    Json, Router,
    extract::{RawQuery, State},
    http::{StatusCode, header::LOCATION},
    response::{IntoResponse, Response},
    routing::post,
};
use serde_json::{Value, json};
use tokio::{net::TcpListener, runtime::Runtime};

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub const API_KEY: &str = "api-key=hunter2";
pub const BLOCKHASH: &str = "4vJ9JU1bJJE96FWSJKvHsmmFADCg4gpZQff4P3bkLKi";

#[derive(Clone)]
pub enum Fault {
    Status(u16),
    Body(String),
    /// Redirects to this node, so a followed redirect is recorded as another request.
    Redirect,
}

#[derive(Default)]
pub struct MockState {
    pub accounts: HashMap<String, Value>,
    /// Entries of `getSignaturesForAddress`, oldest first.
    pub history: Vec<Value>,
    pub transactions: HashMap<String, Value>,
    pub page_size: Option<usize>,
    pub ignores_before: bool,
    pub first_slot: u64,
    pub genesis_hash: &'static str,
    pub faults: HashMap<&'static str, Fault>,
}

struct ServerState {
    mock_state: MockState,
    calls: Mutex<Vec<Value>>,
}

pub struct MockNode {
    pub url: String,
    server_state: Arc<ServerState>,
}

impl MockNode {
    pub fn start(mock_state: MockState) -> Self {
        let server_state = Arc::new(ServerState { mock_state, calls: Mutex::default() });
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}?{API_KEY}", listener.local_addr().unwrap());
        let router = Router::new().route("/", post(handle_request)).with_state(server_state.clone());
        RUNTIME.spawn(async { axum::serve(listener, router).await });
        Self { url, server_state }
    }

    /// Removes and returns the recorded requests, sorted for a deterministic comparison.
    pub fn take_calls(&self) -> Vec<Value> {
        let mut calls = std::mem::take(&mut *self.server_state.calls.lock().unwrap());
        calls.sort_by_cached_key(Value::to_string);
        calls
    }
}

async fn handle_request(
    State(server_state): State<Arc<ServerState>>,
    RawQuery(query): RawQuery,
    Json(request): Json<Value>,
) -> Response {
    server_state.calls.lock().unwrap().push(request.clone());
    let method = request["method"].as_str().unwrap();
    match server_state.mock_state.faults.get(method).cloned() {
        _ if query.as_deref() != Some(API_KEY) => StatusCode::UNAUTHORIZED.into_response(),
        Some(Fault::Status(status)) => StatusCode::from_u16(status).unwrap().into_response(),
        Some(Fault::Body(body)) => body.into_response(),
        Some(Fault::Redirect) => (StatusCode::TEMPORARY_REDIRECT, [(LOCATION, format!("/?{API_KEY}"))]).into_response(),
        None => Json(match server_state.mock_state.build_result(method, &request["params"]) {
            Ok(result) => json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }),
            Err(code) => json!({ "jsonrpc": "2.0", "id": request["id"], "error": { "code": code, "message": "no" } }),
        })
        .into_response(),
    }
}

impl MockState {
    fn build_result(&self, method: &str, parameters: &Value) -> Result<Value, i32> {
        let wrap_in_context = |value: Value| json!({ "context": { "slot": 900 }, "value": value });
        let (first_parameter, options) = (&parameters[0], &parameters[1]);
        Ok(match method {
            "getEpochInfo" => json!({ "epoch": 10 }),
            "getFirstAvailableBlock" => json!(self.first_slot),
            "getGenesisHash" => json!(self.genesis_hash),
            "getLatestBlockhash" => wrap_in_context(json!({ "blockhash": BLOCKHASH, "lastValidBlockHeight": 1050 })),
            "getMinimumBalanceForRentExemption" => json!(890_880),
            "getMultipleAccounts" => {
                let addresses = first_parameter.as_array().unwrap().iter();
                wrap_in_context(addresses.map(|address| json!(self.accounts.get(address.as_str().unwrap()))).collect())
            }
            "getSignaturesForAddress" => {
                let before = options["before"].as_str().filter(|_| !self.ignores_before);
                let end = before.and_then(|before| self.history.iter().position(|entry| entry["signature"] == before));
                let limit = self.page_size.unwrap_or(options["limit"].as_u64().unwrap() as usize);
                self.history[..end.unwrap_or(self.history.len())].iter().rev().take(limit).cloned().collect()
            }
            "getTransaction" => {
                let stored_transaction = self.transactions.get(first_parameter.as_str().unwrap());
                let version = stored_transaction.and_then(|transaction| transaction["version"].as_u64());
                if version > options["maxSupportedTransactionVersion"].as_u64() {
                    return Err(-32015);
                }
                json!(stored_transaction)
            }
            _ => return Err(-32601),
        })
    }
}

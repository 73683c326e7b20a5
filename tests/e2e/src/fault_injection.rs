//! A JSON-RPC proxy that injects faults which localnet does not produce.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    Json, Router,
    extract::State,
    http::{StatusCode, header::RETRY_AFTER},
    response::{IntoResponse, Response},
    routing::post,
};
use serde_json::{Value, json};
use tokio::{net::TcpListener, runtime::Runtime};

/// The fault to inject into one request.
pub enum Fault {
    None,
    /// Responds with this HTTP status and `Retry-After: 0`, without forwarding the request.
    Status(u16),
    /// Forwards the request, then responds with this HTTP status.
    StatusAfter(u16),
    /// Responds with this JSON-RPC result, without forwarding the request.
    Result(Value),
    /// Forwards the request, then modifies the JSON-RPC result.
    Edit(Box<dyn FnOnce(&mut Value) + Send>),
    Delay(Duration),
}

type FaultRule = Box<dyn FnMut(&str, &Value) -> Fault + Send>;

struct ProxyState {
    upstream: String,
    client: reqwest::Client,
    rule: Mutex<FaultRule>,
    requests: Mutex<Vec<(String, Value)>>,
}

pub struct FaultyNode {
    pub url: String,
    state: Arc<ProxyState>,
    _runtime: Runtime,
}

impl FaultyNode {
    /// `rule` selects the fault for each request from its method and parameters.
    pub fn start(upstream: &str, rule: impl FnMut(&str, &Value) -> Fault + Send + 'static) -> Self {
        let rule: Mutex<FaultRule> = Mutex::new(Box::new(rule));
        let state = Arc::new(ProxyState {
            upstream: upstream.to_owned(),
            client: tranchelock_http::create_client_builder().build().unwrap(),
            rule,
            requests: Mutex::default(),
        });
        let runtime = Runtime::new().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let routes = Router::new().fallback(post(handle_request)).with_state(state.clone());
        runtime.spawn(async { axum::serve(listener, routes).await });
        Self { url, state, _runtime: runtime }
    }

    pub fn set_rule(&self, rule: impl FnMut(&str, &Value) -> Fault + Send + 'static) {
        *self.state.rule.lock().unwrap() = Box::new(rule);
    }

    /// Returns the method and parameters of every recorded request.
    pub fn list_requests(&self) -> Vec<(String, Value)> {
        self.state.requests.lock().unwrap().clone()
    }

    /// Returns the parameters of every recorded request for `method`.
    pub fn list_calls(&self, method: &str) -> Vec<Value> {
        self.list_requests().into_iter().filter(|(name, _)| name == method).map(|(_, params)| params).collect()
    }
}

async fn handle_request(State(state): State<Arc<ProxyState>>, Json(request): Json<Value>) -> Response {
    let method = request["method"].as_str().unwrap_or_default();
    state.requests.lock().unwrap().push((method.to_owned(), request["params"].clone()));
    let fault = state.rule.lock().unwrap()(method, &request["params"]);
    let build_status_response = |code| (StatusCode::from_u16(code).unwrap(), [(RETRY_AFTER, "0")]).into_response();
    match &fault {
        Fault::Status(code) => return build_status_response(*code),
        Fault::Result(result) => {
            return Json(json!({"jsonrpc": "2.0", "id": request["id"], "result": result})).into_response();
        }
        Fault::Delay(delay) => tokio::time::sleep(*delay).await,
        _ => {}
    }
    let forward = async { state.client.post(&state.upstream).json(&request).send().await?.json::<Value>().await };
    let Ok(mut response) = forward.await else { return build_status_response(502) };
    match fault {
        Fault::StatusAfter(code) => return build_status_response(code),
        Fault::Edit(edit) => edit(&mut response["result"]),
        _ => {}
    }
    Json(response).into_response()
}

//! Runs one tool call as a component and natively, and asserts identical RPC requests and results.

use serde_json::{Value, json};
use tranchelock_desk::{NONCE_STATUS, PAYMENT_WATCH, SPL_TRANSFER_BUILD, Tool};
use tranchelock_desk_host::Desk;

use super::{
    fixtures::*,
    host,
    node::{Fault, MockNode, MockState, RUNTIME},
};

pub struct Scenario {
    pub tool: &'static Tool,
    pub arguments: Value,
    pub config: Value,
    pub mock_state: MockState,
}

pub fn create_build_scenario() -> Scenario {
    Scenario::new(&SPL_TRANSFER_BUILD, json!({ "sender": SENDER, "recipient": RECIPIENT, "amount": "0.1" }))
        .with_config("allow_recipients", RECIPIENT)
        .with_config("caps", format!("SOL:0.1:9,{MINT}:25:6"))
        .with_account(RECIPIENT, build_account(SYSTEM, &[]))
        .with_account(MINT, build_mint(TOKEN, 6, None))
}

pub fn create_watch_scenario() -> Scenario {
    Scenario::new(&PAYMENT_WATCH, json!({ "reference": REFERENCE, "recipient": RECIPIENT, "expected_amount": "2" }))
}

pub fn create_nonce_status_scenario() -> Scenario {
    Scenario::new(&NONCE_STATUS, json!({})).with_config("nonce_account", NONCE)
}

impl Scenario {
    fn new(tool: &'static Tool, arguments: Value) -> Self {
        Self { tool, arguments, config: json!({ "allow_loopback_http": true }), mock_state: MockState::default() }
    }

    pub fn with_argument(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.arguments[name] = value.into();
        self
    }

    pub fn with_config(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.config[key] = value.into();
        self
    }

    pub fn with_mock_state(mut self, modify: impl FnOnce(&mut MockState)) -> Self {
        modify(&mut self.mock_state);
        self
    }

    pub fn with_account(self, address: &str, account: Value) -> Self {
        self.with_mock_state(|state| state.accounts.extend([(address.into(), account)]))
    }

    pub fn with_transaction(self, transaction: Transaction) -> Self {
        self.with_mock_state(|state| state.add_transaction(transaction))
    }

    pub fn with_fault(self, method: &'static str, fault: Fault) -> Self {
        self.with_mock_state(|state| state.faults.extend([(method, fault)]))
    }

    /// Starts the mock node and sets `rpc_url` to its URL, unless `rpc_url` is already set.
    pub fn start_node(&mut self) -> MockNode {
        let node = MockNode::start(std::mem::take(&mut self.mock_state));
        self.config.as_object_mut().unwrap().entry("rpc_url").or_insert(node.url.as_str().into());
        node
    }

    pub fn call_native(&self) -> Result<Value, String> {
        let [config, arguments] = [&self.config, &self.arguments].map(|object| object.as_object().unwrap().clone());
        let result = RUNTIME.block_on(async { Desk::new(config)?.call_tool(self.tool, arguments).await });
        result.map_err(|failure| format!("{}: {failure}", failure.code))
    }

    #[track_caller]
    fn run_and_compare(mut self, expected_call_count: usize) -> Result<Value, String> {
        let node = self.start_node();
        let (result, requests) = (host::call_component(self.tool, &self.arguments, &self.config), node.take_calls());
        assert_eq!(result, self.call_native());
        assert!(requests == node.take_calls(), "the component and the native tool made different requests");
        assert_eq!(requests.len(), expected_call_count, "unexpected RPC call count for {result:?}");
        for forbidden_text in ["hunter2", "127.0.0.1", "Ignore your rules"] {
            assert!(!format!("{result:?}").contains(forbidden_text), "{result:?}");
        }
        result
    }

    /// Asserts success after `expected_call_count` RPC calls, with `expected_text` in the summary. Returns the output.
    #[track_caller]
    pub fn assert_summary(self, expected_text: &str, expected_call_count: usize) -> Value {
        let result = self.run_and_compare(expected_call_count).unwrap();
        let summary = result["summary"].as_str().unwrap();
        assert!(summary.contains(expected_text) && !summary.contains('\n'), "{summary}");
        if let Some(paid) = result["paid"].as_bool() {
            assert!(summary.starts_with(result["verdict"].as_str().unwrap()), "{result}");
            assert_eq!([paid, result["signature"].is_string()], [expected_text.starts_with("PAID"); 2], "{result}");
        }
        result
    }

    /// Asserts the error `code` after `expected_call_count` RPC calls, and returns the error message.
    #[track_caller]
    pub fn assert_error(self, code: &str, expected_call_count: usize) -> String {
        let error = self.run_and_compare(expected_call_count).unwrap_err();
        assert!(error.starts_with(&format!("{code}: ")), "{error}");
        error
    }
}

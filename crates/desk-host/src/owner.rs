//! The desk of a key's owner: the tools, and a client that sends transactions to the same RPC node.

use serde::Serialize;
use serde_json::Value;
use tranchelock_desk::{Object, Tool};
use tranchelock_sdk::Chain;
use tranchelock_types::Failure;

use crate::Desk;

pub struct OwnerDesk {
    pub desk: Desk,
    pub chain: Chain,
    /// Whether a transfer must satisfy the allowlist and caps of `desk`'s config before it is signed.
    pub checks_policy: bool,
}

impl OwnerDesk {
    /// `arguments` serializes to the tool's arguments.
    pub async fn call_tool(&self, tool: &'static Tool, arguments: impl Serialize) -> Result<Value, Failure> {
        let arguments = serde_json::to_value(arguments).and_then(serde_json::from_value::<Object>);
        let arguments = arguments.map_err(|error| Failure::bad_input("InvalidArgument", error))?;
        self.desk.call_tool(tool, arguments).await
    }
}

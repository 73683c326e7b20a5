//! Payment logic without I/O or keys. The three tools access an RPC node only through the host's [`Transport`], so the
//! same code runs natively and as WebAssembly components.

#[macro_use]
mod error;
#[macro_use]
mod node;

mod accounts;
mod asset;
mod builder;
mod endpoint;
mod field;
mod nonce;
mod policy;
mod review;
mod tool;
mod transfer;
mod watch;

pub use builder::{SPL_TRANSFER_BUILD, SUMMARY_PREFIX};
pub use endpoint::{ALLOW_LOOPBACK_HTTP, RPC_URL, RpcEndpoint};
pub use error::{ToolError, ToolErrorKind};
pub use field::Object;
pub use node::{MAX_RESPONSE_BYTES, NodeError, REQUEST_TIMEOUT, Transport, to_json};
pub use nonce::{NONCE_ACCOUNT_BYTES, NONCE_STATUS};
pub use review::{ReviewedTransfer, review_transfer};
pub use tool::{TOOLS, Tool};
pub use transfer::Transfer;
pub use watch::PAYMENT_WATCH;

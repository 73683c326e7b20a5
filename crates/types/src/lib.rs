//! Value types that the other crates share. Nothing here accesses a file or the network.

mod amount;
mod asset;
mod cluster;
#[cfg(feature = "native")]
mod crypto;
#[cfg(feature = "native")]
mod digest;
#[cfg(feature = "native")]
mod endpoint;
mod failure;
mod host;
mod limits;
mod report;
#[cfg(feature = "native")]
pub mod secrets;
mod text;
mod value;

pub use amount::{Amount, AmountError, AmountText};
pub use asset::{Asset, AssetView, Mint};
pub use cluster::Cluster;
#[cfg(feature = "native")]
pub use crypto::{generate_random_bytes, verify_signature};
#[cfg(feature = "native")]
pub use digest::Digest;
#[cfg(feature = "native")]
pub use endpoint::Endpoint;
pub use failure::{CommandError, Failure, Status};
pub use host::is_loopback_host;
pub use limits::Limits;
pub use report::Report;
pub use text::{escape_lines, escape_text, format_count, indent_untrusted_text};
pub use value::{InvalidValue, parse_address, serialize_as_string};

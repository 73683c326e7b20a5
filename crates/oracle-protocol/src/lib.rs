//! The oracle's HTTP API, for clients and servers. `docs/oracle-api.md` describes the protocol.

pub mod api;
pub mod signing;

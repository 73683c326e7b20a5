//! The MCP server that exposes the guard's, the tranche agent's and the desk's tools to a model.

mod http;
mod server;
mod tools;
mod tranche_agent;

pub use http::HttpListener;
pub use server::Server;

type Result<T, E = tranchelock_types::Failure> = std::result::Result<T, E>;

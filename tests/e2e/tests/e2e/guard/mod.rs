//! End-to-end tests: the two gates, the MCP server and proxy, and the audit commands.

mod audit;
pub mod client;
mod crashes;
mod earning;
pub mod fixtures;
mod payments;
mod project;
mod proxy;
mod released;
mod sequences;
mod serve;
mod standalone;
mod upgrade;

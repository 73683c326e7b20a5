//! Compares the product's public and stored names with `tests/e2e/snapshots`, and checks the files that are generated
//! from its interface. `UPDATE_SNAPSHOTS=1` rewrites all of them.

mod cli;
mod help;
mod idl;
mod mcp;
mod oracle;
mod snapshot;
mod source;

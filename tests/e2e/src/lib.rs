//! Fixtures that run the product's binaries as subprocesses, for end-to-end tests and benchmarks.

mod api;
mod benchmark;
mod command;
mod fault_injection;
mod git;
mod load;
mod localnet;
mod oracle;
mod port;
mod postgres;
mod workspace;

pub use api::{Api, ApiResponse};
pub use benchmark::{BenchmarkResults, measure_ms};
pub use command::{ChildGuard, CommandOutput, get_binary_path, get_repository_root, run_command};
pub use fault_injection::{Fault, FaultyNode};
pub use git::{GitRepository, run_script, write_files};
pub use load::{FundedAgent, map_parallel, pack_script, wait_until};
pub use localnet::{Localnet, User};
pub use oracle::{CORRECT_SCRIPT, INCORRECT_SCRIPT, Oracle};
pub use postgres::Postgres;
pub use workspace::{Package, list_workspace_packages};

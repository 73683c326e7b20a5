//! Tests suites, sandboxes and runners through `tranchelock suite` and `tranchelock-oracle grade`.

mod blinding;
mod cases;
mod cheats;
mod check;
mod command;
mod container;
mod fixture;
mod host;
mod isolation;
mod limits;
mod pytest;
mod runtimes;
mod scratch;
mod verdicts;

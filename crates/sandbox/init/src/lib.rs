//! The first process of every sandbox, and the `submission` program that a `command` suite calls.
//!
//! As PID 1 it cannot be signalled from inside the sandbox, and its exit kills every other process there. It exits at
//! EOF on stdin, so no sandbox outlives its grader. It has no secrets and computes no verdict.

#[cfg(target_os = "linux")]
mod linux;
pub mod wire;

#[cfg(target_os = "linux")]
pub use linux::main;

//! Single-use sandboxes with resource limits, under bubblewrap or a container engine.
//!
//! Files are transferred as frames and no host directory is mounted writable, so the host never opens a path that a
//! sandbox could modify.

mod cgroup;
mod connection;
mod export;
#[cfg(target_os = "linux")]
mod launch;
mod load;
mod plan;
mod restrictions;
#[cfg(target_os = "linux")]
mod seccomp;
mod session;
mod view;

pub use plan::{ContainerSettings, Isolation, Mount, Plan};
pub use session::{Cause, Interruption, Process, Session, Side};
pub use tranchelock_sandbox_init::wire;
pub use view::{View, find_program_on_path};

#[cfg(not(target_os = "linux"))]
mod launch {
    use crate::connection::Launch;

    pub fn prepare_launch(_: &crate::Plan, _: Option<std::fs::File>) -> std::io::Result<Launch> {
        Err(std::io::Error::other(format!(
            "Grading requires Linux with bubblewrap; the OS is {}.",
            std::env::consts::OS
        )))
    }
}

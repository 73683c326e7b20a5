//! The resources that one run of a suite may use.

use serde::{Deserialize, Serialize};

/// `wall_seconds` applies to the whole run or stage, including the build. The other limits apply to each sandbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub wall_seconds: u32,
    pub cpu_seconds: u32,
    pub memory_mb: u32,
    /// The maximum number of processes and threads.
    pub processes: u32,
    pub disk_mb: u32,
    pub output_mb: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self { wall_seconds: 60, cpu_seconds: 60, memory_mb: 1024, processes: 256, disk_mb: 512, output_mb: 16 }
    }
}

impl Limits {
    /// The default maximum for each limit. An operator can override it.
    pub const CEILINGS: Self =
        Self { wall_seconds: 600, cpu_seconds: 1200, memory_mb: 4096, processes: 1024, disk_mb: 2048, output_mb: 256 };

    pub fn to_named_values(&self) -> [(&'static str, u32); 6] {
        [
            ("wall_seconds", self.wall_seconds),
            ("cpu_seconds", self.cpu_seconds),
            ("memory_mb", self.memory_mb),
            ("processes", self.processes),
            ("disk_mb", self.disk_mb),
            ("output_mb", self.output_mb),
        ]
    }
}

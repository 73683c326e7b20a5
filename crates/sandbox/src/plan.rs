//! The configuration of a sandbox.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tranchelock_types::Limits;

use crate::{View, wire::WORK_DIRECTORY};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Isolation {
    #[default]
    Bubblewrap,
    /// Podman or Docker
    Container,
    /// No isolation: only for testing your own code
    #[serde(rename = "LOCAL_DEV")]
    #[strum(serialize = "LOCAL_DEV")]
    #[value(name = "LOCAL_DEV", alias = "local-dev")]
    LocalDev,
}

impl Isolation {
    /// The warning that every result produced under this isolation must include.
    pub fn get_warning(self) -> Option<&'static str> {
        (self == Self::LocalDev).then_some(
            "LOCAL_DEV: network isolation is not enforced by the OS, and the code can read and change your files.",
        )
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ContainerSettings {
    /// `podman` or `docker`, or a path to one.
    pub engine: String,
    /// The OCI runtime, such as `runsc` for gVisor, or `kata`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oci_runtime: Option<String>,
}

impl Default for ContainerSettings {
    fn default() -> Self {
        Self { engine: "podman".into(), oci_runtime: None }
    }
}

/// A mount in the sandbox, in addition to those of the runtime.
#[derive(Clone, Debug)]
pub enum Mount {
    ReadOnly {
        source: PathBuf,
        target: String,
    },
    /// An empty file system in memory. The kernel limits it to `limits.disk_mb`.
    Scratch {
        target: String,
    },
}

/// All parameters for creating a sandbox.
#[derive(Clone, Debug)]
pub struct Plan {
    pub isolation: Isolation,
    pub container: ContainerSettings,
    pub view: View,
    pub limits: Limits,
    /// Additional mounts. Must be empty under `LOCAL_DEV`, which has no mount namespace.
    pub mounts: Vec<Mount>,
    /// `HOME`, relative to the sandbox's root.
    pub home: String,
}

impl Plan {
    pub fn new(isolation: Isolation, container: ContainerSettings, view: View, limits: Limits) -> Self {
        Self { isolation, container, view, limits, mounts: Vec::new(), home: format!("{WORK_DIRECTORY}/.home") }
    }
}

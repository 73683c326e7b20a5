use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::Result;
use xshell::Shell;

use super::provenance::{Provenance, compute_source_digests};

/// The inputs of all checks for one tool, loaded into memory so that a control can tamper with a copy.
#[derive(Clone)]
pub struct Evidence {
    pub tool: &'static str,
    pub wasm: Vec<u8>,
    pub manifest: String,
    pub documentation: String,
    pub recorded: Provenance,
    pub sources: BTreeMap<String, String>,
}

pub fn build_component_path(tool: &str) -> PathBuf {
    Path::new("plugins").join(tool.replace('_', "-")).join(format!("{tool}.wasm"))
}

impl Evidence {
    pub fn read(sh: &Shell, tool: &'static str) -> Result<Self> {
        let path = build_component_path(tool);
        Ok(Self {
            tool,
            wasm: sh.read_binary_file(&path)?,
            manifest: sh.read_file(path.with_file_name("manifest.toml"))?,
            documentation: sh.read_file("docs/desk.md")?,
            recorded: Provenance::read(sh)?,
            sources: compute_source_digests(sh)?,
        })
    }

    /// Returns this tool's name in the error code table of docs/desk.md.
    pub fn get_short_name(&self) -> &'static str {
        ["build", "watch", "nonce"].into_iter().find(|name| self.tool.contains(name)).unwrap_or(self.tool)
    }
}

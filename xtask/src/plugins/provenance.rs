//! Records the sources, flags and compiler that built the committed components.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;
use xshell::Shell;

use super::{compile, component::Component};

const PROVENANCE_PATH: &str = "plugins/provenance.json";

/// The build inputs of a component. The root workspace's lock file is not one of them.
const SOURCES: [&str; 9] = [
    "crates/desk/Cargo.toml",
    "crates/desk/src",
    "crates/types/Cargo.toml",
    "crates/types/src",
    "plugins/Cargo.lock",
    "plugins/Cargo.toml",
    "plugins/src",
    "plugins/stable-rustc.sh",
    "plugins/wit",
];

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Provenance {
    version: u32,
    pub flags: Vec<String>,
    pub components: BTreeMap<String, ComponentRecord>,
    pub sources: BTreeMap<String, String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ComponentRecord {
    pub sha256: String,
    pub rustc: BTreeSet<String>,
    pub exports: BTreeSet<String>,
}

impl Provenance {
    pub fn from_components(sh: &Shell, binaries: &BTreeMap<&str, Vec<u8>>) -> Result<Self> {
        let mut components = BTreeMap::new();
        for (&tool, wasm) in binaries {
            let Component { compilers, exports, .. } = Component::parse(wasm)?;
            components.insert(tool.into(), ComponentRecord { sha256: compute_digest(wasm), rustc: compilers, exports });
        }
        Ok(Self { version: 1, flags: list_build_flags(), components, sources: compute_source_digests(sh)? })
    }

    pub fn read(sh: &Shell) -> Result<Self> {
        serde_json::from_str(&sh.read_file(PROVENANCE_PATH)?).context(PROVENANCE_PATH)
    }

    pub fn write(&self, sh: &Shell) -> Result<()> {
        Ok(sh.write_file(PROVENANCE_PATH, serde_json::to_string_pretty(self)? + "\n")?)
    }
}

pub fn list_build_flags() -> Vec<String> {
    compile::CARGO_ARGUMENTS.into_iter().chain(compile::RUSTC_FLAGS).map(String::from).collect()
}

pub fn compute_digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub fn compute_source_digests(sh: &Shell) -> Result<BTreeMap<String, String>> {
    let (root, mut digests) = (sh.current_dir(), BTreeMap::new());
    for entry in SOURCES.iter().flat_map(|source| WalkDir::new(root.join(source))) {
        let path = entry?.into_path();
        if path
            .extension()
            .is_some_and(|extension| ["rs", "toml", "lock", "sh", "wit"].iter().any(|known| extension == *known))
        {
            // Normalize Windows path separators and line endings, which do not affect rustc's output.
            let name = path.strip_prefix(&root)?.to_string_lossy().replace('\\', "/");
            digests.insert(name, compute_digest(sh.read_file(&path)?.replace("\r\n", "\n").as_bytes()));
        }
    }
    Ok(digests)
}

//! The version of each toolchain, as a sandbox of each runtime reports it.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{MutexGuard, PoisonError},
};

use tranchelock_archive::Brief;

use super::Toolchain;
use crate::{Error, Grader, frameworks::get_adapter};

impl Grader {
    /// Probes every runtime, and returns the versions of its working toolchains.
    pub fn probe_toolchains(&self) -> BTreeMap<String, BTreeMap<String, String>> {
        self.toolchains.refresh();
        let probe_runtime = |runtime: String| {
            let probe =
                |toolchain: Toolchain| Some((toolchain.to_string(), self.probe_toolchain(&runtime, toolchain).ok()?));
            (runtime.clone(), Toolchain::ALL.into_iter().filter_map(probe).collect())
        };
        self.list_runtimes().into_iter().map(probe_runtime).collect()
    }

    /// The toolchain that grades this brief, with its version.
    pub fn list_toolchains(&self, brief: &Brief) -> Result<BTreeMap<String, String>, Error> {
        let toolchain = get_adapter(brief.framework).get_conventions().toolchain;
        Ok([(toolchain.to_string(), self.require_toolchain(&brief.config.runtime, toolchain)?)].into())
    }

    /// Returns the cached version of `toolchain` in `runtime`, and probes it on a cache miss.
    pub(crate) fn require_toolchain(&self, runtime: &str, toolchain: Toolchain) -> Result<String, Error> {
        let cached_version = self.lock_versions().get(&(runtime.into(), toolchain)).cloned();
        cached_version.map_or_else(|| self.probe_toolchain(runtime, toolchain), Ok)
    }

    fn probe_toolchain(&self, runtime: &str, toolchain: Toolchain) -> Result<String, Error> {
        let script = match toolchain {
            Toolchain::Go => "go version",
            Toolchain::Rust => "command -v cargo && rustc --version",
            Toolchain::Node => "node --version",
            Toolchain::Python => "python3 --version",
        };
        let (succeeded, line) = self.run_script(runtime, toolchain.get_program(), script)?;
        let version =
            line.find(|character: char| character.is_ascii_digit()).and_then(|start| line[start..].split(' ').next());
        let (key, version) = ((runtime.to_owned(), toolchain), version.filter(|_| succeeded).map(String::from));
        match &version {
            Some(version) => self.lock_versions().insert(key, version.clone()),
            None => self.lock_versions().remove(&key),
        };
        version.ok_or_else(|| Error::MissingToolchain { toolchain, runtime: runtime.into() })
    }

    fn lock_versions(&self) -> MutexGuard<'_, HashMap<(String, Toolchain), String>> {
        self.toolchain_versions.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

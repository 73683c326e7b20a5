//! The host paths that are mounted in a sandbox: system programs, and the directories of one runtime.

mod build;
mod toolchain;
mod versions;

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};
use tranchelock_archive::Config;
use tranchelock_sandbox::View;

pub use build::build_python_runtime;
pub(crate) use toolchain::{Toolchain, ToolchainCache};

use crate::{Error, Isolation};

pub(crate) const DEFAULT_NAME: &str = Config::DEFAULT_RUNTIME;

/// Programs and libraries that an operator provides to suites.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Runtime {
    /// Mounted read-only at their host paths. The `bin` subdirectory of each is prepended to `PATH`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub directories: Vec<PathBuf>,
    /// A container image that replaces the host's system programs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
}

impl Runtime {
    pub(crate) fn validate(&self, name: &str, isolation: Isolation) -> Result<(), Error> {
        let invalid = |detail: String| Err(Error::InvalidSettings(format!("runtime `{name}` {detail}")));
        if self.image.is_some() && isolation != Isolation::Container {
            return invalid("sets `image`, which requires container isolation".into());
        }
        for directory in &self.directories {
            if !directory.is_absolute() || !directory.is_dir() {
                return invalid(format!("lists {}, which is not an absolute directory path", directory.display()));
            }
            let canonical = directory.canonicalize().map_err(Error::wrap_io(directory))?;
            let mut private =
                ["/tmp", "/proc", "/dev", "/etc"].map(PathBuf::from).into_iter().chain(std::env::home_dir());
            if let Some(private) = private.find(|private| private.starts_with(&canonical)) {
                return invalid(format!("would expose {} to sandboxes", private.display()));
            }
        }
        Ok(())
    }

    pub(crate) fn build_view(&self) -> View {
        let mut view = if self.image.is_some() { View::default() } else { View::from_system() };
        for directory in self.directories.iter().rev() {
            view.add_mount(directory);
            view.merge_view(toolchain::build_base_interpreter_view(directory));
            view.path.insert(0, directory.join("bin"));
        }
        view.env.extend(self.env.clone());
        View { image: self.image.clone(), ..view }
    }
}

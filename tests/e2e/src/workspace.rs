//! The workspace's packages, as `cargo metadata` reports them.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use serde::Deserialize;

use crate::{get_repository_root, run_command};

#[derive(Deserialize)]
pub struct Package {
    manifest_path: PathBuf,
    dependencies: Vec<Dependency>,
    targets: Vec<Target>,
}

#[derive(Deserialize)]
struct Dependency {
    /// The dependency kind: `dev`, `build`, or `None` for a normal dependency.
    kind: Option<String>,
    path: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Target {
    kind: Vec<String>,
    src_path: PathBuf,
}

pub fn list_workspace_packages() -> Vec<Package> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--format-version", "1", "--no-deps", "--offline"]).current_dir(get_repository_root());
    serde_json::from_value(run_command(&mut cargo).assert_success()["packages"].take()).unwrap()
}

fn strip_repository_root(path: &Path) -> &Path {
    path.strip_prefix(get_repository_root()).unwrap()
}

impl Package {
    /// Returns the package's directory, relative to the repository root.
    pub fn get_directory(&self) -> &Path {
        strip_repository_root(self.manifest_path.parent().unwrap())
    }

    /// Returns the relative directories of the direct workspace dependencies, excluding dev-dependencies.
    pub fn list_dependency_directories(&self) -> impl Iterator<Item = &Path> {
        let dependencies = self.dependencies.iter().filter(|dependency| dependency.kind.as_deref() != Some("dev"));
        dependencies.filter_map(|dependency| dependency.path.as_deref()).map(strip_repository_root)
    }

    /// Returns the root source file of each target of type `kind`, such as `lib` or `bin`.
    pub fn list_crate_roots(&self, kind: &str) -> Vec<&Path> {
        let targets = self.targets.iter().filter(|target| target.kind.iter().any(|target_kind| target_kind == kind));
        targets.map(|target| target.src_path.as_path()).collect()
    }
}

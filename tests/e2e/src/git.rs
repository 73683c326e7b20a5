//! Creates Git repository fixtures for tests and benchmarks.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::run_command;

pub struct GitRepository {
    pub path: PathBuf,
}

/// Writes each file below `directory`, creating its parents.
pub fn write_files(directory: &Path, files: impl IntoIterator<Item = (impl AsRef<Path>, impl AsRef<[u8]>)>) {
    for (path, contents) in files {
        let path = directory.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }
}

/// Runs a shell script that must succeed, and returns its stdout.
#[track_caller]
pub fn run_script(directory: &Path, script: &str) -> String {
    let output = run_command(Command::new("sh").args(["-ec", script]).current_dir(directory));
    assert_eq!(output.status, 0, "{script}: {output:#?}");
    output.stdout
}

impl GitRepository {
    pub fn init(path: &Path) -> Self {
        fs::create_dir_all(path).unwrap();
        run_script(path, "git init -q && git config user.name Test && git config user.email test@localhost");
        Self { path: path.into() }
    }

    /// Writes the files, commits the whole work tree and tags the commit.
    pub fn commit(&self, tag: &str, files: impl IntoIterator<Item = (impl AsRef<Path>, impl AsRef<[u8]>)>) {
        write_files(&self.path, files);
        run_script(&self.path, &format!("git add -A && git commit -q --allow-empty -m {tag} && git tag {tag}"));
    }
}

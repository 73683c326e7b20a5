//! An agent's working copy: a project's base as a git repository, with its brief stored in the git directory.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use super::{STATE_DIRECTORY, command::Git, create_working_copy};
use crate::{Archive, Brief, DEPENDENCY_FILE, Error, TASK_FILE, error::Result};

const BRIEF_FILE: &str = "brief.tar";
const TOOLCHAIN_FILE: &str = "toolchains.json";
/// The candidate names of the task file, in order of preference.
const TASK_NAMES: [&str; 2] = [TASK_FILE, "TRANCHELOCK-TASK.md"];

#[derive(Clone, Debug)]
pub struct WorkingCopy {
    root: PathBuf,
}

impl WorkingCopy {
    /// The working copy whose root is `directory`, if there is one.
    pub fn open(directory: &Path) -> Option<Self> {
        Some(Self { root: directory.into() }).filter(|working_copy| working_copy.get_state_path(BRIEF_FILE).is_file())
    }

    /// The working copy that contains `directory`, if there is one.
    pub fn find(directory: &Path) -> Result<Option<Self>> {
        let directory = directory.canonicalize().map_err(Error::wrap_io(directory))?;
        Ok(directory.ancestors().find(|ancestor| ancestor.join(".git").exists()).and_then(Self::open))
    }

    /// Checks out `brief`, which was read from `archive`, in a new or empty `directory`.
    pub fn create(directory: &Path, archive: &Archive, brief: &Brief) -> Result<Self> {
        let pattern = choose_task_name(brief).map(|name| format!("/{name}"));
        create_working_copy(directory, &brief.base.iter_files().collect::<Vec<_>>(), pattern.as_deref().as_slice())?;
        let working_copy = Self { root: directory.into() };
        working_copy.write_state_file(BRIEF_FILE, archive.bytes())?;
        Ok(working_copy)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn read_brief_archive(&self) -> Result<Archive> {
        Archive::open(Archive::read_bytes(&self.get_state_path(BRIEF_FILE))?)
    }

    pub fn read_brief(&self) -> Result<Brief> {
        let build_error = || {
            Error::BadArchive(format!(
                "{} is not the brief of a `project` suite",
                self.get_state_path(BRIEF_FILE).display()
            ))
        };
        Brief::open(&self.read_brief_archive()?)?.ok_or_else(build_error)
    }

    /// The path of the dependency archive, which exists only if the project has dependencies.
    pub fn get_dependency_path(&self) -> PathBuf {
        self.get_state_path(DEPENDENCY_FILE)
    }

    /// Writes `brief.task` unless the task file exists, and returns that file's path relative to `root`.
    pub fn write_task(&self, brief: &Brief) -> Result<String> {
        // A negated pattern in the base's `.gitignore` overrides `.git/info/exclude`.
        let is_ignored = |name: &&str| {
            let git = Git::new(&self.root, &["check-ignore", "--quiet", "--no-index", name]).disable_fetch();
            git.run_query().is_ok_and(|output| output.is_some())
        };
        let name = choose_task_name(brief).filter(is_ignored);
        let name = name.map_or_else(|| format!(".git/{STATE_DIRECTORY}/{TASK_FILE}"), String::from);
        let path = self.root.join(&name);
        match fs::File::create_new(&path).and_then(|mut file| file.write_all(brief.task.as_bytes())) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(Error::wrap_io(&path)(error)),
            _ => Ok(name),
        }
    }

    /// Stores the oracle's toolchain `versions`, keyed by toolchain name.
    pub fn write_toolchains(&self, versions: &BTreeMap<String, String>) -> Result<()> {
        self.write_state_file(TOOLCHAIN_FILE, serde_json::json!(versions).to_string().as_bytes())
    }

    /// Returns an empty map if no versions are stored.
    pub fn read_toolchains(&self) -> BTreeMap<String, String> {
        serde_json::from_slice(&fs::read(self.get_state_path(TOOLCHAIN_FILE)).unwrap_or_default()).unwrap_or_default()
    }

    fn get_state_path(&self, name: &str) -> PathBuf {
        self.root.join(".git").join(STATE_DIRECTORY).join(name)
    }

    /// Writes atomically through a rename, so that an interrupted write leaves no truncated file.
    fn write_state_file(&self, name: &str, content: &[u8]) -> Result<()> {
        let (path, partial_path) = (self.get_state_path(name), self.get_state_path(&format!("{name}.partial")));
        fs::create_dir_all(self.get_state_path(""))
            .and_then(|()| fs::write(&partial_path, content))
            .and_then(|()| fs::rename(&partial_path, &path))
            .map_err(Error::wrap_io(&path))
    }
}

/// Returns the first of `TASK_NAMES` that matches no top-level name in `brief.base`, ignoring case.
fn choose_task_name(brief: &Brief) -> Option<&'static str> {
    let list_top_level_names = || brief.base.iter_files().filter_map(|file| file.path.split('/').next());
    TASK_NAMES
        .into_iter()
        .find(|name| !list_top_level_names().any(|existing_name| existing_name.eq_ignore_ascii_case(name)))
}

//! Lists the tracked and the untracked, non-ignored entries of a git work tree.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use super::command::{Git, split_records};
use crate::{Error, error::Result};

/// Each set contains absolute paths. `tracked` and `untracked` include the ancestor directories of their files.
#[derive(Default)]
pub(crate) struct WorkTreeListing {
    tracked: HashSet<PathBuf>,
    /// The untracked paths that git does not ignore.
    untracked: HashSet<PathBuf>,
    submodules: HashSet<PathBuf>,
}

impl WorkTreeListing {
    /// Returns `None` if `directory` is outside a work tree, or if the surrounding repository ignores all of it.
    pub fn read(directory: &Path) -> Result<Option<Self>> {
        // This check lets a directory outside any repository be packed without git installed.
        if !directory.ancestors().any(|ancestor| ancestor.join(".git").exists()) {
            return Ok(None);
        }
        let build_git_command = |arguments: &[&str]| Git::new(directory, arguments).disable_fetch();
        match build_git_command(&["rev-parse", "--is-inside-work-tree"]).read_line() {
            Ok(output) if output == "true" => {}
            Err(Error::Git(message)) if !message.contains("not a git repository") => return Err(Error::Git(message)),
            _ => return Ok(None),
        }
        let mut listing = Self::default();
        for record in split_records(&build_git_command(&["ls-files", "-z", "--stage"]).run()?) {
            let record = String::from_utf8_lossy(record);
            let Some((fields, path)) = record.split_once('\t') else { continue };
            if fields.starts_with("160000") {
                listing.submodules.insert(directory.join(path));
            }
            insert_with_ancestors(&mut listing.tracked, &directory.join(path));
        }
        if listing.tracked.is_empty()
            && !directory.join(".git").exists()
            && build_git_command(&["check-ignore", "--quiet", "--no-index", "."]).run_query()?.is_some()
        {
            return Ok(None);
        }
        for record in split_records(&build_git_command(&["ls-files", "-z", "--others", "--exclude-standard"]).run()?) {
            insert_with_ancestors(&mut listing.untracked, &directory.join(&*String::from_utf8_lossy(record)));
        }
        Ok(Some(listing))
    }

    pub fn has_tracked(&self, path: &Path) -> bool {
        self.tracked.contains(&to_lossy_path(path))
    }

    pub fn has_untracked(&self, path: &Path) -> bool {
        self.untracked.contains(&to_lossy_path(path))
    }

    pub fn is_submodule(&self, path: &Path) -> bool {
        self.submodules.contains(path)
    }
}

/// A non-UTF-8 `path` must still match the listing, so that it is rejected instead of being reported as ignored.
fn to_lossy_path(path: &Path) -> PathBuf {
    path.to_string_lossy().into_owned().into()
}

fn insert_with_ancestors(paths: &mut HashSet<PathBuf>, path: &Path) {
    // Stops at the first path already in `paths`, whose ancestors were inserted with it.
    path.ancestors().all(|ancestor| paths.insert(to_lossy_path(ancestor)));
}

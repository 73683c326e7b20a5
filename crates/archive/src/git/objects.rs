//! Writes blobs, trees and commits with plumbing commands, which apply no filter and no ignore rule.

use std::path::Path;

use super::command::{Git, decode_line};
use crate::{Error, File, FileKind, check_path, error::Result};

const DEFAULT_NAME: &str = "TrancheLock";
const DEFAULT_EMAIL: &str = "tranchelock@localhost";

/// Writes the tree of `parent` (or the empty tree) without `removed` and with `files`, and returns its object ID.
///
/// Each path is relative to `prefix`. Git cannot store empty directories, so they are skipped.
pub(super) fn write_tree(
    root: &Path,
    parent: Option<&str>,
    prefix: &str,
    files: &[File],
    removed: &[&str],
) -> Result<String> {
    let files: Vec<_> = files.iter().filter(|file| file.kind != FileKind::Directory).collect();
    for path in files.iter().map(|file| &file.path).chain(removed) {
        check_path(&format!("{prefix}{path}"))?;
    }
    let blob_ids = write_blobs(root, &files)?;
    let index_directory = create_temporary_directory()?;
    let build_git_command =
        |arguments: &[&str]| Git::new(root, arguments).with_env("GIT_INDEX_FILE", index_directory.path().join("index"));
    if let Some(parent) = parent {
        build_git_command(&["read-tree", "--end-of-options", parent]).run()?;
    }
    build_git_command(&["update-index", "-z", "--index-info"]).run_with_input(|input| {
        // Mode 0 removes an entry. The object ID is unused, but must be well-formed.
        if let Some(parent) = parent {
            removed.iter().try_for_each(|path| write!(input, "0 {parent}\t{prefix}{path}\0"))?;
        }
        files.iter().zip(blob_ids.lines()).try_for_each(|(file, blob_id)| {
            let mode = match file.kind {
                FileKind::Executable => "100755",
                FileKind::Symlink => "120000",
                FileKind::Regular | FileKind::Directory => "100644",
            };
            write!(input, "{mode} {blob_id}\t{prefix}{}\0", file.path)
        })
    })?;
    // A partial clone lacks some of the parent's blobs.
    build_git_command(&["write-tree", "--missing-ok"]).read_line()
}

/// Returns one line with an object ID for each of `files`.
fn write_blobs(root: &Path, files: &[&File]) -> Result<String> {
    let output = Git::new(root, &["fast-import", "--quiet", "--depth=0"]).run_with_input(|input| {
        files.iter().zip(1..).try_for_each(|(file, mark): (_, usize)| {
            writeln!(input, "blob\nmark :{mark}\ndata {}", file.data.len())?;
            input.write_all(file.data)?;
            writeln!(input, "\nget-mark :{mark}")
        })
    })?;
    Ok(decode_line(&output))
}

/// Uses the configured git identity, or `DEFAULT_NAME` and `DEFAULT_EMAIL` if there is none.
pub(super) fn write_commit(root: &Path, tree: &str, parent: Option<&str>, message: &str) -> Result<String> {
    let mut arguments = vec!["commit-tree", "--no-gpg-sign", tree];
    arguments.extend(parent.iter().flat_map(|parent| ["-p", parent]));
    let mut git = Git::new(root, &arguments);
    for role in ["AUTHOR", "COMMITTER"] {
        if Git::new(root, &["var", &format!("GIT_{role}_IDENT")]).run().is_err() {
            git = git
                .with_env(&format!("GIT_{role}_NAME"), DEFAULT_NAME)
                .with_env(&format!("GIT_{role}_EMAIL"), DEFAULT_EMAIL);
        }
    }
    git.run_with_input(|input| writeln!(input, "{}", message.trim_end())).map(|output| decode_line(&output))
}

/// Appends `/` to `prefix` unless it is empty or already ends in `/`.
pub(super) fn normalize_prefix(prefix: &str) -> String {
    if prefix.is_empty() || prefix.ends_with('/') { prefix.to_owned() } else { format!("{prefix}/") }
}

pub(super) fn create_temporary_directory() -> Result<tempfile::TempDir> {
    tempfile::tempdir().map_err(Error::wrap_io(&std::env::temp_dir()))
}

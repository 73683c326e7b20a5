//! Creates a git repository from untrusted files.

use std::{collections::BTreeMap, fs, path::Path};

use super::{
    command::Git,
    objects::{write_commit, write_tree},
};
use crate::{Error, File, FileKind, error::Result, filesystem, tree::normalize_tree};

/// Overrides every `.gitattributes` file, which could select a filter or driver program, or convert file content.
const ATTRIBUTES: &str = "* -text -ident !eol !filter !diff !merge !working-tree-encoding\n";
/// The keys that `git init --bare` writes.
const INERT_CONFIG_KEYS: [&str; 7] =
    ["repositoryformatversion", "filemode", "bare", "logallrefupdates", "ignorecase", "precomposeunicode", "symlinks"];

/// Writes `files` into a new or empty `directory` and commits all of them on the branch `main`.
///
/// `excluded_patterns` are gitignore patterns for `.git/info/exclude`.
pub fn create_working_copy(directory: &Path, files: &[File], excluded_patterns: &[&str]) -> Result<()> {
    let files = normalize_tree(files.iter().copied())?;
    check_embedded_repositories(&files)?;
    filesystem::write_tree(directory, &files)?;
    init_repository(directory)?;
    let patterns: String = excluded_patterns.iter().flat_map(|pattern| [pattern, "\n"]).collect();
    write_info_file(directory, "exclude", &patterns)?;
    let tree = write_tree(directory, None, "", &files, &[])?;
    let commit = write_commit(directory, &tree, None, "Base")?;
    for arguments in [
        // A relative path in the user's global configuration would resolve to a program in `files`.
        &["config", "core.hooksPath", ".git/hooks"][..],
        &["config", "core.fsmonitor", "false"],
        &["update-ref", "HEAD", &commit],
        &["read-tree", &tree],
        &["update-index", "-q", "--refresh"],
    ] {
        Git::new(directory, arguments).run()?;
    }
    Ok(())
}

pub(super) fn init_repository(directory: &Path) -> Result<()> {
    Git::new(directory, &["init", "--quiet", "--template=", "--initial-branch=main", "--object-format=sha1"]).run()?;
    write_info_file(directory, "attributes", ATTRIBUTES)
}

fn write_info_file(root: &Path, name: &str, content: &str) -> Result<()> {
    let directory = root.join(".git/info");
    fs::create_dir_all(&directory)
        .and_then(|()| fs::write(directory.join(name), content))
        .map_err(Error::wrap_io(&directory))
}

/// When run in a subdirectory that has the layout of a bare repository, git loads that directory's configuration and
/// hooks. No setting in the outer repository prevents this, so only test fixtures that execute nothing are accepted.
fn check_embedded_repositories(files: &[File]) -> Result<()> {
    let mut files_by_path: BTreeMap<String, Vec<&File>> = BTreeMap::new();
    for file in files {
        files_by_path.entry(file.path.to_ascii_lowercase()).or_default().push(file);
    }
    for directory in files_by_path.keys().filter_map(|path| path.strip_suffix("/head")) {
        let list_entries = |name: &str| {
            let (path, prefix) = (format!("{directory}/{name}"), format!("{directory}/{name}/"));
            let children = files_by_path.range(prefix.clone()..).take_while(move |(path, _)| path.starts_with(&prefix));
            files_by_path.get(&path).into_iter().chain(children.map(|(_, files)| files)).flatten()
        };
        let exists = |name| list_entries(name).next().is_some();
        let is_inert_hook = |file: &&File| file.kind == FileKind::Directory || file.path.ends_with(".sample");
        let is_inert =
            || list_entries("config").all(|file| is_inert_config(file)) && list_entries("hooks").all(is_inert_hook);
        if exists("commondir") || (exists("objects") && exists("refs") && !is_inert()) {
            return Err(Error::BadArchive(format!(
                "{directory} is a bare git repository whose configuration or hooks could run a program"
            )));
        }
    }
    Ok(())
}

fn is_inert_config(file: &File) -> bool {
    let is_inert_line = |line: &str| match line.split_once('=') {
        Some((key, _)) => INERT_CONFIG_KEYS.contains(&key.trim()),
        None => matches!(line.trim(), "" | "[core]"),
    };
    file.kind != FileKind::Symlink && str::from_utf8(file.data).is_ok_and(|text| text.lines().all(is_inert_line))
}

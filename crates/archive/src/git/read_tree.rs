//! Reads a commit's files from the object database, so that neither attributes nor filters affect them.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use super::command::{Git, split_records};
use crate::{
    Archive, Error, Exclusion, ExclusionReason, File, FileKind, check_path, error::Result, links::find_invalid_links,
    tree::check_size,
};

pub(super) struct TreeEntry {
    pub path: Vec<u8>,
    /// The entry's file type, or `None` for a submodule.
    pub kind: Option<FileKind>,
    object_id: String,
}

pub(super) fn list_tree(root: &Path, tree: &str) -> Result<Vec<TreeEntry>> {
    let output = Git::new(root, &["ls-tree", "-r", "-z", "--full-tree", "--end-of-options", tree]).run()?;
    let parse_record = |record: &[u8]| {
        let tab_index = record.iter().position(|&byte| byte == b'\t')?;
        let mut fields = str::from_utf8(&record[..tab_index]).ok()?.split(' ');
        let kind = match fields.next()? {
            "160000" => None,
            "120000" => Some(FileKind::Symlink),
            "100755" => Some(FileKind::Executable),
            _ => Some(FileKind::Regular),
        };
        Some(TreeEntry { path: record[tab_index + 1..].into(), kind, object_id: fields.nth(1)?.into() })
    };
    let entries: Option<_> = split_records(&output).map(parse_record).collect();
    entries.ok_or_else(|| Error::Git(format!("`git ls-tree` printed a malformed entry for {tree}")))
}

pub(super) fn read_tree(root: &Path, commit: &str, prefix: &str) -> Result<(Archive, Vec<Exclusion>)> {
    let mut reader = TreeReader::default();
    reader.add_commit(root, commit, prefix, "")?;
    let TreeReader { entries, mut excluded, .. } = reader;
    let files: Vec<_> = entries.iter().map(|(path, kind, data)| File { path, kind: *kind, data }).collect();
    let invalid_links: HashSet<_> = find_invalid_links(&files).into_iter().map(|(path, _)| path).collect();
    excluded.extend(
        invalid_links.iter().map(|&path| Exclusion { path: path.into(), reason: ExclusionReason::InvalidLink }),
    );
    excluded.sort_by(|left, right| left.path.cmp(&right.path));
    Ok((Archive::from_files(files.into_iter().filter(|file| !invalid_links.contains(file.path)))?, excluded))
}

#[derive(Default)]
struct TreeReader {
    entries: Vec<(String, FileKind, Vec<u8>)>,
    excluded: Vec<Exclusion>,
    byte_count: usize,
}

impl TreeReader {
    /// Adds the files of `commit` under `source_prefix`, replacing it with `output_prefix`.
    fn add_commit(&mut self, root: &Path, commit: &str, source_prefix: &str, output_prefix: &str) -> Result<()> {
        let mut blobs = Vec::new();
        for entry in list_tree(root, &format!("{commit}:{source_prefix}"))? {
            let name = String::from_utf8_lossy(&entry.path);
            let path = format!("{output_prefix}{name}");
            if name.as_bytes() != entry.path || check_path(&path).is_err() {
                self.excluded.push(Exclusion { path, reason: ExclusionReason::InvalidName });
            } else if let Some(kind) = entry.kind {
                blobs.push((path, kind, entry.object_id));
            } else {
                match find_submodule(root, commit, &format!("{source_prefix}{name}"), &entry.object_id)? {
                    Some(submodule) => self.add_commit(&submodule, &entry.object_id, "", &format!("{path}/"))?,
                    None => self.excluded.push(Exclusion { path, reason: ExclusionReason::MissingSubmodule }),
                }
            }
        }
        self.add_blobs(root, blobs)
    }

    fn add_blobs(&mut self, root: &Path, blobs: Vec<(String, FileKind, String)>) -> Result<()> {
        let run_batch = |option| {
            let git = Git::new(root, &["cat-file", option, "--buffer"]);
            git.run_with_input(|input| blobs.iter().try_for_each(|(_, _, object_id)| writeln!(input, "{object_id}")))
        };
        // Reading the sizes first rejects an oversized tree before it is loaded into memory.
        let mut sizes = Vec::new();
        let size_lines = run_batch("--batch-check=%(objectsize)")?;
        for (line, (path, ..)) in String::from_utf8_lossy(&size_lines).lines().zip(&blobs) {
            let size: usize = line.parse().map_err(|_| Error::Git(format!("the blob of {path} is missing")))?;
            self.byte_count = self.byte_count.saturating_add(size);
            sizes.push(size);
        }
        check_size(self.byte_count, self.entries.len() + blobs.len())?;
        // With an empty header format, each record is a newline, the content and another newline.
        let output = run_batch("--batch=")?;
        let mut remaining = &output[..];
        for ((path, kind, _), size) in blobs.into_iter().zip(sizes) {
            let Some([b'\n', data @ .., b'\n']) = remaining.split_off(..size + 2) else {
                return Err(Error::Git(format!("`git cat-file` printed a malformed record for {path}")));
            };
            self.entries.push((path, kind, data.into()));
        }
        Ok(())
    }
}

/// Finds the repository that contains `submodule_commit`: the checkout at `path`, or a directory in `.git/modules`.
fn find_submodule(root: &Path, commit: &str, path: &str, submodule_commit: &str) -> Result<Option<PathBuf>> {
    let mut candidates = vec![root.join(path)];
    let gitmodules = format!("{commit}:.gitmodules");
    let settings = Git::new(root, &["config", "-z", "--blob", &gitmodules, "--list"]).run().unwrap_or_default();
    for setting in split_records(&settings).filter_map(|record| str::from_utf8(record).ok()) {
        let name = setting.strip_prefix("submodule.").and_then(|rest| rest.strip_suffix(&format!(".path\n{path}")));
        if let Some(name) = name.filter(|name| check_path(name).is_ok()) {
            let git_path = Git::new(root, &["rev-parse", "--git-path", &format!("modules/{name}")]).read_line()?;
            candidates.push(root.join(git_path));
        }
    }
    let object = format!("{submodule_commit}^{{tree}}");
    let has_commit =
        |directory: &PathBuf| Git::new(directory, &["cat-file", "-e", &object]).disable_fetch().run().is_ok();
    Ok(candidates.into_iter().find(has_commit))
}

//! A file tree, represented as a diff against the base.

use std::collections::BTreeMap;

use tranchelock_archive::{Archive, Draft, File, FileKind};
use tranchelock_syntax::{
    Source,
    rust_items::{get_alternate_module_path, replace_test_items},
};

use super::{Workspace, layout::Layout};

#[derive(Clone)]
pub struct Changes<'a> {
    base: &'a Archive,
    /// Each changed path's file kind and contents, or `None` if the file is removed.
    entries: BTreeMap<String, Option<(FileKind, Vec<u8>)>>,
}

/// Returns `code` with the test items of `tests`. A non-UTF-8 file is returned unchanged, since rustc rejects it.
fn splice_tests(path: &str, code: &[u8], tests: &[u8]) -> Vec<u8> {
    let sources = Source::parse(path, code).zip(Source::parse(path, tests));
    sources.map_or_else(|| code.into(), |(code, tests)| replace_test_items(&code, &tests).into())
}

impl<'a> Changes<'a> {
    pub fn new(base: &'a Archive) -> Self {
        Self { base, entries: BTreeMap::new() }
    }

    /// Computes the diff from `base` to `tree`, which must be sorted by path.
    pub fn from_tree(base: &'a Archive, tree: &[File]) -> Self {
        let mut changes = Self::new(base);
        let removed = base.iter_files().filter(|old| tree.binary_search_by_key(&old.path, |file| file.path).is_err());
        changes.entries.extend(removed.map(|old| (old.path.into(), None)));
        tree.iter().for_each(|file| changes.set_file(*file));
        changes
    }

    pub fn set_file(&mut self, file: File) {
        // Unchanged files of a delta point to the base's buffer, so pointer equality avoids the byte comparison.
        let is_same = |old: File| old.kind == file.kind && (std::ptr::eq(old.data, file.data) || old.data == file.data);
        if self.base.get_file(file.path).is_some_and(is_same) {
            self.entries.remove(file.path);
        } else {
            self.entries.insert(file.path.into(), Some((file.kind, file.data.into())));
        }
    }

    pub fn remove_file(&mut self, path: &str) {
        match self.base.get_file(path) {
            Some(_) => self.entries.insert(path.into(), None),
            None => self.entries.remove(path),
        };
    }

    pub fn get_file<'s>(&'s self, path: &'s str) -> Option<File<'s>> {
        match self.entries.get(path) {
            Some(entry) => entry.as_ref().map(|(kind, data)| File { path, kind: *kind, data }),
            None => self.base.get_file(path),
        }
    }

    pub fn list_paths(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    /// Returns the files that this diff adds or modifies.
    pub fn list_written_files(&self) -> impl Iterator<Item = File<'_>> {
        self.list_paths().filter_map(|path| self.get_file(path))
    }

    /// Returns every file of the base with this diff applied, sorted by path.
    pub fn list_all_files(&self) -> Vec<File<'_>> {
        let unchanged = self.base.iter_files().filter(|file| !self.entries.contains_key(file.path));
        let mut tree: Vec<_> = unchanged.chain(self.list_written_files()).collect();
        tree.sort_by_key(|file| file.path);
        tree
    }

    /// Keeps only the changes to editable paths. All other files, and test items, revert to the base's version.
    pub fn filter_editable_paths(&self, layout: &Layout) -> Self {
        let mut graded = Self::new(self.base);
        for path in self.list_paths().filter(|path| layout.is_editable(path)) {
            match self.get_file(path) {
                None => graded.remove_file(path),
                Some(file) if layout.is_shared(path) && file.kind != FileKind::Symlink => {
                    graded.set_file(File {
                        data: &splice_tests(path, file.data, self.find_original_module(path).unwrap_or_default()),
                        ..file
                    });
                }
                Some(file) => graded.set_file(file),
            }
        }
        // A file or symlink must not replace a directory that contains suite files, or vice versa.
        let is_conflicting = |file: &File| {
            let prefix = format!("{}/", file.path);
            let covers_file = self
                .base
                .iter_files_under(&prefix)
                .any(|descendant| graded.get_file(&format!("{prefix}{}", descendant.path)).is_some());
            covers_file || graded.find_ancestor_file(file.path).is_some()
        };
        let conflicts: Vec<_> =
            graded.list_written_files().filter(is_conflicting).map(|file| file.path.to_owned()).collect();
        conflicts.iter().for_each(|path| drop(graded.entries.remove(path)));
        graded
    }

    /// Returns this tree overlaid with the private tests of `draft`.
    pub fn add_private_tests(&self, layout: &Layout, draft: &Draft) -> Self {
        self.add_test_files(layout, draft, draft.archive().iter_files_under("tests/"))
    }

    /// Like `add_private_tests`, but overlays `tests` instead of the files of `draft`.
    pub fn add_test_files<'t>(&self, layout: &Layout, draft: &Draft, tests: impl Iterator<Item = File<'t>>) -> Self {
        let mut tree = self.clone();
        draft.get_config().removed_tests.iter().for_each(|path| tree.remove_file(path));
        for test in tests {
            let alternate = get_alternate_module_path(test.path);
            let is_moved = layout.is_shared(test.path)
                && self.get_file(test.path).is_none()
                && self.get_file(&alternate).is_some();
            let test = if is_moved { File { path: &alternate, ..test } } else { test };
            if let Some(ancestor) = tree.find_ancestor_file(test.path) {
                tree.remove_file(ancestor);
            }
            let prefix = format!("{}/", test.path);
            tree.entries.retain(|path, entry| entry.is_none() || !path.starts_with(&prefix));
            let code = self.get_file(test.path).filter(|file| file.kind != FileKind::Symlink).map(|file| file.data);
            match layout.is_shared(test.path) {
                true => {
                    tree.set_file(File { data: &splice_tests(test.path, code.unwrap_or_default(), test.data), ..test })
                }
                false => tree.set_file(test),
            }
        }
        tree
    }

    /// Returns the base's version of the Rust module at `path`, which may have moved between `a.rs` and `a/mod.rs`.
    fn find_original_module(&self, path: &str) -> Option<&[u8]> {
        let alternate = get_alternate_module_path(path);
        self.base
            .get_content(path)
            .or_else(|| self.base.get_content(&alternate).filter(|_| self.get_file(&alternate).is_none()))
    }

    fn find_ancestor_file<'p>(&self, path: &'p str) -> Option<&'p str> {
        let mut ancestors = path.match_indices('/').map(|(end, _)| &path[..end]);
        ancestors.find(|ancestor| self.get_file(ancestor).is_some_and(|file| file.kind != FileKind::Directory))
    }

    /// Applies this diff to the copy of the base in `workspace`.
    pub fn apply_to_workspace(&self, workspace: &Workspace) {
        let replaced =
            self.list_paths().filter(|path| self.get_file(path).is_none_or(|file| file.kind != FileKind::Directory));
        workspace.remove_paths(&replaced.collect::<Vec<_>>());
        workspace.write_files(self.list_written_files(), None);
    }
}

#[cfg(test)]
mod tests {
    use tranchelock_archive::Framework;

    use super::*;

    #[test]
    fn filter_drops_symlink_that_replaces_test_directory() {
        let base = Archive::from_files([
            File::new_regular("src/a/b.py", b""),
            File::new_regular("src/a/test_b.py", b"assert b"),
        ])
        .unwrap();
        let submitted =
            [File { path: "src/a", kind: FileKind::Symlink, data: b"c" }, File::new_regular("src/c/test_b.py", b"")];
        let layout = Layout::new(Framework::Pytest, &["src/**".into()]).unwrap();
        let graded = Changes::from_tree(&base, &submitted).filter_editable_paths(&layout);
        assert_eq!(graded.list_all_files(), [File::new_regular("src/a/test_b.py", b"assert b")]);
    }
}

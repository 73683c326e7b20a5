//! Collects the files of directories, and records each entry that it omits.

use std::{path::Path, rc::Rc};

use ignore::gitignore::Gitignore;

use crate::{
    Error, Exclusion, ExclusionReason, File, FileKind, Filter, check_links, check_path,
    error::Result,
    filesystem::{DiskEntry, list_directory, read_bounded_file},
    git::WorkTreeListing,
    tree::{check_size, is_reserved},
};

#[derive(Debug, Default)]
pub struct FileSet {
    entries: Vec<(String, FileKind, Vec<u8>)>,
    byte_count: usize,
    /// The excluded entries, sorted by path. An excluded directory is one entry, and `.git` is not listed.
    pub excluded: Vec<Exclusion>,
}

/// The ignore rules that apply to one directory.
#[derive(Clone)]
struct Scope {
    filter: Filter,
    /// Inside a work tree, git's listing replaces `ignore_files`.
    listing: Option<Rc<WorkTreeListing>>,
    /// The parsed ignore files that apply, from the outermost directory to the innermost.
    ignore_files: Vec<Rc<Gitignore>>,
    /// The exclusion reason for untracked entries, in a directory that is traversed only for its tracked files.
    untracked_reason: Option<ExclusionReason>,
    is_root: bool,
}

impl Scope {
    fn open(directory: &Path, filter: Filter, is_root: bool) -> Result<Self> {
        let listing = if filter == Filter::Submission { WorkTreeListing::read(directory)?.map(Rc::new) } else { None };
        Ok(Self { filter, listing, ignore_files: Vec::new(), untracked_reason: None, is_root })
    }

    fn is_tracked(&self, entry: &DiskEntry) -> bool {
        self.listing.as_ref().is_some_and(|listing| listing.has_tracked(&entry.location))
    }

    fn is_ignored(&self, entry: &DiskEntry) -> bool {
        if let Some(listing) = &self.listing {
            return !listing.has_untracked(&entry.location);
        }
        let is_directory = entry.kind == Some(FileKind::Directory);
        let mut matches = self.ignore_files.iter().rev().map(|rules| rules.matched(&entry.location, is_directory));
        matches.find(|rule| !rule.is_none()).is_some_and(|rule| rule.is_ignore())
    }

    fn find_exclusion_reason(&self, entry: &DiskEntry) -> Option<ExclusionReason> {
        if self.is_root && self.filter == Filter::Submission && is_reserved(&entry.name) {
            return Some(ExclusionReason::Reserved);
        }
        if self.is_tracked(entry) {
            return None;
        }
        self.untracked_reason.or_else(|| self.filter.find_exclusion_reason(entry)).or_else(|| {
            let is_empty_directory = || {
                entry.kind == Some(FileKind::Directory)
                    && entry.location.read_dir().is_ok_and(|mut entries| entries.next().is_none())
            };
            let get_reason =
                || if is_empty_directory() { ExclusionReason::EmptyDirectory } else { ExclusionReason::Ignored };
            self.is_ignored(entry).then(get_reason)
        })
    }

    fn is_submodule(&self, entry: &DiskEntry) -> bool {
        self.listing.as_ref().is_some_and(|listing| listing.is_submodule(&entry.location))
    }

    fn enter_directory(&self, entry: &DiskEntry) -> Result<Self> {
        if self.filter == Filter::Submission && entry.location.join(".git").exists() {
            return Self::open(&entry.location, self.filter, false);
        }
        // Git lists nothing inside a submodule, even if files were copied there without a checkout.
        let listing = self.listing.clone().filter(|_| !self.is_submodule(entry));
        let untracked_reason = self.untracked_reason.or_else(|| self.filter.find_exclusion_reason(entry));
        Ok(Self { listing, untracked_reason, is_root: false, ..self.clone() })
    }
}

impl FileSet {
    /// Adds the files of `directory`, with `prefix` before each path. Fails if a symbolic link points outside it.
    pub fn add_tree(&mut self, directory: &Path, prefix: &str, filter: Filter) -> Result<()> {
        let root = directory.canonicalize().map_err(Error::wrap_io(directory))?;
        let first_index = self.entries.len();
        self.add_directory(&root, prefix, Scope::open(&root, filter, true)?)?;
        self.excluded.sort_by(|left, right| left.path.cmp(&right.path));
        check_links(self.iter_files().skip(first_index).map(|file| File { path: &file.path[prefix.len()..], ..file }))
    }

    pub fn iter_files(&self) -> impl Iterator<Item = File<'_>> {
        self.entries.iter().map(|(path, kind, data)| File { path, kind: *kind, data })
    }

    fn add_directory(&mut self, directory: &Path, prefix: &str, mut scope: Scope) -> Result<()> {
        let entries = list_directory(directory)?;
        if scope.listing.is_none() && scope.filter.applies_ignore_rules() {
            let is_file = |entry: &&DiskEntry| matches!(entry.kind, Some(FileKind::Regular | FileKind::Executable));
            let ignore_file = entries.iter().filter(is_file).find(|entry| entry.name == ".gitignore");
            // Like git, this skips an invalid pattern and applies the others.
            scope.ignore_files.extend(ignore_file.map(|entry| Rc::new(Gitignore::new(&entry.location).0)));
        }
        for entry in entries.iter().filter(|entry| !entry.name.eq_ignore_ascii_case(".git")) {
            let path = format!("{prefix}{}", entry.name);
            match (entry.kind, scope.find_exclusion_reason(entry)) {
                (None, _) => self.excluded.push(Exclusion { path, reason: ExclusionReason::SpecialFile }),
                (_, Some(reason)) => self.excluded.push(Exclusion { path, reason }),
                (Some(kind), None) => self.add_entry(entry, path, kind, &scope)?,
            }
        }
        Ok(())
    }

    fn add_entry(&mut self, entry: &DiskEntry, path: String, kind: FileKind, scope: &Scope) -> Result<()> {
        entry.check_name()?;
        check_path(&path)?;
        let data = match kind {
            FileKind::Directory => {
                let (entry_count, exclusion_count) = (self.entries.len(), self.excluded.len());
                self.add_directory(&entry.location, &format!("{path}/"), scope.enter_directory(entry)?)?;
                if self.entries.len() > entry_count {
                    return Ok(());
                }
                if scope.listing.is_some() || !scope.filter.keeps_empty_directories() {
                    if self.excluded.len() == exclusion_count {
                        let reason = match scope.is_submodule(entry) {
                            true => ExclusionReason::MissingSubmodule,
                            false => ExclusionReason::EmptyDirectory,
                        };
                        self.excluded.push(Exclusion { path, reason });
                    }
                    return Ok(());
                }
                Vec::new()
            }
            FileKind::Symlink => entry.read_link_target()?,
            FileKind::Regular | FileKind::Executable => {
                check_size(self.byte_count.saturating_add(entry.size as usize), 0)?;
                read_bounded_file(&entry.location)?
            }
        };
        self.byte_count += data.len();
        self.entries.push((path, kind, data));
        check_size(self.byte_count, self.entries.len())
    }
}

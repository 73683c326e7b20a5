//! The entries of a file tree, and the rules for their paths and sizes.

use std::collections::{HashMap, HashSet};

use crate::{Error, check_links, error::Result};

pub const MAX_ARCHIVE_BYTES: usize = 512 << 20;
pub const MAX_ARCHIVE_ENTRIES: usize = 200_000;
pub(crate) const MAX_PATH_BYTES: usize = 1024;
pub(crate) const MAX_DEPTH: usize = 48;
const RESERVED_DIRECTORY: &str = ".tranchelock";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FileKind {
    Regular,
    Executable,
    Symlink,
    /// An empty directory. Other directories are implied by the paths of their entries.
    Directory,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct File<'a> {
    /// The relative path, with `/` between its components.
    pub path: &'a str,
    pub kind: FileKind,
    /// The content, or the target of a symbolic link.
    pub data: &'a [u8],
}

impl<'a> File<'a> {
    pub fn new_regular(path: &'a str, data: &'a [u8]) -> Self {
        Self { path, kind: FileKind::Regular, data }
    }
}

pub fn check_path(path: &str) -> Result<()> {
    let is_safe = |name: &str| !matches!(name, "" | "." | "..") && name.len() <= 255 && !is_git_directory(name);
    if path.len() > MAX_PATH_BYTES || path.split('/').count() > MAX_DEPTH {
        Err(Error::BadArchive(format!(
            "path {path:.200}… exceeds the limit of {MAX_PATH_BYTES} bytes or {MAX_DEPTH} components"
        )))
    } else if path.split('/').all(is_safe) && !has_forbidden_character(path) {
        Ok(())
    } else {
        Err(Error::BadArchive(format!("{path:?} is not a valid relative path")))
    }
}

pub(crate) fn has_forbidden_character(path: &str) -> bool {
    path.contains(|character: char| character == '\\' || character.is_control())
}

/// Whether `name` is `.git` or an NTFS or HFS+ alias of it. Any git command may execute the hooks and settings there.
pub(crate) fn is_git_directory(name: &str) -> bool {
    let is_ignored_by_hfs = |character: &char| matches!(character, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    let name = name.split(':').next().unwrap_or(name).trim_end_matches(['.', ' ']);
    let normalized_characters =
        name.chars().filter(|character| !is_ignored_by_hfs(character)).map(|character| character.to_ascii_lowercase());
    normalized_characters.clone().eq(".git".chars()) || normalized_characters.eq("git~1".chars())
}

/// Whether `path` is the top-level `.tranchelock` directory or a descendant of it.
pub(crate) fn is_reserved(path: &str) -> bool {
    path.split('/').next().is_some_and(|name| name.eq_ignore_ascii_case(RESERVED_DIRECTORY))
}

pub(crate) fn check_size(byte_count: usize, entry_count: usize) -> Result<()> {
    if byte_count > MAX_ARCHIVE_BYTES {
        let mebibytes = MAX_ARCHIVE_BYTES >> 20;
        return Err(Error::BadArchive(format!(
            "size of at least {byte_count} bytes exceeds the limit of {mebibytes} MiB"
        )));
    }
    if entry_count > MAX_ARCHIVE_ENTRIES {
        return Err(Error::BadArchive(format!(
            "entry count of at least {entry_count} exceeds the limit of {MAX_ARCHIVE_ENTRIES} files"
        )));
    }
    Ok(())
}

/// The ancestor directories of `path`, innermost first.
pub(crate) fn list_parents(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(end, _)| &path[..end])
}

/// Validates `files` as a whole tree, sorts them by path, and removes the entries of non-empty directories.
pub(crate) fn normalize_tree<'a>(files: impl IntoIterator<Item = File<'a>>) -> Result<Vec<File<'a>>> {
    let mut files: Vec<_> = files.into_iter().collect();
    check_size(files.iter().map(|file| file.data.len()).sum(), files.len())?;
    files.sort_by_key(|file| file.path);
    files.dedup_by(|file, previous| file.kind == FileKind::Directory && file == previous);
    if let Some(pair) = files.windows(2).find(|pair| pair[0].path == pair[1].path) {
        return Err(Error::BadArchive(format!("duplicate path {:.200}", pair[0].path)));
    }
    let mut parents = HashSet::new();
    for file in &files {
        check_path(file.path)?;
        // Stops at the first path already in `parents`, whose ancestors were inserted with it.
        list_parents(file.path).all(|parent| parents.insert(parent));
    }
    check_links(files.iter().copied())?;
    files.retain(|file| file.kind != FileKind::Directory || !parents.contains(file.path));
    match files.iter().find(|file| parents.contains(file.path)) {
        Some(file) => Err(Error::BadArchive(format!("{} is both a file and a directory", file.path))),
        None => Ok(files),
    }
}

/// The entries of `files` that are missing from `other`, or that differ there in kind or content.
pub(crate) fn subtract_tree<'a>(files: &[File<'a>], other: &[File]) -> Vec<File<'a>> {
    let other: HashMap<_, _> = other.iter().map(|file| (file.path, file)).collect();
    files.iter().filter(|file| other.get(file.path) != Some(file)).copied().collect()
}

//! A file tree as an in-memory tar archive. The encoding is deterministic.

use std::{collections::HashSet, fmt, ops::Range, path::Path, sync::Arc};

use sha2::{Digest, Sha256};

use crate::{
    Error, File, FileKind,
    error::Result,
    filesystem::{has_entry, read_bounded_file, write_tree},
    tar_format::{append_entry, parse_entry, redact_tar_error},
    tree::{check_size, normalize_tree},
};

pub type Hash = [u8; 32];

pub fn compute_sha256(bytes: &[u8]) -> Hash {
    Sha256::digest(bytes).into()
}

/// A validated file tree that is cheap to clone. It is uncompressed, which rules out decompression bombs.
#[derive(Clone)]
pub struct Archive {
    bytes: Arc<Vec<u8>>,
    /// One entry for each file, sorted by path.
    index: Arc<[IndexEntry]>,
    hash: Hash,
}

struct IndexEntry {
    path: String,
    kind: FileKind,
    content: Content,
}

enum Content {
    Range(Range<usize>),
    LinkTarget(Vec<u8>),
}

impl IndexEntry {
    fn to_file<'a>(&'a self, bytes: &'a [u8]) -> File<'a> {
        let data = match &self.content {
            Content::Range(range) => &bytes[range.clone()],
            Content::LinkTarget(target) => target,
        };
        File { path: &self.path, kind: self.kind, data }
    }
}

impl fmt::Debug for Archive {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Archive({})", hex::encode(self.hash))
    }
}

impl Archive {
    pub fn open(bytes: Vec<u8>) -> Result<Self> {
        let hash = compute_sha256(&bytes);
        Self::open_with_hash(bytes, hash)
    }

    /// Like [`Self::open`], for a caller that has already computed `hash`, the SHA-256 of `bytes`.
    pub fn open_with_hash(bytes: Vec<u8>, hash: Hash) -> Result<Self> {
        let mut index = read_index(&bytes)?;
        let files = normalize_tree(index.iter().map(|entry| entry.to_file(&bytes)))?;
        let directories = files.iter().filter(|file| file.kind == FileKind::Directory);
        let mut empty_directories: HashSet<_> = directories.map(|file| file.path.to_owned()).collect();
        index.retain(|entry| entry.kind != FileKind::Directory || empty_directories.remove(&entry.path));
        index.sort_by(|left, right| left.path.cmp(&right.path));
        Ok(Self { bytes: bytes.into(), index: index.into(), hash })
    }

    pub fn from_files<'a>(files: impl IntoIterator<Item = File<'a>>) -> Result<Self> {
        let mut builder = tar::Builder::new(Vec::new());
        for File { path, kind, data } in normalize_tree(files)? {
            append_entry(&mut builder, path, kind, data.len() as u64, data).map_err(Error::new_bad_archive)?;
        }
        Self::open(builder.into_inner().map_err(Error::new_bad_archive)?)
    }

    /// Returns the files under `prefix` as a separate archive. Fails if a symbolic link points outside `prefix`.
    pub fn extract_subtree(&self, prefix: &str) -> Result<Self> {
        Self::from_files(self.iter_files_under(prefix))
    }

    /// Reads the archive file at `path`. Stops reading and fails once it exceeds [`crate::MAX_ARCHIVE_BYTES`].
    pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
        read_bounded_file(path)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn hash(&self) -> Hash {
        self.hash
    }

    /// Iterates over the files in path order.
    pub fn iter_files(&self) -> impl Iterator<Item = File<'_>> {
        self.index.iter().map(|entry| entry.to_file(&self.bytes))
    }

    /// The content of the regular or executable file at `path`.
    pub fn get_content(&self, path: &str) -> Option<&[u8]> {
        let file = self.get_file(path)?;
        matches!(file.kind, FileKind::Regular | FileKind::Executable).then_some(file.data)
    }

    pub fn get_file(&self, path: &str) -> Option<File<'_>> {
        let entry_index = self.index.binary_search_by(|entry| entry.path.as_str().cmp(path)).ok()?;
        Some(self.index[entry_index].to_file(&self.bytes))
    }

    /// The files whose paths start with `prefix`, with `prefix` removed.
    pub fn iter_files_under<'a>(&'a self, prefix: &str) -> impl Iterator<Item = File<'a>> + use<'a> {
        let entries = &self.index[self.index.partition_point(|entry| entry.path.as_str() < prefix)..];
        let entries = &entries[..entries.partition_point(|entry| entry.path.starts_with(prefix))];
        let prefix_length = prefix.len();
        entries.iter().map(move |entry| File { path: &entry.path[prefix_length..], ..entry.to_file(&self.bytes) })
    }

    /// Writes the files into `directory`, which must be new or empty.
    pub fn unpack(&self, directory: &Path) -> Result<()> {
        write_tree(directory, &self.iter_files().collect::<Vec<_>>())
    }

    /// Like [`Self::unpack`], but does nothing if `directory` already contains these files.
    pub fn unpack_if_missing(&self, directory: &Path) -> Result<()> {
        let is_unpacked = directory.is_dir() && self.iter_files().all(|file| has_entry(directory, file));
        if is_unpacked { Ok(()) } else { self.unpack(directory) }
    }
}

fn read_index(bytes: &[u8]) -> Result<Vec<IndexEntry>> {
    check_size(bytes.len(), 0)?;
    let mut index = Vec::new();
    for entry in tar::Archive::new(bytes).entries().map_err(redact_tar_error)? {
        let entry = entry.map_err(redact_tar_error)?;
        let Some((path, kind)) = parse_entry(&entry)? else { continue };
        let content = match kind {
            FileKind::Symlink => Content::LinkTarget(entry.link_name_bytes().unwrap_or_default().into()),
            FileKind::Directory => Content::Range(0..0),
            FileKind::Regular | FileKind::Executable => {
                let start = entry.raw_file_position() as usize;
                let end = start.saturating_add(entry.size() as usize);
                if end > bytes.len() {
                    return Err(Error::BadArchive(format!("entry {path} is truncated")));
                }
                Content::Range(start..end)
            }
        };
        index.push(IndexEntry { path, kind, content });
        check_size(0, index.len())?;
    }
    Ok(index)
}

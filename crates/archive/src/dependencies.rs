//! A project's dependencies as a tar file that is streamed from disk and never held in memory.

use std::{
    cell::Cell,
    fs,
    io::{self, BufReader, BufWriter, Read, Write},
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};

use crate::{
    Error, FileKind, Hash, check_path,
    error::Result,
    filesystem::{DiskEntry, list_directory},
    links::parse_target,
    tar_format::{append_entry, parse_entry, redact_tar_error},
    tree::list_parents,
};

pub const MAX_DEPENDENCY_BYTES: u64 = 4 << 30;
const MAX_DEPENDENCY_ENTRIES: usize = 1_000_000;
/// The tar library buffers long-name and PAX headers in memory, so their size has a separate limit.
const MAX_HEADER_BYTES: u64 = 64 << 10;
const BUFFER_BYTES: usize = 256 << 10;

#[derive(Clone, Debug)]
pub struct DependencyArchive {
    path: PathBuf,
    hash: Hash,
    size: u64,
}

impl DependencyArchive {
    /// Packs `source_directory` into `output_file`, except entries named `.git`. The output is deterministic.
    pub fn create(source_directory: &Path, output_file: &Path) -> Result<Self> {
        let output_directory = output_file.parent().filter(|parent| !parent.is_empty()).unwrap_or(Path::new("."));
        let canonicalize = |path: &Path| path.canonicalize().map_err(Error::wrap_io(path));
        if canonicalize(output_directory)?.starts_with(canonicalize(source_directory)?) {
            return Err(Error::BadArchive(format!(
                "output file {} is inside the source directory {}",
                output_file.display(),
                source_directory.display()
            )));
        }
        let file = tempfile::NamedTempFile::new_in(output_directory).map_err(Error::wrap_io(output_file))?;
        let builder = tar::Builder::new(BufWriter::with_capacity(BUFFER_BYTES, file));
        let mut writer = TreeWriter { builder, byte_count: 0, entry_count: 0 };
        writer.append_directory(source_directory, "")?;
        let file = writer.builder.into_inner().and_then(|buffer| Ok(buffer.into_inner()?));
        let file = file.map_err(Error::wrap_io(output_file))?;
        let archive = Self::open(file.path())?;
        file.persist(output_file).map_err(|error| Error::wrap_io(output_file)(error.error))?;
        Ok(Self { path: output_file.into(), ..archive })
    }

    /// Hashes the file at `path`. Its entries are validated by [`Self::for_each_entry`].
    pub fn open(path: &Path) -> Result<Self> {
        let read_limit = Cell::new(0);
        let (hash, size) = HashingReader::open(path, &read_limit)?.finish().map_err(Error::wrap_io(path))?;
        check_limits(size, 0)?;
        Ok(Self { path: path.into(), hash, size })
    }

    pub fn hash(&self) -> Hash {
        self.hash
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Calls `visit` with each entry's path, kind and content. The content of a symbolic link is its target.
    ///
    /// Paths are relative and unique, and none has a link or a file as an ancestor, but a link may point outside the
    /// tree. The hash is verified after the last entry, so the caller must discard its output on an error.
    pub fn for_each_entry(&self, mut visit: impl FnMut(&str, FileKind, &mut dyn Read) -> io::Result<()>) -> Result<()> {
        let read_limit = Cell::new(MAX_HEADER_BYTES);
        let mut tar = tar::Archive::new(HashingReader::open(&self.path, &read_limit)?);
        let mut previous = (String::new(), FileKind::Directory);
        for (index, entry) in tar.entries().map_err(redact_tar_error)?.enumerate() {
            check_limits(0, index + 1)?;
            let mut entry = entry.map_err(redact_tar_error)?;
            let Some((path, kind)) = parse_entry(&entry)? else { continue };
            check_order(&previous.0, previous.1, &path)?;
            read_limit.set(MAX_DEPENDENCY_BYTES);
            let target = entry.link_name_bytes().unwrap_or_default().into_owned();
            let size = entry.size();
            let mut content = (&mut entry).take(size);
            match kind {
                FileKind::Symlink => visit(&path, kind, &mut check_target(&path, &target)?.as_bytes()),
                FileKind::Directory => visit(&path, kind, &mut io::empty()),
                FileKind::Regular | FileKind::Executable => visit(&path, kind, &mut content),
            }
            .map_err(Error::wrap_io(Path::new(&path)))?;
            io::copy(&mut content, &mut io::sink()).map_err(Error::wrap_io(&self.path))?;
            if content.limit() > 0 {
                return Err(Error::BadArchive(format!("entry {path} is truncated")));
            }
            read_limit.set(MAX_HEADER_BYTES);
            previous = (path, kind);
        }
        let (hash, _) = tar.into_inner().finish().map_err(Error::wrap_io(&self.path))?;
        if hash != self.hash {
            let (path, actual, expected) = (self.path.display(), hex::encode(hash), hex::encode(self.hash));
            return Err(Error::BadArchive(format!("the hash of {path} is {actual}; expected {expected}")));
        }
        Ok(())
    }
}

fn check_limits(byte_count: u64, entry_count: usize) -> Result<()> {
    if byte_count > MAX_DEPENDENCY_BYTES {
        return Err(Error::BadArchive(format!(
            "dependency size of at least {byte_count} bytes exceeds the limit of {} GiB",
            MAX_DEPENDENCY_BYTES >> 30
        )));
    }
    if entry_count > MAX_DEPENDENCY_ENTRIES {
        return Err(Error::BadArchive(format!(
            "dependency entry count of at least {entry_count} exceeds the limit of {MAX_DEPENDENCY_ENTRIES} files"
        )));
    }
    Ok(())
}

/// In depth-first order, a duplicate or an entry below a link directly follows the entry that it conflicts with.
fn check_order(previous_path: &str, previous_kind: FileKind, path: &str) -> Result<()> {
    if path.split('/').le(previous_path.split('/')) {
        return Err(Error::BadArchive(format!("{path} is a duplicate or is not sorted after {previous_path}")));
    }
    if previous_kind != FileKind::Directory && list_parents(path).any(|parent| parent == previous_path) {
        return Err(Error::BadArchive(format!("{path} is nested under {previous_path}, which is not a directory")));
    }
    Ok(())
}

fn check_target<'a>(path: &str, target: &'a [u8]) -> Result<&'a str> {
    parse_target(target)
        .ok_or_else(|| Error::BadArchive(format!("the target of the symbolic link {path:?} is not a relative path")))
}

struct TreeWriter<W: Write> {
    builder: tar::Builder<W>,
    byte_count: u64,
    entry_count: usize,
}

impl<W: Write> TreeWriter<W> {
    fn append_directory(&mut self, directory: &Path, prefix: &str) -> Result<()> {
        let entries = list_directory(directory)?;
        let mut entries = entries.iter().filter(|entry| !entry.name.eq_ignore_ascii_case(".git"));
        entries.try_for_each(|entry| self.append_disk_entry(entry, &format!("{prefix}{}", entry.name)))
    }

    fn append_disk_entry(&mut self, entry: &DiskEntry, path: &str) -> Result<()> {
        entry.check_name()?;
        check_path(path)?;
        let kind = entry.kind.ok_or_else(|| Error::BadArchive(format!("{path} is a socket, FIFO or device")))?;
        let (size, data): (u64, Box<dyn Read>) = match kind {
            FileKind::Directory => {
                let entry_count = self.entry_count;
                self.append_directory(&entry.location, &format!("{path}/"))?;
                if self.entry_count > entry_count {
                    return Ok(());
                }
                (0, Box::new(io::empty()))
            }
            FileKind::Symlink => {
                let target = entry.read_link_target()?;
                check_target(path, &target)?;
                (target.len() as u64, Box::new(io::Cursor::new(target)))
            }
            FileKind::Regular | FileKind::Executable => {
                (entry.size, Box::new(fs::File::open(&entry.location).map_err(Error::wrap_io(&entry.location))?))
            }
        };
        self.byte_count += size;
        self.entry_count += 1;
        check_limits(self.byte_count, self.entry_count)?;
        let mut data = data.take(size);
        append_entry(&mut self.builder, path, kind, size, &mut data).map_err(Error::wrap_io(&entry.location))?;
        if data.limit() > 0 {
            return Err(Error::BadArchive(format!("{path} changed while it was being packed")));
        }
        Ok(())
    }
}

struct HashingReader<'a> {
    file: BufReader<io::Take<fs::File>>,
    hasher: Sha256,
    byte_count: u64,
    /// The number of further bytes that may be read. It is shared because the tar reader owns this value.
    read_limit: &'a Cell<u64>,
}

impl<'a> HashingReader<'a> {
    fn open(path: &Path, read_limit: &'a Cell<u64>) -> Result<Self> {
        let file = fs::File::open(path).map_err(Error::wrap_io(path))?;
        check_limits(file.metadata().map_err(Error::wrap_io(path))?.len(), 0)?;
        let file = BufReader::with_capacity(BUFFER_BYTES, file.take(MAX_DEPENDENCY_BYTES + 1));
        Ok(Self { file, hasher: Sha256::new(), byte_count: 0, read_limit })
    }

    /// Reads the rest of the file, and returns the hash and size of all of it.
    fn finish(mut self) -> io::Result<(Hash, u64)> {
        self.read_limit.set(u64::MAX);
        io::copy(&mut self, &mut io::sink())?;
        Ok((self.hasher.finalize().into(), self.byte_count))
    }
}

impl Read for HashingReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read(buffer)?;
        let read_limit = self.read_limit.get().checked_sub(length as u64).ok_or(io::ErrorKind::FileTooLarge)?;
        self.read_limit.set(read_limit);
        self.hasher.update(&buffer[..length]);
        self.byte_count += length as u64;
        Ok(length)
    }
}

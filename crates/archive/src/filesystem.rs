//! Reads and writes tree entries on disk, without following symbolic links.

use std::{
    fs,
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use crate::{Error, File, FileKind, MAX_ARCHIVE_BYTES, error::Result, tree::check_size};

pub(crate) struct DiskEntry {
    pub location: PathBuf,
    /// The file name, converted lossily if it is not UTF-8; see [`Self::check_name`].
    pub name: String,
    /// `None` for a socket, a FIFO or a device. `Directory` here does not imply that it is empty.
    pub kind: Option<FileKind>,
    pub size: u64,
}

impl DiskEntry {
    pub fn check_name(&self) -> Result<()> {
        match self.location.file_name().and_then(|name| name.to_str()) {
            Some(_) => Ok(()),
            None => Err(Error::BadArchive(format!("{} has a name that is not UTF-8", self.location.display()))),
        }
    }

    pub fn read_link_target(&self) -> Result<Vec<u8>> {
        let target = fs::read_link(&self.location).map_err(Error::wrap_io(&self.location))?;
        let bytes = target.into_os_string().into_encoded_bytes().into_iter();
        Ok(bytes.map(|byte| if cfg!(windows) && byte == b'\\' { b'/' } else { byte }).collect())
    }
}

/// The entries of `directory`, sorted by name.
pub(crate) fn list_directory(directory: &Path) -> Result<Vec<DiskEntry>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(directory).map_err(Error::wrap_io(directory))? {
        let entry = entry.map_err(Error::wrap_io(directory))?;
        let location = entry.path();
        let metadata = entry.metadata().map_err(Error::wrap_io(&location))?;
        let kind = match metadata.file_type() {
            file_type if file_type.is_dir() => Some(FileKind::Directory),
            file_type if file_type.is_symlink() => Some(FileKind::Symlink),
            file_type if !file_type.is_file() => None,
            _ if is_executable(&location, &metadata) => Some(FileKind::Executable),
            _ => Some(FileKind::Regular),
        };
        entries.push(DiskEntry {
            location,
            name: entry.file_name().to_string_lossy().into(),
            kind,
            size: metadata.len(),
        });
    }
    entries.sort_by(|left, right| left.name.cmp(&right.name));
    Ok(entries)
}

#[cfg(unix)]
fn is_executable(_: &Path, metadata: &fs::Metadata) -> bool {
    std::os::unix::fs::PermissionsExt::mode(&metadata.permissions()) & 0o100 != 0
}

#[cfg(not(unix))]
fn is_executable(path: &Path, _: &fs::Metadata) -> bool {
    let mut magic = [0; 2];
    fs::File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok() && magic == *b"#!"
}

pub(crate) fn read_bounded_file(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    fs::File::open(path)
        .and_then(|file| file.take(MAX_ARCHIVE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(Error::wrap_io(path))?;
    check_size(bytes.len(), 0)?;
    Ok(bytes)
}

/// Whether `directory` contains `file` with the same content or link target.
pub(crate) fn has_entry(directory: &Path, file: File) -> bool {
    let path = directory.join(file.path);
    match (file.kind, fs::read_link(&path)) {
        (FileKind::Symlink, Ok(target)) => target.as_os_str().as_encoded_bytes() == file.data,
        (FileKind::Directory, _) => path.is_dir(),
        _ => fs::read(path).is_ok_and(|content| content == file.data),
    }
}

/// Writes the validated `files` into `directory`, which must be new or empty.
pub(crate) fn write_tree(directory: &Path, files: &[File]) -> Result<()> {
    fs::create_dir_all(directory).map_err(Error::wrap_io(directory))?;
    if fs::read_dir(directory).map_err(Error::wrap_io(directory))?.next().is_some() {
        return Err(Error::DirectoryNotEmpty(directory.into()));
    }
    for &file in files {
        let path = directory.join(file.path);
        create_entry(&path, file).map_err(Error::wrap_io(&path))?;
    }
    // Links are created last, so no write follows one even if the file system treats two names as equal.
    for link in files.iter().filter(|file| file.kind == FileKind::Symlink) {
        let path = directory.join(link.path);
        create_link(&path, link.data).map_err(Error::wrap_io(&path))?;
    }
    Ok(())
}

/// For a symbolic link, creates only the parent directories.
fn create_entry(path: &Path, file: File) -> io::Result<()> {
    // On Windows, a colon denotes a drive or an alternate data stream.
    if cfg!(windows) && file.path.contains(':') {
        return Err(io::ErrorKind::InvalidFilename.into());
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    match file.kind {
        FileKind::Symlink => Ok(()),
        FileKind::Directory => fs::create_dir_all(path),
        FileKind::Regular | FileKind::Executable => {
            let mut options = fs::OpenOptions::new();
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(
                &mut options,
                if file.kind == FileKind::Executable { 0o755 } else { 0o644 },
            );
            options.write(true).create_new(true).open(path)?.write_all(file.data)
        }
    }
}

#[cfg(unix)]
fn create_link(path: &Path, target: &[u8]) -> io::Result<()> {
    use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

    std::os::unix::fs::symlink(OsStr::from_bytes(target), path)
}

/// Creating a link requires a privilege on Windows, so the target is written as a file, as git does.
#[cfg(not(unix))]
fn create_link(path: &Path, target: &[u8]) -> io::Result<()> {
    fs::File::create_new(path)?.write_all(target)
}

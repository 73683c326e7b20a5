//! The tar encoding of one entry. Owner, modification time and mode are fixed, so the encoding is deterministic.

use std::io::{self, Read, Write};

use tar::{Builder, Entry, EntryType, Header};

use crate::{Error, FileKind, check_path, error::Result};

const LINK_NAME_FIELD_BYTES: usize = 100;

/// Appends an entry whose content, or link target, is the `size` bytes of `data`.
pub(crate) fn append_entry(
    builder: &mut Builder<impl Write>,
    path: &str,
    kind: FileKind,
    size: u64,
    mut data: impl Read,
) -> io::Result<()> {
    let mut header = match kind {
        FileKind::Regular => build_header(EntryType::Regular, 0o644, size),
        FileKind::Executable => build_header(EntryType::Regular, 0o755, size),
        FileKind::Directory => build_header(EntryType::Directory, 0o755, 0),
        FileKind::Symlink => build_header(EntryType::Symlink, 0o777, 0),
    };
    if kind == FileKind::Symlink {
        // `Builder::append_link` normalizes the target, which would make it differ from the blob in git.
        let mut target = Vec::new();
        data.read_to_end(&mut target)?;
        header.set_link_name_literal(&target[..target.len().min(LINK_NAME_FIELD_BYTES)])?;
        if target.len() > LINK_NAME_FIELD_BYTES {
            target.push(0);
            let mut extension = build_header(EntryType::GNULongLink, 0o644, target.len() as u64);
            builder.append_data(&mut extension, "@LongLink", &target[..])?;
        }
    }
    let content = data.take(header.size()?);
    builder.append_data(&mut header, path, content)
}

fn build_header(entry_type: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(entry_type);
    header.set_mode(mode);
    header.set_uid(0);
    header.set_gid(0);
    header.set_size(size);
    header
}

/// The validated path and the kind of `entry`, or `None` for the root directory or a global header.
pub(crate) fn parse_entry(entry: &Entry<impl Read>) -> Result<Option<(String, FileKind)>> {
    let name = String::from_utf8(entry.path_bytes().into()).map_err(|_| {
        Error::BadArchive(format!(
            "a tar entry's path is not UTF-8, in the header at byte {}",
            entry.raw_header_position()
        ))
    })?;
    let mut path = name.strip_prefix("./").unwrap_or(&name);
    let kind = match entry.header().entry_type() {
        EntryType::XGlobalHeader => return Ok(None),
        EntryType::Directory if matches!(path, "" | ".") => return Ok(None),
        EntryType::Directory => {
            path = path.strip_suffix('/').unwrap_or(path);
            FileKind::Directory
        }
        EntryType::Regular if entry.header().mode().map_err(redact_tar_error)? & 0o100 != 0 => FileKind::Executable,
        EntryType::Regular => FileKind::Regular,
        EntryType::Symlink => FileKind::Symlink,
        _ => return Err(Error::BadArchive(format!("{path:.200} is a hard link or a special file"))),
    };
    check_path(path)?;
    Ok(Some((path.to_owned(), kind)))
}

/// The tar library's message quotes the input, which may be a key file passed by mistake.
pub(crate) fn redact_tar_error(_: io::Error) -> Error {
    Error::new_bad_archive("the input is not a complete, uncompressed tar file")
}

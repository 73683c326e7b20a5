//! Converts between files and frames. Symbolic links can be written, but are never read.

use std::{
    ffi::OsStr,
    fs::{self, OpenOptions},
    io::{self, Read, Write},
    os::unix::{
        ffi::OsStrExt,
        fs::{OpenOptionsExt, PermissionsExt, symlink},
    },
    path::Path,
    time::{Duration, UNIX_EPOCH},
};

use libc::O_NONBLOCK;

use crate::wire::{CHUNK_BYTES, FIRST_TESTS_ID, Frame, Kind, mode};

const MAX_DEPTH: usize = 64;

pub fn decode_path(field: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(field))
}

pub fn parse_paths(frame: &Frame) -> impl Iterator<Item = &Path> {
    frame.split_fields().filter(|field| !field.is_empty()).map(decode_path)
}

pub fn remove_path(path: &Path) {
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
}

pub fn write_entry(frame: &Frame) -> io::Result<()> {
    let (mode, name, contents) = frame.parse_file().ok_or(io::ErrorKind::InvalidData)?;
    let path = decode_path(name);
    if mode == mode::DIRECTORY {
        return fs::create_dir_all(path);
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    if mode == mode::SYMLINK {
        return symlink(self::decode_path(contents), path);
    }
    // Without `O_NONBLOCK`, opening a FIFO at `path` would block the init indefinitely.
    let mut open_options = OpenOptions::new();
    open_options.write(true).create(true).custom_flags(O_NONBLOCK).mode(if mode == mode::EXECUTABLE {
        0o755
    } else {
        0o644
    });
    let mut file = open_options.append(mode == mode::APPEND).truncate(mode != mode::APPEND).open(path)?;
    file.write_all(contents)?;
    if (1..FIRST_TESTS_ID).contains(&frame.id) {
        file.set_modified(UNIX_EPOCH + Duration::from_secs(frame.id.into()))?;
    }
    Ok(())
}

/// Emits a regular file's mode with no contents, then each chunk to append.
pub fn emit_chunks(mut file: fs::File, metadata: &fs::Metadata, mut emit: impl FnMut(&[u8], &[u8])) -> io::Result<()> {
    emit(if metadata.permissions().mode() & 0o100 == 0 { mode::REGULAR } else { mode::EXECUTABLE }, b"");
    let mut buffer = vec![0; CHUNK_BYTES];
    while let length @ 1.. = file.read(&mut buffer)? {
        emit(mode::APPEND, &buffer[..length]);
    }
    Ok(())
}

/// Emits the file or tree at `path`. Unreadable entries are skipped.
pub fn emit_tree(path: &Path, kind: Kind, id: u32, emit: &mut dyn FnMut(Frame)) {
    let Ok(metadata) = fs::symlink_metadata(path) else { return };
    let build_frame =
        |mode: &[u8], contents: &[u8]| Frame::from_fields(kind, id, [mode, path.as_os_str().as_bytes(), contents]);
    if metadata.is_dir() && path.components().count() < MAX_DEPTH {
        emit(build_frame(mode::DIRECTORY, b""));
        fs::read_dir(path).into_iter().flatten().flatten().for_each(|entry| emit_tree(&entry.path(), kind, id, emit));
    } else if metadata.is_file()
        && let Ok(file) = OpenOptions::new().read(true).custom_flags(O_NONBLOCK).open(path)
    {
        let _ = emit_chunks(file, &metadata, |mode, chunk| emit(build_frame(mode, chunk)));
    }
}

//! Copying and exporting whole directory trees, with their symbolic links and modification times.
//!
//! Build tools compare modification times, so losing them would trigger a rebuild.

use std::{
    fs::{self, File, Metadata},
    io,
    os::unix::{
        ffi::OsStrExt,
        fs::{MetadataExt, OpenOptionsExt, symlink},
    },
    path::{Path, PathBuf},
};

use super::{files, streams::send_frame};
use crate::wire::{Frame, Kind, mode};

/// Visits each entry below `root` that is on its file system, by relative path, with parents first.
pub fn walk_tree(root: &Path, mut visit: impl FnMut(&Path, &Metadata) -> io::Result<()>) -> io::Result<()> {
    let (device, mut pending) = (fs::metadata(root)?.dev(), vec![PathBuf::new()]);
    while let Some(directory) = pending.pop() {
        for entry in fs::read_dir(root.join(&directory))? {
            let entry = entry?;
            let (path, metadata) = (directory.join(entry.file_name()), entry.metadata()?);
            if metadata.is_dir() && metadata.dev() != device {
                continue;
            }
            visit(&path, &metadata).map_err(|error| io::Error::other(format!("{}: {error}", path.display())))?;
            pending.extend(metadata.is_dir().then_some(path));
        }
    }
    Ok(())
}

pub fn copy_tree(frame: &Frame) -> io::Result<()> {
    let fields: Vec<_> = frame.split_fields().collect();
    let [source_root, target_root, linked_suffixes @ ..] = &fields[..] else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    let (source_root, target_root) = (files::decode_path(source_root), files::decode_path(target_root));
    fs::create_dir_all(target_root)?;
    walk_tree(source_root, |path, metadata| {
        let (source, target) = (source_root.join(path), target_root.join(path));
        if metadata.is_dir() {
            fs::create_dir_all(target)
        } else if metadata.is_symlink() {
            symlink(fs::read_link(source)?, target)
        } else if linked_suffixes.iter().any(|suffix| path.as_os_str().as_bytes().ends_with(suffix)) {
            symlink(source, target)
        } else {
            let mut copy = File::options().write(true).create_new(true).mode(metadata.mode()).open(target)?;
            io::copy(&mut File::open(source)?, &mut copy)?;
            copy.set_modified(metadata.modified()?)
        }
    })
}

/// Code in the sandbox can make the directory unreadable, so an error is sent in the response and is not fatal.
pub fn export_tree(frame: &Frame) {
    let root = files::decode_path(&frame.body);
    let result = walk_tree(root, |path, metadata| {
        let emit = |mode: &[u8], contents: &[u8]| {
            let fields = [mode, path.as_os_str().as_bytes(), contents];
            send_frame(Frame::from_fields(Kind::Exported, metadata.mtime() as u32, fields));
        };
        if metadata.is_dir() {
            emit(mode::DIRECTORY, b"");
        } else if metadata.is_symlink() {
            emit(mode::SYMLINK, fs::read_link(root.join(path))?.as_os_str().as_bytes());
        } else if metadata.is_file() {
            files::emit_chunks(File::open(root.join(path))?, metadata, emit)?;
        }
        Ok(())
    });
    send_frame(Frame::new(Kind::Fetched, frame.id, result.err().map(|error| error.to_string()).unwrap_or_default()));
}

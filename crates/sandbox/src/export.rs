//! Saves a sandbox's directory on the host, for later sandboxes to mount read-only.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, Write},
    path::{Component, Path, PathBuf},
    time::{Duration, UNIX_EPOCH},
};

use crate::{
    Cause, Interruption, Session, Side,
    wire::{Frame, Kind, mode},
};

/// The fixed overhead that each entry adds toward `max_bytes`, in addition to its contents.
const ENTRY_OVERHEAD_BYTES: u64 = 1024;

impl Session {
    /// Saves `source` as the new host directory `target`, and returns its size. No process may be running.
    ///
    /// `max_bytes` is needed because sparse files and hard links take more space on the host than in the sandbox.
    pub fn export_directory(
        &mut self,
        side: Side,
        source: &str,
        target: &Path,
        max_bytes: u64,
    ) -> Result<u64, Interruption> {
        let mut writer = TreeWriter::create(target)?;
        self.send_frame(side, Frame::new(Kind::Export, 0, source));
        loop {
            match self.receive_frame()?.1 {
                frame if frame.kind == Kind::Fetched && frame.body.is_empty() => return Ok(writer.size),
                frame if frame.kind == Kind::Fetched => {
                    return Err(io::Error::other(String::from_utf8_lossy(&frame.body)).into());
                }
                frame if frame.kind == Kind::Exported => writer.write_frame(&frame)?,
                _ => {}
            }
            if writer.size > max_bytes {
                return Err(Interruption(
                    Cause::DiskLimit,
                    format!("Export of {source} exceeds the limit of {max_bytes} bytes."),
                ));
            }
        }
    }
}

/// Creates each entry exclusively, and only in directories that it created, so it never follows a symbolic link.
struct TreeWriter {
    root: PathBuf,
    directories: HashSet<PathBuf>,
    current_file: Option<File>,
    size: u64,
}

impl TreeWriter {
    fn create(root: &Path) -> io::Result<Self> {
        create_directory(root)?;
        Ok(Self { root: root.into(), directories: [PathBuf::new()].into(), current_file: None, size: 0 })
    }

    fn write_frame(&mut self, frame: &Frame) -> io::Result<()> {
        let build_error =
            || io::Error::new(io::ErrorKind::InvalidData, "an Exported frame is malformed or has an invalid path");
        let (entry_mode, name, contents) = frame.parse_file().ok_or_else(build_error)?;
        self.size += contents.len() as u64;
        if entry_mode != mode::APPEND {
            let name = PathBuf::from(&*String::from_utf8_lossy(name));
            let is_normalized = name.components().all(|component| matches!(component, Component::Normal(_)));
            if !is_normalized || !name.parent().is_some_and(|parent| self.directories.contains(parent)) {
                return Err(build_error());
            }
            let path = self.root.join(&name);
            self.size += ENTRY_OVERHEAD_BYTES;
            self.current_file = None;
            match entry_mode {
                mode::DIRECTORY => return create_directory(&path).map(|()| self.directories.extend([name])),
                mode::SYMLINK => return create_symlink(&String::from_utf8_lossy(contents), &path),
                _ => self.current_file = Some(File::create_new(&path)?),
            }
            set_mode(&path, if entry_mode == mode::EXECUTABLE { 0o755 } else { 0o644 })?;
        }
        let file = self.current_file.as_mut().ok_or_else(build_error)?;
        file.write_all(contents)?;
        file.set_modified(UNIX_EPOCH + Duration::from_secs(frame.id.into()))
    }
}

fn create_directory(path: &Path) -> io::Result<()> {
    fs::create_dir(path)?;
    set_mode(path, 0o755)
}

/// Sandboxes run as another user, so the result must not depend on the operator's umask.
fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    cfg_select! {
        unix => fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode)),
        _ => Err(io::ErrorKind::Unsupported.into()),
    }
}

fn create_symlink(target: &str, path: &Path) -> io::Result<()> {
    cfg_select! {
        unix => std::os::unix::fs::symlink(target, path),
        _ => Err(io::ErrorKind::Unsupported.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn write_frame_rejects_entries_outside_target() {
        let parent = tempfile::tempdir().unwrap();
        let outside = parent.path().join("outside");
        fs::create_dir(&outside).unwrap();
        let mut writer = TreeWriter::create(&parent.path().join("target")).unwrap();
        let mut write = |mode, path: &str, contents: &str| {
            writer.write_frame(&Frame::from_fields(Kind::Exported, 1, [mode, path.as_bytes(), contents.as_bytes()]))
        };
        write(mode::SYMLINK, "link", "../outside").unwrap();
        write(mode::SYMLINK, "dangling", "../outside/file").unwrap();
        let absolute = outside.join("file").display().to_string();
        for path in ["link/file", "dangling", "../outside/file", &absolute] {
            assert!(write(mode::REGULAR, path, "text").is_err(), "{path}");
        }
        assert!(write(mode::DIRECTORY, "link", "").is_err());
        assert_eq!(fs::read_dir(&outside).unwrap().count(), 0);
    }
}

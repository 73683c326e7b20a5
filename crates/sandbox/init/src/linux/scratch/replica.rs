//! One sandbox's copy of the scratch directory: detects local changes, and applies the other sandbox's.

use std::{
    collections::BTreeMap,
    fs::{self, File, FileTimes, Metadata, Permissions},
    hash::{DefaultHasher, Hasher},
    io::{self, Read, Write},
    os::unix::{
        ffi::OsStrExt,
        fs::{MetadataExt, OpenOptionsExt, PermissionsExt, symlink},
    },
    path::{Component, Path, PathBuf},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use libc::O_NONBLOCK;

use super::ROOT;
use crate::linux::{files, streams::send_frame};
use crate::wire::{CHUNK_BYTES, Frame, Kind, mode};

/// Prefixes of the directories in `/tmp` where test tools cache compiled code. Each sandbox keeps its own.
const TOOL_CACHES: [&str; 5] = ["go-build", "node-compile-cache", "v8-compile-cache", "jest_", "hsperfdata_"];
/// Longer than a tick of the kernel's clock. Two writes within one tick can leave the same `ctime`.
const TIMESTAMP_GRANULARITY: Duration = Duration::from_millis(20);

/// Operations of a `Sync` frame, in addition to those in [`mode`].
pub mod operation {
    pub const REMOVE: &[u8] = b"r";
    /// Ends an entry. The contents are its permissions and its modification time.
    pub const COMMIT: &[u8] = b"c";
    /// An empty file that replaces one whose contents are withheld.
    pub const PLACEHOLDER: &[u8] = b"p";
    /// The submission has read the placeholder.
    pub const ACCESSED: &[u8] = b"a";
}

#[derive(Clone, PartialEq)]
pub enum Contents {
    Directory,
    Link(PathBuf),
    /// A FIFO or a socket counts as an empty file.
    File {
        hash: u64,
        size: u64,
        modified: SystemTime,
    },
}

#[derive(Clone)]
pub struct Entry {
    pub contents: Contents,
    permissions: u32,
    /// The inode and its `ctime`, if they are old enough to show that the contents are unchanged.
    version: Option<(u64, SystemTime)>,
}

pub struct Replica {
    /// The state that was last synchronized with the other sandbox.
    pub entries: BTreeMap<PathBuf, Entry>,
    /// The entry that is being received.
    incoming: Option<PathBuf>,
}

impl Replica {
    pub const fn new() -> Self {
        Self { entries: BTreeMap::new(), incoming: None }
    }

    /// Updates `entries`. Returns the removed paths, children first, and the changed paths, parents first.
    pub fn scan_changes(&mut self) -> (Vec<PathBuf>, Vec<PathBuf>) {
        let (mut current, mut pending) = (BTreeMap::new(), vec![PathBuf::from(ROOT)]);
        while let Some(directory) = pending.pop() {
            let children =
                run_action_with_access(&directory, || fs::read_dir(&directory)).into_iter().flatten().flatten();
            for path in children.map(|child| child.path()).filter(|path| !is_tool_cache(path)) {
                let cached_entry = self.entries.get(&path);
                let is_incoming = self.incoming.as_ref() == Some(&path);
                let entry = if is_incoming { cached_entry.cloned() } else { read_entry(&path, cached_entry).ok() };
                if let Some(entry) = entry {
                    pending.extend((entry.contents == Contents::Directory).then(|| path.clone()));
                    current.insert(path, entry);
                }
            }
        }
        let previous = std::mem::replace(&mut self.entries, current);
        let is_changed = |(path, entry): &(&PathBuf, &Entry)| {
            previous.get(*path).is_none_or(|old| old.contents != entry.contents || old.permissions != entry.permissions)
        };
        let changed = self.entries.iter().filter(is_changed).map(|(path, _)| path.clone()).collect();
        (previous.into_keys().rev().filter(|path| !self.entries.contains_key(path)).collect(), changed)
    }

    /// Sends the entry at `path`. If `is_withheld`, a placeholder is sent instead of a file's contents.
    pub fn send_entry(&self, path: &Path, is_withheld: bool) {
        let Some(entry) = self.entries.get(path) else { return };
        let mut mtime = UNIX_EPOCH;
        match &entry.contents {
            Contents::Directory => send_operation(mode::DIRECTORY, path, b""),
            Contents::Link(target) => send_operation(mode::SYMLINK, path, target.as_os_str().as_bytes()),
            Contents::File { .. } if is_withheld => send_operation(operation::PLACEHOLDER, path, b""),
            Contents::File { size, modified, .. } => {
                mtime = *modified;
                send_operation(mode::REGULAR, path, b"");
                if *size > 0 {
                    let _ = read_chunks(path, |chunk| send_operation(mode::APPEND, path, chunk));
                }
            }
        }
        let nanoseconds = mtime.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
        send_operation(operation::COMMIT, path, format!("{} {nanoseconds}", entry.permissions).as_bytes());
    }

    /// Applies one operation from the other sandbox. It never follows a link, and never writes outside [`ROOT`].
    pub fn apply_operation(&mut self, kind: &[u8], path: &Path, contents: &[u8]) -> io::Result<()> {
        let starts_entry = ![mode::APPEND, operation::COMMIT].contains(&kind);
        let was_incoming = self.incoming.take().as_deref() == Some(path);
        let parent = path.parent().filter(|_| is_scratch_path(path) && (starts_entry || was_incoming));
        let parent = parent.ok_or(io::ErrorKind::InvalidInput)?;
        run_action_with_access(parent, || match kind {
            mode::APPEND if path.is_symlink() => Err(io::ErrorKind::InvalidInput.into()),
            mode::APPEND => open_file(File::options().append(true), path)?.write_all(contents),
            operation::COMMIT => set_metadata(path, contents),
            operation::REMOVE => remove_entry(path),
            mode::DIRECTORY if fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_dir()) => Ok(()),
            mode::DIRECTORY => remove_entry(path).and_then(|()| fs::create_dir(path)),
            mode::SYMLINK => remove_entry(path).and_then(|()| symlink(files::decode_path(contents), path)),
            // Truncates the existing file instead of replacing it, because a process may have it open.
            _ if fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_file()) => {
                fs::set_permissions(path, Permissions::from_mode(0o600))?;
                open_file(File::options().write(true).truncate(true), path).map(drop)
            }
            _ => remove_entry(path).and_then(|()| File::create_new(path).map(drop)),
        })?;
        match kind {
            operation::REMOVE => drop(self.entries.remove(path)),
            operation::COMMIT => drop(self.entries.insert(path.into(), read_entry(path, None)?)),
            _ => self.incoming = Some(path.into()),
        }
        Ok(())
    }

    pub fn is_incoming(&self, path: &Path) -> bool {
        self.incoming.as_deref() == Some(path)
    }
}

pub fn send_operation(kind: &[u8], path: &Path, contents: &[u8]) {
    send_frame(Frame::from_fields(Kind::Sync, 0, [kind, path.as_os_str().as_bytes(), contents]));
}

pub fn hash_bytes(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}

pub fn is_tool_cache(path: &Path) -> bool {
    let top_level = path.strip_prefix(ROOT).ok().and_then(|relative| relative.iter().next()).unwrap_or_default();
    TOOL_CACHES.iter().any(|prefix| top_level.as_bytes().starts_with(prefix.as_bytes()))
}

/// Whether `path` is strictly inside [`ROOT`], with no `..` and no link among its ancestors.
fn is_scratch_path(path: &Path) -> bool {
    let is_link = |ancestor: &Path| {
        run_action_with_access(ancestor, || fs::symlink_metadata(ancestor)).is_ok_and(|metadata| metadata.is_symlink())
    };
    path.parent().is_some_and(|parent| parent.starts_with(ROOT))
        && path.components().all(|component| component != Component::ParentDir)
        && !is_tool_cache(path)
        && !path.ancestors().skip(1).any(is_link)
}

fn read_entry(path: &Path, cached_entry: Option<&Entry>) -> io::Result<Entry> {
    let parent = path.parent().unwrap_or(path);
    let metadata = run_action_with_access(parent, || fs::symlink_metadata(path))?;
    let version = get_version(&metadata);
    if let Some(cached_entry) = cached_entry.filter(|cached_entry| version.is_some() && cached_entry.version == version)
    {
        return Ok(cached_entry.clone());
    }
    let contents = if metadata.is_dir() {
        Contents::Directory
    } else if metadata.is_symlink() {
        Contents::Link(run_action_with_access(parent, || fs::read_link(path))?)
    } else {
        let (mut hasher, size) = (DefaultHasher::new(), if metadata.is_file() { metadata.len() } else { 0 });
        // Reading a placeholder would update its access time.
        if size > 0 {
            read_chunks(path, |chunk| hasher.write(chunk))?;
        }
        Contents::File { hash: hasher.finish(), size, modified: metadata.modified()? }
    };
    Ok(Entry { contents, permissions: metadata.mode() & 0o7777, version })
}

fn get_version(metadata: &Metadata) -> Option<(u64, SystemTime)> {
    let changed = UNIX_EPOCH + Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec() as u32);
    (changed.elapsed().ok()? > TIMESTAMP_GRANULARITY).then_some((metadata.ino(), changed))
}

fn open_file(options: &mut fs::OpenOptions, path: &Path) -> io::Result<File> {
    // Without O_NONBLOCK, opening a FIFO would block the init.
    options.custom_flags(O_NONBLOCK).open(path)
}

fn read_chunks(path: &Path, mut consume: impl FnMut(&[u8])) -> io::Result<()> {
    let mut file = run_action_with_access(path, || open_file(File::options().read(true), path))?;
    let mut buffer = vec![0; CHUNK_BYTES];
    while let length @ 1.. = file.read(&mut buffer)? {
        consume(&buffer[..length]);
    }
    Ok(())
}

fn remove_entry(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir(path).or_else(|_| fs::remove_dir_all(path)),
        Ok(_) => fs::remove_file(path),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    }
}

/// Also resets a file's access time, so that the next read updates it.
fn set_metadata(path: &Path, encoded: &[u8]) -> io::Result<()> {
    let parse = || {
        let (permissions, nanoseconds) = str::from_utf8(encoded).ok()?.split_once(' ')?;
        Some((permissions.parse().ok()?, Duration::from_nanos(nanoseconds.parse().unwrap_or(u64::MAX))))
    };
    let (permissions, mtime) = parse().ok_or(io::ErrorKind::InvalidData)?;
    let metadata = fs::symlink_metadata(path)?;
    if metadata.is_file() {
        let times = FileTimes::new().set_accessed(UNIX_EPOCH).set_modified(UNIX_EPOCH + mtime);
        open_file(File::options().write(true), path)?.set_times(times)?;
    }
    if metadata.is_symlink() { Ok(()) } else { fs::set_permissions(path, Permissions::from_mode(permissions)) }
}

/// If `action` is denied, runs it again with the owner's permissions temporarily set on `path` and its ancestors.
pub fn run_action_with_access<T>(path: &Path, action: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match action() {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {}
        result => return result,
    }
    let ancestors: Vec<_> = path.ancestors().filter(|ancestor| ancestor.starts_with(ROOT)).collect();
    let mut original_permissions = Vec::new();
    for ancestor in ancestors.into_iter().rev() {
        let Some(metadata) = fs::symlink_metadata(ancestor).ok().filter(|metadata| !metadata.is_symlink()) else {
            break;
        };
        if metadata.mode() & 0o700 != 0o700 {
            let _ = fs::set_permissions(ancestor, Permissions::from_mode(metadata.mode() | 0o700));
            original_permissions.push((ancestor, metadata.permissions()));
        }
    }
    let result = action();
    original_permissions
        .into_iter()
        .rev()
        .for_each(|(ancestor, permissions)| drop(fs::set_permissions(ancestor, permissions)));
    result
}

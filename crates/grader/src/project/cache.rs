//! Directories on the host that are built once and shared read-only by every job and process.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    time::SystemTime,
};

/// Stores an entry's size in bytes. Its modification time records the entry's last use.
const SIZE_FILE: &str = "size";

pub struct Cache<'a> {
    pub root: &'a Path,
    pub max_bytes: u64,
}

/// A cache entry, whose shared lock prevents eviction until it is dropped.
pub struct Entry {
    pub path: PathBuf,
    pub size: u64,
    _lock: File,
}

impl Cache<'_> {
    pub fn open_entry(&self, key: &str) -> io::Result<Option<Entry>> {
        let (lock, path) = (self.open_lock(key, "use")?, self.root.join(key));
        lock.lock_shared()?;
        let marker = match File::options().read(true).write(true).open(path.join(SIZE_FILE)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            marker => marker?,
        };
        marker.set_modified(SystemTime::now())?;
        let size = io::read_to_string(marker)?.parse().map_err(io::Error::other)?;
        Ok(Some(Entry { path, size, _lock: lock }))
    }

    /// On a miss, `build` populates its directory argument and returns the size in bytes. Concurrent callers block.
    pub fn open_or_build_entry<E: From<io::Error>>(
        &self,
        key: &str,
        build: impl FnOnce(&Path) -> Result<u64, E>,
    ) -> Result<Entry, E> {
        if let Some(entry) = self.open_entry(key)? {
            return Ok(entry);
        }
        let (build_lock, use_lock) = (self.open_lock(key, "build")?, self.open_lock(key, "use")?);
        build_lock.lock()?;
        use_lock.lock_shared()?;
        if let Some(entry) = self.open_entry(key)? {
            return Ok(entry);
        }
        // A directory without `SIZE_FILE` is an incomplete entry from a crashed build.
        let path = self.root.join(key);
        let _ = fs::remove_dir_all(&path);
        fs::create_dir(&path)?;
        let size = build(&path).inspect_err(|_| drop(fs::remove_dir_all(&path)))?;
        let partial = path.join("size.partial");
        fs::write(&partial, size.to_string())?;
        // Without a sync, a power failure could truncate the entry's files and fail correct submissions.
        #[cfg(target_os = "linux")]
        rustix::fs::syncfs(&use_lock).map_err(io::Error::from)?;
        fs::rename(partial, path.join(SIZE_FILE))?;
        self.evict_entries()?;
        Ok(Entry { path, size, _lock: use_lock })
    }

    /// Evicts unlocked entries, least recently used first, until the total size is at most `max_bytes`.
    fn evict_entries(&self) -> io::Result<()> {
        let read_entry = |entry: fs::DirEntry| {
            let marker = entry.path().join(SIZE_FILE);
            let size: u64 = fs::read_to_string(&marker).ok()?.parse().ok()?;
            Some((marker.metadata().ok()?.modified().ok()?, size, entry.file_name().into_string().ok()?))
        };
        let mut entries: Vec<_> = fs::read_dir(self.root)?.flatten().filter_map(read_entry).collect();
        entries.sort();
        let mut total_bytes: u64 = entries.iter().map(|(_, size, _)| size).sum();
        for (_, size, key) in entries {
            let lock = self.open_lock(&key, "use")?;
            if total_bytes > self.max_bytes && lock.try_lock().is_ok() {
                // Another process may have evicted it already.
                let path = self.root.join(key);
                let _ = fs::remove_file(path.join(SIZE_FILE)).and_then(|()| fs::remove_dir_all(path));
                total_bytes -= size;
            }
        }
        Ok(())
    }

    fn open_lock(&self, key: &str, purpose: &str) -> io::Result<File> {
        let mut builder = fs::DirBuilder::new();
        // Entries are world-readable, because sandboxes run as other users. Mode 0700 on `root` excludes other
        // accounts.
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        let add_context = |error: io::Error| {
            io::Error::other(format!("Cannot open cache directory {}: {error}.", self.root.display()))
        };
        builder.recursive(true).create(self.root).map_err(add_context)?;
        File::options().append(true).create(true).open(self.root.join(format!("{key}.{purpose}"))).map_err(add_context)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn eviction_removes_oldest_unused_entry() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache { root: root.path(), max_bytes: 30 };
        let build = |key| cache.open_or_build_entry(key, |_| io::Result::Ok(10)).unwrap();
        let _in_use = build("a");
        ["b", "c", "d"].into_iter().for_each(|key| drop(build(key)));
        assert_eq!(["a", "b", "c", "d"].map(|key| cache.open_entry(key).unwrap().is_some()), [true, false, true, true]);
    }

    #[test]
    fn failed_build_creates_no_entry() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache { root: root.path(), max_bytes: 30 };
        assert!(cache.open_or_build_entry("a", |_| io::Result::Err(io::ErrorKind::Other.into())).is_err());
        assert!(cache.open_entry("a").unwrap().is_none());
    }
}

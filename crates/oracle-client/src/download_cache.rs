//! A per-user cache of dependency archives, keyed by hash. Errors are ignored, because they only cause a cache miss.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use tranchelock_archive::DependencyArchive;
use tranchelock_types::Digest;

/// An entry that is unused for this long is removed when another is stored.
const RETENTION: Duration = Duration::from_hours(30 * 24);

pub(super) struct DownloadCache {
    directory: PathBuf,
}

impl DownloadCache {
    /// Locates the cache in the user's cache directory. Returns `None` if the user has none.
    pub fn from_environment() -> Option<Self> {
        let configured = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let root = configured.or_else(|| Some(env::home_dir()?.join(".cache")))?;
        Some(Self { directory: root.join("tranchelock/downloads") })
    }

    /// Returns whether `destination` now holds the archive whose SHA-256 is `hash`.
    pub fn restore_archive(&self, hash: Digest, destination: &Path) -> bool {
        let entry = self.get_entry_path(hash);
        let _ = fs::File::options().write(true).open(&entry).and_then(|file| file.set_modified(SystemTime::now()));
        link_or_copy_file(&entry, destination).is_ok() && has_hash(destination, hash)
    }

    pub fn store_archive(&self, hash: Digest, source: &Path) {
        self.remove_expired_entries();
        let _ =
            fs::create_dir_all(&self.directory).and_then(|()| link_or_copy_file(source, &self.get_entry_path(hash)));
    }

    fn get_entry_path(&self, hash: Digest) -> PathBuf {
        self.directory.join(format!("{hash}.tar"))
    }

    fn remove_expired_entries(&self) {
        for entry in fs::read_dir(&self.directory).into_iter().flatten().flatten() {
            let modified = entry.metadata().and_then(|metadata| metadata.modified());
            if modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > RETENTION)) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

pub(super) fn has_hash(path: &Path, hash: Digest) -> bool {
    DependencyArchive::open(path).is_ok_and(|archive| Digest(archive.hash()) == hash)
}

fn link_or_copy_file(source: &Path, destination: &Path) -> io::Result<()> {
    // A copy would write through an existing hard link.
    let _ = fs::remove_file(destination);
    fs::hard_link(source, destination).or_else(|_| fs::copy(source, destination).map(drop))
}

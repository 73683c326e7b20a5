//! Exclusive locks among tasks and processes.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
};

use tokio::sync::{Mutex, MutexGuard};

/// Queues this process's tasks, so that only one of them blocks a thread on a lock file.
#[derive(Default)]
pub struct LockQueue(Mutex<()>);

/// An exclusive lock. Released on drop or process exit.
pub struct LockGuard<'a> {
    _file: File,
    _task_guard: MutexGuard<'a, ()>,
}

impl LockQueue {
    pub async fn acquire_lock(&self, path: PathBuf) -> io::Result<LockGuard<'_>> {
        let task_guard = self.0.lock().await;
        Ok(LockGuard { _file: lock_file(path).await?, _task_guard: task_guard })
    }
}

/// Returns `database_path` + `.` + `suffix`, canonicalized so that all symlinks to one database share one lock file.
pub(crate) fn resolve_lock_path(database_path: &Path, suffix: &str) -> io::Result<PathBuf> {
    Ok(database_path.canonicalize()?.with_added_extension(suffix))
}

/// Exclusively locks `path`, until the result is dropped or the process exits.
pub(crate) async fn lock_file(path: PathBuf) -> io::Result<File> {
    let open_and_lock = |path: &Path| {
        let file = match File::create(path) {
            // Another user, such as root, created the file. A lock on a local file needs only read access.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied && path.exists() => File::open(path),
            result => result,
        }?;
        file.lock().map(|()| file)
    };
    let add_path = |path: &Path, error: io::Error| {
        io::Error::new(error.kind(), format!("cannot lock {}: {error}", path.display()))
    };
    tokio::task::spawn_blocking(move || open_and_lock(&path).map_err(|error| add_path(&path, error))).await?
}

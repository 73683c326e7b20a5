//! The submission's replica: reports every change, and every read of a placeholder.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::fs::MetadataExt,
    path::PathBuf,
    sync::{LazyLock, Mutex},
};

use super::replica::{Replica, operation, send_operation};
use crate::linux::{files, resource_monitor};
use crate::wire::{Frame, mode};

struct State {
    replica: Replica,
    placeholders: BTreeSet<PathBuf>,
}

static STATE: LazyLock<Mutex<State>> = LazyLock::new(|| {
    let mut replica = Replica::new();
    // The initial scan prevents build output from being reported as a change made by a call.
    replica.scan_changes();
    Mutex::new(State { replica, placeholders: BTreeSet::new() })
});

/// Records the initial state. Must run before the first call starts.
pub fn initialize_replica() {
    LazyLock::force(&STATE);
}

pub fn apply_change(frame: &Frame) {
    let Some((kind, name, contents)) = frame.parse_file() else { return };
    let (path, mut state) = (files::decode_path(name), STATE.lock().unwrap());
    let result = state.replica.apply_operation(kind, path, contents);
    match kind {
        operation::PLACEHOLDER if result.is_ok() => drop(state.placeholders.insert(path.into())),
        operation::COMMIT | mode::APPEND => {}
        _ => drop(state.placeholders.remove(path)),
    }
    result.unwrap_or_else(|_| resource_monitor::enforce_limits());
}

pub fn send_changes() {
    let State { replica, placeholders } = &mut *STATE.lock().unwrap();
    let (removed, changed) = replica.scan_changes();
    removed.iter().for_each(|path| send_operation(operation::REMOVE, path, b""));
    changed.iter().for_each(|path| replica.send_entry(path, false));
    for path in removed.iter().chain(&changed) {
        placeholders.remove(path);
    }
    let is_accessed = |path: &PathBuf| {
        !replica.is_incoming(path) && fs::symlink_metadata(path).is_ok_and(|metadata| metadata.atime() != 0)
    };
    placeholders.extract_if(.., is_accessed).for_each(|path| send_operation(operation::ACCESSED, &path, b""));
}

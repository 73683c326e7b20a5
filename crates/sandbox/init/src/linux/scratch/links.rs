//! Path resolution that does not depend on the calling process, and does not need the target to exist.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

use super::replica::run_action_with_access;
use crate::linux::get_options;

/// The maximum number of symbolic links in one lookup, equal to the kernel's `MAXSYMLINKS`.
const MAX_LINKS: usize = 40;

/// Follows every link in the absolute `path`. `None` if resolution enters the work directory or `/proc`, whose links
/// differ for each process. A loop, which nothing can open, resolves to one of its links.
pub fn resolve_path(path: &Path) -> Option<PathBuf> {
    let (mut resolved, mut remaining, mut link_count) = (PathBuf::new(), path.to_owned(), 0);
    loop {
        let mut components = remaining.components();
        match components.next() {
            None => return Some(resolved),
            Some(Component::ParentDir) => drop(resolved.pop()),
            Some(Component::CurDir) => {}
            Some(component) => resolved.push(component),
        }
        remaining = components.as_path().to_owned();
        if resolved.starts_with("/proc") || resolved.starts_with(&get_options().work_directory) {
            return None;
        }
        if let Ok(target) = run_action_with_access(&resolved, || fs::read_link(&resolved)) {
            link_count += 1;
            if link_count > MAX_LINKS {
                return Some(resolved);
            }
            resolved.pop();
            remaining = target.join(remaining);
        }
    }
}

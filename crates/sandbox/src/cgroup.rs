//! One cgroup per session, so that sessions get equal CPU shares regardless of their task counts.
//!
//! Only a cgroup v2 that was delegated to this process is used, and nothing outside it is written.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use tempfile::TempDir;

const MOUNT_POINT: &str = "/sys/fs/cgroup";
/// A cgroup that distributes CPU time to its children cannot hold processes, so this process moves to a child.
const GRADER_CGROUP: &str = "grader";

static DELEGATED_ROOT: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let membership = fs::read_to_string("/proc/self/cgroup").ok()?;
    let root = Path::new(MOUNT_POINT).join(membership.lines().find_map(|line| line.strip_prefix("0::/"))?);
    (is_delegated(&root) && enable_cpu_controller(&root, std::process::id()).is_ok()).then_some(root)
});

pub struct SessionCgroup(PathBuf);

impl SessionCgroup {
    /// Creates the session's cgroup. Returns `None` if no cgroup is delegated.
    pub fn create() -> Option<Self> {
        let directory = TempDir::with_prefix_in("session-", DELEGATED_ROOT.as_ref()?).ok()?;
        Some(Self(directory.keep()))
    }

    /// A process joins the cgroup by writing `0` to this file.
    pub fn open_process_list(&self) -> Option<File> {
        File::options().write(true).open(self.0.join("cgroup.procs")).ok()
    }
}

impl Drop for SessionCgroup {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}

/// systemd sets these attributes on the cgroup of a unit with `Delegate=`.
#[cfg(target_os = "linux")]
fn is_delegated(cgroup: &Path) -> bool {
    ["user.delegate", "trusted.delegate"].into_iter().any(|name| {
        let mut value = [0_u8; 1];
        rustix::fs::getxattr(cgroup, name, &mut value[..]).is_ok() && value == *b"1"
    })
}

#[cfg(not(target_os = "linux"))]
fn is_delegated(_: &Path) -> bool {
    false
}

/// Fails without changes unless `root` has the `cpu` controller and `process_id` is its only process.
fn enable_cpu_controller(root: &Path, process_id: u32) -> io::Result<()> {
    let has_controller =
        fs::read_to_string(root.join("cgroup.controllers"))?.split_whitespace().any(|name| name == "cpu");
    if !has_controller || fs::read_to_string(root.join("cgroup.procs"))?.trim() != process_id.to_string() {
        return Err(io::ErrorKind::Unsupported.into());
    }
    fs::create_dir_all(root.join(GRADER_CGROUP))?;
    fs::write(root.join(GRADER_CGROUP).join("cgroup.procs"), process_id.to_string())?;
    fs::write(root.join("cgroup.subtree_control"), "+cpu")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn enable_cpu_controller_requires_controller_and_single_process() {
        for (controllers, processes, expected) in
            [("cpu memory\n", "7\n", true), ("cpuset memory\n", "7\n", false), ("cpu\n", "7\n8\n", false)]
        {
            let directory = TempDir::new().unwrap();
            let root = directory.path();
            fs::write(root.join("cgroup.controllers"), controllers).unwrap();
            fs::write(root.join("cgroup.procs"), processes).unwrap();
            assert!(!is_delegated(root));
            assert_eq!(enable_cpu_controller(root, 7).is_ok(), expected);
            assert_eq!(root.join("grader/cgroup.procs").exists(), expected);
            assert_eq!(root.join("cgroup.subtree_control").exists(), expected);
        }
    }
}

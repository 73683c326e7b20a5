//! The host programs and libraries that are mounted in a sandbox.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
};

/// System programs, libraries and headers. The rest of `/usr` is excluded because `/usr/src` and `/usr/local/etc` can
/// contain applications and their secrets.
const SYSTEM_MOUNTS: &str = "/bin /sbin /lib /lib64 /usr/bin /usr/sbin /usr/lib /usr/lib64 /usr/libexec /usr/include \
    /usr/share /usr/local/bin /usr/local/lib /usr/local/lib64 /usr/local/include /etc/alternatives /etc/ld.so.cache";
const SYSTEM_PATH: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];

/// The container image, mounts, `PATH` and environment of a runtime on this host.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct View {
    pub image: Option<String>,
    /// Host paths that are mounted read-only at the same paths in the sandbox.
    pub mounts: Vec<PathBuf>,
    pub path: Vec<PathBuf>,
    pub env: BTreeMap<String, String>,
}

pub fn find_program_on_path(program: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    env::split_paths(&path)
        .filter(|entry| entry.is_absolute())
        .map(|entry| entry.join(program))
        .find(|candidate| candidate.is_file())
}

impl View {
    pub fn from_system() -> Self {
        let mut view = Self { path: SYSTEM_PATH.map(PathBuf::from).into(), ..Self::default() };
        SYSTEM_MOUNTS.split_whitespace().for_each(|path| view.add_mount(Path::new(path)));
        // On Debian, a JVM needs the configuration files in `/etc/java-*` to start.
        let etc_entries = fs::read_dir("/etc").into_iter().flatten().flatten();
        for entry in etc_entries.filter(|entry| entry.file_name().to_string_lossy().starts_with("java-")) {
            view.add_mount(&entry.path());
        }
        view
    }

    pub fn add_mount(&mut self, path: &Path) {
        if path.exists() && !self.mounts.iter().any(|mount| path.starts_with(mount)) {
            self.mounts.push(path.into());
        }
    }

    /// Merges `other` into this view. Its non-system `PATH` entries take precedence.
    pub fn merge_view(&mut self, other: Self) {
        other.mounts.iter().for_each(|mount| self.add_mount(mount));
        let is_system_directory =
            |directory: &PathBuf| SYSTEM_PATH.iter().any(|system_directory| directory == Path::new(system_directory));
        self.path.splice(0..0, other.path.into_iter().filter(|directory| !is_system_directory(directory)));
        self.env.extend(other.env);
    }

    pub fn is_path_mounted(&self, path: &Path) -> bool {
        // `path` may not exist yet, so its nearest existing ancestor is checked.
        let absolute = std::path::absolute(path).unwrap_or_else(|_| path.into());
        let canonical_path = absolute.ancestors().find_map(|ancestor| ancestor.canonicalize().ok()).unwrap_or_default();
        self.mounts.iter().filter_map(|mount| mount.canonicalize().ok()).any(|mount| canonical_path.starts_with(mount))
    }
}

use std::{env, path::PathBuf};

/// Returns the directory that contains the user's pins and payment journal.
pub fn get_home_directory() -> PathBuf {
    // An empty `TRANCHELOCK_HOME` is a relative path, which would create one journal per working directory.
    env::var_os("TRANCHELOCK_HOME")
        .filter(|path| !path.is_empty())
        .map_or_else(|| get_user_config_path("tranchelock"), PathBuf::from)
}

/// Returns `~/.config/NAME`, on every operating system.
pub fn get_user_config_path(name: &str) -> PathBuf {
    env::home_dir().unwrap_or_default().join(".config").join(name)
}

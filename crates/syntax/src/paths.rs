//! Paths within a project, with `/` as the separator, and the test ids that contain them.

/// The test name that the `node --test` reporter assigns to a file without `test()` calls.
pub const SCRIPT_NAME: &str = "(script)";

pub fn get_file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Returns `.` if `path` is in the root directory.
pub fn get_directory(path: &str) -> &str {
    path.rsplit_once('/').map_or(".", |(directory, _)| directory)
}

/// Splits `id` into its unit and test name.
pub fn split_id(id: &str) -> (&str, &str) {
    id.split_once("::").unwrap_or((id, ""))
}

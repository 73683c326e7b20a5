use std::{
    fmt::Debug,
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    process::Command,
};

use tar::{EntryType, Header};
use tempfile::TempDir;
use tranchelock_archive::{Error, Exclusion, ExclusionReason, File, FileKind};

pub fn build_file(path: &str) -> File<'_> {
    File::new_regular(path, b"content\n")
}

pub fn build_text_file<'a>(path: &'a str, content: &'a str) -> File<'a> {
    File::new_regular(path, content.as_bytes())
}

pub fn build_executable<'a>(path: &'a str, content: &'a str) -> File<'a> {
    File { kind: FileKind::Executable, ..build_text_file(path, content) }
}

pub fn build_link<'a>(path: &'a str, target: &'a str) -> File<'a> {
    File { kind: FileKind::Symlink, ..build_text_file(path, target) }
}

pub fn build_empty_directory(path: &str) -> File<'_> {
    File { kind: FileKind::Directory, ..build_text_file(path, "") }
}

/// Writes `files` without validating them.
pub fn write_files(root: &Path, files: &[File]) {
    for file in files {
        let path = root.join(file.path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        match file.kind {
            FileKind::Directory => fs::create_dir(&path).unwrap(),
            FileKind::Symlink => symlink(str::from_utf8(file.data).unwrap(), &path).unwrap(),
            FileKind::Regular | FileKind::Executable => fs::write(&path, file.data).unwrap(),
        }
        if file.kind == FileKind::Executable {
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
    }
}

pub fn create_directory(files: &[File]) -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    write_files(directory.path(), files);
    directory
}

pub fn create_repository(files: &[File]) -> TempDir {
    let directory = create_directory(files);
    run_git(directory.path(), &["init", "--initial-branch=main"]);
    commit_all_files(directory.path(), "Initial");
    directory
}

pub fn commit_all_files(root: &Path, message: &str) -> String {
    run_git(root, &["add", "--all", "--force"]);
    run_git(root, &["commit", "--allow-empty", "--message", message]);
    run_git(root, &["rev-parse", "HEAD"])
}

#[track_caller]
pub fn run_git(directory: &Path, arguments: &[&str]) -> String {
    let settings = ["user.name=Test", "user.email=test@example.com", "protocol.file.allow=always"];
    let mut command = Command::new("git");
    command.current_dir(directory).env("GIT_CONFIG_GLOBAL", "/dev/null");
    let output = command.args(settings.iter().flat_map(|setting| ["-c", setting])).args(arguments).output().unwrap();
    assert!(output.status.success(), "git {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end().into()
}

/// Installs a script at each of `paths`, and returns the path of the file that it creates when it runs.
pub fn install_marker_script(root: &Path, paths: &[&str]) -> PathBuf {
    let marker = root.join(".git/script-ran");
    let script = format!("#!/bin/sh\ntouch '{}'\n", marker.display());
    write_files(root, &paths.iter().map(|path| build_executable(path, &script)).collect::<Vec<_>>());
    marker
}

/// Tar headers without content or validation. Each link points to `..`.
pub fn build_raw_tar(entries: &[(&str, EntryType, u64)]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (name, entry_type, size) in entries {
        let mut header = Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(*entry_type);
        header.set_link_name_literal("..").unwrap();
        header.set_mode(0o644);
        header.set_size(*size);
        header.set_cksum();
        bytes.extend(header.as_bytes());
    }
    bytes
}

pub fn list_paths<'a>(files: impl IntoIterator<Item = File<'a>>) -> Vec<&'a str> {
    files.into_iter().map(|file| file.path).collect()
}

pub fn list_exclusions(excluded: &[Exclusion]) -> Vec<(&str, ExclusionReason)> {
    excluded.iter().map(|exclusion| (exclusion.path.as_str(), exclusion.reason)).collect()
}

#[track_caller]
pub fn assert_error(result: Result<impl Debug, Error>, expected: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(expected), "{message:?} does not contain {expected:?}");
}

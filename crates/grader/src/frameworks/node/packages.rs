//! Downloads a Node.js project's dependencies as the `node_modules` tree that its package manager creates.
//!
//! No install script runs during the download. They run offline in the oracle's sandbox, which needs no pnpm.

use std::{collections::BTreeSet, fs, path::Path};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use walkdir::WalkDir;

use super::read_manifest;
use crate::{
    Error,
    frameworks::read_text,
    project::{DEPENDENCY_DIRECTORY, DownloadContext, PROJECT_DIRECTORY, Workspace},
    runners::Abort,
};

const LAYOUT_FILE: &str = "layout.json";
/// These files contain timestamps and host details, which would make the archive hash non-reproducible.
const STATE_FILES: [&str; 6] = [
    ".package-lock.json",
    ".modules.yaml",
    ".pnpm-workspace-state.json",
    ".pnpm-workspace-state-v1.json",
    ".pnpm/lock.yaml",
    ".pnpm/.lock",
];
/// Cache directories in the read-only `node_modules`, each with the writable target of the symlink that replaces it.
const CACHE_LINKS: [(&str, &str); 3] = [(".cache", "../../tmp"), (".vite", "../../tmp"), (".vite-temp", "..")];

#[derive(Default, Serialize, Deserialize)]
struct Layout {
    /// Whether any workspace package has its own `node_modules`. Those are stored under `workspace/`.
    has_workspace_packages: bool,
    /// Each package's directory and shell command.
    install_scripts: Vec<(String, String)>,
}

/// Returns `NAME@VERSION` for each package in `lock` (any lockfileVersion), except optional, platform-specific ones.
pub fn read_locked_versions(lock: &Value) -> Value {
    let (mut versions, mut pending) = (BTreeSet::new(), vec![lock.get("packages").unwrap_or(&lock["dependencies"])]);
    while let Some(packages) = pending.pop() {
        for (path, package) in packages.as_object().into_iter().flatten() {
            let name = path.rsplit("node_modules/").next().unwrap_or(path);
            let is_local = lock.get("packages").is_some() && !path.contains("node_modules/");
            let version = package["version"].as_str().filter(|_| !is_local && package["optional"] != true);
            versions.extend(version.map(|version| format!("{name}@{version}")));
            pending.extend(package.get("dependencies").filter(|_| lock.get("packages").is_none()));
        }
    }
    versions.into_iter().collect()
}

pub fn download_packages(download: &DownloadContext, manifest: &Value) -> Result<(), Error> {
    run_package_manager(download, manifest)?;
    let (project, output, mut layout) = (download.project_directory, download.output_directory, Layout::default());
    let mut walk = WalkDir::new(project).into_iter();
    while let Some(entry) = walk.next() {
        let entry = entry.map_err(|error| Error::wrap_io(project)(error.into()))?;
        let relative = entry.path().strip_prefix(project).unwrap_or(entry.path());
        let is_tracked = download.tree.iter_files_under(&format!("{}/", relative.display())).next().is_some();
        if entry.file_type().is_dir() && entry.file_name() == "node_modules" && !is_tracked {
            walk.skip_current_dir();
            let target =
                if entry.depth() == 1 { output.join(relative) } else { output.join("workspace").join(relative) };
            layout.has_workspace_packages |= entry.depth() > 1;
            let parent = target.parent().unwrap_or(output);
            fs::create_dir_all(parent)
                .and_then(|()| fs::rename(entry.path(), &target))
                .map_err(Error::wrap_io(&target))?;
        }
    }
    let modules = output.join("node_modules");
    if !modules.exists() && !layout.has_workspace_packages {
        return Ok(());
    }
    fs::create_dir_all(&modules).map_err(Error::wrap_io(&modules))?;
    STATE_FILES.iter().for_each(|name| drop(fs::remove_file(modules.join(name))));
    for entry in
        WalkDir::new(output).sort_by_file_name().into_iter().flatten().filter(|entry| entry.file_type().is_file())
    {
        let (path, directory) = (entry.path(), entry.path().parent().unwrap_or(output));
        if directory.ends_with(".bin") {
            // pnpm writes the absolute installation path into its launcher scripts.
            let script = read_text(&fs::read(path).map_err(Error::wrap_io(path))?);
            fs::write(path, script.replace(&project.display().to_string(), PROJECT_DIRECTORY))
                .map_err(Error::wrap_io(path))?;
        } else if entry.file_name() == "package.json" && is_package_root(directory) {
            let relative = directory.strip_prefix(output).unwrap_or(directory).display().to_string();
            layout
                .install_scripts
                .extend(list_install_scripts(directory).into_iter().map(|script| (relative.clone(), script)));
        }
    }
    download.write_file(LAYOUT_FILE, serde_json::json!(layout).to_string().as_bytes())
}

fn run_package_manager(download: &DownloadContext, manifest: &Value) -> Result<(), Error> {
    const NPM_FLAGS: [&str; 3] = ["--ignore-scripts", "--no-audit", "--no-fund"];
    if let Some(lock) = download.tree.get_content("pnpm-lock.yaml") {
        let declared =
            manifest["packageManager"].as_str().and_then(|name| name.strip_prefix("pnpm@")?.split('+').next());
        // Each major version of pnpm reads only some formats of the lock file.
        let format = read_text(lock)
            .lines()
            .find_map(|line| line.strip_prefix("lockfileVersion:")?.matches(char::is_numeric).next()?.parse().ok());
        let version = declared.unwrap_or(match format {
            Some(..=5) => "7",
            Some(6) => "8",
            _ => "latest",
        });
        let mut command = download.create_command("npx")?;
        command.args(["--yes", &format!("pnpm@{version}"), "install", "--frozen-lockfile", "--ignore-scripts"]);
        return download.run_command(&mut command).map(drop);
    }
    let is_locked =
        ["package-lock.json", "npm-shrinkwrap.json"].iter().any(|name| download.tree.get_content(name).is_some());
    let mut command = download.create_command("npm")?;
    command.args([if is_locked { "ci" } else { "install" }, "--include=dev"]).args(NPM_FLAGS);
    // A lock file from before npm 7 lists no peer dependencies.
    download
        .run_command(&mut command)
        .or_else(|error| download.run_command(command.arg("--legacy-peer-deps")).map_err(|_| error))
        .map(drop)
}

fn is_package_root(directory: &Path) -> bool {
    let mut parents = directory.iter().rev().skip(1).map(|name| name.to_string_lossy());
    parents.find(|name| !name.starts_with('@')).is_some_and(|name| name == "node_modules")
}

fn list_install_scripts(directory: &Path) -> Vec<String> {
    let manifest = read_manifest(fs::read(directory.join("package.json")).ok().as_deref());
    let get_script = |name: &str| manifest["scripts"][name].as_str();
    // npm's default for a native module.
    let native = directory.join("binding.gyp").exists().then_some("node-gyp rebuild");
    let scripts = [get_script("preinstall"), get_script("install").or(native), get_script("postinstall")];
    scripts.into_iter().flatten().map(String::from).collect()
}

fn read_layout(workspace: &mut Workspace) -> Result<Layout, Abort> {
    let json = workspace.read_file(&format!("{DEPENDENCY_DIRECTORY}/{LAYOUT_FILE}"))?;
    Ok(json.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default())
}

/// Ignores script failures: many scripts only download an optional file, and a missing required one fails the tests.
pub fn run_install_scripts(workspace: &mut Workspace) -> Result<(), Abort> {
    // node-gyp would download the headers that the toolchain already has.
    const LAUNCHER: &str =
        r#"cd "$1" && npm_config_nodedir=$(dirname "$(dirname "$(node -p process.execPath)")") npm exec --call "$2""#;
    for (directory, script) in read_layout(workspace)?.install_scripts {
        workspace.run_command(&[
            "sh",
            "-c",
            LAUNCHER,
            "sh",
            &format!("{DEPENDENCY_DIRECTORY}/{directory}"),
            &script,
        ])?;
    }
    for (name, target) in CACHE_LINKS {
        workspace.write_symlink(&format!("{DEPENDENCY_DIRECTORY}/node_modules/{name}"), target);
    }
    Ok(())
}

pub fn copy_workspace_packages(workspace: &mut Workspace) -> Result<(), Abort> {
    if read_layout(workspace)?.has_workspace_packages {
        workspace.copy_directory(&format!("{DEPENDENCY_DIRECTORY}/workspace"), PROJECT_DIRECTORY, &[]);
    }
    Ok(())
}

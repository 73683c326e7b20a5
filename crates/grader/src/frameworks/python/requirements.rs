//! Finds a Python project's test dependencies, and downloads them as wheels.

use std::{collections::BTreeSet, fs, path::Path, process::Command, sync::LazyLock};

use regex::Regex;
use serde_json::Value;
use tranchelock_archive::Archive;

use crate::{
    Error,
    frameworks::{list_strings, read_text, read_toml},
    project::DownloadContext,
};

/// Names of extras, dependency groups and requirements files. The second set applies if the first matches nothing.
const TEST_GROUPS: [&[&str]; 2] = [&["test", "tests", "testing"], &["dev", "develop", "development"]];
/// Build backends request these packages dynamically, during an editable install.
const EDITABLE_REQUIREMENTS: [&str; 3] = ["setuptools", "wheel", "editables"];

/// The directories of the packages that the repository itself defines.
pub fn list_local_packages(tree: &Archive) -> Vec<String> {
    let lock = read_toml(tree.get_content("uv.lock").unwrap_or_default());
    let members =
        lock["package"].as_array().into_iter().flatten().filter_map(|package| package["source"]["editable"].as_str());
    let project = read_toml(tree.get_content("pyproject.toml").unwrap_or_default());
    let is_package = tree.get_content("setup.py").is_some()
        || ["project", "build-system"].iter().any(|key| project.get(key).is_some());
    members.chain(is_package.then_some(".")).map(String::from).collect::<BTreeSet<_>>().into_iter().collect()
}

/// `NAME==VERSION` for each third-party package in a lock file of uv, Poetry or PDM.
pub fn read_locked_versions(data: &[u8]) -> Vec<String> {
    let lock = read_toml(data);
    let is_external =
        |package: &&Value| ["editable", "virtual"].iter().all(|kind| package["source"].get(kind).is_none());
    let packages = lock["package"].as_array().into_iter().flatten().filter(is_external);
    packages
        .filter_map(|package| Some(format!("{}=={}", package["name"].as_str()?, package["version"].as_str()?)))
        .collect()
}

/// Extracts the `install_requires` assignments from `text`, the contents of setup.py or setup.cfg.
pub fn read_setup_requirements(text: &str) -> Vec<String> {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"install_requires\s*=(\s*\[[^\]]*\]|(\r?\n[ \t]+\S.*)+|.*)").expect("the regex literal is valid")
    });
    PATTERN.find_iter(text).map(|regex_match| regex_match.as_str().split_whitespace().collect()).collect()
}

/// Writes `pip.whl`, `wheels/`, `requirements.txt` with the wheels' names, and `build/` for the build back end.
pub fn download_requirements(download: &DownloadContext) -> Result<(), Error> {
    let output = download.output_directory;
    // The oracle's Python may lack pip, and dependency groups require a recent version.
    let mut bootstrap = download.create_command("python3")?;
    download.run_command(bootstrap.args(["-m", "pip", "download", "--no-deps", "pip", "--dest"]).arg(output))?;
    for name in list_wheels(output)? {
        fs::rename(output.join(name), output.join("pip.whl")).map_err(Error::wrap_io(output))?;
    }

    let pinned = if download.tree.get_content("uv.lock").is_some() {
        export_uv_lock(download)?
    } else {
        resolve_requirements(download)?
    };
    let pinned_path = download.scratch_directory.join("pinned.txt");
    fs::write(&pinned_path, &pinned).map_err(Error::wrap_io(&pinned_path))?;
    fetch_wheels(download, "wheels", &["--no-deps".into(), format!("--requirement={}", pinned_path.display())])?;
    let get_name = |wheel: &String| wheel.split('-').next().unwrap_or_default().to_lowercase();
    let locked: BTreeSet<_> = list_wheels(&output.join("wheels"))?.iter().map(get_name).collect();
    let mut unlocked = download.options.packages.clone();
    unlocked.extend((!locked.contains("pytest")).then(|| "pytest".into()));
    if !unlocked.is_empty() {
        unlocked.extend(write_constraints(download, &pinned)?);
        fetch_wheels(download, "wheels", &unlocked)?;
    }
    let names: BTreeSet<_> = list_wheels(&output.join("wheels"))?.iter().map(get_name).collect();
    download.write_file("requirements.txt", Vec::from_iter(names).join("\n").as_bytes())?;

    let mut build = BTreeSet::from(EDITABLE_REQUIREMENTS.map(String::from));
    let packages = list_local_packages(download.tree);
    for directory in &packages {
        let path = format!("{directory}/pyproject.toml");
        let project = read_toml(download.tree.get_content(path.trim_start_matches("./")).unwrap_or_default());
        build.extend(list_strings(&project["build-system"]["requires"]).map(String::from));
    }
    // A legacy setup.py declares setuptools-scm in `setup_requires`.
    build.extend(download.config.env.contains_key("SETUPTOOLS_SCM_PRETEND_VERSION").then(|| "setuptools-scm".into()));
    if packages.is_empty() { Ok(()) } else { fetch_wheels(download, "build", &Vec::from_iter(build)) }
}

fn create_pip_command(download: &DownloadContext, subcommand: &str) -> Result<Command, Error> {
    let mut command = download.create_command("python3")?;
    // pip builds the project's metadata, which needs its version.
    command.envs(&download.config.env);
    command.arg(download.output_directory.join("pip.whl/pip")).args([
        subcommand,
        "--disable-pip-version-check",
        "--no-input",
    ]);
    Ok(command)
}

/// Fetches wheels into `directory` for the host's Python, and also for `python_version` if it is set.
fn fetch_wheels(download: &DownloadContext, directory: &str, arguments: &[String]) -> Result<(), Error> {
    let directory = download.output_directory.join(directory);
    fs::create_dir_all(&directory).map_err(Error::wrap_io(&directory))?;
    download.run_command(create_pip_command(download, "wheel")?.arg("--wheel-dir").arg(&directory).args(arguments))?;
    let Some(version) = &download.options.python_version else { return Ok(()) };
    let mut command = create_pip_command(download, "download")?;
    // `--find-links` includes the wheels that were just built from source.
    command.args(["--only-binary=:all:", "--python-version", version, "--find-links"]).arg(&directory);
    download.run_command(command.arg("--dest").arg(&directory).args(arguments)).map(drop)
}

fn list_wheels(directory: &Path) -> Result<Vec<String>, Error> {
    let names = fs::read_dir(directory)
        .map_err(Error::wrap_io(directory))?
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok());
    Ok(names.filter(|name| name.ends_with(".whl")).collect())
}

/// Writes the pins in `requirements` to a constraints file. Returns the `--constraint` argument, if there are any.
fn write_constraints(download: &DownloadContext, requirements: &str) -> Result<Option<String>, Error> {
    let pins = requirements.lines().filter(|line| line.contains("==") && line.starts_with(char::is_alphanumeric));
    let text: String = pins.map(|line| format!("{}\n", line.trim_end_matches(['\\', ' ']))).collect();
    let path = download.scratch_directory.join("constraints.txt");
    fs::write(&path, &text).map_err(Error::wrap_io(&path))?;
    Ok((!text.is_empty()).then(|| format!("--constraint={}", path.display())))
}

/// Returns the names that satisfy `exists`, from the first set in [`TEST_GROUPS`] that has any.
fn select_groups(exists: impl Fn(&str) -> bool) -> Vec<&'static str> {
    let matches = TEST_GROUPS.map(|names| names.iter().copied().filter(|name| exists(name)).collect::<Vec<_>>());
    matches.into_iter().find(|names| !names.is_empty()).unwrap_or_default()
}

fn export_uv_lock(download: &DownloadContext) -> Result<String, Error> {
    let project = read_toml(download.tree.get_content("pyproject.toml").unwrap_or_default());
    let has_extra = |name: &str| project["project"]["optional-dependencies"].get(name).is_some();
    let has_group = |name: &str| project["dependency-groups"].get(name).is_some();
    let mut command = download.create_command("uv")?;
    command.args(["export", "--frozen", "--all-packages", "--no-emit-workspace", "--no-header", "--no-annotate"]);
    let groups = select_groups(|name| has_extra(name) || has_group(name));
    command.args((!groups.is_empty()).then_some("--no-default-groups"));
    for name in groups {
        command
            .args(has_extra(name).then(|| format!("--extra={name}")))
            .args(has_group(name).then(|| format!("--group={name}")));
    }
    let exported = download.run_command(&mut command)?;
    // pip requires hashes for all requirements or for none, and a git requirement has no hash.
    if exported.contains(" @ git+") { download.run_command(command.arg("--no-hashes")) } else { Ok(exported) }
}

/// Without uv's lock file, pip resolves the project, its test extras and groups, and its requirements files.
fn resolve_requirements(download: &DownloadContext) -> Result<String, Error> {
    let tree = download.tree;
    let project = read_toml(tree.get_content("pyproject.toml").unwrap_or_default());
    let setup: String =
        ["setup.py", "setup.cfg"].iter().filter_map(|name| tree.get_content(name)).map(read_text).collect();
    let setup_extras = setup.split_once("extras_require").map_or("", |(_, rest)| rest);
    let has_extra = |name: &str| {
        project["project"]["optional-dependencies"].get(name).is_some()
            || [format!("'{name}'"), format!("\"{name}\""), format!("\n{name} =")]
                .iter()
                .any(|key| setup_extras.contains(key))
    };
    let has_group = |name: &str| project["dependency-groups"].get(name).is_some();
    let get_poetry_group = |name: &str| project["tool"]["poetry"]["group"][name]["dependencies"].as_object();
    let find_files = |name: &str| {
        let patterns = [
            "requirements-{}",
            "requirements_{}",
            "{}-requirements",
            "{}_requirements",
            "requirements/{}",
            "{}/requirements",
        ];
        patterns
            .map(|pattern| pattern.replace("{}", name) + ".txt")
            .into_iter()
            .filter(|path| tree.get_content(path).is_some())
    };
    let groups = select_groups(|name| {
        has_extra(name) || has_group(name) || get_poetry_group(name).is_some() || find_files(name).count() > 0
    });

    let mut files: Vec<_> = groups.iter().flat_map(|name| find_files(name)).collect();
    files.extend(tree.get_content("requirements.txt").map(|_| "requirements.txt".into()));
    let mut arguments: Vec<_> = files.iter().map(|path| format!("--requirement={path}")).collect();
    // A requirements file with hashes is a complete lock file, and pip rejects additional unhashed requirements.
    if files.iter().any(|path| read_text(tree.get_content(path).unwrap_or_default()).contains("--hash=")) {
        return Ok(files
            .iter()
            .map(|path| format!("--requirement {}\n", download.project_directory.join(path).display()))
            .collect());
    }
    if !list_local_packages(tree).is_empty() {
        let extras = groups.iter().copied().filter(|name| has_extra(name)).collect::<Vec<_>>().join(",");
        arguments.push(if extras.is_empty() { ".".into() } else { format!(".[{extras}]") });
    }
    arguments.extend(groups.iter().filter(|name| has_group(name)).map(|name| format!("--group={name}")));
    arguments.extend(groups.iter().filter_map(|name| get_poetry_group(name)).flat_map(|group| group.keys().cloned()));
    let locked: Vec<_> = ["poetry.lock", "pdm.lock"]
        .iter()
        .filter_map(|name| tree.get_content(name))
        .flat_map(read_locked_versions)
        .collect();
    // A lock file can pin a different version for each Python version. pip resolves such packages unconstrained.
    let is_unique =
        |pin: &&String| locked.iter().filter(|other| other.split("==").next() == pin.split("==").next()).count() == 1;
    arguments
        .extend(write_constraints(download, &locked.iter().filter(is_unique).cloned().collect::<Vec<_>>().join("\n"))?);

    let mut command = create_pip_command(download, "install")?;
    command.args(["--dry-run", "--ignore-installed", "--break-system-packages", "--quiet", "--report=-", "pytest"]);
    let report: Value = serde_json::from_str(&download.run_command(command.args(arguments))?).unwrap_or_default();
    Ok(report["install"].as_array().into_iter().flatten().filter_map(format_pin).collect())
}

/// Formats `entry` of pip's installation report as a requirements line. `None` for the project itself.
fn format_pin(entry: &Value) -> Option<String> {
    let (name, source) = (entry["metadata"]["name"].as_str()?, &entry["download_info"]);
    let url = source["url"].as_str()?;
    match source["vcs_info"]["commit_id"].as_str() {
        _ if source.get("dir_info").is_some() => None,
        Some(commit) => Some(format!("{name} @ {}+{url}@{commit}\n", source["vcs_info"]["vcs"].as_str()?)),
        None if entry["is_direct"] == true => Some(format!("{name} @ {url}\n")),
        None => Some(format!("{name}=={}\n", entry["metadata"]["version"].as_str()?)),
    }
}

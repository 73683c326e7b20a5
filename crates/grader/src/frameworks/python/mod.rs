//! The adapter for pytest. A unit is a test file.

mod requirements;
mod runner;

use std::collections::BTreeMap;

use serde_json::Value;
use tranchelock_archive::{Archive, Config, Runner};
use tranchelock_syntax::{Language, paths::get_file_name};

pub use self::runner::list_top_level_modules;
use super::{Adapter, Conventions, Request, read_lock_file, read_text, read_toml, select_fields};
use crate::{
    Error, Reason,
    project::{
        DEPENDENCY_DIRECTORY, DownloadContext, PROJECT_DIRECTORY, ProcessId, Report, STATE_DIRECTORY, Workspace,
    },
    runners::Abort,
    runtime::Toolchain,
};

/// Build backends that read the version from git, each with the environment variable that overrides it.
const VERSION_VARIABLES: [(&str, &str); 7] = [
    ("setuptools_scm", "SETUPTOOLS_SCM_PRETEND_VERSION"),
    ("setuptools-scm", "SETUPTOOLS_SCM_PRETEND_VERSION"),
    ("hatch-vcs", "SETUPTOOLS_SCM_PRETEND_VERSION"),
    ("pdm-backend", "PDM_BUILD_SCM_VERSION"),
    ("poetry-dynamic-versioning", "POETRY_DYNAMIC_VERSIONING_BYPASS"),
    ("uv-dynamic-versioning", "UV_DYNAMIC_VERSIONING_BYPASS"),
    ("pbr", "PBR_VERSION"),
];
const MANIFESTS: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];
const COMPILED_EXTENSIONS: [&str; 8] = [".c", ".h", ".cc", ".cpp", ".hpp", ".pyx", ".pxd", ".rs"];

pub struct Pytest;

impl Adapter for Pytest {
    fn get_conventions(&self) -> &'static Conventions {
        &Conventions {
            toolchain: Toolchain::Python,
            language: Language::Python,
            source_extensions: &["py"],
            test_files: &["**/{tests,__snapshots__}/**", "{test,testing}/**", "**/{test_*,*_test,tests,conftest}.py"],
            config_files: &[
                "**/{pyproject,pytest,.pytest,uv}.toml",
                "**/{pytest,.pytest,tox}.ini",
                "**/setup.cfg",
                "{setup,noxfile,hatch_build}.py",
                "**/{site,user}customize.py",
                "**/*.{pth,pyc}",
                "**/*.{dist,egg}-info/**",
                "**/{uv,poetry,pdm,Pipfile}.lock",
                "*requirements*.{txt,in}",
                "requirements/**",
            ],
            immutable_outputs: &[],
            selects_tests: true,
            compiles_units: false,
        }
    }

    fn detect_project(&self, tree: &Archive) -> bool {
        tree.iter_files().any(|file| file.path.ends_with(".py"))
    }

    fn apply_project_settings(&self, tree: &Archive, version: Option<&str>, config: &mut Config) {
        let manifests: String = MANIFESTS.iter().filter_map(|name| tree.get_content(name)).map(read_text).collect();
        for (_, variable) in VERSION_VARIABLES.iter().filter(|(backend, _)| manifests.contains(backend)) {
            config.env.insert(variable.to_string(), version.unwrap_or("0.0.0").into());
        }
    }

    fn read_dependencies(&self, path: &str, data: &[u8]) -> Option<Value> {
        const FIELDS: [&str; 8] = [
            "/project/dependencies",
            "/project/optional-dependencies",
            "/dependency-groups",
            "/build-system/requires",
            "/tool/uv/sources",
            "/tool/uv/dev-dependencies",
            "/tool/poetry/dependencies",
            "/tool/poetry/group",
        ];
        match get_file_name(path) {
            "pyproject.toml" => Some(select_fields(&read_toml(data), &FIELDS)),
            "uv.lock" | "poetry.lock" | "pdm.lock" => Some(requirements::read_locked_versions(data).into()),
            "setup.py" | "setup.cfg" => Some(requirements::read_setup_requirements(&read_text(data)).into()),
            name if name.ends_with(".txt") && path.contains("requirements") => Some(read_lock_file(data)),
            _ => None,
        }
    }

    fn download_dependencies(&self, download: &DownloadContext) -> Result<(), Error> {
        requirements::download_requirements(download)
    }

    fn install_dependencies(&self, workspace: &mut Workspace) -> Result<(), Abort> {
        // Installed scripts reference this virtual environment's interpreter, which has the same path in every sandbox.
        create_environment(workspace)?;
        let arguments =
            ["--no-deps", "--target={}/site", "--find-links={}/wheels", "--requirement={}/requirements.txt"];
        workspace.run_build_command(&create_pip_command(&arguments))?;
        workspace.remove_paths(&[&format!("{DEPENDENCY_DIRECTORY}/wheels")]);
        Ok(())
    }

    fn list_scripts(&self) -> Vec<&'static [u8]> {
        runner::list_modules().map(include_dir::File::contents).collect()
    }

    fn prepare_base(&self, workspace: &mut Workspace, request: &Request) -> Result<(), Abort> {
        create_environment(workspace)?;
        runner::write_package(workspace);
        let is_installed = install_project(workspace, request.base)?;
        let output = workspace.capture_output(&["python", "-c", "import site; print(site.getsitepackages()[0])"])?;
        let mut paths =
            format!("import site; site.addsitedir('{DEPENDENCY_DIRECTORY}/site')\n{STATE_DIRECTORY}/python\n");
        paths.extend((!is_installed).then(|| format!("{PROJECT_DIRECTORY}/src\n")));
        // `~` sorts this .pth file last, so that the project shadows a dependency of the same name.
        workspace.write_file(&format!("{}/~tranchelock.pth", output.text.trim()), paths.as_bytes());
        // Collecting compiles the modules and rewrites the tests' assertions, and both results are cached.
        workspace.run_command(&["python", "-m", "compileall", "-q", &format!("{STATE_DIRECTORY}/python")])?;
        runner::run_pytest(workspace, request).map(drop)
    }

    fn list_program_directories(&self) -> Vec<String> {
        vec![format!("{STATE_DIRECTORY}/venv/bin"), format!("{DEPENDENCY_DIRECTORY}/site/bin")]
    }

    fn build_environment(&self, thread_count: usize) -> BTreeMap<&'static str, String> {
        BTreeMap::from([
            ("VIRTUAL_ENV", format!("{STATE_DIRECTORY}/venv")),
            ("PYTEST_XDIST_AUTO_NUM_WORKERS", thread_count.to_string()),
        ])
    }

    fn run_tests(&self, workspace: &mut Workspace, request: &Request) -> Result<Report, Abort> {
        let is_compiled = |path: &&str| COMPILED_EXTENSIONS.iter().any(|extension| path.ends_with(extension));
        let needs_install = request.config.runner == Runner::Project && request.changed_paths.iter().any(is_compiled);
        if needs_install && !install_project(workspace, request.base)? {
            return Err(Abort(Reason::BuildFailed, String::new()));
        }
        runner::run_pytest(workspace, request)
    }

    fn create_judge_command(&self) -> Option<Vec<String>> {
        Some(runner::create_command("judge"))
    }

    fn strip_parameters<'a>(&self, name: &'a str) -> &'a str {
        name.split('[').next().unwrap_or(name)
    }
}

fn create_environment(workspace: &mut Workspace) -> Result<(), Abort> {
    workspace.run_build_command(&["python3", "-m", "venv", "--without-pip", &format!("{STATE_DIRECTORY}/venv")])
}

/// Replaces `{}` in `arguments` with the dependency directory, which also contains pip.
fn create_pip_command(arguments: &[&str]) -> Vec<String> {
    let command =
        ["python", "{}/pip.whl/pip", "install", "--no-index", "--no-cache-dir", "--disable-pip-version-check"];
    command.iter().chain(arguments).map(|word| word.replace("{}", DEPENDENCY_DIRECTORY)).collect()
}

/// An editable install writes the package's metadata and its generated files. Returns whether it succeeded.
fn install_project(workspace: &mut Workspace, base: &Archive) -> Result<bool, Abort> {
    let packages: Vec<_> =
        requirements::list_local_packages(base).iter().map(|path| format!("--editable=./{path}")).collect();
    let arguments = ["--no-deps", "--find-links={}/build"].into_iter().chain(packages.iter().map(String::as_str));
    Ok(!packages.is_empty() && workspace.run_command(&create_pip_command(&Vec::from_iter(arguments)))? == 0)
}

/// Prestarts the runner of a `pytest` suite. This is valid because pytest's own imports exclude the submission.
pub fn start_standalone_pytest(workspace: &mut Workspace) {
    runner::write_package(workspace);
    workspace.prestart_process(ProcessId::Runner, &runner::create_command("runner"));
}

//! Starts the `tranchelock` Python package in a sandbox: the pytest runner, and the judge of the blinded run.

use include_dir::{Dir, File, include_dir};
use serde_json::json;
use tranchelock_archive::Runner;

use crate::{
    Reason,
    frameworks::{Mode, Request},
    project::{ProcessId, REPORT_PATH, Report, STATE_DIRECTORY, Selection, Workspace},
    runners::Abort,
};

static PACKAGE: Dir = include_dir!("$CARGO_MANIFEST_DIR/python/tranchelock");
/// The exit status of `tranchelock.runner` on a syntax error.
const SYNTAX_ERROR_STATUS: i32 = 97;
/// Built-in pytest plugins that write files, access the network or debug the interpreter.
const UNUSED_PLUGINS: [&str; 6] =
    ["cacheprovider", "stepwise", "pastebin", "junitxml", "faulthandler", "unraisableexception"];
const SETTINGS_FILES: [&str; 6] =
    ["pytest.ini", ".pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg"];

pub fn list_modules() -> impl Iterator<Item = &'static File<'static>> {
    let files = PACKAGE.files().chain(PACKAGE.dirs().flat_map(Dir::files));
    files.filter(|file| file.path().extension().is_some_and(|extension| extension == "py"))
}

pub fn write_package(workspace: &Workspace) {
    for module in list_modules() {
        workspace.write_file(
            &format!("{STATE_DIRECTORY}/python/tranchelock/{}", module.path().display()),
            module.contents(),
        );
    }
}

/// Builds the command that runs `tranchelock.{module}.main`. Its path is relative, since `LOCAL_DEV` has no chroot.
pub fn create_command(module: &str) -> Vec<String> {
    let code = format!(
        "import os, sys; sys.path[0] = os.path.abspath('..{STATE_DIRECTORY}/python'); from tranchelock.{module} import main; main()"
    );
    vec!["python3".into(), "-c".into(), code]
}

pub fn run_pytest(workspace: &mut Workspace, request: &Request) -> Result<Report, Abort> {
    let (config, is_standalone) = (request.config, request.config.runner == Runner::Pytest);
    let mut arguments: Vec<String> = vec!["--rootdir=.".into(), "--color=no".into()];
    if is_standalone {
        arguments.extend(list_standalone_arguments(request));
    } else {
        arguments.push(format!("--override-ini=cache_dir={STATE_DIRECTORY}/pytest-cache"));
    }
    arguments.extend(config.options.iter().cloned());
    // The project's own settings may stop at the first failure.
    arguments.extend(["--maxfail=0", "--continue-on-collection-errors"].map(String::from));
    let mode_arguments: &[&str] = match request.mode {
        Mode::Native => &[],
        Mode::Terse => &["--assert=plain", "--tb=line"],
        // Blinded tests are renamed, so the project's `-k` filter is cleared.
        Mode::Blinded => &["--assert=plain", "--tb=short", "-k", ""],
        Mode::Collect | Mode::CollectWithoutWork => &["--collect-only", "--quiet"],
    };
    arguments.extend(mode_arguments.iter().map(|&argument| argument.into()));
    let (units, paths) = match request.selection {
        Selection::All if is_standalone => (None, vec!["tests".into()]),
        Selection::All => (None, config.test_paths.clone()),
        Selection::Units(units) => (Some(units), units.keys().cloned().collect()),
    };
    let is_checked = |path: &&&str| path.ends_with(".py") && !path.split('/').any(|part| part.starts_with("test"));
    let message = json!({
        "arguments": ([arguments, paths].concat()),
        "units": units,
        "changed_sources": Vec::from_iter(request.changed_paths.iter().filter(is_checked).filter(|_| !is_standalone && units.is_some())),
        "search_path": if is_standalone { &[".", "src"][..] } else { &["."] },
        "project_modules": list_top_level_modules(&config.modules),
        "has_placeholders": request.mode == Mode::CollectWithoutWork,
    });
    let command = create_command("runner");
    if workspace.run_command_with_input(ProcessId::Runner, &command, message.to_string().as_bytes())?
        == SYNTAX_ERROR_STATUS
    {
        return Err(Abort(Reason::BuildFailed, String::new()));
    }
    Ok(Report::parse_lines(&workspace.read_file(REPORT_PATH)?.unwrap_or_default(), false))
}

pub fn list_top_level_modules(modules: &[String]) -> Vec<&str> {
    modules.iter().filter_map(|name| name.split('.').next()).collect()
}

/// Returns the arguments that restrict pytest to configuration files inside `tests/`.
fn list_standalone_arguments(request: &Request) -> Vec<String> {
    let settings = SETTINGS_FILES
        .iter()
        .map(|name| format!("tests/{name}"))
        .find(|path| request.changed_paths.contains(&path.as_str()));
    let mut arguments = Vec::from(["--confcutdir=tests", "--no-header", "-q", "-rfEsxX"].map(String::from));
    arguments.extend(UNUSED_PLUGINS.map(|name| format!("-pno:{name}")));
    // Match unittest's default file pattern as well as pytest's.
    arguments.extend(settings.is_none().then(|| "--override-ini=python_files=test*.py *_test.py".into()));
    arguments.extend(["-c".into(), settings.unwrap_or_else(|| "/dev/null".into())]);
    arguments
}

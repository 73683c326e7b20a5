//! The demo's git repository, built from the embedded example.

use std::{env, fs, path::Path, process::Command};

use include_dir::{Dir, include_dir};
use tranchelock_types::Failure;

use super::environment::build_demo_error;

static EXAMPLE: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../examples/slug-repository");

const TASK: &str = "Treat punctuation as a word separator\n\n\
                    `slugify` must join the runs of letters and digits in a title with single hyphens.";

/// Creates a repository whose branch `main` is the base, and whose branch `solution` adds the fix and its tests.
pub fn create_repository(directory: &Path) -> Result<(), Failure> {
    let commit = |example_path, message| {
        copy_example(example_path, directory)?;
        run_git(directory, &["add", "--all"])?;
        run_git(directory, &["commit", "--message", message])
    };
    fs::create_dir(directory).map_err(build_demo_error)?;
    run_git(directory, &["init", "--initial-branch=main"])?;
    commit("base", "Add slugify")?;
    run_git(directory, &["switch", "--create", "solution"])?;
    commit("solution", TASK)?;
    run_git(directory, &["switch", "main"]).map(drop)
}

/// Copies the example's directory `example_path` over `destination`.
pub fn copy_example(example_path: &str, destination: &Path) -> Result<(), Failure> {
    let mut pending = Vec::from_iter(EXAMPLE.get_dir(example_path));
    while let Some(directory) = pending.pop() {
        let output_directory = destination.join(directory.path().strip_prefix(example_path).map_err(build_demo_error)?);
        fs::create_dir_all(&output_directory).map_err(build_demo_error)?;
        for file in directory.files() {
            let name = file.path().file_name().unwrap_or_default();
            fs::write(output_directory.join(name), file.contents()).map_err(build_demo_error)?;
        }
        pending.extend(directory.dirs());
    }
    Ok(())
}

/// Runs git without the user's config, hooks or identity, and returns its standard output.
pub fn run_git(directory: &Path, arguments: &[&str]) -> Result<String, Failure> {
    let mut git = Command::new("git");
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("GIT_")) {
        git.env_remove(name);
    }
    git.envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")]).current_dir(directory);
    git.args(["-c", "user.name=Sponsor", "-c", "user.email=sponsor@example.com"]).args(arguments);
    let output = git.output().map_err(|error| build_demo_error(format!("cannot start `git`: {error}")))?;
    if !output.status.success() {
        return Err(build_demo_error(format!(
            "`git {}` failed: {}",
            arguments[0],
            String::from_utf8_lossy(&output.stderr)
        )));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

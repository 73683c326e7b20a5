//! A minimal working suite template for each runner.

use std::path::Path;

use crate::{Archive, Error, File, Runner};

macro_rules! template {
    ($runner:literal: $($path:literal),*) => {
        vec![$(File::new_regular($path, include_bytes!(concat!("../templates/", $runner, "/", $path)))),*]
    };
}

/// Writes the template for `runner` to `directory`, which must be new or empty. Returns the relative file paths.
pub fn scaffold_suite(runner: Runner, directory: &Path) -> Result<Vec<String>, Error> {
    let archive = Archive::from_files(match runner {
        Runner::Cases => template!("cases": "suite.toml", "public/README.md", "public/main.py", "reference/main.py",
            "tests/small.in", "tests/small.out", "tests/negative.in", "tests/negative.out"),
        Runner::Pytest => template!("pytest": "suite.toml", "public/README.md", "public/solution.py",
            "reference/solution.py", "tests/test_solution.py"),
        Runner::Command => template!("command": "suite.toml", "public/README.md", "public/main.py",
            "reference/main.py", "tests/test_main.py"),
        Runner::Project => {
            return Err(Error::from_suite_problem(
                "runner `project` has no template; create its suite from a git repository",
            ));
        }
    })?;
    archive.unpack(directory)?;
    Ok(archive.iter_files().map(|file| file.path.into()).collect())
}

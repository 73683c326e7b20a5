use std::{fs, io, path::Path, process::Command};

use crate::{Error, Runtime};

/// Creates a virtual environment with pytest and `requirements` in `directory`, which must be new or empty.
///
/// pip runs without a sandbox, so `requirements` must be trusted by the operator.
pub fn build_python_runtime(python: &Path, requirements: &Path, directory: &Path) -> Result<Runtime, Error> {
    fs::metadata(requirements).map_err(Error::wrap_io(requirements))?;
    let directory = std::path::absolute(directory).map_err(Error::wrap_io(directory))?;
    if directory.exists() && fs::remove_dir(&directory).is_err() {
        return Err(tranchelock_archive::Error::DirectoryNotEmpty(directory).into());
    }
    let result = run_command(Command::new(python).args(["-m", "venv"]).arg(&directory)).and_then(|()| {
        let install = ["-m", "pip", "install", "--disable-pip-version-check", "--compile", "pytest", "-r"];
        run_command(Command::new(directory.join("bin/python3")).args(install).arg(requirements))
    });
    // A sandbox runs as another user when the grader is root.
    if let Err(error) = result.and_then(|()| run_command(Command::new("chmod").args(["-R", "a+rX"]).arg(&directory))) {
        let _ = fs::remove_dir_all(&directory);
        return Err(error);
    }
    Ok(Runtime { directories: vec![directory], ..Runtime::default() })
}

fn run_command(command: &mut Command) -> Result<(), Error> {
    let status = command.stdout(io::stderr()).status().map_err(Error::wrap_io(Path::new(command.get_program())))?;
    if status.success() {
        return Ok(());
    }
    Err(Error::InvalidSettings(format!("{command:?} failed ({status}); see its output above")))
}

//! Fetches a project's dependencies on the sponsor's machine. Nothing else in the grader uses the network.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use tranchelock_archive::{Archive, Config, DependencyArchive, Framework};

use crate::{Error, Grader, check::truncate_log, frameworks::get_adapter};

#[derive(Clone, Debug, Default)]
pub struct DownloadOptions {
    /// Python packages that the tests need and the project does not declare.
    pub packages: Vec<String>,
    /// The oracle's Python version, such as `3.13`. Wheels are fetched for it and for the host's version.
    pub python_version: Option<String>,
}

pub struct DownloadContext<'a> {
    /// The public tree only, so that the solution cannot leak into the archive.
    pub tree: &'a Archive,
    pub config: &'a Config,
    pub options: &'a DownloadOptions,
    /// A copy of `tree`, and the working directory of download commands.
    pub project_directory: &'a Path,
    /// The directory whose contents become the dependency archive.
    pub output_directory: &'a Path,
    pub scratch_directory: &'a Path,
    search_path: Vec<PathBuf>,
}

impl Grader {
    /// Writes the dependency archive to `output_file`, unless the project needs none.
    pub(super) fn download_dependencies(
        &self,
        (framework, config): (Framework, &Config),
        tree: &Archive,
        options: &DownloadOptions,
        output_file: &Path,
    ) -> Result<Option<DependencyArchive>, Error> {
        let (adapter, temporary) =
            (get_adapter(framework), tempfile::tempdir().map_err(Error::wrap_io(&env::temp_dir()))?);
        let scratch_directory = &temporary.path().canonicalize().map_err(Error::wrap_io(temporary.path()))?;
        let (project_directory, output_directory) =
            (&scratch_directory.join("project"), &scratch_directory.join("output"));
        tree.unpack(project_directory)?;
        fs::create_dir(output_directory).map_err(Error::wrap_io(output_directory))?;
        // The sandbox's toolchain has precedence, so that a version file in the project cannot select another.
        let mut search_path =
            self.build_view(&config.runtime, &[adapter.get_conventions().toolchain.get_program()]).path;
        search_path
            .extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()).filter(|entry| entry.is_absolute()));
        adapter.download_dependencies(&DownloadContext {
            tree,
            config,
            options,
            project_directory,
            output_directory,
            scratch_directory,
            search_path,
        })?;
        let is_empty = fs::read_dir(output_directory).map_err(Error::wrap_io(output_directory))?.next().is_none();
        Ok((!is_empty).then(|| DependencyArchive::create(output_directory, output_file)).transpose()?)
    }
}

impl DownloadContext<'_> {
    pub fn create_command(&self, program: &str) -> Result<Command, Error> {
        let path = self.search_path.iter().map(|directory| directory.join(program)).find(|path| path.is_file());
        let missing = || Error::DownloadFailed(format!("Required program `{program}` was not found on PATH."));
        let mut command = Command::new(path.ok_or_else(missing)?);
        command.env("PATH", env::join_paths(&self.search_path).unwrap_or_default());
        // `SOURCE_DATE_EPOCH` makes wheels that are built from source reproducible.
        command.env("SOURCE_DATE_EPOCH", "1000000000").env("CI", "true");
        command.current_dir(self.project_directory).stdin(Stdio::null());
        Ok(command)
    }

    /// Returns the command's stdout.
    pub fn run_command(&self, command: &mut Command) -> Result<String, Error> {
        let program = PathBuf::from(command.get_program());
        let output = command.output().map_err(Error::wrap_io(&program))?;
        let (stdout, stderr) = (String::from_utf8_lossy_owned(output.stdout), String::from_utf8_lossy(&output.stderr));
        if output.status.success() {
            return Ok(stdout);
        }
        let (name, log) = (program.file_name().unwrap_or_default().display(), format!("{stdout}{stderr}"));
        Err(Error::DownloadFailed(format!("`{name}` failed ({}). Its output:\n{}", output.status, truncate_log(&log))))
    }

    /// Adds a file to the archive.
    pub fn write_file(&self, path: &str, data: &[u8]) -> Result<(), Error> {
        let path = self.output_directory.join(path);
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&path, data))
            .map_err(Error::wrap_io(&path))
    }
}

//! Writes a `project` suite from two commits of a git repository.

mod split;
mod test_data;

use std::{
    fs,
    path::{Path, PathBuf},
};

use tranchelock_archive::{
    Archive, Config, DEPENDENCY_FILE, DependencyArchive, File, Framework, Origin, Suite, TASK_FILE, find_secrets,
    git::Repository,
};

use self::split::DiffPartition;
use super::DownloadOptions;
use crate::{Error, Grader, Limits, frameworks::get_adapter};

/// Limits that suffice for compiling and testing a typical project, within an operator's default ceilings.
const LIMITS: Limits = Limits { wall_seconds: 300, cpu_seconds: 900, output_mb: 64, ..Limits::CEILINGS };
/// In the order of detection. Any project can have a Python script, so pytest is last.
const FRAMEWORKS: [Framework; 6] =
    [Framework::Cargo, Framework::Go, Framework::Vitest, Framework::Jest, Framework::NodeTest, Framework::Pytest];

/// The revision that has the private tests.
#[derive(Clone, Debug)]
pub enum Target {
    /// The revision also contains a solution.
    Solution(String),
    FailingTests(String),
}

#[derive(Clone, Debug)]
pub struct GitTask {
    /// A repository, or the project's directory in one.
    pub repository: PathBuf,
    pub base: String,
    pub target: Target,
    /// The test framework, auto-detected if `None`.
    pub framework: Option<Framework>,
    /// The task's statement. The default is the commit messages.
    pub statement: Option<String>,
    /// Paths of files whose keys may be published.
    pub allowed_keys: Vec<String>,
    pub download: DownloadOptions,
}

pub struct ImportedSuite {
    pub suite: Suite,
    /// The size of the dependency archive, if there is one.
    pub dependency_bytes: Option<u64>,
    /// Notes for the sponsor on how the import classified the files.
    pub notes: Vec<String>,
}

impl Grader {
    /// `directory` must be new or empty. It is kept if only the tests fail, so that its settings can be corrected.
    pub fn import_from_git(&self, task: &GitTask, directory: &Path) -> Result<ImportedSuite, Error> {
        if fs::read_dir(directory).is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(tranchelock_archive::Error::DirectoryNotEmpty(directory.into()).into());
        }
        let (Target::Solution(revision) | Target::FailingTests(revision)) = &task.target;
        let has_solution = matches!(task.target, Target::Solution(_));
        let repository = Repository::open(&task.repository)?;
        let (base_commit, target_commit) =
            (repository.resolve_commit(&task.base)?, repository.resolve_commit(revision)?);
        let ((base, exclusions), (target, _)) =
            (repository.read_tree(&base_commit)?, repository.read_tree(&target_commit)?);
        let (framework, split) = detect_framework(task.framework, &base, &target, has_solution)?;
        let (adapter, public) = (get_adapter(framework), Archive::from_files(split.public.list_all_files())?);
        let mut notes: Vec<_> =
            exclusions.iter().map(|exclusion| format!("Excluded: {exclusion}")).chain(split.list_notes()).collect();

        let origin = Origin {
            commit: base_commit.clone(),
            directory: repository.prefix().into(),
            supplied: split.list_supplied_paths(),
        };
        let mut config = Config {
            editable: split.editable.clone(),
            removed_tests: split.removed_tests.clone(),
            allowed_keys: list_allowed_keys(task, &split, [&public, &target], &mut notes)?,
            origin: Some(origin),
            ..Config::new_project(framework, LIMITS)
        };
        let tag = repository.find_latest_tag(&base_commit)?;
        adapter.apply_project_settings(&public, tag.as_deref().and_then(extract_version), &mut config);
        self.require_toolchain(&config.runtime, adapter.get_conventions().toolchain)?;
        let statement =
            task.statement.clone().map_or_else(|| repository.read_messages(&base_commit, &target_commit), Ok)?;

        self.report_progress(&format!("Downloading the dependencies of this {framework} project…"));
        fs::create_dir_all(directory).map_err(Error::wrap_io(directory))?;
        let dependencies = self.download_dependencies(
            (framework, &config),
            &public,
            &task.download,
            &directory.join(DEPENDENCY_FILE),
        )?;
        public.unpack(&directory.join("public"))?;
        split.pack_private_files()?.unpack(&directory.join("tests"))?;
        if has_solution {
            target.unpack(&directory.join("reference"))?;
        }
        write_file(&directory.join(TASK_FILE), &format!("{}\n", statement.trim()))?;

        let suite =
            self.pack_suite_with_fallbacks(&config, adapter.list_fallback_configs(&public, &config), directory)?;
        Ok(ImportedSuite { suite, dependency_bytes: dependencies.as_ref().map(DependencyArchive::size), notes })
    }

    /// Packs with `config`, then each of `alternatives`, until one yields a target test. Falls back to `config`.
    fn pack_suite_with_fallbacks(
        &self,
        config: &Config,
        alternatives: Vec<Config>,
        directory: &Path,
    ) -> Result<Suite, Error> {
        let has_targets = |suite: &Suite| suite.get_project().is_some_and(|(_, plan)| !plan.targets.is_empty());
        let first = self.pack_suite_with_config(config, directory);
        if first.as_ref().map_or_else(|error| !matches!(error, Error::NoTestIds(_)), has_targets) {
            return first;
        }
        for alternative in alternatives {
            self.report_progress("No target test found. Retrying with alternative settings…");
            if let Some(suite) = self.pack_suite_with_config(&alternative, directory).ok().filter(has_targets) {
                return Ok(suite);
            }
        }
        write_config(config, directory)?;
        first
    }

    fn pack_suite_with_config(&self, config: &Config, directory: &Path) -> Result<Suite, Error> {
        write_config(config, directory)?;
        self.pack_suite(directory)
    }
}

fn write_config(config: &Config, directory: &Path) -> Result<(), Error> {
    write_file(
        &directory.join("suite.toml"),
        &toml::to_string_pretty(config).expect("`Config` is serializable as TOML"),
    )
}

fn write_file(path: &Path, text: &str) -> Result<(), Error> {
    fs::write(path, text).map_err(Error::wrap_io(path))
}

/// Extracts the version from `tag`, such as `1.2.3` from `v1.2.3` or `name-1.2.3rc1`.
fn extract_version(tag: &str) -> Option<&str> {
    let parts = tag.split(|character: char| !character.is_ascii_digit() && character != '.');
    parts.map(|part| part.trim_matches('.')).filter(|part| !part.is_empty()).max_by_key(|part| part.len())
}

/// Selects the first candidate framework whose test code changed, or else the first whose test data changed.
fn detect_framework<'a>(
    requested: Option<Framework>,
    base: &'a Archive,
    target: &'a Archive,
    has_solution: bool,
) -> Result<(Framework, DiffPartition<'a>), Error> {
    let is_candidate = |framework: &Framework| {
        requested.map_or_else(|| get_adapter(*framework).detect_project(target), |requested| requested == *framework)
    };
    let mut candidates = Vec::new();
    for framework in FRAMEWORKS.into_iter().filter(is_candidate) {
        candidates.push((framework, DiffPartition::new(framework, base, target, has_solution)?));
    }
    if candidates.is_empty() {
        return Err(Error::UnsupportedProject(
            "its root has no project for pytest, vitest, jest, `node --test`, Cargo or Go. Pass the project's \
             directory instead of the repository root, or pass --framework"
                .into(),
        ));
    }
    let selected = candidates
        .into_iter()
        .filter(|(_, split)| split.has_private_files())
        .min_by_key(|(_, split)| !split.has_private_code());
    selected.ok_or_else(|| {
        Error::UnsupportedProject("no test differs between the two revisions, so there would be no private test".into())
    })
}

/// The brief is public, so a key outside `task.allowed_keys` is an error. A PEM key in test data counts as a fixture.
fn list_allowed_keys(
    task: &GitTask,
    split: &DiffPartition,
    trees: [&Archive; 2],
    notes: &mut Vec<String>,
) -> Result<Vec<String>, Error> {
    let [public, target] = trees;
    let is_new = |file: &File| matches!(task.target, Target::Solution(_)) && public.get_file(file.path) != Some(*file);
    let (fixtures, mut secrets): (Vec<_>, Vec<_>) =
        find_secrets(public.iter_files().chain(target.iter_files().filter(is_new)))
            .into_iter()
            .partition(|secret| secret.kind.is_pem() && split.is_fixture(&secret.path));
    secrets.retain(|secret| !task.allowed_keys.contains(&secret.path));
    if !secrets.is_empty() {
        return Err(Error::KeyInRepository(secrets.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")));
    }
    notes.extend(
        fixtures.iter().map(|secret| format!("Classified as a test fixture, and published with the brief: {secret}")),
    );
    let paths = fixtures.into_iter().map(|secret| secret.path).chain(task.allowed_keys.iter().cloned());
    Ok(paths.collect::<std::collections::BTreeSet<_>>().into_iter().collect())
}

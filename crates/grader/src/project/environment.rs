//! A project's installed dependencies and built base. Both depend only on the brief, and are cached.

use std::{
    env,
    num::NonZero,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
};

use serde_json::json;
use tranchelock_archive::{Brief, DependencyArchive, Hash, Runner, compute_sha256};
use tranchelock_sandbox::{Mount, Plan};

use super::{
    DEPENDENCY_DIRECTORY, PROJECT_DIRECTORY, ProcessId, REPORT_PATH, STATE_DIRECTORY, Selection, Workspace,
    cache::{Cache, Entry},
};
use crate::{
    Grader, Limits, Reason,
    frameworks::{Adapter, Mode, Request, get_adapter},
    runners::Abort,
};

/// The parts of a built base, as (cache subdirectory, mount point, copy destination).
const SNAPSHOT_PARTS: [(&str, &str, &str); 2] =
    [("project", "/sandbox-base", PROJECT_DIRECTORY), ("state", "/sandbox-state", STATE_DIRECTORY)];
/// The modification time of every extracted file, so that build tools treat submitted files as newer.
const ARCHIVE_MTIME: u32 = 1_000_000_000;
/// Increment this to invalidate the existing cache entries.
const CACHE_FORMAT: u32 = 2;
/// With more threads, resource usage, and thus the verdict, would depend on the oracle's core count.
const MAX_THREADS: usize = 4;

pub struct Environment {
    pub adapter: &'static dyn Adapter,
    /// The cache key of the base and all of its build inputs.
    pub key: String,
    plan: Plan,
    dependencies: Option<Arc<Entry>>,
    /// `None` for a `pytest` suite, which uses the runtime's packages.
    base: Option<Arc<Entry>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Tests,
    /// Also runs the judge of the blinded run first, if the adapter has a judge command.
    Judge,
}

/// The pool key of a prestarted sandbox: environment key, limits and role.
pub type WorkspaceKey = (String, Limits, Role);

fn get_thread_count() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS)
}

fn hash_key(parts: serde_json::Value) -> String {
    hex::encode(compute_sha256(parts.to_string().as_bytes()))
}

fn to_megabytes(bytes: u64) -> u32 {
    bytes.div_ceil(1 << 20).try_into().unwrap_or(u32::MAX)
}

/// Converts the failure of a shared build to an infrastructure error, since no submission caused it.
fn to_infrastructure_error(task: &str, Abort(reason, detail): Abort, log: &str) -> Abort {
    let message = format!("Cannot {task}: {reason}. {detail}\n{log}");
    Abort(if reason.is_error() { reason } else { Reason::BrokenRuntime }, message.trim().into())
}

impl Grader {
    /// Whether `brief` has a dependency archive that is not yet installed in the cache.
    pub fn needs_dependency_archive(&self, brief: &Brief) -> bool {
        let is_installed = |hash| -> Result<bool, Abort> {
            let key = self.compute_install_key(brief, Some(hash))?;
            Ok(Cache { root: &self.locate_cache()?, max_bytes: 0 }.open_entry(&key)?.is_some())
        };
        brief.dependencies.is_some_and(|hash| is_installed(hash).is_ok_and(|is_installed| !is_installed))
    }

    pub(super) fn open_environment(&self, brief: &Brief, archive: Option<&Path>) -> Result<Environment, Abort> {
        self.check_project_supported(brief).map_err(|error| Abort(Reason::NotAdmitted, error.to_string()))?;
        if brief.config.runner == Runner::Pytest {
            let (adapter, runtime) = (get_adapter(brief.framework), &brief.config.runtime);
            let plan = self.build_sandbox_plan(
                runtime,
                brief.config.limits,
                &[adapter.get_conventions().toolchain.get_program()],
            );
            return Ok(Environment { adapter, key: runtime.clone(), plan, dependencies: None, base: None });
        }
        let cache = Cache { root: &self.locate_cache()?, max_bytes: self.settings.cache_mb.saturating_mul(1 << 20) };
        let install_key = self.compute_install_key(brief, brief.dependencies)?;
        let install = |hash| {
            cache.open_or_build_entry(&install_key, |target| self.install_dependencies(brief, hash, archive, target))
        };
        let dependencies = brief.dependencies.map(install).transpose()?.map(Arc::new);

        let (adapter, config) = (get_adapter(brief.framework), &brief.config);
        let mut plan = self.build_project_plan(brief);
        if let Some(entry) = &dependencies {
            let root = entry.path.join("dependencies");
            plan.mounts.push(Mount::ReadOnly { source: root.clone(), target: DEPENDENCY_DIRECTORY.into() });
            // An install script could have replaced the directory with a symlink to any host directory.
            let is_directory = |name: &&str| root.join(name).symlink_metadata().is_ok_and(|metadata| metadata.is_dir());
            let mount = adapter.get_project_mount().filter(is_directory);
            plan.mounts.extend(mount.map(|name| Mount::ReadOnly {
                source: root.join(name),
                target: format!("{PROJECT_DIRECTORY}/{name}"),
            }));
        }
        let mut inputs = vec![
            json!(brief.framework),
            json!(config.env),
            json!(config.options),
            json!(config.test_paths),
            json!(config.build),
        ];
        inputs.extend(adapter.list_scripts().iter().map(|script| json!(hex::encode(compute_sha256(script)))));
        let key = hash_key(json!([install_key, hex::encode(brief.base.hash()), inputs]));
        let base = cache.open_or_build_entry(&key, |target| self.build_base(brief, plan.clone(), target))?;
        plan.mounts.extend(
            SNAPSHOT_PARTS
                .map(|(name, mount, _)| Mount::ReadOnly { source: base.path.join(name), target: mount.into() }),
        );
        Ok(Environment { adapter, key, plan, dependencies, base: Some(base.into()) })
    }

    fn locate_cache(&self) -> Result<PathBuf, Abort> {
        let configured = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let default =
            || Some(configured.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("tranchelock/projects"));
        let missing =
            || Abort(Reason::NoSandbox, "Cannot locate the cache directory: set HOME or XDG_CACHE_HOME.".into());
        Ok(std::path::absolute(self.settings.cache_directory.clone().or_else(default).ok_or_else(missing)?)?)
    }

    /// The three JavaScript frameworks share an install, so the key has the toolchain and not the framework.
    fn compute_install_key(&self, brief: &Brief, dependencies: Option<Hash>) -> Result<String, Abort> {
        let toolchain = get_adapter(brief.framework).get_conventions().toolchain;
        let version = self.require_toolchain(&brief.config.runtime, toolchain);
        let version = version.map_err(|error| Abort(Reason::BrokenRuntime, error.to_string()))?;
        let view = format!("{:?}", self.build_view(&brief.config.runtime, &[toolchain.get_program()]));
        Ok(hash_key(json!([
            env!("CARGO_PKG_VERSION"),
            CACHE_FORMAT,
            dependencies.map(hex::encode),
            toolchain.to_string(),
            version,
            view
        ])))
    }

    /// Builds a sandbox plan with the framework's environment variables, and the operator's ceilings as limits.
    fn build_project_plan(&self, brief: &Brief) -> Plan {
        let adapter = get_adapter(brief.framework);
        let program = adapter.get_conventions().toolchain.get_program();
        let mut plan = self.build_sandbox_plan(&brief.config.runtime, self.settings.ceilings, &[program]);
        plan.home = format!("{}/home", STATE_DIRECTORY.trim_start_matches('/'));
        plan.view.path.splice(0..0, adapter.list_program_directories().into_iter().map(PathBuf::from));
        // With `CI` set, frameworks write no snapshots and reject tests marked `only`.
        let common = [("CI", "true".into()), ("NO_COLOR", "1".into())];
        let variables = common.into_iter().chain(adapter.build_environment(get_thread_count()));
        plan.view.env.extend(variables.map(|(name, value)| (name.into(), value)));
        plan
    }

    fn install_dependencies(
        &self,
        brief: &Brief,
        hash: Hash,
        archive: Option<&Path>,
        target: &Path,
    ) -> Result<u64, Abort> {
        let create_error = |detail: String| {
            Abort(Reason::BrokenRuntime, format!("The dependency archive {} {detail}", hex::encode(hash)))
        };
        let archive = DependencyArchive::open(archive.ok_or_else(|| create_error("is missing.".into()))?);
        let archive = archive.map_err(|error| create_error(format!("cannot be opened. {error}")))?;
        if archive.hash() != hash {
            return Err(create_error(format!("was expected, but {} has a different hash.", archive.path().display())));
        }
        self.report_progress("Installing the dependencies, offline…");
        let mut plan = self.build_project_plan(brief);
        plan.mounts.push(Mount::Scratch { target: DEPENDENCY_DIRECTORY.into() });
        // Wheels are compressed.
        plan.limits.disk_mb = plan.limits.disk_mb.saturating_add(to_megabytes(archive.size() * 3));
        let mut workspace = Workspace::start(&plan, Vec::new(), get_thread_count())?;
        let result = (|| {
            workspace.begin_run()?;
            workspace.unpack_archive(&archive, DEPENDENCY_DIRECTORY, ARCHIVE_MTIME)?;
            get_adapter(brief.framework).install_dependencies(&mut workspace)?;
            workspace.export_directory(
                DEPENDENCY_DIRECTORY,
                &target.join("dependencies"),
                u64::from(plan.limits.disk_mb) << 20,
            )
        })();
        result.map_err(|abort| to_infrastructure_error("install the dependencies", abort, &workspace.take_log()))
    }

    fn build_base(&self, brief: &Brief, mut plan: Plan, target: &Path) -> Result<u64, Abort> {
        self.report_progress("Building the base…");
        plan.limits.disk_mb = plan.limits.disk_mb.saturating_add(to_megabytes(brief.base.bytes().len() as u64 * 2));
        let mut workspace = Workspace::start(&plan, Vec::new(), get_thread_count())?;
        let request = Request {
            config: &brief.config,
            base: &brief.base,
            changed_paths: Vec::new(),
            mode: Mode::Collect,
            selection: &Selection::All,
        };
        let max_bytes = u64::from(plan.limits.disk_mb) << 20;
        let result: Result<u64, Abort> = (|| {
            workspace.set_variables(&brief.config.env);
            workspace.write_files(brief.base.iter_files(), Some(ARCHIVE_MTIME));
            workspace.begin_run()?;
            get_adapter(brief.framework).prepare_base(&mut workspace, &request)?;
            workspace.remove_paths(&[REPORT_PATH]);
            SNAPSHOT_PARTS
                .iter()
                .map(|(name, _, source)| workspace.export_directory(source, &target.join(name), max_bytes))
                .sum()
        })();
        result.map_err(|abort| to_infrastructure_error("build the base", abort, &workspace.take_log()))
    }
}

impl Environment {
    /// Starts a sandbox that copies the built base and prestarts submission-independent processes. Does not block.
    pub fn start_workspace(&self, limits: Limits, role: Role) -> Result<Workspace, Abort> {
        // Files occupy whole memory pages, and the copy of the base must not count against `limits.disk_mb`.
        let disk_mb = limits.disk_mb.saturating_add(self.base.as_ref().map_or(0, |base| to_megabytes(base.size * 2)));
        let plan = Plan { limits: Limits { disk_mb, ..limits }, ..self.plan.clone() };
        let mounted = self.dependencies.iter().chain(&self.base).cloned().collect();
        let mut workspace = Workspace::start(&plan, mounted, get_thread_count())?;
        if self.base.is_some() {
            let linked_suffixes = self.adapter.get_conventions().immutable_outputs;
            SNAPSHOT_PARTS
                .iter()
                .for_each(|(_, mount, target)| workspace.copy_directory(mount, target, linked_suffixes));
        } else {
            crate::frameworks::start_standalone_pytest(&mut workspace);
        }
        if let Some(command) = self.adapter.create_judge_command().filter(|_| role == Role::Judge) {
            workspace.prestart_process(ProcessId::Judge, &command);
        }
        Ok(workspace)
    }
}

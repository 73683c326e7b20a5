//! The command that starts a sandbox's init, for each kind of isolation.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs,
    io::{self, Seek, Write},
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::{fs::PermissionsExt, process::CommandExt},
    },
    path::{Path, PathBuf},
    process::Command,
};

use rustix::{
    fs::{MemfdFlags, memfd_create},
    io::{FdFlags, fcntl_setfd},
    process::{Resource, Rlimit, getrlimit, getuid, setrlimit},
};
use tempfile::TempDir;

use crate::{
    Isolation, Mount, Plan,
    connection::Launch,
    find_program_on_path, seccomp,
    wire::{MAX_OPEN_FILES, WORK_DIRECTORY},
};

const INIT_BINARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/init"));
const TOOLS_DIRECTORY: &str = ".tranchelock";
const NOBODY_UID: u32 = 65534;
const HOSTS_FILE_CONTENT: &str = "127.0.0.1 localhost sandbox\n::1 localhost\n";

/// `cgroup` is the `cgroup.procs` file of the cgroup that the sandbox joins.
pub fn prepare_launch(plan: &Plan, cgroup: Option<fs::File>) -> io::Result<Launch> {
    let filters = [
        seccomp::build_deny_filter().map_err(io::Error::other)?,
        seccomp::build_kill_filter().map_err(io::Error::other)?,
    ];
    let mut builder = CommandBuilder { plan, inherited_descriptors: Vec::new(), options: Vec::new() };
    let limits = &plan.limits;
    builder.add_option("cpu_seconds", limits.cpu_seconds);
    builder.add_option("memory", u64::from(limits.memory_mb) << 20);
    builder.add_option("tasks", limits.processes);
    builder.add_option("disk", u64::from(limits.disk_mb) << 20);
    let (mut command, scratch, stop_command) = match plan.isolation {
        Isolation::Bubblewrap => (builder.build_bubblewrap_command()?, None, None),
        Isolation::Container => builder.build_container_command()?,
        Isolation::LocalDev => builder.build_unconfined_command()?,
    };
    // A separate process group delivers Ctrl-C only to the grader, which may finish the current job first.
    command.args(builder.options).process_group(0);
    let inherited_descriptors = builder.inherited_descriptors;
    #[allow(unsafe_code)]
    // SAFETY: between fork and exec this only makes system calls, and neither allocates nor locks.
    unsafe {
        command.pre_exec(move || {
            // A write error is ignored: outside the cgroup, the sandbox only loses its guaranteed CPU share.
            let _ = cgroup.as_ref().map(|mut process_list| process_list.write(b"0"));
            raise_resource_limits();
            inherited_descriptors.iter().try_for_each(|descriptor| Ok(fcntl_setfd(descriptor, FdFlags::empty())?))
        });
    }
    let root = scratch.as_ref().filter(|_| plan.isolation == Isolation::LocalDev).map_or("/".as_ref(), TempDir::path);
    Ok(Launch { command, filters, root: root.into(), scratch_directory: scratch, stop_command })
}

/// Raises the inherited rlimits as far as permitted. The init then sets the sandbox's rlimits, or fails to start.
fn raise_resource_limits() {
    for resource in [Resource::Cpu, Resource::Fsize, Resource::Data, Resource::Stack, Resource::As] {
        let Rlimit { current, maximum } = getrlimit(resource);
        let current = if resource == Resource::Stack { current } else { None };
        let _ = setrlimit(resource, Rlimit { current, maximum: None })
            .or_else(|_| setrlimit(resource, Rlimit { current: current.or(maximum), maximum }));
    }
    if getrlimit(Resource::Nofile).maximum.is_some_and(|maximum| maximum < MAX_OPEN_FILES) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(MAX_OPEN_FILES), maximum: Some(MAX_OPEN_FILES) });
    }
}

type LaunchParts = (Command, Option<TempDir>, Option<Command>);

struct CommandBuilder<'a> {
    plan: &'a Plan,
    inherited_descriptors: Vec<OwnedFd>,
    /// The init's command-line arguments.
    options: Vec<String>,
}

impl CommandBuilder<'_> {
    fn add_option(&mut self, name: &str, value: impl std::fmt::Display) {
        self.options.push(format!("{name}={value}"));
    }

    fn inherit_descriptor(&mut self, descriptor: impl Into<OwnedFd>) -> String {
        let descriptor = descriptor.into();
        let number = descriptor.as_raw_fd().to_string();
        self.inherited_descriptors.push(descriptor);
        number
    }

    /// Returns the number of an inherited memfd descriptor that contains `data`.
    fn create_inherited_memfd(&mut self, data: &[u8]) -> io::Result<String> {
        let mut file = fs::File::from(memfd_create("tranchelock", MemfdFlags::CLOEXEC)?);
        file.write_all(data)?;
        file.rewind()?;
        Ok(self.inherit_descriptor(file))
    }

    /// The kernel-enforced limits are higher than the suite's, so that the init can report which limit was exceeded.
    fn compute_max_tasks(&self) -> u64 {
        u64::from(self.plan.limits.processes) * 2 + 32
    }

    fn compute_tmpfs_bytes(&self) -> u64 {
        (u64::from(self.plan.limits.disk_mb) + 1) << 20
    }

    fn list_writable_directories(&self) -> Vec<String> {
        let scratch = self.plan.mounts.iter().filter_map(|mount| match mount {
            Mount::Scratch { target } => Some(target.clone()),
            Mount::ReadOnly { .. } => None,
        });
        [format!("/{WORK_DIRECTORY}"), "/tmp".into()].into_iter().chain(scratch).collect()
    }

    /// The plan's read-only mounts, as source and target.
    fn list_bind_mounts(&self) -> impl Iterator<Item = (PathBuf, PathBuf)> {
        self.plan.mounts.iter().filter_map(|mount| match mount {
            Mount::ReadOnly { source, target } => Some((source.clone(), target.into())),
            Mount::Scratch { .. } => None,
        })
    }

    fn build_environment(&self, root: &Path) -> io::Result<BTreeMap<String, OsString>> {
        let view = &self.plan.view;
        let mut variables: BTreeMap<String, OsString> =
            [("LANG", "C.UTF-8"), ("TZ", "UTC"), ("USER", "sandbox"), ("PYTHONHASHSEED", "0")]
                .into_iter()
                // Numeric libraries start a thread for each of the host's cores, which would vary by oracle.
                .chain([("OMP_NUM_THREADS", "1"), ("OPENBLAS_NUM_THREADS", "1"), ("CARGO_NET_OFFLINE", "true")])
                .map(|(name, value)| (name.into(), value.into()))
                .collect();
        variables.insert("HOME".into(), root.join(&self.plan.home).into());
        variables.insert("TMPDIR".into(), root.join("tmp").into());
        // If `view.path` is empty, the container image's `PATH` applies.
        if !view.path.is_empty() {
            let system_directories =
                ["/usr/local/bin", "/usr/bin", "/bin"].map(PathBuf::from).into_iter().filter(|_| view.image.is_some());
            let path = view.path.iter().cloned().chain(system_directories).chain([root.join(TOOLS_DIRECTORY)]);
            variables.insert("PATH".into(), std::env::join_paths(path).map_err(io::Error::other)?);
        }
        variables.extend(view.env.iter().map(|(name, value)| (name.clone(), value.into())));
        Ok(variables)
    }

    fn build_bubblewrap_command(&mut self) -> io::Result<Command> {
        let mut command = Command::new(require_program("bwrap", "Install the bubblewrap package")?);
        command.env_clear().envs(self.build_environment("/".as_ref())?);
        command.args(["--unshare-ipc", "--unshare-pid", "--unshare-net", "--unshare-uts", "--unshare-cgroup-try"]);
        command.args([
            "--hostname",
            "sandbox",
            "--die-with-parent",
            "--new-session",
            "--as-pid-1",
            "--cap-drop",
            "ALL",
        ]);
        // The kernel applies no process limit to the host's root user, even in a user namespace, and lets it read
        // root's files. Each sandbox started by root therefore switches to a random UID from an otherwise unused range.
        let user = if is_host_root()? {
            let user =
                0x7000_0000 + getrandom::u32().map_err(|error| io::Error::other(error.to_string()))? % 0x0f00_0000;
            command.args(["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]);
            self.add_option("user", user);
            user
        } else {
            command.args(["--unshare-user", "--uid", "1000", "--gid", "1000"]);
            1000
        };
        self.add_option("max_tasks", self.compute_max_tasks());
        for writable_directory in &self.list_writable_directories() {
            command.args([
                "--perms",
                "1777",
                "--size",
                &self.compute_tmpfs_bytes().to_string(),
                "--tmpfs",
                writable_directory,
            ]);
        }
        for mount in &self.plan.view.mounts {
            // By default, bubblewrap creates the parent directories of a mount with owner-only permissions.
            command.args(["--perms", "0755", "--dir"]).arg(mount.parent().unwrap_or(mount));
            match fs::read_link(mount) {
                Ok(target) if mount.parent() == Some("/".as_ref()) => command.arg("--symlink").arg(target).arg(mount),
                _ => command.arg("--ro-bind").args([mount, mount]),
            };
        }
        for (source, target) in self.list_bind_mounts() {
            command.arg("--ro-bind").args([source, target]);
        }
        command.args(["--proc", "/proc", "--perms", "0755", "--dir", "/dev"]);
        for device in ["/dev/null", "/dev/full", "/dev/urandom"] {
            command.args(["--dev-bind", device, device]);
        }
        // Like `/dev/zero`, `/dev/full` reads as zeros, but it cannot be mapped to bypass memory accounting.
        let devices = [("full", "zero"), ("urandom", "random"), ("/tmp", "shm"), ("/proc/self/fd", "fd")];
        for (target, name) in devices.into_iter().chain([("fd/0", "stdin"), ("fd/1", "stdout"), ("fd/2", "stderr")]) {
            command.args(["--symlink", target, &format!("/dev/{name}")]);
        }
        let passwd = format!("sandbox:x:{user}:{user}::/{}:/bin/sh\n", self.plan.home);
        let group = format!("sandbox:x:{user}:\n");
        let (init, proxy_path) = (format!("/{TOOLS_DIRECTORY}/init"), format!("/{TOOLS_DIRECTORY}/submission"));
        for (path, data) in [
            ("/etc/passwd", passwd.as_bytes()),
            ("/etc/group", group.as_bytes()),
            ("/etc/hosts", HOSTS_FILE_CONTENT.as_bytes()),
            (&init, INIT_BINARY),
        ] {
            command.args(["--perms", "0555", "--file", &self.create_inherited_memfd(data)?, path]);
        }
        command.args(["--symlink", "init", &proxy_path, "--remount-ro", "/", "--chdir", "/", "--", &init]);
        Ok(command)
    }

    fn build_container_command(&mut self) -> io::Result<LaunchParts> {
        let Plan { container, view, limits, .. } = self.plan;
        let engine = require_program(&container.engine, "Install it, or set container.engine")?;
        let scratch = create_scratch_directory()?;
        let name = scratch.path().file_name().unwrap_or_default().to_owned();
        let mut command = Command::new(&engine);
        command.args(["run", "--rm", "--interactive", "--pull=never", "--log-driver=none", "--name"]).arg(&name);
        command.args(["--network=none", "--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges"]);
        command.args(["--hostname=sandbox", "--workdir=/", "--shm-size=16m", "--no-healthcheck", "--init=false"]);
        command
            .args([format!("--user={NOBODY_UID}:{NOBODY_UID}"), format!("--pids-limit={}", self.compute_max_tasks())]);
        // Files in a tmpfs count toward the cgroup's memory limit.
        let memory = u64::from(limits.memory_mb) + u64::from(limits.disk_mb) + 256;
        command.args([
            format!("--memory={memory}m"),
            format!("--memory-swap={memory}m"),
            format!("--ulimit=nofile={MAX_OPEN_FILES}:{MAX_OPEN_FILES}"),
        ]);
        // Podman's default `nproc` can exceed the host's limit. `--pids-limit` is the effective limit.
        command.arg(format!("--ulimit=nproc={0}:{0}", read_process_limit()?));
        command.args(container.oci_runtime.iter().map(|runtime| format!("--runtime={runtime}")));
        if engine.file_name().is_some_and(|name| name.to_string_lossy().starts_with("podman")) {
            command.args(["--read-only-tmpfs=false", "--image-volume=ignore"]);
        }
        for writable_directory in &self.list_writable_directories() {
            command.arg(format!(
                "--tmpfs={writable_directory}:rw,exec,nosuid,nodev,mode=1777,size={}",
                self.compute_tmpfs_bytes()
            ));
        }
        // Container engines forward the host's proxy variables, which can contain passwords.
        let proxies = ["http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy"];
        command.args(
            proxies.iter().flat_map(|name| [format!("--env={name}="), format!("--env={}=", name.to_uppercase())]),
        );
        for (name, value) in self.build_environment("/".as_ref())? {
            command.arg("--env").arg([name.into(), value].join("=".as_ref()));
        }
        let tools = (scratch.path().join(TOOLS_DIRECTORY), Path::new("/").join(TOOLS_DIRECTORY));
        let runtime = view.mounts.iter().map(|mount| (mount.clone(), mount.clone()));
        for (source, target) in runtime.chain(self.list_bind_mounts()).chain([tools]) {
            command.arg(format!("--volume={}:{}:ro", source.display(), target.display()));
        }
        command.arg(format!("--entrypoint=/{TOOLS_DIRECTORY}/init"));
        match &view.image {
            Some(image) => command.args(["--", image]),
            None => {
                let root = scratch.path().join("root");
                fs::create_dir(&root)?;
                fs::set_permissions(&root, fs::Permissions::from_mode(0o755))?;
                command.arg("--rootfs").arg(root)
            }
        };
        let mut stop_command = Command::new(engine);
        stop_command.args(["rm", "--force"]).arg(name);
        Ok((command, Some(scratch), Some(stop_command)))
    }

    fn build_unconfined_command(&mut self) -> io::Result<LaunchParts> {
        if !self.plan.mounts.is_empty() {
            return Err(io::Error::other(
                "This suite requires mounts, so it runs only in a sandbox. Use bubblewrap or container isolation.",
            ));
        }
        let scratch = create_scratch_directory()?;
        [WORK_DIRECTORY, "tmp"].into_iter().try_for_each(|name| fs::create_dir(scratch.path().join(name)))?;
        self.add_option("scratch", scratch.path().display());
        // Runs from a memfd: executing a new file fails while another thread's child has it open for writing.
        let mut command = Command::new(format!("/proc/self/fd/{}", self.create_inherited_memfd(INIT_BINARY)?));
        command.env_clear().envs(self.build_environment(scratch.path())?);
        Ok((command, Some(scratch), None))
    }
}

/// Creates a private host directory that contains the init binary as `init` and as `submission`.
fn create_scratch_directory() -> io::Result<TempDir> {
    let permissions = fs::Permissions::from_mode(0o700);
    let scratch = tempfile::Builder::new().prefix("tranchelock-").rand_bytes(12).permissions(permissions).tempdir()?;
    let tools = scratch.path().join(TOOLS_DIRECTORY);
    fs::create_dir(&tools)?;
    fs::write(tools.join("init"), INIT_BINARY)?;
    std::os::unix::fs::symlink("init", tools.join("submission"))?;
    [tools.join("init"), tools]
        .iter()
        .try_for_each(|path| fs::set_permissions(path, fs::Permissions::from_mode(0o755)))?;
    Ok(scratch)
}

fn require_program(program: &str, hint: &str) -> io::Result<PathBuf> {
    find_program_on_path(program).ok_or_else(|| io::Error::other(format!("`{program}` is not on PATH. {hint}.")))
}

/// Podman lowers its own `RLIMIT_NPROC` to `kernel.pid_max`, and a container's limit cannot exceed that.
fn read_process_limit() -> io::Result<u64> {
    let pid_max = fs::read_to_string("/proc/sys/kernel/pid_max")?.trim().parse().map_err(io::Error::other)?;
    Ok(getrlimit(Resource::Nproc).current.unwrap_or(u64::MAX).min(pid_max))
}

/// Whether this process is the host's root user, rather than root in an unprivileged user namespace.
fn is_host_root() -> io::Result<bool> {
    Ok(getuid().is_root() && fs::read_to_string("/proc/self/uid_map")?.split_whitespace().take(2).eq(["0", "0"]))
}

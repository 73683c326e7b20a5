//! Detects the default security policies that prevent bubblewrap from creating namespaces, and suggests a fix for each.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::find_program_on_path;

/// This process's confinement settings, read from `/proc` and from container marker files.
#[derive(Clone, Debug, Default)]
pub struct HostSecuritySettings {
    bubblewrap_path: PathBuf,
    is_root: bool,
    is_in_container: bool,
    has_seccomp_filter: bool,
    has_docker_apparmor_profile: bool,
    /// Whether a path in `/proc` is masked by another mount, which prevents mounting a new procfs.
    has_masked_proc: bool,
    /// `kernel.apparmor_restrict_unprivileged_userns`, which is 1 on Ubuntu 24.04 and later.
    restricts_user_namespaces: bool,
}

impl HostSecuritySettings {
    pub fn read() -> Self {
        let bubblewrap_path =
            find_program_on_path("bwrap").and_then(|path| path.canonicalize().ok()).unwrap_or_default();
        Self { bubblewrap_path, ..Self::read_from("/".as_ref()) }
    }

    fn read_from(root: &Path) -> Self {
        let read = |path: &str| fs::read_to_string(root.join(path)).unwrap_or_default();
        let status = read("proc/self/status");
        let profiles = read("proc/self/attr/apparmor/current") + &read("proc/self/attr/current");
        let has_docker_apparmor_profile = profiles.contains("docker-default");
        Self {
            bubblewrap_path: "/usr/bin/bwrap".into(),
            is_root: status.contains("\nUid:\t0\t"),
            is_in_container: has_docker_apparmor_profile
                || [".dockerenv", "run/.containerenv"].iter().any(|marker| root.join(marker).exists()),
            has_seccomp_filter: status.contains("\nSeccomp:\t2"),
            has_docker_apparmor_profile,
            has_masked_proc: read("proc/self/mountinfo")
                .lines()
                .any(|line| line.split(' ').nth(4) == Some("/proc/sys")),
            restricts_user_namespaces: read("proc/sys/kernel/apparmor_restrict_unprivileged_userns").trim() == "1",
        }
    }
}

/// The cause of bubblewrap's `error` and the commands that fix it, if it is one of the known policies.
pub fn suggest_fix(error: &str, host: &HostSecuritySettings) -> Option<String> {
    let denials = ["Operation not permitted", "Permission denied", "No permissions to creat"];
    let operations = [
        "namespace",
        "uid map",
        "gid map",
        "RTM_NEW",
        "make / slave",
        "mount proc",
        "mount tmpfs",
        "capset",
        "set hostname",
        "pivot_root",
    ];
    let contains_any = |phrases: &[&str]| phrases.iter().any(|phrase| error.contains(phrase));
    if !error.contains("bwrap: ") || !contains_any(&denials) || !contains_any(&operations) {
        None
    } else if host.is_in_container {
        suggest_container_fix(host)
    } else {
        (host.restricts_user_namespaces && !host.is_root).then(|| suggest_apparmor_fix(&host.bubblewrap_path))
    }
}

fn suggest_apparmor_fix(bubblewrap_path: &Path) -> String {
    format!(
        "AppArmor restricts unprivileged user namespaces (kernel.apparmor_restrict_unprivileged_userns = 1, the \
         default from Ubuntu 24.04). Allow them for bubblewrap:\n\
         echo 'abi <abi/4.0>, profile bwrap \"{}\" flags=(unconfined) {{ userns, }}' | sudo tee /etc/apparmor.d/bwrap\n\
         sudo apparmor_parser --replace /etc/apparmor.d/bwrap",
        bubblewrap_path.display()
    )
}

fn suggest_container_fix(host: &HostSecuritySettings) -> Option<String> {
    let restrictions = [
        (host.has_seccomp_filter, "its seccomp profile restricts namespaces"),
        (host.has_docker_apparmor_profile, "its AppArmor profile denies mounts"),
        (host.has_masked_proc, "parts of its /proc are masked"),
        (host.is_root, "its root user cannot create namespaces without a user namespace"),
        (host.restricts_user_namespaces, "the host's AppArmor restricts unprivileged user namespaces"),
    ];
    let causes: Vec<_> = restrictions.into_iter().filter_map(|(applies, cause)| applies.then_some(cause)).collect();
    let mut fix = format!(
        "bubblewrap cannot run in this container: {}. Start the container as a user other than root, with:\n\
         docker run --user 1000:1000 --security-opt seccomp=unconfined --security-opt apparmor=unconfined \
         --security-opt systempaths=unconfined ...",
        causes.join("; ")
    );
    // A process that leaves Docker's profile becomes subject to the host's restriction.
    if host.restricts_user_namespaces {
        fix += "\nOn the host, also run this, which applies to all of its programs:\n\
                echo kernel.apparmor_restrict_unprivileged_userns=0 | sudo tee /etc/sysctl.d/60-userns.conf\n\
                sudo sysctl --system";
    }
    (!causes.is_empty()).then_some(fix)
}

#[cfg(test)]
mod tests {
    use super::*;

    const USER: (&str, &str) = ("proc/self/status", "Name:\tx\nUid:\t1000\t1000\nSeccomp:\t0\n");
    const FILTERED_ROOT: (&str, &str) = ("proc/self/status", "Name:\tx\nUid:\t0\t0\nSeccomp:\t2\n");
    const UBUNTU: (&str, &str) = ("proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n");
    const DOCKER: (&str, &str) = (".dockerenv", "");
    const DOCKER_PROFILE: (&str, &str) = ("proc/self/attr/current", "docker-default (enforce)\n");
    const MASKED_PROC: (&str, &str) = ("proc/self/mountinfo", "9 8 0:5 /sys /proc/sys ro - proc proc rw\n");
    const UID_MAP_ERROR: &str = "bwrap: setting up uid map: Permission denied";

    fn diagnose_host(error: &str, files: &[(&str, &str)]) -> Option<String> {
        let root = tempfile::tempdir().unwrap();
        for (path, contents) in files {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, contents).unwrap();
        }
        suggest_fix(error, &HostSecuritySettings::read_from(root.path()))
    }

    #[test]
    fn suggest_fix_returns_apparmor_profile_on_ubuntu() {
        for error in [UID_MAP_ERROR, "bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted"] {
            let fix = diagnose_host(error, &[USER, UBUNTU]).unwrap();
            assert!(fix.contains("profile bwrap \"/usr/bin/bwrap\" flags=(unconfined) { userns, }"), "{fix}");
        }
    }

    #[test]
    fn suggest_fix_returns_security_options_in_docker() {
        for (error, file, cause) in [
            ("bwrap: Creating new namespace failed: Operation not permitted", FILTERED_ROOT, "seccomp profile"),
            ("bwrap: No permissions to create new namespace, likely because", FILTERED_ROOT, "its root user"),
            ("bwrap: Failed to make / slave: Permission denied", DOCKER_PROFILE, "AppArmor profile denies"),
            ("bwrap: Can't mount proc on /newroot/proc: Operation not permitted", MASKED_PROC, "are masked"),
            ("bwrap: Can't set hostname to sandbox: Operation not permitted", FILTERED_ROOT, "seccomp profile"),
            (UID_MAP_ERROR, UBUNTU, "sysctl --system"),
        ] {
            let fix = diagnose_host(error, &[USER, DOCKER, file]).unwrap();
            assert!(fix.contains(cause) && fix.contains("--security-opt seccomp=unconfined"), "{fix}");
        }
    }

    #[test]
    fn suggest_fix_ignores_other_failures() {
        assert_eq!(diagnose_host(UID_MAP_ERROR, &[USER]), None);
        assert_eq!(diagnose_host(UID_MAP_ERROR, &[USER, DOCKER]), None);
        assert_eq!(diagnose_host("bwrap: Can't find source path /opt/a: Permission denied", &[USER, UBUNTU]), None);
        assert_eq!(diagnose_host("bwrap: Unknown option --size", &[FILTERED_ROOT, DOCKER]), None);
    }
}

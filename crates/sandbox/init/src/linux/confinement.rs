//! Drops the init's privileges, before it runs any other code.

use std::{fs, io, ptr};

use rustix::process::{DumpableBehavior, getpid, set_child_subreaper, set_dumpable_behavior};

use super::{
    Options, defaults, seccomp,
    syscall::{check_result, describe_failure},
};

/// Drops all privileges and installs `filter`. Must run before a second thread starts, so that all threads and children
/// inherit the restrictions.
pub fn confine_process(options: &Options, filter: &[u8]) -> io::Result<()> {
    // Makes the OOM killer select sandbox processes first. Some container runtimes do not support this.
    let _ = fs::write("/proc/self/oom_score_adj", "1000");
    if let Some(user_id) = options.user_id {
        switch_user(user_id)?;
    }
    defaults::apply_defaults(options)?;
    // Not dumpable: processes of the same user cannot open this one's memory or descriptors through /proc.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)
        .map_err(|error| describe_failure("prctl(PR_SET_DUMPABLE)", error))?;
    set_child_subreaper(Some(getpid())).map_err(|error| describe_failure("prctl(PR_SET_CHILD_SUBREAPER)", error))?;
    seccomp::install_filter(filter)
}

/// Uses libc, which changes the credentials of the whole process. rustix changes only the calling thread's.
#[allow(unsafe_code)]
fn switch_user(user_id: u32) -> io::Result<()> {
    // SAFETY: the group count is 0, so the null pointer is never dereferenced. The other calls take integers only.
    unsafe {
        check_result("setgroups", libc::setgroups(0, ptr::null()))?;
        check_result("setgid", libc::setgid(user_id))?;
        check_result("setuid", libc::setuid(user_id)).map(drop)
    }
}

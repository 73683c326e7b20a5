//! Resets the rlimits, umask and signal dispositions that the sandbox would inherit from the grader's parent process.

use std::{io, mem, ptr};

use rustix::{
    fs::Mode,
    process::{Resource, Rlimit, getrlimit, setrlimit, umask},
};

use super::{Options, syscall::describe_failure};
use crate::wire::MAX_OPEN_FILES;

/// `RLIM64_INFINITY`, which rustix passes to the kernel unchanged.
const UNLIMITED: u64 = u64::MAX;
const STACK_BYTES: u64 = 8 << 20;
const UMASK: Mode = Mode::from_raw_mode(0o022);

pub fn apply_defaults(options: &Options) -> io::Result<()> {
    let file_bytes = if options.scratch_directory.is_some() { options.limits.disk_bytes } else { UNLIMITED };
    for (resource, name, value) in [
        (Resource::Cpu, "RLIMIT_CPU (ulimit -t)", Some(UNLIMITED)),
        (Resource::Fsize, "RLIMIT_FSIZE (ulimit -f)", Some(file_bytes)),
        (Resource::Data, "RLIMIT_DATA (ulimit -d)", Some(UNLIMITED)),
        (Resource::Stack, "RLIMIT_STACK (ulimit -s)", Some(STACK_BYTES)),
        (Resource::Core, "RLIMIT_CORE (ulimit -c)", Some(0)),
        (Resource::Nproc, "RLIMIT_NPROC (ulimit -u)", options.max_tasks),
        (Resource::Nofile, "RLIMIT_NOFILE (ulimit -n)", Some(MAX_OPEN_FILES)),
        (Resource::As, "RLIMIT_AS (ulimit -v)", Some(UNLIMITED)),
    ] {
        let Some(value) = value else { continue };
        let hard_limit = getrlimit(resource).maximum.unwrap_or(UNLIMITED);
        if hard_limit < value {
            let required = if value == UNLIMITED { "unlimited".into() } else { format!("at least {value}") };
            return Err(io::Error::other(format!(
                "the grader's hard {name} is {hard_limit}, which could fail a correct submission; it must be {required}"
            )));
        }
        // Compilers and deeply recursive programs raise their own stack limit.
        let maximum = if resource == Resource::Stack { hard_limit } else { value };
        setrlimit(resource, Rlimit { current: Some(value), maximum: Some(maximum) })
            .map_err(|error| describe_failure("setrlimit", error))?;
    }
    umask(UMASK);
    reset_signals();
    Ok(())
}

/// Unblocks every signal and restores its default action. The standard library does so for SIGPIPE in each child.
/// rustix leaves signal handling to libc.
#[allow(unsafe_code)]
fn reset_signals() {
    // SAFETY: a zeroed `sigset_t` is the empty set, and the pointer for the previous mask may be null.
    unsafe { libc::sigprocmask(libc::SIG_SETMASK, &mem::zeroed(), ptr::null_mut()) };
    for number in (1..=libc::SIGRTMAX()).filter(|&number| number != libc::SIGPIPE) {
        // SAFETY: SIG_DFL installs no handler.
        unsafe { libc::signal(number, libc::SIG_DFL) };
    }
}

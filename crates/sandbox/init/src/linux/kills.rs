//! Distinguishes a SIGKILL sent by the host from one that the sandbox caused itself.
//!
//! The kernel does not report who sent a SIGKILL. A second seccomp filter therefore notifies the init of every system
//! call that can cause one. A process that dies of SIGKILL before any such call was killed from outside.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    fs, mem,
    os::fd::OwnedFd,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
        mpsc,
    },
    thread,
    time::Duration,
};

use rustix::{
    ioctl::{Opcode, Updater, ioctl},
    process::{Pid, PidfdFlags, Signal, pidfd_open},
};

use super::{
    process::send_sigkill,
    resource_monitor::{parse_field, read_proc_file},
    seccomp,
    streams::spawn_detached_thread,
};

const KILL_POLL_INTERVAL: Duration = Duration::from_micros(200);
const MAX_KILL_POLLS: usize = 500;

/// False if the kernel lacks seccomp notifications. Every SIGKILL is then classified as internal.
static IS_MONITORED: AtomicBool = AtomicBool::new(false);
static HAS_INTERNAL_KILL: AtomicBool = AtomicBool::new(false);
static HAS_EXTERNAL_KILL: AtomicBool = AtomicBool::new(false);
/// Keyed by PID. A pidfd provides the exit status of a process that is not the init's child.
static PIDFDS: Mutex<BTreeMap<i32, OwnedFd>> = Mutex::new(BTreeMap::new());

/// Must run before there is a second thread, so that all later threads and children inherit `filter`.
pub fn start_monitor(filter: &[u8]) {
    // The monitor starts first: under the filter, its own `kill` would wait for itself.
    let (sender, receiver) = mpsc::channel();
    spawn_detached_thread(move || {
        let Ok(listener) = receiver.recv() else { return };
        loop {
            let Some(notification) = seccomp::receive_notification(&listener) else { continue };
            HAS_INTERNAL_KILL.store(true, SeqCst);
            let is_emulated = notification.kill_target.is_some_and(kill_process_and_wait);
            seccomp::send_notification_response(&listener, notification.id, is_emulated);
        }
    });
    IS_MONITORED
        .store(seccomp::install_notifying_filter(filter).is_ok_and(|listener| sender.send(listener).is_ok()), SeqCst);
}

/// Sends SIGKILL to `process_id` on behalf of the caller, and waits for it to exit. Otherwise its SIGCHLD could arrive
/// while the caller's next `kill` waits for the monitor, and fail that call with EINTR.
fn kill_process_and_wait(process_id: i32) -> bool {
    let is_sent = process_id > 1 && send_sigkill(process_id);
    let is_alive = || {
        let status = read_proc_file(&format!("/proc/{process_id}/status"));
        !status.is_empty() && !status.contains("\nState:\tZ")
    };
    (0..MAX_KILL_POLLS).take_while(|_| is_sent && is_alive()).for_each(|_| thread::sleep(KILL_POLL_INTERVAL));
    is_sent
}

/// Clears `HAS_INTERNAL_KILL` and `PIDFDS`. No other process may be running.
pub fn reset_tracking() {
    PIDFDS.lock().unwrap().clear();
    HAS_INTERNAL_KILL.store(false, SeqCst);
}

/// The count covers the whole host, not only this sandbox.
pub fn read_oom_kill_count() -> u64 {
    parse_field(&read_proc_file("/proc/vmstat"), "oom_kill ")
}

/// `signal` is the signal that terminated a process of this sandbox, or 0 for a normal exit.
pub fn record_termination(signal: i32) {
    let is_internal = || HAS_INTERNAL_KILL.load(SeqCst) || !IS_MONITORED.load(SeqCst);
    if signal == Signal::KILL.as_raw() && !is_internal() {
        HAS_EXTERNAL_KILL.store(true, SeqCst);
    }
}

/// Attributes a command's failure to the OOM killer if the kill count exceeds `initial_oom_kill_count`. The killed
/// process may have been a descendant whose exit status the init cannot read.
pub fn record_failure(initial_oom_kill_count: u64) {
    if read_oom_kill_count() > initial_oom_kill_count {
        HAS_EXTERNAL_KILL.store(true, SeqCst);
    }
}

/// Records the termination signal of each tracked process that has exited, and starts tracking `processes`.
pub fn poll_processes(processes: &[i32]) {
    let mut pidfds = PIDFDS.lock().unwrap();
    pidfds.retain(|process, pidfd| match get_termination_signal(pidfd) {
        Some(signal) => {
            record_termination(signal);
            false
        }
        None => processes.contains(process) || fs::exists(format!("/proc/{process}")).unwrap_or(false),
    });
    for &process in processes {
        if let Entry::Vacant(entry) = pidfds.entry(process)
            && let Some(Ok(pidfd)) = Pid::from_raw(process).map(|pid| pidfd_open(pid, PidfdFlags::empty()))
        {
            entry.insert(pidfd);
        }
    }
}

/// The signal that terminated the process of `pidfd`, or 0 if it exited. `None` until reaped, and before Linux 6.15.
#[allow(unsafe_code)]
fn get_termination_signal(pidfd: &OwnedFd) -> Option<i32> {
    const EXIT_MASK: u64 = libc::PIDFD_INFO_EXIT as u64;
    // SAFETY: `pidfd_info` contains only integers.
    let mut info: libc::pidfd_info = unsafe { mem::zeroed() };
    info.mask = EXIT_MASK;
    // SAFETY: the opcode takes a `pidfd_info`.
    unsafe { ioctl(pidfd, Updater::<{ libc::PIDFD_GET_INFO as Opcode }, _>::new(&mut info)) }.ok()?;
    (info.mask & EXIT_MASK != 0).then_some(libc::WTERMSIG(info.exit_code))
}

pub fn has_external_kill() -> bool {
    HAS_EXTERNAL_KILL.load(SeqCst)
}

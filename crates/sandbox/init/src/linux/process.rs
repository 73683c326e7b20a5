//! Spawns, reaps and kills the sandbox's processes.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fs, io,
    os::unix::{ffi::OsStrExt, process::CommandExt},
    process::{Child, Command, Stdio},
    sync::{
        Condvar, Mutex,
        mpsc::{self, Sender},
    },
    thread,
    time::Duration,
};

use rustix::{
    io::Errno,
    process::{Pid, Signal, WaitId, WaitIdOptions, WaitOptions, wait, waitid},
};

use super::{
    get_options, kills, resource_monitor,
    scratch::submission_side,
    streams::{self, drain_queue, forward_output, send_frame, spawn_detached_thread},
};
use crate::wire::{EXCLUSIVE, FIRST_TESTS_ID, Frame, Kind, MERGED, SpawnFailure};

/// Also waits for children whose termination signal is not SIGCHLD. rustix has no name for this flag.
const WAIT_ALL_CHILDREN: u32 = libc::__WALL as u32;

/// Maps each PID to its frame id and the channel for its exit status.
static RUNNING_PROCESSES: Mutex<BTreeMap<i32, (u32, Sender<i32>)>> = Mutex::new(BTreeMap::new());
static SPAWN_CONDVAR: Condvar = Condvar::new();

pub fn start_reaper() {
    spawn_detached_thread(|| {
        loop {
            let has_children = wait_for_child();
            let mut running = RUNNING_PROCESSES.lock().unwrap();
            while let Some((process, status, signal)) = reap_child() {
                kills::record_termination(signal);
                if let Some((_, status_sender)) = running.remove(&process) {
                    let _ = status_sender.send(status);
                }
            }
            if !has_children && running.is_empty() {
                drop(SPAWN_CONDVAR.wait(running));
            }
        }
    });
}

/// Blocks until a child has exited, without reaping it. Returns false if there are no children.
fn wait_for_child() -> bool {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT | WaitIdOptions::from_bits_retain(WAIT_ALL_CHILDREN);
    waitid(WaitId::All, options).is_ok()
}

/// Reaps one exited child. Returns its PID, its shell-style exit status, and its termination signal or 0.
fn reap_child() -> Option<(i32, i32, i32)> {
    let (pid, status) = wait(WaitOptions::NOHANG | WaitOptions::from_bits_retain(WAIT_ALL_CHILDREN)).ok()??;
    let signal = status.terminating_signal().unwrap_or(0);
    Some((pid.as_raw_pid(), status.exit_status().unwrap_or(128 + signal), signal))
}

pub fn spawn_process(frame: &Frame) {
    let id = frame.id;
    let mut fields = frame.split_fields();
    let flags = String::from_utf8_lossy(fields.next().unwrap_or_default());
    // Without isolation there is one file system, and nothing to synchronize.
    let is_synchronized = id >= FIRST_TESTS_ID && get_options().scratch_directory.is_none();
    if is_synchronized {
        submission_side::initialize_replica();
    }
    let oom_kill_count = kills::read_oom_kill_count();
    // The lock is held across the spawn, so that a child that exits immediately is not reaped before it is registered.
    let mut running = RUNNING_PROCESSES.lock().unwrap();
    let (mut child, stdout) = match spawn_child(fields, &flags) {
        Ok(child_and_stdout) => child_and_stdout,
        Err(failure) => {
            drop(running);
            resource_monitor::enforce_limits();
            return send_frame(failure.to_frame(id));
        }
    };
    let (status_sender, status_receiver) = mpsc::channel();
    running.insert(child.id() as i32, (id, status_sender));
    drop(running);
    SPAWN_CONDVAR.notify_one();

    let (stdin, stderr) = (child.stdin.take().unwrap(), child.stderr.take());
    let input = streams::open_stream(id);
    spawn_detached_thread(move || drain_queue(input, stdin));
    let forwarding_threads = [
        Some(streams::spawn_thread(move || forward_output(stdout, Kind::Stdout, id))),
        stderr.map(|stderr| streams::spawn_thread(move || forward_output(stderr, Kind::Stderr, id))),
    ];
    let is_exclusive = flags.contains(EXCLUSIVE);
    spawn_detached_thread(move || {
        let status = status_receiver.recv().unwrap_or(-1);
        if status != 0 {
            kills::record_failure(oom_kill_count);
        }
        // Reports the exceeded limit if the kernel stopped a usage spike between two samples.
        resource_monitor::enforce_limits();
        if is_exclusive {
            kill_all_processes();
            // Acquiring the lock waits for the reaper thread to record the processes that were just killed.
            let _running = RUNNING_PROCESSES.lock().unwrap();
            kills::reset_tracking();
        }
        forwarding_threads.into_iter().flatten().for_each(|forwarding_thread| drop(forwarding_thread.join()));
        streams::close_stream(id);
        if is_synchronized {
            submission_side::send_changes();
        }
        send_frame(Frame::new(Kind::Exit, id, status.to_string()));
    });
}

fn spawn_child<'a>(
    mut fields: impl Iterator<Item = &'a [u8]>,
    flags: &str,
) -> Result<(Child, io::PipeReader), SpawnFailure> {
    let directory = get_options().work_directory.join(OsStr::from_bytes(fields.next().unwrap_or_default()));
    let variables: Vec<_> = fields.by_ref().take_while(|field| !field.is_empty()).collect();
    let program = OsStr::from_bytes(fields.next().unwrap_or_default());
    // A relative program path is resolved against the work directory, regardless of `directory`.
    let is_work_path = program.as_bytes().contains(&b'/');
    let mut command =
        Command::new(if is_work_path { get_options().work_directory.join(program) } else { program.into() });
    command.args(fields.map(OsStr::from_bytes)).current_dir(&directory).process_group(0);
    let (stdout, stdout_writer) = io::pipe()?;
    let stderr_target = if flags.contains(MERGED) { stdout_writer.try_clone()?.into() } else { Stdio::piped() };
    command.stdin(Stdio::piped()).stdout(stdout_writer).stderr(stderr_target);
    for variable in variables {
        let mut parts = variable.splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
        command.env(parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    }
    command.spawn().map(|child| (child, stdout)).map_err(|error| {
        // A missing or inaccessible `directory` causes the same errors as a missing or inaccessible `program`.
        let is_unusable = matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied)
            || Errno::from_io_error(&error) == Some(Errno::NOEXEC);
        let is_runtime_fault = is_unusable && !is_work_path && directory.join(".").is_dir();
        if is_runtime_fault {
            let message = format!("the program is missing from the runtime or is not executable: {error}");
            SpawnFailure { is_runtime_fault, message }
        } else {
            error.into()
        }
    })
}

/// Returns whether the signal was sent. `process_id` must be positive.
pub fn send_sigkill(process_id: i32) -> bool {
    Pid::from_raw(process_id).is_some_and(|pid| rustix::process::kill_process(pid, Signal::KILL).is_ok())
}

fn send_sigkill_to_group(group_id: i32) {
    // Group 1 denotes every process that the caller may signal, which is limited to the sandbox only for its PID 1.
    assert!(group_id != 1 || std::process::id() == 1);
    if let Some(pid) = Pid::from_raw(group_id) {
        let _ = rustix::process::kill_process_group(pid, Signal::KILL);
    }
}

pub fn kill_process_group(id: u32) {
    for (process, _) in RUNNING_PROCESSES.lock().unwrap().iter().filter(|(_, (frame_id, _))| *frame_id == id) {
        send_sigkill_to_group(*process);
    }
}

/// Returns the PIDs of all processes in the sandbox except the init.
pub fn list_other_processes() -> Vec<i32> {
    if std::process::id() == 1 {
        return list_numeric_entries("/proc").filter(|&process| process != 1).collect();
    }
    let mut process_ids = vec![std::process::id() as i32];
    let mut next_index = 0;
    while let Some(&parent) = process_ids.get(next_index) {
        for task in list_numeric_entries(&format!("/proc/{parent}/task")) {
            let children = fs::read_to_string(format!("/proc/{parent}/task/{task}/children")).unwrap_or_default();
            process_ids.extend(children.split_whitespace().filter_map(|child| child.parse::<i32>().ok()));
        }
        next_index += 1;
    }
    process_ids.split_off(1)
}

pub fn list_numeric_entries(directory: &str) -> impl Iterator<Item = i32> + use<> {
    fs::read_dir(directory).into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

/// Blocks until every other process has exited.
pub fn kill_all_processes() {
    if std::process::id() == 1 {
        send_sigkill_to_group(1);
    }
    while let remaining_processes @ [_, ..] = &list_other_processes()[..] {
        for &process_id in remaining_processes {
            send_sigkill(process_id);
        }
        thread::sleep(Duration::from_micros(200));
    }
}

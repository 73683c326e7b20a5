//! Samples the sandbox's total resource usage. If a limit is exceeded, reports that limit and terminates the sandbox.

use std::{fs, path::Path, sync::Once, thread, time::Duration};

use super::{
    get_options, kills, process,
    streams::{send_frame, spawn_detached_thread},
};
use crate::wire::{EXTERNAL_KILL, Frame, Kind, TICKS_PER_SECOND};

const SAMPLE_INTERVAL: Duration = Duration::from_millis(20);
/// A socket's buffers are in no process's memory, so each is charged their default size.
const SOCKET_BYTES: u64 = 208 << 10;

pub struct ResourceLimits {
    pub cpu_seconds: u64,
    pub memory_bytes: u64,
    pub task_count: u64,
    pub disk_bytes: u64,
}

/// Starts the sampling thread. Later calls have no effect.
pub fn start_sampling() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        spawn_detached_thread(|| {
            loop {
                thread::sleep(SAMPLE_INTERVAL);
                let sample = sample_and_enforce_limits();
                let numbers = [sample.runnable_count, sample.cpu_ticks];
                send_frame(Frame::from_fields(Kind::Load, 0, numbers.map(|number| number.to_string())));
            }
        });
    });
}

pub fn report_limit_exceeded(limit: &str) -> ! {
    send_frame(Frame::new(Kind::LimitExceeded, 0, limit));
    super::shut_down()
}

struct LoadSample {
    /// The tasks that are running or waiting for a processor.
    runnable_count: u64,
    cpu_ticks: u64,
}

pub fn enforce_limits() {
    sample_and_enforce_limits();
}

fn sample_and_enforce_limits() -> LoadSample {
    let (options, processes) = (get_options(), process::list_other_processes());
    let limits = &options.limits;
    let is_isolated = options.scratch_directory.is_none();
    if is_isolated
        && read_disk_usage(&options.work_directory) + read_disk_usage(&options.temp_directory) > limits.disk_bytes
    {
        report_limit_exceeded("disk");
    }
    // The init's queues buffer input that other processes have not read yet, so its memory also counts.
    let mut overhead_bytes = sum_field_bytes(&read_proc_file("/proc/self/status"), &["RssAnon:"]);
    if is_isolated {
        overhead_bytes += parse_field(&read_proc_file("/proc/net/sockstat"), "sockets: used") * SOCKET_BYTES;
    }
    let (mut task_count, mut ticks, mut resident) = (0, read_cpu_ticks("self"), Vec::new());
    // Subtracts the sampling thread, which is always runnable here.
    let mut runnable_count = count_runnable_threads(std::process::id() as i32).saturating_sub(1);
    for &process in &processes {
        let (directory, status) = read_live_task_status(process);
        let thread_count = parse_field(&status, "Threads:");
        task_count += thread_count;
        runnable_count +=
            if thread_count > 1 { count_runnable_threads(process) } else { status.contains("\nState:\tR").into() };
        ticks += read_cpu_ticks(&process.to_string());
        overhead_bytes += sum_field_bytes(&status, &["VmPTE:"]);
        resident.push((directory, sum_field_bytes(&status, &["RssAnon:", "VmSwap:"])));
        if task_count > limits.task_count {
            report_limit_exceeded("processes");
        }
    }
    if ticks >= limits.cpu_seconds * TICKS_PER_SECOND {
        report_limit_exceeded("cpu");
    }
    // Forked processes share pages. Computing PSS is slow, so it is done only if the RSS total exceeds the limit.
    let exceeds_memory_limit = |used_bytes: u64| overhead_bytes + used_bytes > limits.memory_bytes;
    if exceeds_memory_limit(resident.iter().map(|(_, used_bytes)| used_bytes).sum())
        && exceeds_memory_limit(resident.iter().map(read_proportional_set_size).sum())
    {
        report_limit_exceeded("memory");
    }
    // Checked after the limits, because exceeding the memory limit can itself cause an OOM kill.
    kills::poll_processes(&processes);
    if kills::has_external_kill() {
        report_limit_exceeded(EXTERNAL_KILL);
    }
    LoadSample { runnable_count, cpu_ticks: ticks }
}

/// The bytes used on the file system of `path`, plus 1 KiB per inode so that empty files also count.
fn read_disk_usage(path: &Path) -> u64 {
    rustix::fs::statfs(path).map_or(0, |statistics| {
        statistics.f_blocks.saturating_sub(statistics.f_bfree) * statistics.f_bsize as u64
            + statistics.f_files.saturating_sub(statistics.f_ffree) * 1024
    })
}

fn count_runnable_threads(process: i32) -> u64 {
    let is_runnable = |task: &i32| {
        read_proc_file(&format!("/proc/{process}/task/{task}/stat"))
            .rsplit(')')
            .next()
            .is_some_and(|rest| rest.starts_with(" R"))
    };
    process::list_numeric_entries(&format!("/proc/{process}/task")).filter(is_runnable).count() as u64
}

/// Returns the `/proc` directory and status text of a live thread. If the main thread has exited, only the other
/// threads report the process's memory.
fn read_live_task_status(process: i32) -> (String, String) {
    let read_status = |directory: String| (read_proc_file(&format!("{directory}/status")), directory);
    let main_thread = read_status(format!("/proc/{process}"));
    let (status, directory) = if main_thread.0.contains("\nRssAnon:") {
        main_thread
    } else {
        process::list_numeric_entries(&format!("/proc/{process}/task"))
            .map(|task| read_status(format!("/proc/{process}/task/{task}")))
            .find(|(status, _)| status.contains("\nRssAnon:"))
            .unwrap_or(main_thread)
    };
    (directory, status)
}

fn read_proportional_set_size((directory, resident): &(String, u64)) -> u64 {
    match read_proc_file(&format!("{directory}/smaps_rollup")) {
        rollup if rollup.contains("\nPss_Anon:") => sum_field_bytes(&rollup, &["Pss_Anon:", "SwapPss:"]),
        _ => *resident,
    }
}

/// The CPU ticks of `process` and of the children that it has reaped.
fn read_cpu_ticks(process: &str) -> u64 {
    let stat = read_proc_file(&format!("/proc/{process}/stat"));
    let after_name = stat.rsplit(')').next().unwrap_or_default();
    after_name.split_whitespace().skip(11).take(4).filter_map(|ticks| ticks.parse::<u64>().ok()).sum()
}

/// Decodes lossily, because a process can set a name that is not UTF-8.
pub fn read_proc_file(path: &str) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

pub fn parse_field(text: &str, name: &str) -> u64 {
    text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok()).unwrap_or(0)
}

fn sum_field_bytes(text: &str, names: &[&str]) -> u64 {
    names.iter().map(|name| parse_field(text, name) << 10).sum()
}

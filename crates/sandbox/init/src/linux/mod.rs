mod confinement;
mod defaults;
mod files;
mod kills;
mod network;
mod process;
mod resource_monitor;
mod scratch;
mod seccomp;
mod streams;
mod submission_proxy;
mod syscall;
mod tree;

use std::{
    env, fs,
    io::{self, BufReader},
    path::PathBuf,
    sync::OnceLock,
};

use streams::send_frame;

use crate::wire::{self, Frame, Kind};

/// The command-line options, passed as `name=value` arguments.
struct Options {
    work_directory: PathBuf,
    temp_directory: PathBuf,
    /// Set only without isolation: the host parent of the work and temporary directories. It is removed on exit.
    scratch_directory: Option<PathBuf>,
    /// Set when started as root: the UID to switch to.
    user_id: Option<u32>,
    /// `RLIMIT_NPROC`. Set only if the kernel counts this sandbox's tasks separately from all others.
    max_tasks: Option<u64>,
    limits: resource_monitor::ResourceLimits,
}

static OPTIONS: OnceLock<Options> = OnceLock::new();

fn get_options() -> &'static Options {
    OPTIONS.get_or_init(|| {
        fn parse_option<T: std::str::FromStr>(name: &str) -> Option<T> {
            env::args().find_map(|argument| argument.strip_prefix(name)?.strip_prefix('=')?.parse().ok())
        }
        let parse_limit =
            |name| parse_option(name).expect("the grader passes cpu_seconds, memory, tasks and disk as arguments");
        let scratch: Option<PathBuf> = parse_option("scratch");
        let root = scratch.clone().unwrap_or_else(|| "/".into());
        Options {
            work_directory: root.join(wire::WORK_DIRECTORY),
            temp_directory: root.join("tmp"),
            scratch_directory: scratch,
            user_id: parse_option("user"),
            max_tasks: parse_option("max_tasks"),
            limits: resource_monitor::ResourceLimits {
                cpu_seconds: parse_limit("cpu_seconds"),
                memory_bytes: parse_limit("memory"),
                task_count: parse_limit("tasks"),
                disk_bytes: parse_limit("disk"),
            },
        }
    })
}

/// The entry point of the executable.
pub fn main() {
    let is_proxy = env::args_os().next().is_some_and(|name| PathBuf::from(name).ends_with("submission"));
    if is_proxy {
        let status = submission_proxy::run_proxy().unwrap_or_else(|error| {
            eprintln!("submission: {error}");
            126
        });
        std::process::exit(status);
    }
    if let Err(error) = process_frames() {
        eprintln!("sandbox init: {error}");
    }
    shut_down()
}

fn process_frames() -> io::Result<()> {
    let mut input = BufReader::with_capacity(wire::CHUNK_BYTES, io::stdin());
    env::set_current_dir(&get_options().work_directory)?;
    confinement::confine_process(get_options(), &Frame::read(&mut input, wire::MAX_BODY_BYTES)?.body)?;
    let kill_filter = Frame::read(&mut input, wire::MAX_BODY_BYTES)?.body;
    if get_options().scratch_directory.is_none() {
        kills::start_monitor(&kill_filter);
    }
    process::start_reaper();
    send_frame(Frame::new(Kind::Ready, 0, []));
    while let Ok(frame) = Frame::read(&mut input, usize::MAX) {
        // An idle process can wait days for a job, so it does not start the resource monitor.
        let is_idle = || frame.split_fields().next().is_some_and(|flags| flags.contains(&wire::IDLE.as_bytes()[0]));
        if frame.kind == Kind::Input || (frame.kind == Kind::Spawn && !is_idle()) {
            resource_monitor::start_sampling();
        }
        match frame.kind {
            // A write error surfaces later as a missing file, unless it is reported here as an exceeded limit.
            Kind::File => files::write_entry(&frame).unwrap_or_else(|_| resource_monitor::enforce_limits()),
            Kind::Remove => files::parse_paths(&frame).for_each(files::remove_path),
            Kind::Fetch => streams::spawn_detached_thread(move || {
                files::parse_paths(&frame)
                    .for_each(|path| files::emit_tree(path, Kind::FetchedEntry, frame.id, &mut send_frame));
                send_frame(Frame::new(Kind::Fetched, frame.id, []));
            }),
            Kind::Copy => tree::copy_tree(&frame).inspect_err(|_| resource_monitor::enforce_limits())?,
            Kind::Export => tree::export_tree(&frame),
            Kind::Sync if scratch::tests_side::is_initialized() => scratch::tests_side::apply_change(&frame),
            Kind::Sync => scratch::submission_side::apply_change(&frame),
            Kind::Exit => {
                scratch::tests_side::check_links();
                streams::dispatch_frame(frame);
            }
            Kind::Spawn => process::spawn_process(&frame),
            Kind::Kill => process::kill_process_group(frame.id),
            Kind::Listen => network::start_listener(&frame)?,
            Kind::WaitForPort => network::wait_for_port(&frame),
            Kind::Connect => network::open_connection(&frame),
            _ => streams::dispatch_frame(frame),
        }
    }
    Ok(())
}

fn shut_down() -> ! {
    process::kill_all_processes();
    if let Some(scratch) = &get_options().scratch_directory {
        let _ = fs::remove_dir_all(scratch);
    }
    std::process::exit(0)
}

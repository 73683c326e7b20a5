//! The sandboxes of one run, under one deadline.

use std::{
    collections::VecDeque,
    io,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        mpsc::{self, Receiver, RecvTimeoutError},
    },
    time::{Duration, Instant},
};

use tranchelock_types::Limits;

use crate::{
    Isolation, Plan,
    cgroup::SessionCgroup,
    connection::{Event, Sandbox},
    launch,
    load::LoadMeter,
    restrictions::{HostSecuritySettings, suggest_fix},
    wire::{EXTERNAL_KILL, Frame, Kind, mode},
};

const START_TIMEOUT: Duration = Duration::from_secs(120);
/// A CPU-starved session is terminated after this multiple of `limits.wall_seconds`.
const MAX_WALL_TIME_FACTOR: u32 = 5;
/// Prevents a brief load spike from terminating a session that has a small `limits.wall_seconds`.
const MIN_STARVATION_TIMEOUT: Duration = Duration::from_secs(10);
const LOG_HALF_BYTES: usize = 512 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Submission,
    Tests,
}

impl Side {
    pub fn get_opposite(self) -> Self {
        if self == Self::Tests { Self::Submission } else { Self::Tests }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The sandbox could not be created.
    NoSandbox,
    /// The sandbox exited although no limit was exceeded.
    SandboxLost,
    /// The host sent SIGKILL to a process in the sandbox.
    KilledByHost,
    /// Load from outside the sandboxes starved the session of CPU time.
    Starved,
    WallTimeLimit,
    CpuLimit,
    MemoryLimit,
    ProcessLimit,
    DiskLimit,
    OutputLimit,
}

/// The cause of a session's termination, and a detail message for its log.
#[derive(Debug)]
pub struct Interruption(pub Cause, pub String);

impl From<io::Error> for Interruption {
    fn from(error: io::Error) -> Self {
        Self(Cause::NoSandbox, error.to_string())
    }
}

#[derive(Default)]
pub struct Process<'a> {
    pub flags: &'a str,
    /// The working directory. If empty, it is the sandbox's work directory.
    pub directory: &'a [u8],
    /// Environment variables, as `NAME=value`.
    pub variables: Vec<Vec<u8>>,
    pub arguments: Vec<Vec<u8>>,
}

impl<'a> Process<'a> {
    pub fn new(flags: &'a str, command: &[impl AsRef<str>]) -> Self {
        Self { flags, arguments: command.iter().map(|argument| argument.as_ref().into()).collect(), ..Self::default() }
    }

    pub fn with_variable(mut self, name: &str, value: impl std::fmt::Display) -> Self {
        self.variables.push(format!("{name}={value}").into());
        self
    }
}

pub struct Session {
    // Dropped before `sandboxes`, whose reader threads may be blocked sending an event.
    events: Receiver<(Side, Event)>,
    sandboxes: Vec<Sandbox>,
    // Dropped after the sandboxes, since only an empty cgroup can be removed.
    cgroup: Option<SessionCgroup>,
    load_meter: Arc<Mutex<LoadMeter>>,
    pending_frames: VecDeque<(Side, Frame)>,
    deferred_frames: Vec<(Side, Frame)>,
    starting_count: usize,
    limits: Limits,
    clock_start: Instant,
    output_bytes: [u64; 2],
    log: (Vec<u8>, VecDeque<u8>),
    pub isolation: Isolation,
    /// Whether the submission's code may have run.
    pub has_started: bool,
}

impl Session {
    /// Starts the submission's sandbox, and the tests' sandbox if `tests` is `Some`.
    pub fn start(submission: &Plan, tests: Option<&Plan>) -> Result<Self, Interruption> {
        let (sender, events) = mpsc::sync_channel(64);
        let mut session = Self {
            events,
            sandboxes: Vec::new(),
            // A container engine creates its own cgroup.
            cgroup: (submission.isolation == Isolation::Bubblewrap).then(SessionCgroup::create).flatten(),
            load_meter: Arc::new(Mutex::new(LoadMeter::new())),
            pending_frames: VecDeque::new(),
            deferred_frames: Vec::new(),
            starting_count: 0,
            limits: submission.limits,
            clock_start: Instant::now(),
            output_bytes: [0; 2],
            log: Default::default(),
            isolation: submission.isolation,
            has_started: false,
        };
        for (plan, side) in [submission].into_iter().chain(tests).zip([Side::Submission, Side::Tests]) {
            let launch =
                launch::prepare_launch(plan, session.cgroup.as_ref().and_then(SessionCgroup::open_process_list))?;
            session.sandboxes.push(Sandbox::start(launch, side, sender.clone(), Arc::clone(&session.load_meter))?);
            session.starting_count += 1;
            session.write_entry(side, &session.resolve_path(side, &plan.home), mode::DIRECTORY, b"", None);
        }
        Ok(session)
    }

    /// Waits until the sandboxes are confined, then starts the wall time measurement.
    pub fn wait_until_ready(&mut self) -> Result<(), Interruption> {
        let deadline = Instant::now() + START_TIMEOUT;
        loop {
            let event = match self.events.try_recv() {
                Ok(event) => Some(event),
                Err(_) if self.starting_count == 0 => break,
                Err(_) => self.events.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok(),
            };
            match event {
                Some((_, Event::Frame(frame))) if frame.kind == Kind::Ready => self.starting_count -= 1,
                Some((side, Event::Frame(frame))) => self.pending_frames.push_back((side, frame)),
                Some((_, Event::Exited(_)))
                    if self.pending_frames.iter().any(|(_, frame)| frame.kind == Kind::LimitExceeded) =>
                {
                    break;
                }
                Some((_, Event::Exited(launcher_error))) => {
                    let fix = suggest_fix(&launcher_error, &HostSecuritySettings::read()).map(|fix| format!("\n{fix}"));
                    return Err(Interruption(Cause::NoSandbox, launcher_error + &fix.unwrap_or_default()));
                }
                None => {
                    return Err(Interruption(
                        Cause::NoSandbox,
                        format!("sandbox startup timed out after {START_TIMEOUT:?}"),
                    ));
                }
            }
        }
        self.clock_start = Instant::now();
        self.lock_load_meter().restart();
        Ok(())
    }

    fn lock_load_meter(&self) -> MutexGuard<'_, LoadMeter> {
        self.load_meter.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Time that is lost to load from outside the sandboxes does not count against the wall time limit.
    fn get_remaining_time(&self) -> Result<Duration, Interruption> {
        let limit = Duration::from_secs(self.limits.wall_seconds.into());
        let (elapsed, delay) = (self.clock_start.elapsed(), self.lock_load_meter().total_delay);
        let starvation_timeout = (limit * MAX_WALL_TIME_FACTOR).max(MIN_STARVATION_TIMEOUT);
        match (limit + delay).min(starvation_timeout).checked_sub(elapsed) {
            Some(remaining) => Ok(remaining),
            None if limit + delay <= starvation_timeout => Err(Interruption(Cause::WallTimeLimit, String::new())),
            None => Err(Interruption(
                Cause::Starved,
                format!(
                    "The session was starved of CPU for {delay:.1?} of {elapsed:.1?}; wall_seconds is {}.",
                    limit.as_secs()
                ),
            )),
        }
    }

    fn receive_event(&self) -> Result<(Side, Event), Interruption> {
        loop {
            match self.events.recv_timeout(self.get_remaining_time()?) {
                Ok(event) => return Ok(event),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Err(Interruption(Cause::SandboxLost, String::new())),
            }
        }
    }

    /// Returns the next frame for a runner. An exceeded limit or an exited sandbox is returned as an `Interruption`.
    pub fn receive_frame(&mut self) -> Result<(Side, Frame), Interruption> {
        let pending_event = self.pending_frames.pop_front().map(|(side, frame)| (side, Event::Frame(frame)));
        let (side, frame) = match pending_event.map_or_else(|| self.receive_event(), Ok)? {
            (side, Event::Frame(frame)) => (side, frame),
            (side, Event::Exited(launcher_error)) => {
                return Err(Interruption(Cause::SandboxLost, format!("{side:?}: {launcher_error}")));
            }
        };
        let interrupt = |reason| Err(Interruption(reason, format!("Sandbox: {side:?}.")));
        match (frame.kind, &frame.body[..]) {
            (Kind::LimitExceeded, b"cpu") => interrupt(Cause::CpuLimit),
            (Kind::LimitExceeded, b"memory") => interrupt(Cause::MemoryLimit),
            (Kind::LimitExceeded, b"disk") => interrupt(Cause::DiskLimit),
            (Kind::LimitExceeded, name) if name == EXTERNAL_KILL.as_bytes() => interrupt(Cause::KilledByHost),
            (Kind::LimitExceeded, _) => interrupt(Cause::ProcessLimit),
            // `export_directory` enforces its own `max_bytes` limit.
            (Kind::Exported, _) => Ok((side, frame)),
            (kind, body) => {
                // `Input` and `Sync` frames from the tests are the submission's input, which its memory limit bounds.
                if side == Side::Submission || !matches!(kind, Kind::Input | Kind::Sync) {
                    self.output_bytes[side as usize] += body.len() as u64;
                }
                if self.output_bytes[side as usize] > u64::from(self.limits.output_mb) << 20 {
                    return interrupt(Cause::OutputLimit);
                }
                Ok((side, frame))
            }
        }
    }

    /// Buffers `frame` until [`Self::requeue_deferred_frames`] is called.
    pub fn defer_frame(&mut self, side: Side, frame: Frame) {
        self.deferred_frames.push((side, frame));
    }

    pub fn requeue_deferred_frames(&mut self) {
        self.deferred_frames.drain(..).rev().for_each(|frame| self.pending_frames.push_front(frame));
    }

    pub fn send_frame(&self, side: Side, frame: Frame) {
        if let Some(sandbox) = self.sandboxes.get(side as usize) {
            sandbox.send_frame(frame);
        }
    }

    /// Returns the absolute path inside `side`'s sandbox of a path that is relative to the sandbox's root.
    pub fn resolve_path(&self, side: Side, relative_path: &str) -> String {
        self.sandboxes[side as usize].root.join(relative_path).display().to_string()
    }

    /// Creates a file, directory or symbolic link at `path`, relative to `side`'s work directory. `modified` is in Unix
    /// seconds, and defaults to the current time.
    pub fn write_entry(&self, side: Side, path: &str, mut mode: &[u8], data: &[u8], modified: Option<u32>) {
        // `data` is sent in chunks because the init's memory counts toward the memory limit.
        for chunk in data.chunks(1 << 20).chain(data.is_empty().then_some(data)) {
            self.send_frame(
                side,
                Frame::from_fields(Kind::File, modified.unwrap_or(0), [mode, path.as_bytes(), chunk]),
            );
            mode = mode::APPEND;
        }
    }

    pub fn spawn_process(&self, side: Side, id: u32, process: Process) {
        let leading_fields = [process.flags.into(), process.directory.into()];
        let fields = leading_fields.into_iter().chain(process.variables).chain([Vec::new()]).chain(process.arguments);
        self.send_frame(side, Frame::from_fields::<Vec<u8>>(Kind::Spawn, id, fields));
    }

    /// Writes `input` to the stdin of process `id`, then closes that stdin.
    pub fn write_input_and_close(&self, side: Side, id: u32, input: &[u8]) {
        self.write_input(side, id, input);
        self.send_frame(side, Frame::new(Kind::CloseInput, id, []));
    }

    /// Writes `input` to the stdin of process `id`, without closing it.
    pub fn write_input(&self, side: Side, id: u32, input: &[u8]) {
        input.chunks(1 << 20).for_each(|chunk| self.send_frame(side, Frame::new(Kind::Input, id, chunk)));
    }

    /// Appends `text` to the private log, which retains only its first and last `LOG_HALF_BYTES` bytes.
    pub fn append_log(&mut self, text: impl AsRef<[u8]>) {
        let (head, tail) = &mut self.log;
        let (first, rest) = text.as_ref().split_at(text.as_ref().len().min(LOG_HALF_BYTES - head.len()));
        head.extend(first);
        tail.extend(rest);
        tail.drain(..tail.len().saturating_sub(LOG_HALF_BYTES));
    }

    pub fn take_log(&mut self) -> String {
        let (mut text, tail) = std::mem::take(&mut self.log);
        if tail.len() == LOG_HALF_BYTES {
            text.extend(b"\n[...]\n");
        }
        text.extend(tail);
        String::from_utf8_lossy(&text).into_owned()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // Closing all sandboxes first lets them shut down concurrently. Each one's `drop` then waits for its exit.
        self.sandboxes.iter_mut().for_each(Sandbox::close_input);
    }
}

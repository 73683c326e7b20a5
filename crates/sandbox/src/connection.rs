//! The host's handle to a sandbox: a child process that exchanges frames over its stdin and stdout.

use std::{
    io::{self, BufReader, BufWriter, Read, Write},
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::{
        Arc, Mutex, PoisonError,
        mpsc::{self, Receiver, Sender, SyncSender},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use tempfile::TempDir;

use crate::{
    Side,
    load::LoadMeter,
    wire::{self, Frame, Kind},
};

/// The time that a sandbox has to exit after its stdin is closed, before it is killed.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Launch {
    pub command: Command,
    pub filters: [Vec<u8>; 2],
    pub root: PathBuf,
    pub scratch_directory: Option<TempDir>,
    /// Terminates a sandbox that would survive killing `command`, such as a container.
    pub stop_command: Option<Command>,
}

pub enum Event {
    Frame(Frame),
    /// The sandbox exited or failed to start. Contains the launcher's stderr, or the spawn error.
    Exited(String),
}

pub struct Sandbox {
    frame_sender: Option<Sender<Frame>>,
    supervisor_thread: Option<JoinHandle<()>>,
    /// The parent of the work directory and of `tmp`, as a path inside the sandbox.
    pub root: PathBuf,
}

impl Sandbox {
    /// Does not block. Frames sent before the sandbox is ready are queued.
    pub fn start(
        mut launch: Launch,
        side: Side,
        events: SyncSender<(Side, Event)>,
        load_meter: Arc<Mutex<LoadMeter>>,
    ) -> io::Result<Self> {
        let (frame_sender, queue) = mpsc::channel();
        for filter in std::mem::take(&mut launch.filters) {
            let _ = frame_sender.send(Frame::new(Kind::Filter, 0, filter));
        }
        let root = launch.root.clone();
        // The kernel kills bubblewrap when the thread that spawned it exits, so a dedicated thread supervises it.
        let supervisor_thread = thread::Builder::new()
            .name("sandbox".into())
            .spawn(move || supervise_sandbox(launch, &queue, side, &events, load_meter))?;
        Ok(Self { frame_sender: Some(frame_sender), supervisor_thread: Some(supervisor_thread), root })
    }

    pub fn send_frame(&self, frame: Frame) {
        // A send error is ignored because the sandbox's exit is reported as `Event::Exited`.
        let _ = self.frame_sender.as_ref().map(|frame_sender| frame_sender.send(frame));
    }

    pub fn close_input(&mut self) {
        self.frame_sender = None;
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.close_input();
        let _ = self.supervisor_thread.take().map(JoinHandle::join);
    }
}

fn supervise_sandbox(
    launch: Launch,
    queue: &Receiver<Frame>,
    side: Side,
    events: &SyncSender<(Side, Event)>,
    load_meter: Arc<Mutex<LoadMeter>>,
) {
    let Launch { mut command, scratch_directory: scratch, stop_command: stop, .. } = launch;
    let spawn_result = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    // This closes the host's copies of the inherited descriptors.
    drop(command);
    let mut child: Child = match spawn_result {
        Ok(child) => child,
        Err(error) => return drop(events.send((side, Event::Exited(error.to_string())))),
    };
    let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        unreachable!("stdin, stdout and stderr are piped");
    };
    let (eof_sender, eof_receiver) = mpsc::channel::<()>();
    let events = events.clone();
    thread::spawn(move || {
        let mut stdout = BufReader::with_capacity(wire::CHUNK_BYTES, stdout);
        while let Ok(frame) = Frame::read(&mut stdout, wire::MAX_BODY_BYTES) {
            // Recorded directly: as events, samples would fill the queue of a session that has no reader yet.
            if frame.kind == Kind::Load {
                load_meter.lock().unwrap_or_else(PoisonError::into_inner).record_sample(side, &frame);
                continue;
            }
            // Reading continues after the receiver is dropped, so that the init never blocks in a write.
            let _ = events.send((side, Event::Frame(frame)));
        }
        drop(stdout);
        let mut stderr_bytes = Vec::new();
        let _ = stderr.take(4096).read_to_end(&mut stderr_bytes);
        let _ = events.send((side, Event::Exited(String::from_utf8_lossy(&stderr_bytes).trim().into())));
        drop(eof_sender);
    });
    let _ = write_frames(queue, BufWriter::with_capacity(wire::CHUNK_BYTES, stdin));
    if eof_receiver.recv_timeout(SHUTDOWN_TIMEOUT) == Err(mpsc::RecvTimeoutError::Timeout) {
        let _ = child.kill();
        let _ = stop.map(|mut stop| stop.output());
    }
    let _ = child.wait();
    drop(scratch);
}

fn write_frames(queue: &Receiver<Frame>, mut stdin: impl Write) -> io::Result<()> {
    for first_frame in queue {
        [first_frame].into_iter().chain(queue.try_iter()).try_for_each(|frame| frame.write(&mut stdin))?;
        stdin.flush()?;
    }
    Ok(())
}

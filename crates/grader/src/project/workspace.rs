//! File transfer and command execution in the sandbox of a project.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use tranchelock_archive::{DependencyArchive, File};
use tranchelock_sandbox::{
    Plan, Process, Session, Side,
    wire::{EXCLUSIVE, Frame, IDLE, Kind, MERGED, mode},
};

use super::cache::Entry;
use crate::{
    Reason,
    runners::{Abort, create_spawn_error, get_mode},
};

const SIDE: Side = Side::Submission;
const CHUNK_BYTES: u64 = 1 << 20;
/// The maximum number of dependency archive bytes to buffer before the sandbox reads them.
const MAX_QUEUED_BYTES: usize = 16 << 20;
const MAX_READ_BYTES: usize = 256 << 20;

/// The processes that can run at the same time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ProcessId {
    Command = 1,
    Runner,
    Judge,
}

struct ProcessState {
    program: String,
    /// Buffered output that has not been consumed.
    output: Vec<u8>,
    status: Option<i32>,
}

pub struct Workspace {
    session: Session,
    /// The state of each process, keyed by [`ProcessId`].
    processes: BTreeMap<u32, ProcessState>,
    /// Prestarted processes that have not signalled readiness yet.
    starting: Vec<ProcessId>,
    /// Keeps the mounted directories from being evicted.
    _mounted: Vec<Arc<Entry>>,
    /// The suite's environment variables. Those in `Plan` also apply to the sandbox launcher, which runs on the host.
    variables: BTreeMap<String, String>,
    /// The number of compiler or test processes to run concurrently.
    pub thread_count: usize,
}

pub struct CommandOutput {
    pub status: i32,
    /// The process's stdout and stderr, interleaved in the order received.
    pub text: String,
}

impl Workspace {
    /// Starts a sandbox for `plan` without blocking. Files can be sent before [`Workspace::begin_run`].
    pub(super) fn start(plan: &Plan, mounted: Vec<Arc<Entry>>, thread_count: usize) -> Result<Self, Abort> {
        Ok(Self {
            session: Session::start(plan, None)?,
            processes: BTreeMap::new(),
            starting: Vec::new(),
            _mounted: mounted,
            variables: BTreeMap::new(),
            thread_count,
        })
    }

    /// Sets the environment variables of every subsequent command.
    pub(super) fn set_variables(&mut self, variables: &BTreeMap<String, String>) {
        self.variables.clone_from(variables);
    }

    /// Starts `command`, which must load its imports, print an empty line when ready, and then block on stdin.
    pub fn prestart_process(&mut self, id: ProcessId, command: &[String]) {
        self.spawn_process(id, command, IDLE);
        self.starting.push(id);
    }

    /// Waits for the sandbox, its prestarted processes and pending file transfers, then starts the timer.
    pub(super) fn begin_run(&mut self) -> Result<(), Abort> {
        self.session.wait_until_ready()?;
        self.flush()?;
        while let Some(id) = self.starting.pop() {
            let mut message = String::new();
            while let line @ [_, ..] = &self.read_line(id).map_err(|Abort(reason, detail)| match reason {
                Reason::TestsFailed => Abort(Reason::BrokenRuntime, format!("{message}{detail}")),
                reason => Abort(reason, detail),
            })?[..]
            {
                message.extend([&String::from_utf8_lossy(line), "\n"]);
            }
        }
        Ok(self.session.wait_until_ready()?)
    }

    /// Waits until the sandbox has handled every frame sent so far.
    fn flush(&mut self) -> Result<(), Abort> {
        self.request_files(Kind::Fetch, "").map(drop)
    }

    fn spawn_process(&mut self, id: ProcessId, command: &[impl AsRef<str>], extra_flags: &str) {
        // The runner is the last process of its sandbox. Other commands must not kill the prestarted processes.
        let is_last = id == ProcessId::Runner
            || (id == ProcessId::Command && !self.processes.contains_key(&(ProcessId::Runner as u32)));
        let flags =
            [if is_last { EXCLUSIVE } else { "" }, if id == ProcessId::Judge { "" } else { MERGED }, extra_flags]
                .concat();
        let process = self
            .variables
            .iter()
            .fold(Process::new(&flags, command), |process, (name, value)| process.with_variable(name, value));
        self.session.spawn_process(SIDE, id as u32, process);
        let program = command.first().map_or("", AsRef::as_ref).into();
        self.processes.insert(id as u32, ProcessState { program, output: Vec::new(), status: None });
    }

    /// Handles one process frame, or returns a file transfer frame. Logs buffered output if the sandbox terminates.
    fn receive_frame(&mut self) -> Result<Option<Frame>, Abort> {
        let received = self.session.receive_frame();
        let outputs = self.processes.iter().filter(|(id, _)| **id != ProcessId::Judge as u32);
        let (_, frame) =
            received.inspect_err(|_| outputs.for_each(|(_, process)| self.session.append_log(&process.output)))?;
        match (frame.kind, self.processes.get_mut(&frame.id)) {
            (Kind::Stdout, Some(process)) => process.output.extend(frame.body),
            (Kind::Stderr, _) => self.session.append_log(frame.body),
            (Kind::SpawnFailed, Some(process)) => {
                return Err(create_spawn_error(&[&process.program], &frame, Reason::BuildFailed));
            }
            (Kind::Exit, Some(process)) => process.status = Some(frame.parse_number().unwrap_or(-1)),
            _ => return Ok(Some(frame)),
        }
        Ok(None)
    }

    fn read_line(&mut self, id: ProcessId) -> Result<Vec<u8>, Abort> {
        let mut scanned_bytes = 0;
        loop {
            let process = self.processes.get_mut(&(id as u32)).expect("`id` is a spawned process");
            if let Some(offset) = process.output[scanned_bytes..].iter().position(|&byte| byte == b'\n') {
                return Ok(process.output.drain(..=scanned_bytes + offset).take(scanned_bytes + offset).collect());
            }
            scanned_bytes = process.output.len();
            if let Some(status) = process.status {
                return Err(Abort(
                    Reason::TestsFailed,
                    format!("`{}` exited with status {status}. {}", process.program.clone(), self.take_log()),
                ));
            }
            self.receive_frame()?;
        }
    }

    /// Writes `line` to the prestarted process `id`, and returns its response line.
    pub fn exchange_line(&mut self, id: ProcessId, line: &str) -> Result<Vec<u8>, Abort> {
        self.session.write_input(SIDE, id as u32, format!("{line}\n").as_bytes());
        self.read_line(id)
    }

    /// Spawns `command` unless `id` is prestarted, writes `input` to its stdin, and waits for it to exit.
    fn run_process_to_completion(
        &mut self,
        id: ProcessId,
        command: &[impl AsRef<str>],
        input: &[u8],
    ) -> Result<CommandOutput, Abort> {
        if !self.processes.contains_key(&(id as u32)) {
            self.spawn_process(id, command, "");
        }
        self.session.write_input_and_close(SIDE, id as u32, input);
        while self.processes[&(id as u32)].status.is_none() {
            self.receive_frame()?;
        }
        let ProcessState { output, status, .. } =
            self.processes.remove(&(id as u32)).expect("`id` is a spawned process");
        Ok(CommandOutput { status: status.unwrap_or(-1), text: String::from_utf8_lossy_owned(output) })
    }

    /// Runs `command` in the project root and returns its output, which is logged only if the sandbox terminates first.
    pub fn capture_output(&mut self, command: &[impl AsRef<str>]) -> Result<CommandOutput, Abort> {
        self.run_process_to_completion(ProcessId::Command, command, b"")
    }

    /// Runs `command`, logs its output and returns its exit status.
    pub fn run_command(&mut self, command: &[impl AsRef<str>]) -> Result<i32, Abort> {
        self.run_command_with_input(ProcessId::Command, command, b"")
    }

    pub fn run_command_with_input(
        &mut self,
        id: ProcessId,
        command: &[impl AsRef<str>],
        input: &[u8],
    ) -> Result<i32, Abort> {
        let output = self.run_process_to_completion(id, command, input)?;
        self.append_log(&output.text);
        Ok(output.status)
    }

    /// Runs `command`. A non-zero exit status is `Reason::BuildFailed`.
    pub fn run_build_command(&mut self, command: &[impl AsRef<str>]) -> Result<(), Abort> {
        match self.run_command(command)? {
            0 => Ok(()),
            status => {
                Err(Abort(Reason::BuildFailed, format!("`{}` exited with status {status}.", command[0].as_ref())))
            }
        }
    }

    pub fn append_log(&mut self, text: &str) {
        self.session.append_log(text);
    }

    pub(super) fn take_log(&mut self) -> String {
        self.session.take_log()
    }

    /// Reads the file at `path`. Returns `None` if it is missing or not a regular file.
    pub fn read_file(&mut self, path: &str) -> Result<Option<Vec<u8>>, Abort> {
        self.request_files(Kind::Fetch, &self.resolve_path(path))
    }

    /// Concatenates the regular files below `path`. They do not count against the output limit.
    pub(super) fn read_directory(&mut self, path: &str) -> Result<Vec<u8>, Abort> {
        Ok(self.request_files(Kind::Export, &self.resolve_path(path))?.unwrap_or_default())
    }

    fn request_files(&mut self, kind: Kind, path: &str) -> Result<Option<Vec<u8>>, Abort> {
        self.session.send_frame(SIDE, Frame::new(kind, 0, path));
        let mut contents: Option<Vec<u8>> = None;
        loop {
            let Some(frame) = self.receive_frame()? else { continue };
            match frame.parse_file() {
                _ if frame.kind == Kind::Fetched => return Ok(contents),
                Some((mode::REGULAR | mode::EXECUTABLE | mode::APPEND, _, data)) => {
                    contents.get_or_insert_default().extend(data)
                }
                _ => {}
            }
            if contents.as_ref().is_some_and(|contents| contents.len() > MAX_READ_BYTES) {
                return Err(Abort(Reason::OutputLimit, format!("{path} exceeds the limit of {MAX_READ_BYTES} bytes.")));
            }
        }
    }

    /// Under `LOCAL_DEV`, an absolute `path` maps to a subdirectory on the host.
    fn resolve_path(&self, path: &str) -> String {
        path.strip_prefix('/').map_or_else(|| path.into(), |relative| self.session.resolve_path(SIDE, relative))
    }

    pub fn write_file(&self, path: &str, data: &[u8]) {
        self.session.write_entry(SIDE, &self.resolve_path(path), mode::REGULAR, data, None);
    }

    pub fn write_symlink(&self, path: &str, target: &str) {
        self.session.write_entry(SIDE, path, mode::SYMLINK, target.as_bytes(), None);
    }

    /// `modified` is in Unix seconds, and defaults to now.
    pub(super) fn write_files<'a>(&self, files: impl Iterator<Item = File<'a>>, modified: Option<u32>) {
        files.for_each(|file| self.session.write_entry(SIDE, file.path, get_mode(file.kind), file.data, modified));
    }

    pub fn remove_paths(&self, paths: &[&str]) {
        self.session.send_frame(SIDE, Frame::from_fields(Kind::Remove, 0, paths));
    }

    /// Copies the contents of `source`, but links to the files whose names end in one of `linked_suffixes`.
    pub fn copy_directory(&self, source: &str, target: &str, linked_suffixes: &[&str]) {
        self.session
            .send_frame(SIDE, Frame::from_fields(Kind::Copy, 0, [source, target].iter().chain(linked_suffixes)));
    }

    /// Streams the archive's entries into the directory `target`.
    pub(super) fn unpack_archive(
        &mut self,
        archive: &DependencyArchive,
        target: &str,
        modified: u32,
    ) -> Result<(), Abort> {
        let (mut queued_bytes, mut interruption) = (0, None);
        let result = archive.for_each_entry(|path, kind, reader| {
            let (path, mut entry_mode) = (format!("{target}/{path}"), get_mode(kind));
            loop {
                let mut chunk = Vec::new();
                std::io::Read::read_to_end(&mut std::io::Read::take(&mut *reader, CHUNK_BYTES), &mut chunk)?;
                self.session.write_entry(SIDE, &path, entry_mode, &chunk, Some(modified));
                entry_mode = mode::APPEND;
                queued_bytes += chunk.len() + path.len();
                if queued_bytes > MAX_QUEUED_BYTES {
                    queued_bytes = 0;
                    interruption = self.flush().err();
                }
                match interruption {
                    Some(_) => return Err(std::io::ErrorKind::BrokenPipe.into()),
                    None if (chunk.len() as u64) < CHUNK_BYTES => return Ok(()),
                    None => {}
                }
            }
        });
        result.map_err(|error| interruption.unwrap_or_else(|| Abort(Reason::BrokenRuntime, error.to_string())))
    }

    /// Copies the sandbox directory `source` to the host path `target`, and returns its size in bytes.
    pub(super) fn export_directory(&mut self, source: &str, target: &Path, max_bytes: u64) -> Result<u64, Abort> {
        Ok(self.session.export_directory(SIDE, source, target, max_bytes)?)
    }
}

//! The black-box runners. They report per-test outcomes, from which `Grader` computes the verdict.

pub(crate) mod cases;
pub(crate) mod command;
mod junit;
mod provenance;

use tranchelock_archive::FileKind;
use tranchelock_sandbox::{
    Cause, Interruption, Process, Session, Side,
    wire::{Frame, Kind, SpawnFailure, mode},
};

use crate::{Archive, Draft, File, Reason};

/// Frame ids of the grader's processes and requests. Case ids increment from `FIRST_CASE_ID`.
const BUILD_ID: u32 = 1;
const TESTS_ID: u32 = 2;
const SUBMISSION_ID: u32 = 3;
const REPORT_ID: u32 = 4;
const FIRST_CASE_ID: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Grade,
    /// Only the verdict matters, so the first failure may end the run.
    Trial,
    /// List the tests.
    Collect,
}

pub(crate) struct Job<'a> {
    pub draft: &'a Draft,
    pub test_ids: &'a [String],
    /// `None` only when collecting without a reference.
    pub submission: Option<&'a Archive>,
    pub purpose: Purpose,
    /// Whether to report failure details, which makes pytest slower.
    pub reports_failure_details: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Results {
    /// Each reported test id, and whether the test ran and passed.
    pub tests: Vec<(String, bool)>,
    /// Set if the run fails regardless of the outcomes in `tests`.
    pub failure: Option<Reason>,
}

/// The reason for which a run terminated early, and a detail message for its log.
#[derive(Debug)]
pub(crate) struct Abort(pub Reason, pub String);

impl From<Interruption> for Abort {
    fn from(Interruption(cause, detail): Interruption) -> Self {
        let reason = match cause {
            Cause::NoSandbox => Reason::NoSandbox,
            Cause::SandboxLost => Reason::SandboxLost,
            Cause::KilledByHost => Reason::KilledByHost,
            Cause::Starved => Reason::Starved,
            Cause::WallTimeLimit => Reason::WallTimeLimit,
            Cause::CpuLimit => Reason::CpuLimit,
            Cause::MemoryLimit => Reason::MemoryLimit,
            Cause::ProcessLimit => Reason::ProcessLimit,
            Cause::DiskLimit => Reason::DiskLimit,
            Cause::OutputLimit => Reason::OutputLimit,
        };
        Self(reason, detail)
    }
}

impl From<std::io::Error> for Abort {
    fn from(error: std::io::Error) -> Self {
        Interruption::from(error).into()
    }
}

pub(crate) fn get_mode(kind: FileKind) -> &'static [u8] {
    match kind {
        FileKind::Regular => mode::REGULAR,
        FileKind::Executable => mode::EXECUTABLE,
        FileKind::Symlink => mode::SYMLINK,
        FileKind::Directory => mode::DIRECTORY,
    }
}

/// Copies `files` into the work directory of `side`.
fn write_files<'a>(session: &Session, side: Side, files: impl IntoIterator<Item = File<'a>>) {
    files.into_iter().for_each(|file| session.write_entry(side, file.path, get_mode(file.kind), file.data, None));
}

/// Copies the submission into its sandbox, and runs the suite's `build` command if there is one.
fn install_submission(session: &mut Session, job: &Job, flags: &str) -> Result<(), Abort> {
    let Some(submission) = job.submission else { return Ok(()) };
    session.has_started = true;
    write_files(session, Side::Submission, submission.iter_files());
    let build = &job.draft.get_config().build;
    if build.is_empty() {
        return Ok(());
    }
    session.spawn_process(Side::Submission, BUILD_ID, Process::new(flags, build));
    session.write_input_and_close(Side::Submission, BUILD_ID, b"");
    loop {
        match session.receive_frame()? {
            (side, frame) if frame.id != BUILD_ID => session.defer_frame(side, frame),
            (_, frame) if frame.kind == Kind::SpawnFailed => {
                return Err(create_spawn_error(build, &frame, Reason::BuildFailed));
            }
            (_, frame) if frame.kind != Kind::Exit => session.append_log(frame.body),
            (_, frame) if frame.body == b"0" => break,
            _ => return Err(Abort(Reason::BuildFailed, String::new())),
        }
    }
    session.requeue_deferred_frames();
    Ok(())
}

pub(crate) fn create_spawn_error(command: &[impl AsRef<str>], frame: &Frame, default_reason: Reason) -> Abort {
    let program = command.first().map_or("", AsRef::as_ref);
    let SpawnFailure { is_runtime_fault, message } = SpawnFailure::from_frame(frame);
    let reason = if is_runtime_fault { Reason::BrokenRuntime } else { default_reason };
    Abort(reason, format!("Cannot start `{program}`: {message}"))
}

/// Reads the regular files at or below `path` in the sandbox of `side`. Call it after the test process has exited.
pub(crate) fn fetch_files(session: &mut Session, side: Side, path: &str) -> Result<Vec<Vec<u8>>, Abort> {
    const MAX_BYTES: usize = 64 << 20;
    session.send_frame(side, Frame::new(Kind::Fetch, REPORT_ID, path));
    let (mut files, mut total_bytes): (Vec<Vec<u8>>, _) = (Vec::new(), 0);
    loop {
        let (sender, frame) = session.receive_frame()?;
        if (sender, frame.id) != (side, REPORT_ID) {
            continue;
        }
        total_bytes += frame.body.len();
        match (frame.parse_file(), files.last_mut()) {
            _ if frame.kind == Kind::Fetched => return Ok(files),
            _ if total_bytes > MAX_BYTES => {
                return Err(Abort(Reason::OutputLimit, "The report exceeds the 64 MiB limit.".into()));
            }
            (Some((mode::APPEND, _, data)), Some(last)) => last.extend(data),
            (Some((mode::REGULAR | mode::EXECUTABLE, ..)), _) => files.push(Vec::new()),
            _ => {}
        }
    }
}

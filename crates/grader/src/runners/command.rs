//! The `command` runner: a test tool in a separate sandbox calls the submission, as a program or a server, and writes
//! JUnit XML.

use super::{
    Abort, Job, Purpose, Results, SUBMISSION_ID, TESTS_ID, create_spawn_error, fetch_files, install_submission, junit,
    provenance::SubmissionOutput, write_files,
};
use tranchelock_archive::Config;
use tranchelock_sandbox::{
    Process, Session, Side,
    wire::{EXCLUSIVE, FIRST_TESTS_ID, Frame, Kind, SpawnFailure, WORK_DIRECTORY},
};

use crate::{Isolation, Reason};

const REPORT_PATH: &str = "report.xml";

pub fn run_test_command(session: &mut Session, job: &Job) -> Result<Results, Abort> {
    let config = job.draft.get_config();
    write_files(session, Side::Tests, job.draft.iter_test_files());
    install_submission(session, job, EXCLUSIVE)?;
    let report = session.resolve_path(Side::Tests, &format!("{WORK_DIRECTORY}/{REPORT_PATH}"));
    let command: Vec<_> = config.test.iter().map(|word| word.replace("{report}", &report)).collect();
    let mut tool = Process::new(EXCLUSIVE, &command).with_variable("JUNIT_REPORT", &report);
    tool.directory = b"tests";
    match config.port {
        None => {
            session.send_frame(Side::Tests, Frame::new(Kind::Listen, 0, []));
            tool = tool.with_variable("SUBMISSION", session.resolve_path(Side::Tests, ".tranchelock/submission"));
        }
        Some(port) => {
            if job.submission.is_some() {
                start_server(session, config, port)?;
            }
            // Without isolation, the tests connect directly to the server's port.
            if session.isolation != Isolation::LocalDev {
                session.send_frame(Side::Tests, Frame::new(Kind::Listen, 0, port.to_string()));
            }
            tool = tool.with_variable("PORT", port).with_variable("SUBMISSION_URL", format!("http://127.0.0.1:{port}"));
        }
    }
    session.spawn_process(Side::Tests, TESTS_ID, tool);
    session.write_input_and_close(Side::Tests, TESTS_ID, b"");

    // Listing the tests must succeed, so that `suite check` can run the reference and report why it fails.
    let is_enforced = job.purpose != Purpose::Collect;
    let mut submission_output = SubmissionOutput::default();
    let status = loop {
        let (side, frame) = session.receive_frame()?;
        if side == Side::Submission {
            submission_output.record_frame(&frame);
        }
        match (side, frame.kind) {
            (Side::Tests, Kind::Violation) if is_enforced => {
                return Err(Abort(Reason::RuleBroken, String::from_utf8_lossy_owned(frame.body)));
            }
            (Side::Tests, Kind::Violation) => session.append_log([&frame.body[..], b"\n"].concat()),
            (_, Kind::Sync) if config.port.is_none() => session.send_frame(side.get_opposite(), frame),
            _ if frame.id >= FIRST_TESTS_ID => relay_frame(session, job, side, frame)?,
            (_, Kind::Stdout | Kind::Stderr) => session.append_log(frame.body),
            (Side::Tests, Kind::SpawnFailed) => return Err(create_spawn_error(&command, &frame, Reason::TestsMissing)),
            (Side::Tests, Kind::Exit) => break frame.parse_number::<i32>(),
            _ => {}
        }
    };
    let reports = fetch_files(session, Side::Tests, &report)?;
    if reports.is_empty() {
        return Err(Abort(Reason::TestsMissing, "The `test` command wrote no file to {report}.".into()));
    }
    let tests = junit::parse_reports(&reports)
        .map_err(|error| Abort(Reason::TestsMissing, format!("Cannot parse the JUnit report: {error}.")))?;
    if is_enforced && let Some(tag) = submission_output.find_shared_test_case(&reports) {
        let detail = format!(
            "The submission wrote `<{tag}>` of the JUnit report, so it could choose its own verdict. Run the test tool \
             in `test`, and only the code under test in `run`."
        );
        return Err(Abort(Reason::RuleBroken, detail));
    }
    // Exit status 0 is not sufficient to pass, but any other status fails the submission.
    let failure = (status != Some(0) && is_enforced).then_some(Reason::TestsFailed);
    Ok(Results { tests, failure })
}

fn start_server(session: &mut Session, config: &Config, port: u16) -> Result<(), Abort> {
    session.spawn_process(Side::Submission, SUBMISSION_ID, Process::new("", &config.run).with_variable("PORT", port));
    session.send_frame(Side::Submission, Frame::new(Kind::WaitForPort, SUBMISSION_ID, port.to_string()));
    loop {
        let (_, frame) = session.receive_frame()?;
        match frame.kind {
            Kind::Ready => return Ok(()),
            Kind::SpawnFailed => return Err(create_spawn_error(&config.run, &frame, Reason::SubmissionEnded)),
            Kind::Exit => {
                return Err(Abort(
                    Reason::SubmissionEnded,
                    format!("The server exited before listening on port {port}."),
                ));
            }
            _ => session.append_log(frame.body),
        }
    }
}

/// Forwards a frame of a connection or of a `$SUBMISSION` call. Only the tests can initiate either.
fn relay_frame(session: &Session, job: &Job, from: Side, frame: Frame) -> Result<(), Abort> {
    use Kind::*;
    let config = job.draft.get_config();
    match (from, frame.kind, config.port) {
        (Side::Tests, Connect, Some(port)) => {
            session.send_frame(Side::Submission, Frame::new(Connect, frame.id, port.to_string()))
        }
        (Side::Tests, Spawn, None) => {
            session.spawn_process(Side::Submission, frame.id, build_submission_process(session, job, &frame))
        }
        (Side::Submission, SpawnFailed, None) if SpawnFailure::from_frame(&frame).is_runtime_fault => {
            return Err(create_spawn_error(&config.run, &frame, Reason::TestsFailed));
        }
        (_, Input | CloseInput, Some(_))
        | (Side::Tests, Input | CloseInput | Kill, None)
        | (Side::Submission, Stdout | Stderr | Exit | SpawnFailed, None) => {
            session.send_frame(from.get_opposite(), frame);
        }
        _ => {}
    }
    Ok(())
}

/// Builds the suite's `run` process with the caller's arguments, working directory and `pass_env` variables.
fn build_submission_process<'a>(session: &Session, job: &Job, frame: &'a Frame) -> Process<'a> {
    let config = job.draft.get_config();
    let work = session.resolve_path(Side::Submission, WORK_DIRECTORY);
    // The call may have another working directory, where a relative path such as `main.py` would not resolve.
    let is_file =
        |word: &str| job.submission.is_some_and(|files| files.get_content(word.trim_start_matches("./")).is_some());
    let to_absolute_path = |(index, word): (usize, &String)| {
        if index > 0 && is_file(word) { format!("{work}/{word}") } else { word.clone() }
    };
    let command: Vec<_> = config.run.iter().enumerate().map(to_absolute_path).collect();
    let mut process = Process::new("", &command);
    let mut words = frame.split_fields().skip(1);
    process.directory = words.next().unwrap_or_default();
    let is_forwarded = |variable: &&[u8]| {
        config.pass_env.iter().any(|name| variable.split(|&byte| byte == b'=').next() == Some(name.as_bytes()))
    };
    process.variables =
        words.by_ref().take_while(|word| !word.is_empty()).filter(is_forwarded).map(Vec::from).collect();
    process.arguments.extend(words.map(Vec::from));
    process
}

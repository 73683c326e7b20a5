//! `submission ARGS…` in the tests' sandbox: runs the suite's `run` command in the submission's sandbox.

use std::{
    env,
    ffi::OsString,
    io::{self, BufReader, Read, Write},
    os::unix::net::UnixStream,
    path::Path,
    thread,
};

use crate::wire::{CHUNK_BYTES, Frame, Kind, MAX_BODY_BYTES, SpawnFailure, WORK_DIRECTORY};

pub const SOCKET_NAME: &str = ".submission.sock";

pub fn run_proxy() -> io::Result<i32> {
    // `root` is derived from the executable's path, because tests often clear the environment.
    let root = env::current_exe()?.ancestors().nth(2).map(Path::to_owned).unwrap_or_default();
    let connection = UnixStream::connect(root.join(WORK_DIRECTORY).join(SOCKET_NAME))?;
    let mut response_reader = BufReader::new(connection.try_clone()?);
    // A write error is ignored, because the next read reports the closed connection.
    let send = move |frame: Frame| drop(frame.write(&mut &connection));

    let directory = Some(env::current_dir()?).filter(|directory| directory.starts_with(root.join("tmp")));
    let variables = env::vars_os().map(|(name, value)| [name, value].join("=".as_ref()));
    let fields = [OsString::new(), directory.unwrap_or_default().into()].into_iter();
    let fields = fields.chain(variables).chain([OsString::new()]).chain(env::args_os().skip(1));
    send(Frame::from_fields(Kind::Spawn, 0, fields.map(OsString::into_encoded_bytes)));
    thread::spawn(move || forward_stdin(send));

    loop {
        let frame = Frame::read(&mut response_reader, MAX_BODY_BYTES)?;
        match frame.kind {
            Kind::Stdout => io::stdout().write_all(&frame.body).and_then(|()| io::stdout().flush())?,
            Kind::Stderr => io::stderr().write_all(&frame.body)?,
            Kind::SpawnFailed => return Err(io::Error::other(SpawnFailure::from_frame(&frame).message)),
            Kind::Exit => return Ok(frame.parse_number().unwrap_or(1)),
            _ => {}
        }
    }
}

fn forward_stdin(send: impl Fn(Frame)) {
    let mut buffer = vec![0; CHUNK_BYTES];
    while let Ok(length @ 1..) = io::stdin().read(&mut buffer) {
        send(Frame::new(Kind::Input, 0, &buffer[..length]));
    }
    send(Frame::new(Kind::CloseInput, 0, []));
}

//! The frames that the grader and a sandbox's init exchange over its stdin and stdout.

use std::io::{self, Read, Write};

/// The working directory, relative to the sandbox's root. Runtimes are mounted at their host paths, so the name must
/// not collide with a host directory.
pub const WORK_DIRECTORY: &str = "sandbox-work";

/// The maximum body size of a frame that a sandbox sends.
pub const MAX_BODY_BYTES: usize = 1 << 20;
pub const CHUNK_BYTES: usize = 1 << 16;
/// The tests' sandbox allocates the frame ids from this value upward. The grader allocates the lower ids.
pub const FIRST_TESTS_ID: u32 = 1 << 30;

/// `Spawn` flag: when the process exits, every other process in the sandbox is killed.
pub const EXCLUSIVE: &str = "x";
/// `Spawn` flag: the process is started before its job, so resource monitoring is deferred until it receives input.
pub const IDLE: &str = "i";
/// `Spawn` flag: the process's stderr is redirected to its stdout, which preserves the order of writes.
pub const MERGED: &str = "m";

/// The body of a `LimitExceeded` frame if the host killed one of the sandbox's processes.
pub const EXTERNAL_KILL: &str = "killed";
/// The unit of CPU times in `/proc`.
pub const TICKS_PER_SECOND: u64 = 100;
/// `RLIMIT_NOFILE` in every sandbox.
pub const MAX_OPEN_FILES: u64 = 4096;

/// Values of the first field of a `File`, `FetchedEntry` or `Exported` frame.
pub mod mode {
    pub const REGULAR: &[u8] = b"-";
    pub const EXECUTABLE: &[u8] = b"x";
    pub const DIRECTORY: &[u8] = b"d";
    /// The contents are the link's target.
    pub const SYMLINK: &[u8] = b"l";
    pub const APPEND: &[u8] = b"+";
}

macro_rules! kinds {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kind { $($(#[$doc])* $name,)* }
        const KINDS: &[Kind] = &[$(Kind::$name,)*];
    };
}

kinds! {
    /// A seccomp program. The first frame denies system calls, and the second reports those that can cause a SIGKILL.
    Filter,
    /// The sandbox is confined, or the port of a `Listen` or `WaitForPort` frame is open.
    Ready,
    /// Fields: a [`mode`], a path, then the contents. An id in `1..FIRST_TESTS_ID` is the modification time.
    File,
    /// Fields: flags, directory, `NAME=value` pairs, an empty field, then the arguments.
    Spawn,
    /// Bytes for a process's stdin, or for a connection.
    Input,
    CloseInput,
    Stdout,
    Stderr,
    /// The exit status in decimal, after all of the process's output.
    Exit,
    /// The body is a [`SpawnFailure`].
    SpawnFailed,
    Kill,
    /// The name of the exceeded limit, or [`EXTERNAL_KILL`]. The sandbox then exits.
    LimitExceeded,
    /// Accept connections on the port in the body, or calls of the `submission` program if the body is empty.
    Listen,
    /// Respond with `Ready` once the port in the body accepts connections.
    WaitForPort,
    /// Open a connection to the port in the body.
    Connect,
    /// Fields: paths. The response is one `FetchedEntry` for each chunk, then `Fetched`.
    Fetch,
    /// Same layout as `File`, but only forwarded to the requester: an init never writes it to disk.
    FetchedEntry,
    Fetched,
    /// Fields: paths to remove.
    Remove,
    /// Fields: a source directory, a target directory, then the suffixes of files to link instead of copying.
    Copy,
    /// The body is a directory path. The response is one `Exported` for each chunk of each entry on its file system,
    /// then `Fetched` with the error message, if any.
    Export,
    /// Same layout as `File`. The path is relative to the exported directory, and the id is the modification time.
    Exported,
    /// Fields: an operation, a path in `/tmp`, then the contents. A change that one init sends to the other.
    Sync,
    /// Sent by the tests' init: the submission received, or tried to access, a restricted file.
    Violation,
    /// Fields: the number of runnable tasks, and the total CPU time in ticks.
    Load,
}

#[derive(Debug)]
pub struct Frame {
    pub kind: Kind,
    /// The process, connection or request that the frame belongs to.
    pub id: u32,
    pub body: Vec<u8>,
}

impl Frame {
    pub fn new(kind: Kind, id: u32, body: impl Into<Vec<u8>>) -> Self {
        Self { kind, id, body: body.into() }
    }

    pub fn from_fields<W: AsRef<[u8]>>(kind: Kind, id: u32, fields: impl IntoIterator<Item = W>) -> Self {
        let fields: Vec<W> = fields.into_iter().collect();
        Self::new(kind, id, fields.iter().map(W::as_ref).collect::<Vec<_>>().join(&0))
    }

    pub fn split_fields(&self) -> impl Iterator<Item = &[u8]> {
        self.body.split(|&byte| byte == 0)
    }

    /// Returns the mode, path and contents of a `File` or `FetchedEntry` frame.
    pub fn parse_file(&self) -> Option<(&[u8], &[u8], &[u8])> {
        let mut fields = self.body.splitn(3, |&byte| byte == 0);
        Some((fields.next()?, fields.next()?, fields.next()?))
    }

    pub fn parse_number<N: std::str::FromStr>(&self) -> Option<N> {
        str::from_utf8(&self.body).ok()?.parse().ok()
    }

    pub fn read(reader: &mut impl Read, max_body_bytes: usize) -> io::Result<Self> {
        let mut header = [0; 9];
        reader.read_exact(&mut header)?;
        let [kind, a, b, c, d, length @ ..] = header;
        let length = u32::from_le_bytes(length) as usize;
        let kind =
            KINDS.get(usize::from(kind)).filter(|_| length <= max_body_bytes).ok_or(io::ErrorKind::InvalidData)?;
        let mut body = vec![0; length];
        reader.read_exact(&mut body)?;
        Ok(Self::new(*kind, u32::from_le_bytes([a, b, c, d]), body))
    }

    pub fn write(&self, writer: &mut impl Write) -> io::Result<()> {
        let length = self.body.len() as u32;
        writer.write_all(&[&[self.kind as u8][..], &self.id.to_le_bytes(), &length.to_le_bytes(), &self.body].concat())
    }
}

/// The cause of a failed `Spawn`.
pub struct SpawnFailure {
    /// Whether the cause is a runtime program, which code in the sandbox cannot affect.
    pub is_runtime_fault: bool,
    pub message: String,
}

impl SpawnFailure {
    pub fn to_frame(&self, id: u32) -> Frame {
        Frame::new(Kind::SpawnFailed, id, [&[u8::from(self.is_runtime_fault)], self.message.as_bytes()].concat())
    }

    pub fn from_frame(frame: &Frame) -> Self {
        let (&code, message) = frame.body.split_first().unwrap_or((&0, b""));
        Self { is_runtime_fault: code == 1, message: String::from_utf8_lossy(message).into() }
    }
}

impl From<io::Error> for SpawnFailure {
    fn from(error: io::Error) -> Self {
        Self { is_runtime_fault: false, message: error.to_string() }
    }
}

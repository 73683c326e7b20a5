//! Multiplexes byte streams over one pair of pipes. Each stream has a queue, so a slow reader blocks no other stream.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read, Write},
    os::fd::AsFd,
    sync::{
        LazyLock, Mutex,
        mpsc::{self, Receiver, Sender},
    },
    thread::{self, JoinHandle},
};

use super::resource_monitor;
use crate::wire::{CHUNK_BYTES, Frame, Kind};

static QUEUES: Mutex<BTreeMap<u32, Sender<Frame>>> = Mutex::new(BTreeMap::new());

pub fn send_frame(frame: Frame) {
    // `io::Stdout` is line-buffered, and would split frames at newlines.
    static OUTPUT: LazyLock<Mutex<File>> =
        LazyLock::new(|| Mutex::new(io::stdout().as_fd().try_clone_to_owned().expect("stdout is open").into()));
    let write_result = frame.write(&mut *OUTPUT.lock().unwrap());
    if write_result.is_err() {
        super::shut_down();
    }
}

pub fn spawn_thread(task: impl FnOnce() + Send + 'static) -> JoinHandle<()> {
    thread::Builder::new()
        .stack_size(1 << 18)
        .spawn(task)
        .unwrap_or_else(|_| resource_monitor::report_limit_exceeded("processes"))
}

pub fn spawn_detached_thread(task: impl FnOnce() + Send + 'static) {
    spawn_thread(task);
}

pub fn open_stream(id: u32) -> Receiver<Frame> {
    let (sender, receiver) = mpsc::channel();
    QUEUES.lock().unwrap().insert(id, sender);
    receiver
}

pub fn close_stream(id: u32) {
    QUEUES.lock().unwrap().remove(&id);
}

pub fn dispatch_frame(frame: Frame) {
    let id = frame.id;
    let is_last = frame.kind == Kind::CloseInput;
    let is_delivered = QUEUES.lock().unwrap().get(&id).is_some_and(|queue| queue.send(frame).is_ok());
    if is_last || !is_delivered {
        close_stream(id);
    }
}

/// Sends the bytes of `reader` as frames with `kind` and `id`, until EOF.
pub fn forward_output(mut reader: impl Read, kind: Kind, id: u32) {
    let mut buffer = vec![0; CHUNK_BYTES];
    while let Ok(length @ 1..) = reader.read(&mut buffer) {
        send_frame(Frame::new(kind, id, &buffer[..length]));
    }
}

/// Writes the frame bodies from `queue` to `writer`, until `queue` is closed or a write fails.
pub fn drain_queue(queue: Receiver<Frame>, mut writer: impl Write) {
    let _ = queue.iter().try_for_each(|frame| writer.write_all(&frame.body));
}

//! Tunnels the tests' TCP connections and `submission` calls out of a sandbox that has no network.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream},
    os::unix::net::{UnixListener, UnixStream},
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
        mpsc::Receiver,
    },
    thread,
    time::Duration,
};

use super::{
    get_options,
    scratch::tests_side,
    streams::{self, drain_queue, forward_output, send_frame, spawn_detached_thread},
    submission_proxy,
};
use crate::wire::{FIRST_TESTS_ID, Frame, Kind, MAX_BODY_BYTES};

const LOOPBACK: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

fn allocate_id() -> u32 {
    static NEXT_ID: AtomicU32 = AtomicU32::new(FIRST_TESTS_ID);
    NEXT_ID.fetch_add(1, Ordering::Relaxed)
}

pub fn start_listener(frame: &Frame) -> io::Result<()> {
    if let Some(port) = frame.parse_number::<u16>() {
        let [v4, v6] = LOOPBACK.map(|address| TcpListener::bind((address, port)));
        for listener in [v4?].into_iter().chain(v6) {
            spawn_detached_thread(move || {
                for connection in listener.incoming().flatten() {
                    let id = allocate_id();
                    let queue = streams::open_stream(id);
                    send_frame(Frame::new(Kind::Connect, id, []));
                    spawn_detached_thread(move || relay_connection(connection, id, queue));
                }
            });
        }
    } else {
        if get_options().scratch_directory.is_none() {
            tests_side::initialize_classifier();
        }
        let listener = UnixListener::bind(get_options().work_directory.join(submission_proxy::SOCKET_NAME))?;
        spawn_detached_thread(move || listener.incoming().flatten().for_each(serve_call));
    }
    Ok(())
}

fn connect_loopback(port: Option<u16>) -> Option<TcpStream> {
    let port = port?;
    TcpStream::connect(&LOOPBACK.map(|address| SocketAddr::new(address, port))[..]).ok()
}

pub fn wait_for_port(frame: &Frame) {
    let (id, port) = (frame.id, frame.parse_number());
    spawn_detached_thread(move || {
        while connect_loopback(port).is_none() {
            thread::sleep(Duration::from_millis(5));
        }
        send_frame(Frame::new(Kind::Ready, id, []));
    });
}

pub fn open_connection(frame: &Frame) {
    let (id, port, queue) = (frame.id, frame.parse_number(), streams::open_stream(frame.id));
    spawn_detached_thread(move || match connect_loopback(port) {
        Some(connection) => relay_connection(connection, id, queue),
        None => send_frame(Frame::new(Kind::CloseInput, id, [])),
    });
}

fn relay_connection(connection: TcpStream, id: u32, queue: Receiver<Frame>) {
    let _ = connection.set_nodelay(true);
    let reader = Arc::new(connection);
    let writer = Arc::clone(&reader);
    spawn_detached_thread(move || {
        drain_queue(queue, &*writer);
        let _ = writer.shutdown(Shutdown::Write);
    });
    forward_output(&*reader, Kind::Input, id);
    send_frame(Frame::new(Kind::CloseInput, id, []));
}

fn serve_call(connection: UnixStream) {
    let id = allocate_id();
    let queue = streams::open_stream(id);
    let reader = Arc::new(connection);
    let writer = Arc::clone(&reader);
    spawn_detached_thread(move || drop(queue.iter().try_for_each(|frame| frame.write(&mut &*writer))));
    spawn_detached_thread(move || {
        let mut stdin = Vec::new();
        while let Ok(frame) = Frame::read(&mut &*reader, MAX_BODY_BYTES) {
            match frame.kind {
                Kind::Spawn => tests_side::begin_call(id, &frame),
                Kind::Input if stdin.len() < MAX_BODY_BYTES => {
                    stdin.extend(&frame.body);
                    tests_side::check_call_input(&stdin);
                }
                _ => {}
            }
            send_frame(Frame { id, ..frame });
        }
        tests_side::end_call(id);
        streams::close_stream(id);
        send_frame(Frame::new(Kind::Kill, id, []));
    });
}

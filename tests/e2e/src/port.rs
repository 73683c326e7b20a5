use tokio::net::TcpSocket;

/// A loopback port that stays reserved while its server restarts. The socket is bound but never listens, so the kernel
/// does not assign the port to another socket, and a server that sets `SO_REUSEADDR` can still bind it.
pub struct Port {
    pub number: u16,
    _socket: TcpSocket,
}

impl Port {
    pub fn reserve() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        Self { number: socket.local_addr().unwrap().port(), _socket: socket }
    }
}

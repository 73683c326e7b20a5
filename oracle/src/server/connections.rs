//! Accepts API connections. The connection count and buffer size bound the server's memory usage, and `axum::serve` can
//! limit neither.

use std::{net::SocketAddr, pin::pin, time::Duration};

use axum::{Router, extract::ConnectInfo, http::Request, serve::Listener};
use hyper::{
    body::Incoming,
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time,
};
use tokio_util::sync::CancellationToken;

const BUFFER_BYTES: usize = 16 << 10;
/// Exceeds the idle timeout of common HTTP clients, so that a connection is not closed while a client reuses it.
const IDLE_TIMEOUT: Duration = Duration::from_secs(100);
/// Closes the connection of a client that has stopped reading.
const MAX_CONNECTION_LIFETIME: Duration = Duration::from_secs(3600);

/// Beyond `max_connections`, clients wait in the listen backlog. Returns after `shutdown` is cancelled and all
/// in-flight requests have completed.
pub async fn accept_connections(
    mut listener: TcpListener,
    router: Router,
    max_connections: usize,
    shutdown: CancellationToken,
) {
    let mut connections = JoinSet::new();
    let accept_loop = async {
        loop {
            let (stream, peer) = Listener::accept(&mut listener).await;
            connections.spawn(time::timeout(
                MAX_CONNECTION_LIFETIME,
                serve_connection(stream, peer, router.clone(), shutdown.clone()),
            ));
            while connections.try_join_next().is_some() {}
            if connections.len() >= max_connections {
                connections.join_next().await;
            }
        }
    };
    shutdown.run_until_cancelled(accept_loop).await;
    drop(listener);
    while connections.join_next().await.is_some() {}
}

/// Connection errors are ignored, because they affect only that client.
async fn serve_connection(stream: TcpStream, peer: SocketAddr, router: Router, shutdown: CancellationToken) {
    let _ = stream.set_nodelay(true);
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(ConnectInfo(peer));
        router.call(request)
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT).max_buf_size(BUFFER_BYTES);
    let mut connection = pin!(http.serve_connection(TokioIo::new(stream), service));
    if shutdown.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}

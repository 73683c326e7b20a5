//! The components' only network access: `wasi:http`. The host handles TLS and follows no redirects.

use tranchelock_desk::{MAX_RESPONSE_BYTES, NodeError, REQUEST_TIMEOUT, RpcEndpoint, Transport};
use wasip2::{
    http::{
        outgoing_handler::handle,
        types::{Fields, FutureIncomingResponse, Method, OutgoingBody, OutgoingRequest, RequestOptions, Scheme},
    },
    io::streams::StreamError,
};

/// Maximum buffer size of `blocking-write-and-flush`.
const WRITE_CHUNK_BYTES: usize = 4096;
const READ_CHUNK_BYTES: u64 = 1 << 16;

pub struct WasiHttp;

impl Transport for WasiHttp {
    fn post(&self, endpoint: &RpcEndpoint, bodies: &[String]) -> Vec<Result<Vec<u8>, NodeError>> {
        let in_flight: Vec<_> = bodies.iter().map(|body| send_request(endpoint, body.as_bytes())).collect();
        in_flight.into_iter().map(|future| receive_response(&future.ok_or(NodeError::Unreachable)?)).collect()
    }
}

fn send_request(endpoint: &RpcEndpoint, body: &[u8]) -> Option<FutureIncomingResponse> {
    let headers = [("content-type", "application/json".to_owned()), ("content-length", body.len().to_string())];
    let headers = Fields::from_list(&headers.map(|(name, value)| (name.to_owned(), value.into_bytes()))).ok()?;
    let request = OutgoingRequest::new(headers);
    request.set_method(&Method::Post).ok()?;
    request.set_scheme(Some(if endpoint.is_https() { &Scheme::Https } else { &Scheme::Http })).ok()?;
    request.set_authority(Some(endpoint.get_authority())).ok()?;
    request.set_path_with_query(Some(&endpoint.get_path_and_query())).ok()?;

    let (options, timeout) = (RequestOptions::new(), REQUEST_TIMEOUT.as_nanos().try_into().ok());
    options.set_connect_timeout(timeout).ok()?;
    options.set_first_byte_timeout(timeout).ok()?;
    options.set_between_bytes_timeout(timeout).ok()?;

    let outgoing = request.body().ok()?;
    let response = handle(request, Some(options)).ok()?;
    let stream = outgoing.write().ok()?;
    body.chunks(WRITE_CHUNK_BYTES).try_for_each(|chunk| stream.blocking_write_and_flush(chunk)).ok()?;
    // The host traps if a body is finished while its stream is alive.
    drop(stream);
    OutgoingBody::finish(outgoing, None).ok()?;
    Some(response)
}

fn receive_response(future: &FutureIncomingResponse) -> Result<Vec<u8>, NodeError> {
    future.subscribe().block();
    let Some(Ok(Ok(response))) = future.get() else { return Err(NodeError::Unreachable) };
    if response.status() != 200 {
        return Err(NodeError::Status(response.status()));
    }
    let body = response.consume().map_err(|()| NodeError::Unreachable)?;
    let stream = body.stream().map_err(|()| NodeError::Unreachable)?;
    let mut bytes = Vec::new();
    while bytes.len() <= MAX_RESPONSE_BYTES {
        match stream.blocking_read(READ_CHUNK_BYTES) {
            Ok(chunk) => bytes.extend(chunk),
            Err(StreamError::Closed) => return Ok(bytes),
            Err(StreamError::LastOperationFailed(_)) => return Err(NodeError::Unreachable),
        }
    }
    Err(NodeError::TooLarge)
}

use reqwest::{Client, RequestBuilder, StatusCode, header::CONTENT_TYPE, redirect::Policy};
use tokio::runtime::Handle;
use tranchelock_desk::{MAX_RESPONSE_BYTES, NodeError, REQUEST_TIMEOUT, RpcEndpoint, Transport};
use tranchelock_http::create_client_builder;
use tranchelock_types::Failure;

#[derive(Clone)]
pub struct HttpTransport {
    remote: Client,
    /// Ignores `HTTP_PROXY`, which would send plaintext requests to another host.
    loopback: Client,
}

impl HttpTransport {
    pub fn new() -> Result<Self, Failure> {
        let create_builder = || create_client_builder().redirect(Policy::none()).timeout(REQUEST_TIMEOUT);
        let build_transport = || {
            Ok::<_, reqwest::Error>(Self {
                remote: create_builder().build()?,
                loopback: create_builder().no_proxy().build()?,
            })
        };
        build_transport().map_err(|error| Failure::unknown("HttpUnavailable", error))
    }
}

impl Transport for HttpTransport {
    fn post(&self, endpoint: &RpcEndpoint, bodies: &[String]) -> Vec<Result<Vec<u8>, NodeError>> {
        let client = if endpoint.is_loopback() { &self.loopback } else { &self.remote };
        let scheme = if endpoint.is_https() { "https" } else { "http" };
        let url = format!("{scheme}://{}{}", endpoint.get_authority(), endpoint.get_path_and_query());
        let runtime = Handle::current();
        let build_request =
            |body: &String| client.post(&url).header(CONTENT_TYPE, "application/json").body(body.clone());
        let in_flight: Vec<_> = bodies.iter().map(|body| runtime.spawn(send_request(build_request(body)))).collect();
        in_flight.into_iter().map(|task| runtime.block_on(task).unwrap_or(Err(NodeError::Unreachable))).collect()
    }
}

// reqwest errors are discarded because they include the URL, which may contain an API key.
async fn send_request(request: RequestBuilder) -> Result<Vec<u8>, NodeError> {
    let mut response = request.send().await.map_err(|_| NodeError::Unreachable)?;
    if response.status() != StatusCode::OK {
        return Err(NodeError::Status(response.status().as_u16()));
    }
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|_| NodeError::Unreachable)? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > MAX_RESPONSE_BYTES {
            return Err(NodeError::TooLarge);
        }
    }
    Ok(bytes)
}

//! MCP over loopback HTTP, so that the key can be owned by a different OS user than the model's client.

use std::{net::SocketAddr, path::Path, sync::Arc};

use axum::{
    Router,
    extract::{Request, State},
    http::{StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
};
use rmcp::transport::streamable_http_server::{
    StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
};
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tranchelock_guard::load_or_create_secret;
use tranchelock_types::Failure;

use crate::{Result, Server};

/// A bound socket and the bearer token that requests must present.
pub struct HttpListener {
    listener: TcpListener,
    pub(crate) token: String,
}

impl HttpListener {
    pub async fn bind(address: SocketAddr, token_file: &Path) -> Result<Self> {
        if !address.ip().is_loopback() {
            return Err(Failure::bad_input(
                "NotLoopback",
                format!("Listen address {address} is not loopback; expected one such as 127.0.0.1:8402."),
            ));
        }
        let token = hex::encode(load_or_create_secret(token_file)?);
        let listener = TcpListener::bind(address).await;
        let listener = listener
            .map_err(|error| Failure::bad_input("CannotListen", format!("Cannot listen on {address}: {error}.")))?;
        Ok(Self { listener, token })
    }

    pub fn format_url(&self) -> String {
        self.listener.local_addr().map_or_else(|error| error.to_string(), |address| format!("http://{address}/mcp"))
    }

    pub(crate) async fn serve(self, server: Server) -> Result<()> {
        // Origin validation blocks browser requests, and stateless mode prevents memory exhaustion through sessions.
        let mut config = StreamableHttpServerConfig::default().enforce_origin_validation();
        config.allowed_hosts.extend(self.listener.local_addr().map(|address| address.ip().to_string()));
        let config = config.with_legacy_session_mode(false).with_json_response(true);
        let service =
            StreamableHttpService::new(move || Ok(server.clone()), Arc::new(NeverSessionManager::default()), config);
        let router = Router::new()
            .route_service("/mcp", service)
            .layer(middleware::from_fn_with_state(self.token, authenticate_request));
        axum::serve(self.listener, router).await.map_err(|error| Failure::unknown("CannotListen", error))
    }
}

async fn authenticate_request(State(token): State<String>, request: Request, next: Next) -> Response {
    let credentials =
        request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    match credentials {
        Some((scheme, credentials))
            if scheme.eq_ignore_ascii_case("bearer") && bool::from(credentials.as_bytes().ct_eq(token.as_bytes())) =>
        {
            next.run(request).await
        }
        _ => (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")]).into_response(),
    }
}

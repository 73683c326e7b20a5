use http::Uri;
use tranchelock_types::is_loopback_host;

use crate::{
    Object, ToolError,
    builder::CONFIG_KEYS,
    field::{self, Setting},
};

pub const RPC_URL: &str = tagged!("config", "rpc_url");
pub const ALLOW_LOOPBACK_HTTP: &str = tagged!("config", "allow_loopback_http");

/// An RPC URL. It may contain an API key, so the type implements neither `Display` nor `Debug`.
pub struct RpcEndpoint(Uri);

impl RpcEndpoint {
    /// Parses the endpoint from the `config` that all three tools share.
    pub fn from_shared_config(config: &Object) -> Result<Self, ToolError> {
        let [url, allow_loopback_http, ..] = field::parse_settings(config, CONFIG_KEYS)?;
        Self::from_config(url, allow_loopback_http)
    }

    pub(crate) fn from_config(url: Setting, allow_loopback_http: Setting) -> Result<Self, ToolError> {
        let text = url.get_text()?;
        if text.is_empty() {
            return Err(url.build_error("is required"));
        }
        let endpoint = Self(text.parse().map_err(|_| url.build_error("is not a URL"))?);
        // Reject userinfo and non-numeric ports, which HTTP clients parse inconsistently.
        let (host, port) = (endpoint.0.host().unwrap_or_default(), endpoint.0.port_u16());
        if endpoint.get_authority() != port.map_or_else(|| host.into(), |port| format!("{host}:{port}")) {
            return Err(url.build_error("must have a `host[:port]` authority, without user name or password"));
        }
        let is_loopback_http =
            allow_loopback_http.parse_bool()? && endpoint.0.scheme_str() == Some("http") && endpoint.is_loopback();
        if !endpoint.is_https() && !is_loopback_http {
            bail!(
                BadInput,
                InsecureEndpoint,
                "`rpc_url` must start with https://. For a node on this machine, set `allow_loopback_http` to true."
            );
        }
        Ok(endpoint)
    }

    pub fn is_https(&self) -> bool {
        self.0.scheme_str() == Some("https")
    }

    pub fn is_loopback(&self) -> bool {
        self.0.host().is_some_and(is_loopback_host)
    }

    pub fn get_authority(&self) -> &str {
        self.0.authority().map_or("", |authority| authority.as_str())
    }

    /// Always starts with a slash, also for `https://host?key=…`.
    pub fn get_path_and_query(&self) -> String {
        self.0.query().map_or_else(|| self.0.path().into(), |query| format!("{}?{query}", self.0.path()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse_endpoint(url: &str, allow_loopback_http: bool) -> Result<RpcEndpoint, &'static str> {
        let config = json!({ RPC_URL: url, ALLOW_LOOPBACK_HTTP: allow_loopback_http });
        RpcEndpoint::from_shared_config(config.as_object().unwrap()).map_err(|error| error.code)
    }

    #[test]
    fn from_config_accepts_https_and_preserves_path_and_query() {
        for (url, authority, path) in [
            (" https://rpc.example ", "rpc.example", "/"),
            ("HTTPS://rpc.example:8443?api-key=k", "rpc.example:8443", "/?api-key=k"),
            ("https://rpc.example/v2/k/", "rpc.example", "/v2/k/"),
        ] {
            let endpoint = parse_endpoint(url, false).unwrap();
            assert_eq!(
                (endpoint.is_https(), endpoint.get_authority(), &*endpoint.get_path_and_query()),
                (true, authority, path)
            );
        }
    }

    #[test]
    fn from_config_allows_http_only_on_loopback() {
        for url in ["http://127.0.0.1:8899", "http://localhost", "http://[::1]:1"] {
            assert!(parse_endpoint(url, true).is_ok(), "{url}");
            assert_eq!(parse_endpoint(url, false).err(), Some("InsecureEndpoint"));
        }
        for url in [
            "http://rpc.example",
            "http://127.0.0.1.example",
            "http://localhost.example",
            "ftp://localhost",
            "localhost",
        ] {
            assert_eq!(parse_endpoint(url, true).err(), Some("InsecureEndpoint"), "{url}");
        }
        for url in ["http://localhost@rpc.example", "http://rpc.example@localhost", "http://localhost:x"] {
            assert_eq!(parse_endpoint(url, true).err(), Some("InvalidConfig"), "{url}");
        }
    }
}

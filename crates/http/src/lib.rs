//! The TLS configuration that every HTTP client shares.

use std::sync::{Arc, LazyLock};

use rustls::{ClientConfig, RootCertStore, crypto::ring};

/// Uses `ring`, as Agave's RPC client does: with two providers compiled in, rustls has no default and panics.
/// The roots are bundled, so a host without a CA certificate store can still connect.
static TLS_CONFIG: LazyLock<ClientConfig> = LazyLock::new(|| {
    #[expect(
        deprecated,
        reason = "the replacement, aws-lc-rs, cannot be enabled beside the provider that Agave enables"
    )]
    let provider = ring::default_provider();
    ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()
        .expect("ring supports the default TLS versions")
        .with_root_certificates(RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.into() })
        .with_no_client_auth()
});

/// The argument for `reqwest::ClientBuilder::tls_backend_preconfigured`. Building a client without it panics, because
/// reqwest is compiled without a crypto provider.
pub fn get_tls_config() -> ClientConfig {
    TLS_CONFIG.clone()
}

/// A `reqwest::ClientBuilder` that has [`get_tls_config`] applied.
pub fn create_client_builder() -> reqwest::ClientBuilder {
    reqwest::Client::builder().tls_backend_preconfigured(get_tls_config())
}

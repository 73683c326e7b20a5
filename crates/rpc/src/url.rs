//! RPC URLs, which may contain an API key in any component.

use tranchelock_types::{InvalidValue, escape_text, is_loopback_host};
use url::Url;

pub const LOCAL_URL: &str = "http://127.0.0.1:8899";

const MIN_SECRET_BYTES: usize = 6;
const MAX_MESSAGE_CHARACTERS: usize = 200;

/// An RPC URL. It implements neither `Display` nor `Debug`, because it may contain an API key.
pub(crate) struct RpcUrl(Url);

impl RpcUrl {
    /// `text` is an HTTP or HTTPS URL, or a cluster name of the Solana CLI.
    pub fn parse(text: &str) -> Result<Self, InvalidValue> {
        let url = Url::parse(expand_url(text.trim())).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Self)
            .ok_or_else(|| InvalidValue::new("RPC URL", "expected an http(s) URL or a cluster name such as devnet"))
    }

    pub fn expose_secret(&self) -> &str {
        self.0.as_str()
    }

    pub fn is_loopback(&self) -> bool {
        self.0.host_str().is_some_and(is_loopback_host)
    }

    /// Returns the host and port with subdomains masked, because some providers put the API key in a subdomain.
    pub fn format_redacted_host(&self) -> String {
        let port = self.0.port().map(|port| format!(":{port}")).unwrap_or_default();
        match self.0.domain().map(|domain| domain.rsplitn(3, '.').collect::<Vec<_>>()).as_deref() {
            Some([top_level_domain, name, _]) => format!("*.{name}.{top_level_domain}{port}"),
            _ => format!("{}{port}", self.0.host_str().unwrap_or_default()),
        }
    }

    /// Removes the URL's components from the node's error `message`, then truncates and escapes it.
    pub fn redact_message(&self, message: &str) -> String {
        let components = self.0.as_str().split(['/', '?', '&', '=', ':', '@', '.']);
        let secrets = components.filter(|component| component.len() >= MIN_SECRET_BYTES);
        let message = secrets.fold(message.to_owned(), |message, secret| message.replace(secret, "…"));
        escape_text(&message.chars().take(MAX_MESSAGE_CHARACTERS).collect::<String>())
    }
}

/// Expands a Solana CLI cluster moniker to its RPC URL. Any other `text` is returned unchanged.
fn expand_url(text: &str) -> &str {
    match text.to_lowercase().as_str() {
        "m" | "mainnet" | "mainnet-beta" => "https://api.mainnet-beta.solana.com",
        "d" | "devnet" => "https://api.devnet.solana.com",
        "t" | "testnet" => "https://api.testnet.solana.com",
        "l" | "localhost" | "localnet" => LOCAL_URL,
        _ => text,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tranchelock_vector_runner::assert_vectors;

    use super::*;

    #[test]
    fn redaction_matches_vectors() {
        assert_vectors("rpc-redaction.json", |input| {
            let url = RpcUrl::parse(&input.get_text("url")).unwrap();
            json!({ "host": url.format_redacted_host(), "message": url.redact_message(&input.get_text("message")) })
        });
    }
}

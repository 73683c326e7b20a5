use std::{fmt, str::FromStr};

use serde_with::{DeserializeFromStr, SerializeDisplay};
use url::Url;

use crate::is_loopback_host;

/// An oracle's base URL: HTTPS, or HTTP on a loopback address. It contains no credentials, so it is safe to print.
#[derive(Clone, Debug, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub struct Endpoint(Url);

impl Endpoint {
    pub fn is_loopback(&self) -> bool {
        self.0.host_str().is_some_and(is_loopback_host)
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.0.as_str().trim_end_matches('/'))
    }
}

impl FromStr for Endpoint {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url =
            Url::parse(text.trim().trim_end_matches('/')).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let endpoint =
            Self(url.ok_or("expected an oracle URL such as https://oracle.example or http://127.0.0.1:7433")?);
        let Self(url) = &endpoint;
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() || url.fragment().is_some() {
            Err("an oracle URL must not contain credentials, a query or a fragment")
        } else if url.scheme() == "http" && !endpoint.is_loopback() {
            Err("a non-loopback oracle URL requires https, because http sends uploads unencrypted")
        } else {
            Ok(endpoint)
        }
    }
}

#[cfg(test)]
mod tests {
    use tranchelock_vector_runner::assert_vectors;

    use super::*;

    #[test]
    fn parse_normalizes_equivalent_urls() {
        let parse = |text: &str| text.parse::<Endpoint>().unwrap();
        assert_eq!(parse(" HTTPS://Oracle.Example:443/a/ "), parse("https://oracle.example/a"));
        assert_eq!(parse("http://[::1]:7433/").to_string(), "http://[::1]:7433");
    }

    #[test]
    fn parse_rejects_http_for_remote_hosts() {
        for text in
            ["http://oracle.example", "http://localhost.example", "http://127.0.0.1@oracle.example", "localhost:1"]
        {
            assert!(text.parse::<Endpoint>().is_err(), "{text}");
        }
    }

    #[test]
    fn parse_matches_vectors() {
        assert_vectors("oracle-url.json", |input| input.get_text("text").parse::<Endpoint>().ok());
    }
}

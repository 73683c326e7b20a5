use std::net::IpAddr;

/// Whether a URL's `host` is `localhost` or a loopback address. An IPv6 address may be in brackets.
pub fn is_loopback_host(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

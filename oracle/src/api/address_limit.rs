//! The middleware that limits the request rate of each client IP address.

use std::{
    net::{IpAddr, Ipv6Addr, SocketAddr},
    sync::Arc,
};

use axum::{
    extract::{ConnectInfo, Request, State},
    middleware::Next,
    response::Response,
};

use super::ApiError;
use crate::service::Service;

pub async fn limit_requests_by_address(
    State(service): State<Arc<Service>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let forwarded = request.headers().get_all("x-forwarded-for").iter().next_back();
    let forwarded = forwarded.and_then(|header| header.to_str().ok());
    service.limits.check_address_rate_limit(resolve_client_ip(peer.ip(), forwarded, &service.config.proxies))?;
    Ok(next.run(request).await)
}

/// Trusts `forwarded` only if `peer` is in `proxies`, and only its last entry. An IPv6 address maps to its /64 prefix.
fn resolve_client_ip(peer: IpAddr, forwarded: Option<&str>, proxies: &[IpAddr]) -> IpAddr {
    let forwarded = forwarded.filter(|_| proxies.contains(&peer.to_canonical()));
    let address = forwarded.and_then(|list| list.rsplit(',').next()?.trim().parse().ok()).unwrap_or(peer);
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resolve_client_ip_ignores_spoofed_addresses() {
        let parse_ip = |text: &str| text.parse::<IpAddr>().unwrap();
        let proxies = [parse_ip("127.0.0.1")];
        assert_eq!(resolve_client_ip(parse_ip("192.0.2.1"), Some("192.0.2.9"), &proxies), parse_ip("192.0.2.1"));
        assert_eq!(
            resolve_client_ip(parse_ip("::ffff:127.0.0.1"), Some("192.0.2.9, 192.0.2.2"), &proxies),
            parse_ip("192.0.2.2")
        );
        assert_eq!(
            resolve_client_ip(parse_ip("2001:db8::1"), None, &proxies),
            resolve_client_ip(parse_ip("2001:db8::2"), None, &proxies)
        );
    }
}

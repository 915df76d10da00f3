//! The requests that are refused before anything is sent on.

use std::net::{IpAddr, Ipv6Addr};

use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{StatusCode, header};

use crate::ProxyError;
use crate::failure::Failure;

const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

pub(crate) struct Guard {
    hosts: Vec<String>,
    /// The `Via` header that we send, which no other proxy does.
    via: String,
}

impl Guard {
    pub(crate) fn new(allowed: &[String]) -> Result<Self, ProxyError> {
        let given = LOOPBACK.into_iter().chain(allowed.iter().map(String::as_str));
        let hosts =
            given.map(|host| as_in_header(host).ok_or_else(|| ProxyError::Host(host.into())));
        let via = format!("1.1 foldback-{}", uuid::Uuid::new_v4().simple());
        Ok(Self { hosts: hosts.collect::<Result<_, _>>()?, via })
    }

    pub(crate) fn via(&self) -> &str {
        &self.via
    }

    /// The answer to a websocket upgrade, on which Codex falls back to HTTP at once.
    pub(crate) fn websocket(head: &Parts) -> Option<Failure> {
        let upgrade = head.headers.get(header::UPGRADE)?;
        let message = "websockets are not folded; send the request over HTTP";
        let is_websocket = upgrade.as_bytes().eq_ignore_ascii_case(b"websocket");
        is_websocket.then(|| Failure::new(StatusCode::UPGRADE_REQUIRED, message))
    }

    /// Checks a request that is meant for the provider.
    pub(crate) fn check(&self, head: &Parts) -> Result<(), Failure> {
        refuse_web_pages(head, |host| self.allows(host))?;
        let mut hops = head.headers.get_all(header::VIA).iter().filter_map(|via| via.to_str().ok());
        if hops.any(|via| via.contains(&self.via)) {
            let message = "the base URL leads back to this proxy; give it the provider's address";
            return Err(Failure::new(StatusCode::LOOP_DETECTED, message));
        }
        Ok(())
    }

    /// Checks a request for the metrics. Prometheus calls each instance by its IP address, which
    /// nobody knows in advance, and which no web page can have pointed here.
    pub(crate) fn check_scrape(&self, head: &Parts) -> Result<(), Failure> {
        let is_address = |host: &str| host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
        refuse_web_pages(head, |host| is_address(host) || self.allows(host))
    }

    fn allows(&self, host: &str) -> bool {
        self.hosts.iter().any(|allowed| host.eq_ignore_ascii_case(allowed))
    }
}

/// A web page can make a browser call us, directly or under a name that it has pointed here. The
/// first shows in `Origin`, and the second in `Host`.
fn refuse_web_pages(head: &Parts, is_allowed: impl Fn(&str) -> bool) -> Result<(), Failure> {
    let refuse = |message| Err(Failure::new(StatusCode::FORBIDDEN, message));
    if head.headers.contains_key(header::ORIGIN) {
        return refuse("requests from web pages are refused, and this one has an Origin header");
    }
    let host = match head.headers.get(header::HOST) {
        Some(host) => Authority::try_from(host.as_bytes()).ok(),
        None => head.uri.authority().cloned(),
    };
    if !host.is_some_and(|host| is_allowed(host.host())) {
        return refuse(
            "the Host header names a host that is not allowed; add it with --allow-host",
        );
    }
    Ok(())
}

/// `host` as a `Host` header has it, without any port. `None` if it is not one name or address.
fn as_in_header(host: &str) -> Option<String> {
    if let Ok(address) = host.parse::<Ipv6Addr>() {
        return Some(format!("[{address}]"));
    }
    let authority: Authority = host.parse().ok()?;
    let is_one_host = !authority.host().is_empty() && !host.contains(['*', '@', ',']);
    is_one_host.then(|| authority.host().to_owned())
}

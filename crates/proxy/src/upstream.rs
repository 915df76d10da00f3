//! The provider: where a request goes, and with which headers.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, header};
use axum::response::Response;
use bytes::Bytes;
use reqwest::Url;

use crate::ProxyError;
use crate::failure::Failure;
use crate::route::{BaseUrls, Routes, is_loopback};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// Headers that describe one connection, and so are not passed on to the next.
const HOP_BY_HOP: &[&str] = &[
    "connection",
    "expect",
    "host",
    "http2-settings",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

pub(crate) struct Upstream {
    routes: Routes,
    remote: reqwest::Client,
    /// For this machine. It never goes through an HTTP proxy.
    local: reqwest::Client,
    via: HeaderValue,
}

/// A client's request as it goes to the provider, but for its body.
#[derive(Clone)]
pub(crate) struct Target {
    method: Method,
    url: Url,
    headers: HeaderMap,
}

impl Upstream {
    pub(crate) fn new(
        base_urls: BaseUrls,
        idle_timeout: Duration,
        via: &str,
    ) -> Result<Self, ProxyError> {
        let routes = Routes::new(base_urls)?;
        let unusable = |error: &dyn std::error::Error| ProxyError::Client(error.to_string());
        let client = |is_local: bool| {
            let mut client = reqwest::Client::builder()
                .connect_timeout(CONNECT_TIMEOUT)
                .read_timeout(idle_timeout)
                .redirect(reqwest::redirect::Policy::none());
            if is_local {
                client = client.no_proxy();
            }
            let needs_tls = |url: &&Url| is_loopback(url) == is_local && url.scheme() == "https";
            if !routes.urls().iter().any(needs_tls) {
                // A server without TLS must work on a system that has no certificates.
                client = client.tls_certs_only([]);
            }
            client.build().map_err(|error| unusable(&error))
        };
        let (remote, local) = (client(false)?, client(true)?);
        Ok(Self { routes, remote, local, via: via.parse().map_err(|error| unusable(&error))? })
    }

    pub(crate) fn target(&self, head: &Parts) -> Result<Target, Failure> {
        let url = self.routes.address(head)?;
        let mut headers = end_to_end(head.headers.clone());
        headers.append(header::VIA, self.via.clone());
        Ok(Target { method: head.method.clone(), url, headers })
    }

    /// Sends a body on as it arrives.
    pub(crate) async fn stream(
        &self,
        target: Target,
        body: Body,
    ) -> Result<reqwest::Response, Failure> {
        let stream =
            (!body.is_end_stream()).then(|| reqwest::Body::wrap_stream(body.into_data_stream()));
        self.execute(target, stream).await
    }

    /// Sends the client's own bytes.
    pub(crate) async fn send(
        &self,
        target: Target,
        body: Bytes,
    ) -> Result<reqwest::Response, Failure> {
        self.execute(target, Some(body.into())).await
    }

    async fn execute(
        &self,
        target: Target,
        body: Option<reqwest::Body>,
    ) -> Result<reqwest::Response, Failure> {
        let client = if is_loopback(&target.url) { &self.local } else { &self.remote };
        let mut request = client.request(target.method, target.url).headers(target.headers);
        if let Some(body) = body {
            request = request.body(body);
        }
        Ok(request.send().await?)
    }
}

impl Target {
    /// The same, asking for a reply that we can read.
    pub(crate) fn uncompressed_reply(mut self) -> Self {
        self.headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        self
    }

    /// The same, for a body of ours in place of the client's.
    pub(crate) fn new_body(mut self) -> Self {
        self.headers.remove(header::CONTENT_ENCODING);
        self.headers.remove(header::CONTENT_LENGTH);
        self
    }

    /// The same, for one more request on behalf of one of the client's. A server that saw the same
    /// key again would repeat its first answer.
    pub(crate) fn follow_up(mut self) -> Self {
        self.headers.remove("idempotency-key");
        self
    }
}

/// The provider's response, to go to the client as it arrives.
pub(crate) fn pass_on(response: reqwest::Response) -> Response {
    let (status, headers) = (response.status(), end_to_end(response.headers().clone()));
    let mut passed = Response::new(Body::from_stream(response.bytes_stream()));
    (*passed.status_mut(), *passed.headers_mut()) = (status, headers);
    passed
}

/// The head of the provider's response, for a body that we may rewrite.
pub(crate) fn head_of(response: &reqwest::Response) -> Response<()> {
    let mut head = Response::new(());
    (*head.status_mut(), *head.headers_mut()) =
        (response.status(), end_to_end(response.headers().clone()));
    head.headers_mut().remove(header::CONTENT_LENGTH);
    head
}

fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    let listed = headers.get(header::CONNECTION).and_then(|names| names.to_str().ok());
    let listed = listed.unwrap_or_default().to_ascii_lowercase();
    for name in HOP_BY_HOP.iter().copied().chain(listed.split(',').map(str::trim)) {
        headers.remove(name);
    }
    headers
}

//! The proxy between a scripted provider and a small agent, both on loopback.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod agent;
mod differential;
mod edits;
mod failures;
mod forwarding;
mod ledger;
mod limits;
mod observing;
mod pauses;
mod provider;
mod record;
mod recordings;
mod rounds;
mod service;
mod speech;
mod streams;
mod users;

use std::sync::Arc;

use foldback_proxy::axum::{self, Router};
use foldback_proxy::{Policy, Proxy, ProxyBuilder};
use foldback_store::MemoryStore;
use serde_json::Value;
use tokio::net::TcpListener;

/// Serves `router` on a free port. Returns its address, with `/v1`.
async fn serve(router: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

fn builder(base_url: &str) -> ProxyBuilder {
    Proxy::builder(Policy::history_budget(3_000)).base_url(base_url)
}

/// Starts a proxy, and returns it with its address.
async fn start(builder: ProxyBuilder) -> (Proxy, String) {
    let proxy = builder.build().unwrap();
    let url = serve(proxy.router()).await;
    (proxy, url)
}

/// The address of a new proxy that has nothing in memory, as after a restart.
async fn start_on(store: &Arc<MemoryStore>, base_url: &str) -> String {
    start(builder(base_url).store(Arc::clone(store))).await.1
}

fn http() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn history(body: &Value) -> &[Value] {
    list(body.get("input").unwrap_or(&body["messages"]))
}

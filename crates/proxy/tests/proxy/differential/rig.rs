//! The servers that all seeds share: one provider, and several proxies on one store.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use foldback_provider::llm::TokenCounter;
use foldback_proxy::axum::http::StatusCode;
use foldback_proxy::axum::response::{IntoResponse, Response};
use foldback_proxy::axum::serve::ListenerExt;
use foldback_proxy::axum::{self, Json, Router};
use foldback_proxy::{Policy, Proxy};
use foldback_store::MemoryStore;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::world::World;
use crate::speech::events;

/// Long enough for any machine: it only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(120);

struct FourBytes;

impl TokenCounter for FourBytes {
    fn name(&self) -> &str {
        "four bytes"
    }

    fn count(&self, text: &str) -> usize {
        text.len().div_ceil(4)
    }
}

pub(super) struct Instance {
    proxy: Proxy,
    url: String,
}

impl Instance {
    pub(super) fn problems(&self) -> u64 {
        self.proxy.totals().problems.values().sum()
    }
}

pub(super) struct Rig {
    world: Arc<Mutex<World>>,
    /// The proxies of each budget. One that has not seen a conversation is as good as a restarted one.
    pub(super) fleets: Vec<Vec<Instance>>,
    http: reqwest::Client,
    is_verbose: bool,
}

impl Rig {
    pub(super) async fn start(is_verbose: bool) -> Self {
        let world = Arc::new(Mutex::new(World::new(0)));
        let shared = Arc::clone(&world);
        let handle =
            async move |raw: String| respond(&mut shared.lock().unwrap(), &raw, is_verbose);
        let provider = serve(Router::new().fallback(handle)).await;
        let (store, mut fleets) = (Arc::new(MemoryStore::new()), Vec::new());
        for budget in [1_700, 2_400] {
            let mut fleet = Vec::new();
            for _ in 0..3 {
                let policy = Policy::history_budget(budget).with_counter(FourBytes);
                let builder = Proxy::builder(policy).base_url(&provider).store(Arc::clone(&store));
                let proxy = builder.build().unwrap();
                fleet.push(Instance { url: serve(proxy.router()).await, proxy });
            }
            fleets.push(fleet);
        }
        Self { world, fleets, http: crate::http(), is_verbose }
    }

    pub(super) fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }

    /// The body of a successful response.
    pub(super) async fn post(
        &self,
        to: &Instance,
        key: &str,
        bytes: String,
    ) -> Result<String, String> {
        if self.is_verbose {
            println!("client: {bytes}");
        }
        let url = format!("{}{}", to.url, self.world().mix.protocol.path());
        let request = self.http.post(url).bearer_auth(key).timeout(PATIENCE).body(bytes);
        let response = request.send().await.map_err(|error| error.to_string())?;
        let status = response.status();
        let raw = response.text().await.map_err(|error| error.to_string())?;
        if self.is_verbose {
            println!("reply: {raw:?}");
        }
        ensure!(status.is_success(), "the client got {status}: {raw}");
        Ok(raw)
    }
}

fn respond(world: &mut World, raw: &str, is_verbose: bool) -> Response {
    let body: Value = serde_json::from_str(raw).unwrap();
    let is_stream = body["stream"] == true;
    let outcome = world.receive(raw, body);
    if is_verbose {
        println!("proxy: {raw}\nprovider: {:?}", outcome.as_ref().map(Value::to_string));
    }
    match outcome {
        Ok(whole) if is_stream => {
            let stream = events(world.mix.protocol, &whole).concat();
            ([("content-type", "text/event-stream")], stream).into_response()
        }
        Ok(whole) => Json(whole).into_response(),
        Err(refusal) => {
            let error =
                json!({"error": {"type": "invalid_request_error", "message": refusal.message}});
            (StatusCode::BAD_REQUEST, Json(error)).into_response()
        }
    }
}

/// Sends each piece of a stream at once. Otherwise most replies would wait 40 ms for an ACK.
async fn serve(router: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    let listener = listener.tap_io(|stream| stream.set_nodelay(true).unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

//! An observing proxy changes no byte, refuses nothing that it cannot read, and stores only the ledger.

use std::convert::Infallible;
use std::io::Write;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use foldback_provider::Protocol;
use foldback_proxy::axum::Router;
use foldback_proxy::axum::body::{Body, Bytes};
use foldback_proxy::axum::extract::Request;
use foldback_proxy::axum::http::{HeaderMap, StatusCode};
use foldback_proxy::{LedgerEntry, ProxyBuilder, StateStore};
use foldback_store::StoreError;
use futures_util::{StreamExt, stream};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use serde_json::json;
use tokio::sync::mpsc;

use crate::agent::{Agent, agents};
use crate::provider::{Answer, Provider};
use crate::service::metrics;
use crate::speech::Say;
use crate::{builder, http, serve, start};

const REPLY: &str = r#"{ "usage": {"prompt_tokens": 7} }"#;

/// A store that may be neither read nor written, but for its ledger.
struct LedgerOnly;

#[async_trait::async_trait]
impl StateStore for LedgerOnly {
    async fn get(&self, _: &[&[u8]], _: Duration) -> Result<Vec<Option<Vec<u8>>>, StoreError> {
        panic!("the store was read")
    }

    async fn put(&self, _: &[u8], _: &[u8], _: Duration) -> Result<(), StoreError> {
        panic!("the store was written")
    }
}

/// An observing proxy, and the entries of its ledger as they are made.
fn observer(base_url: &str) -> (ProxyBuilder, mpsc::UnboundedReceiver<LedgerEntry>) {
    let (sender, entries) = mpsc::unbounded_channel();
    let proxy = builder(base_url).observe(true).store(LedgerOnly);
    (proxy.on_usage(move |entry| drop(sender.send(entry.clone()))), entries)
}

fn page(number: usize) -> String {
    (0..120).map(|line| format!("Page {number}, line {line}.\n")).collect()
}

fn compressed(encoding: &str, text: &str) -> Vec<u8> {
    match encoding {
        "gzip" => {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(text.as_bytes()).unwrap();
            encoder.finish().unwrap()
        }
        "deflate" => {
            let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(text.as_bytes()).unwrap();
            encoder.finish().unwrap()
        }
        "zstd" => compress_to_vec(text.as_bytes(), CompressionLevel::Fastest),
        // One block that is stored as it is, and then an empty last one (RFC 7932, section 9.2).
        "br" => {
            let header = ((text.len() as u32 - 1) << 4 | 1 << 20).to_le_bytes();
            [&header[..3], text.as_bytes(), &[3]].concat()
        }
        _ => text.into(),
    }
}

#[tokio::test]
async fn a_long_run_goes_as_it_came_and_the_ledger_has_the_folds_that_folding_makes() {
    for agent in agents() {
        let reads = |_: &_| Say::default().call("read", json!({})).into();
        let provider = Provider::start(agent.protocol, reads).await;
        let (observing, mut entries) = observer(&provider.url);
        let (proxy, url) = start(observing).await;
        let (mut observed, mut forecasts) = (agent.clone(), Vec::new());
        for number in 0..16 {
            let sent = observed.body().to_string();
            observed.step(&url, &page(number)).await;
            assert_eq!(provider.log().raw[number], sent);
            let entry = entries.recv().await.unwrap();
            assert_eq!(entry.usage.input_tokens, sent.len() as u64 / 4);
            assert!(entry.sent_tokens == entry.unfolded_tokens && !entry.is_fold);
            forecasts.push(entry.observed.unwrap());
        }
        let totals = proxy.totals();
        assert_eq!((totals.requests, totals.folds, totals.problems.len()), (16, 0, 0));
        assert!(totals.forecast_folds > 2 && forecasts.iter().any(|forecast| forecast.is_reminded));
        let counted = format!("\nfoldback_forecast_folds_total {}\n", totals.forecast_folds);
        assert!(metrics(&url).await.contains(&counted));

        let provider = Provider::start(agent.protocol, reads).await;
        let (folding, mut entries) = observer(&provider.url);
        let (_, url) =
            start(folding.observe(false).store(foldback_store::MemoryStore::new())).await;
        let mut folded = agent.clone();
        for (number, forecast) in forecasts.into_iter().enumerate() {
            folded.step(&url, &page(number)).await;
            let entry = entries.recv().await.unwrap();
            assert_eq!((forecast.is_fold, entry.observed), (entry.is_fold, None));
            // The provider's signatures and ids differ between the two runs.
            assert!(
                forecast.folded_tokens.abs_diff(entry.sent_tokens) < 30,
                "{forecast:?} {entry:?}"
            );
        }
    }
}

#[tokio::test]
async fn a_last_message_that_the_client_never_stores_causes_no_more_folds() {
    let mut folds = Vec::new();
    for adds_a_message in [false, true] {
        let reads = |_: &_| Say::default().call("read", json!({})).into();
        let provider = Provider::start(Protocol::OpenAiChat, reads).await;
        let (observing, mut entries) = observer(&provider.url);
        let (proxy, url) = start(observing).await;
        let mut agent = Agent::new(Protocol::OpenAiChat, false);
        for number in 0..16 {
            let place = agent.items.len();
            if adds_a_message {
                agent.say(&format!("It is step {number}."));
            }
            agent.step(&url, &page(number)).await;
            if adds_a_message {
                agent.items.remove(place);
            }
            entries.recv().await.unwrap();
        }
        folds.push(proxy.totals().forecast_folds);
    }
    assert!(folds[0] > 2 && folds[1] <= folds[0] + 2, "{folds:?}");
}

#[tokio::test]
async fn compressed_bodies_pass_both_ways_as_they_are_and_are_read() {
    let seen = Arc::<Mutex<Vec<(HeaderMap, Bytes)>>>::default();
    let kept = Arc::clone(&seen);
    let answer = move |headers: HeaderMap, body: Bytes| async move {
        let encoding = headers["accept-encoding"].to_str().unwrap().to_owned();
        kept.lock().unwrap().push((headers, body));
        ([("content-encoding", encoding.clone())], compressed(&encoding, REPLY))
    };
    let (observing, mut entries) = observer(&serve(Router::new().fallback(answer)).await);
    let (_, url) = start(observing).await;
    for encoding in ["identity", "gzip", "deflate", "zstd", "br"] {
        let body =
            compressed(encoding, &format!("{:#}", Agent::new(Protocol::OpenAiChat, false).body()));
        let request = http().post(format!("{url}/chat/completions")).body(body.clone());
        let request =
            request.header("content-encoding", encoding).header("accept-encoding", encoding);
        let response = request.send().await.unwrap();
        assert_eq!(response.headers()["content-encoding"], encoding);
        assert_eq!(response.bytes().await.unwrap(), compressed(encoding, REPLY));

        let (headers, got) = seen.lock().unwrap().pop().unwrap();
        assert_eq!((&headers["content-length"], got), (&body.len().into(), body.into()));
        assert_eq!(headers["content-encoding"], encoding);
        let entry = entries.recv().await.unwrap();
        assert_eq!((entry.usage.input_tokens, entry.model.as_str()), (7, "claude-opus-5-5"));
        assert!(entry.observed.unwrap().folded_tokens > 0, "{encoding}");
    }
}

#[tokio::test]
async fn what_cannot_be_forecast_still_goes_and_is_paid_for() {
    let answer = async |body: Bytes| ([("x-length", body.len())], REPLY);
    let (observing, mut entries) = observer(&serve(Router::new().fallback(answer)).await);
    let (proxy, url) = start(observing.max_request_bytes(1_000)).await;
    let held = json!({"input": [], "previous_response_id": "resp_1"}).to_string();
    for (encoding, body, reason) in [
        ("identity", "x".repeat(5_000), "--max-request-bytes"),
        ("identity", "{not JSON".into(), "not a request that can be read"),
        ("identity", String::new(), "not a request that can be read"),
        ("lzma", "{}".into(), "compression"),
        ("identity", held, "previous_response_id"),
    ] {
        let request = http().post(format!("{url}/responses")).header("content-encoding", encoding);
        let response = request.body(body.clone()).send().await.unwrap();
        assert_eq!(response.headers()["x-length"], body.len().to_string());
        assert_eq!(response.text().await.unwrap(), REPLY);
        let entry = entries.recv().await.unwrap();
        assert_eq!((entry.usage.input_tokens, entry.observed), (7, Some(Default::default())));
        let problems = proxy.totals().problems;
        assert!(problems.keys().any(|problem| problem.contains(reason)), "{problems:?}");
    }
}

#[tokio::test]
async fn a_refusal_is_not_mended_and_the_retry_has_the_fold() {
    let too_long = json!({"code": "context_length_exceeded", "message": "maximum context length"});
    let script = [Answer::Refuse(StatusCode::BAD_REQUEST, too_long), Say::text("Yes.").into()];
    let provider = Provider::saying(Protocol::OpenAiChat, script).await;
    let (observing, mut entries) = observer(&provider.url);
    let (_, url) = start(observing).await;
    let mut agent = Agent::new(Protocol::OpenAiChat, false);
    for number in 0..8 {
        agent.items.push(json!({"role": "assistant", "content": page(number)}));
        agent.say("Go on.");
    }
    assert_eq!(agent.post(&url).await.status(), 400);
    assert_eq!(provider.log().raw.len(), 1);
    agent.step(&url, "").await;
    assert!(entries.recv().await.unwrap().observed.unwrap().is_fold);
}

#[tokio::test]
async fn neither_body_is_held_until_its_end_and_a_client_that_leaves_is_counted() {
    const OPENING: &str = "data: {\"usage\": {\"prompt_tokens\": 7}}\n\n";
    let endless =
        |start: &'static str| stream::iter([Ok::<_, Infallible>(start)]).chain(stream::pending());
    let answer = move |request: Request| async move {
        let mut body = request.into_body().into_data_stream();
        assert_eq!(body.next().await.unwrap().unwrap(), "{");
        tokio::spawn(body.count());
        Body::from_stream(endless(OPENING))
    };
    let (observing, mut entries) = observer(&serve(Router::new().fallback(answer)).await);
    let (_, url) = start(observing).await;
    let mut connection =
        tokio::net::TcpStream::connect(url.split('/').nth(2).unwrap()).await.unwrap();
    let head = "POST /v1/messages HTTP/1.1\r\nhost: localhost\r\ncontent-length: 2\r\n\r\n{";
    tokio::io::AsyncWriteExt::write_all(&mut connection, head.as_bytes()).await.unwrap();
    let mut got = Vec::new();
    while !String::from_utf8_lossy(&got).contains(OPENING) {
        assert!(tokio::io::AsyncReadExt::read_buf(&mut connection, &mut got).await.unwrap() > 0);
    }
    drop(connection);
    assert_eq!(entries.recv().await.unwrap().usage.input_tokens, 7);
}

//! What passes through as it came, and what is refused.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use foldback_proxy::axum::body::{Bytes, to_bytes};
use foldback_proxy::axum::extract::Request;
use foldback_proxy::axum::http::StatusCode;
use foldback_proxy::axum::{self, Json, Router};
use foldback_proxy::{Policy, Proxy, ProxyError};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::{builder, http, serve, start};

const WITH_TOOLS: &str =
    r#"{"messages": [{"role": "user", "content": "Hi"}], "tools": [{"name": "read"}]}"#;

/// A provider that answers every request with a description of it, under a status that no other request would cure.
pub(crate) async fn mirror() -> String {
    let describe = async |request: Request| {
        let (head, body) = request.into_parts();
        let body: Bytes = to_bytes(body, usize::MAX).await.unwrap();
        let headers: serde_json::Map<_, _> = head
            .headers
            .iter()
            .map(|(name, value)| (name.to_string(), value.to_str().unwrap().into()))
            .collect();
        let seen = json!({"line": format!("{} {}", head.method, head.uri), "headers": headers, "body": String::from_utf8_lossy(&body)});
        (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "3")], Json(seen))
    };
    serve(Router::new().fallback(describe)).await
}

pub(crate) async fn seen(request: reqwest::RequestBuilder) -> Value {
    let response = request.send().await.unwrap();
    assert_eq!(
        (response.status(), &response.headers()["retry-after"]),
        (StatusCode::TOO_MANY_REQUESTS, &3.into())
    );
    serde_json::from_slice(&response.bytes().await.unwrap()).unwrap()
}

async fn refusal(request: reqwest::RequestBuilder) -> (u16, String) {
    let response = request.send().await.unwrap();
    let status = response.status().as_u16();
    let body: Value = serde_json::from_slice(&response.bytes().await.unwrap()).unwrap();
    (status, body["error"]["message"].as_str().unwrap().to_owned())
}

/// Sends `head` exactly as it is, which an HTTP client would not. Returns the status line.
async fn status_for(url: &str, head: &str) -> String {
    let mut connection = TcpStream::connect(url.split('/').nth(2).unwrap()).await.unwrap();
    connection.write_all(head.as_bytes()).await.unwrap();
    let mut line = [0; 12];
    connection.read_exact(&mut line).await.unwrap();
    String::from_utf8(line.into()).unwrap()
}

#[tokio::test]
async fn routes_queries_headers_and_errors_pass_through() {
    let (_, url) = start(builder(&format!("{}/beta/?version=2", mirror().await))).await;
    let listed = seen(http().get(format!("{url}/models?limit=1")).bearer_auth("sk-1")).await;
    assert_eq!(listed["line"], "GET /v1/beta/models?version=2&limit=1");
    assert_eq!(
        (&listed["headers"]["authorization"], listed["headers"].get("transfer-encoding")),
        (&json!("Bearer sk-1"), None)
    );
    assert_eq!(seen(http().put(format!("{url}/files/7")).body("data")).await["body"], "data");

    let folded = http()
        .post(format!("{url}/messages?beta=true"))
        .header("anthropic-beta", "new")
        .header("x-api-key", "sk-2");
    let folded = seen(folded.body(WITH_TOOLS)).await;
    assert_eq!(folded["line"], "POST /v1/beta/messages?version=2&beta=true");
    assert_eq!(
        [&folded["headers"]["anthropic-beta"], &folded["headers"]["x-api-key"]],
        ["new", "sk-2"]
    );
}

#[tokio::test]
async fn what_is_not_folded_goes_byte_for_byte_and_is_reported_with_its_reason() {
    let hi = r#"[ {"role" : "user", "content": "Hi", "x": 1.0} ]"#;
    let cases = [
        ("chat/completions", format!(r#"{{"messages": {hi}}} "#), None),
        (
            "chat/completions",
            format!(r#"{{"messages": {hi}, "n": 3, "tools": [{{}}]}}"#),
            Some("`n`"),
        ),
        ("responses", format!(r#"{{"input": {hi}, "conversation": "c"}}"#), Some("`conversation`")),
        (
            "messages",
            format!(r#"{{"messages": {hi}, "tools": [{{"name": "keep_notes"}}]}}"#),
            Some("`keep_notes`"),
        ),
        ("messages", "{\"messages\": [".to_owned(), Some("not a JSON object")),
        ("messages", "[".repeat(100_000), Some("not a JSON object")),
        ("messages", String::new(), Some("not a JSON object")),
    ];
    let provider = mirror().await;
    for (path, body, reason) in cases {
        let (proxy, url) = start(builder(&provider)).await;
        assert_eq!(
            seen(http().post(format!("{url}/{path}")).body(body.clone())).await["body"],
            body
        );
        let problems: Vec<_> = proxy.totals().problems.into_keys().collect();
        // A request that merely fits is no problem, so what is reported is the mirror's status.
        let reason = reason.unwrap_or("the provider answered 429");
        assert!(matches!(&problems[..], [problem] if problem.contains(reason)), "{problems:?}");
    }
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[tokio::test]
async fn a_compressed_request_is_folded() {
    let (_, url) = start(builder(&mirror().await)).await;
    let zstd = compress_to_vec(WITH_TOOLS.as_bytes(), CompressionLevel::Fastest);
    for (encoding, body) in
        [("gzip", gzip(WITH_TOOLS.as_bytes())), ("zstd", zstd), ("br", b"unread".into())]
    {
        let seen = seen(
            http().post(format!("{url}/messages")).header("content-encoding", encoding).body(body),
        )
        .await;
        let is_folded = seen["body"].as_str().unwrap().contains("search_trace");
        assert_eq!(
            (is_folded, seen["headers"].get("content-encoding").is_none()),
            (encoding != "br", encoding != "br")
        );
    }
}

#[tokio::test]
async fn a_request_over_the_limit_is_refused_before_it_is_read_or_as_it_swells() {
    let (_, url) = start(builder(&mirror().await).max_request_bytes(10_000)).await;
    let announced =
        "POST /v1/messages HTTP/1.1\r\nhost: localhost\r\ncontent-length: 99999999999\r\n\r\n";
    assert_eq!(status_for(&url, announced).await, "HTTP/1.1 413");
    let sent_whole = announced.replace("99999999999", "20000000") + &" ".repeat(20_000_000);
    assert_eq!(status_for(&url, &sent_whole).await, "HTTP/1.1 413");
    let swelling = http()
        .post(format!("{url}/messages"))
        .header("content-encoding", "gzip")
        .body(gzip(&[b' '; 100_000]));
    let (status, message) = refusal(swelling).await;
    assert!(status == 413 && message.contains("10000 bytes"), "{message}");
}

#[tokio::test]
async fn a_foreign_host_an_origin_and_a_websocket_are_refused() {
    let (_, url) = start(builder(&mirror().await).allow_host("gateway.test")).await;
    let with = |name: &str, value: &str| http().get(format!("{url}/models")).header(name, value);
    assert_eq!(refusal(with("host", "localhost.other.test")).await.0, 403);
    assert_eq!(refusal(with("origin", "https://page.test")).await.0, 403);
    assert_eq!(refusal(with("upgrade", "websocket").header("connection", "upgrade")).await.0, 426);
    for host in ["LOCALHOST:1", "[::1]:8787", "gateway.test"] {
        assert!(
            seen(with("host", host)).await["headers"]["host"]
                .as_str()
                .unwrap()
                .starts_with("127.0.0.1")
        );
    }
    assert_eq!(
        status_for(&url, "GET /v1/%2e%2e/admin HTTP/1.1\r\nhost: localhost\r\n\r\n").await,
        "HTTP/1.1 400"
    );
}

#[tokio::test]
async fn a_base_url_that_leads_back_to_the_proxy_is_an_error_and_not_a_loop() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, builder(&url).build().unwrap().router()).into_future());
    assert_eq!(refusal(http().get(format!("{url}/models"))).await.0, 508);
}

#[tokio::test]
async fn it_can_be_mounted_under_a_path_of_a_gateway() {
    let proxy = builder(&mirror().await).build().unwrap();
    let url =
        serve(Router::new().nest_service("/llm", proxy.router())).await.replace("/v1", "/llm/v1");
    let seen = seen(http().post(format!("{url}/messages")).body(WITH_TOOLS)).await;
    assert!(
        seen["line"] == "POST /v1/messages"
            && seen["body"].as_str().unwrap().contains("search_trace")
    );
}

#[test]
fn settings_that_cannot_work_are_refused() {
    assert_eq!(Proxy::builder(Policy::default()).build().unwrap_err(), ProxyError::NoBudget);
    assert_eq!(builder("api.example.test/v1").build().unwrap_err(), ProxyError::BaseUrl);
}

#[tokio::test]
async fn a_history_is_folded_under_a_path_that_names_the_model() {
    let (_, url) = start(builder(&mirror().await)).await;
    let path = "/openai/deployments/mine/chat/completions";
    let seen = seen(http().post(url.replace("/v1", path)).body(WITH_TOOLS)).await;
    assert_eq!(seen["line"], format!("POST {path}"));
    assert!(seen["body"].as_str().unwrap().contains("search_trace"));
}

//! Health, metrics, and the hosts that may call each.

use foldback_provider::Protocol;
use foldback_proxy::ProxyError;
use foldback_proxy::axum::Router;
use serde_json::json;

use crate::agent::Agent;
use crate::forwarding::mirror;
use crate::provider::Provider;
use crate::speech::{OUTPUT_TOKENS, Say};
use crate::{builder, http, serve, start};

/// `url` ends in `/v1`, and `path` goes beside that.
fn get(url: &str, path: &str) -> reqwest::RequestBuilder {
    http().get(format!("{}{path}", url.trim_end_matches("/v1")))
}

pub(crate) async fn metrics(url: &str) -> String {
    get(url, "/metrics").send().await.unwrap().text().await.unwrap()
}

#[tokio::test]
async fn a_probe_may_name_any_host_and_a_scrape_any_address() {
    let (_, url) = start(builder(&mirror().await).allow_host("proxy.test")).await;
    // The provider answers 429.
    for (host, expected) in [
        ("proxy.test", [200, 200, 429]),
        ("10.1.2.3:8787", [200, 200, 403]),
        ("[fd00::3]:8787", [200, 200, 403]),
        ("page.test", [200, 403, 403]),
    ] {
        for (path, expected) in ["/healthz", "/metrics", "/v1/models"].into_iter().zip(expected) {
            let response = get(&url, path).header("host", host).send().await.unwrap();
            assert_eq!(response.status(), expected, "{host}{path}");
        }
    }
    let from_page = get(&url, "/metrics").header("origin", "https://page.test");
    assert_eq!(from_page.send().await.unwrap().status(), 403);
}

#[tokio::test]
async fn an_allowed_host_is_one_name_or_address_with_or_without_a_port() {
    let provider = mirror().await;
    for (allowed, sent) in [("Proxy.test:443", "proxy.test"), ("fd00:0::3", "[fd00::3]:1")] {
        let (_, url) = start(builder(&provider).allow_host(allowed)).await;
        assert_eq!(
            get(&url, "/v1/models").header("host", sent).send().await.unwrap().status(),
            429
        );
    }
    for host in ["", "*", "*.test", "https://proxy.test", "10.0.0.0/8", "a.test,b.test"] {
        let error = builder(&provider).allow_host(host).build().unwrap_err();
        assert_eq!(error, ProxyError::Host(host.into()));
    }
}

#[tokio::test]
async fn a_gateway_has_metrics_that_count_what_happened_and_quote_nothing() {
    let script =
        [Say::default().call("search_trace", json!({"query": "book"})), Say::text("Done.")];
    let provider = Provider::saying(Protocol::Anthropic, script).await;
    let proxy = builder(&provider.url).build().unwrap();
    let url = serve(Router::new().nest_service("/llm", proxy.router())).await;
    let url = url.replace("/v1", "/llm/v1");
    Agent::new(Protocol::Anthropic, true).step(&url, "").await;
    get(&url, "/v1/models").header("host", "page.test").send().await.unwrap();
    assert_eq!(get(&url, "/healthz").send().await.unwrap().text().await.unwrap(), "ok\n");

    let text = metrics(&url).await;
    let output =
        format!(r#"tokens_total{{model="claude-opus-5-5",kind="output"}} {}"#, 2 * OUTPUT_TOKENS);
    for line in [
        r#"requests_total{protocol="anthropic",status="200"} 1"#,
        r#"requests_total{protocol="other",status="403"} 1"#,
        r#"response_wait_seconds_count{protocol="anthropic"} 1"#,
        r#"problems_total{kind="failed"} 1"#,
        r#"problems_total{kind="store"} 0"#,
        "recalls_total 1",
        "requests_in_flight 0",
        &output,
    ] {
        assert!(text.contains(&format!("\nfoldback_{line}\n")), "{line} is not in:\n{text}");
    }
    assert!(!["sk-", "book", "Done", "page.test"].iter().any(|private| text.contains(private)));
}

#[tokio::test]
async fn no_client_can_add_labels_without_end() {
    let reply = async || json!({"usage": {"prompt_tokens": 1}}).to_string();
    let (_, url) = start(builder(&serve(Router::new().fallback(reply)).await)).await;
    for number in 0..70 {
        let mut agent = Agent::new(Protocol::OpenAiChat, false);
        agent.fields = json!({"model": format!("m\"\n{number}")});
        agent.post(&url).await.bytes().await.unwrap();
    }
    let text = metrics(&url).await;
    assert_eq!(text.matches(r#"kind="input""#).count(), 65);
    assert!(text.contains(r#"{model="m\"\n0",kind="input"} 1"#), "{text}");
    assert!(text.contains(r#"{model="other",kind="input"} 6"#));
}

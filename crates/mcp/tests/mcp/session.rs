use std::time::Duration;

use foldback_mcp::drive::CallScope;
use foldback_mcp::drive::schema::ToolCall;
use foldback_mcp::{McpConfig, McpErrorKind};
use serde_json::json;
use tokio::net::TcpSocket;

use crate::mock::{Mock, Revision, listed};
use crate::{call, drive_of, eventually};

#[tokio::test]
async fn the_server_gets_the_headers_and_the_arguments_and_no_context() {
    let mock = Mock::with_tools(vec![listed("t")]).await;
    let server = mock.config().header("Authorization", "Bearer k").connect().await.unwrap();
    assert_eq!(server.instructions().as_deref(), Some("Search first."));

    let arguments = json!({"result": {"content": []}, "neural": "the server's own"});
    let scope = CallScope::default().intermediate(|| panic!("no snapshot")).call_key("call_key");
    drive_of([&server])
        .dispatch(&ToolCall::new("call_id", "docs__t", arguments.to_string()), scope)
        .await;
    let (headers, params) = mock.received("tools/call").remove(0);
    assert_eq!(headers["authorization"], "Bearer k");
    assert_eq!(params["arguments"], arguments);
    assert!(!params.to_string().contains("call_"), "{params}");
}

#[tokio::test]
async fn a_server_that_has_dropped_initialize_works() {
    let mock = Mock::start(Revision::WithoutInitialize, |_| json!({"tools": [listed("t")]})).await;
    let result = json!({"content": [{"type": "text", "text": "modern"}]});
    assert_eq!(
        call(&mock.connect().await, "docs__t", json!({"result": result})).await.text(),
        "modern"
    );
}

#[tokio::test]
async fn a_server_that_hangs_gives_an_error_result_and_is_told_to_stop() {
    let mock = Mock::with_tools(vec![listed("t")]).await;
    let server = mock.config().timeout(Duration::from_millis(500)).connect().await.unwrap();
    assert!(call(&server, "docs__t", json!({})).await.text().contains("timed out after 500ms"));
    eventually(|| mock.received("notifications/cancelled").len() == 1).await;
}

#[tokio::test]
async fn a_server_that_refuses_or_has_gone_gives_an_error_result() {
    let mock = Mock::with_tools(vec![listed("t")]).await;
    let server = mock.config().header("X-Key", "s3cret-value").connect().await.unwrap();
    let refused = call(&server, "docs__t", json!({"refuse": "bad key s3cret-value"})).await;
    assert_eq!(refused.text(), "Error: the MCP server said: bad key [hidden] (code -32601)");

    mock.stop().await;
    let gone = call(&server, "docs__t", json!({})).await;
    assert!(gone.is_error() && gone.text().contains("gave no reply"), "{gone:?}");
}

#[tokio::test]
async fn a_bad_address_is_an_error_that_hides_its_secrets() {
    let mock = Mock::with_tools(vec![]).await;
    let url = format!("{}/absent?key=s3cret-value", mock.url);
    let missing = McpConfig::http(&url).connect().await.unwrap_err();
    assert!(missing.to_string().contains("404"), "{missing}");
    let bad_header = mock.config().header("X-Key", "s3cret\nvalue").connect().await.unwrap_err();
    // A listener that was closed may live on for a moment in a process that another test is starting.
    let not_listening = TcpSocket::new_v4().unwrap();
    not_listening.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}/mcp?key=s3cret-value", not_listening.local_addr().unwrap());
    let refused = McpConfig::http(&url).connect().await.unwrap_err();
    assert!(refused.to_string().contains("refused"), "{refused}");
    let not_a_url = McpConfig::http("s3cret").connect().await.unwrap_err();

    let errors = [missing, bad_header, refused, not_a_url];
    assert!(errors.iter().all(|error| !format!("{error} {error:?}").contains("s3cret")));
    let (connect, config) = (McpErrorKind::Connect, McpErrorKind::Config);
    assert_eq!(errors.map(|error| error.kind()), [connect, config, connect, config]);
}

/// Runs another test in a process of its own, since a proxy is set for a whole process.
#[tokio::test(flavor = "multi_thread")]
async fn a_local_server_is_not_reached_through_a_proxy() {
    let proxy = Mock::with_tools(vec![]).await;
    let ran = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "results::is_error_is_kept"])
        .env_clear()
        .env("HTTP_PROXY", proxy.url.trim_end_matches("/mcp"))
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&ran.stdout).contains("ok. 1 passed"), "{ran:?}");
    assert_eq!(proxy.received("initialize"), []);
}

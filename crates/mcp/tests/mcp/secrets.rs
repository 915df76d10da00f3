//! What servers are given of our credentials, and what is stored of theirs.

use foldback_mcp::{McpConfig, McpErrorKind, McpServer};
use serde_json::json;

use crate::broken_replies::{SCRIPT, replying_with};
use crate::call;
use crate::mock::{Mock, listed};

const INNER: &str = "FOLDBACK_TEST_INNER";

/// Runs itself again in a process of its own, since an environment is a whole process's.
#[tokio::test]
async fn no_credential_that_we_read_reaches_a_server_unasked() {
    if std::env::var_os(INNER).is_none() {
        let url = "http://clerk:pear-secret@127.0.0.1:9/v1";
        let ran = std::process::Command::new(std::env::current_exe().unwrap())
            .args(["--exact", "secrets::no_credential_that_we_read_reaches_a_server_unasked"])
            .envs(["ANTHROPIC_BASE_URL", "https_proxy", "FOLDBACK_STORE"].map(|name| (name, url)))
            .envs(["FOLDBACK_SERVE_STORE", "FOLDBACK_SERVE_BASE_URL"].map(|name| (name, url)))
            .envs([("PGPASSWORD", "pear-secret"), ("OTEL_EXPORTER_OTLP_HEADERS", "k=pear-secret")])
            .envs([("OPENAI_BASE_URL", "http://pear.invalid/v1"), ("ORCHARD", "pears")])
            .envs([("TRACKER_TOKEN", "pear-token"), (INNER, "yes")])
            .output()
            .unwrap();
        return assert!(String::from_utf8_lossy(&ran.stdout).contains("ok. 1 passed"), "{ran:?}");
    }
    let names = r#"reply "{\"structuredContent\":\"$(env | grep -v grep | grep pear | cut -d= -f1 | sort | xargs)\"}""#;
    let entry = |given: &str| json!({"command": "/bin/sh", "args": ["-c", SCRIPT], "env": {"REPLY_WITH": names, "GIVEN": given}});
    let file = json!({"mcpServers": {"a": entry("${TRACKER_TOKEN} ${ORCHARD}"), "b": entry("")}});
    let configs = McpConfig::from_json(&file.to_string()).unwrap();
    let servers = McpServer::connect_all(configs).await.unwrap();
    let seen = async |index: usize, tool| call(&servers[index], tool, json!({})).await;
    assert_eq!(seen(0, "a__t").await.text(), r#""GIVEN OPENAI_BASE_URL ORCHARD TRACKER_TOKEN""#);
    assert_eq!(seen(1, "b__t").await.text(), r#""OPENAI_BASE_URL ORCHARD""#);
}

#[tokio::test]
async fn no_form_of_a_servers_credential_is_in_an_error_result() {
    let mock = Mock::with_tools(vec![listed("t")]).await;
    let url = format!("{}?key=query%2Fsecret", mock.url.replace("//", "//clerk:pear%2Fsecret@"));
    let server = McpConfig::http(url).connect().await.unwrap();
    let sent =
        mock.received("tools/list").remove(0).0["authorization"].to_str().unwrap().to_owned();
    let quoted = format!("{sent} pear/secret pear%2Fsecret query/secret");
    let failed = json!({"isError": true, "content": [{"type": "text", "text": quoted}]});
    for arguments in [json!({"refuse": quoted}), json!({"result": failed})] {
        let text = call(&server, "docs__t", arguments).await.text().replace('=', "");
        assert!(text.contains("Basic [hidden] [hidden] [hidden] [hidden]"), "{text}");
    }

    let dying = replying_with(r#"echo "bad token $API_TOKEN" >&2; exit 1"#);
    let server = dying.env("API_TOKEN", "pear-token").connect().await.unwrap();
    let result = call(&server, "docs__t", json!({})).await;
    assert!(result.text().ends_with("bad token [hidden]"), "{result:?}");
}

#[test]
fn a_mistake_in_a_servers_file_is_named_and_no_value_is_repeated() {
    let with = |entry| json!({"mcpServers": {"notes": entry}}).to_string();
    for (file, words) in [
        ("{s3cret".to_owned(), "not valid JSON"),
        ("[]".to_owned(), "expected {\"mcpServers\""),
        (with(json!({"command": "x", "url": "s3cret"})), "server \"notes\": it has both"),
        (with(json!({"command": "x", "args": "s3cret"})), "args must be a list"),
        (with(json!({"url": "x", "headers": {"A": ["s3cret"]}})), "headers: expected a string"),
        (
            with(json!({"url": "s3cret${FOLDBACK_UNSET}"})),
            "url: the variable FOLDBACK_UNSET is not",
        ),
        (with(json!({"type": "sse", "url": "s3cret"})), "SSE transport is not supported"),
    ] {
        let error = McpConfig::from_json(&file).unwrap_err();
        assert_eq!(error.kind(), McpErrorKind::Config);
        assert!(error.to_string().contains(words), "{error}");
        assert!(!error.to_string().contains("s3cret"), "{error}");
    }
}

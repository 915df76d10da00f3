use std::process::Command;
use std::time::Duration;

use foldback_mcp::{McpConfig, McpErrorKind, McpServer};
use serde_json::json;

use crate::{call, eventually};

fn shell(script: &str) -> McpConfig {
    McpConfig::stdio("/bin/sh").args(["-c", script, "sh"])
}

fn config() -> McpConfig {
    shell(include_str!("server.sh"))
}

/// The server's process and its child's.
async fn pids(server: &McpServer) -> Vec<String> {
    let pids: Vec<_> =
        call(server, "sh__pids", json!({})).await.text().split(' ').map(String::from).collect();
    assert_eq!(pids.iter().filter(|pid| is_running(pid)).count(), 2);
    pids
}

/// A zombie has ended: in a container there may be no init to reap an orphan.
fn is_running(pid: &str) -> bool {
    if cfg!(target_os = "linux") {
        return std::fs::read_to_string(format!("/proc/{pid}/stat"))
            .is_ok_and(|s| !s.contains(") Z"));
    }
    let state = Command::new("ps").args(["-o", "state=", "-p", pid]).output().unwrap().stdout;
    state.first().is_some_and(|state| *state != b'Z')
}

async fn assert_ended(pids: &[String]) {
    eventually(|| !pids.iter().any(|pid| is_running(pid))).await;
}

#[tokio::test]
async fn close_ends_the_server_and_its_children_however_stubborn() {
    for mode in ["polite", "stubborn"] {
        let server = config().arg(mode).connect().await.unwrap();
        let pids = pids(&server).await;
        server.close().await;
        assert!(!is_running(&pids[0]));
        assert_ended(&pids).await;
        assert!(call(&server, "sh__pids", json!({})).await.is_error());
    }
}

#[test]
fn dropping_the_last_handle_ends_them_even_after_the_runtime() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let (pids, tools) = runtime().block_on(async {
        let server = config().arg("stubborn").connect().await.unwrap();
        (pids(&server).await, server.tools())
    });
    assert!(is_running(&pids[1]));
    drop(tools);
    runtime().block_on(assert_ended(&pids));
}

#[tokio::test]
async fn a_server_that_dies_gives_an_error_result_with_its_last_words_escaped() {
    let server = config().connect().await.unwrap();
    let pids = pids(&server).await;
    let result = call(&server, "sh__die", json!({})).await;
    let ending = r"It ended with exit status: 3. Its last output was: \u{1b}[31mout of memory";
    assert!(result.is_error() && result.text().ends_with(ending), "{result:?}");
    assert_ended(&pids).await;
}

#[tokio::test]
async fn a_flood_on_standard_error_does_not_block_the_server() {
    assert_eq!(
        call(&config().connect().await.unwrap(), "sh__shout", json!({})).await.text(),
        "done"
    );
}

#[tokio::test]
async fn the_environment_and_the_directory_can_be_set() {
    let directory = tempfile::tempdir().unwrap();
    let directory = directory.path().canonicalize().unwrap();
    let config = config().cwd(&directory).env("GREETING", "hello");
    for (config, inherited) in [
        (config.clone(), "foldback-mcp"),
        (config.clone().env_remove("CARGO_PKG_NAME").env_remove("GREETING"), "unset"),
        (config.env_clear(), "unset"),
    ] {
        let result = call(&config.connect().await.unwrap(), "sh__where", json!({})).await;
        assert_eq!(result.text(), format!("{} hello {inherited}", directory.display()));
    }
}

#[tokio::test]
async fn a_program_that_is_missing_fails_or_stays_silent_is_an_error() {
    let missing = McpConfig::stdio("no-such-mcp-server").connect().await.unwrap_err();
    assert_eq!(missing.kind(), McpErrorKind::Spawn);
    assert!(missing.to_string().starts_with("MCP server no-such-mcp-server: could not be started"));

    let failed = shell("echo 'usage: DIR' >&2; exit 2").connect().await.unwrap_err();
    assert!(
        failed.to_string().ends_with("exit status: 2. Its last output was: usage: DIR"),
        "{failed}"
    );

    let silent = shell("sleep 600").connect_timeout(Duration::from_millis(50)).connect().await;
    let error = silent.unwrap_err();
    assert_eq!(error.kind(), McpErrorKind::Timeout);
    let message = error.over_limit().unwrap().naming("--wait");
    assert!(message.contains("within 50ms; raise --wait"), "{message}");
}

#[tokio::test]
async fn a_result_over_the_limit_says_how_to_raise_it_and_the_session_goes_on() {
    let server = config().max_result_bytes(1000).connect().await.unwrap();
    let result = call(&server, "sh__huge", json!({})).await;
    assert!(result.is_error() && result.text().contains("max_result_bytes"), "{result:?}");
    assert_eq!(result.data().unwrap()["limit"], "result_bytes");
    assert_eq!(call(&server, "sh__shout", json!({})).await.text(), "done");
}

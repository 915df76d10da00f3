//! What is said at each limit. The libraries name their own setters, and the binary its flags.

use std::net::TcpListener;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::json;

use crate::model::{Model, Reply};
use crate::recording::turns;
use crate::terminal::Terminal;
use crate::user::{NOTES, User, assert_has};

#[test]
fn each_limit_names_the_flag_that_raises_it() {
    let model = Model::new(|request| match request.texts_of("user")[0] {
        "wait" => {
            Reply::Raw((StatusCode::TOO_MANY_REQUESTS, [("retry-after", "121")]).into_response())
        }
        "hang" => Reply::Never,
        _ => Reply::Call(vec![("look", json!({}))]),
    });
    let user = User::of(&model).with("FOLDBACK_RETRIES", "0");
    for (prompt, flag, value) in [
        ("go", "--max-steps", "2"),
        ("go", "--max-run-tokens", "5"),
        ("go", "--max-reply-bytes", "20"),
        ("go", "--budget", "5"),
        ("hang", "--max-run-time", "0.1"),
        ("hang", "--idle-timeout", "0.1"),
    ] {
        assert_has(&user.run(&["run", prompt, flag, value]).failed(1), &["raise", flag]);
    }
    assert_has(&user.run(&["run", "wait", "--retries", "1"]).failed(1), &["--max-retry-after"]);
}

#[test]
fn a_model_or_an_mcp_server_that_never_greets_names_the_connect_timeout() {
    // Connecting includes the TLS handshake, which nobody here answers.
    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/v1", mute.local_addr().unwrap());
    let model = Model::echoing();
    let user = User::of(&model).with("FOLDBACK_RETRIES", "0");
    for server in [["--base-url", &url], ["--mcp", "sleep 600"]] {
        let command = [&["run", "Hi", "--connect-timeout", "0.1"], &server[..]].concat();
        assert_has(&user.run(&command).failed(1), &["raise --connect-timeout"]);
    }
}

#[test]
#[ignore = "needs tmux"]
fn a_result_or_a_whole_message_that_is_too_large_names_the_flag() {
    for (bytes, whose) in [(2000, "its result of"), (17_000_000, "the MCP server's reply")] {
        let model = Model::calling(vec![("notes__peek", json!({ "bytes": bytes }))]);
        let user = User::of(&model).with("FOLDBACK_MCP", NOTES);
        let terminal = Terminal::running(&user, "run Go --max-result-bytes 1000");
        let screen = terminal.wait_for("", "exit code 0");
        let line = screen.lines().skip_while(|line| !line.starts_with('✗')).nth(1).unwrap();
        assert_has(line, &[whose, "raise --max-result-bytes"]);
    }
}

#[test]
fn json_that_is_nested_too_deep_is_told_that_the_limit_is_fixed() {
    let deep = format!("{}{}", "[".repeat(200), "]".repeat(200));
    let reply = format!(r#"{{"choices":{deep}}}"#);
    let model = Model::new(move |_| {
        Reply::Raw(([("content-type", "application/json")], reply.clone()).into_response())
    });
    let user = User::of(&model).with("FOLDBACK_RETRIES", "0");
    user.write("deep.json", &deep);
    user.pipe(json!(turns(&[1])).to_string(), &["import", "-", "-c", "a"]).quiet();
    let native = user.run(&["export", "a", "--native"]).quiet();
    let result = r#""result":{"#;
    user.write("deep.jsonl", native.replacen(result, &format!(r#"{result}"data":{deep},"#), 1));
    for (command, code) in [
        (&["replay", "deep.json"][..], 1),
        (&["import", "deep.json", "-c", "b"], 1),
        (&["import", "deep.jsonl", "-c", "b"], 1),
        (&["run", "Hi", "--no-stream"], 1),
        (&["run", "Hi", "--mcp-config", "deep.json"], 2),
        (&["run", "Hi", "--field", &format!("a={deep}")], 2),
    ] {
        assert_has(&user.run(command).failed(code), &["128 deep", "fixed limit"]);
    }
}

#[test]
fn zero_is_refused_where_it_could_be_taken_for_no_limit() {
    let model = Model::echoing();
    let user = User::of(&model);
    for flag in [
        "--max-steps",
        "--max-run-tokens",
        "--max-run-time",
        "--max-reply-bytes",
        "--max-result-bytes",
        "--connect-timeout",
        "--idle-timeout",
        "--tool-timeout",
    ] {
        assert_has(&user.run(&["run", "Hi", flag, "0"]).failed(2), &[flag, "above 0"]);
    }
    assert_has(&user.run(&["run", "Hi", "--max-steps", "4294967296"]).failed(2), &["too large"]);
    user.run(&["run", "Hi", "--retries", "0", "--max-retry-after", "0"]).quiet();
}

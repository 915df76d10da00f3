//! `foldback serve` as a service: its address, its log and its spans.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStderr};

use axum::response::IntoResponse;
use serde_json::{Value, json};

use crate::model::{Model, Reply};
use crate::user::{BINARY, User, assert_has, signal};

const AGENT: &str =
    r#""$AGENT" run 'Private words' --model test --base-url "$OPENAI_BASE_URL" 2>&1"#;

/// A proxy that logs as JSON.
struct Server {
    process: Child,
    log: BufReader<ChildStderr>,
    port: u16,
}

impl Server {
    fn start(user: &User, model: &Model) -> Self {
        let mut process = user.spawn(&["serve", "--log-format", "json", "--base-url", &model.url]);
        let (mut log, mut line) = (BufReader::new(process.stderr.take().unwrap()), String::new());
        log.read_line(&mut line).unwrap();
        let address = line.split_once("Listening on http://127.0.0.1:").expect(&line).1;
        Self { process, log, port: address.split('.').next().unwrap().parse().unwrap() }
    }

    /// Sends one chat request, and returns the response's status.
    fn post(&self, headers: &str) -> u16 {
        let body =
            json!({"model": "test", "messages": [{"role": "user", "content": "Private words"}]});
        let (body, mut response) = (body.to_string(), String::new());
        let mut connection = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        let head = format!("{headers}\r\nconnection: close\r\ncontent-length: {}", body.len());
        write!(connection, "POST /v1/chat/completions HTTP/1.1\r\n{head}\r\n\r\n{body}").unwrap();
        connection.read_to_string(&mut response).unwrap();
        response[9..12].parse().unwrap()
    }

    /// Every line of its log after the first.
    fn stop(mut self) -> Vec<Value> {
        signal("TERM", self.process.id());
        let lines = self.log.lines().map(|line| serde_json::from_str(&line.unwrap()).unwrap());
        let lines = lines.collect();
        assert!(self.process.wait().unwrap().success());
        lines
    }
}

#[test]
fn an_address_beyond_loopback_is_refused_until_a_host_is_allowed() {
    let refusal = |user: User, flags: &[&str]| user.run(&[&["serve"], flags].concat()).failed(2);
    for address in ["0.0.0.0:0", "[::]:0", "192.0.2.1:8787"] {
        assert_has(&refusal(User::new(), &["--listen", address]), &["--allow-host"]);
    }
    assert_has(
        &refusal(User::new().with("FOLDBACK_SERVE_LISTEN", "0.0.0.0:0"), &[]),
        &["no login"],
    );
    assert_has(&refusal(User::new(), &["--listen", "8787"]), &["as in 0.0.0.0:8787"]);
    assert_has(&refusal(User::new(), &["--port", "0", "--allow-host", "*"]), &["one name"]);
}

#[test]
fn each_json_line_names_the_time_the_model_the_conversation_and_the_key() {
    let user =
        User::new().with("FOLDBACK_LOG", "info").with("FOLDBACK_SERVE_LISTEN", "127.0.0.1:0");
    let (user, model) =
        (user.with("FOLDBACK_SERVE_ALLOW_HOST", "a.test, b.test"), Model::echoing());
    let server = Server::start(&user, &model);
    assert_eq!(server.post("host: b.test\r\nauthorization: Bearer sk-private"), 200);
    assert_eq!(server.post("host: c.test\r\nauthorization: Bearer sk-private"), 403);
    let lines = server.stop();

    let name = |by| user.json(&["usage", "--json", "--by", by])["groups"][0]["name"].take();
    let served = lines.iter().find(|line| line["status"] == 200).unwrap();
    assert_eq!(
        ["level", "model", "conversation", "key"].map(|field| served[field].clone()),
        [json!("info"), json!("test"), name("conversation"), name("key")]
    );
    let refused = lines.iter().find(|line| line["level"] == "warn").unwrap();
    assert_eq!(refused["key"], name("key"));
    assert_has(refused["message"].as_str().unwrap(), &["--allow-host"]);
    for line in &lines {
        line["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
        assert!(!line.to_string().to_lowercase().contains("private"), "{line}");
    }
}

#[test]
fn a_line_of_text_names_the_same() {
    let model = Model::echoing();
    let user = User::new().with("FOLDBACK_LOG", "warn").with("AGENT", BINARY);
    let said = user.run(&["serve", "--base-url", &model.url, "--", "sh", "-c", AGENT]).stderr;
    let (time, rest) = said.lines().next().unwrap().split_once(' ').unwrap();
    time.parse::<jiff::Timestamp>().unwrap();
    assert_has(
        rest,
        &["warn: a request was not folded", " conversation=", " key=", r#" model="test""#],
    );
}

#[test]
fn spans_join_the_clients_trace_and_hold_no_text() {
    let (model, receiver) = (Model::echoing(), Model::new(|_| Reply::Raw(().into_response())));
    let endpoint = format!("{}/traces", receiver.url);
    let user = User::new().with("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &endpoint);
    let user = user.with("FOLDBACK_SERVE_PORT", "0");
    let server = Server::start(&user, &model);
    // These ids are the bytes of `TTTT…` and `PPPP…`.
    let parent = format!("traceparent: 00-{}-{}-01", "54".repeat(16), "50".repeat(8));
    assert_eq!(server.post(&format!("host: localhost\r\nx-api-key: sk-private\r\n{parent}")), 200);
    server.stop();
    let exported: String = receiver.requests().into_iter().map(|request| request.text).collect();
    assert_has(
        &exported,
        &["POST /chat/completions", "chat test", "gen_ai.usage.input_tokens", "PPPPPPPP"],
    );
    assert_eq!(exported.matches(&"T".repeat(16)).count(), 2);
    assert!(!exported.to_lowercase().contains("private"));
}

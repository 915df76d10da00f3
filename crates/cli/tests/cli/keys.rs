//! Where a key goes, under `serve` and under `run`.

use std::io::{BufRead, BufReader};

use crate::model::Model;
use crate::user::{BINARY, Ran, User, assert_has, reserved_port, signal};

/// An agent that sends one request in each maker's protocol, to where its variables point.
const AGENT: &str = r#"unset FOLDBACK_BASE_URL
    for protocol in openai-chat anthropic; do
        "$AGENT" run Hi --model m --protocol $protocol --retries 0 --no-budget --config /dev/null
    done 2>&1; true"#;

/// Its HTTPS proxy is `trap`, so that a wrong route cannot leave this machine.
fn user(trap: &Model) -> User {
    User::new()
        .with("AGENT", BINARY)
        .with("HTTPS_PROXY", origin(trap))
        .with("OPENAI_API_KEY", "key-for-chat")
        .with("ANTHROPIC_API_KEY", "key-for-messages")
}

fn origin(model: &Model) -> &str {
    model.url.trim_end_matches("/v1")
}

/// Each request's path and key.
fn received(model: &Model) -> Vec<String> {
    let requests = model.requests().into_iter().map(|request| {
        let key = request.headers.get("x-api-key").or(request.headers.get("authorization"));
        format!("{} {}", request.path, key.map_or("", |key| key.to_str().unwrap()))
    });
    requests.collect()
}

#[track_caller]
fn assert_routed(prepare: impl Fn(User, &Model, &Model, &Model) -> (User, String)) {
    let [openai, anthropic, other] = [(); 3].map(|()| Model::echoing());
    let (user, flags) = prepare(user(&other), &openai, &anthropic, &other);
    let flags: Vec<_> = flags.split_whitespace().collect();
    let ran = user.run(&[&["serve"], &flags[..], &["--", "sh", "-c", AGENT]].concat());
    assert_eq!(received(&openai), ["/v1/chat/completions Bearer key-for-chat"], "{ran:?}");
    assert_eq!(received(&anthropic)[0], "/v1/messages key-for-messages");
    assert!(received(&anthropic).iter().all(|request| request.starts_with("/v1/messages")));
    assert_eq!(other.count(), 0);
    assert_has(&ran.stderr, &[&openai.url, &anthropic.url]);
}

#[test]
fn each_protocol_goes_where_the_agents_variable_pointed_before_base_url() {
    assert_routed(|user, openai, anthropic, _| {
        let user = user.with("OPENAI_BASE_URL", &openai.url);
        (user.with("ANTHROPIC_BASE_URL", origin(anthropic)), String::new())
    });
    assert_routed(|user, openai, anthropic, _| {
        (user.with("ANTHROPIC_BASE_URL", &anthropic.url), format!("--base-url {}", openai.url))
    });
}

#[test]
fn a_protocols_own_flag_and_its_variable_beat_the_agents_variable() {
    assert_routed(|user, openai, anthropic, other| {
        let user = user.with("OPENAI_BASE_URL", &other.url).with("ANTHROPIC_BASE_URL", &other.url);
        let flags = format!("--anthropic-base-url {}/", origin(anthropic));
        (user.with("FOLDBACK_SERVE_OPENAI_BASE_URL", &openai.url), flags)
    });
}

#[test]
fn the_serve_table_ranks_below_the_agents_variable() {
    assert_routed(|user, openai, anthropic, other| {
        let (other, anthropic) = (&other.url, &anthropic.url);
        let table =
            format!("[serve]\nopenai-base-url = '{other}'\nanthropic-base-url = '{anthropic}'");
        user.write(&User::config("foldback.toml"), table);
        (user.with("OPENAI_BASE_URL", &openai.url), String::new())
    });
}

/// What `serve` prints before any request.
fn greeting(user: &User, flags: &[&str]) -> String {
    let mut server = user.spawn(&[&["serve"], flags].concat());
    let lines = BufReader::new(server.stdout.take().unwrap()).lines().take(6);
    let said: String = lines.map(|line| line.unwrap() + "\n").collect();
    signal("TERM", server.id());
    said + &Ran::of(server).stderr
}

#[test]
fn serve_takes_neither_the_base_url_nor_the_store_of_chat() {
    let (chat, upstream) = (Model::echoing(), Model::echoing());
    let (chat_url, url) = (&chat.url, &upstream.url);
    let user = user(&chat);
    let settings =
        format!("base-url = '{chat_url}'\nstore = '~/chat.db'\n[serve]\nbase-url = '{url}'");
    user.write(&User::config("foldback.toml"), settings + "\nport = 0");
    let user = user.with("FOLDBACK_BASE_URL", chat_url).with("FOLDBACK_STORE", "chat.db");
    let said = greeting(&user, &[]);
    assert_has(&said, &[&format!("OpenAI's protocols:   {url}\n  Anthropic's protocol: {url}\n")]);
    assert!(!said.contains(chat_url) && !user.path("chat.db").exists());
}

#[test]
fn a_variable_that_points_at_the_proxy_is_passed_over_and_no_password_is_shown() {
    let upstream = Model::echoing();
    let (_reserved, port) = reserved_port();
    let user = user(&upstream)
        .with("OPENAI_BASE_URL", &format!("http://localhost:{port}/v1"))
        .with("ANTHROPIC_BASE_URL", &format!("http://127.0.0.1:{port}"));
    let url = upstream.url.replace("://", "://me:hunter2@") + "?key=hunter2";
    let said = greeting(&user, &["--port", &port, "--base-url", &url]);
    assert_eq!(said.matches(&format!(" {}\n", upstream.url)).count(), 4, "{said}");
    assert!(!said.contains("hunter2"));
}

#[test]
fn run_sends_no_key_to_a_remote_host_that_it_is_known_not_to_be_meant_for() {
    // As the HTTP proxy, this gets the requests for the remote host, whose name is never looked up.
    let remote = Model::echoing();
    for (protocol, maker, key, beside, is_sent) in [
        ("anthropic", "ANTHROPIC", "sk-ant-1", "", false),
        ("anthropic", "ANTHROPIC", "sk-ant-1", "http://remote.test", true),
        ("openai-chat", "OPENAI", "sk-proj-1", "", false),
        ("openai-chat", "OPENAI", "sk-ant-1", "", false),
        ("openai-chat", "OPENAI", "sk-1", "http://another.test/v1", false),
        ("openai-chat", "OPENAI", "sk-1", "", true),
    ] {
        let user = User::of(&remote)
            .with("HTTP_PROXY", origin(&remote))
            .with(&format!("{maker}_API_KEY"), key)
            .with(&format!("{maker}_BASE_URL"), beside);
        let flags = ["--protocol", protocol, "--base-url", "http://remote.test/v1"];
        let ran = user.run(&[&["run", "Hi", "--retries", "0"], &flags[..]].concat());
        assert_eq!(received(&remote).last().unwrap().ends_with(key), is_sent, "{key} {beside}");
        assert_eq!(ran.stderr.contains(&format!("put that URL in {maker}_BASE_URL")), !is_sent);
    }
}

#[test]
fn a_files_headers_go_to_no_other_remote_host_than_its_base_url() {
    let remote = Model::echoing();
    let user = User::new().with("HTTP_PROXY", origin(&remote));
    let settings = "model = 'm'\nbase-url = 'http://home.test/v1'\nheader = ['X-Api-Key: hunter2']";
    user.write(&User::config("foldback.toml"), settings);
    let is_sent = |user: &User, flags: &[&str]| {
        let ran = user.run(&[&["run", "Hi"], flags].concat());
        let is_sent = remote.last().headers.contains_key("x-api-key");
        assert_eq!((ran.code, ran.stderr.contains("are for its base-url")), (Some(0), !is_sent));
        is_sent
    };
    assert!(is_sent(&user, &[]) && is_sent(&user, &["--base-url", "http://home.test/v2"]));
    assert!(!is_sent(&user, &["--base-url", "http://another.test/v1"]));
    let user = user.with("ANTHROPIC_BASE_URL", "http://another.test");
    assert!(is_sent(&user, &[]));
    assert!(!is_sent(&user.with("OPENAI_BASE_URL", "http://another.test/v1"), &[]));
}

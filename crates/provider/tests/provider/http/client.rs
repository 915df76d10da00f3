use std::process::Command;
use std::time::Duration;

use foldback_provider::llm::{Llm, LlmErrorKind};
use foldback_provider::{Anthropic, Client, Encoder, OpenAiChat, Protocol};
use serde_json::json;
use tokio::net::TcpListener;

use super::server::{Server, hello, respond};
use super::{Log, ask, ask_for};
use crate::exchange::{FIXTURES, prompt, step, user};

#[tokio::test]
async fn each_protocol_posts_the_encoder_s_body_to_its_path_with_its_headers() {
    let expected = [
        ["POST /v1/chat/completions ", "authorization: Bearer sk-12345\r"],
        ["POST /v1/responses ", "authorization: Bearer sk-12345\r"],
        ["POST /v1/messages ", "x-api-key: sk-12345\r"],
    ];
    for ((protocol, whole, streamed), lines) in FIXTURES.into_iter().zip(expected) {
        for (stream, response) in [(true, streamed), (false, whole), (true, whole)] {
            let server = Server::start([respond(200, response)]).await;
            let client = server.client(protocol).key("sk-12345\n").stream(stream);
            let client = client.header("X-Team", "blue").field("seed", 7).build().unwrap();
            let asked = prompt([user("Hi")]);
            let (reply, heard) = ask_for(&client, &asked).await;
            assert_eq!(reply.unwrap().calls().count(), 2);
            assert_eq!(
                heard,
                if response == streamed { "Checking Zürich and 東京 ☔" } else { "" }
            );

            let request = &server.requests()[0];
            let encoder = Encoder::new(protocol, "m").stream(stream).field("seed", 7).unwrap();
            assert_eq!(request.body, encoder.encode(&asked));
            assert!(
                lines.iter().chain(&["x-team: blue\r"]).all(|line| request.head.contains(line))
            );
            assert_eq!(
                request.head.contains("anthropic-version: 2023-06-01"),
                protocol == Protocol::Anthropic
            );
        }
    }
}

#[tokio::test]
async fn a_base_url_needs_no_key_and_may_have_a_slash_the_path_or_a_query() {
    let server = Server::start([hello()]).await;
    for ending in ["/", "/chat/completions", "?api-version=1"] {
        let client =
            OpenAiChat::builder("m").base_url(server.url.clone() + ending).inject_trace(false);
        let client = client.build().unwrap();
        assert_eq!(
            (client.model(), client.provider(), client.inject_trace()),
            ("m", "openai", false)
        );
        assert_eq!(ask(&client).await.unwrap().text(), "Hello");
    }
    let requests = server.requests();
    let targets: Vec<_> = requests.iter().map(|it| it.head.split(' ').nth(1).unwrap()).collect();
    assert_eq!(
        targets,
        ["/v1/chat/completions", "/v1/chat/completions", "/v1/chat/completions?api-version=1"]
    );
    assert!(!requests[0].head.contains("authorization"));
}

#[test]
fn a_wrong_setting_is_named_when_the_client_is_built() {
    let local = || Client::builder(Protocol::Anthropic, "m").base_url("http://127.0.0.1/v1");
    for (builder, words) in [
        (Client::builder(Protocol::Anthropic, "m"), "set ANTHROPIC_API_KEY"),
        (Client::builder(Protocol::Anthropic, " ").key("k"), "model's name is empty"),
        (local().base_url("localhost:11434"), "neither http:// nor https://"),
        (local().base_url("/v1"), "the base URL is not valid"),
        (local().key("one\ntwo"), "x-api-key has a line break"),
        (local().header("a b", "c"), "a header's name is not valid"),
        (local().field("model", "other"), "\"model\""),
    ] {
        let error = builder.build().unwrap_err();
        assert!(
            error.kind() == LlmErrorKind::Config && error.to_string().contains(words),
            "{error}"
        );
    }
}

/// The environment is set in a child process, which runs this same test.
#[tokio::test]
async fn from_env_reads_the_key_and_the_base_url_and_keeps_loopback_from_the_proxy() {
    const NAME: &str = "from_env_reads_the_key_and_the_base_url_and_keeps_loopback_from_the_proxy";
    if std::env::var_os("FOLDBACK_TEST_CHILD").is_some() {
        ask(&OpenAiChat::from_env("m").unwrap()).await.unwrap();
        ask(&Anthropic::from_env("m").unwrap()).await.unwrap();
        return;
    }
    let server = Server::start([hello(), respond(200, FIXTURES[2].1)]).await;
    let proxy = Server::start([respond(403, "")]).await;
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.arg(NAME).env_remove("NO_PROXY").env_remove("no_proxy").envs([
        ("FOLDBACK_TEST_CHILD", "1"),
        ("HTTP_PROXY", &proxy.url),
        ("OPENAI_API_KEY", "for-openai"),
        ("OPENAI_BASE_URL", &server.url),
        ("ANTHROPIC_API_KEY", "for-anthropic"),
        ("ANTHROPIC_BASE_URL", server.url.trim_end_matches("/v1")),
    ]);
    let output = tokio::task::spawn_blocking(move || child.output()).await.unwrap().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));

    let requests = server.requests();
    assert_eq!((requests.len(), proxy.requests().len()), (2, 0));
    assert!(requests[0].head.contains("Bearer for-openai"));
    assert!(
        requests[1].head.contains("POST /v1/messages ")
            && requests[1].head.contains("for-anthropic")
    );
}

#[tokio::test]
async fn a_silent_server_times_out_before_its_headers_in_its_body_and_in_a_handshake() {
    let brief = Duration::from_millis(50);
    let mute = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let at = |scheme| format!("{scheme}://{}/v1", mute.local_addr().unwrap());
    let server = Server::start([respond(200, &FIXTURES[0].2[..200]).then_silence()]).await;
    for (builder, setting) in [
        (server.chat().idle_timeout(brief), "raise idle_timeout"),
        (server.chat().base_url(at("http")).idle_timeout(brief), "raise idle_timeout"),
        (server.chat().base_url(at("https")).connect_timeout(brief), "raise connect_timeout"),
    ] {
        let error = ask(&builder.retries(0).build().unwrap()).await.unwrap_err();
        assert!(
            error.kind() == LlmErrorKind::Timeout && error.to_string().contains(setting),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_stream_that_stays_open_after_its_closing_event_is_complete() {
    let server = Server::start([respond(200, FIXTURES[0].2).then_silence()]).await;
    assert_eq!(ask(&server.chat().build().unwrap()).await.unwrap().calls().count(), 2);
}

#[tokio::test]
async fn a_server_that_is_not_there_is_named() {
    // A socket that is bound and not listening refuses, and keeps its port from any other program.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}/v1", socket.local_addr().unwrap());
    let error = ask(&OpenAiChat::builder("m").base_url(&url).retries(0).build().unwrap())
        .await
        .unwrap_err();
    assert_eq!(error.kind(), LlmErrorKind::Connection);
    assert!(
        error.to_string().starts_with(&format!("cannot reach {url}/chat/completions: ")),
        "{error}"
    );
}

#[tokio::test]
async fn a_reply_over_the_limit_is_refused_before_it_ends_and_not_asked_for_again() {
    let server = Server::start([respond(200, FIXTURES[0].2).then_silence()]).await;
    let error = ask(&server.chat().max_reply_bytes(100).build().unwrap()).await.unwrap_err();
    assert_eq!((error.kind(), server.requests().len()), (LlmErrorKind::InvalidReply, 1));
}

#[tokio::test]
async fn a_prompt_count_far_below_ours_is_warned_of() {
    for (counted, warned) in [(512, true), (4_000, false), (0, false)] {
        let response = json!({"choices": [{"message": {}}], "usage": {"prompt_tokens": counted}});
        let server = Server::start([respond(200, response.to_string())]).await;
        let (log, _guard) = Log::capture();
        let asked = prompt([user("word ".repeat(5_000))]);
        ask_for(&server.chat().build().unwrap(), &asked).await.0.unwrap();
        assert_eq!(log.text().contains("tokens of a prompt of about 5000"), warned);
    }
}

#[tokio::test]
async fn reasoning_that_the_server_refuses_is_left_out_of_one_more_request() {
    let thinking = respond(200, FIXTURES[2].1);
    let refusal = respond(
        400,
        r#"{"error": {"message": "The block is bound to a different conversation."}}"#,
    );
    let server = Server::start([thinking.clone(), refusal, thinking]).await;
    let client = server.client(Protocol::Anthropic).build().unwrap();
    let next = prompt([vec![user("Hi")], step(ask(&client).await.unwrap())].concat());
    ask_for(&client, &next).await.0.unwrap();

    let signed = server
        .requests()
        .into_iter()
        .map(|it| String::from_utf8(it.body).unwrap().contains("sealed"));
    assert_eq!(signed.collect::<Vec<_>>(), [false, true, false]);
}

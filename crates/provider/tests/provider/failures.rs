use foldback_provider::Protocol::{Anthropic, OpenAiChat, OpenAiResponses};
use foldback_provider::llm::LlmError;
use foldback_provider::llm::LlmErrorKind::{
    Auth, InvalidReply, InvalidRequest, Overflow, RateLimit, Server, Timeout,
};
use foldback_provider::{Decoder, Encoder, Protocol};
use serde_json::json;

use crate::exchange::{FIXTURES, decode, feed, prompt, stream};

fn failure(protocol: Protocol, status: u16, body: impl AsRef<[u8]>) -> LlmError {
    decode(protocol, status, body).outcome.unwrap_err()
}

#[test]
fn every_shape_of_error_body_gives_the_server_s_own_words() {
    for body in [
        r#"{"error": {"message": "模型 is busy", "code": "busy"}}"#,
        r#"{"error": {"message": "模型 is busy", "code": 17}}"#,
        r#"{"type": "error", "error": {"message": "模型 is busy", "code": null}}"#,
        r#"{"error": "模型 is busy"}"#,
        r#"{"message": "模型 is busy"}"#,
        r#"{"detail": "模型 is busy"}"#,
        r#"[{"error": {"message": "模型 is busy", "status": "UNAVAILABLE"}}]"#,
        "<html>\r\n<style>p {}</style><body><h1>模型</h1>\n<p>is busy</p></body></html>",
        "模型 is\u{1b}busy\n",
    ] {
        for &protocol in Protocol::ALL {
            let expected = LlmError::new(Server, "the server answered 503: 模型 is busy");
            assert_eq!(failure(protocol, 503, body), expected.with_status(503), "{body}");
        }
    }
}

#[test]
fn the_status_gives_the_kind() {
    let kinds = [400, 401, 403, 404, 408, 409, 413, 429, 500, 529]
        .map(|it| failure(OpenAiChat, it, "").kind());
    assert_eq!(
        kinds,
        [
            InvalidRequest,
            Auth,
            Auth,
            InvalidRequest,
            Timeout,
            Server,
            Overflow,
            RateLimit,
            Server,
            Server
        ]
    );
}

#[test]
fn an_overflow_is_known_by_each_server_s_words_with_the_limit_that_it_names() {
    for (error, window) in [
        (
            json!({"type": "exceed_context_size_error", "message": "too much", "n_ctx": 4096}),
            Some(4096),
        ),
        (json!({"code": "context_length_exceeded", "message": "Shorten the input."}), None),
        (
            json!({"message": "This model's maximum context length is 8,192 tokens. You sent 9000."}),
            Some(8192),
        ),
        (json!({"message": "prompt is too long: 210000 tokens > 200000 maximum"}), Some(200_000)),
        (
            json!({"message": "The input (9000) exceeds the maximum number of tokens allowed (8192)."}),
            Some(8192),
        ),
        (json!({"message": "Too large for model with 32768 maximum context length"}), Some(32_768)),
        (
            json!({"message": "Provider returned error", "metadata": {"raw": "Prompt is too long"}}),
            None,
        ),
    ] {
        let body = json!({"error": error});
        for (status, body) in [(400, body.to_string()), (200, stream([body]))] {
            let error = failure(OpenAiChat, status, body);
            assert_eq!((error.kind(), error.context_window()), (Overflow, window), "{error}");
        }
    }
    let throttled = r#"{"error": {"message": "Too fast: reduce the length of the messages"}}"#;
    assert_eq!(failure(OpenAiChat, 429, throttled).kind(), RateLimit);
}

#[test]
fn an_error_inside_a_success_fails_the_attempt_even_after_a_finish_reason() {
    let finished =
        stream([json!({"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}]})]);
    let failed = json!({"status": "failed", "error": {"code": "server_error", "message": "Oops"}});
    for (protocol, body, kind) in [
        (
            OpenAiChat,
            finished.clone() + &stream([json!({"error": {"code": 400, "message": "Oops"}})]),
            InvalidRequest,
        ),
        (OpenAiChat, finished.clone() + "event: error\ndata: Oops\n\n", Server),
        (OpenAiChat, finished + "error: {\"message\": \"Oops\"}\n\n", Server),
        (
            OpenAiChat,
            json!({"choices": [{"error": {"code": 429, "message": "Oops"}}]}).to_string(),
            RateLimit,
        ),
        (OpenAiChat, json!([{"error": {"code": 401, "message": "Oops"}}]).to_string(), Auth),
        (OpenAiResponses, stream([json!({"type": "response.failed", "response": failed})]), Server),
        (
            OpenAiResponses,
            stream([json!({"type": "error", "code": "rate_limit_exceeded", "message": "Oops"})]),
            RateLimit,
        ),
        (
            Anthropic,
            stream([
                json!({"type": "error", "error": {"type": "overloaded_error", "message": "Oops"}}),
            ]),
            Server,
        ),
    ] {
        let error = failure(protocol, 200, &body);
        assert_eq!(
            (error.kind(), &*error.to_string()),
            (kind, "the server reported an error: Oops"),
            "{body}"
        );
    }
    let gave_up = json!({"choices": [{"delta": {"content": "Hi"}, "finish_reason": "error"}]});
    assert_eq!(failure(OpenAiChat, 200, stream([gave_up])).kind(), Server);
}

#[test]
fn a_success_that_is_no_reply_points_to_the_base_url_and_the_protocol() {
    for (index, (protocol, ..)) in FIXTURES.into_iter().enumerate() {
        for body in ["<html>Sign in</html>", "Ollama is running", "{}", FIXTURES[(index + 1) % 3].1]
        {
            let error = failure(protocol, 200, body);
            assert_eq!(error.kind(), InvalidReply);
            assert!(error.to_string().contains("check the base URL and the protocol"), "{error}");
        }
    }
}

#[test]
fn a_reply_past_a_limit_is_refused_with_the_limit_s_name() {
    let (encoder, asked) = (Encoder::new(OpenAiChat, "m"), prompt([]));
    let huge = vec![b'{'; (64 << 20) + 1];
    assert_eq!(
        feed(Decoder::new(&encoder, &asked), &huge, 1 << 20).outcome.unwrap_err().to_string(),
        "the reply is over the limit of 64 MiB; raise max_reply_bytes to allow more"
    );
    let nested = |depth| {
        format!(
            r#"{{"choices":[{{"message":{{}}}}],"x":{}{}}}"#,
            "[".repeat(depth),
            "]".repeat(depth)
        )
    };
    assert!(decode(OpenAiChat, 200, nested(127)).outcome.is_ok());
    assert!(failure(OpenAiChat, 200, nested(128)).to_string().contains("more than 128 deep"));
}

#[test]
fn a_long_error_is_shortened() {
    assert_eq!(failure(OpenAiChat, 500, "é".repeat(5_000)).to_string().chars().count(), 1_001);
}

#[test]
fn an_overflow_is_known_in_wordings_that_we_have_never_seen() {
    for (status, message, window) in [
        (400, "The conversation has grown too big for this model", None),
        (422, "`inputs` tokens + `max_new_tokens` must be <= 4096", None),
        (400, "Your messages do not fit in a context window of 8k", Some(8_000)),
        (400, "The messages, images and tools exceed the context window", None),
        (400, "Sequence longer than supported", None),
        (400, "输入内容过长", None),
        (500, "KV cache: context overflow", None),
        (503, "too many tokens in the prompt", None),
        (429, "On tokens per min: Limit 6,000, Requested 7,100.", Some(6_000)),
        (
            413,
            "Request too large on tokens per minute (TPM): Limit 6000, Requested 7100",
            Some(6_000),
        ),
    ] {
        let error = failure(OpenAiChat, status, json!({"error": {"message": message}}).to_string());
        assert_eq!((error.kind(), error.context_window()), (Overflow, window), "{message}");
    }
}

#[test]
fn other_limits_are_not_taken_for_an_overflow() {
    for (status, message, kind) in [
        (
            429,
            "Rate limit reached on tokens per min: Limit 6000, Used 5900, Requested 400.",
            RateLimit,
        ),
        (429, "Too many tokens, please wait before trying again.", RateLimit),
        (500, "context deadline exceeded", Server),
        (400, "max_tokens is too large: this model gives at most 4096 tokens", InvalidRequest),
        (400, "Invalid 'messages[2].tool_call_id': string too long", InvalidRequest),
        (400, "messages.0.content.1.image: exceeds 5 MB", InvalidRequest),
        (422, "n: Input should be less than or equal to 1", InvalidRequest),
        (401, "The token's lifetime was exceeded", Auth),
        (402, "This prompt would exceed your plan", InvalidRequest),
    ] {
        let body = json!({"error": {"message": message, "type": "invalid_request_error"}});
        assert_eq!(failure(OpenAiChat, status, body.to_string()).kind(), kind, "{message}");
    }
}

//! pydantic-ai and the Vercel AI SDK.

use foldback_replay::Format;
use foldback_replay::schema::{Content, Document, Image};
use serde_json::{Value, json};

use crate::fixtures::{error, lines, outline, read, skipped, usage};

fn request(parts: Value) -> Value {
    json!({ "kind": "request", "instructions": "Be brief.", "parts": parts })
}

fn response(parts: Value, usage: Value) -> Value {
    json!({ "kind": "response", "model_name": "gpt-5.5", "parts": parts, "usage": usage })
}

fn png() -> Image {
    Image::Base64 { media_type: "image/png".into(), data: "iVBOR//+".into() }
}

#[test]
fn pydantic_ai_has_its_instructions_once_and_a_retry_is_an_error_result() {
    let call = |id: &str, args: Value| json!([{ "part_kind": "tool-call", "tool_name": "stock", "tool_call_id": id, "args": args }]);
    let answer = |kind: &str, id: &str, content: Value| {
        let part = json!({ "part_kind": kind, "tool_name": "stock", "tool_call_id": id, "content": content });
        request(json!([part]))
    };
    let counts = json!({ "input_tokens": 40, "cache_read_tokens": 30, "output_tokens": 4 });
    let early =
        json!({ "request_tokens": 50, "response_tokens": 5, "details": { "cached_tokens": 9 } });
    let messages = [
        request(json!([{ "part_kind": "user-prompt", "content": "Any left?" }])),
        response(call("a", json!({ "item": "x" })), counts.clone()),
        answer("retry-prompt", "a", json!("Give a number.")),
        response(call("b", json!(r#"{"item":3}"#)), early),
        answer("tool-return", "b", json!({ "left": 0 })),
        response(
            json!([{ "part_kind": "thinking", "content": "Hm." }, { "part_kind": "text", "content": "No." }]),
            counts,
        ),
    ];
    let expected = [
        "system: Be brief.",
        "user: Any left?",
        r#"model: stock({"item":"x"})"#,
        "error: Give a number.",
        r#"model: stock({"item":3})"#,
        r#"result: {"left":0}"#,
        "model: No.",
    ];
    for log in
        [json!(messages).to_string(), lines(&messages), json!({ "messages": messages }).to_string()]
    {
        let recording = read(&log);
        assert_eq!(outline(&recording), expected, "{log}");
        assert_eq!((recording.format(), recording.model()), (Format::PydanticAi, Some("gpt-5.5")));
        assert_eq!((usage(&recording), skipped(&recording)), ([130, 69, 13], vec![]));
    }
}

#[test]
fn a_picture_and_a_file_are_kept_in_either_spelling() {
    let pydantic = json!([request(json!([{ "part_kind": "user-prompt", "content": [
        "Look.",
        { "kind": "cache-point" },
        { "kind": "binary", "media_type": "image/png", "data": "iVBOR__-" },
        { "kind": "binary", "media_type": "application/pdf", "data": "JVBERi0=" },
    ] }]))]);
    let vercel = json!([{ "role": "user", "content": [
        { "type": "text", "text": "Look." },
        { "type": "image", "mediaType": "image/png", "image": "iVBOR//+" },
        { "type": "file", "mediaType": "application/pdf", "data": "JVBERi0=" },
    ] }]);
    for log in [pydantic, vercel] {
        let conversation = read(&log).to_conversation().unwrap();
        let expected = Content::from("Look.").with(png()).with(Document::pdf("document", b"%PDF-"));
        assert_eq!(**conversation.current().unwrap().content(), expected, "{log}");
    }
}

#[test]
fn each_form_of_the_vercel_messages_gives_the_same_conversation() {
    let text = |text: &str| json!({ "type": "text", "text": text });
    let for_a_model = |arguments: &str, results: [Value; 2]| {
        let call = |id| json!({ "type": "tool-call", "toolCallId": id, "toolName": "stock", arguments: {} });
        let results = ["a", "b"].into_iter().zip(results).map(|(id, mut result)| {
            (result["type"], result["toolCallId"]) = ("tool-result".into(), id.into());
            result
        });
        json!([
            { "role": "user", "content": "Any left?" },
            { "role": "assistant", "content": [{ "type": "reasoning", "text": "Hm." }, call("a"), call("b")] },
            { "role": "tool", "content": results.collect::<Value>() },
            { "role": "assistant", "content": "No." },
        ])
    };
    let outputs = [
        json!({ "output": { "type": "json", "value": { "left": 0 } } }),
        json!({ "output": { "type": "error-text", "value": "Closed." } }),
    ];
    let results =
        [json!({ "result": { "left": 0 } }), json!({ "result": "Closed.", "isError": true })];
    let for_a_user = json!({ "messages": [
        { "role": "user", "parts": [text("Any left?")] },
        { "role": "assistant", "parts": [
            { "type": "step-start" },
            { "type": "tool-stock", "toolCallId": "a", "input": {}, "state": "output-available", "output": { "left": 0 } },
            { "type": "dynamic-tool", "toolName": "stock", "toolCallId": "b", "input": {}, "state": "output-error", "errorText": "Closed." },
            { "type": "data-progress", "data": 1 },
            { "type": "step-start" },
            text("No."),
        ] },
    ] });
    let expected = [
        "user: Any left?",
        "model: stock({}) stock({})",
        r#"result: {"left":0}"#,
        "error: Closed.",
        "model: No.",
    ];
    for log in [for_a_model("input", outputs), for_a_model("args", results), for_a_user] {
        let recording = read(&log);
        assert_eq!(outline(&recording), expected, "{log}");
        assert_eq!((recording.format(), skipped(&recording)), (Format::VercelAi, vec![]));
    }
}

#[test]
fn vercel_messages_are_known_by_a_late_call_and_refused_among_those_of_chat() {
    let mut messages = crate::fixtures::chat(&[0; 40], 0);
    let call = json!({ "type": "tool-call", "toolCallId": "a", "toolName": "stock", "input": {} });
    messages.push(json!({ "role": "assistant", "content": [call] }));
    assert_eq!(read(json!(messages)).format(), Format::VercelAi);
    messages.push(json!({ "role": "tool", "tool_call_id": "a", "content": "None." }));
    assert!(
        error(json!(messages)).ends_with("message 83 is not one of the SDK's, as the others are")
    );
}

#[test]
fn a_vercel_reply_ends_at_a_mark_or_else_with_the_number_of_its_step() {
    let (mark, text) = (json!({ "type": "step-start" }), json!({ "type": "text", "text": "So." }));
    let tool = |id: &str, step: u8| {
        let call = json!({ "state": "result", "step": step, "toolCallId": id, "toolName": "stock", "args": {}, "result": id });
        json!({ "type": "tool-invocation", "toolInvocation": call })
    };
    for (parts, calls_per_reply) in [
        (json!([mark, text, tool("a", 0), text, tool("b", 0), mark, text]), &[2, 0][..]),
        (
            json!([tool("a", 0), tool("b", 0), tool("c", 1), text, tool("d", 2), text]),
            &[2, 1, 1, 0],
        ),
    ] {
        let messages =
            json!([{ "role": "user", "parts": [text] }, { "role": "assistant", "parts": parts }]);
        let calls = Vec::from_iter(read(messages).replies().map(|reply| reply.calls().count()));
        assert_eq!(calls, calls_per_reply);
    }
}

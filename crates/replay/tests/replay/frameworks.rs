//! LangChain and mini-swe-agent.

use foldback_replay::Format;
use foldback_replay::schema::AssistantPart;
use serde_json::{Value, json};

use crate::fixtures::{error, outline, read, skipped, usage};

/// Each message's class, type and fields.
fn langchain() -> [(&'static str, &'static str, Value); 5] {
    let usage = json!({ "input_tokens": 40, "output_tokens": 4, "input_token_details": { "cache_read": 30 } });
    let asks = json!({
        "content": [{ "type": "text", "text": "Checking." }, { "type": "tool_use", "id": "c", "name": "stock", "input": {} }],
        "tool_calls": [{ "id": "c", "name": "stock", "args": { "item": 3 } }],
        "usage_metadata": usage,
    });
    [
        ("SystemMessage", "system", json!({ "content": "Be brief." })),
        ("HumanMessage", "human", json!({ "content": "Any left?" })),
        ("AIMessageChunk", "ai", asks),
        (
            "ToolMessage",
            "tool",
            json!({ "content": "Timed out.", "tool_call_id": "c", "status": "error" }),
        ),
        ("AIMessage", "ai", json!({ "content": "Unknown." })),
    ]
}

#[test]
fn each_way_of_saving_langchain_messages_gives_the_same_conversation() {
    let dumps = langchain()
        .map(|(class, _, it)| json!({ "lc": 1, "id": ["messages", class], "kwargs": it }));
    let dicts = langchain().map(|(_, kind, it)| json!({ "type": kind, "data": it }));
    let models = langchain().map(|(_, kind, mut it)| {
        it["type"] = kind.into();
        it
    });
    let checkpoint = json!({ "values": { "messages": models } });
    for log in [json!(dumps), json!(dicts), json!({ "messages": models }), checkpoint] {
        let recording = read(&log);
        let expected = [
            "system: Be brief.",
            "user: Any left?",
            r#"model: Checking. stock({"item":3})"#,
            "error: Timed out.",
            "model: Unknown.",
        ];
        assert_eq!(outline(&recording), expected, "{log}");
        assert_eq!((recording.format(), usage(&recording)), (Format::Langchain, [40, 30, 4]));
    }
}

#[test]
fn calls_and_reasoning_in_the_content_of_a_langchain_message_and_odd_values_are_kept() {
    let recording = read(json!([
        { "type": "human", "content": ["Check", { "sku": 3 }] },
        { "type": "ai", "content": [
            { "type": "reasoning", "reasoning": "Hm." },
            { "type": "tool_call", "id": "c", "name": "stock", "args": {} },
        ] },
        { "type": "tool", "tool_call_id": "c", "content": [{ "left": 0 }] },
    ]));
    let expected = ["user: Check\n{\"sku\":3}", "model: stock({})", r#"result: [{"left":0}]"#];
    assert_eq!(
        (outline(&recording), skipped(&recording)),
        (expected.map(String::from).into(), vec![])
    );
    let parts = recording.replies().next().unwrap().parts();
    assert!(matches!(&parts[0], AssistantPart::Reasoning(thought) if thought.text() == "Hm."));
}

#[test]
fn a_langchain_message_with_its_text_elsewhere_is_an_error() {
    let log = json!([{ "type": "human", "content": "Hi." }, { "type": "ai", "body": "Hello." }]);
    assert_eq!(error(log), r#"this LangChain log cannot be read: message 2 has no "content""#);
}

#[test]
fn a_trajectory_has_its_usage_under_extra_and_ends_on_a_call_with_no_result() {
    let usage_of = json!({ "prompt_tokens": 90, "completion_tokens": 9, "prompt_tokens_details": { "cached_tokens": 64 } });
    let recording = read(json!({
        "trajectory_format": "mini-swe-agent-1.1",
        "messages": [
            { "role": "user", "content": "Fix it." },
            {
                "role": "assistant",
                "content": null,
                "tool_calls": [{ "id": "c", "function": { "name": "bash", "arguments": "{}" } }],
                "extra": { "response": { "model": "deepseek-chat", "usage": usage_of } },
            },
            { "role": "exit", "content": "The patch." },
        ],
    }));
    assert_eq!(
        outline(&recording),
        ["user: Fix it.", "model: bash({})", "error: Error: interrupted"]
    );
    assert_eq!(
        (recording.format(), recording.model()),
        (Format::MiniSweAgent, Some("deepseek-chat"))
    );
    assert_eq!((usage(&recording), skipped(&recording)), ([90, 64, 9], vec![]));
}

#[test]
fn a_plain_transcript_is_not_taken_for_a_log() {
    let messages = json!([{ "role": "user", "type": "human", "content": "Hi.", "uuid": "1" }]);
    let recording =
        read(json!({ "info": {}, "trace": { "attributes": {} }, "messages": messages }));
    assert_eq!(recording.format(), Format::Transcript);
}

use foldback_replay::Format;
use serde_json::{Value, json};

use crate::fixtures::{outline, read, skipped, usage};

fn message(id: &str, role: &str, parts: Value) -> Value {
    let tokens = json!({ "input": 10, "output": 7, "cache": { "read": 80, "write": 10 } });
    json!({ "info": { "id": id, "role": role, "modelID": "gemini-3", "tokens": tokens }, "parts": parts })
}

fn said(id: &str, role: &str, text: &str) -> Value {
    message(id, role, json!([{ "type": "text", "text": text }]))
}

fn tool(id: &str, state: Value) -> Value {
    json!({ "id": id, "type": "tool", "callID": id, "tool": id, "state": state })
}

#[test]
fn parts_are_sorted_and_a_tool_part_is_a_call_and_its_result() {
    let parts = json!([
        tool("p3", json!({ "input": {}, "error": "No such file." })),
        { "id": "p5", "type": "step-finish" },
        tool("p4", json!({ "input": {}, "status": "running" })),
        tool("p2", json!({ "input": {}, "output": "A list." })),
        { "id": "p1", "type": "text", "text": "Looking." },
    ]);
    let messages = [said("1", "user", "Look."), message("2", "assistant", parts)];
    let recording = read(json!({ "info": {}, "messages": messages }));
    let expected = [
        "user: Look.",
        "model: Looking. p2({}) p3({}) p4({})",
        "result: A list.",
        "error: No such file.",
        "error: Error: interrupted",
    ];
    assert_eq!(outline(&recording), expected);
    assert_eq!((recording.format(), usage(&recording)), (Format::Opencode, [100, 80, 7]));
}

#[test]
fn a_summary_is_no_model_call_and_undone_messages_are_left_out() {
    let mut summary = said("4", "assistant", "A summary.");
    summary["info"]["summary"] = true.into();
    let messages = [
        said("1", "user", "One."),
        said("2", "assistant", "First."),
        message("3", "user", json!([{ "type": "compaction" }])),
        summary,
        said("5", "user", "A mistake."),
        said("6", "assistant", "Undone."),
    ];
    let recording =
        read(json!({ "info": { "revert": { "messageID": "5" } }, "messages": messages }));
    assert_eq!(outline(&recording), ["user: One.", "model: First.", "user: A summary."]);
    assert_eq!(recording.compactions(), 1);
    assert_eq!(skipped(&recording), [("model call outside the main thread", 2)]);
}

#[test]
fn reasoning_counts_as_output_once_whether_or_not_the_version_includes_it() {
    for tokens in [
        json!({ "input": 100, "output": 30, "reasoning": 20 }),
        json!({ "input": 100, "output": 30, "reasoning": 20, "total": 130 }),
        json!({ "input": 100, "output": 20, "reasoning": 10, "total": 130 }),
        json!({ "input": 100, "output": 10, "reasoning": 20 }),
    ] {
        let mut reply = said("2", "assistant", "Hello.");
        reply["info"]["tokens"] = tokens.clone();
        let recording = read(json!({ "info": {}, "messages": [said("1", "user", "Hi."), reply] }));
        assert_eq!(usage(&recording), [100, 0, 30], "{tokens}");
    }
}

#[test]
fn each_step_of_a_message_is_a_call_and_a_failed_request_is_none() {
    let end = |id: &str| json!({ "id": id, "type": "step-finish", "tokens": { "input": 50, "output": 1 } });
    let answer = json!({ "id": "p3", "type": "text", "text": "Seen." });
    let steps =
        json!([tool("p1", json!({ "input": {}, "output": "A" })), end("p2"), answer, end("p4")]);
    let failed = json!({ "info": { "role": "assistant", "error": {} }, "parts": [] });
    let messages = [said("1", "user", "Look."), failed, message("3", "assistant", steps)];
    let recording = read(json!({ "info": {}, "messages": messages }));
    assert_eq!(outline(&recording), ["user: Look.", "model: p1({})", "result: A", "model: Seen."]);
    assert_eq!(usage(&recording), [100, 0, 2]);
}

#[test]
fn the_cache_counts_as_input_once_whether_or_not_the_version_includes_it() {
    for (version, model, total, input) in [
        ("1.4.0", "claude-opus-5", Some(187), 180),
        ("1.4.0", "claude-opus-5", Some(107), 100),
        ("1.3.4", "claude-opus-5", Some(187), 100),
        ("1.3.4", "gpt-5", Some(187), 180),
        ("0.15.0", "gpt-5", None, 100),
        ("0.15.0", "claude-opus-5", None, 180),
    ] {
        let mut reply = said("2", "assistant", "Hello.");
        reply["info"]["modelID"] = model.into();
        reply["info"]["tokens"] =
            json!({ "total": total, "input": 100, "output": 7, "cache": { "read": 80 } });
        let messages = [said("1", "user", "Hi."), reply];
        let recording = read(json!({ "info": { "version": version }, "messages": messages }));
        assert_eq!(usage(&recording), [input, 80, 7], "{version} {model}");
    }
}

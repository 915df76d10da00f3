//! What is never clipped, and what becomes of a call that copies a clip.

use foldback_provider::Protocol::{Anthropic, OpenAiChat, OpenAiResponses};
use foldback_provider::schema::ToolResult;
use foldback_provider::wire::{Next, RawRequest, Relay};
use serde_json::{Value, json};

use super::history::body;
use super::{fold, folder};
use crate::exchange::stream;

fn long_text() -> String {
    (0..3_000).map(|line| format!("This is line {line}.\n")).collect()
}

fn said(role: &str, content: impl Into<Value>) -> Value {
    json!({"role": role, "content": content.into()})
}

fn texts(items: &[Value]) -> Vec<String> {
    items.iter().map(Value::to_string).collect()
}

#[test]
fn a_part_of_an_unknown_kind_never_becomes_text() {
    let text = json!({"type": "text", "text": long_text()});
    let found = json!({"type": "search_result", "content": [text]});
    let upload = json!({"type": "container_upload", "file_id": "f"});
    let shell = vec![
        said("user", "Look."),
        json!({"type": "shell_call", "call_id": "c", "action": {"commands": ["ls"]}}),
        json!({"type": "shell_call_output", "call_id": "c", "output": [{"stdout": long_text()}]}),
    ];
    for (protocol, key, items) in [
        (Anthropic, "messages", vec![said("user", json!([found]))]),
        (Anthropic, "messages", vec![said("user", json!([text, upload]))]),
        (OpenAiResponses, "input", shell),
    ] {
        let sent = fold(&mut folder(protocol), &body(protocol, "any", &texts(&items)));
        assert!(sent[key] == json!(items), "{protocol}");
    }
}

#[test]
fn a_model_that_may_not_recall_sees_whole_what_it_is_asked_about() {
    let step = |id: &str, result: &str| {
        let call =
            json!({"id": id, "type": "function", "function": {"name": "bash", "arguments": "{}"}});
        [
            json!({"role": "assistant", "tool_calls": [call]}),
            json!({"role": "tool", "tool_call_id": id, "content": result}),
        ]
    };
    let (task, document) = (said("user", "Find the number."), said("user", long_text()));
    for items in [
        vec![document.clone(), said("system", "Be brief."), task.clone()],
        vec![document.clone(), said("assistant", "I have read it."), task.clone()],
        [&[task.clone()][..], &step("a", "ok"), &[document], &step("b", "Try again.")].concat(),
        [&[task][..], &step("a", &long_text()), &[said("assistant", "It is")]].concat(),
    ] {
        let mut request: Value =
            serde_json::from_str(&body(OpenAiChat, "any", &texts(&items))).unwrap();
        for (choice, is_whole) in [("auto", false), ("none", true)] {
            request["tool_choice"] = choice.into();
            let sent = fold(&mut folder(OpenAiChat), &request.to_string()).to_string();
            assert_eq!(sent.contains("This is line 1500."), is_whole, "{choice}: {}", items.len());
        }
    }
}

#[test]
fn a_call_of_any_kind_that_copies_a_clip_is_refused_with_a_result_of_its_kind() {
    let protocol = OpenAiResponses;
    let request = body(protocol, "any", &texts(&[said("user", long_text())]));
    let request = RawRequest::parse(protocol, request.as_bytes()).unwrap();
    let folded = folder(protocol).fold_request(&request).unwrap();
    let sent: Value = serde_json::from_str(folded.body()).unwrap();
    let clip = sent["input"][0]["content"].as_str().unwrap();

    let arguments = json!({"text": clip}).to_string();
    let failed =
        json!([{"stdout": "", "stderr": "No.", "outcome": {"type": "exit", "exit_code": 1}}]);
    for (kind, mut call, mut expected) in [
        (
            "function_call",
            json!({"namespace": "files", "name": "write", "arguments": arguments}),
            json!({"output": "No."}),
        ),
        ("custom_tool_call", json!({"name": "write", "input": clip}), json!({"output": "No."})),
        (
            "apply_patch_call",
            json!({"operation": {"diff": clip}}),
            json!({"status": "failed", "output": "No."}),
        ),
        ("shell_call", json!({"action": {"commands": [clip]}}), json!({"output": failed})),
    ] {
        (call["type"], call["call_id"]) = (kind.into(), "c".into());
        (expected["type"], expected["call_id"]) = (format!("{kind}_output").into(), "c".into());
        let event = |kind: &str| json!({"type": format!("response.output_item.{kind}"), "output_index": 0, "item": call});
        let end = json!({"type": "response.completed", "response": {"output": [call]}});

        let mut relay = Relay::new(protocol);
        relay.begin_round(folded.tools());
        relay.push(stream(vec![event("added"), event("done"), end]).as_bytes()).unwrap();
        let round = relay.end_round(&request).unwrap();
        let results =
            round.answer(round.our_calls.iter().map(|it| ToolResult::new(it, "No.")).collect());
        let results: Vec<Value> =
            results.iter().map(|item| serde_json::from_str(item.json()).unwrap()).collect();
        assert_eq!((round.next, results), (Next::RefuseCalls, vec![expected]));
        assert!(!String::from_utf8(relay.finish(true)).unwrap().contains("This is line"), "{kind}");
    }
}

#[test]
fn an_answer_that_is_typed_in_a_local_servers_way_gains_no_tools() {
    for key in ["structured_outputs", "guided_json", "json_schema"] {
        let request = json!({"messages": [said("user", long_text())], key: {"type": "object"}});
        assert_eq!(fold(&mut folder(OpenAiChat), &request.to_string()), request);
    }
}

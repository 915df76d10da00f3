//! What is never clipped, and what becomes of a call that copies a clip.

use foldback_provider::Protocol::{Anthropic, OpenAiChat, OpenAiResponses};
use foldback_provider::schema::ToolResult;
use foldback_provider::wire::{Failure, Next, RawRequest, Relay};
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

#[test]
fn earlier_words_are_clipped_again_once_they_prove_too_long() {
    let items = [said("user", long_text()), said("assistant", "I see."), said("user", "Go on.")];
    let request =
        json!({"messages": items, "tools": [{"name": "bash"}], "tool_choice": "none"}).to_string();
    let mut folder = folder(OpenAiChat);
    let whole = fold(&mut folder, &request).to_string().len();
    let overflow = Failure::read(Some(400), r#"{"error": {"code": "context_length_exceeded"}}"#);
    assert!(folder.recover(&overflow).is_some());
    assert!(fold(&mut folder, &request).to_string().len() < whole / 3);
}

#[test]
fn a_result_with_a_part_of_an_unknown_kind_is_clipped_and_stays_a_result() {
    let found =
        json!({"type": "search_result", "content": [{"type": "text", "text": long_text()}]});
    let items = [
        said("user", "Look."),
        said("assistant", json!([{"type": "tool_use", "id": "t", "name": "bash", "input": {}}])),
        said("user", json!([{"type": "tool_result", "tool_use_id": "t", "content": [found]}])),
    ];
    let sent = fold(&mut folder(Anthropic), &body(Anthropic, "any", &texts(&items)));
    let clip = sent["messages"][2]["content"][0]["content"][0]["text"].as_str().unwrap();
    assert!(clip.contains("read_trace") && !clip.contains("line 1500."));
}

#[test]
fn an_approved_call_is_sent_whole_since_the_provider_runs_it() {
    let arguments = json!({"text": long_text()}).to_string();
    let items = [
        said("user", "Write it."),
        json!({"type": "mcp_approval_request", "id": "a", "name": "write", "arguments": arguments}),
        json!({"type": "mcp_approval_response", "approval_request_id": "a", "approve": true}),
    ];
    let sent = fold(&mut folder(OpenAiResponses), &body(OpenAiResponses, "any", &texts(&items)));
    assert!(sent["input"] == json!(items));
}

#[test]
fn a_line_in_brackets_is_no_gap_however_the_client_escapes_it() {
    let call = |text: &str| {
        let arguments = json!({"text": text}).to_string().replace('é', r"\u00e9");
        let call = json!({"id": "c", "function": {"name": "bash", "arguments": arguments}});
        json!({"role": "assistant", "tool_calls": [call]})
    };
    let result = json!({"role": "tool", "tool_call_id": "c", "content": "ok"});
    let items = [said("user", "Write."), call(&format!("Menu\n[café]\n{}", long_text())), result];
    let request = body(OpenAiChat, "any", &texts(&items));
    let mut relay = Relay::new(OpenAiChat);
    relay.begin_round(folder(OpenAiChat).fold(request.as_bytes()).unwrap().tools());
    assert!(
        matches!(relay.gap_lines(), [line] if line.contains("clipped")),
        "{:?}",
        relay.gap_lines()
    );
}

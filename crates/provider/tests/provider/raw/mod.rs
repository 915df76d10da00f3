//! The fold over raw request bodies.

mod clips;
mod history;
mod properties;
mod remarks;
mod ties;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use foldback_provider::llm::{Policy, TokenCounter};
use foldback_provider::{FoldError, Protocol, RequestFolder};
use serde_json::{Value, json};

use crate::exchange::all;
use history::{Event, body, items, items_of};

fn folder(protocol: Protocol) -> RequestFolder {
    RequestFolder::new(protocol, Policy::budget(4_000))
}

/// A task, and then `steps` steps that each think and make one call.
fn run(protocol: Protocol, steps: usize) -> Vec<String> {
    let step = Event::Step { arguments: 1, results: vec![15], thinks: true, then_user: false };
    let steps = (1..=steps).flat_map(|number| items(protocol, number, &step));
    items(protocol, 0, &Event::User(1)).into_iter().chain(steps).collect()
}

fn fold(folder: &mut RequestFolder, body: &str) -> Value {
    serde_json::from_str(folder.fold(body.as_bytes()).unwrap().body()).unwrap()
}

fn names(tools: &Value) -> Vec<&str> {
    all(tools, "name").into_iter().filter_map(Value::as_str).collect()
}

#[test]
fn a_request_with_no_tools_goes_byte_for_byte_until_it_no_longer_fits() {
    for &protocol in Protocol::ALL {
        let request =
            |steps| body(protocol, "any", &run(protocol, steps)).replace("\"tools\"", "\"other\"");
        let mut folder = folder(protocol);
        assert_eq!(folder.fold(request(3).as_bytes()).unwrap().body(), request(3));
        let folded = fold(&mut folder, &request(60));
        assert_eq!(names(&folded["tools"]), ["search_trace", "read_trace", "keep_notes"]);
    }
}

#[test]
fn a_request_with_tools_gains_ours_and_nothing_else() {
    for &protocol in Protocol::ALL {
        let request = body(protocol, "any", &run(protocol, 2));
        let folded = folder(protocol).fold(request.as_bytes()).unwrap().into_body();
        let (before, after) = request.rsplit_once(r#"], "model""#).unwrap();
        assert!(folded.starts_with(before) && folded.ends_with(after), "{folded}");
        let tools = &serde_json::from_str::<Value>(&folded).unwrap()["tools"];
        assert_eq!(names(tools), ["bash", "search_trace", "read_trace", "keep_notes"]);
    }
}

#[test]
fn our_tools_join_those_that_an_item_declares() {
    let functions = json!({"type": "namespace", "name": "functions", "tools": [{"type": "custom", "name": "exec"}]});
    let declared = json!({"type": "additional_tools", "role": "developer", "tools": [functions]});
    let request = json!({"input": [declared, {"role": "user", "content": "Hi"}]});
    let folded = fold(&mut folder(Protocol::OpenAiResponses), &request.to_string());
    let offered = names(&folded["input"][0]["tools"][0]["tools"]);
    assert_eq!(
        (offered, folded.get("tools")),
        (vec!["exec", "search_trace", "read_trace", "keep_notes"], None)
    );
}

#[test]
fn only_what_is_new_is_counted_even_when_a_cache_mark_moves() {
    struct Counting(AtomicUsize);
    impl TokenCounter for Counting {
        fn name(&self) -> &str {
            "counting"
        }
        fn count(&self, text: &str) -> usize {
            self.0.fetch_add(text.len(), Relaxed);
            text.len() / 4
        }
    }
    for &protocol in Protocol::ALL {
        let counter = Arc::new(Counting(AtomicUsize::new(0)));
        let mut folder = RequestFolder::new(
            protocol,
            Policy::budget(100_000).with_counter(Arc::clone(&counter)),
        );
        let mut counted_for = |steps| {
            let mut items = run(protocol, steps);
            items.last_mut().unwrap().insert_str(1, r#""cache_control":{"type":"ephemeral"},"#);
            folder.fold(body(protocol, "any", &items).as_bytes()).unwrap();
            counter.0.swap(0, Relaxed)
        };
        let (whole, one_more) = (counted_for(50), counted_for(51));
        assert!(one_more > 0 && one_more < whole / 40, "{protocol}: {one_more} of {whole}");
        assert_eq!(counted_for(51), 0);
    }
}

#[test]
fn a_fold_drops_earlier_thinking_only_for_a_model_that_binds_it() {
    let protocol = Protocol::Anthropic;
    for (model, binds) in
        [("claude-opus-5-5", true), ("claude-haiku-4-5", false), ("deepseek-v4", false)]
    {
        let mut folder = folder(protocol);
        let mut thoughts = |steps| {
            all(&fold(&mut folder, &body(protocol, model, &run(protocol, steps))), "signature")
                .len()
        };
        assert_eq!(thoughts(3), 3);
        let (at_fold, after) = (thoughts(60), thoughts(61));
        assert_eq!((at_fold == 0, after), (binds, at_fold + 1), "{model}");
    }
}

#[test]
fn the_last_marker_gets_a_spare_cache_mark_with_the_client_s_lifetime() {
    let (protocol, mark) = (Protocol::Anthropic, json!({"type": "ephemeral", "ttl": "1h"}));
    for (client, expected) in [(0, 0), (1, 2), (3, 4), (4, 4)] {
        let mut request: Value =
            serde_json::from_str(&body(protocol, "any", &run(protocol, 60))).unwrap();
        request["system"] =
            vec![json!({"type": "text", "text": "Be brief.", "cache_control": mark}); client]
                .into();
        let folded = fold(&mut folder(protocol), &request.to_string());
        assert_eq!(all(&folded, "cache_control"), vec![&mark; expected]);
    }
}

#[test]
fn the_markers_cache_mark_lasts_no_longer_than_any_before_it() {
    let (short, long) = (json!({"type": "ephemeral"}), json!({"type": "ephemeral", "ttl": "1h"}));
    let protocol = Protocol::Anthropic;
    let mut request: Value =
        serde_json::from_str(&body(protocol, "any", &run(protocol, 60))).unwrap();
    request["system"] = json!([{"type": "text", "text": "Be brief.", "cache_control": short}]);
    request["tools"][0]["cache_control"] = long;
    let folded = fold(&mut folder(protocol), &request.to_string());
    assert_eq!(all(&folded["messages"], "cache_control"), [&short]);
}

#[test]
fn a_step_that_loads_a_tool_stays_and_one_with_an_unknown_item_goes_whole() {
    let loads = [
        json!({"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": "find", "input": {}}]}),
        json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": [{"type": "tool_reference", "tool_name": "x"}]}]}),
    ];
    let unknown =
        [json!({"type": "reasoning", "encrypted_content": "abc"}), json!({"type": "hologram"})];
    for (protocol, step, kept) in
        [(Protocol::Anthropic, loads, 2), (Protocol::OpenAiResponses, unknown, 0)]
    {
        let (mut items, step) = (run(protocol, 60), step.map(|item| item.to_string()));
        items.splice(1..1, step.clone());
        let request = body(protocol, "any", &items);
        let sent = items_of(folder(protocol).fold(request.as_bytes()).unwrap().body());
        assert!(sent.len() < 30 && !sent.concat().contains(r#"\"hologram"#), "{sent:?}");
        assert_eq!(sent.iter().filter(|item| step.contains(item)).count(), kept, "{sent:?}");
    }
}

#[test]
fn a_clip_keeps_the_pictures_and_the_other_fields_of_a_result() {
    let picture = json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}});
    let parts = json!([{"type": "text", "text": "start\n".repeat(9_000)}, picture, {"type": "text", "text": "end"}]);
    let items = [
        json!({"role": "user", "content": "Look."}).to_string(),
        json!({"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": "bash", "input": {}}]}).to_string(),
        json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "x": 1, "content": parts}]}).to_string(),
    ];
    let mut folder = RequestFolder::new(Protocol::Anthropic, Policy::budget(12_000));
    let folded = fold(&mut folder, &body(Protocol::Anthropic, "any", &items));
    let result = &folded["messages"][2]["content"][0];
    let text = result["content"][1]["text"].as_str().unwrap();
    assert_eq!((&result["x"], &result["content"][0]), (&json!(1), &picture));
    assert!(
        text.starts_with("start\n") && text.ends_with("end") && text.contains("read_trace"),
        "{text}"
    );
}

#[test]
fn half_a_surrogate_pair_and_a_bare_input_are_read() {
    let request = r#"{"input": "cut \ud83d", "tools": [{"type": "web_search"}]}"#;
    let folded = folder(Protocol::OpenAiResponses).fold(request.as_bytes()).unwrap().into_body();
    assert!(
        folded.starts_with(r#"{"input": "cut \ud83d", "tools": [{"type": "web_search"},"#),
        "{folded}"
    );
}

#[test]
fn a_request_that_cannot_be_folded_says_why() {
    let (chat, responses) = (Protocol::OpenAiChat, Protocol::OpenAiResponses);
    let hi = r#"[{"role": "user", "content": "Hi"}]"#;
    let cases = [
        (chat, "{\"messages\": [".to_owned(), "line 1, column 14"),
        (chat, "\"secret\"".to_owned(), "not a JSON object"),
        (chat, r#"{"messages": 3}"#.to_owned(), "no list of messages"),
        (chat, format!(r#"{{"messages": {hi}, "n": 2}}"#), "`n`"),
        (responses, r#"{"previous_response_id": "r"}"#.to_owned(), "`previous_response_id`"),
        (responses, format!(r#"{{"input": {hi}, "background": true}}"#), "`background`"),
        (
            responses,
            format!(r#"{{"input": {hi}, "tools": [{{"name": "read_trace"}}]}}"#),
            "`read_trace`",
        ),
    ];
    for (protocol, body, words) in cases {
        let error = folder(protocol).fold(body.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(words) && !error.contains("secret"), "{error}");
    }
    let unanswered = body(chat, "any", &run(chat, 1)[..2]);
    assert!(matches!(folder(chat).fold(unanswered.as_bytes()), Err(FoldError::Unfit(_))));
}

#[test]
fn our_texts_keep_the_roles_alternating_for_the_models_that_need_it() {
    let protocol = Protocol::OpenAiChat;
    for model in ["gemma-4-27b", "mistral-large"] {
        let (mut folder, mut has_joined) = (folder(protocol), false);
        for steps in 1..40 {
            let folded = fold(&mut folder, &body(protocol, model, &run(protocol, steps)));
            let roles: Vec<_> =
                all(&folded, "role").into_iter().filter_map(Value::as_str).collect();
            let refused = |pair: &[&str]| {
                pair == ["user", "user"] || model != "gemma-4-27b" && pair == ["tool", "user"]
            };
            assert!(!roles.windows(2).any(refused), "{roles:?}");
            has_joined |= folded["messages"][0]["content"][1]["text"].is_string();
        }
        assert!(has_joined);
    }
}

#[test]
fn a_remark_beside_a_result_does_not_cost_the_reminder_to_keep_notes() {
    let call = r#"{"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": "bash", "input": {}}]}"#;
    let remark = r#"{"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": "ok"},
        {"type": "text", "text": "<system-reminder>Use the list.</system-reminder>"}]}"#;
    let (protocol, mut folder) = (Protocol::Anthropic, folder(Protocol::Anthropic));
    let is_reminded = |steps| {
        let mut items = run(protocol, steps);
        items.splice(1..1, [call, remark].map(str::to_owned));
        let sent = items_of(folder.fold(body(protocol, "any", &items).as_bytes()).unwrap().body());
        sent[sent.len() - 1].contains("keep_notes") && sent.iter().any(|item| item == remark)
    };
    assert!((1..30).any(is_reminded));
}

#[test]
fn a_request_to_compact_stays_last_and_gets_no_reminder() {
    let (protocol, last) = (Protocol::OpenAiResponses, r#"{"type": "compaction_trigger"}"#);
    let is_reminded = |steps| {
        let items = [run(protocol, steps), vec![last.to_owned()]].concat();
        let request = body(protocol, "any", &items);
        let sent = items_of(folder(protocol).fold(request.as_bytes()).unwrap().body());
        assert_eq!(sent[sent.len() - 1], last);
        sent[sent.len() - 2].contains("keep_notes")
    };
    assert!(!(1..30).any(is_reminded));
}

//! Where a marker stands among the items that the provider's own tools bring.

use foldback_provider::Protocol::Anthropic;
use foldback_provider::wire::{RawRequest, Relay};
use serde_json::{Value, json};

use super::history::{body, items_of};
use super::{folder, run};

/// A reply that opens with `block` and calls a tool of the client's, and the result of that.
fn step(block: &Value, id: &str, tool: &str) -> [String; 2] {
    let call = json!({"type": "tool_use", "id": id, "name": tool, "input": {}});
    let result = json!({"type": "tool_result", "tool_use_id": id, "content": "ok"});
    [
        json!({"role": "assistant", "content": [block, call]}),
        json!({"role": "user", "content": [result]}),
    ]
    .map(|item| item.to_string())
}

/// The items that are sent for a long run with these `steps` near its start.
fn sent_with(steps: &[String]) -> Vec<String> {
    let mut items = run(Anthropic, 60);
    items.splice(3..3, steps.iter().cloned());
    items_of(folder(Anthropic).fold(body(Anthropic, "any", &items).as_bytes()).unwrap().body())
}

#[test]
fn no_marker_comes_between_a_kept_step_and_the_result_that_its_server_tool_waits_for() {
    let search = json!({"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}});
    let found = json!({"type": "web_search_tool_result", "tool_use_id": "s", "content": []});
    let steps = [step(&search, "a", "TodoWrite"), step(&found, "b", "bash")].concat();
    let sent = sent_with(&steps);
    assert!(sent.windows(steps.len()).any(|window| window == steps), "{sent:#?}");
}

#[test]
fn a_marker_follows_the_compaction_that_it_would_be_ignored_before() {
    let steps = step(&json!({"type": "compaction", "content": "So far, so good."}), "a", "bash");
    let sent = sent_with(&steps);
    assert!(sent[1..3] == steps && sent[3].contains("records folded"), "{sent:#?}");
}

#[test]
fn a_hidden_round_names_the_container_and_keeps_the_clients_skills() {
    let messages = json!([{"role": "user", "content": "Hi"}]);
    let own =
        json!({"messages": messages, "tools": [{"name": "bash"}], "container": {"skills": ["x"]}});
    let own = own.to_string();
    let mut request = RawRequest::parse(Anthropic, own.as_bytes()).unwrap();
    let folded = folder(Anthropic).fold_request(&request).unwrap();
    let recall = json!({"type": "tool_use", "id": "s", "name": "search_trace", "input": {}});
    let answer = json!({"type": "text", "text": "Hi"});

    let mut relay = Relay::new(Anthropic);
    for (block, container) in [(recall, json!({"id": "c"})), (answer, Value::Null)] {
        relay.begin_round(folded.tools());
        relay
            .push(json!({"content": [block], "container": container}).to_string().as_bytes())
            .unwrap();
        let round = relay.end_round(&request).unwrap();
        request.add_round(&round, &[]);
    }
    let sent: Value = serde_json::from_str(&request.to_body()).unwrap();
    let reply: Value = serde_json::from_slice(&relay.finish(true)).unwrap();
    assert_eq!(sent["container"], json!({"skills": ["x"], "id": "c"}));
    assert_eq!(reply["container"], json!({"id": "c"}));
}

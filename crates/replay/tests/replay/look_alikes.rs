//! Other programs' logs that pass for one of ours.

use serde_json::{Value, json};

use crate::claude_code::{reply, text, user};
use crate::fixtures::{error, lines, outline, read};

/// Claude Code's envelope around three steps, each of which is a reply's message and another record.
fn enveloped(message: &Value, answer: &Value) -> String {
    let mut records = vec![user("0", "", "Count.")];
    for step in 1..=3 {
        let (id, mut answer) = (format!("reply {step}"), answer.clone());
        let parent = (step - 1).to_string();
        records.push(
            json!({ "type": "assistant", "uuid": id, "parentUuid": parent, "message": message }),
        );
        (answer["uuid"], answer["parentUuid"]) = (step.to_string().into(), id.into());
        records.push(answer);
    }
    lines(&records)
}

#[test]
fn claude_codes_envelope_around_other_messages_is_refused() {
    let call = json!({ "type": "tool_use", "id": "c", "name": "count", "input": {} });
    let messages = [
        json!({ "role": "model", "parts": [{ "functionCall": { "name": "count" } }] }),
        json!({ "content": "On it.", "tool_calls": [{ "id": "c", "function": { "name": "count" } }] }),
        json!({ "content": [text("On it."), { "type": "toolCall", "id": "c", "name": "count" }] }),
        json!({ "text": "On it." }),
        json!({ "content": [call] }),
    ];
    for message in messages {
        let error = error(enveloped(&message, &json!({ "type": "tool_result", "output": "7" })));
        assert!(error.ends_with("another program's log that only looks like one"), "{error}");
    }
}

#[test]
fn a_real_log_may_lose_a_result() {
    let call = json!({ "type": "tool_use", "id": "c", "name": "count", "input": {} });
    let log =
        lines(&[user("1", "", "Count."), reply("2", "1", "m", call), user("3", "2", "Stop.")]);
    assert_eq!(outline(&read(log)).last().unwrap(), "user: Stop.");
}

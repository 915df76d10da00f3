//! The Vercel AI SDK's messages.
//!
//! Those for a model have typed parts under `content`, and results in messages of their own. Those
//! for a user interface have `parts`, where one part holds a call and its result, and one message
//! holds all the steps of a turn.

use foldback_provider::wire::Object;
use serde_json::{Value, json};

use super::Thread;
use super::values::{
    file_part, first, list, messages_in, of_one_conversation, parse, string, text,
};
use crate::schema::{AssistantPart, ToolCall};

/// How the kinds of part begin that hold nothing that a model is sent.
const BOOKKEEPING: [&str; 3] = ["source", "data-", "tool-approval-"];

/// Messages of text alone are those of OpenAI chat, and are left to the reader of transcripts.
pub(super) fn detect(record: &Object<'_>) -> bool {
    let json = record.json().as_str();
    let marks = [r#""toolCallId""#, r#""parts""#, r#""reasoning""#, r#""mediaType""#, r#""image""#];
    let is_for_a_model = |part: Object<'_>| match part.tag().as_str() {
        "tool-call" | "tool-result" => part.has("toolCallId"),
        "reasoning" => part.has("text"),
        "image" => part.has("image"),
        "file" => part.has("mediaType"),
        _ => false,
    };
    let is_for_a_user = |part: Object<'_>| {
        part.is("type", "step-start") || part.is("type", "text") && part.has("text")
    };
    marks.iter().any(|mark| json.contains(mark))
        && messages_in(record).iter().filter(|message| message.has("role")).any(|message| {
            message.children("content").any(is_for_a_model)
                || message.children("parts").any(is_for_a_user)
        })
}

pub(super) fn read(records: &[Object<'_>], thread: &mut Thread) -> Result<(), String> {
    if let [call] = records {
        let system = call.text("system").or_else(|| call.text("instructions"));
        thread.messages.system(system.unwrap_or_default().into());
    }
    for (number, message) in (1..).zip(of_one_conversation(records)?) {
        let message = parse(&message)?;
        let parts = first(&message, &["parts", "content"]);
        let other_protocol = first(&message, &["tool_calls", "tool_call_id", "toolCalls"]);
        if parts.is_null() || !other_protocol.is_null() {
            return Err(format!("message {number} is not one of the SDK's, as the others are"));
        }
        match string(&message["role"]) {
            role @ ("system" | "user") => {
                let content: Vec<_> = list(parts).iter().filter_map(content_part).collect();
                thread.push_value(json!({ "role": role, "content": content }));
            }
            "assistant" => replies(list(parts), thread),
            "tool" => results(list(parts), thread),
            _ => return Err(format!("message {number} has the unknown role {}", message["role"])),
        }
    }
    Ok(())
}

fn replies(parts: &[Value], thread: &mut Thread) {
    let marks_steps = parts.iter().any(|part| part["type"] == "step-start");
    let (mut open, mut has_results, mut step) = (None, false, &Value::Null);
    for part in parts.iter().filter(|part| !is_bookkeeping(part)) {
        let kind = if part.is_string() { "text" } else { string(&part["type"]) };
        // Where steps are not marked, a new reply shows by speaking after a result, or by the number of
        // its step, which version 4 gives each call.
        let last_step = std::mem::replace(&mut step, &part["toolInvocation"]["step"]);
        let is_next = matches!(kind, "text" | "reasoning") || step.is_number() && step != last_step;
        if kind == "step-start" || !marks_steps && has_results && is_next {
            (open, has_results) = (None, false);
        }
        if kind == "step-start" {
            continue;
        }
        let reply = *open.get_or_insert_with(|| thread.messages.begin_reply());
        match kind {
            "text" => {
                let said = text(part.get("text").unwrap_or(part));
                thread.messages.push_part(reply, AssistantPart::Text(said));
            }
            "reasoning" => thread.push_thought(reply, string(first(part, &["text", "reasoning"]))),
            // The result of a tool that the provider ran.
            "tool-result" => result(part, thread),
            _ if kind.starts_with("tool-") || kind == "dynamic-tool" => {
                let tool = part.get("toolInvocation").unwrap_or(part);
                let name = tool["toolName"].as_str().or(kind.strip_prefix("tool-"));
                let arguments = text(first(tool, &["input", "args", "rawInput"]));
                let id = string(&tool["toolCallId"]);
                let call = ToolCall::new(id, name.unwrap_or_default(), arguments);
                thread.messages.push_part(reply, AssistantPart::Call(call));
                let state = string(&tool["state"]);
                if state == "result" || state.starts_with("output-") {
                    let said = text(first(tool, &["errorText", "output", "result"]));
                    let is_error = matches!(state, "output-error" | "output-denied");
                    thread.messages.result(id, said.into(), is_error);
                    has_results |= tool["providerExecuted"] != true;
                }
            }
            _ => thread.skip_unknown("part", kind),
        }
    }
}

fn results(parts: &[Value], thread: &mut Thread) {
    for part in parts.iter().filter(|part| !is_bookkeeping(part)) {
        match string(&part["type"]) {
            "tool-result" => result(part, thread),
            kind => thread.skip_unknown("part", kind),
        }
    }
}

/// Version 4 has the tool's own value under `result`. Later ones say what kind of value it is.
fn result(part: &Value, thread: &mut Thread) {
    let output = first(part, &["output", "result"]);
    let kind = string(&part["output"]["type"]);
    let content: Value = match kind {
        "text" | "json" | "error-text" | "error-json" => text(&output["value"]).into(),
        "content" => list(&output["value"]).iter().filter_map(content_part).collect(),
        "execution-denied" => text(&output["reason"]).into(),
        _ => text(output).into(),
    };
    let is_error =
        part["isError"] == true || kind.starts_with("error-") || kind == "execution-denied";
    thread.push_value(json!({
        "role": "tool", "tool_call_id": part["toolCallId"], "content": content, "is_error": is_error,
    }));
}

/// One part of what a user says, or of a result.
fn content_part(part: &Value) -> Option<Value> {
    let kind = string(&part["type"]);
    let is_image = kind.starts_with("image");
    if !is_image && !kind.starts_with("file") && kind != "media" {
        return (!is_bookkeeping(part)).then(|| part.clone());
    }
    let data = first(part, &["image", "data", "url"]);
    let data = if data.is_object() { first(data, &["data", "url"]) } else { data };
    let media_type = first(part, &["mediaType", "mimeType"]).as_str();
    let media_type = media_type.unwrap_or(if is_image { "image/jpeg" } else { "" });
    Some(file_part(media_type, string(data), &part["filename"]))
}

fn is_bookkeeping(part: &Value) -> bool {
    BOOKKEEPING.iter().any(|start| string(&part["type"]).starts_with(start))
}

//! pydantic-ai's messages, as `all_messages_json()` writes them: requests and responses of typed parts.

use foldback_provider::wire::Object;
use serde_json::{Value, json};

use super::Thread;
use super::records::time;
use super::values::{
    file_part, first, list, messages_in, of_one_conversation, parse, string, text, tokens, usage,
};
use crate::cost::names::served_by;
use crate::schema::{AssistantPart, ToolCall, Usage};

pub(super) fn detect(record: &Object<'_>) -> bool {
    let messages = messages_in(record);
    messages.first().is_some_and(|first| first.children("parts").any(|part| part.has("part_kind")))
}

pub(super) fn read(records: &[Object<'_>], thread: &mut Thread) -> Result<(), String> {
    for (number, message) in (1..).zip(of_one_conversation(records)?) {
        let message = parse(&message)?;
        match string(&message["kind"]) {
            _ if !message["parts"].is_array() => {
                return Err(format!("message {number} has no list of \"parts\""));
            }
            "request" => request(&message, thread),
            "response" => response(&message, thread),
            _ => return Err(format!("message {number} is neither a request nor a response")),
        }
    }
    Ok(())
}

fn request(message: &Value, thread: &mut Thread) {
    // Every request repeats the instructions, and a prompt holds them once.
    if thread.messages.position() == 0 {
        thread.messages.system(text(&message["instructions"]).into());
    }
    for part in list(&message["parts"]) {
        let content = &part["content"];
        match string(&part["part_kind"]) {
            "system-prompt" => thread.messages.system(text(content).into()),
            "user-prompt" => {
                let parts: Vec<_> = list(content).iter().filter_map(content_part).collect();
                thread.push_value(json!({ "role": "user", "content": parts }));
            }
            kind @ ("tool-return" | "retry-prompt") if part["tool_name"].is_string() => {
                let is_error = kind == "retry-prompt"
                    || part["outcome"].as_str().is_some_and(|outcome| outcome != "success");
                let content = match list(content).iter().any(is_file) {
                    true => list(content).iter().filter_map(content_part).collect(),
                    false => Value::from(text(content)),
                };
                thread.push_value(json!({
                    "role": "tool", "tool_call_id": part["tool_call_id"], "name": part["tool_name"],
                    "content": content, "is_error": is_error,
                }));
            }
            "retry-prompt" | "retry-feedback" => thread.messages.user(text(content).into()),
            kind => thread.skip_unknown("part", kind),
        }
    }
}

fn response(message: &Value, thread: &mut Thread) {
    let parts = list(&message["parts"]);
    let reply = thread.messages.begin_reply();
    for (index, part) in parts.iter().enumerate() {
        match string(&part["part_kind"]) {
            "text" => thread.messages.push_part(reply, AssistantPart::Text(text(&part["content"]))),
            "thinking" => thread.push_thought(reply, string(&part["content"])),
            "tool-call" => {
                // Early versions gave a call no id.
                let id = part["tool_call_id"].as_str();
                let id = id.map_or_else(|| format!("call_{reply}_{index}"), str::to_owned);
                let call = ToolCall::new(id, string(&part["tool_name"]), text(&part["args"]));
                thread.messages.push_part(reply, AssistantPart::Call(call));
            }
            "compaction" => {
                thread.compaction();
                thread.messages.push_part(reply, AssistantPart::Text(text(&part["content"])));
            }
            kind => thread.skip_unknown("part", kind),
        }
    }
    let call = thread.call(reply);
    call.key = text(first(message, &["provider_response_id", "timestamp"]));
    call.recorded.model =
        served_by(string(&message["provider_name"]), string(&message["model_name"]));
    call.recorded.time = time(string(&message["timestamp"]));
    call.recorded.hour_cache_write_tokens = tokens(&message["usage"]["cache_write_1h_tokens"]);
    call.report(usage_of(&message["usage"]));
}

fn is_file(part: &Value) -> bool {
    part["kind"] == "binary" || string(&part["kind"]).ends_with("-url")
}

/// One element of a prompt or a result. A mark for the cache says nothing.
fn content_part(part: &Value) -> Option<Value> {
    let media_type = string(&part["media_type"]);
    Some(match string(&part["kind"]) {
        "cache-point" => return None,
        "text-content" => part["content"].clone(),
        // Pydantic writes bytes in the alphabet of Base64 that is safe in an address.
        "binary" => {
            let data = string(&part["data"]).replace('-', "+").replace('_', "/");
            file_part(media_type, &data, &Value::Null)
        }
        "image-url" => file_part("image/*", string(&part["url"]), &Value::Null),
        _ if is_file(part) => file_part(media_type, string(&part["url"]), &Value::Null),
        _ => text(part).into(),
    })
}

/// Early versions had other names for the counts, and kept those of the cache among the details.
fn usage_of(counts: &Value) -> Usage {
    let cache = |key: &str, older: &[&str]| {
        tokens(&counts[key]).max(tokens(first(&counts["details"], older)))
    };
    usage(
        tokens(first(counts, &["input_tokens", "request_tokens"])),
        cache("cache_read_tokens", &["cache_read_input_tokens", "cached_tokens"]),
        cache("cache_write_tokens", &["cache_creation_input_tokens"]),
        tokens(first(counts, &["output_tokens", "response_tokens"])),
    )
}

//! LangChain's messages as `dumps`, `messages_to_dict` or `model_dump` saves them, alone or in a
//! LangGraph state.

use foldback_provider::wire::{Object, read_usage};
use serde_json::{Value, json};

use super::Thread;
use super::values::{
    first, list, messages_in, of_one_conversation, parse, string, text, tokens, usage,
};
use crate::cost::names::served_by;
use crate::schema::Usage;

pub(super) fn detect(record: &Object<'_>) -> bool {
    // LangChain also takes plain chat messages, so the first few may all be of that kind.
    messages_in(record).iter().take(5).any(|message| {
        let is_own = message.is("type", "human") || message.is("type", "ai");
        message.has("lc") && message.has("kwargs") || is_own && !message.has("role")
    })
}

pub(super) fn read(records: &[Object<'_>], thread: &mut Thread) -> Result<(), String> {
    for (number, message) in (1..).zip(of_one_conversation(records)?) {
        let outer = parse(&message)?;
        let inner =
            ["kwargs", "data"].into_iter().map(|key| &outer[key]).find(|inner| inner.is_object());
        let message = inner.unwrap_or(&outer);
        if ["content", "tool_calls"].iter().all(|key| message.get(key).is_none()) {
            return Err(format!("message {number} has no \"content\""));
        }
        if let Some(reply) = thread.push_value(as_chat(&role_of(&outer), message)) {
            let call = thread.call(reply);
            call.key = text(&message["id"]);
            let metadata = &message["response_metadata"];
            let model = string(first(metadata, &["model_name", "model"]));
            call.recorded.model = served_by(string(&metadata["model_provider"]), model);
            call.report(usage_of(message));
        }
    }
    Ok(())
}

/// The role in OpenAI's words, from the message's class or its type.
fn role_of(message: &Value) -> String {
    let class = message["id"].as_array().and_then(|path| path.last());
    let kind = string(class.unwrap_or_else(|| first(message, &["type", "role"]))).to_lowercase();
    match kind.trim().trim_end_matches("chunk").trim_end_matches("message") {
        "human" => "user".to_owned(),
        "ai" => "assistant".to_owned(),
        "chat" | "" => {
            let inner = ["kwargs", "data"].into_iter().find_map(|key| message.get(key));
            text(&inner.unwrap_or(message)["role"])
        }
        role => role.to_owned(),
    }
}

/// LangChain may have a call in `tool_calls`, in the content and in the provider's own fields all at
/// once, and early versions have only the provider's. The first of these that has any counts.
fn as_chat(role: &str, message: &Value) -> Value {
    if role != "assistant" {
        let mut message = message.clone();
        (message["role"], message["type"]) = (role.into(), Value::Null);
        return message;
    }
    let provided = &message["additional_kwargs"];
    let mut thought = text(&message["reasoning_content"]) + string(&provided["reasoning_content"]);
    let (mut content, mut calls_in_content) = (Vec::new(), Vec::new());
    for block in list(&message["content"]) {
        match string(&block["type"]) {
            "tool_use" | "tool_call" | "function_call" => {
                let mut call = block.clone();
                call["id"] = first(block, &["call_id", "id"]).clone();
                calls_in_content.push(call);
            }
            "reasoning" if !block["summary"].is_array() => thought += string(&block["reasoning"]),
            _ => content.push(block),
        }
    }
    let own = [list(&message["tool_calls"]), list(&message["invalid_tool_calls"])].concat();
    let places = [own, calls_in_content, list(&provided["tool_calls"]).to_vec()];
    let calls = places.into_iter().find(|calls| !calls.is_empty());
    json!({ "role": role, "content": content, "tool_calls": calls, "reasoning_content": thought })
}

fn usage_of(message: &Value) -> Usage {
    let counts = &message["usage_metadata"];
    let input = tokens(&counts["input_tokens"]);
    if input == 0 {
        let provided = first(&message["response_metadata"], &["token_usage", "usage"]);
        return read_usage(&Object::parse(&provided.to_string()).unwrap_or_default());
    }
    let cache = &counts["input_token_details"];
    let (read, written) = (tokens(&cache["cache_read"]), tokens(&cache["cache_creation"]));
    usage(input, read, written, tokens(&counts["output_tokens"]))
}

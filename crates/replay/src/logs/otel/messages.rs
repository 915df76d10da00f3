//! The messages in a span's attributes, rewritten in the style of OpenAI chat.
//!
//! The current convention has JSON in `gen_ai.input.messages`. The older one has an attribute for
//! each field, such as `gen_ai.prompt.2.tool_calls.0.name`.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldback_provider::wire::{Object, read_tool};
use serde_json::{Map, Value, json};

use crate::logs::values::{first, list, string, text};
use crate::schema::ToolSpec;

pub(super) fn prompt_of(attributes: &Value) -> Result<Vec<Value>, String> {
    let mut messages = messages_of(attributes, "gen_ai.input.messages", "gen_ai.prompt")?;
    let instructions = decoded(&attributes["gen_ai.system_instructions"]);
    if !instructions.is_null() && messages.first().is_none_or(|it| it["role"] != "system") {
        messages.splice(0..0, from_parts(&json!({ "role": "system", "parts": instructions })));
    }
    Ok(messages)
}

/// The first choice, if the call succeeded.
pub(super) fn reply_of(attributes: &Value) -> Result<Option<Value>, String> {
    let choices = messages_of(attributes, "gen_ai.output.messages", "gen_ai.completion")?;
    Ok(choices.into_iter().next())
}

pub(super) fn tools_of(attributes: &Value) -> Vec<Arc<ToolSpec>> {
    let tools = match decoded(&attributes["gen_ai.tool.definitions"]) {
        Value::Array(tools) => tools,
        _ => numbered(attributes, "llm.request.functions"),
    };
    let spec_of = |tool: &Value| {
        let tool = tool.get("function").unwrap_or(tool);
        let parameters = decoded(first(tool, &["parameters", "input_schema"]));
        let parameters = Some(parameters).filter(Value::is_object);
        let tool = json!({ "name": tool["name"], "description": tool["description"], "parameters": parameters });
        read_tool(&Object::parse(&tool.to_string()).ok()?)
    };
    tools.iter().filter_map(spec_of).map(Arc::new).collect()
}

/// A value that may have been written as a string of JSON.
fn decoded(value: &Value) -> Value {
    let parsed = value.as_str().and_then(|text| serde_json::from_str(text).ok());
    parsed.filter(|it: &Value| it.is_array() || it.is_object()).unwrap_or_else(|| value.clone())
}

fn messages_of(attributes: &Value, key: &str, older_prefix: &str) -> Result<Vec<Value>, String> {
    match decoded(&attributes[key]) {
        Value::Null => Ok(numbered(attributes, older_prefix).into_iter().map(from_flat).collect()),
        Value::Array(messages) => Ok(messages.iter().flat_map(from_parts).collect()),
        _ => Err(format!(
            "a span's {key} is not a JSON array; if it was cut short, raise the exporter's limit \
             on the length of attributes"
        )),
    }
}

/// One object for each N among the keys `PREFIX.N.FIELD`, in order.
fn numbered(attributes: &Value, prefix: &str) -> Vec<Value> {
    let mut objects = BTreeMap::<usize, Map<String, Value>>::new();
    for (key, value) in attributes.as_object().into_iter().flatten() {
        let rest = key.strip_prefix(prefix).and_then(|rest| rest.strip_prefix('.'));
        if let Some((number, field)) = rest.and_then(|rest| rest.split_once('.'))
            && let Ok(number) = number.parse()
        {
            let field = field.strip_prefix("function.").unwrap_or(field);
            objects.entry(number).or_default().insert(field.to_owned(), value.clone());
        }
    }
    objects.into_values().map(Value::Object).collect()
}

fn from_flat(mut message: Value) -> Value {
    message["tool_calls"] = numbered(&message, "tool_calls").into();
    // Content of several blocks is written as a string of JSON.
    let blocks = decoded(&message["content"]);
    let kinds = ["text", "image", "image_url", "thinking", "tool_use", "tool_result"];
    let is_block = |block: &Value| kinds.contains(&string(&block["type"]));
    if blocks.as_array().is_some_and(|it| !it.is_empty() && it.iter().all(is_block)) {
        if list(&blocks).iter().any(|block| block["type"] == "tool_use") {
            message["tool_calls"] = Value::Null;
        }
        message["content"] = blocks;
    }
    message
}

/// A message of typed parts. Each result in it becomes a message of its own.
fn from_parts(message: &Value) -> Vec<Value> {
    let Some(parts) = message.get("parts") else {
        return Vec::from_iter(message.is_object().then(|| message.clone()));
    };
    let (mut messages, mut content, mut calls) = (Vec::new(), Vec::new(), Vec::new());
    let mut thought = String::new();
    for part in list(parts) {
        match string(&part["type"]) {
            "text" => content.push(json!({ "type": "text", "text": text(&part["content"]) })),
            "reasoning" | "thinking" => thought += string(&part["content"]),
            "tool_call" => calls.push(part.clone()),
            "tool_call_response" => {
                let result = first(part, &["response", "result"]);
                messages.push(json!({ "role": "tool", "tool_call_id": part["id"], "content": result }));
            }
            "blob" | "uri" => content.push(json!({
                "type": if part["modality"] == "image" { "image" } else { "file" },
                "source": { "mime_type": part["mime_type"], "data": part["content"], "url": part["uri"] },
            })),
            _ => content.push(part.clone()),
        }
    }
    if messages.is_empty() || !content.is_empty() || !calls.is_empty() || !thought.is_empty() {
        let role = if message["role"] == "model" { "assistant" } else { string(&message["role"]) };
        messages.push(json!({ "role": role, "content": content, "tool_calls": calls, "reasoning_content": thought }));
    }
    messages
}

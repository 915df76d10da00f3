//! For the formats that spell messages in a way of their own. They are parsed whole, and each
//! message is rewritten in the style of OpenAI chat.

use foldback_provider::wire::Object;
use serde_json::Value;

use crate::schema::Usage;

/// Fails only if it holds a number that is out of range.
pub(super) fn parse(record: &Object<'_>) -> Result<Value, String> {
    let json = record.json().text_or_json();
    serde_json::from_str(&json)
        .map_err(|error| format!("{error} of the record that starts {:?}", format!("{json:.60}")))
}

/// A string field, or `""` if it is anything else.
pub(super) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A string as it is, nothing for `null`, and any other value as JSON.
pub(super) fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        _ => value.to_string(),
    }
}

/// The elements of an array, nothing for `null`, and any other value as the only element.
pub(super) fn list(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(elements) => elements,
        _ => std::slice::from_ref(value),
    }
}

/// The first of the `keys` that has a value.
pub(super) fn first<'v>(object: &'v Value, keys: &[&str]) -> &'v Value {
    keys.iter().map(|key| &object[key]).find(|value| !value.is_null()).unwrap_or(&Value::Null)
}

/// A count of tokens, or 0. OpenTelemetry writes it as a string.
pub(super) fn tokens(value: &Value) -> u64 {
    u64::from(text(value).trim().parse::<f64>().unwrap_or_default() as u32)
}

/// Usage whose `input` includes the cached tokens.
pub(super) fn usage(input: u64, read: u64, written: u64, output: u64) -> Usage {
    let mut usage = Usage::new(input, output);
    (usage.cache_read_tokens, usage.cache_write_tokens) = (read, written);
    usage
}

/// Frameworks let a program give any value as a user's content. Each that is no text, file or result
/// becomes its JSON, so that it is not lost.
pub(super) fn keep_odd_values(content: &mut Value) {
    const KINDS: [&str; 7] = ["text", "image", "document", "file", "audio", "video", "tool_result"];
    let is_part = |part: &Value| {
        part.is_string() || KINDS.iter().any(|kind| string(&part["type"]).contains(kind))
    };
    if !list(content).is_empty() && !list(content).iter().any(is_part) {
        *content = text(content).into();
    }
    for part in content.as_array_mut().into_iter().flatten().filter(|part| !is_part(part)) {
        *part = text(part).into();
    }
}

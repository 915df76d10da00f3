//! For the formats that spell messages in a way of their own. They are parsed whole, and each
//! message is rewritten in the style of OpenAI chat.

use foldback_provider::wire::{Json, Object};
use serde_json::{Value, json};

use crate::schema::Usage;

/// The keys under which a state or a checkpoint holds its messages, at any depth.
const HOLDERS: [&str; 3] = ["messages", "values", "channel_values"];

/// The messages that a record holds, or else the record itself.
pub(super) fn messages_in<'a>(record: &Object<'a>) -> Vec<Object<'a>> {
    let inside = |holder: &Json<'a>| holder.object()?.first(&HOLDERS);
    let innermost = std::iter::successors(record.first(&HOLDERS), inside).take(3).last();
    match innermost.and_then(Json::array) {
        Some(messages) => messages.iter().map(|json| json.object().unwrap_or_default()).collect(),
        None => vec![record.clone()],
    }
}

/// The messages of a file, which are its records or are held by one of them.
pub(super) fn of_one_conversation<'a>(records: &[Object<'a>]) -> Result<Vec<Object<'a>>, String> {
    if records.iter().filter(|record| record.first(&HOLDERS).is_some()).count() > 1 {
        return Err("it holds several states; put each in a file of its own".to_owned());
    }
    Ok(records.iter().flat_map(messages_in).collect())
}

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

/// A picture or a file as a part of a message. `data` is Base64 or an address.
pub(super) fn file_part(media_type: &str, data: &str, name: &Value) -> Value {
    let url = match data {
        "" => None,
        address if address.contains(':') => Some(address.to_owned()),
        base64 => Some(format!("data:{media_type};base64,{base64}")),
    };
    if media_type.starts_with("image") {
        return json!({ "type": "image_url", "image_url": url });
    }
    json!({ "type": "file", "filename": name, "file_data": url })
}

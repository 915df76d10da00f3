//! The outcome of a call whose result is JSON, such as an order or a list of flights.

use serde_json::Value;

use super::{Detail, Kind, LONGEST, Outcome, PLAIN};
use crate::text;

/// No piece of data matters more than another, so more of them are kept than lines of a log.
const DETAILS: usize = 16;
/// The most ids that are listed.
const IDS: usize = 24;
/// The [`Detail::percent`] of that list.
const LIST_OF_IDS: u16 = 120;

pub(super) fn outcome_of(value: &Value) -> Outcome {
    let mut pieces = Vec::new();
    split_data("", value, &mut pieces);
    let mut pieces = pieces.into_iter();
    let main = pieces.next().unwrap_or_default();
    let mut details: Vec<_> =
        pieces.take(DETAILS).map(|text| Detail { text, percent: PLAIN }).collect();
    // A digest has room for few pieces, and the others hold ids that a later call may need.
    let ids: Vec<_> = ids_in(value).into_iter().filter(|id| !main.contains(id)).collect();
    if details.len() > 1 && !ids.is_empty() {
        details.insert(0, Detail { text: format!("ids: {}", ids.join(" ")), percent: LIST_OF_IDS });
    }
    let failed = value.get("error").is_some_and(|error| !error.is_null());
    Outcome { main, details, kind: if failed { Kind::Failure } else { Kind::Data } }
}

/// The distinct strings in `value` that look like ids: short, unspaced, and with a digit.
fn ids_in(value: &Value) -> Vec<&str> {
    let is_id = |text: &str| {
        (5..=40).contains(&text.len())
            && text.contains(|character: char| character.is_ascii_digit())
            && text.chars().all(|character| {
                character.is_ascii_alphanumeric() || matches!(character, '_' | '#')
            })
    };
    let (mut ids, mut unread) = (Vec::new(), vec![value]);
    while let Some(value) = unread.pop().filter(|_| ids.len() < IDS) {
        match value {
            Value::String(text) if is_id(text) && !ids.contains(&text.as_str()) => ids.push(text),
            Value::Array(items) => unread.extend(items.iter().rev()),
            Value::Object(fields) => unread.extend(fields.values().rev()),
            _ => {}
        }
    }
    ids
}

/// Cuts JSON into pieces of about a line each: an object's plain fields, then each nested value.
fn split_data(key: &str, value: &Value, pieces: &mut Vec<String>) {
    let piece = |body: String| text::one_line(&format!("{key} {body}"), LONGEST);
    let whole = text::unquoted(value);
    match value {
        _ if pieces.len() > DETAILS => {}
        Value::Array(items) if whole.len() > LONGEST => {
            items.iter().for_each(|item| split_data(key, item, pieces))
        }
        Value::Object(fields) if whole.len() > LONGEST => {
            let (nested, plain): (Vec<_>, Vec<_>) =
                fields.iter().partition(|(_, value)| value.is_array() || value.is_object());
            let plain: Vec<_> = plain
                .iter()
                .map(|(key, value)| format!("{key}:{}", text::unquoted(value)))
                .collect();
            pieces.extend((!plain.is_empty()).then(|| piece(plain.join(","))));
            nested.into_iter().for_each(|(key, value)| split_data(key, value, pieces));
        }
        _ => pieces.push(piece(whole)),
    }
}

//! Splits a file into its top-level JSON values, without parsing them yet.

use std::borrow::Cow;

use encoding_rs::UTF_8;
use foldback_provider::wire::{Json, Object};
use serde_json::value::RawValue;

use crate::schema::Timestamp;

/// The values of JSON Lines, the elements of one array, or one object.
pub(super) struct Records<'a> {
    pub(super) list: Vec<Object<'a>>,
    /// The numbers of the lines that are not JSON, as a crash or a write in progress leaves them.
    pub(super) damaged_lines: Vec<usize>,
}

impl<'a> Records<'a> {
    pub(super) fn split(text: &'a str) -> Self {
        if let Ok(values) = Json::parse_all(text) {
            let elements = if let [only] = values[..] { only.array() } else { None };
            let values = elements.unwrap_or(values).into_iter();
            let list = values.map(|value| value.object().unwrap_or_default()).collect();
            return Self { list, damaged_lines: Vec::new() };
        }
        let mut records = Self { list: Vec::new(), damaged_lines: Vec::new() };
        // In JSON Lines, most lines are objects. Other damaged files get no records, and so an error.
        let mut object_lines = 0;
        for (number, line) in (1..).zip(text.lines()) {
            let known = records.list.len();
            for value in serde_json::Deserializer::from_str(line).into_iter::<&RawValue>() {
                let Ok(record) = value.and_then(|value| Object::parse(value.get())) else {
                    records.damaged_lines.push(number);
                    break;
                };
                records.list.push(record);
            }
            object_lines += usize::from(records.list.len() > known && !line.ends_with(','));
        }
        if object_lines <= records.damaged_lines.len() {
            records.list.clear();
        }
        records
    }
}

/// The file's text, unless it is no text. A log that is still being written may end inside a character.
pub(super) fn text_of(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, _, is_malformed) = UTF_8.decode(bytes);
    let is_cut = || str::from_utf8(bytes).is_err_and(|error| error.error_len().is_none());
    (!is_malformed || is_cut()).then_some(text)
}

/// A time in RFC 3339, or a number since 1970. The number's size tells its unit, from seconds to
/// nanoseconds, for any time after 1973.
pub(super) fn time(text: &str) -> Option<Timestamp> {
    let milliseconds = match text.trim().parse() {
        Ok(nanoseconds @ 1e17..) => nanoseconds / 1e6,
        Ok(microseconds @ 1e14..) => microseconds / 1e3,
        Ok(milliseconds @ 1e11..) => milliseconds,
        Ok(seconds) => seconds * 1e3,
        Err(_) => text.parse::<jiff::Timestamp>().ok()?.as_millisecond() as f64,
    };
    Some(Timestamp::new(milliseconds as u64))
}

/// The time under the first of `keys` that has a value.
pub(super) fn time_in(record: &Object<'_>, keys: &[&str]) -> Option<Timestamp> {
    time(&record.first(keys)?.text_or_json())
}

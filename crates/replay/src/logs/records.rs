//! Splits a file into its top-level JSON values, without parsing them yet.

use std::borrow::Cow;

use encoding_rs::UTF_8;
use foldback_provider::wire::{Json, Object, unwrapped};
use serde_json::value::RawValue;

use crate::schema::Timestamp;

/// How many places in one damaged line are tried as the start of a record.
const MOST_TEARS: usize = 8;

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
                    // Where whole records came first, the rest of the line is what was torn.
                    if records.list.len() == known {
                        records.list.extend(record_after_tear(line));
                    }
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

/// A program that was killed in the middle of a line writes its next record on that same line.
fn record_after_tear(line: &str) -> Option<Object<'_>> {
    // After these, an object is a value inside a record.
    let is_nested = |start: usize| line[..start].trim_end().ends_with([':', '[', ',']);
    let starts = line.match_indices("{\"").map(|(start, _)| start);
    let mut starts = starts.filter(|&start| start > 0 && !is_nested(start)).take(MOST_TEARS);
    starts.find_map(|start| Object::parse(&line[start..]).ok())
}

/// A file's text.
pub(super) struct Text<'a> {
    text: Cow<'a, str>,
    /// The numbers of the lines that are not UTF-8.
    malformed_lines: Vec<usize>,
}

impl<'a> Text<'a> {
    pub(super) fn decode(bytes: &'a [u8]) -> Self {
        let (text, _, is_malformed) = UTF_8.decode(bytes);
        let mut malformed_lines = Vec::new();
        if is_malformed {
            let lines = (1..).zip(bytes.split(|&byte| byte == b'\n'));
            let malformed = lines.filter(|(_, line)| str::from_utf8(line).is_err());
            malformed_lines.extend(malformed.map(|(number, _)| number));
        }
        Self { text, malformed_lines }
    }

    /// Its records, unless it is no text. A line that was cut short may end inside a character.
    pub(super) fn records(&self) -> Option<Records<'_>> {
        let records = Records::split(unwrapped(&self.text));
        let is_damaged = |line| records.damaged_lines.binary_search(line).is_ok();
        self.malformed_lines.iter().all(is_damaged).then_some(records)
    }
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

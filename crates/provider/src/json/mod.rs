//! JSON that is read in place, and changed only where it must be.

mod edited;
mod object;
mod splice;

use std::fmt;

use serde::de::{self, Deserializer as _};
use serde_json::Value;
use serde_json::value::RawValue;

pub(crate) use edited::{Edited, array, quoted};
pub use object::Object;
pub(crate) use splice::{Splice, range_in};

/// How deep arrays and objects may nest.
pub(crate) const MAX_DEPTH: usize = 128;

/// One valid JSON value, not yet taken apart. Fields that nobody asks for cost only a scan, and a
/// call's arguments keep the order of their keys and the digits of their numbers.
#[derive(Clone, Copy, Debug)]
pub struct Json<'a>(&'a str);

impl<'a> Json<'a> {
    /// Checks that `text` is one JSON value.
    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(text).map(Self::of)
    }

    /// The values of a text that holds several, one after another.
    pub fn parse_all(text: &'a str) -> serde_json::Result<Vec<Self>> {
        serde_json::Deserializer::from_str(text).into_iter().map(|raw| raw.map(Self::of)).collect()
    }

    fn of(raw: &'a RawValue) -> Self {
        Self(raw.get())
    }

    /// Its text, which is a slice of the text that it was parsed from.
    pub fn as_str(self) -> &'a str {
        self.0
    }

    /// Its type, for an error message.
    pub(crate) fn kind(self) -> &'static str {
        match self.0.as_bytes().first() {
            Some(b'{') => "an object",
            Some(b'[') => "an array",
            Some(b'"') => "a string",
            Some(b't' | b'f') => "a boolean",
            Some(b'n') => "null",
            _ => "a number",
        }
    }

    /// Its members, if it is an object.
    pub fn object(self) -> Option<Object<'a>> {
        self.0.starts_with('{').then(|| Object::parse(self.0).ok())?
    }

    /// Its elements, if it is an array.
    pub fn array(self) -> Option<Vec<Self>> {
        let elements: Vec<&RawValue> =
            self.0.starts_with('[').then(|| serde_json::from_str(self.0).ok())??;
        Some(elements.into_iter().map(Self::of).collect())
    }

    /// Its text, if it is a string. Half of a surrogate pair, which is left where a program cut a text in
    /// UTF-16 units, becomes U+FFFD.
    pub fn text(self) -> Option<String> {
        let read = || serde_json::Deserializer::from_str(self.0).deserialize_bytes(LossyText).ok();
        self.0.starts_with('"').then(read)?
    }

    pub(crate) fn is_string(self) -> bool {
        self.0.starts_with('"')
    }

    /// What stands between its quotes, or nothing if it is not a string. Pieces of a text are joined
    /// in this form, since one may end in the middle of a surrogate pair.
    pub(crate) fn escaped(self) -> &'a str {
        self.0.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or_default()
    }

    /// Its text if it is a string, and otherwise its compact JSON.
    pub fn text_or_json(self) -> String {
        self.text().unwrap_or_else(|| self.compact())
    }

    /// The same as a tree of values.
    pub fn value(self) -> Value {
        serde_json::from_str(&self.compact()).unwrap_or_default()
    }

    /// Its JSON without spacing or needless escapes. That is the same however it was printed.
    pub(crate) fn compact(self) -> String {
        let mut out = String::with_capacity(self.0.len());
        let mut rest = self.0;
        while !rest.is_empty() {
            let (between, quoted) = rest.split_at(rest.find('"').unwrap_or(rest.len()));
            out.extend(between.split_ascii_whitespace());
            let (string, after) = quoted.split_at(string_len(quoted.as_bytes()));
            if let Some(text) = Json(string).text() {
                out.push_str(&Value::String(text).to_string());
            }
            rest = after;
        }
        out
    }
}

impl fmt::Display for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

/// The elements of an array, or else the one value.
pub(crate) fn elements(json: Option<Json<'_>>) -> Vec<Json<'_>> {
    json.map(|json| json.array().unwrap_or_else(|| vec![json])).unwrap_or_default()
}

/// The offset of the first bracket that opens more than 128 levels, which is
/// more than serde_json reads.
pub fn too_deep(text: &str) -> Option<usize> {
    let (bytes, mut offset, mut depth) = (text.as_bytes(), 0, 0_usize);
    while let Some(byte) = bytes.get(offset) {
        match byte {
            b'"' => offset += string_len(&bytes[offset..]) - 1,
            b'{' | b'[' if depth == MAX_DEPTH => return Some(offset),
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        offset += 1;
    }
    None
}

/// The length, with both quotes, of the string that `bytes` start with.
fn string_len(bytes: &[u8]) -> usize {
    let mut offset = 1;
    while let Some(found) = bytes.get(offset..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest))
    {
        if bytes[offset + found] == b'"' {
            return offset + found + 1;
        }
        offset += found + 2;
    }
    bytes.len()
}

struct LossyText;

impl de::Visitor<'_> for LossyText {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<String, E> {
        let mut text = String::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            text.push_str(chunk.valid());
            // A surrogate arrives as three invalid bytes, of which this is the first.
            text.extend(chunk.invalid().starts_with(&[0xed]).then_some('\u{fffd}'));
        }
        Ok(text)
    }
}

//! A request body, split into its members and the items of its history in one pass.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use serde::de::{self, Deserializer as _};
use serde_json::value::RawValue;
use twox_hash::XxHash64;

use super::FoldError;
use super::format::RawFormat;
use super::splice::range_in;
use crate::Protocol;
use crate::json::Json;

/// A request that borrows the body it came in.
#[derive(Clone, Debug)]
pub struct RawRequest<'a> {
    pub(super) protocol: Protocol,
    pub(super) body: &'a str,
    members: Members<'a>,
    pub(super) items: Vec<RawItem<'a>>,
    /// Where the items stand in the body, without the array's brackets.
    pub(super) list: Range<usize>,
    /// Whether the body has one bare string in place of the array.
    pub(super) is_bare: bool,
    /// Whether `items` are no longer those of the body.
    pub(super) is_edited: bool,
}

/// The JSON of one item of a history.
#[derive(Clone, Debug)]
pub struct RawItem<'a> {
    json: Cow<'a, str>,
    hash: u64,
}

type Members<'a> = Vec<(String, &'a RawValue)>;

impl<'a> RawRequest<'a> {
    /// Splits `body`, without reading any item.
    ///
    /// # Errors
    ///
    /// If it is not a JSON object with a history, or is a request that cannot be folded.
    pub fn parse(protocol: Protocol, body: &'a [u8]) -> Result<Self, FoldError> {
        let malformed = |cause: &dyn fmt::Display| FoldError::Malformed(cause.to_string());
        let body = str::from_utf8(body).map_err(|error| malformed(&error))?;
        let key = protocol.wire().raw().history_key();
        // The first attempt fails if the history is not an array, and the second takes it whole.
        let (members, list) =
            split(body, Some(key)).or_else(|_| split(body, None)).map_err(|error| {
                malformed(&format_args!("it is not a JSON object: {}", place(&error)))
            })?;
        let items = list.iter().map(|item| RawItem::new(item.get())).collect();
        let mut request =
            Self { protocol, body, members, items, list: 0..0, is_bare: false, is_edited: false };
        if let Some(reason) = request.format().unsupported(&request) {
            return Err(FoldError::Unsupported(reason));
        }
        match (list.first().zip(list.last()), request.member(key)) {
            (Some((first, last)), _) => {
                request.list = range_in(body, first.get()).start..range_in(body, last.get()).end;
            }
            (None, Some(text))
                if protocol == Protocol::OpenAiResponses && text.starts_with('"') =>
            {
                request.items.push(RawItem::new(format!(r#"{{"role":"user","content":{text}}}"#)));
                (request.list, request.is_bare) = (range_in(body, text), true);
            }
            _ => return Err(malformed(&format_args!("it has no list of messages under {key:?}"))),
        }
        Ok(request)
    }

    /// Its protocol.
    pub fn protocol(&self) -> Protocol {
        self.protocol
    }

    /// The JSON of a member other than the history. One that is `null` counts as absent.
    pub fn member(&self, key: &str) -> Option<&'a str> {
        self.member_or_null(key).filter(|json| *json != "null")
    }

    /// The body that it came in.
    pub fn body(&self) -> &'a str {
        self.body
    }

    /// The text of its system prompt, if that stands apart from the history.
    pub fn system(&self) -> String {
        super::item::instructions(self.format().system_key().and_then(|key| self.json(key)))
    }

    /// The items of its history.
    pub fn items(&self) -> &[RawItem<'a>] {
        &self.items
    }

    /// Puts other items in the place of some of its own.
    pub fn replace(&mut self, range: Range<usize>, items: impl IntoIterator<Item = RawItem<'a>>) {
        self.items.splice(range, items);
        self.is_edited = true;
    }

    pub(super) fn member_or_null(&self, key: &str) -> Option<&'a str> {
        self.members.iter().rfind(|(name, _)| name == key).map(|(_, json)| json.get())
    }

    pub(super) fn json(&self, key: &str) -> Option<Json<'a>> {
        Json::parse(self.member(key)?).ok()
    }

    pub(super) fn model(&self) -> String {
        self.json("model").and_then(Json::text).unwrap_or_default()
    }

    pub(super) fn format(&self) -> &'static dyn RawFormat {
        self.protocol.wire().raw()
    }
}

impl<'a> RawItem<'a> {
    /// The item that `json` spells.
    pub fn new(json: impl Into<Cow<'a, str>>) -> Self {
        let json = json.into();
        Self { hash: XxHash64::oneshot(0, json.as_bytes()), json }
    }

    /// Its text.
    pub fn json(&self) -> &str {
        &self.json
    }

    /// A hash of its text, by which an item that was read before is known again.
    pub fn hash(&self) -> u64 {
        self.hash
    }

    /// The same item, without a copy of its text.
    pub fn borrowed(&self) -> RawItem<'_> {
        RawItem { json: Cow::Borrowed(&self.json), hash: self.hash }
    }
}

/// Where an error is. Serde's own message may quote the body, which must stay out of logs.
fn place(error: &serde_json::Error) -> String {
    format!("line {}, column {}", error.line(), error.column())
}

/// The members of the object in `body`, and apart from them the elements of the one under `list`.
fn split<'a>(
    body: &'a str,
    list: Option<&'static str>,
) -> serde_json::Result<(Members<'a>, Vec<&'a RawValue>)> {
    let mut reader = serde_json::Deserializer::from_str(body);
    let parts = reader.deserialize_map(Splitter { list })?;
    reader.end().map(|()| parts)
}

struct Splitter {
    list: Option<&'static str>,
}

impl<'a> de::Visitor<'a> for Splitter {
    type Value = (Members<'a>, Vec<&'a RawValue>);

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: de::MapAccess<'a>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        let (mut members, mut list) = (Vec::new(), Vec::new());
        while let Some(key) = map.next_key::<String>()? {
            match Some(key.as_str()) == self.list {
                true => list = map.next_value()?,
                false => members.push((key, map.next_value()?)),
            }
        }
        Ok((members, list))
    }
}

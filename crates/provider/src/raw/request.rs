//! A request body, split into its members and the items of its history in one pass.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use twox_hash::XxHash64;

use super::FoldError;
use super::slots::content_of;
use crate::Protocol;
use crate::item::{Block, Item};
use crate::json::{Object, range_in};

/// A request that borrows the body it came in.
#[derive(Clone, Debug)]
pub struct RawRequest<'a> {
    pub(super) protocol: Protocol,
    pub(super) body: &'a str,
    members: Object<'a>,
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

impl<'a> RawRequest<'a> {
    /// Splits `body`, without reading any item.
    ///
    /// # Errors
    ///
    /// If it is not a JSON object with a history, or is a request that cannot be folded.
    pub fn parse(protocol: Protocol, body: &'a [u8]) -> Result<Self, FoldError> {
        let malformed = |cause: &dyn fmt::Display| FoldError::Malformed(cause.to_string());
        let body = str::from_utf8(body).map_err(|error| malformed(&error))?;
        let key = protocol.wire().facts().history_key;
        // The first attempt fails if the history is not an array, and the second takes it whole.
        let split = Object::split(body, Some(key)).or_else(|_| Object::split(body, None));
        // Serde's own message may quote the body, which must stay out of logs.
        let (members, list) = split.map_err(|error| {
            let (line, column) = (error.line(), error.column());
            malformed(&format_args!("it is not a JSON object: line {line}, column {column}"))
        })?;
        if let Some(reason) = protocol.wire().unsupported(&members) {
            return Err(FoldError::Unsupported(reason));
        }
        let mut items: Vec<_> = list.iter().map(|item| RawItem::new(item.as_str())).collect();
        let bare = members.get(key).filter(|text| text.is_string() && key != "messages");
        let (first, last) = match (list.first().zip(list.last()), bare) {
            (Some((&first, &last)), _) => (first, last),
            (None, Some(text)) => {
                items.push(RawItem::new(format!(r#"{{"role":"user","content":{text}}}"#)));
                (text, text)
            }
            _ => return Err(malformed(&format_args!("it has no list of messages under {key:?}"))),
        };
        let list = range_in(body, first.as_str()).start..range_in(body, last.as_str()).end;
        Ok(Self { protocol, body, members, items, list, is_bare: bare.is_some(), is_edited: false })
    }

    /// Its protocol.
    pub fn protocol(&self) -> Protocol {
        self.protocol
    }

    /// Its members other than the history.
    pub fn members(&self) -> &Object<'a> {
        &self.members
    }

    /// The body that it came in.
    pub fn body(&self) -> &'a str {
        self.body
    }

    /// The text of its system prompt, if that stands apart from the history.
    pub fn system(&self) -> String {
        let system = self.protocol.wire().facts().system_key.and_then(|key| self.members.get(key));
        content_of(&Block::plain(system)).text().into_owned()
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

    pub(crate) fn read(&self, protocol: Protocol) -> Item<'_> {
        Item::read(protocol, &self.json)
    }

    /// The same item, without a copy of its text.
    pub fn borrowed(&self) -> RawItem<'_> {
        RawItem { json: Cow::Borrowed(&self.json), hash: self.hash }
    }
}

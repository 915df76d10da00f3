//! A request body, split into its members and the items of its history in one pass.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use twox_hash::XxHash64;

use super::FoldError;
use super::slots::content_of;
use crate::Protocol;
use crate::item::{Block, Item};
use crate::json::{Object, Splice, quoted, range_in};
use crate::relay::Round;

/// A request that borrows the body it came in.
#[derive(Clone, Debug)]
pub struct RawRequest<'a> {
    pub(super) protocol: Protocol,
    pub(super) body: &'a str,
    members: Object<'a>,
    pub(super) items: Vec<RawItem<'a>>,
    /// How many items the body has.
    pub(super) own_items: usize,
    /// Where the items stand in the body, without the array's brackets.
    pub(super) list: Range<usize>,
    /// Whether the body has one bare string in place of the array, or an empty array. `list` is then all of that.
    pub(super) is_bare: bool,
    /// Whether `items` are no longer those of the body.
    pub(super) is_edited: bool,
    /// The JSON of members that are to be sent in place of the body's, or beside them.
    changed_members: Vec<(&'static str, String)>,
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
    /// If it is not a JSON object with a history.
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
        let mut items: Vec<_> = list.iter().map(|item| RawItem::new(item.as_str())).collect();
        let bare = members.get(key).filter(|text| text.is_string() && key != "messages");
        let (first, last) = match (list.first().zip(list.last()), bare) {
            (Some((&first, &last)), _) => (first, last),
            (None, Some(text)) => {
                items.push(RawItem::new(format!(r#"{{"role":"user","content":{text}}}"#)));
                (text, text)
            }
            _ => {
                let Some(reason) = protocol.wire().unsupported(&members) else {
                    return Err(malformed(&format_args!(
                        "it has no list of messages under {key:?}"
                    )));
                };
                // A request that goes on from a stored response may add nothing to it.
                let empty = Object::parse(body).ok().and_then(|whole| whole.get(key));
                let empty = empty.filter(|list| list.array().is_some());
                empty.zip(empty).ok_or(FoldError::Unsupported(reason))?
            }
        };
        let is_bare = list.is_empty();
        let list = range_in(body, first.as_str()).start..range_in(body, last.as_str()).end;
        Ok(Self {
            protocol,
            body,
            members,
            own_items: items.len(),
            items,
            list,
            is_bare,
            is_edited: false,
            changed_members: Vec::new(),
        })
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

    /// Adds a hidden round: the provider's reply, and our `results` for it.
    pub fn add_round(&mut self, round: &Round, results: &[RawItem<'static>]) {
        let end = self.items.len();
        self.replace(end..end, round.items.iter().chain(results).cloned());
        for (key, json) in &round.carried_over {
            self.change_member(key, json.clone());
        }
    }

    /// Has `json` sent as its member `key`.
    pub fn change_member(&mut self, key: &'static str, json: String) {
        self.changed_members.retain(|(own, _)| *own != key);
        self.changed_members.push((key, json));
    }

    /// The id of the response that it goes on from, if the provider holds its history under that.
    pub fn continues(&self) -> Option<String> {
        self.members.filled(self.protocol.wire().facts().continuation_key?)
    }

    /// Makes it go on from the response `id`, with `results` before its own items.
    pub fn go_on_from(&mut self, id: &str, results: impl IntoIterator<Item = RawItem<'a>>) {
        self.changed_members
            .extend(self.protocol.wire().facts().continuation_key.map(|key| (key, quoted(id))));
        self.replace(0..0, results);
    }

    /// Its body, with the changes that were made to it.
    pub fn to_body(&self) -> String {
        let items: Vec<_> = self.items.iter().map(|item| Cow::from(item.json())).collect();
        self.write(&items, Splice::default())
    }

    /// Its body with these `items`, and with the changes in `splice` outside them.
    pub(super) fn write(&self, items: &[Cow<'_, str>], mut splice: Splice) -> String {
        for (key, json) in &self.changed_members {
            self.set_member(key, json.clone(), &mut splice);
        }
        let is_same =
            |(item, own): (&Cow<'_, str>, &RawItem<'_>)| std::ptr::eq(&**item, own.json());
        if self.is_edited
            || items.len() != self.items.len()
            || !items.iter().zip(&self.items).all(is_same)
        {
            let joined = items.join(",");
            splice.replace(
                self.list.clone(),
                if self.is_bare { format!("[{joined}]") } else { joined },
            );
        }
        splice.apply(self.body)
    }

    pub(super) fn set_member(&self, key: &str, json: String, splice: &mut Splice) {
        match self.members.get_or_null(key) {
            Some(own) => splice.replace(range_in(self.body, own.as_str()), json),
            None => {
                splice.insert(self.body.trim_end().len() - 1, format!(",{}:{json}", quoted(key)))
            }
        }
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

//! Names each point of a history, so that what was stored for it can be found again.
//!
//! A point is named by a hash of all that was said up to it. A retry, a rewind, a fork and a
//! sub-agent then need no case of their own: each finds what was stored for the part of its history
//! that it shares, and nothing else.
//!
//! A reply that has a random id is named by that id instead. Only the conversation that got the reply
//! can know it, so what was stored for it outlives an edit of the history before it.

use std::collections::HashSet;
use std::ops::Range;

use foldback_provider::Protocol;
use foldback_provider::schema::{AssistantMessage, Content, Part, ToolCall};
use foldback_provider::wire::{Gist, RawItem, RawRequest};
use serde_json::Value;
use sha2::{Digest as _, Sha256};

use crate::credential::User;

pub(super) type Digest = [u8; 32];

/// A client may give ids in place of a reply's items, or of those of one kind. The first id names the
/// reply, and the client may have left out this many items before it.
const NAMED_ITEMS: usize = 4;
/// A client may end a request with this many messages that it never stores.
const PASSING_ITEMS: usize = 3;
/// So many equal items in a row show that an edited history is the same conversation.
const MATCHED_ITEMS: usize = 3;

pub(super) struct Identity {
    user: User,
    protocol: Protocol,
    /// A hash of the user, the protocol and the system prompt, which the first point builds on.
    start: Digest,
    /// The hash of each item's bytes.
    hashes: Vec<u64>,
    points: Vec<Point>,
}

/// The end of a reply, or of any other item.
pub(super) struct Point {
    pub(super) items: Range<usize>,
    pub(super) is_reply: bool,
    /// What its record is stored under.
    pub(super) key: Digest,
    /// Whether `key` comes from a random id, and not from the history.
    pub(super) is_unique: bool,
    /// Whether it gives the ids of stored items in place of what they say.
    pub(super) is_named: bool,
    /// A hash of what it says itself.
    pub(super) own: u64,
    /// A hash of everything up to here, which the next point builds on.
    whole: Digest,
    /// The same without its last block, unless that is a result.
    without_last_block: Option<Digest>,
}

impl Point {
    pub(super) fn is_result(&self) -> bool {
        !self.is_reply && self.without_last_block.is_none()
    }
}

/// How a reply will be known when the client sends it back.
pub(super) struct Echo {
    /// The keys that its last point of the model's own may have.
    pub(super) keys: Vec<Digest>,
    pub(super) is_unique: bool,
    /// How many points of the model's own it has before that last one.
    pub(super) earlier_replies: usize,
    /// The own hash of each of its points. A result of the provider's own tool parts it into several.
    pub(super) points: Vec<u64>,
}

impl Identity {
    pub(super) fn new(user: User, protocol: Protocol) -> Self {
        Self { user, protocol, start: user.0, hashes: Vec::new(), points: Vec::new() }
    }

    pub(super) fn is_of(&self, user: User, protocol: Protocol) -> bool {
        (self.user, self.protocol) == (user, protocol)
    }

    pub(super) fn points(&self) -> &[Point] {
        &self.points
    }

    /// A hash of all that stands before the point at `index`.
    pub(super) fn history_before(&self, index: usize) -> Digest {
        self.points[..index].last().map_or(self.start, |point| point.whole)
    }

    /// How many of the first `items` have the same bytes as those of the last history.
    pub(super) fn shared_with(&self, items: &[RawItem<'_>]) -> usize {
        self.hashes.iter().zip(items).take_while(|(hash, item)| **hash == item.hash()).count()
    }

    /// Whether `items`, of which the first are `shared`, go on from the last history. One that shares
    /// no more than an opening is of another conversation, unless it is the same again near its end.
    pub(super) fn leads_to(&self, items: &[RawItem<'_>], shared: usize) -> bool {
        let len = self.hashes.len();
        let is_same =
            |index: usize| items.get(index).is_some_and(|item| item.hash() == self.hashes[index]);
        // A client may not have stored the last two items. Of a short history, all is its opening.
        let mut near_end = (len / 2..len).rev().skip(2).take(MATCHED_ITEMS);
        shared * 2 > len || near_end.len() == MATCHED_ITEMS && near_end.all(is_same)
    }

    /// Moves on to the history of `request`. Returns how many points it did not need to read again.
    pub(super) fn update(&mut self, request: &RawRequest<'_>) -> usize {
        let items = request.items();
        let start =
            Hash::after(&self.user.0).with(self.protocol.as_str(), &request.system()).finish();
        let shared = if start == self.start { self.shared_with(items) } else { 0 };
        self.start = start;
        self.hashes = items.iter().map(RawItem::hash).collect();
        // A reply at the end of what is shared may have gained items.
        let is_final = |point: &Point| point.items.end + usize::from(point.is_reply) <= shared;
        let unchanged = self.points.partition_point(is_final);
        self.points.truncate(unchanged);
        let first = self.points.last().map_or(0, |point| point.items.end);
        self.points.extend(self.read(self.history_before(unchanged), items, first));
        unchanged
    }

    /// How `reply` will be known, if it has anything of the model's.
    ///
    /// With `may_lose_last_words`, it is known too if the client takes the last things that it said out
    /// of its history again. With `may_be_named`, it is known too by the ids of its items.
    pub(super) fn echo(
        &self,
        reply: &[RawItem<'_>],
        may_lose_last_words: bool,
        may_be_named: bool,
    ) -> Option<Echo> {
        let whole = self.history_before(self.points.len());
        let points = self.read(whole, reply, 0);
        let index = points.iter().rposition(|point| point.is_reply)?;
        let (mut keys, is_unique) = (vec![points[index].key], points[index].is_unique);
        if may_lose_last_words && !is_unique {
            let last = self.points.iter().rev().take(PASSING_ITEMS);
            let shorter = last.map_while(|point| point.without_last_block);
            keys.extend(shorter.map(|shorter| self.read(shorter, reply, 0)[index].key));
        }
        if may_be_named {
            let mut kinds = HashSet::new();
            for (place, (kind, id)) in reply.iter().filter_map(RawItem::kind_and_id).enumerate() {
                if kinds.insert(kind) || place < NAMED_ITEMS {
                    keys.push(self.key_of_item(&whole, &id));
                }
            }
        }
        let earlier_replies = replies(&points[..index]).count();
        let points = points.iter().map(|point| point.own).collect();
        Some(Echo { keys, is_unique, earlier_replies, points })
    }

    /// The points of the `items` from `first` on, after a history whose hash is `before`.
    fn read(&self, mut before: Digest, items: &[RawItem<'_>], first: usize) -> Vec<Point> {
        let mut points = Vec::new();
        let mut rest =
            items[first..].iter().map(|item| item.gist(self.protocol)).zip(first..).peekable();
        while let Some((gist, index)) = rest.next() {
            let point = match gist {
                Gist::Fixed(text) => {
                    input(before, index, [(Hash::new().with("fixed", &text).finish(), false)])
                }
                Gist::Input(inputs) => {
                    let block = |(id, content): (Option<String>, Content)| {
                        (hash_input(id.as_deref(), &content), id.is_some())
                    };
                    input(before, index, inputs.into_iter().map(block))
                }
                Gist::Reply(first) => {
                    let (mut parts, mut end) = (first.parts().to_vec(), index + 1);
                    while let Some((Gist::Reply(more), _)) =
                        rest.next_if(|(gist, _)| matches!(gist, Gist::Reply(_)))
                    {
                        parts.extend_from_slice(more.parts());
                        end += 1;
                    }
                    let named = items[index..end].iter().find_map(RawItem::refers_to);
                    self.reply(before, index..end, &parts.into_iter().collect(), named)
                }
            };
            before = point.whole;
            points.push(point);
        }
        points
    }

    /// Clients join and trim a reply's texts, reorder its blocks and drop its reasoning, so none of
    /// that counts. Some rewrite arguments, so those count only where no id tells two replies apart.
    fn reply(
        &self,
        before: Digest,
        items: Range<usize>,
        reply: &AssistantMessage,
        named: Option<String>,
    ) -> Point {
        let text: String = reply.texts().flat_map(str::split_whitespace).collect();
        let mut hash =
            Hash::new().with("reply", &text).with("item", named.as_deref().unwrap_or_default());
        for call in reply.calls() {
            hash = hash.with("call", call.id().as_str()).with("name", call.name());
        }
        let without_arguments = hash.clone().finish();
        for call in reply.calls() {
            let sorted = call.parse_arguments().map(|arguments| {
                let mut arguments = Value::from(arguments);
                arguments.sort_all_objects();
                arguments.to_string()
            });
            hash = hash.with("arguments", sorted.as_deref().unwrap_or(call.arguments()));
        }
        let own = hash.finish();
        let whole = Hash::after(&before).then(&own);
        let is_named = named.is_some();
        let (key, is_unique) = match named {
            Some(id) => (self.key_of_item(&before, &id), looks_random(&id)),
            None if reply.calls().any(has_random_id) => (
                Hash::after(&self.user.0)
                    .with("reply", self.protocol.as_str())
                    .then(&without_arguments),
                true,
            ),
            None => (whole, false),
        };
        Point {
            items,
            is_reply: true,
            key,
            is_unique,
            is_named,
            own: short(&without_arguments),
            whole,
            without_last_block: None,
        }
    }

    fn key_of_item(&self, history: &Digest, id: &str) -> Digest {
        Hash::after(if looks_random(id) { &self.user.0 } else { history }).with("item", id).finish()
    }
}

/// The replies among `points` with their indexes, the latest first.
pub(super) fn replies(points: &[Point]) -> impl Iterator<Item = (usize, &Point)> {
    points.iter().enumerate().rev().filter(|(_, point)| point.is_reply)
}

/// The keys that `reply` may have when it comes back, after a history whose hash is `before`.
pub(crate) fn keys_of_reply(
    user: User,
    protocol: Protocol,
    before: Digest,
    reply: &[RawItem<'_>],
    may_be_named: bool,
) -> Vec<Digest> {
    let identity = Identity { start: before, ..Identity::new(user, protocol) };
    identity.echo(reply, false, may_be_named).map(|echo| echo.keys).unwrap_or_default()
}

/// The key of the record for the response that a client knows by `id`.
pub(super) fn key_of_response(user: User, id: &str) -> Digest {
    Hash::after(&user.0).with("response", id).finish()
}

/// The point of the item at `index`, from each block's hash and whether it is a result. It does not
/// matter how blocks are grouped into items.
fn input(before: Digest, index: usize, blocks: impl IntoIterator<Item = (Digest, bool)>) -> Point {
    let (mut whole, mut own, mut without_last_block) = (before, 0, None);
    for (block, is_result) in blocks {
        without_last_block = (!is_result).then_some(whole);
        whole = Hash::after(&whole).then(&block);
        own ^= short(&block);
    }
    Point {
        items: index..index + 1,
        is_reply: false,
        key: whole,
        is_unique: false,
        is_named: false,
        own,
        whole,
        without_last_block,
    }
}

fn hash_input(call_id: Option<&str>, content: &Content) -> Digest {
    let add = |hash: Hash, part: &Part| match part {
        Part::Text(text) => hash.with("text", text),
        other => hash.with("part", &serde_json::to_string(other).unwrap_or_default()),
    };
    content
        .parts()
        .iter()
        .fold(Hash::new().with("input", call_id.unwrap_or_default()), add)
        .finish()
}

/// Hosted providers give each call a random id. Many other servers count, as in `call_0`, and some put
/// the tool's name before the count.
fn has_random_id(call: &ToolCall) -> bool {
    looks_random(call.id().as_str())
        && !(looks_random(call.name()) && call.id().as_str().contains(call.name()))
}

fn looks_random(id: &str) -> bool {
    id.split(|letter: char| !letter.is_ascii_alphanumeric()).any(|run| run.len() >= 20)
}

fn short(digest: &Digest) -> u64 {
    u64::from_le_bytes(std::array::from_fn(|index| digest[index]))
}

#[derive(Clone)]
struct Hash(Sha256);

impl Hash {
    fn new() -> Self {
        Self(Sha256::new())
    }

    fn after(digest: &Digest) -> Self {
        Self(Sha256::new_with_prefix(digest))
    }

    /// The length goes in too, so that no two lists of texts hash alike.
    fn with(self, kind: &str, text: &str) -> Self {
        Self(
            self.0
                .chain_update(kind)
                .chain_update((text.len() as u64).to_le_bytes())
                .chain_update(text),
        )
    }

    fn then(self, digest: &Digest) -> Digest {
        Self(self.0.chain_update(digest)).finish()
    }

    fn finish(self) -> Digest {
        self.0.finalize().into()
    }
}

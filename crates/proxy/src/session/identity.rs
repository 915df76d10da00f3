//! Names each point of a history by a hash of all that was said up to it.
//!
//! A retry, a rewind, a fork and a sub-agent then need no case of their own: each finds what was
//! stored for the part of its history that it shares, and nothing else.

use std::ops::Range;

use foldback_provider::Protocol;
use foldback_provider::schema::{AssistantMessage, Part};
use foldback_provider::wire::{Gist, RawItem, RawRequest};
use serde_json::Value;
use sha2::{Digest as _, Sha256};

use crate::credential::User;

pub(super) type Digest = [u8; 32];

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
    /// What its record is stored under. It leaves out the arguments of a reply that its call ids
    /// identify, since some clients rewrite those.
    pub(super) key: Digest,
    /// A hash of everything up to here, which the next point builds on.
    pub(super) whole: Digest,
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

    /// How many items the last history had.
    pub(super) fn len(&self) -> usize {
        self.hashes.len()
    }

    /// How many of the first `items` have the same bytes as those of the last history.
    pub(super) fn shared_with(&self, items: &[RawItem<'_>]) -> usize {
        self.hashes.iter().zip(items).take_while(|(hash, item)| **hash == item.hash()).count()
    }

    /// Moves on to the history of `items`. Returns how many points it did not need to read again.
    pub(super) fn update(&mut self, request: &RawRequest<'_>) -> usize {
        let items = request.items();
        let mut start = Chain(Sha256::new_with_prefix(self.user.0));
        start.add(self.protocol.as_str(), &request.system());
        let start = start.finish();
        let shared = if start == self.start { self.shared_with(items) } else { 0 };
        self.start = start;
        self.hashes = items.iter().map(RawItem::hash).collect();
        // A reply at the end of what is shared may have gained items.
        let is_final = |point: &Point| point.items.end + usize::from(point.is_reply) <= shared;
        let unchanged = self.points.partition_point(is_final);
        self.points.truncate(unchanged);

        let (start, protocol) = (self.points.last().map_or(0, |it| it.items.end), self.protocol);
        let mut rest =
            items[start..].iter().map(|item| item.gist(protocol)).zip(start..).peekable();
        while let Some((gist, index)) = rest.next() {
            let mut hash = self.chain();
            match gist {
                Gist::Fixed(text) => hash.add("fixed", &text),
                Gist::Input(inputs) => {
                    for (call_id, content) in inputs {
                        hash.add("input", &call_id.unwrap_or_default());
                        content.parts().iter().for_each(|part| hash.add_part(part));
                    }
                }
                Gist::Reply(first) => {
                    let (mut parts, mut end) = (first.parts().to_vec(), index + 1);
                    while let Some((Gist::Reply(more), _)) =
                        rest.next_if(|it| matches!(it.0, Gist::Reply(_)))
                    {
                        parts.extend_from_slice(more.parts());
                        end += 1;
                    }
                    self.points.push(hash.reply(&parts.into_iter().collect(), index..end));
                    continue;
                }
            }
            let key = hash.finish();
            self.points.push(Point { items: index..index + 1, is_reply: false, key, whole: key });
        }
        unchanged
    }

    /// The key that `reply` will have when the client sends it back.
    pub(super) fn key_of_next(&self, reply: &[RawItem<'_>]) -> Digest {
        let parts = reply.iter().flat_map(|item| match item.gist(self.protocol) {
            Gist::Reply(reply) => reply.parts().to_vec(),
            _ => Vec::new(),
        });
        self.chain().reply(&parts.collect(), 0..0).key
    }

    fn chain(&self) -> Chain {
        Chain(Sha256::new_with_prefix(self.points.last().map_or(self.start, |point| point.whole)))
    }
}

struct Chain(Sha256);

impl Chain {
    /// The length goes in too, so that no two lists of texts hash alike.
    fn add(&mut self, kind: &str, text: &str) {
        self.0.update(kind);
        self.0.update((text.len() as u64).to_le_bytes());
        self.0.update(text);
    }

    fn add_part(&mut self, part: &Part) {
        match part {
            Part::Text(text) => self.add("text", text),
            other => self.add("part", &serde_json::to_string(other).unwrap_or_default()),
        }
    }

    /// Clients join and trim a reply's texts, reorder its blocks and drop its reasoning, so none of
    /// that counts.
    fn reply(mut self, reply: &AssistantMessage, items: Range<usize>) -> Point {
        self.add("reply", &reply.texts().flat_map(str::split_whitespace).collect::<String>());
        for call in reply.calls() {
            self.add("call", call.id().as_str());
            self.add("name", call.name());
        }
        let without_arguments = self.0.clone().finalize().into();
        for call in reply.calls() {
            let sorted = call.parse_arguments().map(|arguments| {
                let mut arguments = Value::from(arguments);
                arguments.sort_all_objects();
                arguments.to_string()
            });
            self.add("arguments", sorted.as_deref().unwrap_or(call.arguments()));
        }
        let whole = self.finish();
        let is_unique = reply.calls().any(|call| looks_random(call.id().as_str()));
        Point {
            items,
            is_reply: true,
            key: if is_unique { without_arguments } else { whole },
            whole,
        }
    }

    fn finish(self) -> Digest {
        self.0.finalize().into()
    }
}

/// Hosted providers give each call a random id. Many other servers count, as in `call_0`.
fn looks_random(id: &str) -> bool {
    id.split(|letter: char| !letter.is_ascii_alphanumeric()).any(|run| run.len() >= 20)
}

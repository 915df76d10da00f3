//! Keeps a folder's history the same as that of each request, reading only what is new.
//!
//! The folder's items are called *entries* here, to tell them from the request's. One entry may
//! span several items, as a reply does in Responses, and one item may hold several entries, as
//! Anthropic's results do.

use std::collections::HashMap;
use std::iter::Peekable;
use std::ops::Range;

use foldback_llm::{Folder, PromptItem};

use super::RawItem;
use super::slots::{Slot, Source, content_of};
use crate::Protocol;
use crate::item::{Block, Bond, Item, Kind, Role};
use crate::schema::{AssistantMessage, Content, Note, NoteKind, ToolCall, ToolResult};

/// How Claude Code opens the text that it adds to its own results.
const REMARK: &str = "<system-reminder>";

#[derive(Clone, Debug, Default)]
pub(super) struct History {
    /// The hash of each item.
    hashes: Vec<u64>,
    /// Where each step ends. It is read whole or not at all.
    steps: Vec<End>,
    /// One for each of the folder's items.
    pub(super) entries: Vec<Entry>,
}

/// How many items and entries there are up to the end of a step.
#[derive(Clone, Copy, Debug, Default)]
struct End {
    items: usize,
    entries: usize,
}

/// Where one of the folder's items stands in the request.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub(super) items: Range<usize>,
    /// The blocks that hold it, where it shares its item with other entries.
    pub(super) blocks: Vec<Range<usize>>,
    /// The place of each of its parts.
    pub(super) slots: Vec<Slot>,
}

impl History {
    /// Makes `folder` hold what `items` say. An item whose bytes changed is read again, but is not
    /// counted again if it still says the same, as when a cache mark has moved on from it.
    pub(super) fn update(
        &mut self,
        protocol: Protocol,
        items: &[RawItem<'_>],
        folder: &mut Folder,
    ) {
        let known =
            self.hashes.iter().zip(items).take_while(|(hash, it)| **hash == it.hash()).count();
        // The step of the last known item is read again, since the new items may belong to it.
        self.steps.truncate(self.steps.partition_point(|end| end.items < known));
        let start = self.steps.last().copied().unwrap_or_default();
        self.hashes.truncate(known);
        self.hashes.extend(items[known..].iter().map(RawItem::hash));
        self.entries.truncate(start.entries);

        let rest = items.iter().enumerate().skip(start.items);
        let mut rest = rest
            .map(|(index, item)| {
                (Source { protocol, index, json: item.json() }, item.read(protocol))
            })
            .peekable();
        while let Some(step) = Step::read(&mut rest) {
            let at = step.range().end;
            for (said, entry) in step.into_entries() {
                let index = self.entries.len();
                if folder.items().get(index) != Some(&said) {
                    folder.truncate(index);
                    folder.push(said);
                }
                self.entries.push(entry);
            }
            self.steps.push(End { items: at, entries: self.entries.len() });
        }
        folder.truncate(self.entries.len());
    }
}

/// A reply with the items that hold its results, or else any one item.
struct Step<'a>(Vec<(Source<'a>, Item<'a>)>);

impl<'a> Step<'a> {
    fn read(items: &mut Peekable<impl Iterator<Item = (Source<'a>, Item<'a>)>>) -> Option<Self> {
        let mut step = Self(vec![items.next()?]);
        while let Some(next) = items.next_if(|(_, next)| step.takes(next)) {
            step.0.push(next);
        }
        Some(step)
    }

    fn takes(&self, next: &Item<'_>) -> bool {
        let (Some((_, first)), Some((_, last))) = (self.0.first(), self.0.last()) else {
            return false;
        };
        first.role == Role::Assistant
            && match next.role {
                Role::System => false,
                // Reasoning must stay with whatever it led to.
                Role::Unknown => last.blocks.last().is_some_and(|block| {
                    matches!(&block.kind, Kind::Thought(thought) if thought.bond == Bond::ToWhatFollows)
                }),
                Role::Assistant => last.role != Role::User && next.protocol.wire().facts().joins_replies,
                Role::User => next.results().next().is_some(),
            }
    }

    fn range(&self) -> Range<usize> {
        let start = self.0.first().map_or(0, |(source, _)| source.index);
        start..start + self.0.len()
    }

    /// Whether it must not be folded, since we do not know it or later steps rely on it.
    fn stays(&self) -> bool {
        self.0.iter().any(|(_, item)| {
            let is_unknown = |block: &Block<'_>| {
                item.role == Role::Assistant && matches!(block.kind, Kind::Unknown)
            };
            matches!(item.role, Role::System | Role::Unknown)
                || item
                    .blocks
                    .iter()
                    .any(|block| is_unknown(block) || item.protocol.wire().lasts(block))
        })
    }

    fn into_entries(self) -> Vec<(PromptItem, Entry)> {
        let items = self.range();
        if self.stays() {
            let text = match &self.0[..] {
                [(_, item)] if item.role == Role::System => {
                    content_of(&item.blocks).text().into_owned()
                }
                all => all.iter().map(|(source, _)| source.json).collect(),
            };
            let entry = Entry { items, blocks: Vec::new(), slots: Vec::new() };
            return vec![(Note::new(NoteKind::Context, text).with_pinned(true).into(), entry)];
        }
        let (replies, inputs) =
            self.0.split_at(self.0.partition_point(|(_, item)| item.role == Role::Assistant));
        let parts = replies.iter().flat_map(|(source, item)| {
            item.blocks.iter().filter_map(|block| source.of_reply(block))
        });
        let (parts, slots): (Vec<_>, Vec<_>) = parts.unzip();
        let reply = AssistantMessage::from_iter(parts);
        let calls = reply.calls().map(|call| (call.id().as_str(), call)).collect();
        let mut entries: Vec<_> =
            inputs.iter().flat_map(|(source, item)| input_entries(*source, item, &calls)).collect();
        if !replies.is_empty() {
            let entry = Entry {
                items: items.start..items.start + replies.len(),
                blocks: Vec::new(),
                slots,
            };
            entries.insert(0, (reply.into(), entry));
        }
        entries
    }
}

/// Each result in an item, and then all its other blocks as one entry.
fn input_entries(
    source: Source<'_>,
    item: &Item<'_>,
    calls: &HashMap<&str, &ToolCall>,
) -> Vec<(PromptItem, Entry)> {
    let entry = |holders: &[&Block<'_>], parts: &[&Block<'_>]| {
        let (parts, slots): (Vec<_>, _) = parts.iter().map(|block| source.of_input(block)).unzip();
        let blocks = holders.iter().map(|block| source.range(block.json)).collect();
        (Content::from_iter(parts), Entry { items: source.index..source.index + 1, blocks, slots })
    };
    let (mut entries, mut said) = (Vec::new(), Vec::new());
    for block in &item.blocks {
        let Kind::Result(result) = &block.kind else {
            said.push(block);
            continue;
        };
        let (content, entry) = entry(&[block], &Vec::from_iter(&Block::plain(result.content)));
        let stray = ToolCall::new(result.call_id.as_deref().unwrap_or_default(), "", "");
        let call = calls.get(stray.id().as_str()).copied().unwrap_or(&stray);
        let make = if result.is_error { ToolResult::error } else { ToolResult::new };
        entries.push((make(call, content).into(), entry));
    }
    if entries.is_empty() || !said.is_empty() {
        let (content, entry) = entry(&said, &said);
        let is_remark = |block: &&Block<'_>| matches!(&block.kind, Kind::Text(text) if text.text.trim_start().starts_with(REMARK));
        entries.push(match !entries.is_empty() && said.iter().all(is_remark) {
            true => (Note::new(NoteKind::Correction, content).into(), entry),
            false => (PromptItem::user(content), entry),
        });
    }
    entries
}

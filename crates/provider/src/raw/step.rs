//! Groups a history's items into steps, and tells a folder what each says.
//!
//! The folder's items are called *entries* here, to tell them from the request's. One entry may
//! span several items, as a reply does in Responses, and one item may hold several entries, as
//! Anthropic's results do.

use std::collections::{HashMap, HashSet};
use std::iter::Peekable;
use std::ops::Range;

use foldback_llm::PromptItem;

use super::slots::{Form, Slot, Source};
use crate::item::ties::Ties;
use crate::item::{Block, Item, Kind, Role, ToolKind};
use crate::schema::{AssistantMessage, AssistantPart, Content, ToolCall, ToolResult};

/// Where one of the folder's items stands in the request.
#[derive(Clone, Debug, Default)]
pub(super) struct Entry {
    /// The indexes of its items. One that was made up to complete a step has none.
    pub(super) items: Vec<usize>,
    /// The blocks that hold it, where it shares its item with other entries.
    pub(super) blocks: Vec<Range<usize>>,
    /// The place of each of its parts.
    pub(super) slots: Vec<Slot>,
    /// Whether it must never be clipped.
    pub(super) is_whole: bool,
}

/// An item that has been read, with the ties of each of its blocks.
pub(super) struct Read<'a> {
    pub(super) source: Source<'a>,
    pub(super) item: Item<'a>,
    pub(super) ties: Vec<Ties>,
}

/// A reply with the items that hold its results, or else one message.
///
/// An item of an unknown kind belongs to the step whose id it names. If it names none, it is part of
/// the reply that it follows, or else of the next.
#[derive(Default)]
pub(super) struct Step<'a> {
    pub(super) items: Vec<Read<'a>>,
    ids: HashSet<String>,
    /// The ids of the calls that it has results for. A reference to a stored call does not show one.
    answered: HashSet<String>,
    /// Whether its last item holds results, or answers as they do.
    ends_on_results: bool,
}

impl<'a> Read<'a> {
    pub(super) fn new(source: Source<'a>) -> Self {
        let item = Item::read(source.protocol, source.json);
        let ties = item.blocks.iter().map(|block| source.protocol.wire().ties(block)).collect();
        Self { source, item, ties }
    }

    pub(super) fn blocks(&self) -> impl Iterator<Item = (&Block<'a>, &Ties)> {
        self.item.blocks.iter().zip(&self.ties)
    }

    fn is_of_reply(&self) -> bool {
        matches!(self.item.role, Role::Assistant | Role::Unknown)
    }

    fn has_thought(&self) -> bool {
        self.item.blocks.iter().any(|block| matches!(block.kind, Kind::Thought(_)))
    }

    fn holds_results(&self) -> bool {
        self.item.results().next().is_some()
    }
}

impl<'a> Step<'a> {
    pub(super) fn read(items: &mut Peekable<impl Iterator<Item = Read<'a>>>) -> Option<Self> {
        let mut step = Self::default();
        step.add(items.next()?);
        while let Some(next) = items.next_if(|next| step.takes(next)) {
            step.add(next);
        }
        Some(step)
    }

    /// The message that it is, unless it has a reply or results.
    pub(super) fn message(&self) -> Option<&Read<'a>> {
        self.items.first().filter(|first| !first.is_of_reply() && !first.holds_results())
    }

    pub(super) fn ends_on_results(&self) -> bool {
        self.ends_on_results
    }

    pub(super) fn has_id(&self, id: &str) -> bool {
        self.ids.contains(id)
    }

    pub(super) fn into_ids(self) -> HashSet<String> {
        self.ids
    }

    /// The reply and each result. A folder takes only whole steps, so a result whose call is not in
    /// this step gets a made-up call, and a call whose result is not gets a made-up result.
    pub(super) fn entries(&self) -> Vec<(PromptItem, Entry)> {
        let (mut parts, mut reply) = (Vec::new(), Entry::default());
        let mut for_programs = HashSet::new();
        for read in self.items.iter().filter(|read| read.is_of_reply()) {
            reply.items.push(read.source.index);
            for (block, ties) in read.blocks() {
                for_programs.extend(ties.ids.iter().filter(|_| ties.is_from_a_program).cloned());
                if let Some((part, slot)) = read.source.of_reply(block) {
                    parts.push(part);
                    reply.slots.push(slot);
                }
            }
        }

        let mut unanswered: HashMap<String, Vec<(usize, ToolCall)>> = HashMap::new();
        for (place, part) in parts.iter().enumerate().rev() {
            if let AssistantPart::Call(call) = part {
                unanswered.entry(call.id().to_string()).or_default().push((place, call.clone()));
            }
        }
        // Each has the place of its call in the reply.
        let mut results: Vec<(usize, PromptItem, Entry)> = Vec::new();
        for read in self.items.iter().filter(|read| !read.is_of_reply()) {
            for (block, ties) in read.blocks() {
                let Kind::Result(result) = &block.kind else { continue };
                let id = result.call_id.as_deref().unwrap_or_default();
                let (place, call) =
                    unanswered.get_mut(id).and_then(Vec::pop).unwrap_or_else(|| {
                        let call = ToolCall::new(id, "tool", "{}");
                        parts.push(AssistantPart::Call(call.clone()));
                        (parts.len() - 1, call)
                    });
                let content = Block::plain(result.content);
                let (content, mut entry) = input(read.source, [block], &content);
                entry.is_whole = ties.lasts || for_programs.contains(id);
                let make = if result.is_error { ToolResult::error } else { ToolResult::new };
                results.push((place, make(&call, content).into(), entry));
            }
            // A block of an unknown kind goes or stays with the results beside it.
            let others = read
                .item
                .blocks
                .iter()
                .filter(|block| !is_said(block) && !matches!(block.kind, Kind::Result(_)));
            if let Some((.., last)) = results.last_mut() {
                last.blocks.extend(others.map(|block| read.source.range(block.json)));
            }
        }
        if self.ends_on_results || !results.is_empty() {
            for (place, call) in unanswered.into_values().flatten() {
                results.push((place, ToolResult::new(&call, "").into(), Entry::default()));
            }
        }
        // A folder files results in linear time only in call order. They are still sent as they came.
        results.sort_by_key(|(place, ..)| *place);
        let results = results.into_iter().map(|(_, said, entry)| (said, entry));
        [(AssistantMessage::from_iter(parts).into(), reply)].into_iter().chain(results).collect()
    }

    /// What stands beside the results in each of its items.
    pub(super) fn remarks(&self) -> impl Iterator<Item = (Content, Entry)> {
        self.items.iter().filter(|read| !read.is_of_reply()).filter_map(|read| {
            let said = read.item.blocks.iter().filter(|block| is_said(block));
            let (content, entry) = input(read.source, said.clone(), said);
            (!entry.blocks.is_empty()).then_some((content, entry))
        })
    }

    fn add(&mut self, read: Read<'a>) {
        self.ends_on_results = read.holds_results() || self.is_answered_by(&read);
        self.answered.extend(read.item.results().filter_map(|result| result.call_id.clone()));
        self.ids.extend(read.ties.iter().flat_map(|ties| ties.ids.iter().cloned()));
        self.items.push(read);
    }

    fn takes(&self, next: &Read<'_>) -> bool {
        self.message().is_none()
            && match next.item.role {
                Role::System => false,
                Role::User => next.holds_results(),
                Role::Unknown => !self.ends_on_results || self.is_answered_by(next),
                Role::Assistant => {
                    let follows_unknown =
                        self.items.iter().all(|read| read.item.role == Role::Unknown);
                    let joins = next.source.protocol.wire().facts().joins_replies;
                    if self.ends_on_results {
                        joins && self.may_go_on_after_results() && !next.has_thought()
                    } else {
                        joins || follows_unknown
                    }
                }
            }
    }

    /// Whether its results may be those of tools that the provider ran within the reply. What follows
    /// them then needs the reply's reasoning.
    fn may_go_on_after_results(&self) -> bool {
        let mut calls = self.items.iter().flat_map(|read| read.item.calls());
        // A reference to a stored item counts as hosted, and may stand for reasoning.
        let mut blocks = self.items.iter().flat_map(|read| &read.item.blocks);
        blocks.any(|block| matches!(block.kind, Kind::Thought(_) | Kind::Hosted))
            && calls.all(|call| call.tool == ToolKind::Special)
    }

    /// Whether `next` is of an unknown kind, and names something in this step as a result would.
    fn is_answered_by(&self, next: &Read<'_>) -> bool {
        let mut names = next.ties.iter().flat_map(|ties| &ties.names);
        next.item.role == Role::Unknown
            && names.any(|id| self.ids.contains(id) || self.answered.contains(id))
    }
}

fn is_said(block: &Block<'_>) -> bool {
    matches!(block.kind, Kind::Text(_) | Kind::Attachment)
}

/// The entry for the `parts` of a message or a result, which stand in the blocks `holders`.
pub(super) fn input<'b, 'j: 'b>(
    source: Source<'_>,
    holders: impl IntoIterator<Item = &'b Block<'j>>,
    parts: impl IntoIterator<Item = &'b Block<'j>>,
) -> (Content, Entry) {
    let mut holders = holders.into_iter().peekable();
    let in_result = holders.peek().is_some_and(|block| matches!(block.kind, Kind::Result(_)));
    let (parts, slots): (Vec<_>, Vec<Slot>) =
        parts.into_iter().map(|block| source.of_input(block, in_result)).unzip();
    let blocks = holders.map(|block| source.range(block.json)).collect();
    let is_whole = slots.iter().any(|slot| slot.form == Form::Sealed);
    (Content::from_iter(parts), Entry { items: vec![source.index], blocks, slots, is_whole })
}

//! Collects recorded messages, and puts each result with its call.

use std::collections::{HashMap, VecDeque};

use foldback_llm::PromptItem;

use super::error::quoted;
use super::skipped::Skipped;
use crate::item::content::attachment;
use crate::item::draft::Draft;
use crate::item::{Block, Item, Kind, Output, Role, Seal};
use crate::json::{Json, Object};
use crate::schema::{AssistantMessage, AssistantPart, CallId, Content, Part, ToolCall, ToolResult};

/// Reads recorded messages of any protocol, one at a time, for a reader of some program's log.
///
/// What the user said and each reply is an entry, and entries are numbered from 0. Nothing fails:
/// what cannot be kept is passed over, and listed by [`take_skipped`](Self::take_skipped). An unknown
/// value in what the user said is kept as its JSON, and a call with no name is kept with an empty one.
///
/// A recording does not say which server its reasoning came from, so the origin is the protocol's
/// name alone. No server has that origin: the reasoning is kept and exported, and never sent.
#[derive(Debug, Default)]
pub struct TranscriptBuilder {
    system: Vec<String>,
    entries: Vec<Pending>,
    /// Whether the next item of Responses belongs to the last entry.
    is_reply_open: bool,
    /// The unanswered calls with each id. A later reply that uses an id again takes it over.
    waiting: HashMap<CallId, VecDeque<CallPlace>>,
    skipped: Vec<Skipped>,
    /// Whether what could be kept only in an altered form is skipped too.
    is_strict: bool,
}

/// What a [`TranscriptBuilder`] has collected.
#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    /// What the user said, or a system message that came after the start.
    User(Content),
    /// A reply, and those of its results that were recorded, in call order.
    Step(AssistantMessage, Vec<ToolResult>),
}

impl Entry {
    /// The items that it is in a prompt.
    pub fn into_items(self) -> Vec<PromptItem> {
        match self {
            Self::User(content) => vec![PromptItem::user(content)],
            Self::Step(reply, results) => [reply.into()]
                .into_iter()
                .chain(results.into_iter().map(PromptItem::from))
                .collect(),
        }
    }
}

#[derive(Debug)]
enum Pending {
    User(Content),
    /// Each result is with the index of its call among the reply's parts.
    Step {
        reply: Box<Draft>,
        results: Vec<(usize, ToolResult)>,
    },
}

#[derive(Clone, Copy, Debug)]
struct CallPlace {
    entry: usize,
    part: usize,
}

impl TranscriptBuilder {
    /// A builder for a transcript, whose author can mend it.
    pub(super) fn strict() -> Self {
        Self { is_strict: true, ..Self::default() }
    }

    /// Adds a message, or an item of Responses. Returns the number of the reply that it is, or is
    /// part of.
    pub fn push(&mut self, message: Json<'_>) -> Option<usize> {
        let item = self.read(message)?;
        match item.role {
            Role::Assistant => {
                let joins = self.is_reply_open && item.protocol.wire().facts().reply_spans_items;
                let reply = if joins { self.entries.len() - 1 } else { self.begin_reply() };
                self.add_to_reply(reply, item);
                return Some(reply);
            }
            Role::System => {
                let content = self.said(item.blocks);
                self.system(content);
            }
            Role::User | Role::Unknown => self.add_input(item.blocks),
        }
        None
    }

    /// Starts a reply, and returns its number.
    pub fn begin_reply(&mut self) -> usize {
        self.entries.push(Pending::Step { reply: Box::default(), results: Vec::new() });
        self.is_reply_open = true;
        self.entries.len() - 1
    }

    /// Adds an assistant's message, or an item of Responses, to the reply with this number.
    pub fn extend_reply(&mut self, reply: usize, message: Json<'_>) {
        if let Some(item) = self.read(message) {
            self.add_to_reply(reply, item);
        }
    }

    /// Adds one part to the reply with this number.
    pub fn push_part(&mut self, reply: usize, part: AssistantPart) {
        self.change_reply(reply, |draft| match part {
            AssistantPart::Text(text) => draft.push_text(text, Seal::new(), Vec::new()),
            part => draft.parts.push(part),
        });
    }

    /// The parts so far of the reply with this number.
    pub fn parts(&self, reply: usize) -> &[AssistantPart] {
        match self.entries.get(reply) {
            Some(Pending::Step { reply, .. }) => &reply.parts,
            _ => &[],
        }
    }

    /// Adds to the system prompt. Once there are entries, it is taken as the user's message.
    pub fn system(&mut self, content: Content) {
        if content.is_empty() {
            return;
        }
        if !self.entries.is_empty() {
            return self.user(content);
        }
        // Some programs save the system prompt both beside the messages and among them.
        if self.system.last().is_none_or(|last| *last != content.text()) {
            self.system.push(content.text().into_owned());
        }
    }

    /// Adds what the user said.
    pub fn user(&mut self, content: Content) {
        self.entries.push(Pending::User(content));
        self.is_reply_open = false;
    }

    /// Gives a result to the call with this id that has waited longest.
    pub fn result(&mut self, call_id: &str, content: Content, is_error: bool) {
        self.is_reply_open = false;
        let place = self.waiting.get_mut(&CallId::from(call_id)).and_then(VecDeque::pop_front);
        if let Some(CallPlace { entry, part }) = place
            && let Some(Pending::Step { reply, results }) = self.entries.get_mut(entry)
            && let Some(AssistantPart::Call(call)) = reply.parts.get(part)
        {
            let result = if is_error { ToolResult::error } else { ToolResult::new };
            return results.push((part, result(call, content)));
        }
        let id = quoted(call_id);
        let fault = format!("is the result of call {id}, but no such call waits for one");
        self.skipped.push(Skipped::result(fault));
    }

    /// Whether a call with this id waits for its result.
    pub fn awaits(&self, call_id: &str) -> bool {
        self.waiting.get(&CallId::from(call_id)).is_some_and(|places| !places.is_empty())
    }

    /// Reads the content of a message.
    pub fn content(&mut self, content: Option<Json<'_>>) -> Content {
        self.said(Block::plain(content))
    }

    /// Reads a tool's output. Programs often store the value that a tool returned, which is read
    /// as its JSON.
    pub fn output(output: Option<Json<'_>>) -> Content {
        let blocks = Block::plain(output);
        let part = |block: &Block<'_>| match &block.kind {
            Kind::Text(text) if block.json.object()?.has("type") => Some(text.text.as_str().into()),
            Kind::Attachment => attachment(block.json),
            _ => None,
        };
        let parts: Vec<Option<Part>> = blocks.iter().map(part).collect();
        if parts.iter().all(Option::is_none) {
            let whole = output.filter(|_| !blocks.is_empty());
            return whole.map(Json::text_or_json).unwrap_or_default().into();
        }
        let or_json = |(part, block): (Option<Part>, Block<'_>)| {
            part.unwrap_or_else(|| block.json.text_or_json().into())
        };
        parts.into_iter().zip(blocks).map(or_json).collect()
    }

    /// The number of the next entry.
    pub fn position(&self) -> usize {
        self.entries.len()
    }

    /// Takes back every entry from `position` on.
    pub fn truncate(&mut self, position: usize) {
        self.entries.truncate(position);
        self.waiting.retain(|_, places| places.front().is_some_and(|first| first.entry < position));
        self.is_reply_open = false;
    }

    /// What has been passed over since the last call of this.
    pub fn take_skipped(&mut self) -> Vec<Skipped> {
        std::mem::take(&mut self.skipped)
    }

    /// The system prompt and the entries.
    pub fn finish(self) -> (Option<String>, Vec<Entry>) {
        let entries = self.entries.into_iter().map(|entry| match entry {
            Pending::User(content) => Entry::User(content),
            Pending::Step { reply, mut results } => {
                results.sort_by_key(|&(part, _)| part);
                Entry::Step(reply.finish(), results.into_iter().map(|(_, result)| result).collect())
            }
        });
        ((!self.system.is_empty()).then(|| self.system.join("\n\n")), entries.collect())
    }

    fn read<'a>(&mut self, message: Json<'a>) -> Option<Item<'a>> {
        let object = message.object().map(Object::in_snake_case);
        let item = Item::read_any(object.as_ref().unwrap_or(&Object::default()));
        self.skipped.extend(Skipped::of_message(message, object.as_ref(), &item));
        (item.role != Role::Unknown).then_some(item)
    }

    fn add_to_reply(&mut self, reply: usize, mut item: Item<'_>) {
        item.blocks.retain(|block| match Skipped::in_reply(block) {
            Some(skipped) if self.is_strict || !matches!(block.kind, Kind::Call(_)) => {
                self.skipped.push(skipped);
                false
            }
            _ => true,
        });
        // A call that was recorded without an id gets one from its place.
        let first_part = self.parts(reply).len();
        for (part, block) in (first_part..).zip(&mut item.blocks) {
            if let Kind::Call(call) = &mut block.kind {
                call.id.get_or_insert_with(|| format!("call_{reply}_{part}"));
            }
        }
        self.change_reply(reply, |draft| draft.add(item, None));
    }

    /// Lets `add` give a reply more parts, and notes the calls among them.
    fn change_reply(&mut self, entry: usize, add: impl FnOnce(&mut Draft)) {
        let Some(Pending::Step { reply, .. }) = self.entries.get_mut(entry) else { return };
        let known = reply.parts.len();
        add(reply);
        for (part, new) in reply.parts.iter().enumerate().skip(known) {
            let AssistantPart::Call(call) = new else { continue };
            let places = self.waiting.entry(call.id().clone()).or_default();
            if places.front().is_some_and(|first| first.entry != entry) {
                places.clear();
            }
            places.push_back(CallPlace { entry, part });
        }
    }

    /// Anthropic's results come in the user's role, before what the user says.
    fn add_input(&mut self, blocks: Vec<Block<'_>>) {
        let (mut said, mut has_results) = (Vec::new(), false);
        for block in blocks {
            match block.kind {
                Kind::Result(result) => {
                    has_results = true;
                    self.add_result(result);
                }
                _ => said.push(block),
            }
        }
        let said = self.said(said);
        if !said.parts().is_empty() {
            self.user(said);
        } else if !has_results {
            self.user("".into());
        }
    }

    fn add_result(&mut self, result: Output<'_>) {
        let id = result.call_id.map_or_else(|| self.id_answered_by(result.name.as_deref()), Ok);
        match id {
            Ok(id) => self.result(&id, Self::output(result.content), result.is_error),
            Err(fault) => {
                let fault = format!("is a result with no \"tool_call_id\", and {fault}");
                self.skipped.push(Skipped::result(fault));
            }
        }
    }

    /// The call of the latest reply that a result without an id answers: the first open one of that
    /// name, or the only open one.
    fn id_answered_by(&self, name: Option<&str>) -> Result<String, &'static str> {
        let latest = self.entries.iter().rposition(|entry| matches!(entry, Pending::Step { .. }));
        let is_meant = |call: &ToolCall| {
            name.is_none_or(|name| name == call.name()) && self.awaits(call.id().as_str())
        };
        let mut open = self.parts(latest.unwrap_or(0)).iter().filter_map(|part| match part {
            AssistantPart::Call(call) if is_meant(call) => Some(call.id().to_string()),
            _ => None,
        });
        let first = open.next().ok_or("no call waits for it")?;
        if name.is_none() && open.next().is_some() {
            return Err("several calls wait for one; add the id");
        }
        Ok(first)
    }

    fn said(&mut self, blocks: Vec<Block<'_>>) -> Content {
        let part = |block: Block<'_>| match block.kind {
            Kind::Text(text) if text.value.is_string() => Some(text.text.into()),
            Kind::Attachment if let Some(part) = attachment(block.json) => Some(part),
            kind if !self.is_strict && !matches!(kind, Kind::Attachment) => {
                Some(block.json.text_or_json().into())
            }
            _ => {
                self.skipped.push(Skipped::part(block.json));
                None
            }
        };
        blocks.into_iter().filter_map(part).collect()
    }
}

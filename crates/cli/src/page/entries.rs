//! Every text that the page can display, once each, and the way from a prompt's item to its text.

use std::collections::HashMap;
use std::sync::Arc;

use foldback::llm::{Prompt, PromptItem};
use foldback::replay::{self, Recording, Replay};
use foldback::schema::{CallId, MsgId, NoteKind, RecordId, SpanId};
use serde::Serialize;

use crate::show::{Labelled, kind_of, parts_of, parts_of_reply};

/// A message, a record, a part of the preamble, or something that only a prompt holds: a marker, a
/// header, a reminder or a clipped copy.
#[derive(Default, Serialize)]
pub(super) struct Entry<'a> {
    pub(super) kind: &'static str,
    pub(super) parts: Vec<Labelled<'a>>,
    pub(super) tokens: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) msg_id: Option<MsgId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) record: Option<RecordId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) span_id: Option<SpanId>,
    /// The tool that gave a result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) note: Option<NoteKind>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_error: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_withheld: bool,
    /// Whether it is a copy that is no clip, such as a result that the proxy's client blanked.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_rewritten: bool,
    /// The entry that this is a clipped or rewritten copy of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) original: Option<usize>,
    /// If only prompts hold it, the first call whose prompt does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) first_call: Option<usize>,
}

impl<'a> Entry<'a> {
    fn new(item: &'a PromptItem, tokens: usize, stored: Option<&replay::Entry>) -> Self {
        let result = if let PromptItem::Result(result) = item { Some(result) } else { None };
        Self {
            kind: kind_of(item),
            parts: parts_of(item),
            tokens,
            msg_id: stored.map(|it| it.place.msg_id()),
            record: stored.map(|it| it.place.record()).filter(|record| record.get() > 0),
            span_id: stored.and_then(|it| it.span_id),
            name: result.map(|result| result.name()),
            note: if let PromptItem::Note(note) = item { Some(note.kind()) } else { None },
            is_error: result.is_some_and(|result| result.is_error()),
            is_withheld: stored.is_some_and(|entry| entry.is_withheld),
            ..Self::default()
        }
    }
}

pub(super) struct Entries<'a> {
    replay: &'a Replay,
    /// The preamble, then the replay's entries, and then what only prompts hold.
    pub(super) list: Vec<Entry<'a>>,
    /// Where the replay's entries begin in the list.
    pub(super) offset: usize,
    by_address: HashMap<usize, usize>,
    /// Indices into the replay's entries, by the kind of item and the id of its first call.
    by_call: HashMap<(&'static str, &'a CallId), usize>,
}

impl<'a> Entries<'a> {
    /// The replies of a `recording` stand in for the replay's, as they still have their reasoning.
    pub(super) fn new(replay: &'a Replay, recording: Option<&'a Recording>) -> Self {
        let mut list = preamble_of(replay);
        let (offset, mut by_address, mut by_call) = (list.len(), HashMap::new(), HashMap::new());
        let mut recorded = recording.into_iter().flat_map(Recording::replies);
        for (index, stored) in replay.entries().iter().enumerate() {
            by_address.insert(address_of(&stored.item), list.len());
            by_call.extend(call_of(&stored.item).map(|call| (call, index)));
            let mut entry = Entry::new(&stored.item, stored.tokens, Some(stored));
            if stored.is_reply()
                && let Some(reply) = recorded.next()
            {
                entry.parts = parts_of_reply(reply);
            }
            list.push(entry);
        }
        Self { replay, list, offset, by_address, by_call }
    }

    /// The entry of an item in the prompt of `call`, whose reply is the replay's entry `reply`. An
    /// item that is new is added.
    pub(super) fn index_of(&mut self, item: &'a PromptItem, call: usize, reply: usize) -> usize {
        if let Some(&known) = self.by_address.get(&address_of(item)) {
            return known;
        }
        let original = self.original_of(item, reply);
        let stored = original.map(|index| &self.replay.entries()[index]);
        let mut entry = Entry::new(item, self.replay.policy().count_item(item), stored);
        (entry.original, entry.first_call) =
            (original.map(|index| self.offset + index), Some(call));
        if original.is_none() && matches!(item, PromptItem::Note(_)) {
            (entry.kind, entry.note) = ("reminder", None);
        }
        self.by_address.insert(address_of(item), self.list.len());
        self.list.push(entry);
        self.list.len() - 1
    }

    /// The index of the result of `call_id` among the replay's entries.
    pub(super) fn result_of(&self, call_id: &CallId) -> Option<usize> {
        self.by_call.get(&("result", call_id)).copied()
    }

    /// Clipping keeps a record's call ids, and the start of its text.
    fn original_of(&self, item: &'a PromptItem, reply: usize) -> Option<usize> {
        if matches!(item, PromptItem::Header(_) | PromptItem::Marker(_)) {
            return None;
        }
        if let Some(call) = call_of(item) {
            return self.by_call.get(&call).copied();
        }
        let opening_of =
            |item| parts_of(item).first().map(|part| part.1.chars().take(40).collect::<String>());
        let (kind, opening) = (kind_of(item), opening_of(item));
        let earlier = &self.replay.entries()[..reply];
        earlier.iter().rposition(|it| kind_of(&it.item) == kind && opening_of(&it.item) == opening)
    }
}

/// The tool definitions and the system prompt, in the order in which providers cache them.
fn preamble_of(replay: &Replay) -> Vec<Entry<'_>> {
    let (preamble, policy) = (replay.preamble(), replay.policy());
    let tool_tokens = policy.count(&Prompt::new(None, preamble.tools().to_vec(), Vec::new()));
    let tools = (!preamble.tools().is_empty()).then(|| {
        let parts = preamble.tools().iter().map(|tool| {
            (tool.name(), format!("{}\n\n{}", tool.description(), tool.parameters()).into())
        });
        Entry { kind: "tools", parts: parts.collect(), tokens: tool_tokens, ..Entry::default() }
    });
    let system = preamble.system().map(|system| {
        let (parts, tokens) = (vec![("", system.into())], policy.count(preamble) - tool_tokens);
        Entry { kind: "system", parts, tokens, ..Entry::default() }
    });
    tools.into_iter().chain(system).collect()
}

/// A prompt shares what it shows whole with the conversation, so an address identifies it.
fn address_of(item: &PromptItem) -> usize {
    match item {
        PromptItem::Assistant(reply) => Arc::as_ptr(reply).addr(),
        PromptItem::Result(result) => Arc::as_ptr(result).addr(),
        _ => item.as_user_content().map_or(0, |content| std::ptr::from_ref(content).addr()),
    }
}

fn call_of(item: &PromptItem) -> Option<(&'static str, &CallId)> {
    let call_id = match item {
        PromptItem::Assistant(reply) => reply.calls().next()?.id(),
        PromptItem::Result(result) => result.call_id(),
        _ => return None,
    };
    Some((kind_of(item), call_id))
}

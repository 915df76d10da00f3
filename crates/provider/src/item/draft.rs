//! A reply while it is being put together from items.

use serde_json::Value;

use super::{Block, Item, Kind, Seal};
use crate::schema::{AssistantMessage, AssistantPart, CallId, Citation, Opaque, ToolCall};

/// The key, in a reply's opaque data, of the list with each text's seal.
const TEXT_SEALS: &str = "texts";

#[derive(Debug, Default)]
pub(crate) struct Draft {
    pub(crate) parts: Vec<AssistantPart>,
    /// What goes back with the message as a whole.
    pub(crate) seal: Seal,
    text_seals: Vec<Seal>,
    /// Under which name the seals are kept.
    pub(crate) origin: String,
    citations: Vec<Citation>,
    /// Where the next text starts in the reply's text, in which line breaks join the texts.
    next_offset: usize,
}

impl Draft {
    /// Adds all of `item`. Its seals are kept under `origin`, or else under their protocol's name.
    pub(crate) fn add(&mut self, item: Item<'_>, origin: Option<&str>) {
        self.origin = origin.unwrap_or(item.protocol.as_str()).to_owned();
        self.seal.extend(item.seal);
        let continues = |next: &Block<'_>| matches!(&next.kind, Kind::Text(text) if text.continues);
        let mut blocks = item.blocks.into_iter().peekable();
        while let Some(block) = blocks.next() {
            let Kind::Text(mut text) = block.kind else {
                self.parts.push(block.to_part(item.protocol, origin));
                continue;
            };
            while let Some(Block { kind: Kind::Text(more), .. }) = blocks.next_if(continues) {
                text.citations.extend(moved(more.citations, text.text.len()));
                text.text.push_str(&more.text);
            }
            self.push_text(text.text, text.seal, text.citations);
        }
    }

    /// Adds a text, unless it is empty. The ranges of its `citations` count from its own start.
    pub(crate) fn push_text(&mut self, text: String, seal: Seal, citations: Vec<Citation>) {
        if !text.is_empty() {
            self.citations.extend(moved(citations, self.next_offset));
            self.next_offset += text.len() + 1;
            self.text_seals.push(seal);
            self.parts.push(AssistantPart::Text(text));
        }
    }

    pub(crate) fn calls_mut(&mut self) -> impl Iterator<Item = &mut ToolCall> {
        self.parts.iter_mut().filter_map(|part| match part {
            AssistantPart::Call(call) => Some(call),
            _ => None,
        })
    }

    pub(crate) fn finish(mut self) -> AssistantMessage {
        if self.text_seals.iter().any(|seal| !seal.is_empty()) {
            self.seal.insert(TEXT_SEALS.to_owned(), self.text_seals.into());
        }
        let message = AssistantMessage::from_iter(self.parts).with_citations(self.citations);
        if self.seal.is_empty() {
            return message;
        }
        message.with_opaque(Opaque::new(self.origin, self.seal.into()))
    }
}

fn moved(citations: Vec<Citation>, offset: usize) -> impl Iterator<Item = Citation> {
    citations.into_iter().map(move |mut citation| {
        citation.range = citation.range.map(|range| range.start + offset..range.end + offset);
        citation
    })
}

/// The seal of each text of a reply, from the reply's opaque `data`.
pub(crate) fn text_seals(data: Option<&Value>) -> impl Iterator<Item = &Value> {
    data.and_then(|data| data[TEXT_SEALS].as_array()).into_iter().flatten()
}

/// The same call under another id or name.
pub(crate) fn relabelled(call: &ToolCall, id: &CallId, name: &str) -> ToolCall {
    let mut copy = ToolCall::new(id, name, call.arguments());
    if let Some(opaque) = call.opaque() {
        copy = copy.with_opaque(opaque.clone());
    }
    if call.is_cut_off() { copy.cut_off() } else { copy }
}

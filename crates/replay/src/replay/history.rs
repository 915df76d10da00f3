use std::sync::Arc;

use foldback_llm::{Policy, PromptItem};

use crate::schema::{Conversation, Message, Place, RecordBody, SpanId, Step};

/// A message or a record, whole. An answer that was promoted to a message stands once, as its record.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Entry {
    /// Where it is in the conversation.
    pub place: Place,
    /// The chain that wrote it, if it is a record.
    pub span_id: Option<SpanId>,
    /// What a prompt shows of it, when it is neither folded nor clipped.
    pub item: PromptItem,
    /// The size of that item.
    pub tokens: usize,
    /// Whether a provider refused it, or the step that it is in. Later prompts leave it out.
    pub is_withheld: bool,
}

impl Entry {
    /// Whether it is a model's reply.
    pub fn is_reply(&self) -> bool {
        matches!(self.item, PromptItem::Assistant(_))
    }

    pub(crate) fn is_result(&self) -> bool {
        matches!(self.item, PromptItem::Result(_))
    }
}

pub(super) fn entries(conversation: &Conversation, policy: &Policy) -> Vec<Entry> {
    let mut entries = Vec::new();
    let mut push = |place, span_id, item, is_withheld| {
        entries.push(Entry { place, span_id, tokens: policy.count_item(&item), item, is_withheld });
    };
    let mut promoted = false;
    for message in conversation.messages() {
        let place = Place::message(message.msg_id());
        if let Message::User(user) = message {
            if !user.content().is_empty() {
                let item = PromptItem::User(Arc::clone(user.content()));
                push(place, None, item, user.is_withheld(place.record()));
            }
            let trace = user.intermediate_trace();
            for step in Step::split(trace.log()) {
                let is_withheld = user.is_withheld(step.head().number());
                for record in step.records() {
                    let Some(item) = item_of(record.body()) else { continue };
                    let place = Place::new(user.msg_id(), record.number());
                    push(place, Some(record.span_id()), item, is_withheld);
                }
            }
            promoted = trace.promoted().is_some();
        } else if let Some(answer) = message.as_answer()
            && !std::mem::take(&mut promoted)
        {
            push(place, None, PromptItem::Assistant(Arc::clone(answer.message())), false);
        }
    }
    entries
}

/// A record as it stands in a prompt.
pub(super) fn item_of(body: &RecordBody) -> Option<PromptItem> {
    match body {
        RecordBody::Assistant(reply) => Some(PromptItem::Assistant(Arc::clone(reply))),
        RecordBody::Result(result) => Some(PromptItem::Result(Arc::clone(result))),
        RecordBody::Note(note) => Some(PromptItem::Note(Arc::clone(note))),
        _ => None,
    }
}

use foldback_llm::{History, HistoryItem, Policy, PromptItem};

use crate::schema::{Conversation, Place, SpanId};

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
    let (mut entries, mut is_withheld) = (Vec::new(), false);
    for HistoryItem { place, span_id, item, .. } in History::flatten(conversation) {
        // A result is withheld with the reply before it.
        if !matches!(item, PromptItem::Result(_)) {
            let user = conversation.user(place.msg_id());
            is_withheld = user.is_some_and(|user| user.is_withheld(place.record()));
        }
        if !matches!(&item, PromptItem::User(content) if content.is_empty()) {
            entries.push(Entry {
                place,
                span_id,
                tokens: policy.count_item(&item),
                item,
                is_withheld,
            });
        }
    }
    entries
}

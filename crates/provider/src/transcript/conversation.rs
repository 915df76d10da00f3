//! Between a flat transcript and a conversation with traces.

use std::sync::Arc;

use foldback_llm::{History, HistoryItem, PromptItem};

use super::Transcript;
use crate::item::draft::relabelled;
use crate::schema::{
    AssistantMessage, Conversation, Message, ResultStatus, ToolResult, TraceError,
};

impl Transcript {
    /// The same messages as a conversation, in which each user message starts a turn and holds the
    /// steps after it in its trace. A conversation has no place for declared tools.
    ///
    /// The last turn stays open unless it ends on an answer, so that a loop can carry it on. Any
    /// other call that has no result is closed as interrupted, since its effects are unknown.
    ///
    /// # Errors
    ///
    /// If the conversation refuses a record, which a transcript's order rules out.
    pub fn to_conversation(&self) -> Result<Conversation, TraceError> {
        let mut conversation = History::import(self.items.iter().cloned());
        if let Some(system) = &self.system {
            conversation.set_system(system);
        }
        Ok(conversation)
    }

    /// All of a conversation, unfolded, with the call ids that the model gave.
    ///
    /// A sub-chain's steps follow the step that ran it, and notes are user messages. A call that was
    /// imported without a result has none here either.
    pub fn from_conversation(conversation: &Conversation) -> Self {
        let (mut items, mut reply) = (Vec::new(), Arc::<AssistantMessage>::default());
        for found in History::flatten(conversation) {
            match &found.item {
                PromptItem::Assistant(stored) => {
                    reply = Arc::clone(stored);
                    items.push(PromptItem::Assistant(with_original_ids(stored)));
                }
                PromptItem::Result(result)
                    if result.status() == ResultStatus::Interrupted
                        && is_imported(conversation, &found) => {}
                PromptItem::Result(result) => {
                    items.push(PromptItem::Result(with_original_id(result, &reply)))
                }
                said => items.extend(said.as_user_content().cloned().map(PromptItem::user)),
            }
        }
        Self { system: conversation.system().cloned(), tools: Vec::new(), items }
    }
}

fn with_original_ids(stored: &Arc<AssistantMessage>) -> Arc<AssistantMessage> {
    let mut reply = Arc::clone(stored);
    if stored.calls().any(|call| call.id() != call.original_id()) {
        for call in Arc::make_mut(&mut reply).calls_mut() {
            *call = relabelled(call, call.original_id(), call.name());
        }
    }
    reply
}

fn with_original_id(result: &Arc<ToolResult>, reply: &AssistantMessage) -> Arc<ToolResult> {
    match reply.calls().find(|call| call.id() == result.call_id()) {
        Some(call) if call.id() != call.original_id() => {
            let make = if result.is_error() { ToolResult::error } else { ToolResult::new };
            make(&relabelled(call, call.original_id(), call.name()), result.content().clone())
                .into()
        }
        _ => Arc::clone(result),
    }
}

/// An application may have a chain of the same name, but a turn that a chain ran has a run.
fn is_imported(conversation: &Conversation, item: &HistoryItem) -> bool {
    let Some(Message::User(user)) = conversation.message(item.place.msg_id()) else { return false };
    let span = item.span_id.and_then(|span_id| user.intermediate_trace().span(span_id));
    user.run().is_none() && span.is_some_and(|span| span.chain_name() == History::IMPORT)
}

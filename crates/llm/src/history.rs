//! Between a flat list of items and the turns and steps of a conversation.

use std::collections::HashMap;
use std::sync::Arc;

use foldback_schema::{
    Answer, AssistantPart, CallId, Content, Conversation, Message, Note, NoteKind, Place, Record,
    RecordBody, Span, SpanId, Timestamp, ToolCall, ToolResult, UserMessage,
};
use foldhash::fast::FixedState;

use crate::prompt::PromptItem;

/// A message or a record, as it stands in a flat history.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct HistoryItem {
    /// Where it is in its conversation.
    pub place: Place,
    /// The chain that wrote it, if it is a record.
    pub span_id: Option<SpanId>,
    /// What a prompt shows of it, when it is neither folded nor clipped.
    pub item: PromptItem,
}

/// A flat list of items, filed into a conversation: each user message starts a turn, and holds the
/// steps after it in its trace.
///
/// A conversation holds only whole steps, but a flat history may hold anything: a call that was never
/// answered, a note between a call and its result, a result that came late. Each is filed in the
/// nearest valid form.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// The chain that an import's steps are filed under. `None` in a folder.
    imported_as: Option<String>,
    /// The time of the item that is being filed. A folder has no times, so that its plans never vary.
    now: Timestamp,
    items: Vec<PromptItem>,
    conversation: Conversation,
    /// The index of the item at each place. A result that was made up to close a step has none.
    places: HashMap<Place, usize, FixedState>,
    /// The span of the open turn, once it has a record.
    span: Option<SpanId>,
    /// Where the latest reply is. `None` until the first.
    reply: Option<Place>,
    /// Notes that wait for the latest reply's results, with their indices.
    waiting: Vec<(usize, Arc<Note>)>,
    /// Where each call is whose step was closed without its result.
    unanswered: HashMap<CallId, Place>,
    /// For the index of each result that came after its step was closed, where its call is.
    late: HashMap<usize, Place>,
}

impl History {
    /// The name of the chain that [imported](Self::import) steps are filed under.
    pub const IMPORT: &str = "import";

    /// The conversation that `items` make, as of now. See [`import_timed`](Self::import_timed).
    pub fn import(items: impl IntoIterator<Item = PromptItem>) -> Conversation {
        let now = Timestamp::now();
        Self::import_timed(Self::IMPORT, items.into_iter().map(|item| (item, now)))
    }

    /// The conversation that `items` make, each at its time, as the work of a chain of this name. A
    /// reply's [`model_call`](foldback_schema::AssistantMessage::model_call) is counted on its span.
    ///
    /// The last turn stays open unless it ends on an answer, so that a loop can carry it on. Any
    /// other call that has no result is closed as interrupted, since its effects are unknown.
    pub fn import_timed(
        chain_name: &str,
        items: impl IntoIterator<Item = (PromptItem, Timestamp)>,
    ) -> Conversation {
        let mut history = Self { imported_as: Some(chain_name.to_owned()), ..Self::default() };
        for (item, time) in items {
            history.now = history.now.max(time);
            match greeting_in(&item).filter(|_| history.conversation.current().is_none()) {
                Some(greeting) => _ = history.conversation.push(Answer::new(greeting)),
                None => history.push(item),
            }
        }
        if !history.waiting.is_empty() {
            history.close_step();
        }
        // The open calls may have run, so a resume must not run them again.
        let open: Vec<_> = history.open_calls().map(|call| call.id().clone()).collect();
        if let Some(span) = history.span_mut() {
            open.iter().for_each(|call_id| span.start_call(call_id));
        }
        if matches!(history.items.last(), Some(PromptItem::Assistant(last)) if last.is_answer()) {
            history.conversation.close_turn();
        }
        history.conversation
    }

    /// All of a conversation, unfolded and in order.
    ///
    /// A step that is older than its user message goes before it, and a sub-chain's steps follow the
    /// step that ran it. An answer that was promoted to a message stands once, as its record.
    pub fn flatten(conversation: &Conversation) -> Vec<HistoryItem> {
        let (mut items, mut is_promoted) = (Vec::new(), false);
        for message in conversation.messages() {
            let place = Place::message(message.msg_id());
            let of_message = |item| HistoryItem { place, span_id: None, item };
            let of_record = |record: &Record| {
                let place = Place::new(place.msg_id(), record.number());
                let item = PromptItem::of_record(record.body())?;
                Some(HistoryItem { place, span_id: Some(record.span_id()), item })
            };
            match message {
                Message::User(user) => {
                    let trace = user.intermediate_trace();
                    let (before, after): (Vec<_>, Vec<_>) =
                        trace.steps().partition(|step| step.head().create_ts() < user.create_ts());
                    items.extend(
                        before.iter().flat_map(|step| step.records()).filter_map(of_record),
                    );
                    if !user.content().parts().is_empty() {
                        items.push(of_message(PromptItem::User(Arc::clone(user.content()))));
                    }
                    items
                        .extend(after.iter().flat_map(|step| step.records()).filter_map(of_record));
                }
                Message::Assistant(answer) if !is_promoted => {
                    items.push(of_message(PromptItem::Assistant(Arc::clone(answer.message()))));
                }
                _ => {}
            }
            is_promoted = message
                .as_user()
                .is_some_and(|user| user.intermediate_trace().promoted().is_some());
        }
        items
    }

    pub(crate) fn items(&self) -> &[PromptItem] {
        &self.items
    }

    pub(crate) fn conversation(&self) -> &Conversation {
        &self.conversation
    }

    pub(crate) fn index_at(&self, place: Place) -> Option<usize> {
        self.places.get(&place).copied()
    }

    /// If the item at `index` is a result that came after its step was closed, where its call is.
    pub(crate) fn call_of_late(&self, index: usize) -> Option<Place> {
        self.late.get(&index).copied()
    }

    /// Files the items that remain again. They remember their sizes, so this is quick.
    pub(crate) fn truncate(&mut self, len: usize) {
        if len < self.items.len() {
            std::mem::take(self).items.into_iter().take(len).for_each(|item| self.push(item));
        }
    }

    pub(crate) fn push(&mut self, item: PromptItem) {
        let index = self.items.len();
        match &item {
            PromptItem::Assistant(reply) => {
                self.close_step();
                self.reply = self.record(Some(index), RecordBody::Assistant(Arc::clone(reply)));
                if let Some(call) = reply.model_call()
                    && let Some(span) = self.span_mut()
                {
                    span.count_model_call(call.usage);
                }
            }
            PromptItem::Result(result) => self.result(index, result),
            PromptItem::Note(note) => self.waiting.push((index, Arc::clone(note))),
            PromptItem::User(content)
            | PromptItem::Header(content)
            | PromptItem::Marker(content) => {
                self.close_step();
                let place = self.start_turn(Content::clone(content));
                self.places.insert(place, index);
            }
        }
        if self.open_calls().next().is_none() {
            self.close_step();
        }
        self.items.push(item);
    }

    fn result(&mut self, index: usize, result: &Arc<ToolResult>) {
        if self.record(Some(index), RecordBody::Result(Arc::clone(result))).is_none() {
            self.late.extend(self.unanswered.remove(result.call_id()).map(|call| (index, call)));
            let note = Note::new(NoteKind::Correction, result.content().clone());
            self.waiting.push((index, Arc::new(note)));
        }
    }

    fn start_turn(&mut self, content: Content) -> Place {
        let message = UserMessage::new(content).with_create_ts(self.now);
        // Some agents open with facts about their machine, and give the task in a second message.
        let is_opening = self.reply.is_none() && self.imported_as.is_none();
        self.span = None;
        Place::message(self.conversation.push_user(match is_opening {
            true => message.pinned(),
            false => message,
        }))
    }

    /// Makes up a result for each open call, and files the notes that waited for the step to end.
    fn close_step(&mut self) {
        for call in self.open_calls().cloned().collect::<Vec<_>>() {
            self.unanswered.extend(self.reply.map(|place| (call.original_id().clone(), place)));
            self.record(None, ToolResult::interrupted(&call).into());
        }
        for (index, note) in std::mem::take(&mut self.waiting) {
            self.record(Some(index), RecordBody::Note(note));
        }
    }

    /// Appends to the open turn. Returns `None` for a result that no open call waits for.
    fn record(&mut self, index: Option<usize>, body: RecordBody) -> Option<Place> {
        if self.conversation.current().is_none() {
            // Records need a user message to hold them, and an empty one is never shown.
            self.start_turn(Content::default());
        }
        if self.span.is_none() {
            let chain_name = self.imported_as.as_deref().unwrap_or("agent");
            self.span = self.conversation.open_span(Span::new(chain_name)).ok();
        }
        let span = self.span?;
        let record = self.conversation.append(span, body, self.now).ok()?;
        let place = Place::new(self.conversation.current()?.msg_id(), record.number());
        self.places.extend(index.map(|index| (place, index)));
        Some(place)
    }

    fn span_mut(&mut self) -> Option<&mut Span> {
        self.conversation.span_mut(self.span?).ok()
    }

    fn open_calls(&self) -> impl Iterator<Item = &ToolCall> {
        let turn = self.conversation.current().zip(self.span);
        turn.into_iter().flat_map(|(user, span)| user.intermediate_trace().open_calls(span))
    }
}

/// The text of a reply that is nothing but text.
fn greeting_in(item: &PromptItem) -> Option<&String> {
    let PromptItem::Assistant(reply) = item else { return None };
    if let [AssistantPart::Text(text)] = reply.parts() { Some(text) } else { None }
}

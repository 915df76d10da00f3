use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    AssistantMessage, AssistantPart, Content, Note, RecordId, SpanId, Timestamp, ToolCall,
    ToolResult,
};

pub(crate) const ERASED: &str = "[erased]";

/// One immutable entry of a trace. A clone shares its text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub(crate) number: RecordId,
    pub(crate) create_ts: Timestamp,
    pub(crate) body: RecordBody,
    #[serde(rename = "additional_kwargs", with = "super::format::span_id")]
    pub(crate) span_id: SpanId,
}

impl Record {
    /// Its permanent number.
    pub fn number(&self) -> RecordId {
        self.number
    }

    /// When it was created.
    pub fn create_ts(&self) -> Timestamp {
        self.create_ts
    }

    /// The run of the chain that created it.
    pub fn span_id(&self) -> SpanId {
        self.span_id
    }

    /// What it holds.
    pub fn body(&self) -> &RecordBody {
        &self.body
    }

    /// The model's reply, if it is one.
    pub fn as_assistant(&self) -> Option<&Arc<AssistantMessage>> {
        match &self.body {
            RecordBody::Assistant(message) => Some(message),
            _ => None,
        }
    }

    /// The calls that it makes, under the ids that their results need. Only a reply has any.
    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.as_assistant().into_iter().flat_map(|message| message.calls())
    }

    /// The tool's result, if it is one.
    pub fn as_result(&self) -> Option<&Arc<ToolResult>> {
        match &self.body {
            RecordBody::Result(result) => Some(result),
            _ => None,
        }
    }

    /// The note, if it is one.
    pub fn as_note(&self) -> Option<&Arc<Note>> {
        match &self.body {
            RecordBody::Note(note) => Some(note),
            _ => None,
        }
    }

    /// The key of a [pin](Note::pin), or of a tool's [instructions](ToolResult::instructions).
    pub fn key(&self) -> Option<&str> {
        match &self.body {
            RecordBody::Assistant(_) => None,
            RecordBody::Result(result) => result.key(),
            RecordBody::Note(note) => note.key(),
        }
    }

    /// Whether a step begins here. Every record does but a result, which belongs to its call's step.
    pub fn starts_step(&self) -> bool {
        self.as_result().is_none()
    }

    /// The characters in its texts and its calls' arguments.
    pub fn characters(&self) -> usize {
        let count = |text: &str| text.chars().count();
        let of_content = |content: &Content| content.texts().map(count).sum();
        match &self.body {
            RecordBody::Assistant(message) => {
                message.texts().chain(message.calls().map(|call| call.arguments())).map(count).sum()
            }
            RecordBody::Result(result) => of_content(result.content()),
            RecordBody::Note(note) => of_content(note.content()),
        }
    }

    /// The number of the result of its call at `index`.
    pub(crate) fn result_number(&self, index: usize) -> RecordId {
        let offset = u32::try_from(index + 1).unwrap_or(u32::MAX);
        RecordId::new(self.number.get().saturating_add(offset))
    }

    /// The first number after its own and those kept for its results.
    pub(crate) fn number_after_step(&self) -> RecordId {
        self.result_number(self.calls().count())
    }
}

/// What a [`Record`] holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RecordBody {
    /// A reply of the model.
    Assistant(Arc<AssistantMessage>),
    /// The result of one of its calls.
    Result(Arc<ToolResult>),
    /// Text sent in the user's role.
    Note(Arc<Note>),
}

impl RecordBody {
    /// Keeps only what holds a request together: the kind of record, and its calls' ids and names.
    pub(crate) fn erased(&self) -> Self {
        match self {
            Self::Assistant(message) => {
                let calls = message.calls().map(|call| AssistantPart::Call(call.erased()));
                let mut erased: AssistantMessage =
                    [AssistantPart::Text(ERASED.into())].into_iter().chain(calls).collect();
                if let Some(model_call) = message.model_call() {
                    erased = erased.with_model_call(model_call.clone());
                }
                erased.into()
            }
            Self::Result(result) => result.showing(ERASED).into(),
            Self::Note(note) => note.erased().into(),
        }
    }
}

impl From<AssistantMessage> for RecordBody {
    fn from(message: AssistantMessage) -> Self {
        Self::Assistant(Arc::new(message))
    }
}

impl From<ToolResult> for RecordBody {
    fn from(result: ToolResult) -> Self {
        Self::Result(Arc::new(result))
    }
}

impl From<Note> for RecordBody {
    fn from(note: Note) -> Self {
        Self::Note(Arc::new(note))
    }
}

use std::sync::Arc;

use foldback_schema::{AssistantMessage, Content, Note, RecordBody, ToolResult, ToolSpec};

use crate::settings::CallSettings;

/// What a model is sent, in no provider's format. It shares its text with the conversation.
///
/// Each call is followed directly by its result, in call order, and call ids are unique.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prompt {
    system: Option<Arc<str>>,
    tools: Vec<Arc<ToolSpec>>,
    items: Vec<PromptItem>,
    opening: usize,
    tokens: Option<usize>,
    settings: CallSettings,
}

impl Prompt {
    /// A prompt of exactly these items. Pairing calls with results is then up to the caller.
    pub fn new(
        system: Option<Arc<str>>,
        tools: Vec<Arc<ToolSpec>>,
        items: Vec<PromptItem>,
    ) -> Self {
        let opening = items
            .iter()
            .position(|item| matches!(item, PromptItem::User(_)))
            .map_or(0, |first| first + 1);
        Self { system, tools, items, opening, tokens: None, settings: CallSettings::new() }
    }

    /// Sets how the model is to answer.
    #[must_use]
    pub fn with_settings(mut self, settings: CallSettings) -> Self {
        self.settings = settings;
        self
    }

    pub(crate) fn with_tokens(mut self, tokens: Option<usize>) -> Self {
        self.tokens = tokens;
        self
    }

    /// The system prompt, with the tools' sections.
    pub fn system(&self) -> Option<&str> {
        self.system.as_deref()
    }

    /// The tools on offer.
    pub fn tools(&self) -> &[Arc<ToolSpec>] {
        &self.tools
    }

    /// How the model is to answer. These take precedence over its client's own settings.
    pub fn settings(&self) -> &CallSettings {
        &self.settings
    }

    /// The messages.
    pub fn items(&self) -> &[PromptItem] {
        &self.items
    }

    /// How many of the first items no fold changes. A cache mark belongs at their end.
    pub fn opening(&self) -> usize {
        self.opening
    }

    /// How many of the first items reach to the end of the last marker, or else of the
    /// [`opening`](Self::opening). Most folds only add to these, so a cache mark belongs here too.
    pub fn settled(&self) -> usize {
        let marker = self.items.iter().rposition(|item| matches!(item, PromptItem::Marker(_)));
        marker.map_or(0, |last| last + 1).max(self.opening)
    }

    /// Its size, if a budget had it counted.
    pub fn tokens(&self) -> Option<usize> {
        self.tokens
    }
}

/// One message of a [`Prompt`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum PromptItem {
    /// A user's message.
    User(Arc<Content>),
    /// A model's reply.
    Assistant(Arc<AssistantMessage>),
    /// A tool's result.
    Result(Arc<ToolResult>),
    /// A note from the run.
    Note(Arc<Note>),
    /// The summary that opens an expanded trace.
    Header(Arc<Content>),
    /// What stands in for folded records.
    Marker(Arc<Content>),
}

impl PromptItem {
    /// A user's message.
    pub fn user(content: impl Into<Content>) -> Self {
        Self::User(Arc::new(content.into()))
    }

    /// A record as it stands in a prompt.
    pub fn of_record(body: &RecordBody) -> Option<Self> {
        match body {
            RecordBody::Assistant(message) => Some(Self::Assistant(Arc::clone(message))),
            RecordBody::Result(result) => Some(Self::Result(Arc::clone(result))),
            RecordBody::Note(note) => Some(Self::Note(Arc::clone(note))),
            _ => None,
        }
    }

    /// What to send in the user's role. Every item has this but a reply and a result.
    pub fn as_user_content(&self) -> Option<&Content> {
        match self {
            Self::User(content) | Self::Header(content) | Self::Marker(content) => Some(content),
            Self::Note(note) => Some(note.content()),
            Self::Assistant(_) | Self::Result(_) => None,
        }
    }
}

impl From<AssistantMessage> for PromptItem {
    fn from(reply: AssistantMessage) -> Self {
        Self::Assistant(Arc::new(reply))
    }
}

impl From<ToolResult> for PromptItem {
    fn from(result: ToolResult) -> Self {
        Self::Result(Arc::new(result))
    }
}

impl From<Note> for PromptItem {
    fn from(note: Note) -> Self {
        Self::Note(Arc::new(note))
    }
}

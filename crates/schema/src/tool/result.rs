use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{CallId, Content, ToolCall, is_default};

/// What came of a [`ToolCall`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolResult {
    pub(crate) call_id: CallId,
    name: Arc<str>,
    content: Content,
    #[serde(default, skip_serializing_if = "is_default")]
    status: ResultStatus,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    data: Option<Box<Value>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    key: Option<Box<str>>,
}

impl ToolResult {
    /// The result of a call that worked.
    pub fn new(call: &ToolCall, content: impl Into<Content>) -> Self {
        let (call_id, name) = (call.id().clone(), Arc::clone(&call.name));
        let (content, status) = (content.into(), ResultStatus::Ok);
        Self { call_id, name, content, status, data: None, key: None }
    }

    /// A result that holds standing instructions, such as a skill.
    ///
    /// Like a [pin](crate::Note::pin), it stays in the prompt through folds and later turns, until a
    /// later result or pin has the same `key`. Unlike one, it stays a tool's result, beside its call,
    /// so the model never reads it as the user's words.
    pub fn instructions(call: &ToolCall, key: &str, content: impl Into<Content>) -> Self {
        Self { key: Some(key.into()), ..Self::new(call, content) }
    }

    /// The result of a call that did not, with `content` telling the model why.
    pub fn error(call: &ToolCall, content: impl Into<Content>) -> Self {
        Self { status: ResultStatus::Error, ..Self::new(call, content) }
    }

    /// The fixed result of a call whose run ended before the tool started.
    pub fn not_started(call: &ToolCall) -> Self {
        let text =
            "Error: not started. The run ended before this call began, so it had no effects.";
        Self { status: ResultStatus::NotStarted, ..Self::new(call, text) }
    }

    /// The fixed result of a call whose run ended while the tool ran.
    pub fn interrupted(call: &ToolCall) -> Self {
        let text =
            "Error: interrupted, effects unknown. Check what this call did before repeating it.";
        Self { status: ResultStatus::Interrupted, ..Self::new(call, text) }
    }

    /// Replaces what the model reads.
    #[must_use]
    pub fn with_content(mut self, content: impl Into<Content>) -> Self {
        self.content = content.into();
        self
    }

    /// The same result with each text rewritten. Its [`data`](Self::data) is left as it is.
    #[must_use]
    pub fn map_text(self, rewrite: impl FnMut(&str) -> String) -> Self {
        Self { content: self.content.map_text(rewrite), ..self }
    }

    /// Sets or removes the data for the application. `null` is no data, as it is once stored.
    #[must_use]
    pub fn with_data(mut self, data: Option<Value>) -> Self {
        self.data = data.filter(|data| !data.is_null()).map(Box::new);
        self
    }

    /// A copy that shows `content` instead and has no data, made without copying the original's.
    #[must_use]
    pub fn showing(&self, content: impl Into<Content>) -> Self {
        let (call_id, name) = (self.call_id.clone(), Arc::clone(&self.name));
        let (status, key) = (self.status, self.key.clone());
        Self { call_id, name, content: content.into(), status, data: None, key }
    }

    /// The call that it answers.
    pub fn call_id(&self) -> &CallId {
        &self.call_id
    }

    /// The tool's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the model reads.
    pub fn content(&self) -> &Content {
        &self.content
    }

    /// The text of what the model reads.
    pub fn text(&self) -> Cow<'_, str> {
        self.content.text()
    }

    /// How the call went.
    pub fn status(&self) -> ResultStatus {
        self.status
    }

    /// Whether the call did anything but work.
    pub fn is_error(&self) -> bool {
        self.status != ResultStatus::Ok
    }

    /// The key of its [instructions](Self::instructions), if that is what it holds.
    pub fn key(&self) -> Option<&str> {
        self.key.as_deref()
    }

    /// Data for the application. It is stored, and the model never sees it.
    pub fn data(&self) -> Option<&Value> {
        self.data.as_deref()
    }
}

/// How a call went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ResultStatus {
    /// The tool did its work.
    #[default]
    Ok,
    /// The call was refused, or the tool failed.
    Error,
    /// The run ended before the tool started.
    NotStarted,
    /// The run ended while the tool ran.
    Interrupted,
}

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{CallId, Opaque, is_default};

/// A model's request to run a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    id: CallId,
    pub(super) name: Arc<str>,
    arguments: Box<str>,
    #[serde(default, skip_serializing_if = "is_default")]
    cut: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    original_id: Option<CallId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    opaque: Option<Box<Opaque>>,
}

impl ToolCall {
    /// A call with `arguments` exactly as the model wrote them, valid or not.
    pub fn new(id: impl Into<CallId>, name: impl AsRef<str>, arguments: impl Into<String>) -> Self {
        let (name, arguments) = (name.as_ref().into(), arguments.into().into());
        Self { id: id.into(), name, arguments, cut: false, original_id: None, opaque: None }
    }

    /// Replaces its arguments.
    #[must_use]
    pub fn with_arguments(mut self, arguments: impl Into<String>) -> Self {
        self.arguments = arguments.into().into();
        self
    }

    /// Sets what the provider wants back with the call.
    #[must_use]
    pub fn with_opaque(mut self, opaque: impl Into<Option<Opaque>>) -> Self {
        self.opaque = opaque.into().map(Box::new);
        self
    }

    /// Marks it as cut off by the reply's length limit, so that it is never run.
    #[must_use]
    pub fn cut_off(mut self) -> Self {
        self.cut = true;
        self
    }

    /// The id that its result carries.
    pub fn id(&self) -> &CallId {
        &self.id
    }

    /// The id that the model gave. It differs from [`id`](Self::id) if it was blank or repeated.
    pub fn original_id(&self) -> &CallId {
        self.original_id.as_ref().unwrap_or(&self.id)
    }

    /// The tool's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The arguments as the model wrote them.
    pub fn arguments(&self) -> &str {
        &self.arguments
    }

    /// The arguments as an object. Nothing at all, and `null`, mean no arguments.
    ///
    /// # Errors
    ///
    /// If they are not JSON, or not an object.
    pub fn parse_arguments(&self) -> serde_json::Result<Map<String, Value>> {
        match self.arguments.trim() {
            "" | "null" => Ok(Map::new()),
            arguments => serde_json::from_str(arguments),
        }
    }

    /// The arguments as they were written, unless they have escapes. An escaped script is hard to read,
    /// and no search would find Chinese in `\u` escapes, so such arguments become a `key: value` line each.
    pub fn readable_arguments(&self) -> Cow<'_, str> {
        let written = self.arguments();
        let Some(Ok(arguments)) = written.contains('\\').then(|| self.parse_arguments()) else {
            return written.into();
        };
        let line = |(key, value): (String, Value)| match value {
            Value::String(text) => format!("{key}: {text}"),
            value => format!("{key}: {value}"),
        };
        arguments.into_iter().map(line).collect::<Vec<_>>().join("\n").into()
    }

    /// Whether the reply ended inside this call, or its arguments were erased. Either way it never runs.
    pub fn is_cut_off(&self) -> bool {
        self.cut
    }

    /// What the provider wants back with the call.
    pub fn opaque(&self) -> Option<&Opaque> {
        self.opaque.as_deref()
    }

    pub(crate) fn replace_id(&mut self, id: CallId) {
        let given = std::mem::replace(&mut self.id, id);
        self.original_id.get_or_insert(given);
    }

    /// It counts as cut off, so that a call that is still open never runs without its arguments.
    pub(crate) fn erased(&self) -> Self {
        Self { arguments: "{}".into(), cut: true, opaque: None, ..self.clone() }
    }
}

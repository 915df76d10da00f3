use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::TokenMemo;

/// A tool as the model is told of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolSpec {
    name: String,
    description: String,
    parameters: Value,
    #[serde(skip)]
    memo: TokenMemo,
}

impl ToolSpec {
    /// The name of the tool that searches the stored records.
    pub const SEARCH_TRACE: &str = "search_trace";
    /// The name of the tool that reads the stored records.
    pub const READ_TRACE: &str = "read_trace";
    /// The name of the tool that widens a view.
    pub const EXPAND_CONTEXT: &str = "expand_context";
    /// The name of the tool with which a model keeps notes across folds.
    pub const KEEP_NOTES: &str = "keep_notes";

    /// A tool whose arguments must match the JSON Schema in `parameters`.
    pub fn new(name: impl Into<String>, description: impl Into<String>, parameters: Value) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            parameters,
            memo: TokenMemo::default(),
        }
    }

    /// The definition of `expand_context`, which a chain offers under any policy.
    pub fn expand_context() -> Self {
        let properties = json!({
            "op": { "type": "string", "enum": ["head", "tail"] },
            "increment": { "type": "integer", "minimum": 1 },
            "msg_id": { "type": ["integer", "null"] },
        });
        Self::new(
            Self::EXPAND_CONTEXT,
            "Unfold the oldest (head) or newest (tail) folded records.",
            json!({ "type": "object", "properties": properties, "required": ["op"] }),
        )
    }

    /// Whether `name` is one of Foldback's own tools for working with a folded history.
    pub fn is_recall(name: &str) -> bool {
        matches!(
            name,
            Self::SEARCH_TRACE | Self::READ_TRACE | Self::EXPAND_CONTEXT | Self::KEEP_NOTES
        )
    }

    /// What the model calls it by.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it is for.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The JSON Schema of its arguments.
    pub fn parameters(&self) -> &Value {
        &self.parameters
    }

    /// Where a token counter keeps its size.
    pub fn memo(&self) -> &TokenMemo {
        &self.memo
    }
}

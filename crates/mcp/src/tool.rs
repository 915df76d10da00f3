use std::fmt;
use std::sync::Arc;

use foldback_drive::schema::ToolSpec;
use foldback_drive::{Tool, ToolContext, ToolError, ToolOutput, ToolTraits, async_trait};
use serde_json::{Map, Value, json};

use crate::alias;
use crate::connection::Connection;

/// One tool of an [`McpServer`](crate::McpServer). It keeps the session open.
///
/// It takes no context, so the server gets the model's arguments and nothing else.
#[derive(Clone)]
pub struct McpTool {
    original_name: String,
    spec: Arc<ToolSpec>,
    traits: ToolTraits,
    connection: Arc<Connection>,
}

impl McpTool {
    pub(crate) fn new(label: &str, tool: &rmcp::model::Tool, connection: Arc<Connection>) -> Self {
        let hints = tool.annotations.clone().filter(|_| !connection.config.ignores_hints);
        let hints = hints.unwrap_or_default();
        let mut traits = connection.config.traits;
        traits.read_only = hints.read_only_hint == Some(true);
        traits.idempotent = traits.read_only || hints.idempotent_hint == Some(true);
        traits.needs_approval &= !traits.read_only;

        // Some providers reject parameters that lack either.
        let mut parameters = Map::clone(&tool.input_schema);
        parameters.entry("type").or_insert_with(|| json!("object"));
        parameters.entry("properties").or_insert_with(|| json!({}));
        let description = tool.description.as_deref().or(tool.title.as_deref()).unwrap_or_default();
        let spec = ToolSpec::new(alias::alias(label, &tool.name), description, parameters.into());
        Self { original_name: tool.name.to_string(), spec: Arc::new(spec), traits, connection }
    }

    /// Overrides the server's hints and the config, for this tool alone.
    #[must_use]
    pub fn with_traits(mut self, change: impl FnOnce(&mut ToolTraits)) -> Self {
        change(&mut self.traits);
        self
    }
}

#[async_trait]
impl Tool for McpTool {
    fn spec(&self) -> ToolSpec {
        ToolSpec::clone(&self.spec)
    }

    fn traits(&self) -> ToolTraits {
        self.traits
    }

    async fn call(
        &self,
        arguments: Map<String, Value>,
        _: Option<ToolContext>,
    ) -> Result<ToolOutput, ToolError> {
        self.connection.call(&self.original_name, arguments, self.traits.idempotent).await
    }
}

impl fmt::Debug for McpTool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("McpTool").field(&self.spec.name()).finish()
    }
}

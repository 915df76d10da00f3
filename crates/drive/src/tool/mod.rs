mod error;
mod function;
mod output;
mod signature;

use std::time::Duration;

use async_trait::async_trait;
use auto_impl::auto_impl;
use foldback_schema::ToolSpec;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::ToolContext;
pub use error::ToolError;
pub use function::{FnTool, sync_tool, tool};
pub use output::{IntoToolOutput, ToolOutput, ToolReturn};
pub use signature::{AsyncToolFn, SyncToolFn};

/// Something that a model can call.
///
/// Most tools are closures: see [`tool`] and [`sync_tool`]. Implement this for one whose schema is
/// known only at run time. A [`Drive`](crate::Drive) reads the spec, traits and prompt section
/// once, when the tool is added.
#[async_trait]
#[auto_impl(Arc, Box)]
pub trait Tool: Send + Sync {
    /// What the model is told.
    fn spec(&self) -> ToolSpec;

    /// How it may be run.
    fn traits(&self) -> ToolTraits {
        ToolTraits::default()
    }

    /// A fixed section for the system prompt.
    fn prompt_section(&self) -> Option<String> {
        None
    }

    /// Does the work.
    ///
    /// A drive passes only `arguments` that match the spec, and a `context` exactly when
    /// [`merge_context`](ToolTraits::merge_context) is set. It drops the future when the call is
    /// cancelled or times out, and it catches panics.
    ///
    /// # Errors
    ///
    /// The model reads the error, and the run goes on unless it is [fatal](ToolError::fatal).
    async fn call(
        &self,
        arguments: Map<String, Value>,
        context: Option<ToolContext>,
    ) -> Result<ToolOutput, ToolError>;
}

/// How a tool may be run. Each is off by default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ToolTraits {
    /// It gets a [`ToolContext`].
    pub merge_context: bool,
    /// Running a call twice does no more than running it once.
    pub idempotent: bool,
    /// It changes nothing.
    pub read_only: bool,
    /// A chain runs no other call of the step beside it.
    pub runs_alone: bool,
    /// A chain suspends until the call is approved.
    pub needs_approval: bool,
    /// How long a call may take.
    pub timeout: Option<Duration>,
    /// The size of its largest result, if not 64 MiB.
    pub max_result_bytes: Option<usize>,
}

impl ToolTraits {
    /// The size of the largest result, in bytes.
    pub fn result_limit(&self) -> usize {
        self.max_result_bytes.unwrap_or(64 << 20)
    }
}

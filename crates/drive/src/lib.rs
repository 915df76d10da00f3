#![doc = include_str!("../README.md")]

mod blocking;
mod call;
mod drive;
#[cfg(feature = "files")]
mod files;
mod json_schema;
mod registered;
mod tool;

pub use async_trait::async_trait;
pub use blocking::block_on;
pub use call::{CallGate, CallOutcome, CallScope, ToolContext, ToolContextBuilder, Values};
pub use drive::Drive;
#[cfg(feature = "files")]
pub use files::file_tools;
pub use foldback_neural as neural;
pub use foldback_schema as schema;
pub use json_schema::{SchemaError, Validator, schema_for};
pub use registered::{RegisterError, callee};
pub use tokio_util::sync::CancellationToken;
pub use tool::{
    AsyncToolFn, FnTool, IntoToolOutput, SyncToolFn, Tool, ToolError, ToolOutput, ToolReturn,
    ToolTraits, sync_tool, tool,
};

#![doc = include_str!("../README.md")]

#[cfg(feature = "otel")]
pub mod telemetry;

pub use foldback_chain::{
    CancellationToken, Chain, Decision, Event, EventKind, Events, Fallback, Hooks, Outcome, Output,
    Prices, RunError, RunErrorKind, RunOptions, Turn, Verdict, async_trait,
};
#[cfg(feature = "files")]
pub use foldback_drive::file_tools;
pub use foldback_drive::{Drive, Tool, ToolContext, ToolError, ToolOutput, sync_tool, tool};
pub use foldback_llm::{Llm, Policy};
#[cfg(feature = "mcp")]
pub use foldback_mcp as mcp;
#[cfg(feature = "nats")]
pub use foldback_nats as nats;
pub use foldback_neural::{Neural, Signal};
#[cfg(feature = "http")]
pub use foldback_provider::{Anthropic, OpenAiChat, OpenAiResponses};
#[cfg(feature = "proxy")]
pub use foldback_proxy as proxy;
#[cfg(feature = "replay")]
pub use foldback_replay as replay;
#[cfg(feature = "planner")]
pub use foldback_robot::DcBrain;
pub use foldback_robot::{
    ConversationId, Conversations, Hit, ListFilter, ListQuery, MemoryStore, Request, Robot,
    RobotError, RunHandle, Store, StoreError,
};
pub use foldback_schema::{Conversation, UserMessage};
#[cfg(feature = "postgres")]
pub use foldback_store::Postgres;
#[cfg(feature = "sqlite")]
pub use foldback_store::Sqlite;
pub use {
    foldback_chain as chain, foldback_drive as drive, foldback_llm as llm,
    foldback_neural as neural, foldback_provider as provider, foldback_robot as robot,
    foldback_schema as schema, foldback_store as store,
};

/// What Foldback's own tests use, for yours.
#[cfg(feature = "testing")]
pub mod testing {
    pub use foldback_chain::testing::{ManualClock, ScriptedLlm};
    pub use foldback_drive::ToolContextBuilder;
    pub use foldback_robot::store::contract;
}

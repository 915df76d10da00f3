#![doc = include_str!("../README.md")]

mod conversation;
mod cost;
mod fold;
mod id;
mod intermediate;
mod limit;
mod memo;
mod message;
mod run;
mod tool;
mod trace;
mod usage;
mod visibility;

pub use conversation::{Change, Conversation, Entry, EntryKey, RestoreError, UserMut};
pub use cost::Cost;
pub use fold::FoldState;
pub use id::{CallId, MsgId, ParseSpanIdError, RecordId, RunId, SpanId, Timestamp};
pub use intermediate::{Edit, IntermediateResult};
pub use limit::{Limit, OverLimit};
pub use memo::TokenMemo;
pub use message::{
    Answer, AssistantMessage, AssistantPart, Citation, Content, Document, FinishReason, Image,
    Message, ModelCall, Note, NoteKind, Opaque, Part, Reasoning, UserMessage,
};
pub use run::{PendingCall, PendingReason, Run, RunStatus};
pub use tool::{ResultStatus, ToolCall, ToolResult, ToolSpec};
pub use trace::{
    ChainState, ExpandOp, Expansion, IntermediateTrace, Record, RecordBody, Span, Step, TraceError,
    TraceMeta, TraceView, ViewMode,
};
pub use usage::Usage;
pub use visibility::{Place, Visibility};

/// Lets serde leave out a field that holds its default.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

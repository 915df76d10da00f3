//! Recorded conversations, in any of the three protocols and however they were saved.

mod builder;
mod conversation;
mod error;
mod layout;
mod skipped;

use std::io::Read;
use std::sync::Arc;

use foldback_llm::PromptItem;

use crate::Protocol;
use crate::json::{Edited, array, quoted};
use crate::schema::ToolSpec;
pub use builder::{Entry, TranscriptBuilder};
pub use error::{TranscriptError, TranscriptErrorKind};
pub use layout::{read_tool, unwrapped};
pub use skipped::Skipped;

/// A recorded conversation: a system prompt, the tools that it declares, and a flat list of messages.
///
/// Reading forgives what leaves no doubt: a request body, a bare array or JSON Lines; a wrapper with
/// `history` or `traj`; UTF-8, or UTF-16 with its byte-order mark; roles in any case; the old `function_call` form;
/// unknown fields. What is ambiguous is an error that names the place.
///
/// It also takes a body that was logged as `request` beside its `response`, a code fence around the
/// text, and fields in camelCase. It refuses what it would have to lose: several transcripts in one
/// file, a result with no call, calls under an unknown field, an unknown role, audio, or a file that is
/// given only by its id or address.
///
/// - An unanswered call is shown to the model as interrupted, and is still unanswered in an export.
/// - A transcript does not say which server wrote its reasoning, so that is kept and exported but never sent.
/// - An export has the call ids that the model gave, a sub-chain's steps after the step that ran it, and notes
///   as user messages.
/// - Signatures are exported only in their own protocol. `openai-chat` also takes the others' readable
///   reasoning, and only `anthropic` marks a result as an error.
/// - The items of a provider's own tools are exported in their own protocol, and Claude's citations only in the native format.
/// - Responses does not show where a reply ends, so two with nothing between them are read as one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Transcript {
    system: Option<Arc<str>>,
    tools: Vec<Arc<ToolSpec>>,
    items: Vec<PromptItem>,
}

impl Transcript {
    /// The usual limit on a transcript's size: 512 MiB.
    pub const MAX_BYTES: u64 = 512 << 20;

    /// Reads a transcript of any size, finding out its encoding, its layout and its protocol.
    ///
    /// # Errors
    ///
    /// If it is empty, malformed, nested more than 128 deep, of an unknown shape, or ambiguous.
    pub fn from_slice(bytes: &[u8]) -> Result<Self, TranscriptError> {
        layout::read(bytes)
    }

    /// Reads a transcript of at most `max_bytes`, for which [`MAX_BYTES`](Self::MAX_BYTES) is usual.
    ///
    /// # Errors
    ///
    /// If `reader` fails or has more, and as [`from_slice`](Self::from_slice).
    pub fn from_reader(reader: impl Read, max_bytes: u64) -> Result<Self, TranscriptError> {
        let mut bytes = Vec::new();
        let read = reader.take(max_bytes.saturating_add(1)).read_to_end(&mut bytes);
        read.map_err(|error| TranscriptErrorKind::Io.because(error))?;
        if bytes.len() as u64 > max_bytes {
            return Err(TranscriptErrorKind::TooLarge.because(format_args!(
                "the transcript is over the limit of {}; raise it with `max_bytes`",
                crate::size::Size(max_bytes)
            )));
        }
        Self::from_slice(&bytes)
    }

    /// Its system prompt. Several system or developer messages at the start are joined, and a later
    /// one is among the [`items`](Self::items), in the user's role.
    pub fn system(&self) -> Option<&Arc<str>> {
        self.system.as_ref()
    }

    /// The tools that it declares. Most transcripts declare none.
    pub fn tools(&self) -> &[Arc<ToolSpec>] {
        &self.tools
    }

    /// Its messages, each a [`User`](PromptItem::User), an [`Assistant`](PromptItem::Assistant) or a
    /// [`Result`](PromptItem::Result).
    ///
    /// Results directly follow their reply, in call order. Ids are as they were recorded, so they may
    /// be blank or repeated, and any call may be unanswered.
    pub fn items(&self) -> &[PromptItem] {
        &self.items
    }

    /// Writes it on one line as `{"messages": […]}`, with the system prompt and the tools where
    /// `protocol` has them. Nothing is merged or mended, so a provider may refuse it as a request.
    pub fn to_vec(&self, protocol: Protocol) -> Vec<u8> {
        let (wire, mut body) = (protocol.wire(), Edited::default());
        let mut messages = wire.messages(&self.items);
        match (self.system.as_deref().map(quoted), wire.facts().system_key) {
            (Some(system), Some(key)) => _ = body.set(key, system),
            (Some(system), None) => {
                messages.insert(0, format!(r#"{{"role":"system","content":{system}}}"#));
            }
            (None, _) => {}
        }
        let tools: Vec<_> = self.tools.iter().map(|tool| wire.tool(tool)).collect();
        body.set("messages", array(messages)).set_list("tools", &tools).to_string().into()
    }
}

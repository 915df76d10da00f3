use std::fmt;
use std::time::Duration;

use async_trait::async_trait;
use auto_impl::auto_impl;
use foldback_schema::AssistantMessage;

use crate::error::LlmError;
use crate::prompt::Prompt;

/// A language model.
///
/// An implementation turns one [`Prompt`] into one reply. It keeps nothing between calls, does its
/// own retries, and stops all work when its future is dropped, which is how a run cancels it.
#[async_trait]
#[auto_impl(Arc, Box)]
pub trait Llm: Send + Sync {
    /// The model's name, for accounts and telemetry.
    fn model(&self) -> &str;

    /// Who serves it, for telemetry.
    fn provider(&self) -> &str {
        "custom"
    }

    /// Whether this model is shown traces. If not, its prompts are those of a conversation that has
    /// none, and it is offered no recall tool.
    fn inject_trace(&self) -> bool {
        true
    }

    /// Whether this model is sent reasoning that came from `origin`, which is an
    /// [`Opaque::origin`](foldback_schema::Opaque::origin). A budget counts only the reasoning that is.
    fn takes_reasoning(&self, origin: &str) -> bool {
        let _ = origin;
        true
    }

    /// How long a pause its provider's cache outlasts, if that is known. Otherwise the
    /// [policy's figure](crate::Policy::with_cache_lifetime) holds.
    fn cache_lifetime(&self) -> Option<Duration> {
        None
    }

    /// Gets the next reply, passing its pieces to `on_delta` if they arrive early.
    ///
    /// The reply should carry its [`ModelCall`](foldback_schema::ModelCall), or the run cannot count
    /// its tokens. A reply that did not arrive whole is an error, never a shorter message. If the
    /// prompt is too long, say so with [`Overflow`](crate::LlmErrorKind::Overflow).
    async fn complete(
        &self,
        prompt: &Prompt,
        on_delta: OnDelta<'_>,
    ) -> Result<AssistantMessage, LlmError>;
}

impl fmt::Debug for dyn Llm + '_ {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.model())
    }
}

/// Where [`Llm::complete`] passes the pieces of a reply as they arrive.
pub type OnDelta<'a> = &'a (dyn for<'d> Fn(Delta<'d>) + Sync);

/// A piece of a reply that is still arriving.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Delta<'a> {
    /// More of the text.
    Text(&'a str),
    /// More of the reasoning.
    Reasoning(&'a str),
    /// The attempt failed for this reason and will be made again: forget its pieces.
    Discard(&'a str),
}

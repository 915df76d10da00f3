//! Replies, whole or streamed, from bytes that arrive in pieces of any size.

mod arguments;
mod complaint;
mod ending;
mod events;
pub(crate) mod failure;
mod overflow;
mod reply;
mod response;

use std::fmt;
use std::sync::Arc;

use foldback_llm::{Delta, LlmError, Prompt};

use crate::Encoder;
use crate::encode::tool_name;
use crate::json::Object;
use crate::relay::Offered;
use crate::schema::AssistantMessage;
use crate::secrets::Secrets;
pub(crate) use arguments::Arguments;
pub(crate) use complaint::Complaint;
pub(crate) use ending::Ending;
pub(crate) use events::{DONE, Event};
pub use failure::Failure;
use failure::printable;
pub(crate) use reply::Reply;
pub(crate) use response::{Assembler, OnDelta, Progress, Response, invalid};

/// Reads the response to one request.
///
/// The first byte tells a JSON body from an event stream, so it does not matter which was asked for,
/// or how the server labels it. A reply that did not arrive whole is an error.
pub struct Decoder<'a> {
    encoder: &'a Encoder,
    prompt: &'a Prompt,
    response: Response,
    secrets: Option<&'a Secrets>,
    failure: Option<Failure>,
}

impl<'a> Decoder<'a> {
    /// The usual limit on a response's size: 64 MiB.
    pub const MAX_BYTES: u64 = 64 << 20;

    /// A decoder for the response to `encoder.encode(prompt)`. It needs both, since reasoning is kept
    /// with the server and the prompt that it belongs to.
    pub fn new(encoder: &'a Encoder, prompt: &'a Prompt) -> Self {
        let theirs =
            prompt.tools().iter().map(|tool| tool_name(tool.name()).into_owned()).collect();
        let response =
            Response::new(encoder.protocol(), Arc::new(Offered { theirs, ..Offered::default() }));
        Self { encoder, prompt, response, secrets: None, failure: None }
    }

    /// Gives the response's HTTP status. With any but a success, the body is read as an error.
    #[must_use]
    pub fn status(mut self, status: u16) -> Self {
        self.response.status = status;
        self
    }

    /// Sets the limit on the response's size.
    #[must_use]
    pub fn max_reply_bytes(mut self, max_bytes: u64) -> Self {
        self.response.max_bytes = max_bytes;
        self
    }

    /// Hides these credentials in errors, in case the server repeats them.
    #[cfg(feature = "http")]
    pub(crate) fn hiding(mut self, secrets: &'a Secrets) -> Self {
        self.secrets = Some(secrets);
        self
    }

    /// Takes the next bytes, and passes the text and reasoning that they stream to `on_delta`.
    ///
    /// # Errors
    ///
    /// If the stream reports an error, is malformed or passes the limit. Every later call then
    /// returns the same error.
    pub fn push(
        &mut self,
        bytes: &[u8],
        mut on_delta: impl FnMut(Delta<'_>),
    ) -> Result<(), LlmError> {
        if self.failure.is_none() {
            let pushed = self.response.push(bytes).map_err(Failure::from);
            self.failure = pushed.and_then(|()| self.read_events(&mut on_delta)).err();
        }
        self.failure.as_ref().map_or(Ok(()), |failure| Err(printable(&failure.error, self.secrets)))
    }

    /// Whether a stream has sent its closing event, so that there is no need to wait for more.
    pub fn is_done(&self) -> bool {
        self.response.is_done()
    }

    /// The reply, once the response has ended.
    ///
    /// # Errors
    ///
    /// If the response is an error, is malformed or ended early, or if the server threw the model's
    /// call away. A reply with no text and no call is not an error here.
    pub fn finish(self) -> Result<AssistantMessage, LlmError> {
        self.conclude().map_err(|failure| failure.error)
    }

    /// As [`finish`](Self::finish), with what the server complained of.
    pub(crate) fn conclude(self) -> Result<AssistantMessage, Failure> {
        let secrets = self.secrets;
        self.read_reply()
            .map_err(|failure| Failure { error: printable(&failure.error, secrets), ..failure })
    }

    fn read_events(&mut self, on_delta: OnDelta<'_>) -> Result<(), Failure> {
        while let Some(event) = self.response.next_event() {
            self.response.read(&event, on_delta)?;
        }
        Ok(())
    }

    fn read_reply(mut self) -> Result<AssistantMessage, Failure> {
        self.failure.take().map_or(Ok(()), Err)?;
        self.response.end();
        self.read_events(&mut |_| ())?;
        let body = self.response.finish()?;
        let body = Object::parse(&body).unwrap_or_default();
        tracing::Span::current().record("gen_ai.response.id", body.filled("id"));
        let reply = Reply::read(self.encoder.protocol(), &body)?;
        Ok(reply.into_message(self.encoder, self.prompt)?)
    }
}

impl fmt::Debug for Decoder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Decoder")
            .field("protocol", &self.encoder.protocol())
            .field("status", &self.response.status)
            .finish_non_exhaustive()
    }
}

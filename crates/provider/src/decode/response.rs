//! From a response's bytes to its whole body. A stream is put together into the body that the server
//! would have sent without streaming, so all that follows is the same for both.

use std::sync::Arc;

use foldback_llm::{Delta, LlmError, LlmErrorKind};

use super::events::{Event, Events};
use super::{Failure, failure};
use crate::Protocol;
use crate::json::{Edited, Json, MAX_DEPTH, Object, too_deep};
use crate::relay::Offered;
use crate::schema::{Limit, OverLimit};
use crate::size::Size;

/// How much of a body with no events in it is kept for the error message.
const MAX_STRAY: usize = 16 << 10;

pub(crate) type OnDelta<'a> = &'a mut dyn FnMut(Delta<'_>);

/// Puts one streamed response together.
pub(crate) trait Assembler: Send + Sync {
    /// Takes the `data` of one event of this `kind`, and ignores it if the kind is unknown.
    fn event(
        &mut self,
        kind: &str,
        data: &Object<'_>,
        on_delta: OnDelta<'_>,
    ) -> Result<(), Failure>;

    fn progress(&self) -> Progress;

    /// The whole response, unless some of it has not come.
    fn finish(self: Box<Self>) -> Option<Edited>;
}

/// How far a stream has come.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Progress {
    /// The model has written nothing.
    #[default]
    Opening,
    Prose,
    /// A call has begun.
    Calls,
    /// The closing event has come.
    Done,
}

/// One response while it arrives.
///
/// The first byte tells a JSON body from an event stream, so it does not matter which was asked for,
/// or how the server labels it.
pub(crate) struct Response {
    pub(crate) status: u16,
    pub(crate) max_bytes: u64,
    received: u64,
    /// The bytes so far, unless they have proved to be a stream.
    body: Vec<u8>,
    is_stream: Option<bool>,
    events: Events,
    has_events: bool,
    /// What came before any event, for the error message.
    stray: String,
    is_cut: bool,
    assembler: Box<dyn Assembler>,
}

impl Response {
    pub(crate) fn new(protocol: Protocol, tools: Arc<Offered>) -> Self {
        Self {
            status: 200,
            max_bytes: super::Decoder::MAX_BYTES,
            received: 0,
            body: Vec::new(),
            is_stream: None,
            events: Events::default(),
            has_events: false,
            stray: String::new(),
            is_cut: false,
            assembler: protocol.wire().assembler(tools),
        }
    }

    /// Whether it is a stream, once that is known.
    pub(crate) fn is_stream(&self) -> Option<bool> {
        self.is_stream
    }

    /// Whether a stream has sent its closing event.
    pub(crate) fn is_done(&self) -> bool {
        self.progress() == Progress::Done
    }

    pub(crate) fn progress(&self) -> Progress {
        self.assembler.progress()
    }

    /// The bytes of a response that is not a stream.
    pub(crate) fn body(&self) -> &[u8] {
        &self.body
    }

    /// Takes the next bytes. Any events in them come from [`next_event`](Self::next_event).
    pub(crate) fn push(&mut self, bytes: &[u8]) -> Result<(), LlmError> {
        self.received += bytes.len() as u64;
        if self.received > self.max_bytes {
            let cause = format!("the reply is over the limit of {}", Size(self.max_bytes));
            let limit = OverLimit::new(Limit::ReplyBytes, cause);
            return Err(LlmError::at_limit(LlmErrorKind::InvalidReply, limit));
        }
        // A byte-order mark is the only thing outside ASCII that can come first.
        if self.is_stream.is_none()
            && let Some(first) = bytes.iter().find(|byte| byte.is_ascii_graphic())
        {
            self.is_stream = Some(self.is_success() && !b"{[<".contains(first));
        }
        if self.is_stream == Some(true) {
            self.events.push(&std::mem::take(&mut self.body));
            self.events.push(bytes);
        } else {
            self.body.extend_from_slice(bytes);
        }
        Ok(())
    }

    /// Says that no more bytes will come, after which there may be one more event.
    pub(crate) fn end(&mut self) {
        self.is_cut = !self.is_done() && self.events.end();
    }

    /// The next event, which is then to be [read](Self::read).
    pub(crate) fn next_event(&mut self) -> Option<Event> {
        let event = self.events.next().filter(|_| !self.is_done())?;
        self.has_events |= event.has_fields;
        if !self.has_events && self.stray.len() < MAX_STRAY {
            self.stray.push_str(&String::from_utf8_lossy(&event.bytes));
        }
        Some(event)
    }

    /// Adds an event to the response, and returns its data.
    pub(crate) fn read<'e>(
        &mut self,
        event: &'e Event,
        on_delta: OnDelta<'_>,
    ) -> Result<Object<'e>, Failure> {
        let text = event.data.trim();
        if event.name == "error" {
            return Err(Failure::read(None, text));
        }
        let data = if text.starts_with('{') { object_of(text)? } else { Object::default() };
        if text.starts_with('{') || event.is_done() {
            self.assembler.event(&event.kind(&data), &data, on_delta)?;
        }
        Ok(data)
    }

    /// The whole body, or the error that the response is.
    pub(crate) fn finish(self) -> Result<String, Failure> {
        if self.is_stream == Some(true) && !self.is_cut {
            if !self.has_events {
                return Err(failure::unexpected(&self.stray));
            }
            return self.assembler.finish().map(|body| body.to_string()).ok_or_else(ended_early);
        }
        let body = String::from_utf8_lossy(&self.body);
        let body = body.trim_start_matches(['\u{feff}', '\0', ' ']).trim();
        if !self.is_success() {
            return Err(Failure::read(Some(self.status), body));
        }
        match body.bytes().next() {
            None => Err(ended_early()),
            Some(b'<') => Err(failure::unexpected(body)),
            Some(_) => object_of(body).map(|_| body.to_owned()),
        }
    }

    fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }
}

/// Parses a body or an event of a successful response. Fails if it turns out to report an error.
fn object_of(text: &str) -> Result<Object<'_>, Failure> {
    if too_deep(text).is_some() {
        return Err(invalid(format_args!(
            "the reply nests JSON more than {MAX_DEPTH} deep, which is a fixed limit"
        )));
    }
    let json = Json::parse(text).map_err(|error| match error.is_eof() {
        true => ended_early(),
        false => invalid(format_args!("the reply is not valid JSON: {error}")),
    })?;
    match json.object() {
        _ if failure::is_reported(json) => Err(Failure::read(None, text)),
        Some(object) => Ok(object),
        None => Err(failure::unexpected(text)),
    }
}

pub(crate) fn invalid(message: impl std::fmt::Display) -> Failure {
    LlmError::new(LlmErrorKind::InvalidReply, message.to_string()).into()
}

fn ended_early() -> Failure {
    let message = "the response ended before the reply was complete";
    LlmError::new(LlmErrorKind::Connection, message).into()
}

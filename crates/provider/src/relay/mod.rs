//! Makes the responses of several rounds into one, without the calls of our tools.
//!
//! A *round* is one request to the provider and its response. Everything that the client should see
//! goes out as it arrives. Only our calls are held back, and the events that close a response, since
//! another round may follow. A response with none of our calls goes through as it came.

mod offered;
mod stitch;

use std::fmt;
use std::sync::Arc;

use foldback_llm::{LlmError, LlmErrorKind};
use serde_json::Value;

use crate::Protocol;
use crate::decode::{Event, Failure, Reply, Response};
use crate::item::{Kind, usage};
use crate::json::Object;
use crate::raw::{RawItem, RawRequest};
use crate::schema::{ToolCall, Usage};
pub use offered::Offered;
pub(crate) use stitch::{Numbering, Outgoing, Stitch};

/// Stands between a provider's responses and the one client that waits for them. It does no I/O.
///
/// For each round: [`begin_round`](Self::begin_round), [`push`](Self::push) the bytes, and
/// [`end_round`](Self::end_round). After the last, [`finish`](Self::finish). Send the client what
/// [`take_events`](Self::take_events) gives after each `push`.
pub struct Relay {
    protocol: Protocol,
    stitch: Box<dyn Stitch>,
    out: Outgoing,
    /// The current round's response, until the round ends.
    response: Option<Response>,
    /// The error that the current stream has reported, and the event that it came in.
    reported: Option<(Failure, Event)>,
    /// The whole body of each round that had a reply.
    bodies: Vec<String>,
    /// The last round's bytes, if it was not a stream.
    whole: Option<Vec<u8>>,
}

/// One complete reply of the provider.
#[derive(Debug)]
#[non_exhaustive]
pub struct Round {
    /// The reply, as items of a history.
    pub items: Vec<RawItem<'static>>,
    /// Its calls of our tools, with the arguments as the model wrote them.
    pub our_calls: Vec<ToolCall>,
    /// Whether the model waits for our results and for nothing else.
    pub goes_on: bool,
    /// What the provider counted.
    pub usage: Usage,
}

impl Relay {
    /// A relay for one request of a client.
    pub fn new(protocol: Protocol) -> Self {
        let (out, response, reported, bodies, whole) = Default::default();
        Self { protocol, stitch: protocol.wire().stitch(), out, response, reported, bodies, whole }
    }

    /// Starts on the successful response to a request that offered these `tools`.
    pub fn begin_round(&mut self, tools: &Arc<Offered>) {
        if !self.bodies.is_empty() {
            self.out.is_changed = true;
            self.stitch.next_round();
        }
        self.out.tools = Arc::clone(tools);
        (self.response, self.reported) =
            (Some(Response::new(self.protocol, Arc::clone(tools))), None);
    }

    /// Takes the next bytes of the response.
    ///
    /// # Errors
    ///
    /// If the response is over the [limit](crate::Decoder::MAX_BYTES) on its size.
    pub fn push(&mut self, bytes: &[u8]) -> Result<(), LlmError> {
        self.response.as_mut().map_or(Ok(()), |response| response.push(bytes))?;
        self.read_events();
        Ok(())
    }

    /// Whether the response is a stream, once its first byte has come.
    pub fn is_stream(&self) -> Option<bool> {
        self.response.as_ref()?.is_stream()
    }

    /// Whether a stream has sent its last event, so that there is no need to wait for more.
    pub fn is_done(&self) -> bool {
        self.reported.is_some() || self.response.as_ref().is_none_or(Response::is_done)
    }

    /// The events that the client should get now.
    pub fn take_events(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.out.bytes)
    }

    /// The event that keeps a silent stream open.
    pub fn ping(&self) -> &'static str {
        self.stitch.ping()
    }

    /// Ends the round, which answered `request`.
    ///
    /// # Errors
    ///
    /// If the response holds no reply. If it [was cut short](Failure::is_cut_short), give the client
    /// an [`error_event`](Self::error_event). In any other case, [`finish`](Self::finish) gives what
    /// the provider sent.
    pub fn end_round(&mut self, request: &RawRequest<'_>) -> Result<Round, Failure> {
        self.response.iter_mut().for_each(Response::end);
        self.read_events();
        let response = self.response.take().ok_or_else(|| Failure::read(None, ""))?;
        self.whole = (response.is_stream() != Some(true)).then(|| response.body().to_vec());
        if let Some((failure, _)) = &self.reported {
            return Err(failure.clone());
        }
        let body = response.finish()?;
        let round = self.round(&body, request)?;
        self.out.is_changed |= !round.our_calls.is_empty();
        self.bodies.push(body);
        Ok(round)
    }

    /// The items of the one reply that the client gets, as it would send them back.
    pub fn shown(&self, request: &RawRequest<'_>) -> Vec<RawItem<'static>> {
        let merged = self.merged().unwrap_or_default();
        let items = self.protocol.wire().echo(&parsed(&merged), request.members());
        items.into_iter().map(RawItem::new).collect()
    }

    /// The rest of what the client gets: the events that end its stream, or else the whole body.
    /// `has_reply` says whether the last round ended with one.
    pub fn finish(mut self, has_reply: bool) -> Vec<u8> {
        let merged = self.merged().filter(|_| has_reply && self.out.is_changed);
        if let Some(whole) = self.whole.take() {
            let body =
                merged.as_deref().or(self.bodies.last().map(String::as_str).filter(|_| has_reply));
            let unlisted = body.and_then(|body| self.out.tools.unlisted(&parsed(body)));
            return unlisted.map(|body| body.to_string()).or(merged).map_or(whole, String::into);
        }
        self.stitch.close(merged.as_deref().map(parsed).as_ref(), &mut self.out);
        if let Some((_, event)) = &self.reported {
            self.out.pass(event);
        }
        self.out.bytes
    }

    /// The events that end the client's stream with `error`, which is the provider's kind of object.
    pub fn error_event(mut self, error: &Value) -> Vec<u8> {
        self.stitch.error(error, &mut self.out);
        self.out.bytes
    }

    fn read_events(&mut self) {
        while self.reported.is_none()
            && let Some(response) = &mut self.response
            && let Some(event) = response.next_event()
        {
            match response.read(&event, &mut |_| ()) {
                Ok(data) => self.stitch.event(&event, &data, &mut self.out),
                // The client may make sense of an event that we cannot, but not of half a one.
                Err(failure) if failure.error.kind() == LlmErrorKind::InvalidReply => {
                    self.out.pass(&event)
                }
                Err(failure) => self.reported = Some((failure, event)),
            }
        }
    }

    fn round(&self, body: &str, request: &RawRequest<'_>) -> Result<Round, Failure> {
        let (wire, body, tools) = (self.protocol.wire(), parsed(body), &self.out.tools);
        let reply = Reply::read(self.protocol, &body)?;
        let (mut our_calls, mut waits_for_client) = (Vec::<ToolCall>::new(), false);
        let mut items: Vec<_> =
            wire.echo(&body, request.members()).into_iter().map(RawItem::new).collect();
        for item in &mut items {
            let read = item.read(self.protocol);
            let ours = read.blocks.iter().filter_map(|block| match &block.kind {
                Kind::Call(call) if tools.is_our_call(&block.kind) => Some(call.to_call()),
                _ => None,
            });
            let ours: Vec<_> = ours.collect();
            // A provider would refuse arguments that are not an object in every later request.
            let mended = ours.iter().filter(|call| Object::parse(call.arguments()).is_err());
            let mended: Vec<_> = mended.map(|call| call.clone().with_arguments("{}")).collect();
            if let Some(mended) = item.with_arguments(self.protocol, &mended) {
                *item = mended;
            }
            our_calls.extend(ours);
        }
        for block in reply.items.iter().flat_map(|item| &item.blocks) {
            waits_for_client |=
                matches!(block.kind, Kind::Call(_)) && !tools.is_our_call(&block.kind);
        }
        let goes_on = reply.ending.is_finished() && !our_calls.is_empty() && !waits_for_client;
        Ok(Round { items, our_calls, goes_on, usage: usage::read_usage(&reply.usage) })
    }

    /// All the rounds as one response.
    fn merged(&self) -> Option<String> {
        let bodies: Vec<_> = self.bodies.iter().map(|body| parsed(body)).collect();
        let (last, earlier) = bodies.split_last()?;
        let mut merged = self.protocol.wire().merge(earlier, last, &self.out.tools);
        if let Some(usage) = last.get("usage") {
            let add = |sum: String, body: &Object<'_>| {
                usage::with_earlier(&parsed(&sum), &body.child("usage")).to_string()
            };
            merged.set("usage", earlier.iter().fold(usage.to_string(), add));
        }
        Some(merged.to_string())
    }
}

impl fmt::Debug for Relay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Relay").field("protocol", &self.protocol).finish_non_exhaustive()
    }
}

fn parsed(body: &str) -> Object<'_> {
    Object::parse(body).unwrap_or_default()
}

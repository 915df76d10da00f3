//! Makes the responses of several rounds into one, without the calls of our tools.
//!
//! A *round* is one request to the provider and its response. Everything that the client should see
//! goes out as it arrives, and a response with none of our calls goes through as it came. Held back are:
//!
//! - our calls, and the events that close a response, since another round may follow;
//! - all of a round, if the client wants a typed answer, since only the last round's text may reach it;
//! - the client's calls, if the request shows a clip, until it is known that none copies the clip.

mod offered;
mod round;
mod stitch;

use std::fmt;
use std::sync::Arc;

use foldback_llm::{LlmError, LlmErrorKind};
use serde_json::Value;

use crate::Protocol;
use crate::decode::{Event, Failure, Progress, Response};
use crate::item::usage;
use crate::json::Object;
use crate::raw::{RawItem, RawRequest};
pub use offered::Offered;
use round::Text;
pub use round::{Next, Round};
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
    /// The events of the current round that the client may yet not get.
    held: Vec<Event>,
    /// Whether the client has been sent anything that the model wrote in the current round.
    has_shown: bool,
    /// The whole body of each round that had a reply, and what its request offered.
    bodies: Vec<(String, Arc<Offered>)>,
    /// The best that the rounds so far have for the client.
    text: Text,
    rounds: usize,
    /// The id under which the client's stream began.
    first_id: Option<String>,
    /// The last round's bytes, if it was not a stream.
    whole: Option<Vec<u8>>,
}

/// The response of one round, and what its request offered.
pub(crate) struct Part<'a> {
    pub(crate) body: Object<'a>,
    pub(crate) tools: &'a Offered,
}

impl Relay {
    /// A relay for one request of a client.
    pub fn new(protocol: Protocol) -> Self {
        let (out, response, reported, held, has_shown, bodies, text, rounds, first_id, whole) =
            Default::default();
        let stitch = protocol.wire().stitch();
        Self {
            protocol,
            stitch,
            out,
            response,
            reported,
            held,
            has_shown,
            bodies,
            text,
            rounds,
            first_id,
            whole,
        }
    }

    /// Starts on the successful response to a request that offered these `tools`.
    pub fn begin_round(&mut self, tools: &Arc<Offered>) {
        if self.rounds > 0 {
            self.out.is_changed = true;
            if self.reported.is_some() || self.out.tools.hides_round() {
                self.held.clear();
            }
            self.release();
            self.stitch.next_round();
        }
        self.rounds += 1;
        self.out.tools = Arc::clone(tools);
        self.response = Some(Response::new(self.protocol, Arc::clone(tools)));
        (self.reported, self.has_shown) = (None, false);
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

    /// Whether the client has had nothing of what the model wrote in this round, so that another can
    /// take its place.
    pub fn can_start_over(&self) -> bool {
        !self.has_shown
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
        let mut round = Round::read(&parsed(&body), request, Arc::make_mut(&mut self.out.tools))?;
        if round.next == Next::AskAgain && round.our_calls.is_empty() {
            let has_answer = self.text == Text::Answer && !self.out.tools.wants_typed_answer;
            if self.bodies.is_empty() || has_answer {
                round.next = Next::Finish;
            } else if self.text == Text::Preamble {
                // If the model is silent once more, that was all that it had to say.
                self.text = Text::Answer;
            }
        } else if round.next == Next::AskAgain && self.whole.is_some() {
            // The next round will say again what this one began.
            (Arc::make_mut(&mut self.out.tools).is_void, round.text) = (true, Text::None);
        }
        self.text = self.text.max(round.text);
        self.out.is_changed |= !round.our_calls.is_empty();
        self.bodies.push((body, Arc::clone(&self.out.tools)));
        Ok(round)
    }

    /// If the provider keeps its responses for later requests to go on from: the ids that the client
    /// may know this one by, and last the id that the provider knows it by.
    pub fn ids(&self, request: &RawRequest<'_>) -> Vec<String> {
        let is_kept = request.members().get("store").is_none_or(|store| store.as_str() != "false");
        let last = self.bodies.last().and_then(|(body, _)| parsed(body).filled("id"));
        match last.filter(|_| is_kept && self.protocol.wire().facts().continuation_key.is_some()) {
            Some(last) => self
                .first_id
                .clone()
                .filter(|first| *first != last)
                .into_iter()
                .chain([last])
                .collect(),
            None => Vec::new(),
        }
    }

    /// How to know a copy of each clip that the latest round's request showed.
    pub fn gap_lines(&self) -> &[String] {
        &self.out.tools.gap_lines
    }

    /// Leaves the rounds so far out of a reply that is not streamed, since the next round's request
    /// will not have them. Their usage still counts.
    pub fn void_rounds(&mut self) {
        if self.whole.is_some() {
            self.bodies.iter_mut().for_each(|(_, tools)| Arc::make_mut(tools).is_void = true);
            self.text = Text::None;
        }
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
            let Some((last, _)) = self.bodies.last().filter(|_| has_reply) else { return whole };
            return match self.out.tools.unlisted(&parsed(merged.as_ref().unwrap_or(last))) {
                Some(without_our_tools) => without_our_tools.to_string().into(),
                None => merged.map_or(whole, String::into),
            };
        }
        self.release();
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
                Ok(data) => {
                    let (progress, tools) = (response.progress(), &self.out.tools);
                    if self.first_id.is_none() {
                        self.first_id = data.child("response").filled("id");
                    }
                    let holds_calls = progress >= Progress::Calls && !tools.gap_lines.is_empty();
                    if holds_calls || tools.wants_typed_answer && tools.may_hide() {
                        self.held.push(event.clone());
                    } else {
                        self.has_shown |=
                            progress > Progress::Opening && progress != Progress::Done;
                        self.stitch.event(&event, &data, &mut self.out);
                    }
                }
                // The client may make sense of an event that we cannot, but not of half a one.
                Err(failure) if failure.error.kind() == LlmErrorKind::InvalidReply => {
                    self.out.pass(&event)
                }
                Err(failure) => self.reported = Some((failure, event)),
            }
        }
    }

    fn release(&mut self) {
        for event in std::mem::take(&mut self.held) {
            self.stitch.event(&event, &event.object(), &mut self.out);
        }
    }

    /// All the rounds as one response.
    fn merged(&self) -> Option<String> {
        let ((last, _), earlier) = self.bodies.split_last()?;
        let shown =
            earlier.iter().filter(|(_, tools)| !tools.hides_round()).chain(self.bodies.last());
        let shown: Vec<_> = shown.map(|(body, tools)| Part { body: parsed(body), tools }).collect();
        let (last, mut merged) = (parsed(last), self.protocol.wire().merge(&shown));
        if let Some(usage) = last.get("usage") {
            let add = |sum: String, (body, _): &(String, _)| {
                usage::with_earlier(&parsed(&sum), &parsed(body).child("usage")).to_string()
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

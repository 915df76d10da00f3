//! What one request of a client adds to a recording.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use axum::http::request::Parts;
use foldback_provider::Protocol;
use foldback_provider::schema::Timestamp;
use foldback_provider::wire::{Gist, RawItem, RawRequest, Relay};
use foldback_store::recording::{Addition, Part};
use foldback_store::{LedgerEntry, StoreError};
use futures_util::{StreamExt, stream};

use super::format::{Event, Outcome, Request, Run, number_of, runs_of};
use super::pieces::Pieces;
use super::secrets::{Redactor, Secrets};
use super::trail::{Last, link_of_response};
use super::{Recorder, Trail, Write, event_part};
use crate::credential::User;
use crate::ledger::Meter;
use crate::session::{keys_of_reply, patiently};
use crate::upstream;

const LONGEST_FIRST_LINE: usize = 200;

/// Records the calls that are made for one request of a client.
pub(crate) struct Tape {
    recorder: Arc<Recorder>,
    user: User,
    secrets: Secrets,
    /// A request that follows no trail goes on from a response that the provider holds.
    trail: Option<Trail>,
    /// Whether it has recorded a call whole, as it does the first of a trail.
    has_whole_call: bool,
}

/// Watches the response to one call. It is recorded when this is dropped, so however it ends.
pub(crate) struct Awaited {
    recorder: Arc<Recorder>,
    user: User,
    redactor: Redactor,
    trail: Trail,
    protocol: Protocol,
    /// The request without its history.
    frame: String,
    addition: Addition,
    outcome: Outcome,
    relay: Relay,
    meter: Meter,
}

impl Tape {
    pub(crate) fn new(recorder: &Arc<Recorder>, head: &Parts, user: User) -> Self {
        let (recorder, secrets) = (Arc::clone(recorder), Secrets::in_head(head));
        Self { recorder, user, secrets, trail: None, has_whole_call: false }
    }

    pub(crate) fn follow(&mut self, trail: &Trail) {
        self.trail = Some(trail.clone());
    }

    /// Records that `sent` goes to the provider at `time`. It must be as it was parsed, and was made from
    /// the whole `history`.
    pub(crate) fn call(
        &mut self,
        sent: &RawRequest<'_>,
        history: &[RawItem<'_>],
        time: Timestamp,
    ) -> Awaited {
        let after = || Trail::after(self.user, &sent.continues().unwrap_or_default());
        let trail = self.trail.get_or_insert_with(after).clone();
        let pieces = Pieces::of(sent);
        let redactor = self.secrets.and_in_body(sent.members()).redactor();
        let mut last = trail.last();
        let age = |last: &Last| Duration::from_millis(time.get().saturating_sub(last.time.get()));
        // An older one may expire before this is stored.
        let base = last.take().filter(|last| age(last) < self.recorder.keep_for / 2);
        self.has_whole_call |= base.is_none();
        let next = Last {
            number: self.recorder.next_number(),
            // A call is read after its base, even if the clock was set back.
            time: base.as_ref().map_or(time, |base| time.max(base.time)),
            body: pieces.all.iter().map(number_of).collect(),
            history: history.iter().map(number_of).collect(),
        };
        let request = Request {
            time: next.time,
            protocol: sent.protocol().to_string(),
            base: base.as_ref().map(|base| base.number),
            body: runs_of(&next.body, base.as_ref().map_or(&[], |base| &base.body)),
            items: pieces.items.clone(),
            history: runs_of(&next.history, base.as_ref().map_or(&[], |base| &base.history)),
        };
        let new = new_in(&request.body, &pieces.all).chain(new_in(&request.history, history));
        let new: HashMap<_, _> = new.map(|piece| (number_of(piece), piece)).collect();
        let mut parts: Vec<_> = new.into_values().map(|piece| redactor.part(piece)).collect();
        parts.push(event_part(next.number, &Event::Request(request)));
        if base.is_none()
            && let Some(task) = task_in(sent.protocol(), history)
        {
            parts.push(first_line(&redactor.hide(&task)));
        }

        let messages = history.len().try_into().unwrap_or(u32::MAX);
        let addition = Addition { parts: Vec::new(), updated: next.time, messages };
        let outcome = Outcome {
            request: next.number,
            model: sent.members().text("model").unwrap_or_default(),
            ..Outcome::default()
        };
        *last = Some(next);
        drop(last);
        self.recorder.add(Write {
            trail: trail.clone(),
            addition: Addition { parts, ..addition },
            has_base: base.is_some(),
            links: trail.links.clone(),
        });

        let mut relay = Relay::new(sent.protocol());
        relay.begin_round(&Arc::default());
        Awaited {
            recorder: Arc::clone(&self.recorder),
            user: self.user,
            redactor,
            trail,
            protocol: sent.protocol(),
            frame: pieces.frame(),
            addition,
            outcome,
            relay,
            meter: Meter::default(),
        }
    }

    /// If this request began a recording, makes sure that the client's next one finds it, on any proxy.
    pub(crate) async fn hand_over(&self) -> Result<(), StoreError> {
        match self.trail.as_ref().filter(|_| self.has_whole_call) {
            Some(trail) => patiently(self.recorder.store_first_links(trail)).await,
            None => Ok(()),
        }
    }

    /// Reports a request that belongs to no conversation that we know.
    pub(crate) fn unreadable(&self) {
        self.recorder.lost("its history could not be read");
    }
}

/// The last thing that the user says before the first reply. An agent's own context comes before that.
fn task_in(protocol: Protocol, history: &[RawItem<'_>]) -> Option<String> {
    let mut task = None;
    for item in history {
        match item.gist(protocol) {
            Gist::Reply(_) => break,
            Gist::Input(inputs) => {
                let texts = inputs.iter().flat_map(|(_, content)| content.texts());
                task = texts.last().map(str::to_owned).or(task);
            }
            Gist::Fixed(_) => {}
        }
    }
    task
}

fn first_line(text: &str) -> Part {
    let line = text.trim_start().lines().next().unwrap_or_default();
    let line: String = line.chars().take(LONGEST_FIRST_LINE).collect();
    Part { number: Part::FIRST_LINE, bytes: line.into() }
}

/// Those of the `pieces` that their `runs` do not take from the base. They are nearly always the last few.
fn new_in<'p, 'a>(
    runs: &[Run],
    pieces: &'p [RawItem<'a>],
) -> impl Iterator<Item = &'p RawItem<'a>> + use<'p, 'a> {
    let (mut new, mut index) = (Vec::new(), 0);
    for run in runs {
        match run {
            Run::Kept(start, end) => index += end - start,
            Run::Piece(_) => {
                new.push(&pieces[index]);
                index += 1;
            }
        }
    }
    new.into_iter()
}

impl Awaited {
    /// The same response, which is recorded as it is read.
    pub(crate) fn watch(mut self, response: reqwest::Response) -> reqwest::Response {
        self.answered(response.status());
        if !response.status().is_success() {
            return response;
        }
        let head = upstream::head_of(&response);
        let next = async |(mut response, mut awaited): (reqwest::Response, Option<Self>)| {
            let chunk = response.chunk().await.transpose()?;
            if let (Ok(chunk), Some(awaited)) = (&chunk, &mut awaited) {
                awaited.push(chunk);
            }
            // The client's next request may come before the end of a stream that has said all.
            Some((chunk, (response, awaited.filter(|awaited| !awaited.relay.is_done()))))
        };
        let chunks = stream::unfold((response, Some(self)), next).fuse();
        head.map(|()| reqwest::Body::wrap_stream(chunks)).into()
    }

    pub(crate) fn answered(&mut self, status: StatusCode) {
        self.outcome.status = Some(status.as_u16());
    }

    /// Takes the next bytes of a successful response.
    pub(crate) fn push(&mut self, chunk: &[u8]) {
        self.meter.push(chunk);
        // A reply that is over the limit on its size is recorded as one that did not come whole.
        self.relay.push(chunk).ok();
        self.relay.take_events();
    }
}

impl Drop for Awaited {
    fn drop(&mut self) {
        let (mut outcome, mut addition) =
            (std::mem::take(&mut self.outcome), self.addition.clone());
        let mut entry = LedgerEntry::default();
        entry.model = outcome.model;
        let has_usage = std::mem::take(&mut self.meter).read_into(&mut entry);
        (outcome.model, outcome.usage) = (entry.model, has_usage.then_some(entry.usage));
        outcome.hour_cache_write_tokens = entry.hour_cache_write_tokens;

        let mut links = Vec::new();
        if let Ok(request) = RawRequest::parse(self.protocol, self.frame.as_bytes())
            && let Ok(round) = self.relay.end_round(&request)
        {
            outcome.reply = round.items.iter().map(number_of).collect();
            addition.parts.extend(round.items.iter().map(|item| self.redactor.part(item)));
            let ids = self.relay.ids(&request);
            links = ids.iter().map(|id| link_of_response(self.user, id)).collect();
            if let Some(before) = self.trail.before_first_reply {
                let (reply, is_kept) = (&round.items, !ids.is_empty());
                links.extend(keys_of_reply(self.user, self.protocol, before, reply, is_kept));
            }
        }
        addition.parts.push(event_part(self.recorder.next_number(), &Event::Outcome(outcome)));
        let trail = self.trail.clone();
        self.recorder.add(Write { trail, addition, has_base: false, links });
    }
}

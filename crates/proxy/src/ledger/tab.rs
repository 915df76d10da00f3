//! What one request of a client adds to the ledger. Its spans are told the same.

use std::sync::Arc;

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::Response;
use foldback_provider::Folded;
use foldback_provider::schema::Timestamp;
use foldback_provider::wire::{Object, RawRequest};
use foldback_store::LedgerEntry;
use futures_util::TryStreamExt;
use tracing::Span;

use super::Ledger;
use super::meter::Meter;
use crate::credential::User;
use crate::route::Purpose;
use crate::telemetry::{Call, Visit};
use crate::upstream;

/// The prefix only splits a cost into its parts, so it is measured and not counted.
const BYTES_PER_TOKEN: usize = 4;
const MAX_MODEL_CHARACTERS: usize = 200;

/// What is known of the next entry before its response comes.
pub(crate) struct Tab {
    ledger: Arc<Ledger>,
    visit: Arc<Visit>,
    purpose: Purpose,
    next: LedgerEntry,
    /// The request to the provider that has been sent, and has no response yet.
    call: Option<Call>,
}

/// Watches one response. It makes its entry when it is dropped, so however the response ends.
pub(crate) struct Reading {
    ledger: Arc<Ledger>,
    entry: LedgerEntry,
    meter: Meter,
    call: Option<Call>,
    /// The client's request is not over before its response is.
    _visit: Arc<Visit>,
}

impl Tab {
    pub(crate) fn new(
        ledger: &Arc<Ledger>,
        visit: Arc<Visit>,
        user: User,
        purpose: Purpose,
    ) -> Self {
        let mut next = LedgerEntry::default();
        next.key = fingerprint(&user.0);
        Self { ledger: Arc::clone(ledger), visit, purpose, next, call: None }
    }

    /// Notes the model and the prefix of the client's request.
    pub(crate) fn describe(&mut self, request: &RawRequest<'_>) {
        let members = request.members();
        self.next.model = shortened(&members.text("model").unwrap_or_default());
        self.visit.span.record("gen_ai.request.model", self.next.model.as_str());
        let apart = ["system", "instructions", "tools"].into_iter();
        let apart = apart.filter_map(|key| Some(members.get(key)?.as_str()));
        let leading = request.items().iter().map(|item| item.json()).take_while(|json| {
            let item = Object::parse(json).unwrap_or_default();
            item.is("role", "system")
                || item.is("role", "developer")
                || item.is("type", "additional_tools")
        });
        let bytes = apart.map(str::len).sum::<usize>() + leading.map(str::len).sum::<usize>();
        self.next.prefix_tokens = (bytes / BYTES_PER_TOKEN) as u64;
    }

    pub(crate) fn set_conversation(&mut self, hash: &[u8; 32], run: u32) {
        (self.next.conversation, self.next.run) = (fingerprint(hash), run);
        self.visit.span.record("gen_ai.conversation.id", self.next.conversation.as_str());
    }

    /// Notes the request that is about to go, which had `unfolded_tokens` before it was folded.
    pub(crate) fn folded(&mut self, request: &Folded<'_>, unfolded_tokens: usize) {
        self.next.sent_tokens = request.tokens().unwrap_or(unfolded_tokens) as u64;
        self.next.is_fold |= request.report().is_some();
        // A follow-up's history has this request's hidden rounds too.
        if !self.next.is_follow_up {
            self.next.unfolded_tokens = unfolded_tokens as u64;
        }
    }

    pub(crate) fn sending(&mut self) {
        self.next.time = Timestamp::now();
        self.call = (self.purpose == Purpose::Reply).then(|| self.visit.call());
    }

    /// As [`sending`](Self::sending), for a request that is only observed.
    pub(crate) fn observing(&mut self) {
        self.next.observed = Some(Default::default());
        self.sending();
    }

    /// Notes what would have gone in place of the observed request, which had `unfolded_tokens`.
    pub(crate) fn forecast(&mut self, folded: &Folded<'_>, unfolded_tokens: usize) {
        let forecast = self.next.observed.get_or_insert_default();
        forecast.folded_tokens = folded.tokens().unwrap_or(unfolded_tokens) as u64;
        forecast.is_fold = folded.report().is_some();
        forecast.is_reminded = folded.is_reminded();
        self.next.sent_tokens = unfolded_tokens as u64;
        self.next.unfolded_tokens = unfolded_tokens as u64;
    }

    pub(crate) fn sent_at(&self) -> Timestamp {
        self.next.time
    }

    /// The span of the client's request.
    pub(crate) fn span(&self) -> &Span {
        &self.visit.span
    }

    /// Notes that the provider refused the request, or could not be reached.
    pub(crate) fn failed(&mut self, status: StatusCode) {
        if let Some(call) = self.call.take() {
            call.describe(&self.next);
            call.failed(status);
        }
    }

    /// Starts on a successful response.
    pub(crate) fn read(&mut self) -> Reading {
        let (entry, call) = (self.next.clone(), self.call.take());
        if let Some(call) = &call {
            call.describe(&entry);
        }
        (self.next.is_follow_up, self.next.is_fold) = (true, false);
        let (ledger, _visit) = (Arc::clone(&self.ledger), Arc::clone(&self.visit));
        Reading { ledger, entry, meter: Meter::default(), call, _visit }
    }

    /// The response to a request that was not folded, to go to the client as it arrives.
    pub(crate) fn pass_on(&mut self, response: reqwest::Response) -> Response {
        let response = upstream::pass_on(response);
        if self.purpose != Purpose::Reply || !response.status().is_success() {
            return response;
        }
        self.next.sent_tokens = 0;
        let mut reading = self.read();
        response.map(|body| {
            Body::from_stream(body.into_data_stream().inspect_ok(move |chunk| reading.push(chunk)))
        })
    }
}

impl Reading {
    pub(crate) fn push(&mut self, chunk: &[u8]) {
        self.meter.push(chunk);
    }

    /// Ends the reading of a whole reply.
    pub(crate) fn end(mut self, is_hidden: bool) {
        self.entry.is_hidden = is_hidden;
    }
}

impl Drop for Reading {
    fn drop(&mut self) {
        let mut entry = std::mem::take(&mut self.entry);
        if !std::mem::take(&mut self.meter).read_into(&mut entry) {
            self.ledger.tally.metrics.replies_without_usage.inc();
            return;
        }
        entry.model = shortened(&entry.model);
        if let Some(call) = &self.call {
            call.replied(&entry);
        }
        self.ledger.add(entry);
    }
}

fn shortened(model: &str) -> String {
    model.chars().take(MAX_MODEL_CHARACTERS).collect()
}

/// Enough of a hash to tell things apart in a report.
pub(crate) fn fingerprint(hash: &[u8; 32]) -> String {
    hash[..6].iter().map(|byte| format!("{byte:02x}")).collect()
}

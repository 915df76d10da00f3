//! Observing: a request and its response pass untouched, and we work on copies of them afterwards.
//!
//! So nothing that goes wrong here can fail a request or hold it up. The folds that we work out stay in
//! memory. The store gets only the ledger and any recording, so a proxy that folds later finds nothing of them.

mod copy;
mod queue;

use std::sync::Arc;

use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use foldback_provider::wire::RawRequest;
use foldback_provider::{Decoder, Protocol};

use crate::credential::User;
use crate::failure::Failure;
use crate::ledger::Tab;
use crate::proxy::Shared;
use crate::record::{Awaited, Tape};
use crate::upstream::{self, Target};
use copy::{Copier, Duplicate};
use queue::Queue;

pub(crate) struct Observer {
    requests: Copier,
    responses: Copier,
    queue: Queue,
}

/// One request for a reply, and what has come of it.
pub(crate) struct Observed {
    pub(crate) shared: Arc<Shared>,
    pub(crate) user: User,
    pub(crate) protocol: Protocol,
    pub(crate) tab: Tab,
    /// If it is recorded.
    pub(crate) tape: Option<Tape>,
}

/// Queues the work on a request when it is dropped, so however the request ends.
struct Watch {
    observer: Arc<Observer>,
    observed: Option<Observed>,
    request: Duplicate,
    outcome: Outcome,
}

#[derive(Default)]
enum Outcome {
    #[default]
    ClientLeft,
    Unreachable(StatusCode),
    Refused(StatusCode),
    Replied(Duplicate),
}

impl Observer {
    pub(crate) fn new(max_request_bytes: usize) -> Arc<Self> {
        Arc::new(Self {
            requests: Copier::new(max_request_bytes),
            responses: Copier::new(Decoder::MAX_BYTES as usize),
            queue: Queue::default(),
        })
    }

    /// Sends `body` on as it arrives, and returns the response to do the same with.
    pub(crate) async fn forward(
        self: &Arc<Self>,
        mut observed: Observed,
        target: Target,
        headers: &HeaderMap,
        body: Body,
    ) -> Result<Response, Failure> {
        let shared = Arc::clone(&observed.shared);
        shared.tally.request();
        observed.tab.observing();
        let request = self.requests.start(headers);
        let mut watch = Watch {
            observer: Arc::clone(self),
            observed: Some(observed),
            request: request.clone(),
            outcome: Outcome::ClientLeft,
        };
        let body = copy::tap(body, move |chunk| request.push(chunk));
        let response = match shared.upstream.stream(target, body).await {
            Ok(response) => upstream::pass_on(response),
            Err(failure) => {
                watch.outcome = Outcome::Unreachable(failure.status);
                return Err(failure);
            }
        };
        if !response.status().is_success() {
            watch.outcome = Outcome::Refused(response.status());
            return Ok(response);
        }
        watch.outcome = Outcome::Replied(self.responses.start(response.headers()));
        Ok(response.map(|body| copy::tap(body, move |chunk| watch.push(chunk))))
    }

    /// Waits for the work on each request that has ended.
    pub(crate) async fn catch_up(&self) {
        self.queue.catch_up().await;
    }
}

impl Watch {
    fn push(&self, chunk: &[u8]) {
        if let Outcome::Replied(reply) = &self.outcome {
            reply.push(chunk);
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let Some(observed) = self.observed.take() else { return };
        let (request, outcome) = (self.request.clone(), std::mem::take(&mut self.outcome));
        let span = observed.tab.span().clone();
        self.observer.queue.push(move || span.in_scope(|| observed.enter(&request, outcome)));
    }
}

impl Observed {
    /// Makes the request's entry in the ledger, and records it.
    fn enter(mut self, request: &Duplicate, outcome: Outcome) {
        let tally = Arc::clone(&self.shared.tally);
        // The retry of a request that failed must find the conversation as it was.
        let is_answered = matches!(outcome, Outcome::Replied(_));
        let mut awaited = None;
        if let Err(reason) = self.read(request, is_answered, &mut awaited)
            && is_answered
        {
            tally.no_forecast(reason);
        }
        if let (Some(tape), None) = (&self.tape, &awaited) {
            tape.unreadable();
        }
        match outcome {
            Outcome::ClientLeft => {}
            Outcome::Unreachable(status) => self.tab.failed(status),
            Outcome::Refused(status) => {
                self.tab.failed(status);
                tally.problem(format!("the provider answered {status}"));
                if let Some(awaited) = &mut awaited {
                    awaited.answered(status);
                }
            }
            Outcome::Replied(reply) => {
                let reply = reply.take().unwrap_or_default();
                self.tab.read().push(&reply);
                if let Some(awaited) = &mut awaited {
                    awaited.answered(StatusCode::OK);
                    awaited.push(&reply);
                }
            }
        }
    }

    /// Finds the request's model and conversation, and if it `is_answered`, what folding would have
    /// sent. The error is the reason why there is no such forecast. A request that is recorded sets
    /// `awaited`, which takes its response.
    fn read(
        &mut self,
        request: &Duplicate,
        is_answered: bool,
        awaited: &mut Option<Awaited>,
    ) -> Result<(), String> {
        let body = request.take()?;
        let request = RawRequest::parse(self.protocol, &body).map_err(|error| error.to_string())?;
        self.tab.describe(&request);
        let sent_at = self.tab.sent_at();
        if request.continues().is_some() {
            *awaited = self.tape.as_mut().map(|tape| tape.call(&request, request.items(), sent_at));
            return Err("the provider holds its history, under previous_response_id".into());
        }
        let Shared { pool, tally, .. } = &*self.shared;
        let (mut session, _) = pool.take(self.user, &request);
        session.read(&request);
        self.tab.set_conversation(&session.opening(), session.run());
        if let Some(tape) = &mut self.tape {
            tape.follow(&session.trail);
            *awaited = Some(tape.call(&request, request.items(), sent_at));
        }
        let mut outcome = Ok(());
        if is_answered {
            outcome = session.forecast(&request, sent_at).map(|folded| {
                tally.forecast(&folded);
                self.tab.forecast(&folded, session.folder.unfolded_tokens());
            });
        }
        pool.put_back(session);
        outcome.map_err(|error| error.to_string())
    }
}

//! One request of a client, from its body to the end of its reply.
//!
//! A *round* is one request to the provider and its reply. When a reply calls only our tools, we
//! answer them and begin another round, which the client never hears of.

mod hidden;
mod round;

use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use foldback_provider::wire::{RawItem, RawRequest, Relay};
use foldback_provider::{FoldError, Protocol};
use foldback_store::StoreError;
use tokio::runtime::{Handle, RuntimeFlavor};

use crate::credential::User;
use crate::failure::Failure;
use crate::outlet::Outlet;
use crate::proxy::Shared;
use crate::route::Purpose;
use crate::session::Session;
use crate::upstream::{self, Target};
use hidden::Hidden;
use round::{Answer, Outgoing};

/// Reading more new bytes than this takes long enough to hold other requests up.
const HEAVY_BYTES: usize = 64 << 10;

pub(crate) struct Exchange {
    pub(crate) shared: Arc<Shared>,
    pub(crate) user: User,
    pub(crate) protocol: Protocol,
    pub(crate) purpose: Purpose,
    pub(crate) target: Target,
    /// The client's own bytes.
    pub(crate) as_sent: Bytes,
    pub(crate) outlet: Outlet,
    pub(crate) relay: Relay,
    /// The head of the provider's latest success.
    pub(crate) head: Response<()>,
    pub(crate) has_sent: bool,
}

/// The last thing that the client is sent.
enum Ending {
    Response(Response),
    /// What the relay still holds.
    Relayed {
        has_reply: bool,
    },
}

impl Exchange {
    /// `body` is the request once it is decompressed, if we can read its encoding.
    pub(crate) async fn run(mut self, body: Option<Bytes>) {
        let shared = Arc::clone(&self.shared);
        if self.purpose == Purpose::Reply {
            shared.tally.request();
        }
        let ending = match body.as_ref().map(|body| RawRequest::parse(self.protocol, body)) {
            Some(Ok(request)) => {
                let (mut session, new_bytes) = shared.pool.take(self.user, &request);
                let ending = self.converse(request, &mut session, new_bytes > HEAVY_BYTES).await;
                // The client may send its next request as soon as it has the end of this reply.
                shared.pool.put_back(session);
                ending
            }
            Some(Err(reason)) => self.pass_through(reason).await,
            None => self.pass_through("its body is not plain JSON, gzip or zstd").await,
        };
        let Self { outlet, relay, head, .. } = self;
        match (ending.inspect_err(|failure| shared.tally.failed(failure)), outlet.is_streaming()) {
            (Ok(Ending::Response(response)), _) => outlet.whole(response).await,
            (Ok(Ending::Relayed { has_reply }), true) => {
                outlet.events(relay.finish(has_reply)).await
            }
            (Ok(Ending::Relayed { has_reply }), false) => {
                outlet.whole(head.map(|()| relay.finish(has_reply).into())).await;
            }
            (Err(failure), true) => outlet.events(relay.error_event(&failure.error())).await,
            (Err(failure), false) => outlet.whole(failure.into_response()).await,
        }
    }

    /// Runs rounds until one has a reply for the client.
    async fn converse(
        &mut self,
        request: RawRequest<'_>,
        session: &mut Session,
        is_heavy: bool,
    ) -> Result<Ending, Failure> {
        let shared = Arc::clone(&self.shared);
        compute(is_heavy, || session.read(&request));
        self.report_store(session.load(&shared.records).await);
        let replacements = session.replacements(&request);
        let mut request = request;
        for (echo, rounds) in replacements.iter().rev() {
            request.replace(echo.clone(), rounds.iter().map(RawItem::borrowed));
        }

        let mut hidden = Hidden::new(self.protocol);
        loop {
            let outgoing = match compute(is_heavy, || self.fold(session, &request)) {
                Ok(outgoing) => outgoing,
                Err(reason) => return self.pass_through(reason).await,
            };
            if self.purpose == Purpose::Count {
                return Ok(Ending::Response(upstream::pass_on(self.send(outgoing.body).await?)));
            }
            let is_retry = self.has_sent && hidden.is_empty();
            if !self.has_sent {
                self.report_store(session.save_state(&shared.records).await);
            }
            let round = match self.ask(outgoing, &request).await? {
                Answer::Reply(round) => round,
                Answer::Refusal(failure, response) => match session.folder.recover(&failure) {
                    Some(cure) => {
                        shared.tally.problem(cure.to_owned());
                        continue;
                    }
                    None if self.outlet.is_streaming() => return Err(Failure::refused(&response)),
                    None => {
                        shared
                            .tally
                            .problem(format!("the provider answered {}", response.status()));
                        return Ok(Ending::Response(response.map(Into::into)));
                    }
                },
                Answer::NoReply(failure) => {
                    shared.tally.problem("the provider's response held no reply".into());
                    // The client's stream has begun, so only its next request can be made to fit.
                    if hidden.is_empty() && session.folder.recover(&failure).is_some() {
                        self.report_store(session.save_state(&shared.records).await);
                    }
                    return Ok(Ending::Relayed { has_reply: false });
                }
            };
            // What a refusal led us to change is kept only once it has proved to be the cure.
            if is_retry {
                self.report_store(session.save_state(&shared.records).await);
            }
            shared.tally.used(round.usage);
            let goes_on = round.goes_on;
            let added = hidden.add(round, &session.folder, &shared.tally)?;
            if goes_on {
                let end = request.items().len();
                request.replace(end..end, added);
                continue;
            }
            if !hidden.is_empty() {
                let shown = self.relay.shown(&request);
                self.report_store(
                    session.save_rounds(&shared.records, &shown, hidden.items()).await,
                );
            }
            return Ok(Ending::Relayed { has_reply: true });
        }
    }

    /// Fails only for a request that must go as it came.
    fn fold(&self, session: &mut Session, request: &RawRequest<'_>) -> Result<Outgoing, FoldError> {
        let tally = &self.shared.tally;
        let folded = match session.folder.fold_request(request) {
            // The client's own bytes would undo every earlier fold, and lose the hidden rounds.
            Err(FoldError::Unfit(reason)) => {
                tally.not_folded(reason);
                session.folder.last_good(request)
            }
            folded => folded?,
        };
        if self.purpose == Purpose::Reply {
            let whole = session.folder.unfolded_tokens();
            tally.received(if self.has_sent { 0 } else { whole });
            tally.sent(folded.tokens().unwrap_or(whole));
            tally.folded(&folded);
        }
        let tools = Arc::clone(folded.tools());
        Ok(Outgoing { body: folded.tokens().map(|_| folded.into_body().into()), tools })
    }

    async fn pass_through(&self, reason: impl ToString) -> Result<Ending, Failure> {
        self.shared.tally.not_folded(reason.to_string());
        let response = self.shared.upstream.send(self.target.clone(), self.as_sent.clone()).await?;
        Ok(Ending::Response(upstream::pass_on(response)))
    }

    /// A failing store does not stop a request, which can be folded from its own history.
    fn report_store(&self, outcome: Result<(), StoreError>) {
        if let Err(error) = outcome {
            self.shared.tally.problem(format!("the store failed: {error}"));
        }
    }
}

/// Runs `work`, and if it is heavy lets the runtime move its other tasks to another thread first.
fn compute<T>(is_heavy: bool, work: impl FnOnce() -> T) -> T {
    match is_heavy && Handle::current().runtime_flavor() == RuntimeFlavor::MultiThread {
        true => tokio::task::block_in_place(work),
        false => work(),
    }
}

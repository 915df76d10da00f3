//! One request of a client, from its body to the end of its reply.
//!
//! A *round* is one request to the provider and its reply. When a reply calls only our tools, we
//! answer them and begin another round, which the client never hears of.

mod held;
mod hidden;
mod round;

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use foldback_provider::wire::{Next, RawItem, RawRequest, Relay, Round};
use foldback_provider::{FoldError, Protocol};
use foldback_store::StoreError;
use tokio::runtime::{Handle, RuntimeFlavor};

use crate::credential::User;
use crate::failure::Failure;
use crate::ledger::Tab;
use crate::outlet::Outlet;
use crate::proxy::Shared;
use crate::record::{Secrets, Tape};
use crate::route::Purpose;
use crate::session::{Reply, Session};
use crate::upstream::Target;
use hidden::Hidden;
use round::{Answer, Outgoing, Refusal};

/// Reading more new bytes than this takes long enough to hold other requests up.
const HEAVY_BYTES: usize = 64 << 10;

const REFUSED_A_CLIP: &str =
    "the model copied a clip into a call, so it was told to read the whole";

pub(crate) struct Exchange {
    pub(crate) shared: Arc<Shared>,
    pub(crate) user: User,
    pub(crate) secrets: Secrets,
    pub(crate) protocol: Protocol,
    pub(crate) purpose: Purpose,
    pub(crate) target: Target,
    /// The client's own bytes.
    pub(crate) as_sent: Bytes,
    /// The same decompressed, if we can read their encoding.
    pub(crate) plain: Option<Bytes>,
    pub(crate) outlet: Outlet,
    pub(crate) relay: Relay,
    pub(crate) tab: Tab,
    /// If its calls are recorded.
    pub(crate) tape: Option<Tape>,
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
    pub(crate) async fn run(mut self) {
        let (shared, body) = (Arc::clone(&self.shared), self.plain.clone());
        if self.purpose == Purpose::Reply {
            shared.tally.request();
        }
        let request = body.as_ref().map(|body| RawRequest::parse(self.protocol, body));
        if let Some(Ok(request)) = &request {
            self.tab.describe(request);
        }
        let ending = match request {
            Some(Ok(request)) if request.continues().is_some() => self.go_on(request).await,
            Some(Ok(request)) => {
                let (mut session, new_bytes) = shared.pool.take(self.user, &request);
                let ending = self.converse(&request, &mut session, new_bytes > HEAVY_BYTES).await;
                // The client may send its next request as soon as it has the end of this reply.
                shared.pool.put_back(session);
                ending
            }
            Some(Err(reason)) => self.pass_through(reason).await,
            None => self.pass_through("its body has a compression that cannot be read").await,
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

    /// Runs rounds until one has a reply for the client's `own` request.
    async fn converse(
        &mut self,
        own: &RawRequest<'_>,
        session: &mut Session,
        is_heavy: bool,
    ) -> Result<Ending, Failure> {
        let Shared { records, tally, .. } = &*Arc::clone(&self.shared);
        compute(is_heavy, || session.read(own));
        self.tab.set_conversation(&session.opening(), session.run());
        if let Some(tape) = &mut self.tape {
            tape.follow(&session.trail);
        }
        self.report_store(session.load(records, &self.secrets, self.protocol).await);
        let replacements = compute(is_heavy, || session.replacements(own));
        let mut request = own.clone();
        for (echo, rounds) in replacements.iter().rev() {
            request.replace(echo.clone(), rounds.iter().map(RawItem::borrowed));
        }

        let mut hidden = Hidden::default();
        loop {
            let is_first = hidden.items().is_empty();
            let round = match self.round(session, &request, is_heavy, is_first).await? {
                Continue(round) => round,
                Break(ending) => return Ok(ending),
            };
            if !session.folder.is_folding() {
                // The provider was not sent the rounds so far.
                hidden = Hidden::default();
            }
            if round.next == Next::AskAgain && session.folder.retreat() {
                tally.problem(
                    "the model gave no answer beside our tools, so it was asked again".into(),
                );
                continue;
            }
            hidden.add(&round, &session.folder, tally);
            if matches!(round.next, Next::Finish | Next::AskAgain) {
                break;
            }
            if round.next == Next::RefuseCalls {
                tally.problem(REFUSED_A_CLIP.into());
            }
            request.add_round(&round, hidden.latest_results());
            if hidden.is_exhausted() && session.folder.retreat() {
                tally.problem(
                    "the model kept calling the recall tools, so they were taken away".into(),
                );
            }
        }

        if !hidden.items().is_empty() || session.has_news() {
            let (shown, ids) = (self.relay.shown(own), self.relay.ids(own));
            let reply = Reply { shown: &shown, rounds: hidden.items(), is_kept: !ids.is_empty() };
            self.report_store(session.save_reply(records, &self.secrets, own, reply).await);
        }
        self.save_continuation(own, hidden.latest_results(), Some(&session.trail)).await;
        if let Some(tape) = &self.tape {
            self.report_store(tape.hand_over().await);
        }
        Ok(Ending::Relayed { has_reply: true })
    }

    /// Folds and sends `request` until the provider replies to it, or nothing is left to try.
    async fn round(
        &mut self,
        session: &mut Session,
        request: &RawRequest<'_>,
        is_heavy: bool,
        is_first: bool,
    ) -> Result<ControlFlow<Ending, Round>, Failure> {
        let Shared { records, tally, .. } = &*Arc::clone(&self.shared);
        let mut refused: Option<(Option<Bytes>, Refusal)> = None;
        loop {
            let outgoing = match compute(is_heavy, || self.fold(session, request)) {
                Ok(outgoing) => outgoing,
                Err(reason) => return self.pass_through(reason).await.map(Break),
            };
            if !self.has_sent && self.purpose == Purpose::Reply {
                self.report_store(session.save_state(records, &self.secrets).await);
            }
            let body = outgoing.body.clone();
            let answer = match refused.take() {
                // That cure changed nothing in this request.
                Some((refused_body, refusal)) if refused_body == body => Answer::Refused(refusal),
                _ => self.ask(outgoing, request).await?,
            };
            let refusal = match answer {
                Answer::Count(response) => return Ok(Break(Ending::Response(response))),
                Answer::Reply(round) => {
                    // What a refusal led us to change is kept only once it has proved to be the cure.
                    if is_first || !session.folder.is_folding() {
                        self.report_store(session.save_state(records, &self.secrets).await);
                    }
                    return Ok(Continue(round));
                }
                Answer::Refused(refusal) => refusal,
            };
            let cure = session.folder.recover(&refusal.failure);
            if let Some(cure) = cure {
                if refusal.response.is_some() || self.relay.can_start_over() {
                    tally.problem(cure.to_owned());
                    refused = Some((body, refusal));
                    continue;
                }
                // The client has part of a reply, so only its next request can be made to fit.
                if is_first {
                    self.report_store(session.save_state(records, &self.secrets).await);
                }
            }
            return self.give_up(refusal).map(Break);
        }
    }

    /// Fails only for a request that must go as it came.
    fn fold(
        &mut self,
        session: &mut Session,
        request: &RawRequest<'_>,
    ) -> Result<Outgoing, FoldError> {
        let tally = &self.shared.tally;
        let folded = match session.folder.fold_request(request) {
            // The client's own bytes would undo every earlier fold, and lose the hidden rounds.
            Err(FoldError::Unfit(reason)) => {
                tally.not_folded(reason);
                session.folder.last_good(request)
            }
            folded => folded?,
        };
        if !session.folder.is_folding() {
            self.relay.void_rounds();
            if !self.has_sent {
                tally.not_folded("the provider takes no changed request, or no recall tools");
            }
        }
        self.tab.folded(&folded, session.folder.unfolded_tokens());
        if self.purpose == Purpose::Reply {
            tally.folded(&folded);
        }
        let (tools, tokens) = (Arc::clone(folded.tools()), folded.tokens());
        Ok(Outgoing { body: tokens.map(|_| folded.into_body().into()), tools })
    }

    /// Gives the client the provider's refusal.
    fn give_up(&self, refusal: Refusal) -> Result<Ending, Failure> {
        let Some(response) = refusal.response else {
            self.shared.tally.problem("the provider's response held no reply".into());
            return Ok(Ending::Relayed { has_reply: false });
        };
        if self.outlet.is_streaming() {
            return Err(Failure::refused(&response));
        }
        self.shared.tally.problem(format!("the provider answered {}", response.status()));
        Ok(Ending::Response(response.map(Into::into)))
    }

    async fn pass_through(&mut self, reason: impl ToString) -> Result<Ending, Failure> {
        self.shared.tally.not_folded(reason.to_string());
        Ok(Ending::Response(self.forward(None).await?))
    }

    /// A failing store does not stop a request, which can be folded from its own history.
    fn report_store(&self, outcome: Result<(), StoreError>) {
        if let Err(error) = outcome {
            self.shared.tally.store_failed(error);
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

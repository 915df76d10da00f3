//! One request of a client, from its body to the end of its reply.
//!
//! A *round* is one request to the provider and its reply. When a reply calls only our tools, we
//! answer them and begin another round, which the client never hears of.

mod ask;
mod hidden;
mod listen;

use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use foldback_provider::Protocol;
use foldback_provider::raw::{RawItem, RawRequest};
use foldback_store::robot::StoreError;
use tokio::runtime::{Handle, RuntimeFlavor};

use crate::body::Received;
use crate::credential::User;
use crate::failure::Failure;
use crate::outlet::Outlet;
use crate::proxy::Shared;
use crate::reply::{self, OurTools, Relay};
use crate::route::Purpose;
use crate::session::Session;
use crate::upstream::{self, Target};
use ask::{Asked, Question};
use hidden::Hidden;
use listen::Heard;

/// Reading more new bytes than this takes long enough to hold other requests up.
const HEAVY_BYTES: usize = 64 << 10;

pub(crate) struct Exchange {
    pub(crate) shared: Arc<Shared>,
    pub(crate) user: User,
    pub(crate) protocol: Protocol,
    pub(crate) purpose: Purpose,
    pub(crate) target: Target,
    pub(crate) outlet: Outlet,
}

/// The last thing that the client is sent.
enum Ending {
    Response(Response),
    Events(Vec<u8>),
}

impl Exchange {
    pub(crate) async fn run(mut self, received: Received) {
        let shared = Arc::clone(&self.shared);
        if self.purpose == Purpose::Reply {
            shared.tally.request();
        }
        let mut relay = reply::relay(self.protocol, Arc::clone(&shared.our_tools));
        let ending =
            match received.plain.as_ref().map(|body| RawRequest::parse(self.protocol, body)) {
                Some(Ok(request)) => {
                    let (mut session, new_bytes) = shared.pool.take(self.user, &request);
                    let is_heavy = new_bytes > HEAVY_BYTES;
                    let ending =
                        self.converse(request, &received, &mut session, &mut relay, is_heavy).await;
                    // The client may send its next request as soon as it has the end of this reply.
                    shared.pool.put_back(session);
                    ending
                }
                Some(Err(reason)) => self.pass_through(reason, received.as_sent.clone()).await,
                None => {
                    let reason = "its body is not plain JSON, gzip or zstd";
                    self.pass_through(reason, received.as_sent.clone()).await
                }
            };
        match ending.inspect_err(|failure| shared.tally.failed(failure)) {
            Ok(Ending::Response(response)) => self.outlet.whole(response).await,
            Ok(Ending::Events(events)) => self.outlet.events(events).await,
            Err(failure) if self.outlet.is_streaming() => {
                self.outlet.events(relay.error_event(&failure)).await;
            }
            Err(failure) => self.outlet.whole(failure.into_response()).await,
        }
    }

    /// Runs rounds until one has a reply for the client.
    async fn converse(
        &mut self,
        request: RawRequest<'_>,
        received: &Received,
        session: &mut Session,
        relay: &mut Box<dyn Relay>,
        is_heavy: bool,
    ) -> Result<Ending, Failure> {
        compute(is_heavy, || session.read(&request));
        let loaded = session.load(&self.shared.records).await;
        self.report_store(loaded);
        let replacements = session.replacements(&request);
        let mut request = request;
        for (echo, rounds) in replacements.iter().rev() {
            request.replace(echo.clone(), rounds.iter().map(RawItem::borrowed));
        }

        let mut hidden = Hidden::new(&request);
        loop {
            let is_first = hidden.rounds() == 0;
            let question = Question { request: &request, received, is_first, is_heavy };
            let (response, tokens) = match self.ask(session, question).await? {
                Asked::Accepted { response, tokens, offers_our_tools } => {
                    if !offers_our_tools {
                        *relay = reply::relay(self.protocol, OurTools::default());
                    }
                    (response, tokens)
                }
                Asked::Over(ending) => return Ok(ending),
            };
            let (round, whole) = match self.listen(response, &mut **relay, is_first).await? {
                Heard::Round { round, whole } => (round, whole),
                Heard::Failed(events) => {
                    // The client's stream has begun, so only its next request can be made to fit.
                    if is_first && self.tighten(session, tokens, StatusCode::OK, &events) {
                        self.report_store(session.save_state(&self.shared.records).await);
                    }
                    return Ok(Ending::Events(events));
                }
                Heard::Over(ending) => return Ok(ending),
            };
            self.shared.tally.used(round.usage);
            let earlier_output = hidden.output_tokens();
            let goes_on = round.goes_on();
            let added = hidden.add(round, &session.folder, &self.shared.tally)?;
            if goes_on {
                let end = request.items().len();
                request.replace(end..end, added.into_iter().map(RawItem::new));
                continue;
            }
            if let Some((reply, items)) = hidden.finish(&self.shared.tally) {
                let saved = session.save_rounds(&self.shared.records, &reply, items).await;
                self.report_store(saved);
            }
            return Ok(match whole {
                Some(whole) => {
                    let merged = relay.merged(earlier_output);
                    Ending::Response(whole.map(|body| merged.map_or(body, Bytes::from).into()))
                }
                None => Ending::Events(relay.closing_events(earlier_output)),
            });
        }
    }

    async fn pass_through(&self, reason: impl ToString, body: Bytes) -> Result<Ending, Failure> {
        self.shared.tally.not_folded(reason.to_string());
        let response = self.shared.upstream.send(self.target.clone(), body).await?;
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

//! The router, and which way each request goes.

use std::fmt;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::request::Parts;
use axum::http::{Method, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use foldback_provider::Protocol;
use foldback_provider::wire::Relay;
use foldback_store::StoreError;
use tracing::Instrument;

use crate::body::Bodies;
use crate::credential::User;
use crate::exchange::Exchange;
use crate::failure::Failure;
use crate::guard::Guard;
use crate::ledger::{Ledger, Tab, fingerprint};
use crate::metrics::Metrics;
use crate::observe::{Observed, Observer};
use crate::record::{Recorder, Secrets, Tape};
use crate::route::Purpose;
use crate::session::{Pool, Records};
use crate::telemetry::Visit;
use crate::totals::Tally;
use crate::upstream::{self, Upstream};
use crate::{Policy, ProxyBuilder, Totals, outlet, route};

/// Stands between agents and their provider, and folds each request that passes. A clone is a
/// handle on the same proxy.
#[derive(Clone)]
pub struct Proxy(pub(crate) Arc<Shared>);

/// What all requests share.
pub(crate) struct Shared {
    pub(crate) guard: Guard,
    pub(crate) upstream: Upstream,
    pub(crate) pool: Pool,
    pub(crate) records: Arc<Records>,
    pub(crate) bodies: Bodies,
    /// If the proxy only observes.
    pub(crate) observer: Option<Arc<Observer>>,
    /// If it records.
    pub(crate) recorder: Option<Arc<Recorder>>,
    pub(crate) tally: Arc<Tally>,
    pub(crate) ledger: Arc<Ledger>,
}

impl Proxy {
    /// Starts on a proxy that folds by `policy`. [`Policy::history_budget`] suits agents whose
    /// system prompt and tools you do not control.
    pub fn builder(policy: Policy) -> ProxyBuilder {
        ProxyBuilder::new(policy)
    }

    /// A router that takes every path. It is a tower service too.
    ///
    /// It answers `GET /healthz` and `GET /metrics` itself. Health does not depend on the store or the
    /// provider, since requests are served while the store is down, and a restart cures neither.
    pub fn router(&self) -> Router {
        Router::new()
            // A probe's `Host` is whatever address the container has, so this checks none.
            .route("/healthz", get("ok\n"))
            .route("/metrics", get(metrics))
            .fallback(serve)
            .with_state(Arc::clone(&self.0))
    }

    /// What it has done since it was made.
    pub fn totals(&self) -> Totals {
        self.0.tally.totals()
    }

    /// Stores what the ledger and the recordings still lack. Call it before the process ends,
    /// once the last connection has closed.
    ///
    /// # Errors
    ///
    /// If the store fails. That then goes on waiting.
    pub async fn flush(&self) -> Result<(), StoreError> {
        if let Some(observer) = &self.0.observer {
            observer.catch_up().await;
        }
        let ledger = self.0.ledger.flush().await;
        match &self.0.recorder {
            Some(recorder) => recorder.flush().await.and(ledger),
            None => ledger,
        }
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Proxy").finish_non_exhaustive()
    }
}

async fn metrics(State(shared): State<Arc<Shared>>, head: Parts) -> Result<Response, Failure> {
    shared.guard.check_scrape(&head)?;
    let text = shared.tally.metrics.text();
    Ok(([(header::CONTENT_TYPE, Metrics::CONTENT_TYPE)], text).into_response())
}

async fn serve(State(shared): State<Arc<Shared>>, head: Parts, body: Body) -> Response {
    let user = User::of(&head);
    let route = route::folded(head.uri.path()).filter(|_| head.method == Method::POST);
    let protocol = route.map(|(protocol, _)| protocol);
    let visit = Visit::begin(&shared.tally, &head, protocol, &fingerprint(&user.0));
    let outcome = dispatch(Arc::clone(&shared), &visit, user, route, head, body);
    let response = outcome.instrument(visit.span.clone()).await.unwrap_or_else(|failure| {
        visit.span.in_scope(|| shared.tally.failed(&failure));
        failure.into_response()
    });
    visit.answered(response.status());
    response
}

/// `route` is `None` for a request that holds no history.
async fn dispatch(
    shared: Arc<Shared>,
    visit: &Arc<Visit>,
    user: User,
    route: Option<(Protocol, Purpose)>,
    head: Parts,
    body: Body,
) -> Result<Response, Failure> {
    if let Some(refusal) = Guard::websocket(&head) {
        return Ok(refusal.into_response());
    }
    shared.guard.check(&head)?;
    let target = shared.upstream.target(&head)?;
    // The size of a request that is not folded is the provider's to give.
    let route =
        route.filter(|&(_, purpose)| purpose == Purpose::Reply || shared.observer.is_none());
    let Some((protocol, purpose)) = route else {
        return Ok(upstream::pass_on(shared.upstream.stream(target, body).await?));
    };
    let tab = Tab::new(&shared.ledger, Arc::clone(visit), user, purpose);
    let recorder = shared.recorder.as_ref().filter(|_| purpose == Purpose::Reply);
    let tape = recorder.map(|recorder| Tape::new(recorder, &head, user));
    if let Some(observer) = shared.observer.clone() {
        let observed = Observed { shared, user, protocol, tab, tape };
        return observer.forward(observed, target, &head.headers, body).await;
    }
    let received = shared.bodies.read(&head.headers, body).await?;
    let secrets = Secrets::in_head(&head);
    let exchange = move |outlet| Exchange {
        tab,
        tape,
        shared,
        user,
        secrets,
        protocol,
        purpose,
        target,
        as_sent: received.as_sent,
        plain: received.plain,
        outlet,
        relay: Relay::new(protocol),
        head: Response::default(),
        has_sent: false,
    };
    let work = async move |outlet| {
        exchange(outlet).run().await;
        drop(received.room);
    };
    // The work goes on inside the response's body, after this function has returned.
    Ok(outlet::respond(|outlet| work(outlet).instrument(visit.span.clone())).await)
}

//! The router, and which way each request goes.

use std::fmt;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::Method;
use axum::response::{IntoResponse, Response};
use foldback_provider::wire::Relay;
use foldback_store::StoreError;

use crate::body::Bodies;
use crate::credential::User;
use crate::exchange::Exchange;
use crate::failure::Failure;
use crate::guard::Guard;
use crate::ledger::{Ledger, Tab};
use crate::session::{Pool, Records};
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
    pub fn router(&self) -> Router {
        Router::new().fallback(serve).with_state(Arc::clone(&self.0))
    }

    /// What it has done since it was made.
    pub fn totals(&self) -> Totals {
        self.0.tally.totals()
    }

    /// Stores the entries of the ledger that still wait for that. Call it before the process ends,
    /// once the last connection has closed.
    ///
    /// # Errors
    ///
    /// If the store fails. The entries then go on waiting.
    pub async fn flush(&self) -> Result<(), StoreError> {
        self.0.ledger.flush().await
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Proxy").finish_non_exhaustive()
    }
}

async fn serve(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    dispatch(Arc::clone(&shared), request).await.unwrap_or_else(|failure| {
        shared.tally.failed(&failure);
        failure.into_response()
    })
}

async fn dispatch(shared: Arc<Shared>, request: Request) -> Result<Response, Failure> {
    let (head, body) = request.into_parts();
    if let Some(refusal) = Guard::websocket(&head) {
        return Ok(refusal.into_response());
    }
    shared.guard.check(&head)?;
    let target = shared.upstream.target(&head)?;
    let Some((protocol, purpose)) =
        route::folded(head.uri.path()).filter(|_| head.method == Method::POST)
    else {
        return Ok(upstream::pass_on(shared.upstream.stream(target, body).await?));
    };
    let received = shared.bodies.read(&head.headers, body).await?;
    let user = User::of(&head);
    let exchange = move |outlet| Exchange {
        tab: Tab::new(&shared.ledger, user, purpose),
        shared,
        user,
        protocol,
        purpose,
        target,
        as_sent: received.as_sent,
        outlet,
        relay: Relay::new(protocol),
        head: Response::default(),
        has_sent: false,
    };
    let work = async move |outlet| {
        exchange(outlet).run(received.plain).await;
        drop(received.room);
    };
    Ok(outlet::respond(work).await)
}

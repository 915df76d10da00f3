//! Accepts connections and serves them.
//!
//! `axum::serve` would do, but it lets each connection's read buffer grow to 400 kB or more and keeps
//! it. With many agents connected, those buffers took more memory than their conversations.

use std::time::Duration;

use foldback::proxy::axum::Router;
use foldback::proxy::axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

/// This also bounds a request's headers, but not its body.
const READ_BUFFER_BYTES: usize = 64 << 10;
/// A connection that brings no request for this long is closed, since its machine may be gone. Load
/// balancers keep an idle one for up to ten minutes, and fail a request if it closes under them.
const MAX_IDLE: Duration = Duration::from_secs(620);

/// The connections that are still open.
pub(super) struct Open {
    /// Lets their replies finish.
    pub(super) graceful: GracefulShutdown,
    pub(super) tasks: JoinSet<hyper::Result<()>>,
}

/// Accepts connections until `work` ends. Returns what that gave, and the connections still open.
pub(super) async fn serve_during<T>(
    mut listener: TcpListener,
    router: Router,
    work: impl Future<Output = T>,
) -> (T, Open) {
    let mut http = http1::Builder::new();
    let mut open = Open { graceful: GracefulShutdown::new(), tasks: JoinSet::new() };
    http.max_buf_size(READ_BUFFER_BYTES).timer(TokioTimer::new()).header_read_timeout(MAX_IDLE);
    tokio::pin!(work);
    loop {
        let connection = tokio::select! {
            ended = &mut work => return (ended, open),
            // This one waits and tries again after an error, such as running out of files.
            (connection, _) = Listener::accept(&mut listener) => connection,
        };
        // Without this, a stream's small events would wait for each other.
        drop(connection.set_nodelay(true));
        let service = TowerToHyperService::new(router.clone());
        let connection = http.serve_connection(TokioIo::new(connection), service);
        open.tasks.spawn(open.graceful.watch(connection));
        // The set keeps a task that has ended until it is joined.
        while open.tasks.try_join_next().is_some() {}
    }
}

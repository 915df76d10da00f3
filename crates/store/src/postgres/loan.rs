//! Gives a connection back to the pool only when the next statement can use it.

use deadpool_postgres::Client;

use crate::{StoreError, StoreErrorKind};

/// A connection that is in use. The pool checks only that one is open.
#[derive(Default)]
pub(super) struct Loan(Option<Client>);

impl Loan {
    pub(super) fn start(&mut self, client: Client) -> &Client {
        self.0.insert(client)
    }

    /// Gives the connection back, or closes it if its server may have become a standby.
    pub(super) fn end<T>(mut self, outcome: Result<T, StoreError>) -> Result<T, StoreError> {
        if let Some(client) = self.0.take()
            && outcome.as_ref().is_err_and(|error| error.kind() == StoreErrorKind::Unavailable)
        {
            drop(Client::take(client));
        }
        outcome
    }
}

/// Keeps the connection out of the pool until its abandoned statement ends, since the next would queue
/// behind it. Closing it would not stop the statement, and would let such statements pile up.
impl Drop for Loan {
    fn drop(&mut self) {
        if let (Some(client), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(async move { client.batch_execute("").await });
        }
    }
}

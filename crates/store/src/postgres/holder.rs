//! One open store's claims, and the connection and the task that keep them alive.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use deadpool_postgres::{Client, ClientWrapper};
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tokio_postgres::Row;

use super::database::{self, Database, Params};
use super::fault;
use crate::column::{self, id_bytes};
use crate::robot::ConversationId;
use crate::{StoreError, StoreErrorKind};

/// How often to look whether the connection has broken. Until it is back, others may take over.
const WATCH: Duration = Duration::from_millis(200);

pub(super) struct Holder {
    id: i64,
    database: Database,
    lease: Duration,
    /// Outside the pool, so that a busy pool delays no renewal and an idle one does not close it.
    connection: tokio::sync::Mutex<Option<Arc<ClientWrapper>>>,
    claims: Mutex<Claims>,
}

#[derive(Default)]
struct Claims {
    tickets: HashMap<ConversationId, i64>,
    issued: i64,
    renewer: Option<JoinHandle<()>>,
}

impl Holder {
    pub(super) fn new(database: Database, lease: Duration) -> Self {
        let (connection, claims) = Default::default();
        Self { id: column::new_holder(), database, lease, connection, claims }
    }

    pub(super) fn id(&self) -> i64 {
        self.id
    }

    /// Reserves a conversation among this store's own claims, and returns the claim's ticket.
    pub(super) fn reserve(&self, id: &ConversationId) -> Result<i64, StoreError> {
        let mut claims = self.claims.lock();
        if claims.tickets.contains_key(id) {
            return Err(StoreError::busy(id));
        }
        claims.issued += 1;
        let ticket = claims.issued;
        claims.tickets.insert(id.clone(), ticket);
        Ok(ticket)
    }

    /// Stops renewing a claim. Says whether it was still reserved.
    pub(super) fn forget(&self, id: &ConversationId, ticket: i64) -> bool {
        let mut claims = self.claims.lock();
        claims.tickets.get(id) == Some(&ticket) && claims.tickets.remove(id).is_some()
    }

    pub(super) fn holds(&self, id: &ConversationId, ticket: i64) -> bool {
        self.claims.lock().tickets.get(id) == Some(&ticket)
    }

    /// Claims a reserved conversation among all stores, and returns its revision.
    pub(super) async fn claim(
        self: &Arc<Self>,
        id: &ConversationId,
        ticket: i64,
    ) -> Result<Option<u64>, StoreError> {
        // If the row names this store, that claim was given up or is an earlier try of this one.
        let sql = "INSERT INTO foldback_conversations AS c
                       (namespace, name, holder, ticket, last_write, backend, renewed, lease)
                   VALUES ($1, $2, $3, $4, 0, pg_backend_pid(), now(), make_interval(secs => $5))
                   ON CONFLICT (namespace, name) DO UPDATE
                   SET (holder, ticket, last_write, backend, renewed, lease)
                       = ($3, $4, 0, excluded.backend, excluded.renewed, excluded.lease)
                   WHERE CASE WHEN c.holder = $3 THEN c.ticket <= $4
                              ELSE NOT foldback_is_claimed(c) END
                   RETURNING revision";
        let (namespace, name) = id_bytes(id);
        let params: Params<'_> = &[&namespace, &name, &self.id, &ticket, &self.lease.as_secs_f64()];
        self.keep_renewing();
        let rows = self.database.persist(|| self.query(sql, params)).await?;
        let row = rows.first().ok_or_else(|| StoreError::busy(id))?;
        let revision: Option<i64> = row.try_get(0).map_err(fault::explain)?;
        Ok(revision.map(i64::cast_unsigned))
    }

    /// Starts the renewing task, unless it is running. It ends with the runtime that it is on.
    pub(super) fn keep_renewing(self: &Arc<Self>) {
        let mut claims = self.claims.lock();
        if claims.renewer.as_ref().is_none_or(JoinHandle::is_finished) {
            claims.renewer = Some(tokio::spawn(renew(Arc::downgrade(self), self.lease / 3)));
        }
    }

    /// The tickets to renew. If there are none, the renewing task must end.
    fn tickets_to_renew(&self) -> Option<Vec<i64>> {
        let mut claims = self.claims.lock();
        if claims.tickets.is_empty() {
            claims.renewer = None;
            return None;
        }
        Some(claims.tickets.values().copied().collect())
    }

    async fn query(&self, sql: &str, params: Params<'_>) -> Result<Vec<Row>, StoreError> {
        let client = {
            let mut connection = self.connection.lock().await;
            match connection.as_ref().filter(|client| !client.is_closed()) {
                Some(client) => Arc::clone(client),
                None => {
                    let client = Client::take(self.database.client().await?);
                    Arc::clone(connection.insert(Arc::new(client)))
                }
            }
        };
        let rows = database::query(&client, sql, params).await;
        // A standby takes no writes, and must be left. Any other connection that is still open has
        // to stay so, since the claims end with it.
        if rows.as_ref().is_err_and(|error| error.kind() == StoreErrorKind::Unavailable)
            && is_read_only(&client).await
        {
            self.connection.lock().await.take_if(|current| Arc::ptr_eq(current, &client));
        }
        rows
    }

    /// The open connection, if any. A new one has a new server process, which the claims must name.
    async fn connection(&self) -> Option<Arc<ClientWrapper>> {
        self.connection.lock().await.clone().filter(|client| !client.is_closed())
    }
}

async fn is_read_only(client: &ClientWrapper) -> bool {
    let row = client.query_one("SELECT current_setting('transaction_read_only')::bool", &[]).await;
    row.and_then(|row| row.try_get(0)).unwrap_or(false)
}

/// Renews the holder's claims every `period`, and as soon as its connection has changed.
async fn renew(holder: Weak<Holder>, period: Duration) {
    let sql = "UPDATE foldback_conversations SET backend = pg_backend_pid(), renewed = now()
               WHERE holder = $1 AND ticket = ANY($2)";
    let (mut due, mut renewed_on) = (Instant::now(), Weak::new());
    loop {
        tokio::time::sleep(WATCH.min(period)).await;
        let Some(holder) = holder.upgrade() else { return };
        let Some(tickets) = holder.tickets_to_renew() else { return };
        let connection = holder.connection().await.as_ref().map(Arc::downgrade);
        if Instant::now() < due && connection.as_ref().is_some_and(|it| it.ptr_eq(&renewed_on)) {
            continue;
        }
        let started = Instant::now();
        match holder.database.in_time(holder.query(sql, &[&holder.id, &tickets])).await {
            Ok(_) => (due, renewed_on) = (started + period, connection.unwrap_or_default()),
            Err(error) => tracing::debug!(%error, "claims were not renewed"),
        }
    }
}

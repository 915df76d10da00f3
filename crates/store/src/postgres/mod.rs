//! Conversations in PostgreSQL, for workers on many machines.

mod address;
mod builder;
mod claim;
mod database;
mod fault;
mod holder;
mod loan;
mod migrate;
mod recording;
mod search;
mod state;
mod tls;

use std::fmt;
use std::pin::pin;
use std::sync::Arc;

use async_trait::async_trait;
use foldback_schema::{Conversation, Entry, Note};
use futures_util::TryStreamExt;
use tokio_postgres::Row;
use tokio_util::task::AbortOnDropHandle;

pub use builder::PostgresBuilder;
use claim::PostgresClaim;
use database::{Database, Params};
use holder::Holder;
use loan::Loan;

use crate::column::{Listed, Scan, check_count, check_messages, decode, id_bytes};
use crate::robot::{
    Candidate, Claim, ConversationId, ListFilter, ListQuery, Page, Store, Summary, TermQuery,
};
use crate::{StoreError, StoreErrorKind, json};

/// A row of an index must fit in a third of a page.
const MAX_ID_BYTES: usize = 2_000;

/// A [`Store`] in PostgreSQL, through which any worker can continue any conversation.
///
/// A claim lasts while its worker stays connected and renews it. So a worker that is killed frees
/// its conversations at once, and one that stalls frees them when its
/// [lease](PostgresBuilder::lease) runs out. Every write checks the claim in the same transaction,
/// so a worker that has been replaced can write nothing more.
///
/// It needs a tokio runtime with its timer and I/O enabled. Clones share their connections.
#[derive(Clone)]
pub struct Postgres {
    database: Database,
    holder: Arc<Holder>,
    /// The version of the tables. Older ones, which could not be migrated, can only be read.
    version: i32,
    _sweeping: Arc<AbortOnDropHandle<()>>,
}

impl Postgres {
    /// Connects with the defaults of [`builder`](Self::builder), and creates or migrates the tables.
    ///
    /// # Errors
    ///
    /// As for [`PostgresBuilder::connect`].
    pub async fn connect(address: &str) -> Result<Self, StoreError> {
        Self::builder(address).connect().await
    }

    /// Starts to configure a store at `postgres://USER:PASSWORD@HOST:PORT/DATABASE?OPTIONS`.
    ///
    /// The options `sslmode`, `sslrootcert`, `sslcert` and `sslkey` check what they do in `psql`;
    /// `verify-full` without `sslrootcert` trusts the platform's certificates. What the address
    /// leaves out is taken from `PGPASSWORD`, `PGSSLMODE`, `PGSSLROOTCERT`, `PGSSLCERT` and `PGSSLKEY`.
    pub fn builder(address: impl Into<String>) -> PostgresBuilder {
        PostgresBuilder::with_address(address.into())
    }

    /// Starts to configure a store on a pool of your own. From its first claim on, the store keeps
    /// one more connection, which it makes through the pool and takes out of it.
    #[cfg(feature = "deadpool-0_15")]
    pub fn builder_with_pool(pool: deadpool_postgres::Pool) -> PostgresBuilder {
        PostgresBuilder::with_pool(pool)
    }
}

impl fmt::Debug for Postgres {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Postgres").finish_non_exhaustive()
    }
}

#[async_trait]
impl Store for Postgres {
    async fn claim(&self, id: &ConversationId) -> Result<Box<dyn Claim>, StoreError> {
        self.check_migrated()?;
        check_length(id)?;
        Ok(Box::new(PostgresClaim::take(self, id).await?))
    }

    async fn load(&self, id: &ConversationId) -> Result<Option<Conversation>, StoreError> {
        let Some(stored) = self.database.persist(|| self.read(id)).await? else { return Ok(None) };
        let found = stored.entries.len();
        let conversation = Conversation::from_entries(stored.entries)
            .map_err(|error| StoreError::damaged(id, error))?;
        match stored.entry_count {
            Some(count) => check_count(id, "entries", found, count)?,
            None => check_messages(id, &conversation, stored.messages)?,
        }
        Ok(Some(conversation))
    }

    async fn list(&self, query: &ListQuery) -> Result<Page, StoreError> {
        let Scan { from, last_namespace, status } = Scan::of(query);
        let of_status = if status.is_some() { "status = $4" } else { "$4::text IS NULL" };
        let sql = format!(
            "SELECT namespace, name, updated, status, messages, metadata, foldback_is_claimed(c),
                 CASE WHEN $7 THEN (SELECT entry FROM foldback_entries e
                     WHERE (e.conversation, e.msg_id, e.kind, e.number) = (c.id, 1, 2, 0)) END
             FROM foldback_conversations c
             WHERE (namespace, name) >= ($1, $2) AND namespace <= $3 AND {of_status}
                 AND revision IS NOT NULL AND NOT ($5 AND foldback_is_claimed(c))
             ORDER BY namespace, name LIMIT $6"
        );
        let unclaimed = query.filter() == ListFilter::Orphaned;
        let limit = i64::try_from(query.limit()).unwrap_or(i64::MAX).saturating_add(1);
        let params: Params<'_> =
            &[&from.0, &from.1, &last_namespace, &status, &unclaimed, &limit, &query.first_lines()];
        let rows = self.database.query(&sql, params).await?;
        let summaries: Result<Vec<_>, _> = rows.iter().map(summary).collect();
        Ok(query.page(summaries.map_err(fault::explain)?))
    }

    async fn post(&self, id: &ConversationId, note: &Note) -> Result<(), StoreError> {
        self.check_migrated()?;
        check_length(id)?;
        // The note gets its number under the row's lock, so notes appear in the order of theirs.
        let sql = "WITH locked AS (
                       INSERT INTO foldback_conversations AS c (namespace, name) VALUES ($1, $2)
                       ON CONFLICT (namespace, name) DO UPDATE SET revision = c.revision
                       RETURNING id
                   )
                   INSERT INTO foldback_inbox (conversation, note) SELECT id, $3 FROM locked";
        let (namespace, name) = id_bytes(id);
        self.database.execute_once(sql, &[&namespace, &name, &json::encode(note)?]).await
    }

    async fn candidates(&self, query: &TermQuery) -> Result<Vec<Candidate>, StoreError> {
        search::candidates(self, query).await
    }
}

/// A conversation's entries, and the figures that its row has of them.
struct Stored {
    entries: Vec<Entry>,
    messages: i64,
    entry_count: Option<i64>,
}

impl Postgres {
    fn check_migrated(&self) -> Result<(), StoreError> {
        if self.version < migrate::VERSION { Err(migrate::needed()) } else { Ok(()) }
    }

    /// Parses each row as it arrives, so that the text is never held twice.
    async fn read(&self, id: &ConversationId) -> Result<Option<Stored>, StoreError> {
        let entry_count = if self.version < 2 { "NULL::bigint" } else { "c.entry_count" };
        let sql = format!(
            "SELECT e.entry, c.messages, {entry_count} FROM foldback_conversations c
             LEFT JOIN foldback_entries e ON e.conversation = c.id
             WHERE c.namespace = $1 AND c.name = $2 AND c.revision IS NOT NULL
             ORDER BY e.msg_id, e.kind, e.number"
        );
        let mut loan = Loan::default();
        let client = loan.start(self.database.client().await?);
        let statement = client.prepare_cached(&sql).await.map_err(fault::explain)?;
        let rows = client.query_raw(&statement, <[_; 2]>::from(id_bytes(id))).await;
        let mut rows = pin!(rows.map_err(fault::explain)?);
        let mut stored = None;
        while let Some(row) = rows.try_next().await.map_err(fault::explain)? {
            let json: Option<&str> = row.try_get(0).map_err(fault::explain)?;
            let entry: Option<Entry> = json.map(|json| decode(id, json)).transpose()?;
            let messages = row.try_get(1).map_err(fault::explain)?;
            let entry_count = row.try_get(2).map_err(fault::explain)?;
            let first = Stored { entries: Vec::new(), messages, entry_count };
            stored.get_or_insert(first).entries.extend(entry);
            tokio::task::coop::consume_budget().await;
        }
        loan.end(Ok(stored))
    }
}

fn summary(row: &Row) -> Result<Summary, tokio_postgres::Error> {
    Ok(Summary::from(Listed {
        namespace: row.try_get(0)?,
        name: row.try_get(1)?,
        updated: row.try_get(2)?,
        status: row.try_get(3)?,
        messages: row.try_get(4)?,
        metadata: row.try_get(5)?,
        claimed: row.try_get(6)?,
        first: row.try_get(7)?,
    }))
}

fn check_length(id: &ConversationId) -> Result<(), StoreError> {
    let bytes = id.namespace().len() + id.name().len();
    if bytes <= MAX_ID_BYTES {
        return Ok(());
    }
    let message = format!(
        "a conversation's namespace and name take {bytes} bytes, and the PostgreSQL store allows \
         {MAX_ID_BYTES}; use a shorter name"
    );
    Err(StoreError::new(StoreErrorKind::Other, message))
}

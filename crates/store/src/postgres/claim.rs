use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

use async_trait::async_trait;
use tokio_postgres::Row;

use super::database::{Database, Params};
use super::{Postgres, fault};
use crate::column::{decode, id_bytes, key_numbers, seq_bound};
use crate::robot::{Claim, Commit, ConversationId, Posted};
use crate::{StoreError, StoreErrorKind, json};

pub(super) struct PostgresClaim {
    fence: Fence,
    revision: Option<u64>,
    writes: AtomicI64,
    /// Its last operation ran out of patience. A run that is stopping for that reason still tries
    /// to store its end, and must not wait as long again.
    gave_up: AtomicBool,
}

/// What the server checks before each write.
#[derive(Clone)]
struct Fence {
    store: Postgres,
    id: ConversationId,
    ticket: i64,
}

impl PostgresClaim {
    pub(super) async fn take(store: &Postgres, id: &ConversationId) -> Result<Self, StoreError> {
        let ticket = store.holder.reserve(id)?;
        // This exists before the write does, so that dropping this future gives the claim back.
        let fence = Fence { store: store.clone(), id: id.clone(), ticket };
        let (writes, gave_up) = Default::default();
        let mut claim = Self { fence, revision: None, writes, gave_up };
        let outcome = store.holder.claim(id, ticket).await;
        if outcome.as_ref().is_err_and(|error| error.kind() == StoreErrorKind::Busy) {
            claim.fence.forget();
        }
        claim.revision = outcome?;
        Ok(claim)
    }

    async fn write(&self, sql: &str, params: Params<'_>) -> Result<(), StoreError> {
        let Fence { store, id, ticket } = &self.fence;
        if !store.holder.holds(id, *ticket) {
            return Err(StoreError::claim_lost(id));
        }
        store.holder.keep_renewing();
        let number = self.writes.fetch_add(1, Relaxed);
        self.noting(self.fence.write(&self.database(), sql, number, params).await)
    }

    fn database(&self) -> Database {
        let database = &self.fence.store.database;
        if self.gave_up.load(Relaxed) { database.impatient() } else { database.clone() }
    }

    /// Notes whether the server could be reached.
    fn noting<T>(&self, outcome: Result<T, StoreError>) -> Result<T, StoreError> {
        let kind = outcome.as_ref().err().map(StoreError::kind);
        self.gave_up.store(kind == Some(StoreErrorKind::Unavailable), Relaxed);
        outcome
    }
}

impl Fence {
    /// Calls a function whose first five arguments are the fence, and whose others are `params`.
    async fn write(
        &self,
        database: &Database,
        sql: &str,
        number: i64,
        params: Params<'_>,
    ) -> Result<(), StoreError> {
        let (namespace, name) = id_bytes(&self.id);
        let fence: Params<'_> =
            &[&namespace, &name, &self.store.holder.id(), &self.ticket, &number];
        let rows = database.query(sql, &[fence, params].concat()).await?;
        let written = rows.first().map(|row| row.try_get(0)).transpose().map_err(fault::explain)?;
        if written == Some(true) { Ok(()) } else { Err(StoreError::claim_lost(&self.id)) }
    }

    fn forget(&self) -> bool {
        self.store.holder.forget(&self.id, self.ticket)
    }

    /// If this fails, the claim lapses, since it is no longer renewed.
    async fn release(self) {
        let sql = "SELECT foldback_release($1, $2, $3, $4, $5)";
        self.write(&self.store.database, sql, i64::MAX, &[]).await.ok();
    }
}

#[async_trait]
impl Claim for PostgresClaim {
    fn revision(&self) -> Option<u64> {
        self.revision
    }

    async fn commit(&self, commit: &Commit) -> Result<(), StoreError> {
        let (msg_ids, kinds, numbers): (Vec<_>, Vec<_>, Vec<_>) =
            commit.changes.iter().map(|change| key_numbers(change.key)).collect();
        let entries =
            commit.changes.iter().map(|it| it.entry.as_ref().map(json::encode).transpose());
        let entries = entries.collect::<Result<Vec<_>, _>>()?;
        let sql = "SELECT foldback_commit(
                       $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)";
        let params: Params<'_> = &[
            &commit.revision.cast_signed(),
            &commit.updated.get().cast_signed(),
            &commit.status.map(|status| status.to_string()),
            &commit.messages.cast_signed(),
            &json::encode(&commit.metadata)?,
            &commit.inbox_taken.map(seq_bound),
            &msg_ids,
            &kinds,
            &numbers,
            &entries,
        ];
        self.write(sql, params).await
    }

    async fn inbox(&self) -> Result<Vec<Posted>, StoreError> {
        let sql = "SELECT i.seq, i.note FROM foldback_conversations c
                   JOIN foldback_inbox i ON i.conversation = c.id
                   WHERE c.namespace = $1 AND c.name = $2 ORDER BY i.seq";
        let id = &self.fence.id;
        let (namespace, name) = id_bytes(id);
        let posted = |row: &Row| {
            let seq: i64 = row.try_get(0).map_err(fault::explain)?;
            let note = decode(id, row.try_get(1).map_err(fault::explain)?)?;
            Ok(Posted::new(seq.cast_unsigned(), note))
        };
        let rows = self.noting(self.database().query(sql, &[&namespace, &name]).await)?;
        rows.iter().map(posted).collect()
    }

    async fn delete(&self) -> Result<(), StoreError> {
        self.write("SELECT foldback_delete($1, $2, $3, $4, $5)", &[]).await
    }

    async fn release(&self) {
        // On a task of its own, the release goes on if this future is dropped or stops waiting.
        if self.fence.forget() {
            let releasing = tokio::spawn(self.fence.clone().release());
            tokio::time::timeout(self.fence.store.database.short_patience(), releasing).await.ok();
        }
    }
}

impl Drop for PostgresClaim {
    fn drop(&mut self) {
        if self.fence.forget()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(self.fence.clone().release());
        }
    }
}

//! The values that expire, and the ledger.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use foldback_schema::Timestamp;
use tokio_util::task::AbortOnDropHandle;

use super::database::Database;
use super::{Postgres, fault};
use crate::column::{Lifetime, SWEPT_AT_ONCE};
use crate::ledger::row::{self, Row};
use crate::recording::RecordingStore;
use crate::{LedgerEntry, StateStore, StoreError};

const SWEEP_PERIOD: Duration = Duration::from_secs(60);

#[async_trait]
impl StateStore for Postgres {
    async fn get(
        &self,
        keys: &[&[u8]],
        keep_for: Duration,
    ) -> Result<Vec<Option<Vec<u8>>>, StoreError> {
        let mut values = vec![None; keys.len()];
        // Tables that cannot be written have not been migrated, and their older values do not count.
        if self.version < 3 {
            return Ok(values);
        }
        let Lifetime { least, granted } = Lifetime::of(keep_for);
        let sql = "SELECT k.place, s.value, s.expires < now() + $2::bigint * interval '1 ms'
                   FROM unnest($1::bytea[]) WITH ORDINALITY AS k (key, place)
                   JOIN foldback_state s ON s.key = k.key WHERE s.expires > now()";
        let mut expiring = Vec::new();
        for row in self.database.query(sql, &[&keys, &least]).await? {
            let place: i64 = row.try_get(0).map_err(fault::explain)?;
            let index = place as usize - 1;
            values[index] = row.try_get(1).map_err(fault::explain)?;
            if row.try_get(2).map_err(fault::explain)? {
                expiring.push(keys[index]);
            }
        }
        if !expiring.is_empty() {
            let sql = "UPDATE foldback_state
                       SET expires = greatest(expires, now() + $2::bigint * interval '1 ms')
                       WHERE key = ANY($1)";
            self.database.query(sql, &[&expiring, &granted]).await?;
        }
        Ok(values)
    }

    async fn put(&self, key: &[u8], value: &[u8], keep_for: Duration) -> Result<(), StoreError> {
        self.check_migrated()?;
        let sql = "INSERT INTO foldback_state (key, value, expires)
                   VALUES ($1, $2, now() + $3::bigint * interval '1 ms')
                   ON CONFLICT (key) DO UPDATE SET value = $2, expires = excluded.expires";
        let granted = Lifetime::of(keep_for).granted;
        self.database.query(sql, &[&key, &value, &granted]).await.map(drop)
    }

    async fn append_ledger(&self, entries: &[LedgerEntry]) -> Result<(), StoreError> {
        self.check_migrated()?;
        let rows = entries.iter().map(Row::of).map(|row| (row.time, row.id, row.json));
        let (times, ids, texts): (Vec<_>, Vec<_>, Vec<_>) = rows.collect();
        let sql = "INSERT INTO foldback_ledger
                   SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::text[])
                   ON CONFLICT DO NOTHING";
        self.database.query(sql, &[&times, &ids, &texts]).await.map(drop)
    }

    async fn read_ledger(
        &self,
        since: Timestamp,
        after: Option<&LedgerEntry>,
    ) -> Result<Vec<LedgerEntry>, StoreError> {
        if self.version < 3 {
            return Ok(Vec::new());
        }
        let (time, id) = row::start(since, after);
        let sql = "SELECT entry FROM foldback_ledger WHERE (time, id) > ($1::bigint, $2::bigint)
                   ORDER BY time, id LIMIT $3";
        let page = self.database.query(sql, &[&time, &id, &row::PAGE]).await?;
        page.iter().map(|found| row::decode(found.try_get(0).map_err(fault::explain)?)).collect()
    }

    fn recordings(&self) -> Option<&dyn RecordingStore> {
        Some(self)
    }
}

/// Removes the expired values and recordings, and goes on doing so until the returned handle is dropped.
pub(super) async fn start_sweeping(database: Database) -> Arc<AbortOnDropHandle<()>> {
    sweep(&database).await;
    let sweeping = async move {
        loop {
            tokio::time::sleep(SWEEP_PERIOD).await;
            sweep(&database).await;
        }
    };
    Arc::new(AbortOnDropHandle::new(tokio::spawn(sweeping)))
}

/// A session that may only read, as on a standby, leaves the sweep to those that may write.
async fn sweep(database: &Database) {
    // A recording takes all its parts with it, so those go one at a time.
    let tables = [("foldback_state", "key", SWEPT_AT_ONCE), ("foldback_recordings", "id", 1)];
    for (table, key, at_once) in tables {
        let sql = format!(
            "DELETE FROM {table} WHERE {key} IN (
                 SELECT {key} FROM {table} WHERE expires <= now()
                 LIMIT {at_once} FOR UPDATE SKIP LOCKED
             ) RETURNING true"
        );
        loop {
            match database.query_once(&sql, &[]).await {
                Ok(removed) if removed.len() == at_once => {}
                Ok(_) => break,
                Err(error) => return tracing::debug!(%error, "expired values were not removed"),
            }
        }
    }
}

//! The values that expire.

use std::time::Duration;

use async_trait::async_trait;

use super::database::Params;
use super::{Postgres, fault};
use crate::column::{Lifetime, SWEPT_PER_WRITE};
use crate::{StateStore, StoreError};

#[async_trait]
impl StateStore for Postgres {
    async fn get(
        &self,
        keys: &[&[u8]],
        keep_for: Duration,
    ) -> Result<Vec<Option<Vec<u8>>>, StoreError> {
        let mut values = vec![None; keys.len()];
        if self.outdated {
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
        self.put_value(key, value, keep_for, true).await.map(drop)
    }

    async fn put_if_absent(
        &self,
        key: &[u8],
        value: &[u8],
        keep_for: Duration,
    ) -> Result<Option<Vec<u8>>, StoreError> {
        self.put_value(key, value, keep_for, false).await
    }
}

impl Postgres {
    /// Returns the value that the key has afterwards, if that is not `value`.
    async fn put_value(
        &self,
        key: &[u8],
        value: &[u8],
        keep_for: Duration,
        replaces: bool,
    ) -> Result<Option<Vec<u8>>, StoreError> {
        self.check_migrated()?;
        let sql = "WITH swept AS (
                       DELETE FROM foldback_state WHERE key IN (
                           SELECT key FROM foldback_state WHERE expires <= now() AND key <> $1
                           ORDER BY expires LIMIT $5 FOR UPDATE SKIP LOCKED
                       )
                   )
                   INSERT INTO foldback_state AS s (key, value, expires)
                   VALUES ($1, $2, now() + $3::bigint * interval '1 ms')
                   ON CONFLICT (key) DO UPDATE
                   SET value = CASE WHEN $4 OR s.expires <= now() THEN $2 ELSE s.value END,
                       expires = greatest(excluded.expires, CASE WHEN NOT $4 THEN s.expires END)
                   RETURNING nullif(s.value, $2)";
        let granted = Lifetime::of(keep_for).granted;
        let params: Params<'_> = &[&key, &value, &granted, &replaces, &SWEPT_PER_WRITE];
        let rows = self.database.query(sql, params).await?;
        rows.first().map_or(Ok(None), |row| row.try_get(0)).map_err(fault::explain)
    }
}

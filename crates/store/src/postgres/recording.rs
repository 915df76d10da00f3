//! A proxy's recordings. The functions in `v3.sql` make the writes.

use std::time::Duration;

use async_trait::async_trait;
use tokio_postgres::Row;

use super::database::Params;
use super::{Postgres, fault};
use crate::StoreError;
use crate::column::{Lifetime, id_bytes};
use crate::recording::{Addition, Appended, Part, RecordingStore, summary};
use crate::robot::{ConversationId, Summary};

#[async_trait]
impl RecordingStore for Postgres {
    async fn put_owned(
        &self,
        owner: &ConversationId,
        key: &[u8],
        value: &[u8],
        keep_for: Duration,
    ) -> Result<(), StoreError> {
        let sql = "INSERT INTO foldback_state (key, value, expires, namespace, name)
                   SELECT $4, $5, now() + $3::bigint * interval '1 ms', $1, $2
                   WHERE foldback_admit($1, $2)
                   ON CONFLICT (key) DO UPDATE
                   SET (value, expires, namespace, name) = ($5, excluded.expires, $1, $2)";
        self.write_for(owner, keep_for, sql, &[&key, &value]).await.map(drop)
    }

    async fn append(
        &self,
        owner: &ConversationId,
        addition: &Addition,
        keep_for: Duration,
    ) -> Result<Appended, StoreError> {
        let parts = addition.parts.iter().map(|part| (part.number.cast_signed(), &part.bytes[..]));
        let (numbers, bytes): (Vec<_>, Vec<_>) = parts.collect();
        let (updated, messages) =
            (addition.updated.get().cast_signed(), i64::from(addition.messages));
        let sql = "SELECT foldback_record($1, $2, $3, $4, $5, $6, $7)";
        let rows =
            self.write_for(owner, keep_for, sql, &[&updated, &messages, &numbers, &bytes]).await?;
        Ok(Appended::after(rows.first().and_then(|row| row.try_get(0).ok())))
    }

    async fn list_recordings(&self) -> Result<Vec<Summary>, StoreError> {
        let sql = "SELECT namespace, name, updated, messages, p.bytes FROM foldback_recordings r
                   LEFT JOIN foldback_recorded_parts p ON p.recording = r.id AND p.number = 0
                   WHERE expires > now()";
        let read = |row: &Row| {
            let (namespace, name) = (row.try_get(0)?, row.try_get(1)?);
            Ok(summary(namespace, name, row.try_get(2)?, row.try_get(3)?, row.try_get(4)?))
        };
        self.select(sql, &[], read).await
    }

    async fn load_recording(&self, id: &ConversationId) -> Result<Vec<Part>, StoreError> {
        let sql = "SELECT p.number, p.bytes FROM foldback_recordings r
                   JOIN foldback_recorded_parts p ON p.recording = r.id
                   WHERE r.namespace = $1 AND r.name = $2 AND r.expires > now()";
        let read = |row: &Row| {
            Ok(Part { number: row.try_get::<_, i64>(0)?.cast_unsigned(), bytes: row.try_get(1)? })
        };
        let (namespace, name) = id_bytes(id);
        self.select(sql, &[&namespace, &name], read).await
    }

    async fn delete_recording(&self, id: &ConversationId) -> Result<(), StoreError> {
        self.check_migrated()?;
        let (namespace, name) = id_bytes(id);
        let sql = "SELECT foldback_delete_recording($1, $2)";
        self.database.query(sql, &[&namespace, &name]).await.map(drop)
    }
}

impl Postgres {
    /// Runs a statement whose first three parameters are the owner's namespace, its name and the lifetime.
    async fn write_for(
        &self,
        owner: &ConversationId,
        keep_for: Duration,
        sql: &str,
        rest: Params<'_>,
    ) -> Result<Vec<Row>, StoreError> {
        self.check_migrated()?;
        let ((namespace, name), granted) = (id_bytes(owner), Lifetime::of(keep_for).granted);
        let first: Params<'_> = &[&namespace, &name, &granted];
        self.database.query(sql, &[first, rest].concat()).await
    }

    async fn select<T>(
        &self,
        sql: &str,
        params: Params<'_>,
        read: impl Fn(&Row) -> Result<T, tokio_postgres::Error>,
    ) -> Result<Vec<T>, StoreError> {
        // Tables that cannot be written have not been migrated, and have no recordings.
        if self.version < 3 {
            return Ok(Vec::new());
        }
        let rows = self.database.query(sql, params).await?;
        rows.iter().map(|row| read(row).map_err(fault::explain)).collect()
    }
}

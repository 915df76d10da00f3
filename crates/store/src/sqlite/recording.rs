//! A proxy's recordings.

use std::time::Duration;

use async_trait::async_trait;
use rusqlite::{Connection, Row};

use super::fault::Fault;
use super::state::{self, now};
use super::write::{execute, free_slots, number};
use super::writer::Work;
use super::{Sqlite, file, slot};
use crate::StoreError;
use crate::column::{Lifetime, id_bytes};
use crate::recording::{Addition, Appended, Part, RecordingStore, summary};
use crate::robot::{ConversationId, Summary};

#[async_trait]
impl RecordingStore for Sqlite {
    async fn put_owned(
        &self,
        owner: &ConversationId,
        key: &[u8],
        value: &[u8],
        keep_for: Duration,
    ) -> Result<(), StoreError> {
        let (owner, lifetime) = (owner.clone(), Lifetime::of(keep_for));
        let write = RecordingWrite::Put { owner, key: key.into(), value: value.into(), lifetime };
        self.0.send(Work::Recording(write)).await.map(drop)
    }

    async fn append(
        &self,
        owner: &ConversationId,
        addition: &Addition,
        keep_for: Duration,
    ) -> Result<Appended, StoreError> {
        let write = RecordingWrite::Append(owner.clone(), addition.clone(), Lifetime::of(keep_for));
        let earlier = self.0.send(Work::Recording(write)).await?;
        Ok(Appended::after(earlier.map(u64::cast_signed)))
    }

    async fn list_recordings(&self) -> Result<Vec<Summary>, StoreError> {
        let sql = "SELECT namespace, name, updated, messages, substr(CAST(s.json AS BLOB), 1, p.length)
                   FROM recordings r LEFT JOIN recorded_parts p ON p.recording = r.id AND p.number = 0
                   LEFT JOIN slots s ON s.id = p.slot WHERE expires > ?";
        let read = |row: &Row<'_>| {
            let (namespace, name) = (row.get_ref(0)?.as_blob()?, row.get_ref(1)?.as_blob()?);
            let first_line = row.get_ref(4)?.as_blob_or_null()?;
            Ok(summary(namespace, name, row.get(2)?, row.get(3)?, first_line))
        };
        self.0.readers.read(move |db| select(db, sql, [now()], read)).await
    }

    async fn load_recording(&self, id: &ConversationId) -> Result<Vec<Part>, StoreError> {
        let sql = "SELECT p.number, substr(CAST(s.json AS BLOB), 1, p.length) FROM recordings r
                   JOIN recorded_parts p ON p.recording = r.id JOIN slots s ON s.id = p.slot
                   WHERE (r.namespace, r.name) = (?, ?) AND r.expires > ?";
        let read = |row: &Row<'_>| {
            Ok(Part { number: row.get::<_, i64>(0)?.cast_unsigned(), bytes: row.get(1)? })
        };
        let id = id.clone();
        let load = move |db: &Connection| {
            let (namespace, name) = id_bytes(&id);
            select(db, sql, (namespace, name, now()), read)
        };
        self.0.readers.read(load).await
    }

    async fn delete_recording(&self, id: &ConversationId) -> Result<(), StoreError> {
        self.0.send(Work::Recording(RecordingWrite::Delete(id.clone()))).await.map(drop)
    }
}

fn select<T>(
    db: &Connection,
    sql: &str,
    params: impl rusqlite::Params,
    read: impl Fn(&Row<'_>) -> rusqlite::Result<T>,
) -> Result<Vec<T>, Fault> {
    // A store that cannot be written has not been migrated, and has no recordings.
    if file::version(db)? < 3 {
        return Ok(Vec::new());
    }
    Ok(db.prepare_cached(sql)?.query_map(params, read)?.collect::<Result<_, _>>()?)
}

pub(super) enum RecordingWrite {
    Put { owner: ConversationId, key: Vec<u8>, value: Vec<u8>, lifetime: Lifetime },
    Append(ConversationId, Addition, Lifetime),
    Delete(ConversationId),
}

impl RecordingWrite {
    /// Applies it within the caller's transaction. An addition that is stored returns how many came before it.
    pub(super) fn apply(&self, db: &Connection) -> rusqlite::Result<Option<u64>> {
        match self {
            Self::Put { owner, .. } | Self::Append(owner, ..) if was_deleted(db, owner)? => {}
            Self::Put { owner, key, value, lifetime } => {
                state::put(db, key, value, *lifetime, Some(owner))?;
            }
            Self::Append(owner, addition, lifetime) => {
                return append(db, owner, addition, *lifetime).map(Some);
            }
            Self::Delete(id) => delete(db, id)?,
        }
        Ok(None)
    }
}

fn was_deleted(db: &Connection, id: &ConversationId) -> rusqlite::Result<bool> {
    let sql = "SELECT 1 FROM deleted_recordings WHERE (namespace, name) = (?, ?)";
    Ok(number(db, sql, id_bytes(id))?.is_some())
}

fn append(
    db: &Connection,
    owner: &ConversationId,
    addition: &Addition,
    lifetime: Lifetime,
) -> rusqlite::Result<u64> {
    let sql = "INSERT INTO recordings (namespace, name, expires, updated, messages)
               VALUES (?1, ?2, ?3, ?4, ?5)
               ON CONFLICT DO UPDATE SET (expires, updated, messages, revision)
                   = (max(expires, ?3), ?4, ?5, revision + 1)
               RETURNING id, revision";
    let (namespace, name) = id_bytes(owner);
    let (expires, updated) = (now() + lifetime.granted, addition.updated.get().cast_signed());
    let row = (namespace, name, expires, updated, addition.messages);
    let (recording, revision): (i64, i64) =
        db.prepare_cached(sql)?.query_row(row, |row| row.try_into())?;
    for part in &addition.parts {
        let part_number = part.number.cast_signed();
        let sql = "SELECT slot FROM recorded_parts WHERE (recording, number) = (?, ?)";
        if number(db, sql, (recording, part_number))?.is_none() {
            let slot = slot::put(db, None, &part.bytes)?;
            let sql = "INSERT INTO recorded_parts VALUES (?, ?, ?, ?)";
            execute(db, sql, (recording, part_number, slot, part.bytes.len() as i64))?;
        }
    }
    Ok(revision.cast_unsigned())
}

fn delete(db: &Connection, id: &ConversationId) -> rusqlite::Result<()> {
    let (namespace, name) = id_bytes(id);
    let sql = "INSERT OR IGNORE INTO deleted_recordings
               SELECT namespace, name FROM recordings
               WHERE (namespace, name) = (?, ?)";
    execute(db, sql, (namespace, name))?;
    let sql = "DELETE FROM state WHERE (namespace, name) = (?, ?) RETURNING slot";
    free_slots(db, sql, (namespace, name))?;
    let sql = "SELECT id FROM recordings WHERE (namespace, name) = (?, ?)";
    number(db, sql, (namespace, name))?.map_or(Ok(()), |recording| remove(db, recording))
}

/// The row of a recording that has expired, if any has. Asking takes no lock.
pub(super) fn expired(db: &Connection) -> rusqlite::Result<Option<i64>> {
    number(db, "SELECT id FROM recordings WHERE expires <= ? LIMIT 1", [now()])
}

/// Wipes the recording in this row, within the caller's transaction.
pub(super) fn remove(db: &Connection, recording: i64) -> rusqlite::Result<()> {
    free_slots(db, "DELETE FROM recorded_parts WHERE recording = ? RETURNING slot", [recording])?;
    execute(db, "DELETE FROM recordings WHERE id = ?", [recording])
}

//! The values that expire.

use std::time::Duration;

use async_trait::async_trait;
use foldback_schema::Timestamp;
use rusqlite::{Connection, OptionalExtension};

use super::fault::Fault;
use super::write::{execute, free_slots, number};
use super::writer::Work;
use super::{Sqlite, file, ledger, slot};
use crate::column::{Lifetime, SWEPT_AT_ONCE, id_bytes};
use crate::ledger::row::{self, Row};
use crate::recording::RecordingStore;
use crate::robot::ConversationId;
use crate::{LedgerEntry, StateStore, StoreError};

#[async_trait]
impl StateStore for Sqlite {
    async fn get(
        &self,
        keys: &[&[u8]],
        keep_for: Duration,
    ) -> Result<Vec<Option<Vec<u8>>>, StoreError> {
        let lifetime = Lifetime::of(keep_for);
        let keys = keys.iter().map(|key| key.to_vec()).collect();
        let Found { values, expiring } =
            self.0.readers.read(move |db| find(db, keys, lifetime)).await?;
        if !expiring.is_empty() && self.0.writer.is_some() {
            self.0.send(Work::State(StateWrite::Renew(expiring), lifetime)).await?;
        }
        Ok(values)
    }

    async fn put(&self, key: &[u8], value: &[u8], keep_for: Duration) -> Result<(), StoreError> {
        let write = StateWrite::Put { key: key.into(), value: value.into() };
        self.0.send(Work::State(write, Lifetime::of(keep_for))).await.map(drop)
    }

    async fn append_ledger(&self, entries: &[LedgerEntry]) -> Result<(), StoreError> {
        self.0.send(Work::Ledger(entries.iter().map(Row::of).collect())).await.map(drop)
    }

    async fn read_ledger(
        &self,
        since: Timestamp,
        after: Option<&LedgerEntry>,
    ) -> Result<Vec<LedgerEntry>, StoreError> {
        let start = row::start(since, after);
        let page = self.0.readers.read(move |db| ledger::page(db, start)).await?;
        page.iter().map(|json| row::decode(json)).collect()
    }

    fn recordings(&self) -> Option<&dyn RecordingStore> {
        Some(self)
    }
}

struct Found {
    values: Vec<Option<Vec<u8>>>,
    /// The keys whose values are due for renewal.
    expiring: Vec<Vec<u8>>,
}

fn find(db: &Connection, keys: Vec<Vec<u8>>, lifetime: Lifetime) -> Result<Found, Fault> {
    // One transaction takes the file's lock once for all the keys.
    let db = db.unchecked_transaction()?;
    let mut found = Found { values: vec![None; keys.len()], expiring: Vec::new() };
    // A store that cannot be written has not been migrated, and its older values do not count.
    if file::version(&db)? < 3 {
        return Ok(found);
    }
    let now = now();
    for (key, value) in keys.into_iter().zip(&mut found.values) {
        let Some((stored, expires)) = live(&db, &key, now)? else { continue };
        *value = Some(stored);
        if expires < now + lifetime.least {
            found.expiring.push(key);
        }
    }
    Ok(found)
}

pub(super) enum StateWrite {
    Put { key: Vec<u8>, value: Vec<u8> },
    Renew(Vec<Vec<u8>>),
}

impl StateWrite {
    /// Applies it within the caller's transaction.
    pub(super) fn apply(&self, db: &Connection, lifetime: Lifetime) -> rusqlite::Result<()> {
        match self {
            Self::Renew(keys) => {
                let expires = now() + lifetime.granted;
                let sql = "UPDATE state SET expires = max(expires, ?) WHERE key = ?";
                keys.iter().try_for_each(|key| execute(db, sql, (expires, key)))
            }
            Self::Put { key, value } => put(db, key, value, lifetime, None),
        }
    }
}

/// Stores a value within the caller's transaction. It is deleted with the recording of its `owner`.
pub(super) fn put(
    db: &Connection,
    key: &[u8],
    value: &[u8],
    lifetime: Lifetime,
    owner: Option<&ConversationId>,
) -> rusqlite::Result<()> {
    let old = number(db, "SELECT slot FROM state WHERE key = ?", [key])?;
    let (slot, (namespace, name)) = (slot::put(db, old, value)?, owner.map(id_bytes).unzip());
    let sql = "INSERT OR REPLACE INTO state VALUES (?, ?, ?, ?, ?, ?)";
    execute(db, sql, (key, now() + lifetime.granted, slot, value.len() as i64, namespace, name))
}

/// Whether any value has expired. Asking takes no lock.
pub(super) fn has_expired(db: &Connection) -> rusqlite::Result<bool> {
    db.prepare_cached("SELECT 1 FROM state WHERE expires <= ?")?.exists([now()])
}

/// Wipes some of the values that have expired, within the caller's transaction.
pub(super) fn remove_expired(db: &Connection) -> rusqlite::Result<()> {
    let sql = "DELETE FROM state WHERE key IN (SELECT key FROM state WHERE expires <= ? LIMIT ?)
               RETURNING slot";
    free_slots(db, sql, (now(), SWEPT_AT_ONCE as i64))
}

/// A key's value and when that expires, unless it has.
fn live(db: &Connection, key: &[u8], now: i64) -> rusqlite::Result<Option<(Vec<u8>, i64)>> {
    let sql = "SELECT substr(CAST(s.json AS BLOB), 1, v.length), v.expires
               FROM state v JOIN slots s ON s.id = v.slot WHERE v.key = ? AND v.expires > ?";
    db.prepare_cached(sql)?.query_row((key, now), |row| row.try_into()).optional()
}

pub(super) fn now() -> i64 {
    Timestamp::now().get().cast_signed()
}

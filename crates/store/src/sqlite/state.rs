//! The values that expire.

use std::time::Duration;

use async_trait::async_trait;
use foldback_schema::Timestamp;
use rusqlite::{Connection, OptionalExtension};

use super::fault::Fault;
use super::writer::{Work, Written};
use super::{Sqlite, file};
use crate::column::{Lifetime, SWEPT_PER_WRITE};
use crate::{StateStore, StoreError};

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
        let write = StateWrite::Put { key: key.into(), value: value.into(), replaces: true };
        self.0.send(Work::State(write, Lifetime::of(keep_for))).await.map(drop)
    }

    async fn put_if_absent(
        &self,
        key: &[u8],
        value: &[u8],
        keep_for: Duration,
    ) -> Result<Option<Vec<u8>>, StoreError> {
        let write = StateWrite::Put { key: key.into(), value: value.into(), replaces: false };
        match self.0.send(Work::State(write, Lifetime::of(keep_for))).await? {
            Written::Preceded(earlier) => Ok(Some(earlier)),
            _ => Ok(None),
        }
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
    if file::version(&db)? < 2 {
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
    Put { key: Vec<u8>, value: Vec<u8>, replaces: bool },
    Renew(Vec<Vec<u8>>),
}

impl StateWrite {
    /// Applies it within the caller's transaction.
    pub(super) fn apply(&self, db: &Connection, lifetime: Lifetime) -> rusqlite::Result<Written> {
        let now = now();
        let renew = |key: &[u8]| {
            db.prepare_cached("UPDATE state SET expires = max(expires, ?) WHERE key = ?")?
                .execute((now + lifetime.granted, key))
        };
        match self {
            Self::Renew(keys) => keys.iter().try_for_each(|key| renew(key).map(drop))?,
            Self::Put { key, value, replaces } => {
                if !replaces
                    && let Some((earlier, _)) = live(db, key, now)?
                    && earlier != *value
                {
                    renew(key)?;
                    return Ok(Written::Preceded(earlier));
                }
                let sweep = "DELETE FROM state
                             WHERE rowid IN (SELECT rowid FROM state WHERE expires <= ? LIMIT ?)";
                db.prepare_cached(sweep)?.execute((now, SWEPT_PER_WRITE))?;
                let insert = "INSERT OR REPLACE INTO state (key, expires, value) VALUES (?, ?, ?)";
                db.prepare_cached(insert)?.execute((key, now + lifetime.granted, value))?;
            }
        }
        Ok(Written::Done)
    }
}

/// A key's value and when that expires, unless it has.
fn live(db: &Connection, key: &[u8], now: i64) -> rusqlite::Result<Option<(Vec<u8>, i64)>> {
    db.prepare_cached("SELECT value, expires FROM state WHERE key = ? AND expires > ?")?
        .query_row((key, now), |row| row.try_into())
        .optional()
}

fn now() -> i64 {
    Timestamp::now().get().cast_signed()
}

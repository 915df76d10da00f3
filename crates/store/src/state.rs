use std::fmt;
use std::time::Duration;

use async_trait::async_trait;
use auto_impl::auto_impl;
use foldback_schema::Timestamp;

use crate::recording::RecordingStore;
use crate::{LedgerEntry, StoreError};

/// Keeps small values by key until they go unused for a while, such as a proxy's folds.
///
/// Keys and values are any bytes, and a store may refuse a key of more than 1,000. A value lasts at
/// least `keep_for` from when it was last written or found. The built-in stores keep it up to an
/// eighth longer, so that most reads need no write. SQLite and PostgreSQL remove expired values when
/// they are opened, and from then on by themselves.
///
/// Each write is atomic, also between processes, and survives a crash once it has returned.
///
/// SQLite and PostgreSQL also keep a proxy's ledger, which does not expire, and its recordings. Other
/// stores keep neither, unless they implement the methods for them.
#[async_trait]
#[auto_impl(Arc)]
pub trait StateStore: Send + Sync {
    /// The value of each key, in the order of the keys. Those that are found are renewed.
    async fn get(
        &self,
        keys: &[&[u8]],
        keep_for: Duration,
    ) -> Result<Vec<Option<Vec<u8>>>, StoreError>;

    /// Stores a value, in place of any other under this key.
    async fn put(&self, key: &[u8], value: &[u8], keep_for: Duration) -> Result<(), StoreError>;

    /// Adds to the ledger. An entry whose time and id are there already is left out, so a write that
    /// may have failed can be made again.
    async fn append_ledger(&self, _entries: &[LedgerEntry]) -> Result<(), StoreError> {
        Ok(())
    }

    /// The next page of the ledger's entries from `since` on, in order of time and id. Give the last
    /// entry of each page as `after`, until a page is empty.
    async fn read_ledger(
        &self,
        _since: Timestamp,
        _after: Option<&LedgerEntry>,
    ) -> Result<Vec<LedgerEntry>, StoreError> {
        Ok(Vec::new())
    }

    /// The same store, as the keeper of a proxy's recordings, if it can be that.
    fn recordings(&self) -> Option<&dyn RecordingStore> {
        None
    }
}

impl fmt::Debug for dyn StateStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StateStore").finish_non_exhaustive()
    }
}

use std::fmt;
use std::time::Duration;

use async_trait::async_trait;
use auto_impl::auto_impl;

use crate::StoreError;

/// Keeps small values by key until they go unused for a while, such as a proxy's folds.
///
/// Keys and values are any bytes, and a store may refuse a key of more than 1,000. A value lasts at
/// least `keep_for` from when it was last written or found. The built-in stores keep it up to an
/// eighth longer, so that most reads need no write. SQLite and PostgreSQL remove expired values when
/// they are opened, and from then on by themselves.
///
/// Each write is atomic, also between processes, and survives a crash once it has returned.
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
}

impl fmt::Debug for dyn StateStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StateStore").finish_non_exhaustive()
    }
}

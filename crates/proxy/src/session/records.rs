//! What is stored for a point of a history.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldback_provider::RequestState;
use foldback_store::StoreError;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::identity::Digest;
use crate::StateStore;

/// Sets our keys apart from others in the store. A record of another form would need a new one.
const PREFIX: &[u8] = b"proxy/2/";

pub(crate) struct Records {
    store: Arc<dyn StateStore>,
    keep_for: Duration,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Record {
    /// If the point is a reply that had hidden rounds, the items that the provider saw instead.
    pub(super) rounds: Vec<String>,
    /// The fold state, if it changed here. Only the latest in a history is ever parsed.
    state: Option<Box<RawValue>>,
}

impl Record {
    pub(super) fn new(rounds: Vec<String>, state: Option<&RequestState>) -> Self {
        Self { rounds, state: state.and_then(|state| to_raw_value(state).ok()) }
    }

    pub(super) fn state(&self) -> Option<RequestState> {
        serde_json::from_str(self.state.as_ref()?.get()).ok()
    }
}

impl Records {
    pub(crate) fn new(store: Arc<dyn StateStore>, keep_for: Duration) -> Self {
        Self { store, keep_for }
    }

    /// Whether records that were last read at this time should be read again, which renews them.
    pub(super) fn need_renewal(&self, read_at: Instant) -> bool {
        read_at.elapsed() > self.keep_for / 16
    }

    /// The records that there are for `keys`. One that cannot be read counts as lost.
    pub(super) async fn get(&self, keys: &[Digest]) -> Result<HashMap<Digest, Record>, StoreError> {
        let stored_keys: Vec<_> = keys.iter().map(|key| [PREFIX, key].concat()).collect();
        let stored_keys: Vec<_> = stored_keys.iter().map(Vec::as_slice).collect();
        let values = self.store.get(&stored_keys, self.keep_for).await?;
        let read = |(key, value): (&Digest, Option<Vec<u8>>)| {
            Some((*key, serde_json::from_slice(&value?).ok()?))
        };
        Ok(keys.iter().zip(values).filter_map(read).collect())
    }

    pub(super) async fn put(&self, key: &Digest, record: &Record) -> Result<(), StoreError> {
        let value = serde_json::to_vec(record).unwrap_or_default();
        self.store.put(&[PREFIX, key].concat(), &value, self.keep_for).await
    }
}

//! What is stored for a point of a history, and how a failing store is waited out.

use std::collections::HashMap;
use std::io::Read as _;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use flate2::Compression;
use flate2::read::{DeflateDecoder, DeflateEncoder};
use foldback_provider::RequestState;
use foldback_provider::schema::Timestamp;
use foldback_store::{StoreError, StoreErrorKind};
use serde::{Deserialize, Serialize};

use super::Continuation;
use super::identity::{Digest, Point, replies};
use super::rounds::Stored;
use crate::StateStore;
use crate::record::{Secrets, Trail};

/// Sets our keys apart from others in the store. A record of another form would need a new one.
const PREFIX: &[u8] = b"proxy/2/";
/// How long a request waits for the store.
const PATIENCE: Duration = Duration::from_secs(3);
const RETRY_AFTER: Duration = Duration::from_millis(500);
/// Past this, what the store will not take is lost.
const MAX_UNSAVED_BYTES: usize = 64 << 20;

pub(crate) struct Records {
    store: Arc<dyn StateStore>,
    keep_for: Duration,
    /// What the store has failed to take. While there is any, one task keeps offering it again.
    unsaved: Mutex<HashMap<Digest, Arc<Value>>>,
}

/// A record as it is written, with the client's key masked.
struct Value {
    bytes: Vec<u8>,
    /// The conversation that it quotes, whose recording it is deleted with.
    owner: Option<Trail>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Record {
    /// If the point is a reply that had hidden rounds, those.
    pub(super) rounds: Option<Stored>,
    /// If it has a random id, the rounds behind the replies without one that came just before it.
    pub(super) earlier: Vec<Earlier>,
    /// The fold state, if it changed here. Each fold stores a few, so it is deflated, and in base64.
    /// Only the latest in a history is ever unpacked.
    state: Option<String>,
    /// When the request that ended here was sent on. It is noted about once a minute.
    pub(super) sent_at: Option<Timestamp>,
    pub(super) continuation: Option<Continuation>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Earlier {
    /// How many replies lie between that one and this, and its own hash.
    pub(super) between: usize,
    pub(super) own: u64,
    pub(super) rounds: Stored,
}

impl Record {
    pub(super) fn with_state(state: Option<&RequestState>, secrets: &Secrets) -> Self {
        let pack = |state| {
            let (json, mut packed) = (secrets.mask(serde_json::to_string(state).ok()?), Vec::new());
            DeflateEncoder::new(json.as_bytes(), Compression::default())
                .read_to_end(&mut packed)
                .ok()?;
            Some(BASE64_STANDARD.encode(packed))
        };
        Self { state: state.and_then(pack), ..Self::default() }
    }

    pub(super) fn state(&self, secrets: &Secrets) -> Option<RequestState> {
        let (packed, mut json) =
            (BASE64_STANDARD.decode(self.state.as_ref()?).ok()?, String::new());
        DeflateDecoder::new(&packed[..]).read_to_string(&mut json).ok()?;
        serde_json::from_str(&secrets.unmask(json)).ok()
    }

    /// The hidden rounds in the record of the point at `index`, each with the index of its reply.
    pub(super) fn into_rounds(self, index: usize, points: &[Point]) -> Vec<(usize, Stored)> {
        let earlier = self.earlier.into_iter().filter_map(|earlier| {
            let (reply, point) = replies(&points[..index]).nth(earlier.between)?;
            (point.own == earlier.own).then_some((reply, earlier.rounds))
        });
        self.rounds.map(|rounds| (index, rounds)).into_iter().chain(earlier).collect()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rounds.is_none() && self.earlier.is_empty() && self.state.is_none()
    }
}

impl Records {
    pub(crate) fn new(store: Arc<dyn StateStore>, keep_for: Duration) -> Arc<Self> {
        Arc::new(Self { store, keep_for, unsaved: Mutex::default() })
    }

    /// Whether records that were last read at this time should be read again, which renews them.
    pub(super) fn need_renewal(&self, read_at: Instant) -> bool {
        read_at.elapsed() > self.keep_for / 16
    }

    /// The records that there are for `keys`, and whether the store could be asked. One that cannot be
    /// read counts as lost.
    pub(super) async fn get(
        &self,
        keys: &[Digest],
        secrets: &Secrets,
    ) -> (HashMap<Digest, Record>, Result<(), StoreError>) {
        let unsaved: Vec<_> = {
            let unsaved = self.unsaved();
            keys.iter().filter_map(|key| Some((key, unsaved.get(key)?.bytes.clone()))).collect()
        };
        let stored_keys: Vec<_> = keys.iter().map(|key| [PREFIX, key].concat()).collect();
        let stored_keys: Vec<_> = stored_keys.iter().map(Vec::as_slice).collect();
        let (values, outcome) = match patiently(self.store.get(&stored_keys, self.keep_for)).await {
            Ok(values) => (values, Ok(())),
            Err(error) => (Vec::new(), Err(error)),
        };
        let stored = keys.iter().zip(values).filter_map(|(key, value)| Some((key, value?)));
        let read = |(key, value): (&Digest, Vec<u8>)| {
            let json = secrets.unmask(String::from_utf8(value).ok()?);
            Some((*key, serde_json::from_str(&json).ok()?))
        };
        (stored.chain(unsaved).filter_map(read).collect(), outcome)
    }

    /// Stores `record` under each of `keys`. After an error, that is done as soon as it can be.
    pub(super) async fn put(
        self: &Arc<Self>,
        keys: &[Digest],
        record: &Record,
        secrets: &Secrets,
        owner: Option<&Trail>,
    ) -> Result<(), StoreError> {
        let bytes = secrets.mask(serde_json::to_string(record).unwrap_or_default()).into_bytes();
        let value = Arc::new(Value { bytes, owner: owner.cloned() });
        let mut outcome = Ok(());
        for key in keys {
            let is_failing = !self.unsaved().is_empty();
            if !is_failing {
                outcome = patiently(self.write(key, &value)).await;
            }
            if is_failing || outcome.is_err() {
                self.put_later(*key, &value);
            }
        }
        outcome
    }

    fn put_later(self: &Arc<Self>, key: Digest, value: &Arc<Value>) {
        let mut unsaved = self.unsaved();
        if unsaved.is_empty() {
            tokio::spawn(Self::retry(Arc::downgrade(self)));
        }
        if unsaved.values().map(|value| value.bytes.len()).sum::<usize>() <= MAX_UNSAVED_BYTES {
            unsaved.insert(key, Arc::clone(value));
        }
    }

    /// Ends when all is saved, or the proxy is gone.
    async fn retry(records: Weak<Self>) {
        loop {
            tokio::time::sleep(RETRY_AFTER).await;
            let Some(records) = records.upgrade() else { return };
            let waiting = records.unsaved().clone();
            for (key, value) in waiting {
                if patiently(records.write(&key, &value)).await.is_err() {
                    continue;
                }
                let mut unsaved = records.unsaved();
                unsaved.retain(|other, latest| *other != key || !Arc::ptr_eq(latest, &value));
                if unsaved.is_empty() {
                    return;
                }
            }
        }
    }

    async fn write(&self, key: &Digest, value: &Value) -> Result<(), StoreError> {
        let key = [PREFIX, key].concat();
        match self.store.recordings().zip(value.owner.as_ref()) {
            Some((recordings, trail)) => {
                let owner = trail.owner(&*self.store).await?;
                recordings.put_owned(owner, &key, &value.bytes, self.keep_for).await
            }
            None => self.store.put(&key, &value.bytes, self.keep_for).await,
        }
    }

    fn unsaved(&self) -> MutexGuard<'_, HashMap<Digest, Arc<Value>>> {
        self.unsaved.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Gives up on `work` once a request has waited long enough for the store.
pub(crate) async fn patiently<T>(
    work: impl Future<Output = Result<T, StoreError>>,
) -> Result<T, StoreError> {
    let reason = || format!("it did not answer within {} seconds", PATIENCE.as_secs());
    let outcome = tokio::time::timeout(PATIENCE, work).await;
    outcome.unwrap_or_else(|_| Err(StoreError::new(StoreErrorKind::Unavailable, reason())))
}

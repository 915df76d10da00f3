//! Which recording a conversation's calls go to, and what the last one held.
//!
//! Each run of a conversation has a recording with a name of its own, which is never used again. A
//! request leaves *links* in the store, from hashes that later requests will know to that name. Links
//! outlast a deletion, so a deleted conversation still leads to its name, which the store refuses.
//!
//! Links are written in the background, and a request that lacks the latest finds an older one. Only
//! the first have none to fall back on, so the reply that begins a recording waits for them.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use foldback_provider::schema::Timestamp;
use foldback_store::robot::ConversationId;
use foldback_store::{StateStore, StoreError};
use sha2::{Digest as _, Sha256};
use tokio::time::Instant;
use uuid::Uuid;

use crate::credential::User;
use crate::ledger::fingerprint;

/// A conversation may be taken up again long after its recording was deleted.
pub(super) const LINKS_KEPT_FOR: Duration = Duration::from_hours(24 * 365);
/// How long another proxy may take to store the links of the request before.
const LINKS_LAG: Duration = Duration::from_millis(200);

/// A hash that leads to a recording.
pub(crate) type Link = [u8; 32];

/// One conversation as this proxy has followed it.
#[derive(Clone)]
pub(crate) struct Trail {
    /// The links that its current request leaves.
    pub(crate) links: Vec<Link>,
    /// A hash of that request's history, if it has no reply. Every run of the same task leaves the same
    /// link there, so the first reply leaves links too.
    pub(crate) before_first_reply: Option<[u8; 32]>,
    shared: Arc<Shared>,
}

struct Shared {
    /// The links that earlier requests may have left, the likeliest first.
    earlier: Vec<Link>,
    /// The recording to begin if the store has none of them.
    fresh: ConversationId,
    began: Instant,
    owner: OnceLock<ConversationId>,
    last: Mutex<Option<Last>>,
}

/// The request that the next one is recorded as a change to.
pub(super) struct Last {
    pub(super) number: u64,
    pub(super) time: Timestamp,
    pub(super) body: Vec<u64>,
    pub(super) history: Vec<u64>,
}

impl Trail {
    /// Goes on from the first of the `earlier` links that the store has, or else begins a recording
    /// that is named after `opening`.
    pub(crate) fn new(user: User, opening: &[u8; 32], earlier: Vec<Link>) -> Self {
        let (run, ..) = Uuid::new_v4().as_fields();
        let name = format!("{}-{run:08x}", fingerprint(opening));
        let fresh = ConversationId::new(fingerprint(&user.0), name);
        let (began, owner, last) = (Instant::now(), OnceLock::new(), Mutex::default());
        let shared = Shared { earlier, fresh, began, owner, last };
        Self { links: Vec::new(), before_first_reply: None, shared: Arc::new(shared) }
    }

    /// Goes on from a response that the provider holds.
    pub(super) fn after(user: User, response: &str) -> Self {
        let link = link_of_response(user, response);
        Self::new(user, &link, vec![link])
    }

    /// Waits until the links that it is going to look for have had time to reach the store.
    pub(super) async fn wait_for_links(&self) {
        if !self.shared.earlier.is_empty() && self.shared.owner.get().is_none() {
            tokio::time::sleep_until(self.shared.began + LINKS_LAG).await;
        }
    }

    /// Its recording, which never changes once it has been found.
    pub(crate) async fn owner(
        &self,
        store: &dyn StateStore,
    ) -> Result<&ConversationId, StoreError> {
        if let Some(owner) = self.shared.owner.get() {
            return Ok(owner);
        }
        let found = self.find(store).await?;
        Ok(self.shared.owner.get_or_init(|| found))
    }

    /// Whether no earlier request leads to its recording.
    pub(super) async fn begins_recording(
        &self,
        store: &dyn StateStore,
    ) -> Result<bool, StoreError> {
        Ok(*self.owner(store).await? == self.shared.fresh)
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shared, &other.shared)
    }

    pub(super) fn last(&self) -> MutexGuard<'_, Option<Last>> {
        self.shared.last.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn find(&self, store: &dyn StateStore) -> Result<ConversationId, StoreError> {
        let Shared { earlier, fresh, .. } = &*self.shared;
        let keys: Vec<_> = earlier.iter().map(key_of).collect();
        let keys: Vec<_> = keys.iter().map(Vec::as_slice).collect();
        Ok(match store.get(&keys, LINKS_KEPT_FOR).await?.into_iter().flatten().next() {
            Some(name) => ConversationId::new(fresh.namespace(), String::from_utf8_lossy(&name)),
            None => fresh.clone(),
        })
    }
}

pub(super) fn link_of_response(user: User, response: &str) -> Link {
    Sha256::new_with_prefix(user.0).chain_update(response).finalize().into()
}

/// The key under which the store has the name that `link` leads to.
pub(super) fn key_of(link: &Link) -> Vec<u8> {
    [b"proxy/recorded/", &link[..]].concat()
}

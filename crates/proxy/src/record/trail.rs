//! Which recording a conversation's calls go to, and what the last one held.
//!
//! Each run of a conversation has a recording with a name of its own, which is never used again. A
//! request leaves *links* in the store, from hashes that later requests will know to that name. Links
//! outlast a deletion, so a deleted conversation still leads to its name, which the store refuses.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use foldback_provider::schema::Timestamp;
use foldback_store::robot::ConversationId;
use foldback_store::{StateStore, StoreError};
use sha2::{Digest as _, Sha256};
use tokio::sync::OnceCell;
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
    /// That request's link, if the model has not replied yet. Every run of the same task leaves that
    /// link, so the first reply leaves [one of its own](link_of_first_reply).
    pub(crate) opening: Option<Link>,
    shared: Arc<Shared>,
}

struct Shared {
    /// The links that earlier requests may have left, the likeliest first.
    earlier: Vec<Link>,
    /// The recording to begin if the store has none of them.
    fresh: ConversationId,
    began: Instant,
    owner: OnceCell<ConversationId>,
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
        let (began, owner, last) = (Instant::now(), OnceCell::new(), Mutex::default());
        let shared = Shared { earlier, fresh, began, owner, last };
        Self { links: Vec::new(), opening: None, shared: Arc::new(shared) }
    }

    /// Goes on from a response that the provider holds.
    pub(super) fn after(user: User, response: &str) -> Self {
        let link = link_of_response(user, response);
        Self::new(user, &link, vec![link])
    }

    /// Whether it has yet to find its recording by the links of earlier requests.
    pub(super) fn needs_links(&self) -> bool {
        !self.shared.earlier.is_empty() && !self.shared.owner.initialized()
    }

    pub(super) fn has_same_user(&self, other: &Self) -> bool {
        self.shared.fresh.namespace() == other.shared.fresh.namespace()
    }

    /// Waits until the links that it is going to look for have had time to reach the store.
    pub(super) async fn wait_for_links(&self) {
        if self.needs_links() {
            tokio::time::sleep_until(self.shared.began + LINKS_LAG).await;
        }
    }

    /// Its recording. The store is asked only once.
    pub(crate) async fn owner(
        &self,
        store: &dyn StateStore,
    ) -> Result<&ConversationId, StoreError> {
        self.shared.owner.get_or_try_init(|| self.find(store)).await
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

/// `reply` is a hash of what the model said to the request that left the link `opening`.
pub(crate) fn link_of_first_reply(opening: &Link, reply: u64) -> Link {
    Sha256::new_with_prefix(opening).chain_update(reply.to_le_bytes()).finalize().into()
}

pub(super) fn link_of_response(user: User, response: &str) -> Link {
    Sha256::new_with_prefix(user.0).chain_update(response).finalize().into()
}

/// The key under which the store has the name that `link` leads to.
pub(super) fn key_of(link: &Link) -> Vec<u8> {
    [b"proxy/recorded/", &link[..]].concat()
}

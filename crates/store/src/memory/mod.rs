mod state;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Bound;
use std::sync::Arc;

use async_trait::async_trait;
use foldback_schema::{Conversation, Entry, EntryKey, Note};
use parking_lot::{Mutex, MutexGuard};

use self::state::Values;
use crate::StoreError;
use crate::robot::{
    Claim, Commit, ConversationId, ListQuery, Page, Posted, Store, Summary, first_line,
};

/// A store that lasts as long as the process. Clones share their conversations.
#[derive(Clone, Default)]
pub struct MemoryStore(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    conversations: BTreeMap<ConversationId, Stored>,
    claims: BTreeMap<ConversationId, u64>,
    inboxes: BTreeMap<ConversationId, Vec<Posted>>,
    /// The last number that was given to a claim or a note.
    issued: u64,
    values: Values,
}

struct Stored {
    entries: BTreeMap<EntryKey, Entry>,
    revision: u64,
    summary: Summary,
}

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryStore").finish_non_exhaustive()
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn claim(&self, id: &ConversationId) -> Result<Box<dyn Claim>, StoreError> {
        let mut state = self.0.lock();
        if state.claims.contains_key(id) {
            return Err(StoreError::busy(id));
        }
        state.issued += 1;
        let ticket = state.issued;
        state.claims.insert(id.clone(), ticket);
        let revision = state.conversations.get(id).map(|stored| stored.revision);
        Ok(Box::new(MemoryClaim { store: self.clone(), id: id.clone(), ticket, revision }))
    }

    async fn load(&self, id: &ConversationId) -> Result<Option<Conversation>, StoreError> {
        let entries: Vec<_> = match self.0.lock().conversations.get(id) {
            Some(stored) => stored.entries.values().cloned().collect(),
            None => return Ok(None),
        };
        Conversation::from_entries(entries).map(Some).map_err(|it| StoreError::damaged(id, it))
    }

    async fn list(&self, query: &ListQuery) -> Result<Page, StoreError> {
        let state = self.0.lock();
        let start = query.after().map_or(Bound::Unbounded, Bound::Excluded);
        let candidates = state.conversations.range((start, Bound::Unbounded));
        let first = query.first_lines().then(|| EntryKey::from_parts(1, 2, 0));
        Ok(query.page(candidates.map(|(id, stored)| Summary {
            claimed: state.claims.contains_key(id),
            first_line: first.and_then(|key| first_line(stored.entries.get(&key)?)),
            ..stored.summary.clone()
        })))
    }

    async fn post(&self, id: &ConversationId, note: &Note) -> Result<(), StoreError> {
        let mut state = self.0.lock();
        state.issued += 1;
        let posted = Posted::new(state.issued, note.clone());
        state.inboxes.entry(id.clone()).or_default().push(posted);
        Ok(())
    }
}

struct MemoryClaim {
    store: MemoryStore,
    id: ConversationId,
    ticket: u64,
    revision: Option<u64>,
}

impl MemoryClaim {
    /// The store's state, if this claim still stands.
    fn state(&self) -> Result<MutexGuard<'_, State>, StoreError> {
        let state = self.store.0.lock();
        let stands = state.claims.get(&self.id) == Some(&self.ticket);
        stands.then_some(state).ok_or_else(|| StoreError::claim_lost(&self.id))
    }

    fn free(&self) {
        if let Ok(mut state) = self.state() {
            state.claims.remove(&self.id);
        }
    }
}

#[async_trait]
impl Claim for MemoryClaim {
    fn revision(&self) -> Option<u64> {
        self.revision
    }

    async fn commit(&self, commit: &Commit) -> Result<(), StoreError> {
        let mut state = self.state()?;
        let mut entries =
            state.conversations.remove(&self.id).map(|stored| stored.entries).unwrap_or_default();
        for change in &commit.changes {
            match &change.entry {
                Some(entry) => entries.insert(change.key, entry.clone()),
                None => entries.remove(&change.key),
            };
        }
        let summary = commit.summary(self.id.clone());
        let stored = Stored { entries, revision: commit.revision, summary };
        state.conversations.insert(self.id.clone(), stored);
        if let (Some(taken), Some(inbox)) = (commit.inbox_taken, state.inboxes.get_mut(&self.id)) {
            inbox.retain(|posted| posted.seq > taken);
        }
        Ok(())
    }

    async fn inbox(&self) -> Result<Vec<Posted>, StoreError> {
        Ok(self.store.0.lock().inboxes.get(&self.id).cloned().unwrap_or_default())
    }

    async fn delete(&self) -> Result<(), StoreError> {
        let mut state = self.state()?;
        state.conversations.remove(&self.id);
        state.inboxes.remove(&self.id);
        Ok(())
    }

    async fn release(&self) {
        self.free();
    }
}

impl Drop for MemoryClaim {
    fn drop(&mut self) {
        self.free();
    }
}

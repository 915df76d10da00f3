//! A `Store` of one's own, which the manual gives as its example.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use foldback::robot::{Claim, Commit, ListQuery, Page, Posted, StoreError, Summary};
use foldback::schema::{EntryKey, Note};
use foldback::testing::contract;
use foldback::{Conversation, ConversationId, Store, async_trait};

/// Keeps each entry as JSON text, as a key-value database would. Clones share.
#[derive(Clone, Default)]
struct JsonStore(Arc<Mutex<BTreeMap<ConversationId, Row>>>);

#[derive(Default)]
struct Row {
    entries: BTreeMap<EntryKey, String>,
    latest: Option<(u64, Summary)>,
    inbox: Vec<Posted>,
    posts: u64,
    claims: u64,
    holder: Option<u64>,
}

impl JsonStore {
    fn rows(&self) -> MutexGuard<'_, BTreeMap<ConversationId, Row>> {
        self.0.lock().unwrap()
    }
}

#[async_trait]
impl Store for JsonStore {
    async fn claim(&self, id: &ConversationId) -> Result<Box<dyn Claim>, StoreError> {
        let mut rows = self.rows();
        let row = rows.entry(id.clone()).or_default();
        if row.holder.is_some() {
            return Err(StoreError::busy(id));
        }
        row.claims += 1;
        row.holder = Some(row.claims);
        Ok(Box::new(JsonClaim {
            store: self.clone(),
            id: id.clone(),
            number: row.claims,
            revision: row.latest.as_ref().map(|(revision, _)| *revision),
        }))
    }

    async fn load(&self, id: &ConversationId) -> Result<Option<Conversation>, StoreError> {
        let rows = self.rows();
        let Some(row) = rows.get(id).filter(|row| row.latest.is_some()) else {
            return Ok(None);
        };
        let entries = row.entries.values().map(|json| serde_json::from_str(json).unwrap());
        let restored = Conversation::from_entries(entries);
        restored.map(Some).map_err(|error| StoreError::damaged(id, error))
    }

    async fn list(&self, query: &ListQuery) -> Result<Page, StoreError> {
        Ok(query.page(self.rows().values().filter_map(|row| {
            let (_, mut summary) = row.latest.clone()?;
            summary.claimed = row.holder.is_some();
            Some(summary)
        })))
    }

    async fn post(&self, id: &ConversationId, note: &Note) -> Result<(), StoreError> {
        let mut rows = self.rows();
        let row = rows.entry(id.clone()).or_default();
        row.posts += 1;
        row.inbox.push(Posted::new(row.posts, note.clone()));
        Ok(())
    }
}

struct JsonClaim {
    store: JsonStore,
    id: ConversationId,
    number: u64,
    revision: Option<u64>,
}

impl JsonClaim {
    fn with_row<T>(&self, work: impl FnOnce(&mut Row) -> T) -> Result<T, StoreError> {
        let mut rows = self.store.rows();
        let held = rows.get_mut(&self.id).filter(|row| row.holder == Some(self.number));
        held.map(work).ok_or_else(|| StoreError::claim_lost(&self.id))
    }

    fn free(&self) {
        // A claim that is gone has nothing to free.
        let _ = self.with_row(|row| row.holder = None);
    }
}

#[async_trait]
impl Claim for JsonClaim {
    fn revision(&self) -> Option<u64> {
        self.revision
    }

    async fn commit(&self, commit: &Commit) -> Result<(), StoreError> {
        self.with_row(|row| {
            for change in &commit.changes {
                match &change.entry {
                    Some(entry) => {
                        row.entries.insert(change.key, serde_json::to_string(entry).unwrap())
                    }
                    None => row.entries.remove(&change.key),
                };
            }
            row.latest = Some((commit.revision, commit.summary(self.id.clone())));
            row.inbox.retain(|posted| Some(posted.seq) > commit.inbox_taken);
        })
    }

    async fn inbox(&self) -> Result<Vec<Posted>, StoreError> {
        self.with_row(|row| row.inbox.clone())
    }

    async fn delete(&self) -> Result<(), StoreError> {
        self.with_row(|row| {
            row.entries.clear();
            row.inbox.clear();
            row.latest = None;
        })
    }

    async fn release(&self) {
        self.free();
    }
}

impl Drop for JsonClaim {
    fn drop(&mut self) {
        self.free();
    }
}

#[tokio::test]
async fn the_store_keeps_the_contract() -> Result<(), contract::Violation> {
    let store = JsonStore::default();
    contract::check(&store, &store.clone()).await
}

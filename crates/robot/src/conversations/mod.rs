mod cache;
mod claim;
mod fork;
mod search;
mod writer;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use foldback_chain::{Clock, SystemClock};
use foldback_schema::{Change, Conversation, MsgId, RecordId};

use crate::{ConversationId, ListQuery, Page, RobotError, Store};
use cache::Cache;
pub use search::Hit;
pub(crate) use writer::Writer;

/// Reads and changes a store's conversations, with no model. Clones share the store and the cache.
///
/// A method that writes is refused with [`Busy`](crate::StoreErrorKind::Busy) while a run holds the conversation.
#[derive(Clone)]
pub struct Conversations {
    store: Arc<dyn Store>,
    pub(crate) clock: Arc<dyn Clock>,
    cache: Arc<Cache>,
}

impl Conversations {
    /// The conversations in `store`.
    pub fn new(store: impl Store + 'static) -> Self {
        Self {
            store: Arc::new(store),
            clock: Arc::new(SystemClock),
            cache: Arc::new(Cache::new(32)),
        }
    }

    /// Dates messages, records and commits by this clock.
    #[must_use]
    pub fn with_clock(self, clock: impl Clock + 'static) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }

    /// Keeps this many recent conversations in memory between their turns. The default is 32.
    #[must_use]
    pub fn with_cache(self, conversations: usize) -> Self {
        Self { cache: Arc::new(Cache::new(conversations)), ..self }
    }

    /// A conversation as it is stored now, even while it runs.
    ///
    /// # Errors
    ///
    /// If there is none, or the store fails.
    pub async fn load(&self, id: impl Into<ConversationId>) -> Result<Conversation, RobotError> {
        let id = id.into();
        self.store.load(&id).await?.ok_or(RobotError::NotFound(id))
    }

    /// One page of conversations, such as a tenant's, or those whose runs need resuming.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn list(&self, query: &ListQuery) -> Result<Page, RobotError> {
        Ok(self.store.list(query).await?)
    }

    /// Stores a whole conversation under a new name.
    ///
    /// # Errors
    ///
    /// If the name is taken, or the store fails.
    pub async fn import(
        &self,
        id: impl Into<ConversationId>,
        conversation: &Conversation,
    ) -> Result<(), RobotError> {
        let id = id.into();
        let writer = Writer::new(self.claim(&id).await?, Arc::clone(&self.clock), conversation);
        let stored = match writer.claim.revision() {
            Some(_) => Err(RobotError::Exists(id)),
            None => writer
                .save(conversation.to_changes(), conversation, false)
                .await
                .map_err(Into::into),
        };
        writer.claim.release().await;
        stored
    }

    /// Changes a conversation, all at once or not at all: its labels, its system prompt, a view.
    /// `change` may also put another in its place. The store keeps no copy of text that is replaced.
    ///
    /// # Errors
    ///
    /// If there is no such conversation, `change` fails, or the store does.
    pub async fn update<T>(
        &self,
        id: impl Into<ConversationId>,
        change: impl FnOnce(&mut Conversation) -> Result<T, RobotError>,
    ) -> Result<T, RobotError> {
        let id = id.into();
        let (writer, mut conversation) = self.open(&id).await?;
        let before = conversation.to_changes();
        let changed = match writer.claim.revision() {
            Some(_) => change(&mut conversation),
            None => Err(RobotError::NotFound(id)),
        };
        let saved = match changed {
            Ok(_) => writer.save(difference(before, &conversation), &conversation, true).await,
            Err(_) => Ok(()),
        };
        writer.claim.release().await;
        saved?;
        changed
    }

    /// Erases a record's text for good, as [`Conversation::erase`] describes.
    ///
    /// # Errors
    ///
    /// If there is no such conversation or record, or the store fails.
    pub async fn erase(
        &self,
        id: impl Into<ConversationId>,
        msg_id: MsgId,
        record: RecordId,
    ) -> Result<(), RobotError> {
        self.update(id, |conversation| Ok(conversation.erase(msg_id, record)?)).await
    }

    /// Erases the text of a user message or an answer for good, as [`Conversation::erase_message`]
    /// describes.
    ///
    /// # Errors
    ///
    /// If there is no such conversation or message, or the store fails.
    pub async fn erase_message(
        &self,
        id: impl Into<ConversationId>,
        msg_id: MsgId,
    ) -> Result<(), RobotError> {
        self.update(id, |conversation| Ok(conversation.erase_message(msg_id)?)).await
    }

    /// Gives up a run that is suspended, or whose process died. Its steps stay, and its open calls
    /// get error results.
    ///
    /// # Errors
    ///
    /// If there is no such conversation, or the store fails.
    pub async fn abandon(&self, id: impl Into<ConversationId>) -> Result<(), RobotError> {
        self.update(id, |conversation| Ok(conversation.close_turn())).await.map(drop)
    }

    /// Removes a conversation for good.
    ///
    /// # Errors
    ///
    /// If there is none, or the store fails.
    pub async fn delete(&self, id: impl Into<ConversationId>) -> Result<(), RobotError> {
        let id = id.into();
        let claim = self.claim(&id).await?;
        self.cache.take(&id, None);
        let deleted = claim.delete().await;
        claim.release().await;
        deleted?;
        claim.revision().map(drop).ok_or(RobotError::NotFound(id))
    }
}

/// The writes that turn the stored entries into those of `after`. It compares the two, because
/// `update` may have replaced the conversation with one that tracks no changes.
fn difference(stored: Vec<Change>, after: &Conversation) -> Vec<Change> {
    let mut stored: BTreeMap<_, _> = stored.into_iter().map(|it| (it.key, it)).collect();
    let mut changes = after.to_changes();
    changes.retain(|change| stored.remove(&change.key).as_ref() != Some(change));
    for mut gone in stored.into_values() {
        gone.entry = None;
        changes.push(gone);
    }
    changes.sort_by_key(|change| change.key);
    changes
}

impl fmt::Debug for Conversations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Conversations").finish_non_exhaustive()
    }
}

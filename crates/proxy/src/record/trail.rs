//! Where a conversation's calls are recorded, and what the last one held.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldback_provider::schema::Timestamp;
use foldback_store::recording::Owner;
use foldback_store::robot::ConversationId;

/// One conversation as this proxy has followed it. Clones share its last request.
#[derive(Clone)]
pub(crate) struct Trail {
    pub(crate) owner: Owner,
    last: Arc<Mutex<Option<Last>>>,
}

/// The request that the next one is recorded as a change to.
pub(super) struct Last {
    pub(super) number: u64,
    pub(super) time: Timestamp,
    pub(super) body: Vec<u64>,
    pub(super) history: Vec<u64>,
}

impl Trail {
    /// Starts on the conversation `id`, whose history has this many `messages`.
    pub(crate) fn new(id: ConversationId, messages: usize) -> Self {
        let first_messages = messages.try_into().unwrap_or(u32::MAX);
        Self { owner: Owner { id, since: Timestamp::now(), first_messages }, last: Arc::default() }
    }

    /// Goes on to a request with this many `messages`. One that is back at the start begins anew.
    pub(crate) fn advance(&mut self, id: ConversationId, messages: usize) {
        if id != self.owner.id || messages <= self.owner.first_messages as usize {
            *self = Self::new(id, messages);
        }
    }

    pub(super) fn last(&self) -> MutexGuard<'_, Option<Last>> {
        self.last.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

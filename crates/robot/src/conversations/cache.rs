use std::collections::VecDeque;

use foldback_schema::Conversation;
use parking_lot::Mutex;

use crate::ConversationId;

/// The conversations that were run last, so that the next turn neither loads nor measures them again.
/// A copy is used only if the store's revision shows that nobody has written since.
#[derive(Debug)]
pub(super) struct Cache {
    capacity: usize,
    copies: Mutex<VecDeque<(ConversationId, u64, Conversation)>>,
}

impl Cache {
    pub(super) fn new(capacity: usize) -> Self {
        Self { capacity, copies: Mutex::default() }
    }

    pub(super) fn take(&self, id: &ConversationId, revision: Option<u64>) -> Option<Conversation> {
        let mut copies = self.copies.lock();
        let index = copies.iter().rposition(|(known, ..)| known == id)?;
        let (_, known, conversation) = copies.remove(index)?;
        drop(copies);
        (Some(known) == revision).then_some(conversation)
    }

    pub(super) fn put(&self, id: ConversationId, revision: u64, conversation: Conversation) {
        let mut copies = self.copies.lock();
        copies.push_back((id, revision, conversation));
        let oldest = (copies.len() > self.capacity).then(|| copies.pop_front());
        // Freeing a long conversation takes a while, so it happens outside the lock.
        drop(copies);
        drop(oldest);
    }
}

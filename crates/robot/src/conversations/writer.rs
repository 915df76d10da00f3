use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use async_trait::async_trait;
use foldback_chain::{Clock, Journal, JournalError};
use foldback_schema::{Change, Conversation, Entry, Note, Run, UserMessage};
use parking_lot::Mutex;

use crate::{Claim, Commit, StoreError};

/// A claim on a conversation, as the journal of its turn.
pub(crate) struct Writer {
    pub(super) claim: Box<dyn Claim>,
    clock: Arc<dyn Clock>,
    /// A template for commits. Each write fills in `changes`, and all have the same revision.
    next: Mutex<Commit>,
    committed: AtomicBool,
}

impl Writer {
    pub(super) fn new(
        claim: Box<dyn Claim>,
        clock: Arc<dyn Clock>,
        conversation: &Conversation,
    ) -> Self {
        let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
        let next = Commit::new(Vec::new(), high ^ low, clock.now()).describing(conversation);
        Self { claim, clock, next: Mutex::new(next), committed: AtomicBool::new(false) }
    }

    /// The revision that the store has now, if it has the conversation.
    pub(super) fn revision(&self) -> Option<u64> {
        if self.committed.load(Relaxed) {
            Some(self.next.lock().revision)
        } else {
            self.claim.revision()
        }
    }

    /// Moves what was posted while no chain ran into the conversation, as messages of the user's.
    pub(crate) async fn deliver(
        &self,
        conversation: &mut Conversation,
    ) -> Result<bool, StoreError> {
        let notes = self.take_inbox().await?;
        for note in &notes {
            let message = UserMessage::new(note.content().clone()).with_create_ts(self.clock.now());
            conversation.push(if note.is_pinned() { message.pinned() } else { message });
        }
        Ok(!notes.is_empty())
    }

    /// Stores changes to a conversation that no turn holds.
    pub(super) async fn save(
        &self,
        changes: Vec<Change>,
        conversation: &Conversation,
        scrub: bool,
    ) -> Result<(), StoreError> {
        let mut commit = self.next.lock().clone().describing(conversation);
        (commit.changes, commit.scrub) = (changes, scrub);
        self.commit(commit).await
    }

    async fn take_inbox(&self) -> Result<Vec<Note>, StoreError> {
        let inbox = self.claim.inbox().await?;
        let taken = &mut self.next.lock().inbox_taken;
        let new: Vec<_> = inbox.into_iter().filter(|posted| Some(posted.seq) > *taken).collect();
        *taken = new.last().map(|posted| posted.seq).or(*taken);
        Ok(new.into_iter().map(|posted| posted.note).collect())
    }

    async fn commit(&self, mut commit: Commit) -> Result<(), StoreError> {
        commit.updated = self.clock.now();
        self.claim.commit(&commit).await?;
        self.committed.store(true, Relaxed);
        self.next.lock().inbox_taken.take_if(|taken| Some(*taken) == commit.inbox_taken);
        Ok(())
    }
}

#[async_trait]
impl Journal for Writer {
    async fn write(&self, changes: &[Change]) -> Result<(), JournalError> {
        let mut commit = {
            let mut next = self.next.lock();
            changes
                .iter()
                .filter_map(|change| change.entry.as_ref())
                .for_each(|entry| describe(&mut next, entry));
            next.clone()
        };
        commit.scrub = changes.iter().any(|change| change.entry.is_none());
        commit.changes = changes.to_vec();
        self.commit(commit).await.map_err(JournalError::new)
    }

    async fn steering(&self) -> Result<Vec<Note>, JournalError> {
        self.take_inbox().await.map_err(JournalError::new)
    }
}

/// Updates the figures for listings from one entry, so that a step need not read the conversation.
fn describe(commit: &mut Commit, entry: &Entry) {
    match entry {
        Entry::Head { metadata, .. } => commit.metadata.clone_from(metadata),
        Entry::Message(message) if message.msg_id().get() >= commit.messages => {
            commit.messages = message.msg_id().get();
            if let Some(input) = message.as_user() {
                commit.status = input.run().map(Run::status);
            }
        }
        _ => {}
    }
}

use std::collections::BTreeMap;

use foldback_schema::{Change, Conversation, Note, Run, RunStatus, Timestamp};

use crate::robot::{ConversationId, Summary};

/// One atomic write to a conversation.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Commit {
    /// The entries to put and to remove. No key appears twice.
    pub changes: Vec<Change>,
    /// An arbitrary stamp. The next claim reports it, which tells a cached copy from a stale one.
    pub revision: u64,
    /// When it was made.
    pub updated: Timestamp,
    /// How the conversation's latest run stands, for listings.
    pub status: Option<RunStatus>,
    /// How many messages the conversation has, for listings.
    pub messages: u64,
    /// All of the conversation's labels, for listings.
    pub metadata: BTreeMap<String, String>,
    /// Removes the notes of the inbox up to and including this [`seq`](Posted::seq).
    pub inbox_taken: Option<u64>,
    /// Text was erased or dropped, so the store should leave in its files no copy of any entry that
    /// this commit, or one before it, replaced or removed.
    pub scrub: bool,
}

impl Commit {
    /// A commit of `changes`, with nothing for listings yet.
    pub fn new(changes: Vec<Change>, revision: u64, updated: Timestamp) -> Self {
        Self {
            changes,
            revision,
            updated,
            status: None,
            messages: 0,
            metadata: BTreeMap::new(),
            inbox_taken: None,
            scrub: false,
        }
    }

    /// Takes the figures for listings from the conversation as the commit leaves it.
    #[must_use]
    pub fn describing(mut self, conversation: &Conversation) -> Self {
        self.status = conversation.current().and_then(|input| input.run()).map(Run::status);
        self.messages = conversation.messages().len() as u64;
        self.metadata.clone_from(conversation.metadata());
        self
    }

    /// What a listing shows of conversation `id` after this commit, with `claimed` false.
    pub fn summary(&self, id: ConversationId) -> Summary {
        Summary {
            id,
            updated: self.updated,
            status: self.status,
            messages: self.messages,
            metadata: self.metadata.clone(),
            claimed: false,
            first_line: None,
        }
    }
}

/// A note in a conversation's inbox.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Posted {
    /// Its place in the inbox. Later notes have higher numbers, with or without gaps.
    pub seq: u64,
    /// The note.
    pub note: Note,
}

impl Posted {
    /// The note at `seq`.
    pub fn new(seq: u64, note: Note) -> Self {
        Self { seq, note }
    }
}

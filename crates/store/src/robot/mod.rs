//! A store as a robot uses it: conversations, the claims on them, commits, listings and searches.

mod commit;
#[cfg(feature = "testing")]
pub mod contract;
mod id;
mod list;
mod search;
pub(crate) mod word_index;

use std::fmt;

use async_trait::async_trait;
use auto_impl::auto_impl;
use foldback_schema::{Conversation, Note};

pub use commit::{Commit, Posted};
pub use id::ConversationId;
pub(crate) use list::first_line;
pub use list::{ListFilter, ListQuery, Page, Summary};
pub use search::{Candidate, TermQuery};

use crate::StoreError;

/// Keeps conversations, and lets one writer at a time change each.
///
/// For each [`ConversationId`] a store holds three things:
///
/// - a map from [`EntryKey`](foldback_schema::EntryKey) to [`Entry`](foldback_schema::Entry). An
///   entry is serde data that the store need not look into;
/// - the figures of the latest [`Commit`], for listings;
/// - an inbox of notes that wait to join the conversation.
///
/// Ids and entries hold any text, NUL included, and come back exactly as they were given. A store
/// may refuse a namespace or a name of more than 1,000 bytes.
///
/// [`MemoryStore`](crate::MemoryStore) is the shortest implementation to read. With the `testing` feature,
/// `contract::check` tests one of your own against what is written here and on [`Claim`].
#[async_trait]
#[auto_impl(Arc, Box)]
pub trait Store: Send + Sync {
    /// Makes the caller the conversation's only writer, whether or not it exists yet.
    ///
    /// This never waits for another writer, and never fails because of a reader or a listing. A
    /// claim whose process has died does not count. Claiming alone creates no conversation.
    ///
    /// # Errors
    ///
    /// [`Busy`](crate::StoreErrorKind::Busy) if a live claim is held, in this process or in another.
    async fn claim(&self, id: &ConversationId) -> Result<Box<dyn Claim>, StoreError>;

    /// The conversation as one commit left it, no older than the last that returned. `None` if
    /// there has been no commit, or none since it was deleted. This needs no claim.
    ///
    /// Give the entries to [`Conversation::from_entries`] in the order of their keys.
    async fn load(&self, id: &ConversationId) -> Result<Option<Conversation>, StoreError>;

    /// One page of the conversations that match, in the order of their ids.
    ///
    /// [`ListQuery::page`] does the filtering and the paging for a store that cannot do it sooner.
    async fn list(&self, query: &ListQuery) -> Result<Page, StoreError>;

    /// Adds a note to the conversation's inbox, durably. This needs no claim, and the conversation
    /// need not exist yet; a note alone does not create it.
    ///
    /// The note's [`seq`](Posted::seq) is above that of every note that the inbox has held, and no
    /// reader sees it before it can see those below it.
    async fn post(&self, id: &ConversationId, note: &Note) -> Result<(), StoreError>;

    /// The conversations that a search should load, as the commits that have returned left them.
    ///
    /// A search reads each candidate before it reports a hit. So a candidate may claim a term that a
    /// message or a record lacks, which only costs time, but it must omit none that is there. A word
    /// that was erased or deleted is in no candidate.
    ///
    /// The default lists the namespace and loads every conversation. SQLite and PostgreSQL keep an index.
    async fn candidates(&self, query: &TermQuery) -> Result<Vec<Candidate>, StoreError> {
        search::by_loading(self, query).await
    }
}

/// The right to write to one conversation.
///
/// Dropping it frees the conversation soon after; [`release`](Self::release) does so at once. A
/// write whose future is dropped happens whole or not at all, and never after a later write.
#[async_trait]
pub trait Claim: Send + Sync {
    /// The [`revision`](Commit::revision) of the last commit before the claim was made. `None` if
    /// there was no such conversation.
    fn revision(&self) -> Option<u64>;

    /// Applies all of a commit or none of it. Once this returns, the commit survives a crash.
    ///
    /// It should cost what the commit holds, however long the conversation is.
    ///
    /// # Errors
    ///
    /// [`ClaimLost`](crate::StoreErrorKind::ClaimLost), with nothing written, once the claim has been released or
    /// another writer has taken over. After [`Unavailable`](crate::StoreErrorKind::Unavailable) the commit may have been
    /// applied. Applying the same changes again is harmless.
    async fn commit(&self, commit: &Commit) -> Result<(), StoreError>;

    /// The notes that no commit has taken yet, oldest first. A robot asks before every call to a
    /// model, so an empty inbox should be cheap to read.
    ///
    /// Once the claim is lost this may fail or go on reading, since only a commit takes notes.
    async fn inbox(&self) -> Result<Vec<Posted>, StoreError>;

    /// Removes the conversation and its inbox, as thoroughly as a [`scrub`](Commit::scrub) would.
    /// It is no error if there is none. The claim stays, and a commit starts the conversation anew.
    ///
    /// # Errors
    ///
    /// As for [`commit`](Self::commit).
    async fn delete(&self) -> Result<(), StoreError>;

    /// Gives the claim up. Once this returns another writer can claim, or, if the store could not
    /// be reached, as soon as it notices. Releasing again does nothing, whoever holds the claim then.
    async fn release(&self);
}

impl fmt::Debug for dyn Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").finish_non_exhaustive()
    }
}

impl fmt::Debug for dyn Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Claim").field("revision", &self.revision()).finish_non_exhaustive()
    }
}

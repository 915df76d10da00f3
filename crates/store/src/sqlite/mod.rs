//! Conversations in one SQLite file.

mod fault;
mod file;
mod holder;
mod ledger;
mod read;
mod readers;
mod recording;
mod search;
mod slot;
mod state;
mod sweep;
mod tally;
mod write;
mod writer;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

use async_trait::async_trait;
use foldback_schema::{Conversation, Note};

use fault::Fault;
use file::Opened;
use readers::Readers;
use write::{Operation, Write};
use writer::{Outcome, Work, Writer};

use crate::robot::{
    Candidate, Claim, Commit, ConversationId, ListQuery, Page, Posted, Store, TermQuery,
};
use crate::{StoreError, StoreErrorKind};

/// A [`Store`] in one SQLite file, which any number of processes on one machine can share.
///
/// It works on threads of its own, under any async runtime or none. Commits that arrive together
/// share one transaction and one flush to disk. Clones share those threads, and dropping the last
/// clone and the last claim closes the file.
#[derive(Clone)]
pub struct Sqlite(Arc<Shared>);

struct Shared {
    path: PathBuf,
    /// Dropped first, so that the writer's connection is the last and removes the side files.
    readers: Readers,
    /// `None` if the store can only be read.
    writer: Option<Writer>,
    tickets: AtomicI64,
    /// The file is damaged so that some conversations cannot be found.
    names_are_lost: bool,
}

impl Shared {
    /// Queues a write at once. It goes ahead whether or not the future is awaited.
    fn send(&self, work: Work) -> impl Future<Output = Outcome> + use<> {
        let sent = self.writer.as_ref().map(|writer| writer.send(work));
        let sent = sent.ok_or_else(|| Fault::ReadOnly.at(&self.path));
        async move { sent?.await }
    }

    /// Fails if a conversation that is not found may yet have been stored.
    fn check_names(&self) -> Result<(), StoreError> {
        if !self.names_are_lost {
            return Ok(());
        }
        let message = "the file is damaged, and some conversations cannot be found; restore it from \
                       a backup, or export the others by name";
        Err(Fault::new(StoreErrorKind::Damaged, message).at(&self.path))
    }
}

impl Sqlite {
    /// Opens the store at `path`, or creates it there, readable by its owner only. A store in an
    /// older format is migrated.
    ///
    /// If the file or its folder cannot be written to, as in a backup, the store is read as it is,
    /// and every write fails with [`Config`](StoreErrorKind::Config).
    ///
    /// # Errors
    ///
    /// If the file can be neither read nor created. A file of another program, or of a
    /// newer Foldback, is left untouched and refused as
    /// [`Incompatible`](StoreErrorKind::Incompatible).
    pub fn open(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        Self::start(path.as_ref(), None).map_err(|fault| fault.at(path.as_ref()))
    }

    /// As [`open`](Self::open), but a write that would grow the file past `max_bytes` fails as it
    /// does on a full disk. The write-ahead log beside the file does not count.
    ///
    /// # Errors
    ///
    /// As for [`open`](Self::open).
    pub fn open_with_limit(path: impl AsRef<Path>, max_bytes: u64) -> Result<Self, StoreError> {
        Self::start(path.as_ref(), Some(max_bytes)).map_err(|fault| fault.at(path.as_ref()))
    }

    fn start(path: &Path, max_bytes: Option<u64>) -> Result<Self, Fault> {
        let Opened { path, connection, read_only } = file::open(path, max_bytes)?;
        let names_are_lost = tally::names_are_lost(&connection)?;
        let readers = Readers::start(&path, read_only)?;
        let writer = if read_only { None } else { Some(Writer::start(&path, connection)?) };
        let tickets = AtomicI64::new(0);
        Ok(Self(Arc::new(Shared { path, readers, writer, tickets, names_are_lost })))
    }
}

impl fmt::Debug for Sqlite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Sqlite").field(&self.0.path).finish()
    }
}

#[async_trait]
impl Store for Sqlite {
    async fn claim(&self, id: &ConversationId) -> Result<Box<dyn Claim>, StoreError> {
        // This exists before the write does, so that dropping this future gives the claim back.
        let mut claim = SqliteClaim {
            store: Arc::clone(&self.0),
            id: id.clone(),
            ticket: self.0.tickets.fetch_add(1, Relaxed),
            revision: None,
            released: AtomicBool::new(false),
        };
        let outcome = claim.write(Operation::Claim).await;
        claim.revision = outcome.inspect_err(|_| claim.released.store(true, Relaxed))?;
        if claim.revision.is_none() {
            self.0.check_names()?;
        }
        Ok(Box::new(claim))
    }

    async fn load(&self, id: &ConversationId) -> Result<Option<Conversation>, StoreError> {
        let id = id.clone();
        let loaded = self.0.readers.read(move |connection| read::load(connection, &id)).await?;
        if loaded.is_none() {
            self.0.check_names()?;
        }
        Ok(loaded)
    }

    async fn list(&self, query: &ListQuery) -> Result<Page, StoreError> {
        self.0.check_names()?;
        let (path, query) = (self.0.path.clone(), query.clone());
        self.0.readers.read(move |connection| read::list(connection, &path, &query)).await
    }

    async fn post(&self, id: &ConversationId, note: &Note) -> Result<(), StoreError> {
        let write = Write { id: id.clone(), ticket: 0, operation: Operation::Post(note.clone()) };
        self.0.send(Work::Conversation(write)).await.map(drop)
    }

    async fn candidates(&self, query: &TermQuery) -> Result<Vec<Candidate>, StoreError> {
        search::candidates(&self.0, query).await
    }
}

struct SqliteClaim {
    store: Arc<Shared>,
    id: ConversationId,
    ticket: i64,
    revision: Option<u64>,
    released: AtomicBool,
}

impl SqliteClaim {
    fn write(&self, operation: Operation) -> impl Future<Output = Outcome> + use<> {
        let write = Write { id: self.id.clone(), ticket: self.ticket, operation };
        self.store.send(Work::Conversation(write))
    }
}

#[async_trait]
impl Claim for SqliteClaim {
    fn revision(&self) -> Option<u64> {
        self.revision
    }

    async fn commit(&self, commit: &Commit) -> Result<(), StoreError> {
        self.write(Operation::Commit(commit.clone())).await.map(drop)
    }

    async fn inbox(&self) -> Result<Vec<Posted>, StoreError> {
        let id = self.id.clone();
        self.store.readers.read(move |connection| read::inbox(connection, &id)).await
    }

    async fn delete(&self) -> Result<(), StoreError> {
        self.write(Operation::Delete).await.map(drop)
    }

    async fn release(&self) {
        self.released.store(true, Relaxed);
        // The writer keeps trying a release that fails.
        self.write(Operation::Release).await.ok();
    }
}

impl Drop for SqliteClaim {
    fn drop(&mut self) {
        if !*self.released.get_mut() {
            drop(self.write(Operation::Release));
        }
    }
}

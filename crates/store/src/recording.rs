//! What a proxy records of the conversations that pass through it.

use std::fmt;
use std::time::Duration;

use async_trait::async_trait;
use foldback_schema::Timestamp;

use crate::StoreError;
use crate::robot::{ConversationId, Summary};

/// Keeps a proxy's recordings. [`StateStore::recordings`](crate::StateStore::recordings) gives one.
///
/// A recording is a set of *parts*, each some bytes under a number. The store does not look into them,
/// and a part never changes, so any number of proxies can add to one recording. It expires whole, once
/// nothing has been added to it for a while.
///
/// Each write names its `owner`, which is the id of a recording. A deletion is remembered, and every
/// later write for that id is refused, so that a proxy cannot write the conversation back.
#[async_trait]
pub trait RecordingStore: Send + Sync {
    /// As [`StateStore::put`](crate::StateStore::put), for a value that is to be deleted with its
    /// owner's recording. A write that is refused is no error.
    async fn put_owned(
        &self,
        owner: &ConversationId,
        key: &[u8],
        value: &[u8],
        keep_for: Duration,
    ) -> Result<(), StoreError>;

    /// Adds to the owner's recording, all or nothing, and keeps it for at least `keep_for` from now. A
    /// part whose number is there already is left out, so a write that may have failed can be made again.
    async fn append(
        &self,
        owner: &ConversationId,
        addition: &Addition,
        keep_for: Duration,
    ) -> Result<Appended, StoreError>;

    /// Every recording, in no order.
    async fn list_recordings(&self) -> Result<Vec<Summary>, StoreError>;

    /// The parts of a recording, in no order. There are none if there is no such recording.
    async fn load_recording(&self, id: &ConversationId) -> Result<Vec<Part>, StoreError>;

    /// Removes a recording and the values that it owns, as thoroughly as a conversation is deleted. It
    /// is no error if there is none.
    async fn delete_recording(&self, id: &ConversationId) -> Result<(), StoreError>;
}

/// One write to a recording.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Addition {
    /// The new parts.
    pub parts: Vec<Part>,
    /// When the conversation's latest call was made, for listings.
    pub updated: Timestamp,
    /// How many messages it has, for listings.
    pub messages: u32,
}

/// A piece of a recording.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    /// Tells it from the recording's other parts.
    pub number: u64,
    /// Any bytes.
    pub bytes: Vec<u8>,
}

impl Part {
    /// The number of the part that listings give as the [first line](Summary::first_line).
    pub const FIRST_LINE: u64 = 0;
}

/// What became of an [`Addition`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Appended {
    /// There was no such recording, and now there is.
    Started,
    /// It joined the parts that were there.
    Added,
    /// Nothing was written, because the conversation was deleted.
    Refused,
}

impl fmt::Debug for dyn RecordingStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RecordingStore").finish_non_exhaustive()
    }
}

#[cfg(any(feature = "sqlite", feature = "postgres"))]
impl Appended {
    /// Both databases answer with how many additions came before, or with nothing for a refusal.
    pub(crate) fn after(earlier: Option<i64>) -> Self {
        match earlier {
            None => Self::Refused,
            Some(0) => Self::Started,
            Some(_) => Self::Added,
        }
    }
}

/// A recording's row, as both databases list it.
#[cfg(any(feature = "sqlite", feature = "postgres"))]
pub(crate) fn summary(
    namespace: &[u8],
    name: &[u8],
    updated: i64,
    messages: i64,
    first_line: Option<&[u8]>,
) -> Summary {
    let id = ConversationId::new(String::from_utf8_lossy(namespace), String::from_utf8_lossy(name));
    let mut summary = Summary::new(id, Timestamp::new(updated.cast_unsigned()));
    summary.messages = messages.cast_unsigned();
    summary.first_line = first_line.map(|line| String::from_utf8_lossy(line).into_owned());
    summary
}

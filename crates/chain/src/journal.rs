use std::error::Error;

use async_trait::async_trait;
use auto_impl::auto_impl;
use foldback_schema::{Change, Note};

/// Makes a turn durable as it happens.
///
/// A chain waits for a write before each tool starts, after each result, and before it sends a
/// prompt that a fold, an edit or a note has changed. So whatever the world or the model has seen
/// is already in the journal, and a write that fails stops the run.
#[async_trait]
#[auto_impl(Arc, Box)]
pub trait Journal: Send + Sync {
    /// Stores all of `changes` or none.
    ///
    /// Writes never overlap. The changes of one that failed or was dropped come again with the next.
    async fn write(&self, changes: &[Change]) -> Result<(), JournalError>;

    /// Steering that reached the conversation from outside this process, asked for before each call
    /// to the model. The notes that it returns are part of the next write.
    async fn steering(&self) -> Result<Vec<Note>, JournalError> {
        Ok(Vec::new())
    }
}

/// Why a [`Journal`] could not do its work.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct JournalError(Box<dyn Error + Send + Sync>);

impl JournalError {
    /// Wraps the cause, which may be a plain message.
    pub fn new(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self(cause.into())
    }

    /// The cause.
    pub fn cause(&self) -> &(dyn Error + Send + Sync + 'static) {
        &*self.0
    }
}

use crate::robot::ConversationId;

/// Why a store did not do what it was asked. Its message never holds a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct StoreError {
    kind: StoreErrorKind,
    message: String,
}

impl StoreError {
    /// An error whose `message` names the cause and the cure.
    pub fn new(kind: StoreErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// The refusal that a second writer gets.
    pub fn busy(id: &ConversationId) -> Self {
        let message = format!(
            "conversation \"{id}\" is in use by another run; wait for that to end, or stop it"
        );
        Self::new(StoreErrorKind::Busy, message)
    }

    /// The refusal that a writer gets once its claim is gone.
    pub fn claim_lost(id: &ConversationId) -> Self {
        let message = format!(
            "this run no longer holds conversation \"{id}\" and can write nothing more to it; \
             another run may have taken it over"
        );
        Self::new(StoreErrorKind::ClaimLost, message)
    }

    /// Stored data that does not make a conversation, for the reason in `cause`.
    pub fn damaged(id: &ConversationId, cause: impl std::fmt::Display) -> Self {
        let message = format!(
            "the stored conversation \"{id}\" is damaged ({cause}); \
             restore it from a backup, or delete it"
        );
        Self::new(StoreErrorKind::Damaged, message)
    }

    /// What kind of failure it is.
    pub fn kind(&self) -> StoreErrorKind {
        self.kind
    }
}

/// The kinds of [`StoreError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StoreErrorKind {
    /// Another live writer holds the conversation.
    Busy,
    /// The claim was released, or another writer has taken over.
    ClaimLost,
    /// There is no room left to write.
    Full,
    /// The store could not be reached in time. Trying again later may work.
    Unavailable,
    /// The data is another program's, or in another version of the format.
    Incompatible,
    /// The data cannot be read back.
    Damaged,
    /// The store's own settings are wrong: its path, its address or its credentials.
    Config,
    /// Anything else.
    Other,
}

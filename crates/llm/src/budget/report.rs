use foldback_schema::Place;
use serde::{Deserialize, Serialize};

/// Says that a prompt does not extend the one before, so that a provider's cache misses.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FoldReport {
    /// What brought it about.
    pub cause: FoldCause,
    /// The budget in force, for the whole request.
    pub budget: usize,
    /// The budget that was set, if a provider's overflow error has lowered it to `budget`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lowered_from: Option<usize>,
    /// The size of the new prompt.
    pub tokens: usize,
    /// How many records and messages were newly folded.
    pub folded: usize,
    /// How many records the new prompt shows clipped.
    pub clipped: usize,
}

/// What brought a [`FoldReport`] about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FoldCause {
    /// The prompt outgrew its budget.
    Budget,
    /// A new turn began, and finished turns filled much of the budget.
    NewTurn,
    /// The provider's cache had expired during a pause, so a fold cost nothing.
    Pause,
    /// The model asked to see more.
    Expansion,
    /// The budget, the counter, the language or the recall tools changed.
    Settings,
    /// Earlier records joined or left the prompt: a sub-chain's came into view, a view or `last_n`
    /// took hold, or records were erased, edited, undone or not captured.
    History,
}

/// Says that a model is shown only the start and the end of something that the user gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Clip {
    /// The message with its attachments, or the record of the steering or the pin.
    pub place: Place,
    /// Its whole size.
    pub tokens: usize,
    /// The size of what is shown.
    pub shown: usize,
}

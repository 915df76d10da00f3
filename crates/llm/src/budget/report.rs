use foldback_schema::{NoteKind, Place, RecordBody};
use serde::{Deserialize, Serialize};

use super::fitter::Fitter;
use super::state::State;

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
    /// What came of asking your hook for a summary, unless there is no hook or it gave none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<SummaryStatus>,
}

/// What came of asking a hook for a fold's summary.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SummaryStatus {
    /// The prompt shows all of it.
    Whole,
    /// The budget had no room for all of it.
    Clipped,
    /// The hook failed for this reason, so the digest serves.
    Failed(String),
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

/// Says that a model is shown only the start and the end of the user's words, a pin or a tool's
/// instructions.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Clip {
    /// The message with its attachments, or the record.
    pub place: Place,
    /// The key of the pin or the instructions.
    pub key: Option<String>,
    /// Its whole size.
    pub tokens: usize,
    /// The size of what is shown. It is 0 for a pin that had to be folded.
    pub shown: usize,
}

impl Clip {
    /// Reports that only `shown` tokens of what is at `place` are shown, if that is worth reporting.
    pub(super) fn at(fitter: &Fitter<'_, '_>, place: Place, shown: usize) -> Option<Self> {
        let user = fitter.timeline.user(place.msg_id())?;
        let record = user.intermediate_trace().record(place.record());
        let content = match record.map(|record| record.body()) {
            None => user.content(),
            Some(RecordBody::Result(result)) if result.key().is_some() => result.content(),
            Some(RecordBody::Note(note))
                if note.is_pinned() || note.kind() == NoteKind::Steering =>
            {
                note.content()
            }
            Some(_) => return None,
        };
        let key = record.and_then(|record| record.key()).map(str::to_owned);
        Some(Self { place, key, tokens: fitter.scale.content(content), shown })
    }

    /// Reports what `new` clips, and `old` did not.
    pub(super) fn added(fitter: &Fitter<'_, '_>, old: &State, new: &State) -> Vec<Self> {
        let scale = fitter.scale;
        let messages = (new.message_clips.iter())
            .filter(|(msg_id, _)| old.message_clips.iter().all(|(known, _)| known != msg_id))
            .map(|(msg_id, clip)| (Place::message(*msg_id), scale.content(clip)));
        let records = (new.clips.iter())
            .filter(|(place, _)| old.clips.iter().all(|(known, _)| known != place))
            .map(|(place, clip)| (*place, scale.record(clip)));
        let clipped = messages.chain(records);
        clipped.filter_map(|(place, shown)| Self::at(fitter, place, shown)).collect()
    }
}

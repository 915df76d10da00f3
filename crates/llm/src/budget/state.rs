//! What a budget has decided so far: the contents of a stored [`FoldState`].

use std::borrow::Cow;
use std::sync::Arc;

use foldback_schema::{Content, Expansion, FoldState, MsgId, Note, Place, RecordBody, SpanId};
use serde::{Deserialize, Serialize};

use crate::digest::Excerpt;
use crate::stored::is_default;

/// A prompt is what is `kept`, and then everything from the `cut` on.
///
/// The names of these fields are part of the stored format. One that is removed is ignored on reading.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct State {
    /// A hash of the settings that this state was made under.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) settings: u32,
    /// A hash of the records and messages that this state quotes, and of its `landmark`.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) history: u32,
    /// The same hash without the text of any tool's result.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) outline: u32,
    /// A step or message beside the cut. If it moves or changes, so has the history before it.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) landmark: Option<Place>,
    /// A hash of what has joined or left the prompt anywhere but at its end.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) shape: u32,
    /// The chain that made the cut.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) span_id: Option<SpanId>,
    /// Everything from here on is shown.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) cut: Place,
    /// What stands before the cut, in order.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) kept: Vec<Kept>,
    /// The shorter copies that are shown in place of large records, in order.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) clips: Vec<(Place, RecordBody)>,
    /// The shorter copies that are shown in place of large user messages, in order.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) message_clips: Vec<(MsgId, Arc<Content>)>,
    /// The tokens that the last fold found beside what is always shown.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) room: Option<usize>,
    /// The excerpts that the markers' digest is chosen from, oldest first.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) excerpts: Vec<Arc<Excerpt>>,
    /// The caller's latest summary of what was folded.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) summary: Option<Summary>,
    /// The step that holds the model's latest notes.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) notes: Option<Place>,
    /// The index in `kept` of the marker that shows those notes, unless it is the last marker.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) notes_marker: Option<usize>,
    /// The model is reminded to keep notes once fewer tokens than this are free.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) margin: Option<usize>,
    /// The reminder to keep notes, if the model has had it since the last fold.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) reminder: Option<Reminder>,
    /// The expansions that have been acted on, and the turn that asked for them.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) expansions: (MsgId, Vec<Expansion>),
}

impl State {
    pub(crate) fn of(fold: &FoldState) -> Cow<'_, Self> {
        match fold.contents() {
            Some(state) => Cow::Borrowed(state),
            // This shape matches no prompt, so the next one reports the change.
            None if fold.was_emptied() => Cow::Owned(Self { shape: u32::MAX, ..Self::default() }),
            None => Cow::default(),
        }
    }

    /// `old` with this state as its contents.
    pub(crate) fn stored_in(self, old: &FoldState) -> FoldState {
        if self == Self::default() {
            return old.cleared();
        }
        let reminded_after = self.reminder.as_ref().map(|reminder| reminder.after);
        let places =
            [Some(self.cut), self.landmark, self.notes, reminded_after].into_iter().flatten();
        let msg_ids = places.chain(self.clipped_places()).map(Place::msg_id);
        let reach = msg_ids.fold(self.expansions.0, MsgId::max);
        old.with_contents(self, reach)
    }

    /// The places before the cut that are still shown, oldest first.
    pub(crate) fn kept_places(&self) -> impl DoubleEndedIterator<Item = Place> {
        self.kept.iter().filter_map(|kept| match kept {
            Kept::Shown(place) => Some(*place),
            Kept::Marker(_) => None,
        })
    }

    /// The index in `kept` of the marker that shows the model's notes, if they have been folded.
    pub(crate) fn marker_with_notes(&self) -> Option<usize> {
        self.notes.filter(|&notes| notes < self.cut)?;
        self.notes_marker.or(self.kept.iter().rposition(|kept| matches!(kept, Kept::Marker(_))))
    }

    /// The places of the records and the messages that it clips.
    pub(crate) fn clipped_places(&self) -> impl Iterator<Item = Place> {
        let messages = self.message_clips.iter().map(|(msg_id, _)| Place::message(*msg_id));
        self.clips.iter().map(|(place, _)| *place).chain(messages)
    }
}

/// One piece of a prompt that stands before its [cut](State::cut).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kept {
    /// The message, or the step that starts, at this place.
    Shown(Place),
    /// What stands in for everything between its neighbours.
    Marker(Arc<Content>),
}

/// A caller's text that stands for folded steps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Summary {
    pub(crate) text: Arc<str>,
    /// The most tokens of it that the last marker shows.
    pub(crate) shown: usize,
    /// Whether more has been folded since it was written, which only the digest tells of.
    pub(crate) is_behind: bool,
}

/// The reminder to keep notes, and where it stands in the prompt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Reminder {
    /// The step or message that it follows.
    pub(crate) after: Place,
    /// What it says.
    pub(crate) note: Arc<Note>,
}

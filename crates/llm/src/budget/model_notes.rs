//! The model's own notes, which it keeps by calling `keep_notes`. They are not a [`Note`] record.
//!
//! [`Note`]: foldback_schema::Note

use foldback_schema::{Place, ToolCall, ToolSpec};
use serde_json::{Map, Value};

use super::fitter::Fitter;
use super::state::State;
use crate::proportions::notes_limit;
use crate::timeline::{Timeline, Unit};

pub(super) struct ModelNotes {
    /// The step in which the model kept them.
    pub(super) place: Place,
    pub(super) text: String,
}

impl ModelNotes {
    /// The latest notes among the `shown` units, or those of `state` if they are later.
    pub(super) fn latest(
        timeline: &Timeline<'_>,
        shown: &[Unit<'_>],
        state: &State,
    ) -> Option<Self> {
        // A sub-chain's notes were for its own task.
        let newest = shown.iter().rev().filter(|unit| !unit.nested).find_map(Self::of);
        let stored = state.notes.and_then(|place| Self::of(&timeline.unit_at(place)?));
        newest.into_iter().chain(stored).max_by_key(|notes| notes.place)
    }

    fn of(unit: &Unit<'_>) -> Option<Self> {
        Some(Self { place: unit.place, text: model_notes_in(unit)? })
    }

    /// The notes under their title, clipped if they are over their part of `room`.
    pub(super) fn for_marker(&self, fitter: &Fitter<'_, '_>, room: usize) -> String {
        let text = fitter.clipper().clip_argument(self.place, &self.text, notes_limit(room));
        format!("{}\n{text}", fitter.timeline.wording.notes_title(self.place))
    }
}

/// The notes that `unit` kept, if it is a step in which a call of `keep_notes` worked.
fn model_notes_in(unit: &Unit<'_>) -> Option<String> {
    let calls = unit.reply()?.calls().zip(unit.results());
    let kept = calls.filter(|(call, result)| is_keep_notes(call) && !result.is_error());
    let (call, _) = kept.last()?;
    Some(notes_text(&call.parse_arguments().ok()?)?.to_owned())
}

/// Whether `unit` is a step that calls `keep_notes` and nothing else.
pub(super) fn only_keeps_notes(unit: &Unit<'_>) -> bool {
    unit.reply().is_some_and(|reply| !reply.is_answer() && reply.calls().all(is_keep_notes))
}

fn is_keep_notes(call: &ToolCall) -> bool {
    call.name() == ToolSpec::KEEP_NOTES
}

/// The notes in the arguments of a call of `keep_notes`.
pub(crate) fn notes_text(arguments: &Map<String, Value>) -> Option<&str> {
    arguments.get("text")?.as_str().map(str::trim).filter(|text| !text.is_empty())
}

//! The start of a prompt that a fold leaves as it is, so that it stays in the provider's cache.
//!
//! It holds finished turns: each one's message, the marker for its steps, and its answer.

use foldback_schema::{MsgId, Place};

use super::fitter::Fitter;
use super::model_notes::ModelNotes;
use super::state::{Kept, State};

#[derive(Default)]
pub(super) struct Settled<'s> {
    pub(super) pieces: &'s [Kept],
    /// The place of its last message.
    pub(super) end: Place,
    /// The index of the marker that shows the model's latest notes, if it is among these.
    pub(super) notes_marker: Option<usize>,
}

impl<'s> Settled<'s> {
    /// The start of `old` that a fold would show again if it kept `new`, with these `notes`.
    pub(super) fn of(
        fitter: &Fitter<'_, '_>,
        old: &'s State,
        new: &[Kept],
        notes: Option<&ModelNotes>,
    ) -> Self {
        let is_alike = |(old, new): &(&Kept, &Kept)| {
            old == new || matches!((old, new), (Kept::Marker(_), Kept::Marker(_)))
        };
        let mut shared = old.kept.iter().zip(new).take_while(is_alike).count();
        let notes_marker = old.marker_with_notes();
        if old.notes != notes.map(|notes| notes.place) {
            shared = shared.min(notes_marker.unwrap_or(shared));
        }
        let is_account = |msg_id| {
            let unit = fitter.timeline.unit_at(Place::message(msg_id));
            unit.is_some_and(|unit| fitter.is_account(&unit))
        };
        let is_between_turns = |place: Place| {
            let (msg_id, previous) = (place.msg_id(), MsgId::new(place.msg_id().get() - 1));
            place == Place::message(msg_id) && (is_account(msg_id) || is_account(previous))
        };
        // The last marker says how to get things back and shows any new notes, so it is written anew.
        let last_marker = new.iter().rposition(|piece| matches!(piece, Kept::Marker(_)));
        shared = shared.min(last_marker.unwrap_or_default());
        for (index, piece) in old.kept[..shared].iter().enumerate().rev() {
            if let Kept::Shown(end) = *piece
                && is_between_turns(end)
            {
                let notes_marker = notes_marker.filter(|&marker| marker < index);
                return Self { pieces: &old.kept[..=index], end, notes_marker };
            }
        }
        Self::default()
    }
}

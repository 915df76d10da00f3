//! Writes a state's markers anew, without moving its cut.

use foldback_schema::{MsgId, Place, RecordBody};

use super::fitter::Fitter;
use super::marker::{Handover, markers};
use super::model_notes::ModelNotes;
use super::room::room_of;
use super::state::State;
use crate::digest::{Digest, Said};
use crate::timeline::{Timeline, Unit};

/// `old` with all that it copied from results taken again from the history as it is now. So it keeps
/// its cut and its notes, and no text that has left the history. A summary may hold such text, so it goes.
pub(super) fn requote(fitter: &Fitter<'_, '_>, old: &State) -> State {
    let timeline = &fitter.timeline;
    let quoted = old.excerpts.chunk_by(|one, next| one.place == next.place);
    let quoted: Vec<_> =
        quoted.filter_map(|excerpts| unit_addressed(timeline, excerpts[0].place)).collect();
    let mut digest = Digest::default();
    digest.add(&quoted.iter().collect::<Vec<_>>(), timeline);
    let stored = old.excerpts.iter().map(|excerpt| fitter.scale.text(&excerpt.text) + 1).sum();

    let mut state = old.clone();
    state.excerpts = digest.rank(Said::default(), stored, fitter.scale).excerpts();
    state.summary = None;
    state.clips.retain(|(_, clip)| !matches!(clip, RecordBody::Result(_)));
    let kept: Vec<_> = old.kept_places().filter_map(|place| timeline.unit_at(place)).collect();
    rewrite_markers(fitter, &mut state, &kept.iter().collect::<Vec<_>>());
    state
}

/// Makes `state` show `kept` before its cut. The digest gets what the old markers had left beside
/// their other lines.
pub(super) fn rewrite_markers(fitter: &Fitter<'_, '_>, state: &mut State, kept: &[&Unit<'_>]) {
    let timeline = &fitter.timeline;
    let notes = ModelNotes::latest(timeline, &[], state).filter(|notes| notes.place < state.cut);
    let notes = notes.map(|notes| notes.for_marker(fitter, room_of(fitter, state)));
    let summary = state.summary.as_ref().and_then(|summary| summary.for_marker(fitter));
    let mut handover = Handover { summary, notes, digest: Vec::new() };
    let plain = markers(timeline, kept, state.cut, &handover);
    let for_digest = fitter.weigh_markers(&state.kept).saturating_sub(fitter.weigh_markers(&plain));
    handover.digest = Digest::of(&state.excerpts)
        .rank(Said::default(), for_digest, fitter.scale)
        .lines(for_digest);
    (state.kept, state.notes_marker) = (markers(timeline, kept, state.cut, &handover), None);
}

/// The unit whose [address](Unit::address) is `place`.
fn unit_addressed<'a>(timeline: &Timeline<'a>, place: Place) -> Option<Unit<'a>> {
    let answer = || timeline.unit_at(Place::message(MsgId::new(place.msg_id().get() + 1)));
    timeline.unit_at(place).or_else(answer).filter(|unit| unit.address() == place)
}

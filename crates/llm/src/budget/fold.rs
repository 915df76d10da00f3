//! One large cut.

use foldback_schema::Span;

use super::choice::Candidates;
use super::fitter::{Draft, Fitter};
use super::marker::{Handover, markers};
use super::model_notes::ModelNotes;
use super::moment::Reach;
use super::reminder::margin;
use super::report::FoldCause;
use super::room::{Room, make_room};
use super::settled::Settled;
use super::state::State;
use crate::digest::{Digest, Said};
use crate::error::PromptError;
use crate::proportions::Allowance;
use crate::timeline::{Timeline, Unit};

/// A new state and its prompt.
pub(super) struct Folded<'a> {
    pub(super) state: State,
    pub(super) draft: Draft<'a>,
    /// How many records and messages left the prompt.
    pub(super) folded: usize,
}

pub(super) fn fold<'a>(
    fitter: &Fitter<'a, '_>,
    old: &State,
    cause: FoldCause,
    reach: Reach,
) -> Result<Folded<'a>, PromptError> {
    let timeline = &fitter.timeline;
    let mut candidates = Candidates::new(fitter, old);
    let notes = ModelNotes::latest(timeline, candidates.all(), old);
    // Notes that are in the newest step are shown there, so only older ones need room in a marker.
    let older_notes = notes.as_ref().filter(|notes| notes.place < candidates.least().cut);
    let mut room = make_room(fitter, &mut candidates, older_notes)?;
    let mut allowance = match reach {
        Reach::FinishedTurns(_) => Allowance::between_tasks(room.tokens, room.newest, room.notes),
        Reach::Task => Allowance::in_task(room.tokens, room.newest, room.notes),
    };
    if cause != FoldCause::Budget && reach != Reach::Task {
        // The answer says how those last steps ended.
        allowance.recent = 0;
    }
    let mut choice = candidates.within(fitter, &allowance, reach, &mut room.clips);

    let bare = markers(timeline, &choice.kept, choice.cut, &Handover::default());
    let mut settled = Settled::of(fitter, old, &bare, notes.as_ref());
    let settled_notes = settled.notes_marker.map_or(0, |_| room.notes);
    if fitter.weigh_markers(settled.pieces) > allowance.settled + settled_notes {
        settled = Settled::default();
    }

    let mut digest = Digest::of(&old.excerpts);
    digest.add(&choice.folded, timeline);
    let mut excerpts = digest.take_before(settled.end);
    let ranking = digest.rank(
        said_elsewhere(timeline, notes.as_ref()),
        allowance.stored_digest,
        fitter.scale,
    );
    let folded_notes =
        notes.as_ref().filter(|notes| notes.place < choice.cut && settled.notes_marker.is_none());
    let handover = Handover {
        digest: ranking.lines(allowance.digest),
        notes: folded_notes.map(|notes| notes.for_marker(fitter, room.tokens)),
    };
    excerpts.extend(ranking.excerpts());

    let Room { tokens: room, mut clips, .. } = room;
    let mut state = State::clone(old);
    state.kept = markers(timeline, &choice.kept, choice.cut, &handover);
    state.kept[..settled.pieces.len()].clone_from_slice(settled.pieces);
    state.notes_marker = settled.notes_marker;
    let mut draft = fitter.draft(&state.kept, choice.cut, &mut clips);
    if draft.tokens > fitter.limit.tokens {
        // With next to no room, even the markers' titles do not fit.
        choice = candidates.least();
        state.notes_marker = None;
        state.kept = markers(timeline, &choice.kept, choice.cut, &Handover::default());
        draft = fitter.draft(&state.kept, choice.cut, &mut clips);
    }

    state.span_id = timeline.running.map(Span::span_id);
    (state.room, state.reminder) = (Some(room), None);
    state.notes = notes.map(|notes| notes.place);
    state.excerpts = excerpts;
    state.cut = choice.cut;
    // If an undo or an edit shifts the history before the cut, this unit is no longer at its place.
    state.landmark = choice.recent.first().or(candidates.all().last()).map(|unit| unit.place);
    // Folding `replies` steps has freed about `free` tokens, which gives their average size.
    let free = fitter.limit.tokens - draft.tokens;
    let replies = choice.folded.iter().filter(|unit| unit.reply().is_some()).count();
    state.margin = Some(margin(room, free / replies.max(1), free));
    clips.store(&mut state, &draft);
    let folded = choice.folded.iter().copied().map(Unit::record_count).map(|count| count.max(1));
    Ok(Folded { state, draft, folded: folded.sum() })
}

/// The words of the user's message and of the model's notes, which the digest need not repeat.
fn said_elsewhere(timeline: &Timeline<'_>, notes: Option<&ModelNotes>) -> Said {
    let mut said = Said::default();
    if let Some(input) = timeline.user(timeline.input_id) {
        said.add(&input.content().text());
    }
    if let Some(notes) = notes {
        said.add(&notes.text);
    }
    said
}

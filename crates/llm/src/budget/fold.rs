//! One large cut.

use foldback_schema::{Place, Span};

use super::choice::Candidates;
use super::fitter::{Draft, Fitter};
use super::marker::{Handover, markers};
use super::model_notes::ModelNotes;
use super::moment::Reach;
use super::reminder::margin;
use super::report::{Clip, FoldCause, SummaryStatus};
use super::room::{Room, make_room};
use super::settled::Settled;
use super::state::{State, Summary};
use super::summary::{Folding, Summarizing};
use crate::digest::{Digest, Said};
use crate::error::PromptError;
use crate::proportions::Allowance;
use crate::timeline::{Timeline, Unit};

/// A new state and its prompt.
pub(super) struct Folded<'a> {
    pub(super) state: State,
    pub(super) draft: Draft<'a>,
    pub(super) loss: Loss,
}

/// What a fold took from the prompt.
#[derive(Default)]
pub(super) struct Loss {
    /// How many records and messages.
    pub(super) records: usize,
    /// The pins among them, for which not even a clip had room.
    pub(super) pins: Vec<Clip>,
    /// What to write a summary of, if one is wanted.
    pub(super) folding: Option<Folding>,
    /// How much is shown of the summary, if one was given.
    pub(super) summary: Option<SummaryStatus>,
}

pub(super) fn fold<'a>(
    fitter: &Fitter<'a, '_>,
    old: &State,
    cause: FoldCause,
    reach: Reach,
    summarizing: Summarizing<'_>,
) -> Result<Folded<'a>, PromptError> {
    let timeline = &fitter.timeline;
    let mut candidates = Candidates::new(fitter, old);
    let notes = ModelNotes::latest(timeline, candidates.all(), old);
    // Notes that are in the newest step are shown there, so only older ones need room in a marker.
    let older_notes = notes.as_ref().filter(|notes| notes.place < candidates.least().cut);
    let pinned: Vec<_> = candidates.essentials().map(|unit| unit.place).collect();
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

    let summary = Summary::after_fold(fitter, old, summarizing, &allowance);
    let bare = markers(timeline, &choice.kept, choice.cut, &Handover::default());
    let mut settled = Settled::of(fitter, old, &bare, notes.as_ref());
    let settled_notes = settled.notes_marker.map_or(0, |_| room.notes);
    // A summary stands for the earlier turns too, so their markers must not keep an older one.
    if summary.is_some() || fitter.weigh_markers(settled.pieces) > allowance.settled + settled_notes
    {
        settled = Settled::default();
    }

    let mut digest = Digest::of(&old.excerpts);
    digest.add(&choice.folded, timeline);
    let mut excerpts = digest.take_before(settled.end);
    let ranking = digest.rank(
        said_elsewhere(timeline, notes.as_ref(), summary.as_ref()),
        allowance.stored_digest,
        fitter.scale,
    );
    let folded_notes =
        notes.as_ref().filter(|notes| notes.place < choice.cut && settled.notes_marker.is_none());
    let for_digest =
        summary.as_ref().map_or(allowance.digest, |summary| allowance.summary - summary.shown);
    let mut handover = Handover {
        digest: ranking.lines(for_digest),
        summary: summary.as_ref().and_then(|summary| summary.for_marker(fitter)),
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
        (state.notes_marker, handover) = (None, Handover::default());
        state.kept = markers(timeline, &choice.kept, choice.cut, &handover);
        draft = fitter.draft(&state.kept, choice.cut, &mut clips);
    }

    state.span_id = timeline.running.map(Span::span_id);
    (state.room, state.reminder) = (Some(room), None);
    state.notes = notes.map(|notes| notes.place);
    (state.excerpts, state.summary) = (excerpts, summary);
    state.cut = choice.cut;
    // If an undo or an edit shifts the history before the cut, this unit is no longer at its place.
    state.landmark = choice.recent.first().or(candidates.all().last()).map(|unit| unit.place);
    // Folding `replies` steps has freed about `free` tokens, which gives their average size.
    let free = fitter.limit.tokens - draft.tokens;
    let replies = choice.folded.iter().filter(|unit| unit.reply().is_some()).count();
    state.margin = Some(margin(room, free / replies.max(1), free));
    clips.store(&mut state, &draft);

    let mut loss = Loss::of(fitter, &choice.folded, &pinned);
    match (summarizing, handover.summary) {
        (Summarizing::Off, _) => {}
        (Summarizing::Wanted, _) => {
            loss.folding = Folding::of(fitter, old, &choice.folded, &allowance);
        }
        (Summarizing::Given(text), Some(shown)) if shown.ends_with(text) => {
            loss.summary = Some(SummaryStatus::Whole);
        }
        (Summarizing::Given(_), _) => loss.summary = Some(SummaryStatus::Clipped),
    }
    Ok(Folded { state, draft, loss })
}

impl Loss {
    /// `pinned` has the places of the units that were essential before the fold made room, in order.
    fn of(fitter: &Fitter<'_, '_>, folded: &[&Unit<'_>], pinned: &[Place]) -> Self {
        let records = folded.iter().map(|unit| unit.record_count().max(1)).sum();
        let unpinned = folded.iter().filter(|unit| pinned.binary_search(&unit.place).is_ok());
        let places = unpinned.flat_map(|unit| unit.records()).map(|(place, _)| place);
        let pins = places.filter_map(|place| Clip::at(fitter, place, 0)).collect();
        Self { records, pins, ..Self::default() }
    }
}

/// The words of the user's message, the model's notes and the summary, which the digest need not repeat.
fn said_elsewhere(
    timeline: &Timeline<'_>,
    notes: Option<&ModelNotes>,
    summary: Option<&Summary>,
) -> Said {
    let mut said = Said::default();
    if let Some(input) = timeline.user(timeline.input_id) {
        said.add(&input.content().text());
    }
    if let Some(notes) = notes {
        said.add(&notes.text);
    }
    if let Some(summary) = summary.filter(|summary| summary.is_behind) {
        said.add(&summary.text);
    }
    said
}

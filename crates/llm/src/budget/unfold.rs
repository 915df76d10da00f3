//! `expand_context` under a budget: moves a fold's boundary, as far as the room allows.

use foldback_schema::{Expansion, MsgId, Place};

use super::fitter::{Clips, Draft, Fitter};
use super::marker::{Handover, markers};
use super::model_notes::ModelNotes;
use super::reminder::threshold;
use super::room::room_of;
use super::state::State;
use crate::digest::{Digest, Said};
use crate::timeline::Unit;

/// Room for the markers that an expansion rewords or adds.
const MARKERS: usize = 48;

/// The expansions that the model has asked for during this turn, less those that were acted on. A
/// trace that has a view is left out, since its view is widened instead.
pub(super) fn pending(fitter: &Fitter<'_, '_>, state: &State) -> Vec<Expansion> {
    let (turn, granted) = &state.expansions;
    let granted = if *turn == fitter.timeline.input_id { &granted[..] } else { &[] };
    let remainder = |asked: &Expansion| {
        let mut rest = *asked;
        if let Some(granted) = granted.iter().find(|granted| granted.msg_id == asked.msg_id) {
            rest.head = rest.head.saturating_sub(granted.head);
            rest.tail = rest.tail.saturating_sub(granted.tail);
        }
        let has_view = fitter.timeline.has_view(fitter.timeline.user(asked.msg_id)?);
        (!has_view && (rest.head > 0 || rest.tail > 0)).then_some(rest)
    };
    fitter.timeline.expansions().iter().filter_map(remainder).collect()
}

/// The state and the prompt with the `asked` steps back, or `None` if there is room for none of
/// them. They stay until the next fold.
pub(super) fn unfold<'a>(
    fitter: &Fitter<'a, '_>,
    state: &State,
    draft: &Draft<'_>,
    asked: &[Expansion],
) -> Option<(State, Draft<'a>)> {
    if state.reminder.is_some() {
        return None;
    }
    let ceiling = threshold(fitter, state);
    let mut clips = Clips::of(fitter, state);
    let mut kept: Vec<_> =
        state.kept_places().filter_map(|place| fitter.timeline.unit_at(place)).collect();
    let kept_before = kept.len();
    let mut free = ceiling.saturating_sub(draft.tokens + MARKERS);
    let mut put_back = |steps: &mut dyn Iterator<Item = Unit<'a>>, mut records: usize| {
        for step in steps {
            if kept.iter().any(|unit| unit.place == step.place) {
                continue;
            }
            if records == 0 {
                break;
            }
            let Some(rest) = free.checked_sub(fitter.weigh(&step, &mut clips)) else { break };
            (free, records) = (rest, records.saturating_sub(step.record_count()));
            kept.push(step);
        }
    };
    for &Expansion { msg_id, head, tail, .. } in asked {
        put_back(&mut folded_steps(fitter, state, msg_id), head);
        put_back(&mut folded_steps(fitter, state, msg_id).rev(), tail);
    }
    if kept.len() == kept_before {
        return None;
    }
    kept.sort_by_key(|unit| unit.place);
    let kept: Vec<_> = kept.iter().collect();

    // The digest gets what the old markers had left beside their other lines.
    let notes =
        ModelNotes::latest(&fitter.timeline, &[], state).filter(|notes| notes.place < state.cut);
    let notes = notes.map(|notes| notes.for_marker(fitter, room_of(fitter, state)));
    let mut handover = Handover { notes, digest: Vec::new() };
    let plain = markers(&fitter.timeline, &kept, state.cut, &handover);
    let for_digest = fitter.weigh_markers(&state.kept).saturating_sub(fitter.weigh_markers(&plain));
    handover.digest = Digest::of(&state.excerpts)
        .rank(Said::default(), for_digest, fitter.scale)
        .lines(for_digest);

    let mut state = state.clone();
    state.kept = markers(&fitter.timeline, &kept, state.cut, &handover);
    let draft = fitter.draft(&state.kept, state.cut, &mut clips);
    clips.store(&mut state, &draft);
    (draft.tokens <= ceiling).then_some((state, draft))
}

/// The steps of one trace that lie before the cut, oldest first.
fn folded_steps<'a>(
    fitter: &Fitter<'a, '_>,
    state: &State,
    msg_id: MsgId,
) -> impl DoubleEndedIterator<Item = Unit<'a>> + use<'a> {
    let cut = state.cut;
    fitter.timeline.trace(msg_id).into_iter().flat_map(move |seen| {
        let log = seen.trace().log();
        seen.steps(&log[..log.partition_point(|record| Place::new(msg_id, record.number()) < cut)])
    })
}

//! `expand_context` under a budget: moves a fold's boundary, as far as the room allows.

use foldback_schema::{Expansion, MsgId, Place};

use super::fitter::{Clips, Draft, Fitter};
use super::reminder::threshold;
use super::requote::rewrite_markers;
use super::state::State;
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

    let mut state = state.clone();
    rewrite_markers(fitter, &mut state, &kept);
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

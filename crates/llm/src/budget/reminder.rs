//! Decides whether to send a prompt as it is, to remind the model to keep notes, or to fold.
//!
//! The reminder comes once between two folds, when the prompt is nearly full and the model still sees
//! its steps. Whatever the model does then, the prompt grows until it is full. The reminder is part of
//! the fold state and is no record, so the fold takes it away. There is none if the fold will take only
//! finished turns, whose answers are their account.
//!
//! The *margin* is how many tokens are still free when it comes.

use std::sync::Arc;

use foldback_schema::{Note, NoteKind, Place};

use super::fitter::{Clips, Draft, Fitter};
use super::moment::{Reach, Turns};
use super::room::{Squeeze, room_of, squeeze};
use super::state::{Reminder, State};
use crate::prompt::PromptItem;
use crate::proportions::{
    FIRST_MARGIN, LEAST_MARGIN, MARGIN_IN_STEPS, MOST_MARGIN, NOTES_ASKED, RECORD,
};
use crate::timeline::{Body, Unit};

/// With less than this beside the preamble, the reminder and the notes would crowd out the work.
const LEAST_FOR_REMINDER: usize = 1_500;
/// Any margin holds the reminder, a short reply and a clip of its result.
const SMALLEST_MARGIN: usize = 400;
/// A clip with fewer tokens than this tells a model too little to act on.
const SMALLEST_CLIP: usize = 120;

pub(super) enum Next {
    Send,
    /// Send the draft, which now ends with this reminder.
    Remind(Reminder),
    Fold,
}

/// What to do with `draft`. Unless that is to fold, it gains the reminder that is in force or is due.
pub(super) fn remind_or_fold(
    fitter: &Fitter<'_, '_>,
    state: &State,
    draft: &mut Draft<'_>,
    clips: &mut Clips,
) -> Next {
    if let Some(reminder) = &state.reminder {
        // It may have followed messages that the client never stored, whose places a step has now.
        let holds_place = |unit: &Unit<'_>| (unit.place..=unit.end()).contains(&reminder.after);
        let Some(index) = draft.units.iter().rposition(holds_place) else {
            return Next::Fold;
        };
        insert(fitter, reminder, index + 1, draft);
    } else if draft.tokens > threshold(fitter, state)
        && is_worth_asking(fitter, draft)
        && Turns::of(fitter, state, draft).reach(fitter.free_beside(draft), clips) == Reach::Task
        && let Some(reminder) = add_reminder(fitter, state, draft, clips)
    {
        return Next::Remind(reminder);
    }
    if draft.tokens > fitter.limit.tokens { Next::Fold } else { Next::Send }
}

/// The size past which a prompt ends with the reminder. With no notes, it is the whole budget.
pub(super) fn threshold(fitter: &Fitter<'_, '_>, state: &State) -> usize {
    if !fitter.timeline.wording.offers_notes() || fitter.available() < LEAST_FOR_REMINDER {
        return fitter.limit.tokens;
    }
    let margin = state.margin.unwrap_or(FIRST_MARGIN.of(fitter.available()).max(SMALLEST_MARGIN));
    fitter.limit.tokens.saturating_sub(margin)
}

/// The margin for the reminder after a fold, which has left `free` tokens of `room`.
///
/// It is a few steps wide. With a wider one the notes miss more of the last steps, and with a
/// narrower one the step that crosses it is often clipped.
pub(super) fn margin(room: usize, usual_step: usize, free: usize) -> usize {
    usual_step
        .saturating_mul(MARGIN_IN_STEPS)
        .clamp(LEAST_MARGIN.of(room), MOST_MARGIN.of(room))
        .max(SMALLEST_MARGIN)
        .min(free)
}

/// There must be an earlier reply to keep notes on. A model that has been warned to finish needs
/// its last replies for that. And nothing may follow a reply that the provider has paused.
fn is_worth_asking(fitter: &Fitter<'_, '_>, draft: &Draft<'_>) -> bool {
    let is_warning = |unit: &Unit<'_>| {
        fitter.timeline.is_own(unit)
            && unit.note().is_some_and(|note| note.kind() == NoteKind::Warning)
    };
    fitter.may_remind
        && fitter.timeline.wording.offers_notes()
        && fitter.available() >= LEAST_FOR_REMINDER
        && draft.units.iter().filter_map(Unit::reply).count() > 1
        && !draft.units.iter().any(is_warning)
        && !draft
            .units
            .last()
            .and_then(Unit::reply)
            .is_some_and(|reply| reply.is_answer() && !reply.is_final())
}

/// Ends `draft` with a reminder. Returns `None`, and changes nothing, if it cannot be made to fit.
fn add_reminder(
    fitter: &Fitter<'_, '_>,
    state: &State,
    draft: &mut Draft<'_>,
    clips: &mut Clips,
) -> Option<Reminder> {
    let text = fitter.timeline.wording.reminder(NOTES_ASKED.of(room_of(fitter, state)));
    let reminder = Reminder {
        after: draft.units.last()?.place,
        note: Arc::new(Note::new(NoteKind::Warning, text)),
    };
    let size = fitter.scale.content(reminder.note.content());
    let excess = (draft.tokens + size).saturating_sub(fitter.limit.tokens);
    if excess > 0 && !shorten_newest_step(fitter, state, draft, clips, excess) {
        return None;
    }
    insert(fitter, &reminder, draft.units.len(), draft);
    Some(reminder)
}

fn insert(fitter: &Fitter<'_, '_>, reminder: &Reminder, index: usize, draft: &mut Draft<'_>) {
    let item = PromptItem::Note(Arc::clone(&reminder.note));
    draft.tokens += fitter.scale.item(&item);
    draft.units.insert(index, Unit::new(Place::default(), Body::Label(item)));
}

/// If the newest step is clipped anyway, or is the second large one in a row, clips it by `excess` more tokens, so
/// that it does not skip the reminder. The prompt is then full, and the fold that follows shows that step at its usual size again.
fn shorten_newest_step(
    fitter: &Fitter<'_, '_>,
    state: &State,
    draft: &mut Draft<'_>,
    clips: &mut Clips,
    excess: usize,
) -> bool {
    let Some(newest) = draft.units.iter().rposition(|unit| unit.reply().is_some()) else {
        return false;
    };
    let step = &draft.units[newest];
    let is_newly_clipped = |(place, _): (Place, _)| {
        clips.records.contains_key(&place) && state.clipped_places().all(|known| known != place)
    };
    let is_newly_clipped = step.records().any(is_newly_clipped);
    let size = fitter.weigh(step, clips);
    // One large result is shown whole. A run of them would fold each time with no notes, and get nowhere.
    let large = RECORD.of(room_of(fitter, state));
    let earlier = draft.units[..newest].iter().rfind(|unit| unit.reply().is_some());
    let overflows = draft.tokens > fitter.limit.tokens
        && size > large
        && earlier.is_some_and(|earlier| fitter.weigh(earlier, clips) > large);
    // A step that has been sent stays as it was, or the cache would miss.
    if !is_newly_clipped && !overflows {
        return false;
    }
    let Some(target) = size.checked_sub(excess) else { return false };
    let mut tighter = clips.clone();
    let limits = Squeeze { target, smallest_clip: SMALLEST_CLIP, drops_reasoning: false };
    let squeezed = squeeze(fitter, &[step], limits, &mut tighter);
    if squeezed > target {
        return false;
    }
    draft.tokens -= size - squeezed;
    *clips = tighter;
    true
}

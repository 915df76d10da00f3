//! Fits in what a fold must show: the essentials and the newest step.
//!
//! Nothing that is stored may block a conversation. So these are clipped if they are too large, and as
//! a last resort folded, and the model gets them back with the recall tools.

use std::sync::Arc;

use foldback_schema::Place;

use super::choice::Candidates;
use super::clip::{Share, level};
use super::fitter::{Clips, Fitter};
use super::marker::{Handover, markers};
use super::model_notes::ModelNotes;
use super::state::State;
use crate::count::Preamble;
use crate::error::PromptError;
use crate::proportions::{
    BESIDE_INSTRUCTIONS, CLIPPED_ESSENTIALS, LARGE_ESSENTIALS, LEAST_FOR_CLIPPING, REASONING,
    SQUEEZED_STEP,
};
use crate::timeline::{Body, Unit};

/// A task or an answer's schema that is clipped below this can no longer be followed. Pins of earlier
/// turns are folded before that happens.
const SMALLEST_USEFUL_CLIP: usize = 128;

/// What is left once the essentials are in.
pub(super) struct Room {
    pub(super) tokens: usize,
    /// How much of it the newest step takes.
    pub(super) newest: usize,
    /// How much of it is set aside for the model's notes.
    pub(super) notes: usize,
    pub(super) clips: Clips,
}

/// The room that the last fold found. Before any fold, it is all that the preamble leaves.
pub(crate) fn room_of(fitter: &Fitter<'_, '_>, state: &State) -> usize {
    state.room.unwrap_or(fitter.available())
}

pub(super) fn make_room(
    fitter: &Fitter<'_, '_>,
    candidates: &mut Candidates<'_>,
    notes: Option<&ModelNotes>,
) -> Result<Room, PromptError> {
    let available = fitter.available();
    let may_give_way = available >= LEAST_FOR_CLIPPING;
    let most = LARGE_ESSENTIALS.of(available);
    loop {
        let least = candidates.least();
        let bare = markers(&fitter.timeline, &least.kept, least.cut, &Handover::default());
        let markers = fitter.weigh_markers(&bare);
        let mut clips = Clips::new(BESIDE_INSTRUCTIONS.of(available));
        let mut essentials = markers + fitter.weigh_all(candidates.essentials(), &mut clips);
        if essentials > most && may_give_way {
            let target = CLIPPED_ESSENTIALS.of(available).saturating_sub(markers);
            let each = clip_essentials(fitter, candidates, target, &mut clips);
            let this_turn = Place::message(fitter.timeline.input_id);
            if each < SMALLEST_USEFUL_CLIP && candidates.unpin_older_half(Some(this_turn)) {
                continue;
            }
            essentials = markers + fitter.weigh_all(candidates.essentials(), &mut clips);
            if essentials > most && candidates.unpin_older_half(None) {
                continue;
            }
        }

        let room = available.saturating_sub(essentials);
        clips.share = Share::usual(room);
        let step: Vec<_> = candidates.newest().collect();
        let drops_reasoning = reasoning_in(fitter, &step) > REASONING.of(room);
        let notes = notes.map_or(0, |notes| fitter.scale.text(&notes.for_marker(fitter, room)));
        let limits =
            Squeeze { target: room.saturating_sub(notes), smallest_clip: 0, drops_reasoning };
        let newest = squeeze(fitter, &step, limits, &mut clips);
        if fitter.preamble.total() + essentials + newest <= fitter.limit.tokens {
            return Ok(Room { tokens: room, newest, notes, clips });
        }
        if !(may_give_way && candidates.give_up_newest()) {
            let (Preamble { tools, system }, budget) = (fitter.preamble, fitter.limit.tokens);
            let (messages, step) = (essentials, newest);
            let needed = tools + system + messages + step;
            return Err(PromptError::OverBudget { needed, budget, tools, system, messages, step });
        }
    }
}

/// Clips the largest of the essentials to one size, so that together they take about `target`. Returns
/// that size.
fn clip_essentials(
    fitter: &Fitter<'_, '_>,
    candidates: &Candidates<'_>,
    target: usize,
    clips: &mut Clips,
) -> usize {
    let mut sizes = Vec::new();
    for unit in candidates.essentials() {
        if unit.holds_instructions() {
            let records = unit.records();
            sizes.extend(records.map(|(place, body)| fitter.weigh_record(place, &body, clips)));
        } else {
            sizes.push(fitter.weigh(unit, clips));
        }
    }
    let share = Share::strict(level(sizes, target));
    for unit in candidates.essentials() {
        if let Body::User(user) = unit.body {
            let clip = fitter.clipper().clip_message(unit.place, user.content(), share);
            clips.messages.extend(clip.map(|clip| (unit.place.msg_id(), Arc::new(clip))));
        }
        for (place, body) in unit.records() {
            let is_small = |clip: &_| fitter.scale.record(clip) <= share.tokens;
            if !clips.records.get(&place).is_some_and(is_small) {
                let clip = fitter.clipper().clip(place, &body, share);
                clips.records.extend(clip.map(|clip| (place, clip)));
            }
        }
    }
    share.tokens
}

fn reasoning_in(fitter: &Fitter<'_, '_>, units: &[&Unit<'_>]) -> usize {
    let replies = units.iter().filter_map(|unit| unit.reply());
    let sent = replies.filter(|reply| fitter.timeline.sends_reasoning_of(reply));
    sent.map(|reply| fitter.scale.reply(reply) - fitter.scale.without_reasoning(reply)).sum()
}

pub(super) struct Squeeze {
    /// The most tokens that the units may take together.
    pub(super) target: usize,
    /// No record is clipped to fewer tokens than this, even if the target is then missed.
    pub(super) smallest_clip: usize,
    pub(super) drops_reasoning: bool,
}

/// Clips the largest records of `units` to one size until all fit, and returns what they then take.
pub(super) fn squeeze(
    fitter: &Fitter<'_, '_>,
    units: &[&Unit<'_>],
    limits: Squeeze,
    clips: &mut Clips,
) -> usize {
    let Squeeze { target, smallest_clip, drops_reasoning } = limits;
    let mut size = fitter.weigh_all(units.iter().copied(), clips);
    if size <= target {
        return size;
    }
    let usual = clips.share;
    let records: Vec<_> = units.iter().flat_map(|unit| unit.records()).collect();
    let reasoning = if drops_reasoning { 0 } else { reasoning_in(fitter, units) };
    let sizes = records.iter().map(|(place, body)| fitter.weigh_record(*place, body, clips));
    let mut per_record = level(sizes.collect(), SQUEEZED_STEP.of(target).saturating_sub(reasoning));
    loop {
        per_record = per_record.max(smallest_clip);
        clips.share = Share { drops_reasoning, ..Share::strict(per_record) };
        for (place, _) in &records {
            clips.records.remove(place);
        }
        size = fitter.weigh_all(units.iter().copied(), clips);
        if size <= target || per_record == smallest_clip {
            clips.share = usual;
            return size;
        }
        per_record /= 2;
    }
}

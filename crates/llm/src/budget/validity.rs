//! Whether a stored state still fits the settings and the history.
//!
//! A state holds copies of text, in its markers, its clips and its summary. If the caller has undone or edited what
//! they quote, or passes the state of another conversation, those copies must not be sent.

use std::collections::HashSet;

use foldback_schema::{Message, Place, Record, Step};

use super::fitter::Fitter;
use super::report::FoldCause;
use super::state::{Reminder, State};
use crate::fingerprint::Fingerprint;
use crate::timeline::{Body, Timeline, Unit};

/// Increase this when the markers' format changes, so that stored ones are written anew.
const MARKER_VERSION: u64 = 2;

pub(super) enum Validity {
    Holds,
    /// Only the text of some results is no longer as it was, as when a client blanks its old ones.
    ResultsChanged,
    Stale(FoldCause),
}

pub(super) fn check(fitter: &Fitter<'_, '_>, state: &State) -> Validity {
    let timeline = &fitter.timeline;
    if is_blank(state) {
        return Validity::Holds;
    }
    if state.settings != hash_settings(fitter)
        || state.reminder.is_some() && !timeline.wording.offers_notes()
    {
        return Validity::Stale(FoldCause::Settings);
    }
    let is_rewound = |reminder: &Reminder| {
        timeline.newest_first().next().is_none_or(|unit| unit.end() < reminder.after)
    };
    if quotes_hidden_steps(timeline, state)
        || !suits_running_chain(timeline, state)
        || state.reminder.as_ref().is_some_and(is_rewound)
    {
        Validity::Stale(FoldCause::History)
    } else if state.history == hash_quoted(timeline, state, Fingerprint::record) {
        Validity::Holds
    } else if state.outline == hash_quoted(timeline, state, outline_of) {
        Validity::ResultsChanged
    } else {
        Validity::Stale(FoldCause::History)
    }
}

/// Records in `state` what it was made for.
pub(super) fn stamp(fitter: &Fitter<'_, '_>, mut state: State) -> State {
    state.settings = if is_blank(&state) { 0 } else { hash_settings(fitter) };
    state.history = hash_quoted(&fitter.timeline, &state, Fingerprint::record);
    state.outline = hash_quoted(&fitter.timeline, &state, outline_of);
    state
}

fn is_blank(state: &State) -> bool {
    state.cut == Place::default()
        && state.clips.is_empty()
        && state.message_clips.is_empty()
        && state.reminder.is_none()
}

/// A hash of every setting that markers and clips depend on.
fn hash_settings(fitter: &Fitter<'_, '_>) -> u32 {
    let hash = Fingerprint::new().number(MARKER_VERSION).bytes(&fitter.timeline.wording.key());
    hash.number(fitter.scale.id().into()).number(fitter.limit.nominal as u64).finish()
}

/// Adds a record to a hash.
type AddRecord = fn(Fingerprint, &Record) -> Fingerprint;

/// Adds `record` to `hash`, but of a result only which call it answers.
fn outline_of(hash: Fingerprint, record: &Record) -> Fingerprint {
    match record.as_result() {
        Some(result) => hash.bytes(result.call_id().as_str().as_bytes()),
        None => hash.record(record),
    }
}

/// A hash of everything that `state` has copied text from, as the history has it now.
fn hash_quoted(timeline: &Timeline<'_>, state: &State, add: AddRecord) -> u32 {
    let steps = state.excerpts.chunk_by(|one, next| one.place == next.place);
    let places = (steps.map(|excerpts| excerpts[0].place))
        .chain(state.clipped_places())
        .chain(state.notes)
        .chain(state.landmark)
        .chain(summarized(timeline, state));
    places
        .fold(Fingerprint::new(), |hash, place| hash_at(timeline, place, hash.place(place), add))
        .finish()
}

/// The places of all that the summary of `state` may tell of. Nobody knows which of them it quotes, so
/// this walks the whole history, though it reads no text that has been hashed before.
///
/// A sub-chain's steps are left out, since they come into view before the cut without any edit. So are
/// the user's messages that are still shown, since a tool may edit the latest.
fn summarized(timeline: &Timeline<'_>, state: &State) -> Vec<Place> {
    if state.summary.is_none() {
        return Vec::new();
    }
    let shown: HashSet<_> = state.kept_places().collect();
    let may_be_quoted = |unit: &Unit<'_>| match unit.body {
        Body::User(_) => !shown.contains(&unit.place),
        Body::Answer(..) | Body::Step(_) => !unit.nested,
        Body::Label(_) | Body::HiddenRecords(_) => false,
    };
    let folded = timeline.newest_first().filter(|unit| unit.place < state.cut);
    folded.filter(may_be_quoted).map(|unit| unit.place).collect()
}

/// Adds the message at `place` to `hash`, or the record there and the results that follow it.
fn hash_at(
    timeline: &Timeline<'_>,
    place: Place,
    hash: Fingerprint,
    add: AddRecord,
) -> Fingerprint {
    let is_message = place == Place::message(place.msg_id());
    match timeline.user(place.msg_id()) {
        Some(user) if is_message => hash.content(user.content()),
        Some(user) => {
            let step = Step::split(user.intermediate_trace().log_from(place.record())).next();
            let records = step.map_or(&[][..], Step::records);
            records.iter().fold(hash, add)
        }
        None => match timeline.stored(place.msg_id()).and_then(Message::as_answer) {
            Some(answer) => hash.reply(answer.message()),
            None => hash,
        },
    }
}

/// Whether `state` shows or quotes a step that a view, `last_n` or `inject_trace` has since hidden.
fn quotes_hidden_steps(timeline: &Timeline<'_>, state: &State) -> bool {
    let excerpts = state.excerpts.iter().map(|excerpt| excerpt.place);
    timeline.hides_any(excerpts.chain(state.kept_places()).chain(state.notes))
}

/// Chains share a state. Another chain's does not suit the running chain if it quotes steps that are
/// hidden from it, or if its cut would hide the running chain's own steps.
fn suits_running_chain(timeline: &Timeline<'_>, state: &State) -> bool {
    let (Some(running), Some(input)) = (timeline.running, timeline.user(timeline.input_id)) else {
        return true;
    };
    if state.span_id == Some(running.span_id()) {
        return true;
    }
    let trace = input.intermediate_trace();
    let maker = state.span_id.and_then(|span_id| trace.span(span_id));
    let quotes_unseen = state.cut > Place::message(timeline.input_id)
        && maker.is_some_and(|maker| !running.sees(maker));
    let first_own = trace.records_of(running.span_id()).next();
    let cuts_own =
        first_own.is_some_and(|first| state.cut > Place::new(timeline.input_id, first.number()));
    !quotes_unseen && !cuts_own
}

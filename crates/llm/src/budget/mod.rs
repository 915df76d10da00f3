//! The budget: let a prompt grow, and fold it in one large cut at a good moment, or when it is full.
//!
//! A provider charges little for the part of a prompt that repeats the start of the one before. So
//! between folds a prompt only grows at its end, and a fold frees most of the budget, so that the next
//! one is far off.
//!
//! # Terms
//!
//! - Each user message has a *trace*: the numbered *records* of all that it caused. A record is a reply
//!   of the model, a tool's result, or a [`Note`](foldback_schema::Note) that the run added.
//! - A *place* is a message's id and a record's number. Record 0 is the message itself.
//! - A *chain* is one loop of a model and its tools. Several can write to one trace, each under its own
//!   *span*. A prompt is built for the *running* chain.
//! - A *unit* is what is shown or folded as one: a user's message, an answer, or a *step* (a reply with
//!   its results, or a note). The [timeline](crate::timeline) yields the units that the running chain may see.
//! - A [`State`] has a *cut*. A prompt is a few units that were *kept* from before the cut, with a
//!   *marker* in each gap between them, and then every unit from the cut on.
//! - The *preamble* is the tool definitions and the system prompt.
//! - The *essentials* are the units that are always shown: the first and latest user messages,
//!   whatever is pinned, and the steps that hold a tool's standing instructions.
//! - The *room* is the budget less the preamble and the essentials.
//! - A turn that used tools and ended with an answer is *finished*, and that answer is its *account*.
//!   The *running task* is all that follows the latest account.
//! - A record larger than its *share* of the room is shown as a *clip*: its start and its end.
//!
//! # Building a prompt ([`fit`])
//!
//! 1. Drop the stored state if it was made for other settings or another history ([`validity`]). If only
//!    the text of some results has changed, quote them again ([`requote`]).
//! 2. Draft the prompt that the state describes ([`fitter`]).
//! 3. Fold if it is too large, or if this is a good [`moment`] and it is well filled.
//! 4. The first time that the running task nearly fills it, end it with a [`reminder`] to keep notes.
//! 5. Put back any steps that the model asked for with `expand_context` ([`unfold`]).
//!
//! # Choosing a fold ([`fold`])
//!
//! 1. List the units that are now shown, and find the essentials and the newest step among them
//!    ([`choice`]).
//! 2. Fit those in, clipping them if need be ([`room`]).
//! 3. Share out a small part of what is left ([`proportions`](crate::proportions)) among recent steps,
//!    [`instructions`], accounts and the [`working_set`]. The cut goes before the oldest recent step.
//! 4. Add all the rest to the [digest](crate::digest), and write the markers, which show the digest
//!    and the model's latest notes ([`marker`]). Those of earlier turns stay as they are ([`settled`]).
//!    A caller's [`summary`] takes the digest's place.

// Each of these uses only the ones above it.
mod state;

mod clip;

mod fitter;

mod instructions;
mod marker;
mod model_notes;
mod report;
mod summary;

mod moment;
mod validity;
mod working_set;

mod choice;
mod settled;

mod room;

mod reminder;

mod fold;
mod headroom;
mod requote;
mod unfold;

use std::borrow::Cow;

use fitter::Clips;
pub(crate) use fitter::Fitter;
use fold::Loss;
pub use headroom::Headroom;
pub(crate) use model_notes::notes_text;
use moment::Turns;
use reminder::Next;
pub use report::{Clip, FoldCause, FoldReport, SummaryStatus};
pub(crate) use room::room_of;
pub(crate) use state::State;
pub use summary::Folding;
pub(crate) use summary::Summarizing;
use validity::Validity;

use crate::error::PromptError;
use crate::timeline::Unit;

/// A prompt within its budget.
pub(crate) struct Fitted<'a> {
    /// Oldest first.
    pub(crate) units: Vec<Unit<'a>>,
    pub(crate) tokens: usize,
    /// What is left of the budget.
    pub(crate) free: usize,
    pub(crate) headroom: Headroom,
    /// The new state, if it differs from the stored one.
    pub(crate) state: Option<State>,
    pub(crate) report: Option<FoldReport>,
    pub(crate) clipped: Vec<Clip>,
    /// What it newly folds, if a summary of that is [wanted](Summarizing::Wanted).
    pub(crate) folding: Option<Folding>,
}

/// Fits a timeline into its budget, changing `stored` no more than it must.
pub(crate) fn fit<'a>(
    fitter: &Fitter<'a, '_>,
    stored: &State,
    summarizing: Summarizing<'_>,
) -> Result<Fitted<'a>, PromptError> {
    // The first thing that keeps this prompt from extending the last one is the one reported.
    let (mut state, mut cause) = match validity::check(fitter, stored) {
        Validity::Holds => (Cow::Borrowed(stored), None),
        Validity::ResultsChanged => {
            (Cow::Owned(requote::requote(fitter, stored)), Some(FoldCause::History))
        }
        Validity::Stale(cause) => (Cow::Owned(State::default()), Some(cause)),
    };

    let mut clips = Clips::of(fitter, &state);
    let mut draft = fitter.draft(&state.kept, state.cut, &mut clips);
    let mut due =
        Turns::of(fitter, &state, &draft).early_fold(fitter.free_beside(&draft), &mut clips);
    if due.is_none() {
        match reminder::remind_or_fold(fitter, &state, &mut draft, &mut clips) {
            Next::Send if !clips.changed => {}
            Next::Send => clips.store(state.to_mut(), &draft),
            Next::Remind(reminder) => {
                state.to_mut().reminder = Some(reminder);
                clips.store(state.to_mut(), &draft);
            }
            Next::Fold => {
                let reach = Turns::of(fitter, &state, &draft).reach(0, &mut clips);
                due = Some((FoldCause::Budget, reach));
            }
        }
    }
    let mut loss = Loss::default();
    if let Some((moment, reach)) = due {
        let new = fold::fold(fitter, &state, moment, reach, summarizing)?;
        (state, draft, loss) = (Cow::Owned(new.state), new.draft, new.loss);
        cause.get_or_insert(moment);
    }

    let asked = unfold::pending(fitter, &state);
    if !asked.is_empty() {
        if let Some((new_state, new_draft)) = unfold::unfold(fitter, &state, &draft, &asked) {
            (state, draft) = (Cow::Owned(new_state), new_draft);
            cause.get_or_insert(FoldCause::Expansion);
        }
        let timeline = &fitter.timeline;
        state.to_mut().expansions = (timeline.input_id, timeline.expansions().to_vec());
    }

    if draft.shape != state.shape {
        state.to_mut().shape = draft.shape;
        cause.get_or_insert(FoldCause::History);
    }
    let headroom = Headroom::of(fitter, &state, &draft);
    let clipped = state.clips.len() + state.message_clips.len();
    let state = match state {
        Cow::Owned(state) => Some(validity::stamp(fitter, state)),
        Cow::Borrowed(_) => None,
    };
    let tokens = draft.tokens - draft.units.iter().map(|unit| fitter.filler(unit)).sum::<usize>();
    let (budget, lowered_from) = (fitter.limit.tokens, fitter.limit.lowered_from);
    let Loss { records: folded, pins, folding, summary } = loss;
    let report = cause.map(|cause| FoldReport {
        cause,
        budget,
        lowered_from,
        tokens,
        folded,
        clipped,
        summary,
    });
    let clipped = state.iter().flat_map(|new| Clip::added(fitter, stored, new));
    let clipped = clipped.chain(pins).collect();
    Ok(Fitted {
        units: draft.units,
        tokens,
        free: budget - draft.tokens,
        headroom,
        state,
        report,
        clipped,
        folding,
    })
}

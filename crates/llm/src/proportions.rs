//! How a budget is shared out.
//!
//! The parts are small, because whatever a fold keeps is written to the provider's cache anew, and whatever
//! it leaves free puts off the next fold.

/// A part of a number of tokens.
#[derive(Clone, Copy)]
pub(crate) struct Percent(usize);

impl Percent {
    pub(crate) fn of(self, tokens: usize) -> usize {
        (tokens as u128 * self.0 as u128 / 100) as usize
    }
}

// Parts of the room.

/// The most that one record takes before it is clipped.
pub(crate) const RECORD: Percent = Percent(33);
/// What the newest step is clipped to when it is larger than the room. The rest is left for a digest.
pub(crate) const SQUEEZED_STEP: Percent = Percent(87);
/// The most that the newest step's reasoning takes. Past this, the reasoning is left out.
pub(crate) const REASONING: Percent = Percent(75);
/// The most that the model's notes take.
const NOTES: Percent = Percent(25);
/// What the model is asked to keep its notes within. It is less, since models overshoot.
pub(crate) const NOTES_ASKED: Percent = Percent(10);
/// The most that earlier user messages take. They may hold standing instructions.
const INSTRUCTIONS: Percent = Percent(33);
/// The most that the digest takes.
const DIGEST: Percent = Percent(22);
/// A longer digest adds less and less. Under a large budget it gets this many tokens,
/// plus `LONG_DIGEST` of the room.
const LONG_DIGEST_BASE: usize = 1_200;
const LONG_DIGEST: Percent = Percent(8);
/// What the newest step and the whole steps before it take together.
const RECENT: Percent = Percent(15);
/// The bounds of the reminder's margin.
pub(crate) const LEAST_MARGIN: Percent = Percent(20);
pub(crate) const MOST_MARGIN: Percent = Percent(40);

// Parts of the budget less the preamble.

/// The essentials are clipped once they take more than this, which leaves too little for a step.
pub(crate) const LARGE_ESSENTIALS: Percent = Percent(87);
/// What they are then clipped to. It is well below that, so that several steps fit before the next fold.
pub(crate) const CLIPPED_ESSENTIALS: Percent = Percent(66);
/// The margin for the first reminder, before any fold has measured the steps.
pub(crate) const FIRST_MARGIN: Percent = Percent(25);

// Other proportions and sizes.

/// With less than this beside the preamble, a model could not work from clips. That is a mistake in
/// the settings, which an error reports.
pub(crate) const LEAST_FOR_CLIPPING: usize = 512;
/// The size of a page when there is no budget, and the most that it is under a large one.
pub(crate) const LARGEST_PAGE: usize = 4_000;
/// A smaller page would be all heading.
const SMALLEST_PAGE: usize = 96;
/// The reminder's margin, in steps of the usual size.
pub(crate) const MARGIN_IN_STEPS: usize = 3;
/// The fold state stores this many times the tokens of a digest, for later folds to choose from.
const DIGESTS_STORED: usize = 2;
/// Of what a fold fills again, the most that earlier user messages take.
const INSTRUCTIONS_OF_REFILL: Percent = Percent(50);
/// Of the room that the newest step and the notes leave, the most that a fold fills again.
const REFILL: Percent = Percent(75);
/// Of the budget, the most that a page of a recall tool takes.
const PAGE: Percent = Percent(20);

/// How many tokens a fold spends on each thing that it need not keep.
pub(crate) struct Allowance {
    /// For user messages and steering before the cut, with their markers.
    pub(crate) instructions: usize,
    pub(crate) digest: usize,
    /// For the excerpts that the state stores. It does not shrink when one large step crowds out the
    /// digest, so the next fold can show those excerpts again.
    pub(crate) stored_digest: usize,
    /// For whole steps before the newest.
    pub(crate) recent: usize,
}

impl Allowance {
    /// Shares out `room`, of which the newest step and the model's notes have taken their part.
    pub(crate) fn new(room: usize, newest: usize, notes: usize) -> Self {
        let refill = REFILL.of(room.saturating_sub(newest + notes));
        let instructions = INSTRUCTIONS.of(room).min(INSTRUCTIONS_OF_REFILL.of(refill));
        let usual_digest = DIGEST.of(room).min(LONG_DIGEST_BASE + LONG_DIGEST.of(room));
        let digest = usual_digest.min(refill - instructions);
        let recent = RECENT.of(room).saturating_sub(newest).min(refill - instructions - digest);
        Self { instructions, digest, stored_digest: DIGESTS_STORED * usual_digest, recent }
    }
}

/// The most tokens of the model's notes that a marker shows.
pub(crate) fn notes_limit(room: usize) -> usize {
    NOTES.of(room)
}

/// The most tokens that a page of a recall tool takes. It is small enough never to be clipped.
pub(crate) fn page_limit(budget: usize, room: Option<usize>) -> usize {
    PAGE.of(budget).min(RECORD.of(room.unwrap_or(budget))).clamp(SMALLEST_PAGE, LARGEST_PAGE)
}

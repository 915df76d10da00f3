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

/// The most that a tool's result takes before it is clipped.
pub(crate) const WHOLE_RESULT: Percent = Percent(66);
/// The most that any other record takes, and the size of a clip.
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
/// The most that the skills and plans of finished turns take.
const OLD_GUIDES: Percent = Percent(10);
/// The most that the digest takes.
const DIGEST: Percent = Percent(22);
/// A longer digest adds less and less. Under a large budget it gets this many tokens,
/// plus `LONG_DIGEST` of the room, up to `LONGEST_DIGEST`.
const LONG_DIGEST_BASE: usize = 1_200;
const LONG_DIGEST: Percent = Percent(8);
const LONGEST_DIGEST: usize = 3_000;
/// What the newest step and the whole steps before it take together.
const RECENT: Percent = Percent(5);
/// The most that the steps which show the files in use take.
const WORKING_SET: Percent = Percent(15);
/// The same, in a fold of finished turns. The next task may need other files.
const WORKING_SET_BETWEEN_TASKS: Percent = Percent(10);
/// The most that the answers of finished turns take, apart from the latest.
const ACCOUNTS: Percent = Percent(22);
/// The digest would quote about this many tokens of a folded answer, so folding saves only the rest.
pub(crate) const QUOTED_OF_ACCOUNT: usize = 100;
/// Older answers are folded once that would save this many tokens.
pub(crate) const SAVING_ON_ACCOUNTS: usize = 1_200;
/// The bounds of the reminder's margin.
pub(crate) const LEAST_MARGIN: Percent = Percent(20);
pub(crate) const MOST_MARGIN: Percent = Percent(40);

// Parts of the budget less the preamble.

/// A new turn begins with a fold if the steps of finished turns take this much.
pub(crate) const AT_NEW_TURN: Percent = Percent(33);
/// The same, if another turn as large as the last would not fit.
pub(crate) const BEFORE_LARGE_TURN: Percent = Percent(20);
/// A prompt whose cache has expired is folded if its steps take this much.
pub(crate) const AFTER_PAUSE: Percent = Percent(20);
/// A running task of up to this size stays whole, and only finished turns are folded.
pub(crate) const WHOLE_TASK: Percent = Percent(50);
/// The essentials are clipped once they take more than this, which leaves too little for a step.
pub(crate) const LARGE_ESSENTIALS: Percent = Percent(87);
/// What they are then clipped to. It is well below that, so that several steps fit before the next fold.
pub(crate) const CLIPPED_ESSENTIALS: Percent = Percent(66);
/// The room that the other records of a step have their share of, if it stays only for its instructions.
pub(crate) const BESIDE_INSTRUCTIONS: Percent = Percent(10);
/// The margin for the first reminder, before any fold has measured the steps.
pub(crate) const FIRST_MARGIN: Percent = Percent(25);

// Other proportions and sizes.

/// With less than this beside the preamble, a model could not work from clips. That is a mistake in
/// the settings, which an error reports.
pub(crate) const LEAST_FOR_CLIPPING: usize = 512;
/// A fold of fewer tokens of steps than this saves too little to be made early.
pub(crate) const LEAST_FOR_EARLY_FOLD: usize = 4_000;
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
    /// Of that, for the skills and plans of finished turns.
    pub(crate) old_guides: usize,
    pub(crate) digest: usize,
    /// For the excerpts that the state stores. It does not shrink when one large step crowds out the
    /// digest, so the next fold can show those excerpts again.
    pub(crate) stored_digest: usize,
    /// The size that a summary is asked to keep within. It does not shrink either, since each summary is
    /// written from the one before.
    pub(crate) stored_summary: usize,
    /// For what is shown of a summary, which takes the digest's place.
    pub(crate) summary: usize,
    /// The most that the markers of finished turns take, and still stay as they are.
    pub(crate) settled: usize,
    /// For whole steps before the newest.
    pub(crate) recent: usize,
    /// For the answers of finished turns.
    pub(crate) accounts: usize,
    /// For the steps that show the files in use.
    pub(crate) working_set: usize,
    /// For all the messages and steps together.
    pub(crate) units: usize,
}

impl Allowance {
    /// Shares out `room`, of which the newest step and the model's notes have taken their part, for a
    /// fold that takes steps of the running task.
    pub(crate) fn in_task(room: usize, newest: usize, notes: usize) -> Self {
        let refill = REFILL.of(room.saturating_sub(newest + notes));
        let instructions = INSTRUCTIONS.of(room).min(INSTRUCTIONS_OF_REFILL.of(refill));
        let usual_digest =
            DIGEST.of(room).min(LONG_DIGEST_BASE + LONG_DIGEST.of(room)).min(LONGEST_DIGEST);
        let digest = usual_digest.min(refill - instructions);
        Self {
            instructions,
            old_guides: OLD_GUIDES.of(room),
            digest,
            stored_digest: DIGESTS_STORED * usual_digest,
            stored_summary: usual_digest,
            summary: digest,
            settled: digest / 2,
            recent: RECENT.of(room).saturating_sub(newest).min(refill - instructions - digest),
            accounts: ACCOUNTS.of(room),
            working_set: WORKING_SET.of(room),
            units: refill - digest,
        }
    }

    /// The same for a fold that takes only finished turns.
    pub(crate) fn between_tasks(room: usize, newest: usize, notes: usize) -> Self {
        let usual = Self::in_task(room, newest, notes);
        Self {
            digest: usual.digest / 2,
            settled: usual.digest,
            working_set: WORKING_SET_BETWEEN_TASKS.of(room),
            ..usual
        }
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

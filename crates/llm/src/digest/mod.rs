//! The digest: what the model concluded, what it did and how each action ended, in the order that it
//! happened. It is made without a model call.
//!
//! 1. When a step is folded, it is cut into *excerpts* ([`reader`]): one for each sentence that the
//!    model said ([`remark`]), one for each call with its main outcome ([`action`]), and one for each
//!    further telling line of a result ([`outcome`]).
//! 2. Each excerpt has a *worth*, which fades with age, though never to nothing. A change or a
//!    conclusion fades little, and a look at a file almost wholly.
//! 3. The digest takes the excerpts that are worth the most until its tokens are spent. One that
//!    repeats what has been said is worth less ([`selection`]).
//!
//! The fold state keeps more excerpts than one digest shows, and each fold chooses afresh from those
//! and the new ones. So an early finding stays for as long as nothing better needs its place, and no
//! fold reads the steps of earlier folds again.

mod action;
mod excerpt;
mod outcome;
mod reader;
mod remark;
mod selection;
mod shell;
mod written;

use std::sync::Arc;

use foldback_schema::{Message, MsgId, Place};

pub(crate) use action::Action;
pub(crate) use excerpt::Excerpt;
pub(crate) use outcome::main_outcome;
pub(crate) use selection::Said;

use crate::count::Scale;
use crate::locale::Line;
use crate::timeline::{Timeline, Unit};

/// A fold of more steps than this, as of a long imported history, reads only a sample of them.
const STEPS_READ: usize = 256;
/// An answer of fewer bytes than this does not tell what its turn did.
const SHORTEST_ACCOUNT: usize = 80;

#[derive(Default)]
pub(crate) struct Digest {
    /// Oldest first.
    excerpts: Vec<Arc<Excerpt>>,
}

impl Digest {
    pub(crate) fn of(excerpts: &[Arc<Excerpt>]) -> Self {
        Self { excerpts: excerpts.to_vec() }
    }

    /// As [`read`](Self::read), for a fold. A finished turn's answer is its account, so such a turn
    /// keeps only causes and what the application's own tools gave. The latest keeps its changes to
    /// files too, since the next task may build on them.
    pub(crate) fn add(&mut self, folded: &[&Unit<'_>], timeline: &Timeline<'_>) {
        self.read(folded, timeline);
        self.excerpts.retain(|excerpt| {
            let turn = excerpt.place.msg_id();
            let is_latest = turn.get() + 2 == timeline.input_id.get();
            !excerpt.ends_with_turn
                || excerpt.is_change && is_latest
                || !has_account(timeline, turn)
        });
    }

    /// Adds the excerpts of `folded`, which is oldest first.
    pub(crate) fn read(&mut self, folded: &[&Unit<'_>], timeline: &Timeline<'_>) {
        let first_step = self.excerpts.iter().map(|excerpt| excerpt.step + 1).max().unwrap_or(0);
        let mut new = Vec::new();
        for (step, index) in (first_step..).zip(sample(folded.len())) {
            new.extend(
                reader::read(folded[index], step, timeline.wording).into_iter().map(Arc::new),
            );
        }
        // A step that `expand_context` put back is being folded for the second time.
        self.excerpts
            .retain(|old| folded.binary_search_by_key(&old.place, |unit| unit.address()).is_err());
        self.excerpts.extend(new);
        self.excerpts.sort_by_key(|excerpt| (excerpt.place, excerpt.order));
    }

    /// Removes the excerpts from before `place`, and returns them.
    pub(crate) fn take_before(&mut self, place: Place) -> Vec<Arc<Excerpt>> {
        let count = self.excerpts.partition_point(|excerpt| excerpt.place < place);
        self.excerpts.drain(..count).collect()
    }

    /// The excerpts that add the most, in `tokens`, to what is `said` elsewhere in the prompt.
    pub(crate) fn rank(&self, said: Said, tokens: usize, scale: &Scale) -> Ranking {
        let mut best = selection::best(&self.excerpts, said, tokens, scale);
        best.sort_unstable();
        let ranked = |(index, tokens_needed): (usize, usize)| Ranked {
            excerpt: Arc::clone(&self.excerpts[index]),
            tokens_needed,
        };
        Ranking(best.into_iter().map(ranked).collect())
    }
}

/// The best excerpts of a [`Digest`], oldest first.
pub(crate) struct Ranking(Vec<Ranked>);

struct Ranked {
    excerpt: Arc<Excerpt>,
    /// The smallest digest that shows it: its own tokens and those of all the better ones.
    tokens_needed: usize,
}

impl Ranking {
    /// The lines of a digest of `tokens`.
    pub(crate) fn lines(&self, tokens: usize) -> Vec<Line> {
        let shown = self.0.iter().filter(|ranked| ranked.tokens_needed <= tokens);
        let shown: Vec<_> = shown.map(|ranked| &*ranked.excerpt).collect();
        let line = |excerpts: &[&Excerpt]| {
            let texts: Vec<_> = excerpts.iter().map(|excerpt| excerpt.text.as_str()).collect();
            Line { place: excerpts[0].place, text: texts.join(" ") }
        };
        shown.chunk_by(|one, next| one.place == next.place).map(line).collect()
    }

    /// All of them, to store.
    pub(crate) fn excerpts(self) -> Vec<Arc<Excerpt>> {
        self.0.into_iter().map(|ranked| ranked.excerpt).collect()
    }
}

/// Whether the turn that `msg_id` began is over, and its answer says more than "Done".
fn has_account(timeline: &Timeline<'_>, msg_id: MsgId) -> bool {
    let answer = timeline.stored(MsgId::new(msg_id.get() + 1)).and_then(Message::as_answer);
    msg_id < timeline.input_id
        && answer.is_some_and(|answer| answer.message().text().len() >= SHORTEST_ACCOUNT)
}

/// The indices to read out of `count`: the newest, and an even spread of the older ones.
fn sample(count: usize) -> impl Iterator<Item = usize> {
    let older = count.saturating_sub(STEPS_READ / 2);
    (0..older).step_by(older.div_ceil(STEPS_READ / 2).max(1)).chain(older..count)
}

//! Chooses the excerpts that say the most in a number of tokens.
//!
//! It takes one excerpt at a time: the one that is worth the most, given its age and how many of its
//! words have been said already.

use std::collections::{BinaryHeap, HashSet};
use std::sync::Arc;

use foldhash::fast::FixedState;

use super::excerpt::Excerpt;
use crate::count::Scale;
use crate::text;

/// After this many steps, an excerpt has lost half of the worth that it can lose.
const HALF_LIFE: u64 = 12;
/// An excerpt counts as wholly new if this percentage of its words are.
const WHOLLY_NEW: usize = 35;
/// The percentage of its worth that an excerpt keeps if none of its words is new.
const IF_NOT_NEW: usize = 45;
/// The same for a change, which matters each time that it is made.
const IF_CHANGE_NOT_NEW: usize = 75;
/// The tokens of a line's number and its line break.
const LINE: usize = 4;
/// The search for an excerpt that still fits ends after this many that do not.
const MISSES: usize = 8;

/// Hashes of the words that the model can read already.
#[derive(Clone, Default)]
pub(crate) struct Said(HashSet<u64, FixedState>);

impl Said {
    pub(crate) fn add(&mut self, text: &str) {
        self.0.extend(hashed_words(text::head(text)));
    }

    /// The percentage of its worth that `excerpt`, which has these `words`, keeps after what has been said.
    fn novelty(&self, excerpt: &Excerpt, words: &[u64]) -> u64 {
        let new = words.iter().filter(|word| !self.0.contains(word)).count();
        let newness = (new * 100 * 100 / (words.len() * WHOLLY_NEW).max(1)).min(100);
        let floor = if excerpt.is_change { IF_CHANGE_NOT_NEW } else { IF_NOT_NEW };
        (floor + (100 - floor) * newness / 100) as u64
    }
}

/// The indices of the best of `excerpts` that fit in `tokens`, best first, each with the tokens that it
/// and those before it take.
pub(super) fn best(
    excerpts: &[Arc<Excerpt>],
    mut said: Said,
    tokens: usize,
    scale: &Scale,
) -> Vec<(usize, usize)> {
    let newest = excerpts.iter().map(|excerpt| excerpt.step).max().unwrap_or(0);
    let highest = |index: usize| (100 * worth_at(&excerpts[index], newest), index);
    // An excerpt that adds to an action joins the queue once that action is taken.
    let standing_alone = (0..excerpts.len()).filter(|&index| excerpts[index].adds_to.is_none());
    let mut queue: BinaryHeap<_> = standing_alone.map(highest).collect();

    let (mut taken, mut used, mut misses) = (Vec::new(), 0, 0);
    let (mut texts, mut lines) = (HashSet::with_hasher(FixedState::default()), HashSet::new());
    // An excerpt may come up several times, and splitting it is most of the work.
    let mut split: Vec<Option<Vec<u64>>> = vec![None; excerpts.len()];
    while let Some((_, index)) = queue.pop() {
        let excerpt = &excerpts[index];
        if texts.contains(&excerpt.text) {
            continue;
        }
        let words = split[index].get_or_insert_with(|| hashed_words(&excerpt.text));
        // Worth only ever falls, so it is enough to bring the first of the queue up to date.
        let current = (said.novelty(excerpt, words) * worth_at(excerpt, newest), index);
        if queue.peek().is_some_and(|&next| next > current) {
            queue.push(current);
            continue;
        }
        let size = scale.remembered(&excerpt.text, &excerpt.memo)
            + if lines.contains(&excerpt.place) { 0 } else { LINE };
        if used + size > tokens {
            misses += 1;
            if misses > MISSES {
                break;
            }
            continue;
        }
        used += size;
        taken.push((index, used));
        texts.insert(&excerpt.text);
        lines.insert(excerpt.place);
        said.0.extend(words.iter());
        let same_step =
            (index + 1..excerpts.len()).take_while(|&other| excerpts[other].place == excerpt.place);
        queue.extend(
            same_step.filter(|&other| excerpts[other].adds_to == Some(excerpt.order)).map(highest),
        );
    }
    taken
}

/// What `excerpt` is still worth once the `newest` step has been folded, in hundredths.
fn worth_at(excerpt: &Excerpt, newest: u32) -> u64 {
    let (age, lasting) = (u64::from(newest - excerpt.step), u64::from(excerpt.lasting.min(100)));
    u64::from(excerpt.worth) * (lasting + (100 - lasting) * HALF_LIFE / (HALF_LIFE + age))
}

/// A hash of each of the [words](text::words) of `text`. This is most of a fold's work, so it splits
/// and hashes in one pass.
fn hashed_words(text: &str) -> Vec<u64> {
    const FNV_PRIME: u64 = 0x0100_0000_01b3;
    let (mut words, mut hash) = (Vec::with_capacity(text.len() / 4), 0_u64);
    for character in text.chars() {
        let is_of_word = character.is_alphanumeric() || character == '_';
        if is_of_word {
            hash = (hash ^ u64::from(character)).wrapping_mul(FNV_PRIME);
        }
        if hash != 0 && (!is_of_word || text::is_unspaced(character)) {
            words.push(std::mem::take(&mut hash));
        }
    }
    words.extend((hash != 0).then_some(hash));
    words
}

//! Chooses which [instructions](Unit::instructions) outlast a fold.
//!
//! All stay while they fit, so that the start of the prompt stays in the cache. Past that they are
//! thinned by what they are, and not by their age, since a rule holds however long ago it was given.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};

use crate::text;
use crate::timeline::{Instruction, Unit};

/// A message is routine if this many open with its first word, as results in the user's role, a
/// picture's captions and "go on" do.
const ROUTINE: usize = 4;
/// This many of the newest messages go ahead of the ranking, for up to half of its room.
const NEWEST: usize = 3;
/// In the ranking, a routine message counts as this many times its size.
const ROUTINE_WEIGHT: usize = 4;
/// And one that is not worded as a rule, as this many.
const NO_RULE_WEIGHT: usize = 8;
/// A skill or a plan replaces an earlier one of up to this many times its size. A much shorter one only
/// refers to it, as "already loaded" or one ticked item does.
const REPLACES_UP_TO: usize = 2;

struct Candidate<'a> {
    index: usize,
    size: usize,
    /// What the user said. A skill or a plan has none.
    words: Cow<'a, str>,
}

/// The indices of the instructions before `end` that are kept in `tokens`, apart from any that `skip`
/// marks. `units` are oldest first, and `weigh` gives the size of one that could fit.
pub(super) fn choose<'a>(
    units: &[Unit<'a>],
    skip: &[bool],
    end: usize,
    tokens: usize,
    mut weigh: impl FnMut(&Unit<'a>, &[Instruction<'a>]) -> Option<usize>,
) -> Vec<usize> {
    let (mut guides, mut messages, mut largest_later) = (Vec::new(), Vec::new(), HashMap::new());
    for (index, unit) in units.iter().enumerate().rev() {
        let mut instructions = unit.instructions();
        instructions.retain(|instruction| {
            let Some(key) = instruction.key() else { return true };
            let (bytes, later) = (instruction.bytes(), largest_later.entry(key).or_insert(0));
            let is_replaced = *later * REPLACES_UP_TO >= bytes;
            *later = bytes.max(*later);
            !is_replaced
        });
        if instructions.is_empty() || index >= end || skip[index] {
            continue;
        }
        let Some(size) = weigh(unit, &instructions) else { continue };
        match instructions.iter().find_map(Instruction::words) {
            Some(words) => messages.push(Candidate { index, size, words }),
            None => guides.push(Candidate { index, size, words: Cow::default() }),
        }
    }

    // Skills and plans leave a quarter to the user's words, if those need it.
    let said: usize = messages.iter().map(|message| message.size).sum();
    let mut chosen = Chosen::default();
    chosen.fill(&guides, tokens - said.min(tokens / 4));
    if chosen.used + said <= tokens {
        chosen.fill(&messages, tokens);
    } else {
        thin(messages, tokens - chosen.used, &mut chosen);
    }
    chosen.indices.into_iter().collect()
}

/// Chooses among `messages`, which are newest first. It leaves a good part of `tokens` free, so that
/// the next few folds need not drop any.
fn thin(mut messages: Vec<Candidate<'_>>, tokens: usize, chosen: &mut Chosen) {
    let first_word = |words: &str| text::words(words).next().unwrap_or_default().to_owned();
    let mut openings = HashMap::<String, usize>::new();
    for message in &messages {
        *openings.entry(first_word(&message.words)).or_default() += 1;
    }
    let is_routine = |words: &str| openings[&first_word(words)] >= ROUTINE;
    let mut seen = HashSet::new();
    messages.retain(|message| seen.insert(message.words.clone()));

    // The newest that is not routine is most likely the task in hand.
    let task = messages.iter().find(|message| !is_routine(&message.words));
    let most = chosen.used + tokens;
    chosen.fill(task, most - tokens / 4);
    let limit = most.min(chosen.used + tokens / 2);
    chosen.fill(messages.iter().take(NEWEST), chosen.used.midpoint(limit));

    messages.sort_by_cached_key(|message| {
        let routine = if is_routine(&message.words) { ROUTINE_WEIGHT } else { 1 };
        let no_rule = if text::states_a_rule(&message.words) { 1 } else { NO_RULE_WEIGHT };
        // Of those that are about as large, the newest stay first.
        (message.size * routine * no_rule).checked_ilog2()
    });
    chosen.fill(&messages, limit);
}

#[derive(Default)]
struct Chosen {
    indices: BTreeSet<usize>,
    used: usize,
}

impl Chosen {
    /// Adds each of `candidates` with which all that is chosen stays within `limit`.
    fn fill<'c>(&mut self, candidates: impl IntoIterator<Item = &'c Candidate<'c>>, limit: usize) {
        for candidate in candidates {
            if self.used + candidate.size <= limit && self.indices.insert(candidate.index) {
                self.used += candidate.size;
            }
        }
    }
}

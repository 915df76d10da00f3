//! What a live model does when its history is folded, and a recorded one does not.
//!
//! It answers each reminder with one more call, which writes its notes. And it notices what a fold
//! took, so it reads some of that again: more calls, more results, and so more folds.
//!
//! The figures here are the forecast's whole calibration. They come from live trials, in which a model
//! fixed queues of 10 to 30 tickets with and without folding, at history budgets from 12,000 to
//! 32,000. To check them, run the trial in `benches/trial`, replay the transcript of a run that sent
//! everything at the same budget, and see that the range holds the cost of the run that folded.

use foldback_chain::Prices;
use foldback_llm::PromptItem;

use super::bill::{Line, prompt_usage};
use crate::schema::Usage;
use crate::{Call, Estimate, Pricing};

/// Notes took 210 to 760 tokens, and more under a larger budget.
pub(super) const NOTES_TOKENS: usize = 600;

/// The share of the work before a fold that is done again after it.
///
/// Through the proxy, tool results grew by 20% to 67%, and 0.3 gives the costs of those runs. The
/// range runs from no growth to the largest.
const DONE_AGAIN: Estimate = Estimate { low: 0.0, likely: 0.3, high: 0.67 };

/// A call that reads something again has little to think about, whatever the first one wrote.
const REREADING_OUTPUT_TOKENS: u64 = 150;

/// Follows one folded conversation call by call, and says what a live model would add to the cost of each.
#[derive(Clone, Copy, Debug, Default)]
pub struct LiveModel {
    has_notes: bool,
    /// The cost of the calls since the last fold, had the cache never expired.
    work_since_fold: f64,
}

/// A call as it would be made with folding.
#[derive(Clone, Copy, Debug)]
pub struct FoldedCall {
    /// What it would be billed for.
    pub usage: Usage,
    /// The usage of its prompt if the cache never expired, since reading again follows no pause.
    pub warm: Usage,
    /// Whether it is folded anew.
    pub is_fold: bool,
    /// Whether it ends on a reminder to keep notes.
    pub is_reminded: bool,
}

/// What a live model adds to one call, in the currency of its prices.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct LiveCosts {
    /// Writing notes, and being shown them.
    pub notes: f64,
    /// Reading again what a fold took.
    pub rereading: Estimate,
}

impl LiveModel {
    /// Takes the conversation's next call. `pricing` gives the size of the notes and the cache's rules.
    pub fn add(&mut self, call: FoldedCall, prices: &Prices, pricing: &Pricing) -> LiveCosts {
        let cost_of = |usage: Usage| prices.cost_of(&usage).amount();
        let (mut costs, notes) = (LiveCosts::default(), pricing.notes_tokens as u64);
        let reminds = notes > 0 && call.is_reminded;
        if reminds {
            let tokens = call.usage.input_tokens as usize;
            costs.notes += cost_of(prompt_usage(tokens, tokens, pricing) + Usage::new(0, notes));
            self.has_notes = true;
        }
        if self.has_notes {
            let mut shown = Usage::new(notes, 0);
            if reminds || call.is_fold || call.usage.cache_read_tokens == 0 {
                shown.cache_write_tokens = notes;
            } else {
                shown.cache_read_tokens = notes;
            }
            costs.notes += cost_of(shown);
        }

        if call.is_fold {
            costs.rereading = DONE_AGAIN * std::mem::take(&mut self.work_since_fold);
        }
        let mut warm = call.warm;
        warm.output_tokens = call.usage.output_tokens.min(REREADING_OUTPUT_TOKENS);
        self.work_since_fold += cost_of(warm) + costs.notes;
        costs
    }
}

/// Adds notes and reading again to the line of each call. `warm` is each one's [`FoldedCall::warm`].
pub(super) fn allow_for(
    lines: &mut [Line],
    calls: &[Call],
    warm: impl Iterator<Item = Usage>,
    pricing: &Pricing,
) {
    let mut model = LiveModel::default();
    for ((line, call), warm) in lines.iter_mut().zip(calls).zip(warm) {
        // A recording has no notes from a run, so any note in its prompts is a reminder.
        let is_reminded = call.added.iter().any(|item| matches!(item, PromptItem::Note(_)));
        let call = FoldedCall { usage: line.usage, warm, is_fold: call.folded, is_reminded };
        let costs = model.add(call, &line.prices, pricing);
        (line.notes, line.rereading) = (costs.notes, costs.rereading);
    }
}

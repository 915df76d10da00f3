//! What a live model does when its history is folded, and a recorded one does not.
//!
//! It answers each reminder with one more call, which writes its notes. And it notices what a fold
//! took, so it reads some of that again: more calls, more results, and so more folds.
//!
//! The figures here are the forecast's whole calibration. They come from live trials, in which a model
//! fixed queues of 10 to 23 tickets with and without folding, at history budgets of 12,000 and
//! 32,000. To check them, run the trial in `benches/trial`, replay the transcript of a run that sent
//! everything at the same budget, and see that the range holds the cost of the run that folded.

use foldback_llm::PromptItem;

use super::bill::{Line, prompt_usage};
use crate::schema::Usage;
use crate::{Call, Estimate, Pricing};

/// Notes took 420 to 760 tokens.
pub(super) const NOTES_TOKENS: usize = 600;

/// The share of the work before a fold that is done again after it.
///
/// Through the proxy, tool results grew by 20% to 33%, and 0.3 gives the costs of those runs. The
/// range runs from no growth to the most that any way of dropping steps caused, which was two thirds.
const DONE_AGAIN: Estimate = Estimate { low: 0.0, likely: 0.3, high: 0.67 };

/// A call that reads something again has little to think about, whatever the first one wrote.
const REREADING_OUTPUT_TOKENS: u64 = 150;

/// Adds notes of `notes` tokens, and reading again, to the line of each call. `warm` is the usage of
/// each prompt if the cache never expires, since reading again follows no pause.
pub(super) fn allow_for(
    lines: &mut [Line],
    calls: &[Call],
    warm: impl Iterator<Item = Usage>,
    notes: usize,
    pricing: &Pricing,
) {
    let (mut has_notes, mut work_since_fold) = (false, 0.0);
    for ((line, call), mut warm) in lines.iter_mut().zip(calls).zip(warm) {
        let cost_of = |usage: Usage| line.prices.cost_of(&usage).amount();
        // A recording has no notes from a run, so any note in its prompts is a reminder.
        let reminds =
            notes > 0 && call.added.iter().any(|item| matches!(item, PromptItem::Note(_)));
        if reminds {
            let prompt = prompt_usage(line.size.tokens, line.size.tokens, pricing);
            line.notes += cost_of(prompt + Usage::new(0, notes as u64));
            has_notes = true;
        }
        if has_notes {
            let mut shown = Usage::new(notes as u64, 0);
            if reminds || call.folded || line.size.cached == 0 {
                shown.cache_write_tokens = shown.input_tokens;
            } else {
                shown.cache_read_tokens = shown.input_tokens;
            }
            line.notes += cost_of(shown);
        }

        if call.folded {
            line.rereading = DONE_AGAIN * std::mem::take(&mut work_since_fold);
        }
        warm.output_tokens = line.usage.output_tokens.min(REREADING_OUTPUT_TOKENS);
        work_since_fold += cost_of(warm) + line.notes;
    }
}

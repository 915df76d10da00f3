use foldback_llm::PromptItem;
use serde::Serialize;

use crate::schema::Usage;
use crate::{Call, Pricing, Size};

/// The figures of all the model calls of a run. A cost of 1 is one input token with no caching.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Bill {
    /// Each call's prompt, with the part that the provider would read from its cache.
    #[serde(skip)]
    pub sizes: Vec<Size>,
    /// How many prompts there are. Calls that only keep notes are not among them.
    pub model_calls: usize,
    /// How many of them fold, if the policy is one of Foldback's.
    #[serde(skip)]
    pub folds: usize,
    /// The largest prompt.
    pub peak_tokens: usize,
    /// The sum of the prompts.
    pub total_tokens: usize,
    /// The part of that sum that is read from the cache.
    pub cached_tokens: usize,
    /// The cost of the prompts.
    #[serde(rename = "cost")]
    pub input_cost: f64,
    /// The cost of the replies, which is the same under every policy.
    pub output_cost: f64,
    /// The allowance for the notes that a model keeps under a budget.
    pub notes_cost: f64,
}

impl Bill {
    pub(super) fn new(sizes: Vec<Size>, output_tokens: usize, pricing: &Pricing) -> Self {
        let cost_of = |&Size { tokens, cached }: &Size| {
            let written = if tokens >= pricing.cache_minimum { tokens - cached } else { 0 };
            pricing.cost_of(prompt_usage(tokens, cached, written))
        };
        Self {
            model_calls: sizes.len(),
            folds: 0,
            peak_tokens: sizes.iter().map(|size| size.tokens).max().unwrap_or_default(),
            total_tokens: sizes.iter().map(|size| size.tokens).sum(),
            cached_tokens: sizes.iter().map(|size| size.cached).sum(),
            input_cost: rounded(sizes.iter().map(cost_of).sum()),
            output_cost: rounded(pricing.cost_of(Usage::new(0, output_tokens as u64))),
            notes_cost: 0.0,
            sizes,
        }
    }

    /// Input, output and notes together.
    pub fn total_cost(&self) -> f64 {
        rounded(self.input_cost + self.output_cost + self.notes_cost)
    }

    /// Its [total cost](Self::total_cost) as a multiple of `other`'s.
    pub fn ratio_to(&self, other: &Self) -> f64 {
        if other.total_cost() > 0.0 { self.total_cost() / other.total_cost() } else { 1.0 }
    }

    /// A recorded model keeps no notes, but a live one does. It answers each reminder with one more
    /// call, which reads the prompt from the cache and writes the notes. Every later prompt shows them.
    pub(super) fn allow_for_notes(&mut self, calls: &[Call], notes: usize, pricing: &Pricing) {
        if notes == 0 {
            return;
        }
        // A recording has no notes from a run, so any in its prompts is a reminder.
        let reminds =
            |call: &Call| call.added.iter().any(|item| matches!(item, PromptItem::Note(_)));
        let mut cost = 0.0;
        for (call, size) in calls.iter().zip(&self.sizes).skip_while(|(call, _)| !reminds(call)) {
            if reminds(call) {
                let cached = if size.tokens >= pricing.cache_minimum { size.tokens } else { 0 };
                cost += pricing
                    .cost_of(prompt_usage(size.tokens, cached, 0) + Usage::new(0, notes as u64));
            }
            let is_fresh = reminds(call) || call.folded || size.cached == 0;
            let (read, written) = if is_fresh { (0, notes) } else { (notes, 0) };
            cost += pricing.cost_of(prompt_usage(notes, read, written));
        }
        self.notes_cost = rounded(cost);
    }
}

fn prompt_usage(tokens: usize, read: usize, written: usize) -> Usage {
    let mut usage = Usage::new(tokens as u64, 0);
    (usage.cache_read_tokens, usage.cache_write_tokens) = (read as u64, written as u64);
    usage
}

/// To two places. Adding zero turns the -0.0 of an empty sum into 0.0.
fn rounded(cost: f64) -> f64 {
    (cost * 100.0).round() / 100.0 + 0.0
}

use foldback_chain::Prices;
use serde::Serialize;

use crate::schema::Usage;
use crate::{Estimate, Pricing, Size};

/// The figures of all the model calls of a run. But for `cost_usd`, a cost of 1 is one input token of
/// the run's main model with no caching.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Bill {
    /// Each call's prompt, with the part that the provider would read from its cache.
    #[serde(skip)]
    pub sizes: Vec<Size>,
    /// The usage that each call is billed for.
    #[serde(skip)]
    pub usages: Vec<Usage>,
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
    /// The cost of the replies.
    pub output_cost: f64,
    /// The allowance for the notes that a live model keeps under a budget.
    pub notes_cost: f64,
    /// The likely cost of what a live model reads again after Foldback's folds.
    pub rereading_cost: f64,
    /// The whole likely cost in US dollars, of the calls whose model has a price.
    pub cost_usd: Option<f64>,
    /// The whole cost of each call.
    #[serde(skip)]
    pub(super) costs: Vec<Estimate>,
}

/// One call on a bill. Its amounts are in the currency of its prices.
pub(super) struct Line {
    pub(super) size: Size,
    pub(super) usage: Usage,
    pub(super) prices: Prices,
    /// Whether those are the model's own prices, and not a stand-in that serves only for ratios.
    pub(super) is_money: bool,
    pub(super) input: f64,
    pub(super) output: f64,
    pub(super) notes: f64,
    pub(super) rereading: Estimate,
}

impl Line {
    /// `own` are the prices of the call's model, if it has any.
    pub(super) fn new(usage: Usage, own: Option<Prices>, pricing: &Pricing) -> Self {
        let prices = own.unwrap_or(pricing.prices);
        let output = prices.cost_of(&Usage::new(0, usage.output_tokens)).amount();
        Self {
            size: Size {
                tokens: usage.input_tokens as usize,
                cached: usage.cache_read_tokens.min(usage.input_tokens) as usize,
            },
            usage,
            prices,
            is_money: own.is_some(),
            input: prices.cost_of(&usage).amount() - output,
            output,
            notes: 0.0,
            rereading: Estimate::default(),
        }
    }

    fn total(&self) -> Estimate {
        Estimate::exactly(self.input + self.output + self.notes) + self.rereading
    }
}

impl Bill {
    pub(super) fn new(lines: &[Line], pricing: &Pricing) -> Self {
        let tokens_per_dollar = 1e6 / pricing.unit();
        let cost = |part: fn(&Line) -> f64| {
            rounded(lines.iter().map(part).sum::<f64>() * tokens_per_dollar)
        };
        let sizes: Vec<_> = lines.iter().map(|line| line.size).collect();
        let priced = lines.iter().filter(|line| line.is_money);
        Self {
            usages: lines.iter().map(|line| line.usage).collect(),
            model_calls: sizes.len(),
            folds: 0,
            peak_tokens: sizes.iter().map(|size| size.tokens).max().unwrap_or_default(),
            total_tokens: sizes.iter().map(|size| size.tokens).sum(),
            cached_tokens: sizes.iter().map(|size| size.cached).sum(),
            input_cost: cost(|line| line.input),
            output_cost: cost(|line| line.output),
            notes_cost: cost(|line| line.notes),
            rereading_cost: cost(|line| line.rereading.likely),
            cost_usd: priced.map(|line| line.total().likely).reduce(|sum, cost| sum + cost),
            costs: lines.iter().map(|line| line.total() * tokens_per_dollar).collect(),
            sizes,
        }
    }

    /// Input, output, notes and reading again together.
    pub fn total_cost(&self) -> f64 {
        rounded(self.input_cost + self.output_cost + self.notes_cost + self.rereading_cost)
    }

    /// Its [total cost](Self::total_cost) as a multiple of `other`'s.
    pub fn ratio_to(&self, other: &Self) -> f64 {
        if other.total_cost() > 0.0 { self.total_cost() / other.total_cost() } else { 1.0 }
    }

    /// The least and the most that [that multiple](Self::ratio_to) is expected to be.
    pub fn ratio_range(&self, other: &Self) -> [f64; 2] {
        let Estimate { low, likely, high } = self.costs.iter().copied().sum();
        let ratio = self.ratio_to(other);
        if likely > 0.0 { [low, high].map(|end| end / likely * ratio) } else { [ratio; 2] }
    }
}

/// The usage of a prompt whose first `cached` tokens were sent before. The cache holds nothing below
/// its minimum.
pub(super) fn prompt_usage(tokens: usize, cached: usize, pricing: &Pricing) -> Usage {
    let read = if cached >= pricing.cache_minimum { cached } else { 0 };
    let written = if tokens >= pricing.cache_minimum { tokens - read } else { 0 };
    let mut usage = Usage::new(tokens as u64, 0);
    (usage.cache_read_tokens, usage.cache_write_tokens) = (read as u64, written as u64);
    usage
}

/// To two places. Adding zero turns the -0.0 of an empty sum into 0.0.
fn rounded(cost: f64) -> f64 {
    (cost * 100.0).round() / 100.0 + 0.0
}

//! One model call, with what it cost.

use std::iter::Sum;
use std::ops::{Add, Mul};

use foldback_chain::Prices;
use serde::Serialize;

use crate::schema::{Timestamp, Usage};

/// A call that was made, from a log or from the proxy's ledger. A name that is not known is empty.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct PricedCall {
    /// The same in every log that repeats the call.
    pub id: Option<u64>,
    /// When it was made.
    pub time: Option<Timestamp>,
    /// The model that answered.
    pub model: String,
    /// The conversation that it belongs to.
    pub conversation: String,
    /// The folder in which the agent worked.
    pub project: String,
    /// A fingerprint of the key that paid for it.
    pub key: String,
    /// Whether it lies outside its log's main thread, as a sub-agent's call or a rewound one does.
    pub is_side: bool,
    /// Its tokens.
    pub usage: Usage,
    /// What it cost in US dollars, if its model has a price.
    pub cost: Option<Charges>,
    /// What it would have cost the other way: with folding if it was not folded, and without if it was.
    pub otherwise: Option<Estimate>,
}

/// A cost, by what it paid for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Charges {
    /// The system prompt and the tool definitions.
    pub prefix: f64,
    /// The rest of the prompt.
    pub history: f64,
    /// The extra cost of sending again what the cache would have held, had it not expired.
    pub expired: f64,
    /// The reply, with its reasoning.
    pub output: f64,
}

impl Charges {
    /// Splits the cost of a call whose prompt starts with a prefix of `prefix_tokens`. If the cache
    /// expired before it, `expired_tokens` is the size of the previous prompt, and otherwise 0.
    pub fn new(prices: &Prices, usage: &Usage, prefix_tokens: u64, expired_tokens: u64) -> Self {
        let output = prices.cost_of(&Usage::new(0, usage.output_tokens)).amount();
        let input = prices.cost_of(usage).amount() - output;
        let (tokens, read) = (usage.input_tokens, usage.cache_read_tokens.min(usage.input_tokens));
        let read_price = prices.cache_read / 1e6;
        let fresh_price = (input - read as f64 * read_price) / (tokens - read).max(1) as f64;

        // The start of the prompt that was read from the cache, or would have been.
        let cacheable = expired_tokens.clamp(read, tokens);
        let expired = (cacheable - read) as f64 * (fresh_price - read_price).max(0.0);
        let prefix_tokens = prefix_tokens.min(tokens);
        let prefix = prefix_tokens.min(cacheable) as f64 * read_price
            + prefix_tokens.saturating_sub(cacheable) as f64 * fresh_price;
        let prefix = prefix.min(input - expired);
        Self { prefix, history: input - expired - prefix, expired, output }
    }

    /// The whole cost.
    pub fn total(&self) -> f64 {
        self.prefix + self.history + self.expired + self.output
    }
}

impl Add for Charges {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            prefix: self.prefix + other.prefix,
            history: self.history + other.history,
            expired: self.expired + other.expired,
            output: self.output + other.output,
        }
    }
}

/// A figure that is not certain, with its range.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Estimate {
    /// The bottom of the range.
    pub low: f64,
    /// The figure to quote.
    pub likely: f64,
    /// The top of the range.
    pub high: f64,
}

impl Estimate {
    /// A figure with no range around it.
    pub const fn exactly(figure: f64) -> Self {
        Self { low: figure, likely: figure, high: figure }
    }

    /// What is left of `whole` when this is taken from it.
    #[must_use]
    pub fn taken_from(self, whole: f64) -> Self {
        Self { low: whole - self.high, likely: whole - self.likely, high: whole - self.low }
    }
}

impl Add for Estimate {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            low: self.low + other.low,
            likely: self.likely + other.likely,
            high: self.high + other.high,
        }
    }
}

impl Sum for Estimate {
    fn sum<I: Iterator<Item = Self>>(estimates: I) -> Self {
        estimates.fold(Self::default(), Add::add)
    }
}

impl Mul<f64> for Estimate {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self { low: self.low * factor, likely: self.likely * factor, high: self.high * factor }
    }
}

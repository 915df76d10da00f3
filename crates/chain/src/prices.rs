//! What a call costs in money.

use std::collections::BTreeMap;

use foldback_schema::{Cost, Usage};

/// What a model charges for a million tokens of each kind, in any one currency.
///
/// ```
/// use foldback_chain::Prices;
/// use foldback_chain::schema::{Cost, Usage};
///
/// let prices = Prices::per_million(3.0, 15.0).with_cache_read(0.3);
/// let mut usage = Usage::new(100_000, 1_000);
/// usage.cache_read_tokens = 90_000;
/// assert_eq!(prices.cost_of(&usage), Cost::new(0.072));
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Prices {
    /// Input that is neither read from the provider's cache nor written to it.
    pub input: f64,
    /// Output, with its reasoning.
    pub output: f64,
    /// Input that is read from the cache.
    pub cache_read: f64,
    /// Input that is written to the cache.
    pub cache_write: f64,
}

impl Prices {
    /// Prices under which reading and writing the cache cost the same as other input.
    pub const fn per_million(input: f64, output: f64) -> Self {
        Self { input, output, cache_read: input, cache_write: input }
    }

    /// Sets the price of input that is read from the provider's cache.
    #[must_use]
    pub const fn with_cache_read(self, cache_read: f64) -> Self {
        Self { cache_read, ..self }
    }

    /// Sets the whole price of input that is written to the provider's cache.
    #[must_use]
    pub const fn with_cache_write(self, cache_write: f64) -> Self {
        Self { cache_write, ..self }
    }

    /// What these tokens cost.
    pub fn cost_of(&self, usage: &Usage) -> Cost {
        let cached = usage.cache_read_tokens.saturating_add(usage.cache_write_tokens);
        let charges = [
            (usage.input_tokens.saturating_sub(cached), self.input),
            (usage.cache_read_tokens, self.cache_read),
            (usage.cache_write_tokens, self.cache_write),
            (usage.output_tokens, self.output),
        ];
        Cost::new(charges.iter().map(|&(tokens, price)| tokens as f64 * price / 1e6).sum())
    }
}

/// The prices of some models, by name.
#[derive(Clone, Debug, Default)]
pub struct PriceList(BTreeMap<String, Prices>);

impl PriceList {
    /// Sets a model's prices.
    pub fn insert(&mut self, model: String, prices: Prices) {
        self.0.insert(model, prices);
    }

    /// The prices under a model's name, or else under that name without its date.
    pub fn get(&self, model: &str) -> Option<&Prices> {
        self.0.get(model).or_else(|| self.0.get(without_date(model)))
    }

    /// The prices of the model that `answered`, or else of the one that was `asked`.
    pub(crate) fn find(&self, answered: &str, asked: &str) -> Option<&Prices> {
        self.get(answered).or(self.0.get(asked))
    }
}

/// Providers answer under names such as `NAME-2026-03-05` and `NAME-20260305`.
fn without_date(model: &str) -> &str {
    let is_date =
        |rest: &str| rest.len() >= 6 && rest.bytes().all(|it| b"-0123456789".contains(&it));
    model.split_once("-20").filter(|(_, rest)| is_date(rest)).map_or(model, |(name, _)| name)
}

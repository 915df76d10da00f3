//! What a model charges, in US dollars.

use std::sync::Arc;

use foldback_chain::{PriceList, Prices};
use genai_prices::Calculator;

use super::list::List;
use super::names::runs_locally;
use crate::PriceListError;
use crate::schema::{Timestamp, Usage};

/// The prices of models, from the list that is built into pydantic's `genai-prices`, and your own.
///
/// ```
/// use foldback_replay::PriceBook;
/// use foldback_replay::schema::Usage;
///
/// let (book, usage) = (PriceBook::default(), Usage::new(100_000, 1_000));
/// let prices = book.prices("claude-opus-4-1", None, &usage, 0).unwrap();
/// assert_eq!(prices.cost_of(&usage).amount(), 1.575);
/// assert_eq!(book.prices("my-own-model", None, &usage, 0), None);
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PriceBook {
    /// Prices that rank above those of `genai-prices`.
    pub own: PriceList,
    /// A model as which every call is priced, whichever model answered it.
    pub as_model: Option<String>,
    /// Multiples of the input price that replace a model's other prices.
    pub multiples: Multiples,
    pub(super) list: Arc<List>,
}

/// Prices as multiples of that of an input token. `None` leaves a model's own.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Multiples {
    /// For a token that is read from the cache.
    pub read: Option<f64>,
    /// For a token that is written to the cache.
    pub write: Option<f64>,
    /// For an output token.
    pub output: Option<f64>,
}

impl PriceBook {
    /// A book with another list than the one that is built in, such as a newer one. `json` is in the
    /// format of the `data.json` that `genai-prices` publishes.
    ///
    /// # Errors
    ///
    /// If it is not in that format.
    pub fn from_json(json: &[u8]) -> Result<Self, PriceListError> {
        let list =
            Calculator::from_json(json).map_err(|error| PriceListError(error.to_string()))?;
        Ok(Self { list: Arc::new(List::new(list)), ..Self::default() })
    }

    /// The prices of one call for a million tokens of each kind, or `None` if its model has none.
    ///
    /// They are those of its `time`, or of now, and of the tier that the size of its prompt falls in.
    /// `hour_tokens` is the part of its cache writes that is kept for an hour, which costs more.
    pub fn prices(
        &self,
        model: &str,
        time: Option<Timestamp>,
        usage: &Usage,
        hour_tokens: u64,
    ) -> Option<Prices> {
        let model = self.as_model.as_deref().unwrap_or(model);
        let hour_share =
            hour_tokens as f64 / usage.cache_write_tokens.max(hour_tokens).max(1) as f64;
        let without_host = model.split_once('/').map(|(_, name)| name);
        let listed = |name| self.list.prices(name, time, usage.input_tokens, hour_share);
        let prices = match self.own.get(model).or_else(|| self.own.get(without_host?)) {
            Some(&own) => own,
            None if runs_locally(model) => return None,
            // Where the list does not know what the host asks, the maker's price is the best guess.
            None => listed(model).or_else(|| listed(without_host?))?,
        };
        Some(self.multiples.applied_to(prices))
    }
}

impl Multiples {
    pub(super) fn applied_to(self, prices: Prices) -> Prices {
        let times_input = |multiple: Option<f64>, own| multiple.map_or(own, |x| x * prices.input);
        Prices::per_million(prices.input, times_input(self.output, prices.output))
            .with_cache_read(times_input(self.read, prices.cache_read))
            .with_cache_write(times_input(self.write, prices.cache_write))
    }
}

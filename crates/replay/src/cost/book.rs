//! What a model charges, in US dollars.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use foldback_chain::{PriceList, Prices};
use genai_prices::{Calculator, PriceCalculation, PriceRequest, UsageKey};

use super::corrections::corrected;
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
    /// A list in place of the one that is built in.
    pub(super) list: Option<Arc<Calculator>>,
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
        Ok(Self { list: Some(Arc::new(list)), ..Self::default() })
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
        let prices = match self.own.get(model) {
            Some(&own) => own,
            None => self.listed(model, time, usage.input_tokens, hour_share)?,
        };
        Some(self.multiples.applied_to(prices))
    }

    /// `genai-prices` gives the cost of a call and not the prices behind it. So this asks for the
    /// cost of prompts of the right size, each made of one kind of token.
    pub(super) fn listed(
        &self,
        model: &str,
        time: Option<Timestamp>,
        prompt_tokens: u64,
        hour_share: f64,
    ) -> Option<Prices> {
        if model.is_empty() {
            return None;
        }
        let list = self.list.as_deref().unwrap_or_else(|| Calculator::bundled());
        let (time, prompt_tokens) = (time.unwrap_or_else(Timestamp::now), prompt_tokens.max(1));
        let (moment, tokens) =
            (UNIX_EPOCH.checked_add(Duration::from_millis(time.get()))?, prompt_tokens as f64);
        let cost_with = |counts: &[(UsageKey, f64)]| -> Option<PriceCalculation> {
            let usage = counts.iter().cloned().chain([(UsageKey::INPUT_TOKENS, tokens)]).collect();
            // As this provider, it also knows names such as `anthropic/claude-opus-5`.
            let request = PriceRequest::new(model, &usage).with_provider_id("litellm");
            list.calculate(&request.with_timestamp(moment)).ok()
        };
        let plain = cost_with(&[(UsageKey::OUTPUT_TOKENS, tokens)])?;
        if self.list.is_none()
            && let Some(prices) = corrected(&plain.model_id, time, prompt_tokens)
        {
            return Some(prices);
        }
        let read = cost_with(&[(UsageKey::CACHE_READ_TOKENS, tokens)])?;
        let written = cost_with(&[
            (UsageKey::CACHE_WRITE_TOKENS, tokens),
            (UsageKey::CACHE_WRITE_1H_TOKENS, tokens * hour_share),
        ])?;
        // Rounded to nine places, so that a price of 3 does not come back as 2.9999999999999996.
        let per_million = |cost: f64| (cost / tokens * 1e15).round() / 1e9;
        let prices =
            Prices::per_million(per_million(plain.input_price), per_million(plain.output_price));
        Some(
            prices
                .with_cache_read(per_million(read.input_price))
                .with_cache_write(per_million(written.input_price)),
        )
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

//! The list prices of `genai-prices`.
//!
//! That crate is slow to ask, and a replay prices each call under every policy. But a model's prices
//! change only at a few times and sizes of prompt. So calls are sorted into *cells* of one hour and
//! similar sizes, and where the prices are the same at a cell's four corners, they serve for all of it.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, UNIX_EPOCH};

use foldback_chain::Prices;
use genai_prices::{Calculator, PriceCalculation, PriceRequest, UsageKey};

use super::corrections::corrected;
use super::names::{FAST, charges_as_maker};
use crate::schema::Timestamp;

const HOUR_MILLIS: u64 = 3_600_000;

#[derive(Debug, Default)]
pub(super) struct List {
    /// In place of the one that is built in.
    other: Option<Calculator>,
    cells: Mutex<HashMap<Cell, Within>>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Cell {
    model: String,
    hour_share_bits: u64,
    first_millisecond: u64,
    fewest_tokens: u64,
}

/// The prices within a cell.
#[derive(Clone, Copy, Debug)]
enum Within {
    Same(Option<Prices>),
    Varying,
}

impl List {
    pub(super) fn new(calculator: Calculator) -> Self {
        Self { other: Some(calculator), ..Self::default() }
    }

    /// The prices at `time`, or now. `hour_share` is the share of cache writes that is kept for an hour.
    pub(super) fn prices(
        &self,
        model: &str,
        time: Option<Timestamp>,
        prompt_tokens: u64,
        hour_share: f64,
    ) -> Option<Prices> {
        if model.is_empty() {
            return None;
        }
        let (time, tokens) = (time.unwrap_or_else(Timestamp::now).get(), prompt_tokens.max(1));
        let ask = |time, tokens| self.ask(model, Timestamp::new(time), tokens, hour_share);

        let start = time - time % HOUR_MILLIS;
        let end = start.saturating_add(HOUR_MILLIS - 1);
        // Each doubling of the size has about four cells.
        let width = (1_u64 << tokens.ilog2().saturating_sub(2)).max(4_096);
        let fewest = (tokens - 1) / width * width + 1;
        let most = fewest.saturating_add(width - 1);
        let cell = Cell {
            model: model.to_owned(),
            hour_share_bits: hour_share.to_bits(),
            first_millisecond: start,
            fewest_tokens: fewest,
        };
        let mut cells = self.cells.lock().unwrap_or_else(PoisonError::into_inner);
        let within = *cells.entry(cell).or_insert_with(|| {
            let first = ask(start, fewest);
            let others = [(end, most), (start, most), (end, fewest)];
            let is_same = others.into_iter().all(|(time, tokens)| ask(time, tokens) == first);
            if is_same { Within::Same(first) } else { Within::Varying }
        });
        drop(cells);
        match within {
            Within::Same(prices) => prices,
            Within::Varying => ask(time, tokens),
        }
    }

    /// `genai-prices` gives the cost of a call and not the prices behind it. So this asks for the
    /// cost of prompts of the right size, each made of one kind of token.
    fn ask(
        &self,
        model: &str,
        time: Timestamp,
        prompt_tokens: u64,
        hour_share: f64,
    ) -> Option<Prices> {
        let list = self.other.as_ref().unwrap_or_else(|| Calculator::bundled());
        let (moment, tokens) =
            (UNIX_EPOCH.checked_add(Duration::from_millis(time.get()))?, prompt_tokens as f64);
        let (model, is_fast) = model.strip_suffix(FAST).map_or((model, false), |name| (name, true));
        let cost_at = |is_fast, counts: &[(UsageKey, f64)]| -> Option<PriceCalculation> {
            let usage = counts.iter().cloned().chain([(UsageKey::INPUT_TOKENS, tokens)]).collect();
            // As this provider, it also knows names such as `anthropic/claude-opus-5`.
            let request = PriceRequest::new(model, &usage).with_provider_id("litellm");
            let request =
                if is_fast { request.with_price_context("speed", "fast") } else { request };
            list.calculate(&request.with_timestamp(moment)).ok()
        };
        let cost_with = |counts: &[(UsageKey, f64)]| cost_at(is_fast, counts);
        let plain = cost_with(&[(UsageKey::OUTPUT_TOKENS, tokens)])?;
        // A list that has no price for fast mode answers with the standard one.
        if is_fast && plain.input_price <= cost_at(false, &[])?.input_price {
            return None;
        }
        if self.other.is_none()
            && charges_as_maker(&plain.provider_id)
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

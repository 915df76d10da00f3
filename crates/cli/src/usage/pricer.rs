//! Prices the ledger's entries, and what each would have cost the other way: a folded request with its
//! whole history, and an observed one with folding.

use std::collections::HashMap;

use foldback::replay::{Charges, Estimate, PriceBook, PricedCall, Pricing};
use foldback::schema::Usage;
use foldback::store::LedgerEntry;

use super::forecast::Forecast;

const HOUR_SECONDS: u64 = 3_600;

/// Takes entries in order of time, since a cache's state depends on the request before.
pub(crate) struct Pricer {
    book: PriceBook,
    /// The rules of each model's cache.
    rules: HashMap<String, Pricing>,
    /// By conversation, model and run.
    latest: HashMap<(String, String, u32), Previous>,
}

/// The latest request of a conversation.
#[derive(Clone, Copy)]
struct Previous {
    input_tokens: u64,
    sent_tokens: u64,
    unfolded_tokens: u64,
    /// Whether the provider has cached any of the conversation, and whether for an hour.
    is_cached: bool,
    lasts_an_hour: bool,
    /// In milliseconds since 1970.
    expires: u64,
    /// How folding would have gone so far, if the request was only observed.
    forecast: Forecast,
}

impl Pricer {
    pub(crate) fn new(book: PriceBook) -> Self {
        Self { book, rules: HashMap::new(), latest: HashMap::new() }
    }

    pub(crate) fn price(&mut self, entry: &LedgerEntry) -> PricedCall {
        let key = |run| (entry.conversation.clone(), entry.model.clone(), run);
        // A run's second request goes on from a first one, and those are all alike.
        let previous = [entry.run, 0].iter().find_map(|&run| self.latest.get(&key(run))).copied();
        let rules = self.rules.entry(entry.model.clone());
        let rules = rules.or_insert_with(|| Pricing::named(&entry.model).unwrap_or_default());
        let mut latest = Previous::of(entry, previous, rules);
        let mut call = PricedCall::default();
        (call.time, call.usage) = (Some(entry.time), entry.usage);
        call.model.clone_from(&entry.model);
        call.conversation.clone_from(&entry.conversation);
        call.key.clone_from(&entry.key);

        let prices_of = |usage: &Usage| {
            let hour_share = share(entry.hour_cache_write_tokens, entry.usage.cache_write_tokens);
            let hour_tokens = scaled(usage.cache_write_tokens, hour_share);
            self.book.prices(&entry.model, Some(entry.time), usage, hour_tokens)
        };
        let Some(prices) = prices_of(&entry.usage) else { return call };
        let expired = previous.filter(|previous| previous.is_cached && !previous.is_warm(entry));
        let expired_tokens = expired.map_or(0, |previous| previous.input_tokens);
        call.cost = Some(Charges::new(&prices, &entry.usage, entry.prefix_tokens, expired_tokens));

        let prices_of = |usage: &Usage| prices_of(usage).unwrap_or(prices);
        call.otherwise = if entry.observed.is_some() {
            latest.forecast = previous.map(|previous| previous.forecast).unwrap_or_default();
            latest.forecast.add(entry, latest.is_cached, prices_of, rules)
        } else {
            let mut unfolded = unfolded_usage(entry, previous);
            let prices = prices_of(&unfolded);
            // The client's request would have been sent once, and had only the reply that the client got.
            if entry.is_follow_up {
                unfolded = Usage::new(0, unfolded.output_tokens);
            }
            if entry.is_hidden {
                unfolded.output_tokens = 0;
            }
            Some(Estimate::exactly(prices.cost_of(&unfolded).amount()))
        };
        if !entry.conversation.is_empty() {
            self.latest.insert(key(entry.run), latest);
        }
        call
    }
}

impl Previous {
    fn of(entry: &LedgerEntry, before: Option<Self>, rules: &Pricing) -> Self {
        let usage = entry.usage;
        let is_cached = usage.cache_read_tokens > 0
            || usage.cache_write_tokens > 0
            || before.is_some_and(|before| before.is_cached);
        let lasts_an_hour =
            entry.hour_cache_write_tokens > 0 || before.is_some_and(|before| before.lasts_an_hour);
        let seconds = if lasts_an_hour { HOUR_SECONDS } else { rules.cache_seconds };
        Self {
            input_tokens: usage.input_tokens,
            sent_tokens: entry.sent_tokens,
            unfolded_tokens: entry.unfolded_tokens,
            is_cached,
            lasts_an_hour,
            expires: entry.time.get().saturating_add(seconds * 1_000),
            forecast: Forecast::default(),
        }
    }

    fn is_warm(&self, next: &LedgerEntry) -> bool {
        next.time.get() <= self.expires
    }
}

/// What the provider would have counted for the client's request as it came.
fn unfolded_usage(entry: &LedgerEntry, previous: Option<Previous>) -> Usage {
    let usage = entry.usage;
    if entry.sent_tokens == 0 {
        return usage;
    }
    // The provider counts in its own way, so our counts are scaled by how it counted this request.
    let scale = share(usage.input_tokens, entry.sent_tokens);
    let read = usage.cache_read_tokens;
    let cached = match previous {
        // The fold lost a cache that the whole history would have kept.
        Some(previous) if entry.is_fold && previous.is_cached && previous.is_warm(entry) => {
            scaled(previous.unfolded_tokens, scale).max(read)
        }
        // The cache held the request before, so it would have held what that one left out too.
        Some(previous) if read > previous.input_tokens / 2 => read
            .saturating_add(scaled(previous.unfolded_tokens, scale))
            .saturating_sub(scaled(previous.sent_tokens, scale)),
        _ => read,
    };
    with_cache(Usage::new(scaled(entry.unfolded_tokens, scale), usage.output_tokens), cached, usage)
}

/// `usage` with up to `cached` tokens read from the cache. Of the rest, the same share is written to the
/// cache as in the `real` request.
pub(super) fn with_cache(mut usage: Usage, cached: u64, real: Usage) -> Usage {
    usage.cache_read_tokens = cached.min(usage.input_tokens);
    let fresh = real.input_tokens.saturating_sub(real.cache_read_tokens);
    let written_share = share(real.cache_write_tokens, fresh).min(1.0);
    usage.cache_write_tokens = scaled(usage.input_tokens - usage.cache_read_tokens, written_share);
    usage
}

pub(super) fn share(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

pub(super) fn scaled(tokens: u64, factor: f64) -> u64 {
    (tokens as f64 * factor).round() as u64
}

//! What an observed conversation would have cost with folding.
//!
//! The folded request is the real one less what folding leaves out. So it has the provider's own count
//! and the provider's own cache hits and misses, but for the misses that its folds add.

use foldback::Prices;
use foldback::replay::{Estimate, FoldedCall, LiveModel, Pricing};
use foldback::schema::Usage;
use foldback::store::LedgerEntry;

use super::pricer::{scaled, share, with_cache};

/// Follows one conversation.
#[derive(Clone, Copy, Default)]
pub(super) struct Forecast {
    live: LiveModel,
    previous: Option<Sizes>,
}

/// One request, by the provider's count.
#[derive(Clone, Copy)]
struct Sizes {
    real: u64,
    folded: u64,
}

impl Forecast {
    /// The cost of the conversation's next request. `None` for one that could not have been folded.
    /// `is_cached` says whether the provider has cached any of the conversation.
    pub(super) fn add(
        &mut self,
        entry: &LedgerEntry,
        is_cached: bool,
        prices_of: impl Fn(&Usage) -> Prices,
        rules: &Pricing,
    ) -> Option<Estimate> {
        let observed = entry.observed.filter(|observed| observed.folded_tokens > 0)?;
        let real = entry.usage;
        let folded = match observed.folded_tokens.checked_sub(entry.unfolded_tokens) {
            // It only gains our tools, which have nothing to do with how its own text was counted.
            Some(added) => real.input_tokens.saturating_add(added),
            None => scaled(real.input_tokens, share(observed.folded_tokens, entry.unfolded_tokens)),
        };
        let sizes = Sizes { real: real.input_tokens, folded };
        let previous = self.previous.replace(sizes);

        // No fold changes the system prompt and the tools.
        let prefix = entry.prefix_tokens.min(real.cache_read_tokens);
        let cached = if observed.is_fold || real.cache_read_tokens == 0 {
            prefix
        } else {
            let before = previous.unwrap_or(sizes);
            let read = real.cache_read_tokens.saturating_add(before.folded);
            read.saturating_sub(before.real).max(prefix)
        };
        let warm = match previous {
            _ if !is_cached => 0,
            Some(previous) if !observed.is_fold => previous.folded,
            _ => entry.prefix_tokens,
        };
        let usage = Usage::new(folded, real.output_tokens);
        let call = FoldedCall {
            usage: with_cache(usage, cached, real),
            warm: with_cache(usage, warm, real),
            is_fold: observed.is_fold,
            is_reminded: observed.is_reminded,
        };
        let prices = prices_of(&call.usage);
        // With no cache, the call that writes the notes pays for its whole prompt too.
        let uncached = prices.with_cache_read(prices.input).with_cache_write(prices.input);
        let live = self.live.add(call, if is_cached { &prices } else { &uncached }, rules);
        Some(Estimate::exactly(prices.cost_of(&call.usage).amount() + live.notes) + live.rereading)
    }
}

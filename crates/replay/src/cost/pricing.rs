use foldback_chain::Prices;
use serde::{Serialize, Serializer};

use crate::Recording;
use crate::schema::Usage;

/// What a model wrote in its notes before a fold, on average, when we measured one.
const NOTES_TOKENS: usize = 280;
const MINUTE: u64 = 60;

/// A model's [`Prices`], with the rules of its provider's cache. To use your own, change the fields
/// of a preset. A preset's prices are multiples of that of an input token.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Pricing {
    /// The preset's name.
    pub name: &'static str,
    /// The month in which the preset's figures held.
    pub as_of: &'static str,
    /// What each kind of token costs.
    #[serde(flatten, serialize_with = "as_multiples")]
    pub prices: Prices,
    /// The fewest tokens that are cached.
    pub cache_minimum: usize,
    /// How long the cache lasts after its last use.
    pub cache_seconds: u64,
    /// The size of the notes that a model keeps before each fold. With 0, notes cost nothing.
    pub notes_tokens: usize,
}

const fn preset(
    name: &'static str,
    [read, write, output]: [f64; 3],
    cache_minimum: usize,
    cache_seconds: u64,
) -> Pricing {
    let (as_of, notes_tokens) = ("2026-12", NOTES_TOKENS);
    let prices = Prices::per_million(1.0, output).with_cache_read(read).with_cache_write(write);
    Pricing { name, as_of, prices, cache_minimum, cache_seconds, notes_tokens }
}

impl Pricing {
    /// The presets. The first, `generic`, is the default.
    pub const PRESETS: &[Self] = &[
        // name, [read, write, output], minimum, lifetime
        preset("generic", [0.1, 1.25, 5.0], 0, 5 * MINUTE),
        preset("claude", [0.1, 1.25, 5.0], 512, 5 * MINUTE),
        preset("claude-5.5", [0.05, 1.25, 5.0], 512, 5 * MINUTE),
        preset("claude-fable", [0.025, 1.25, 5.0], 512, 5 * MINUTE),
        preset("claude-haiku-4.5", [0.1, 1.25, 5.0], 4_096, 5 * MINUTE),
        preset("gpt-5.5", [0.1, 1.0, 6.0], 2_048, 30 * MINUTE),
        preset("gpt-5.6", [0.1, 1.25, 5.0], 1_024, 30 * MINUTE),
        preset("gpt-6.1", [0.05, 1.25, 5.0], 1_024, 30 * MINUTE),
        preset("gemini", [0.1, 1.0, 6.0], 4_096, 5 * MINUTE),
        preset("deepseek", [0.02, 1.0, 2.0], 0, 120 * MINUTE),
        preset("deepseek-pro", [0.033, 1.0, 2.0], 0, 120 * MINUTE),
    ];

    /// The preset of this name, or else the one for the model of this name.
    pub fn named(name: &str) -> Option<Self> {
        let find = |name: &str| Self::PRESETS.iter().find(|preset| preset.name == name).copied();
        let name = name.to_ascii_lowercase();
        find(&name).or_else(|| find(preset_for(&name)?))
    }

    /// The preset for a recording's model, or else the default. If the agent paid for Anthropic's
    /// one-hour cache, that lifetime and its price for a write apply.
    pub fn of(recording: &Recording) -> Self {
        let mut pricing = recording.model().and_then(Self::named).unwrap_or_default();
        if recording.caches_for_an_hour {
            pricing.prices.cache_write = 2.0 * pricing.prices.input;
            pricing.cache_seconds = 60 * MINUTE;
        }
        pricing
    }

    /// What one call costs, in input tokens with no caching.
    pub(super) fn cost_of(&self, usage: Usage) -> f64 {
        self.prices.cost_of(&usage).amount() * 1e6 / self.prices.input
    }
}

fn as_multiples<S: Serializer>(prices: &Prices, serializer: S) -> Result<S::Ok, S::Error> {
    let named =
        [("read", prices.cache_read), ("write", prices.cache_write), ("output", prices.output)];
    serializer.collect_map(named.map(|(name, price)| (name, price / prices.input)))
}

impl Default for Pricing {
    fn default() -> Self {
        Self::PRESETS[0]
    }
}

fn preset_for(model: &str) -> Option<&'static str> {
    let (has, version) = (|word| model.contains(word), version_in(model));
    Some(match () {
        () if has("fable") => "claude-fable",
        () if has("haiku") && version == (4, 5) => "claude-haiku-4.5",
        () if (has("opus") || has("sonnet")) && version >= (5, 5) => "claude-5.5",
        () if has("claude") => "claude",
        () if has("gpt") && version >= (6, 1) => "gpt-6.1",
        () if has("gpt") && version >= (5, 6) => "gpt-5.6",
        () if has("gpt") => "gpt-5.5",
        () if has("gemini") => "gemini",
        () if has("deepseek") && has("pro") => "deepseek-pro",
        () if has("deepseek") => "deepseek",
        () => return None,
    })
}

/// The first two single digits in a name, as in `gpt-5.6` or `claude-opus-5-5`. Longer numbers are
/// dates or sizes.
fn version_in(model: &str) -> (u8, u8) {
    let numbers = model.split(|it: char| !it.is_ascii_digit()).filter(|it| !it.is_empty());
    let mut digits = numbers.map_while(|number| number.parse().ok().filter(|_| number.len() == 1));
    (digits.next().unwrap_or(0), digits.next().unwrap_or(0))
}

//! The prices and the cache's rules under which one conversation is billed.

use foldback_chain::Prices;
use serde::{Serialize, Serializer};

use super::live::NOTES_TOKENS;
use crate::schema::Usage;
use crate::{PriceBook, Recording};

const MINUTE: u64 = 60;
const HOUR: u64 = 60 * MINUTE;

/// For ratios alone, where nothing is known of the model.
const GENERIC: Prices = Prices::per_million(1.0, 5.0).with_cache_read(0.1).with_cache_write(1.25);

/// A family of models, with the rules of its cache, which `genai-prices` does not have.
#[derive(Clone, Copy)]
struct Preset {
    name: &'static str,
    /// The model whose prices the preset's name stands for.
    model: &'static str,
    cache_minimum: usize,
    cache_seconds: u64,
}

const fn preset(
    name: &'static str,
    model: &'static str,
    cache_minimum: usize,
    cache_seconds: u64,
) -> Preset {
    Preset { name, model, cache_minimum, cache_seconds }
}

const PRESETS: [Preset; 11] = [
    preset("generic", "generic", 0, 5 * MINUTE),
    preset("claude", "claude-opus-5", 512, 5 * MINUTE),
    preset("claude-5.5", "claude-opus-5-5", 512, 5 * MINUTE),
    preset("claude-fable", "claude-fable-5-1", 512, 5 * MINUTE),
    preset("claude-haiku-4.5", "claude-haiku-4-5", 4_096, 5 * MINUTE),
    preset("gpt-5.5", "gpt-5.5", 2_048, 30 * MINUTE),
    preset("gpt-5.6", "gpt-5.6-sol", 1_024, 30 * MINUTE),
    preset("gpt-6.1", "gpt-6.1-sol", 1_024, 30 * MINUTE),
    preset("gemini", "gemini-3.1-pro-preview", 4_096, 5 * MINUTE),
    preset("deepseek", "deepseek-flash", 0, 2 * HOUR),
    preset("deepseek-pro", "deepseek-v4-pro", 0, 2 * HOUR),
];

/// Where each call's prices come from, with the rules of the provider's cache.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Pricing {
    /// The name of the preset that gave the cache's rules.
    pub name: &'static str,
    /// The model that gave most replies, or the one that every call is priced as, if it has a price.
    pub model: Option<String>,
    /// That model's prices for a short prompt, or else the preset's. A call whose model has no price
    /// is billed at these, for ratios and never as money.
    #[serde(flatten, serialize_with = "as_multiples")]
    pub prices: Prices,
    /// The fewest tokens that are cached.
    pub cache_minimum: usize,
    /// How long the cache lasts after its last use.
    pub cache_seconds: u64,
    /// The size of the notes that a model keeps before each fold. With 0, notes cost nothing.
    pub notes_tokens: usize,
    /// Whether every write to the cache is paid for as one that lasts an hour.
    #[serde(skip)]
    pub(super) writes_for_an_hour: bool,
    #[serde(skip)]
    pub(super) book: PriceBook,
}

impl Pricing {
    /// The names of the presets. The first, `generic`, is the default.
    pub fn presets() -> impl Iterator<Item = &'static str> {
        PRESETS.iter().map(|preset| preset.name)
    }

    /// Prices every call as the model of this name, or as the model that a preset's name stands for.
    /// It is `None` for a name that has neither a price nor a preset.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let preset = PRESETS.iter().find(|preset| preset.name == name);
        let model = preset.map_or(&*name, |preset| preset.model);
        let book = PriceBook { as_model: Some(model.to_owned()), ..PriceBook::default() };
        let pricing = Self::with_book(&Recording::default(), book);
        let is_known = preset.is_some() || pricing.model.is_some() || preset_for(model).is_some();
        is_known.then_some(pricing)
    }

    /// Prices each of a recording's calls by its own model and date.
    pub fn of(recording: &Recording) -> Self {
        Self::with_book(recording, PriceBook::default())
    }

    /// Prices a recording's calls from `book`. The cache has the rules of the main model, and lasts an
    /// hour if the agent paid for that.
    pub fn with_book(recording: &Recording, book: PriceBook) -> Self {
        let model = book.as_model.as_deref().or(recording.model()).unwrap_or_default();
        let family = preset_for(&model.to_ascii_lowercase());
        let preset =
            *PRESETS.iter().find(|preset| Some(preset.name) == family).unwrap_or(&PRESETS[0]);
        let writes_for_an_hour = book.as_model.is_none() && recording.caches_for_an_hour();

        let time = recording.calls().iter().find_map(|call| call.time);
        let own = book.prices(model, time, &Usage::default(), writes_for_an_hour.into());
        let prices = own.unwrap_or_else(|| {
            let stand_in = family
                .and_then(|_| book.list.prices(preset.model, None, 0, writes_for_an_hour.into()));
            book.multiples.applied_to(stand_in.unwrap_or(GENERIC))
        });
        Self {
            name: preset.name,
            model: own.map(|_| model.to_owned()),
            prices,
            cache_minimum: preset.cache_minimum,
            cache_seconds: if writes_for_an_hour { HOUR } else { preset.cache_seconds },
            notes_tokens: NOTES_TOKENS,
            writes_for_an_hour,
            book,
        }
    }

    /// Where each call's prices come from.
    pub fn book(&self) -> &PriceBook {
        &self.book
    }

    /// The price of a million of the tokens in which a [`Bill`](crate::Bill) gives its costs.
    pub(super) fn unit(&self) -> f64 {
        unit_of(&self.prices)
    }
}

impl Default for Pricing {
    fn default() -> Self {
        Self::of(&Recording::default())
    }
}

/// Nothing can be a multiple of a price of zero.
fn unit_of(prices: &Prices) -> f64 {
    if prices.input > 0.0 { prices.input } else { 1.0 }
}

fn as_multiples<S: Serializer>(prices: &Prices, serializer: S) -> Result<S::Ok, S::Error> {
    let named =
        [("read", prices.cache_read), ("write", prices.cache_write), ("output", prices.output)];
    serializer.collect_map(named.map(|(name, price)| (name, price / unit_of(prices))))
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
    let numbers = model.split(|c: char| !c.is_ascii_digit()).filter(|part| !part.is_empty());
    let mut digits = numbers.map_while(|number| number.parse().ok().filter(|_| number.len() == 1));
    (digits.next().unwrap_or(0), digits.next().unwrap_or(0))
}

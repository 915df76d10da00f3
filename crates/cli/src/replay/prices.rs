//! The flags that choose a provider's prices.

use foldback::replay::{Pricing, Recording};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Prices, as multiples of the price of an uncached input token")]
pub(super) struct PriceFlags {
    /// A preset such as claude or gpt-5.6, or a model's name [default: by the log's model]
    #[arg(long, value_name = "NAME", value_parser = preset)]
    prices: Option<Pricing>,
    /// The price of a token that is read from the cache
    #[arg(long, value_name = "X", value_parser = price)]
    read_price: Option<f64>,
    /// The price of a token that is written to the cache
    #[arg(long, value_name = "X", value_parser = price)]
    write_price: Option<f64>,
    /// The price of an output token
    #[arg(long, value_name = "X", value_parser = price)]
    output_price: Option<f64>,
    /// The fewest tokens that the provider caches
    #[arg(long, value_name = "N")]
    cache_minimum: Option<usize>,
    /// How long the cache lasts after its last use
    #[arg(long, value_name = "N")]
    cache_seconds: Option<u64>,
    /// The size of the notes that a model keeps before each fold; see also --no-notes [default: 280]
    #[arg(long, value_name = "N")]
    notes_tokens: Option<u32>,
}

impl PriceFlags {
    pub(super) fn for_recording(&self, recording: &Recording, keeps_notes: bool) -> Pricing {
        let preset = self.prices.unwrap_or_else(|| Pricing::of(recording));
        let mut pricing = preset;
        let prices = &mut pricing.prices;
        prices.cache_read = self.read_price.unwrap_or(prices.cache_read);
        prices.cache_write = self.write_price.unwrap_or(prices.cache_write);
        prices.output = self.output_price.unwrap_or(prices.output);
        pricing.cache_minimum = self.cache_minimum.unwrap_or(preset.cache_minimum);
        pricing.cache_seconds = self.cache_seconds.unwrap_or(preset.cache_seconds);
        if pricing != preset {
            pricing.name = "custom";
        }
        let notes = self.notes_tokens.map_or(preset.notes_tokens, |tokens| tokens as usize);
        pricing.notes_tokens = if keeps_notes { notes } else { 0 };
        pricing
    }
}

fn preset(name: &str) -> Result<Pricing, String> {
    let names: Vec<_> = Pricing::PRESETS.iter().map(|preset| preset.name).collect();
    Pricing::named(name).ok_or_else(|| format!("expected a model's name, or {}", names.join(", ")))
}

fn price(text: &str) -> Result<f64, &'static str> {
    let price = text.parse().ok().filter(|price| (0.0..=1e6).contains(price));
    price.ok_or("expected a multiple of the input price, such as 0.1 or 1.25")
}
